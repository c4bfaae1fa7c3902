package webhooks_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	userAssigned = `identity: {type: UserAssigned, userAssignedIdentityResourceID: id}`
	kms          = userAssigned + `, securityProfile: {azureKeyVaultKms: {enabled: true, keyID: k}}`
	entra        = `aadProfile: {managed: true, adminGroupObjectIDs: [g]}`
	zones        = providers + "Microsoft.Network/privateDnsZones/"
	ipPrefix     = providers + "Microsoft.Network/publicIPPrefixes/p"
	connection   = `privateLinkServiceConnections: [{privateLinkServiceID: ` + providers + `Microsoft.Storage/storageAccounts/a}]`
)

// rule creates an object with some fields and then, if change is set, changes some.
// The last step is refused with the text in refusal, or admitted if there is none.
type rule struct{ fields, change, refusal string }

func checkRules(t *testing.T, base string, wrap func(string) string, rules []rule, patches ...string) {
	t.Helper()
	for _, r := range rules {
		t.Run(strings.TrimSuffix(r.fields+" then "+r.change, " then "), func(t *testing.T) {
			u := newUser(t)
			obj := u.manifest(base, append([]string{wrap(r.fields)}, patches...)...)
			err := u.tryCreate(obj)
			if r.change != "" {
				u.Expect(err).NotTo(HaveOccurred())
				err = u.patch(obj, wrap(r.change))
			}
			if r.refusal == "" {
				u.Expect(err).NotTo(HaveOccurred())
			} else {
				u.Expect(err).To(beRefusedWith(r.refusal))
			}
		})
	}
}

func private(zone string) string {
	return `apiServerAccessProfile: {enablePrivateCluster: true, privateDNSZone: ` + zone + `}`
}

func extension(fields string) string {
	return `extensions: [{name: x, extensionType: t, ` + fields + `}]`
}

func endpoint(fields string) string {
	return `virtualNetwork: {subnet: {privateEndpoints: [{` + fields + `}]}}`
}

func TestRulesSharedByControlPlanesAndTheirTemplates(t *testing.T) {
	const (
		clusterScope = `scope: {scopeType: Cluster, releaseNamespace: ns}`
		pinned       = `autoUpgradeMinorVersion: false, version: `
	)
	rules := []rule{
		{`version: 1.34.2`, ``, ``},
		{`version: v1`, ``, `version: Invalid value: "v1": must be a Kubernetes version`},
		{`version: v1.034.2`, ``, `version`},
		{`networkDataplane: cilium, networkPolicy: cilium, networkPlugin: kubenet`, ``, `networkDataplane: Invalid value: "cilium"`},
		{`networkDataplane: cilium, networkPolicy: calico`, ``, `networkDataplane`},
		{`networkDataplane: azure, networkPolicy: cilium`, ``, `networkPolicy`},
		{`networkPolicy: cilium`, ``, ``},
		{`virtualNetwork: {cidrBlock: 10.0.0.0}`, ``, `virtualNetwork.cidrBlock: Invalid value: "10.0.0.0": must be a CIDR`},
		{`virtualNetwork: {subnet: {cidrBlock: x}}`, ``, `subnet.cidrBlock`},
		{`loadBalancerProfile: {managedOutboundIPs: 100, allocatedOutboundPorts: 0, idleTimeoutInMinutes: 120}`, ``, ``},
		{`loadBalancerProfile: {managedOutboundIPs: 0}`, ``, `managedOutboundIPs: Invalid value: 0: must be from 1 to 100`},
		{`loadBalancerProfile: {allocatedOutboundPorts: 64001}`, ``, `allocatedOutboundPorts`},
		{`loadBalancerProfile: {outboundIPs: [a], outboundIPPrefixes: [b]}`, ``, `only one of`},
		{`apiServerAccessProfile: {authorizedIPRanges: [203.0.113.7]}`, ``, `authorizedIPRanges[0]`},
		{`apiServerAccessProfile: {privateDNSZone: NONE}`, ``, ``},
		{`apiServerAccessProfile: {privateDNSZone: ` + zones + `private.westeurope.azmk8s.io}`, ``, `unless enablePrivateCluster`},
		{private(zones + "team-a.private.westeurope.azmk8s.io"), ``, ``},
		{private(zones + strings.Repeat("a", 33) + ".privatelink.westeurope.azmk8s.io"), ``, `privateDNSZone`},
		{private(zones + "example.com"), ``, `privateDNSZone`},
		{`autoscalerProfile: {maxEmptyBulkDelete: "-1"}`, ``, `maxEmptyBulkDelete`},
		{`autoscalerProfile: {maxTotalUnreadyPercentage: "101"}`, ``, `maxTotalUnreadyPercentage`},
		{`autoscalerProfile: {scaleDownUtilizationThreshold: "NaN"}`, ``, `scaleDownUtilizationThreshold`},
		{`autoscalerProfile: {newPodScaleUpDelay: soon}`, ``, `newPodScaleUpDelay`},
		{kms, ``, ``},
		{`securityProfile: {azureKeyVaultKms: {enabled: true, keyID: k}}`, ``, `identity.type is UserAssigned`},
		{kms, `securityProfile: {azureKeyVaultKms: {keyVaultNetworkAccess: Private}}`, `keyVaultResourceID: Required`},
		{kms, `securityProfile: {azureKeyVaultKms: {keyVaultResourceID: v}}`, `keyVaultResourceID: Invalid`},
		{kms, `securityProfile: {azureKeyVaultKms: {keyVaultNetworkAccess: Private, keyVaultResourceID: v}}`, ``},
		{`securityProfile: {workloadIdentity: {enabled: false}}`, ``, `oidcIssuerProfile.enabled`},
		{extension(``), `extensions: [{name: x, extensionType: ""}]`, `extensionType: Required`},
		{extension(`scope: {scopeType: Cluster}`), ``, `releaseNamespace: Required`},
		{extension(`scope: {scopeType: Namespace, targetNamespace: a, releaseNamespace: b}`), ``, `releaseNamespace: Invalid`},
		{extension(`scope: {scopeType: Namespace}`), ``, `targetNamespace: Required`},
		{`asoManagedClusterPatches: ['{"spec": {"enableRBAC": true}}']`, ``, ``},
		{`asoManagedClusterPatches: ['{"spec": {}}', '{"spec": ']`, ``, `asoManagedClusterPatches[1]`},

		{``, `version: v1.34.10`, ``},
		{``, `version: v1.34`, ``},
		{`version: v1.34`, `version: v1.34.0`, ``},
		{``, `location: northeurope`, `location: Invalid value: "northeurope": is immutable and must stay "westeurope"`},
		{``, `location: West Europe`, ``},
		{`subscriptionID: abc`, `subscriptionID: ABC`, ``},
		{``, `dnsServiceIP: 10.0.0.10`, `dnsServiceIP: Invalid value: "10.0.0.10": is immutable and must stay unset`},
		{`networkPolicy: azure`, `networkPolicy: null`, ``},
		{``, `networkDataplane: azure`, ``},
		{``, `networkPlugin: kubenet`, `must stay azure`},
		{``, `loadBalancerSKU: Basic`, `loadBalancerSKU`},
		{``, `outboundType: loadBalancer`, ``},
		{``, `virtualNetwork: {subnet: {name: other}}`, `subnet.name`},
		{``, `virtualNetwork: {subnet: {cidrBlock: 10.1.0.0/16}}`, `subnet.cidrBlock`},
		{private("System"), private("None"), ``},
		{private("None"), private("System"), `must stay None`},
		{private(zones + "private.westeurope.azmk8s.io"), private(strings.ToUpper(zones) + "private.westeurope.azmk8s.io"), ``},
		{`apiServerAccessProfile: {authorizedIPRanges: [10.0.0.0/8]}`, `apiServerAccessProfile: null`, ``},
		{`aadProfile: {managed: true, adminGroupObjectIDs: []}`, `additionalTags: {a: b}`, ``},
		{kms, `securityProfile: null`, `azureKeyVaultKms`},
		{`securityProfile: {imageCleaner: {enabled: true}}`, `securityProfile: {imageCleaner: null}`, `imageCleaner`},
		{`securityProfile: {defender: {logAnalyticsWorkspaceResourceID: w, securityMonitoring: {enabled: true}}}`, `securityProfile: null`, `defender`},
		{`oidcIssuerProfile: {enabled: true}, securityProfile: {workloadIdentity: {enabled: true}}`, `securityProfile: null`, `workloadIdentity`},
		{extension(clusterScope), `additionalTags: {a: b}`, ``},
		{extension(clusterScope), extension(``), `extensions[0].scope`},
		{extension(``), extension(`identity: SystemAssigned`), `extensions[0].identity`},
		{extension(``), extension(pinned + `1.0.0`), ``},
		{extension(pinned + `1.0.0`), extension(pinned + `2.0.0`), `extensions[0].version`},
		{extension(`releaseTrain: a`), extension(`releaseTrain: b`), `extensions[0].releaseTrain`},
		{extension(`plan: {product: a}`), extension(`plan: {product: a}, configurationSettings: {a: b}`), ``},
		{extension(`plan: {product: a}`), extension(`plan: {product: b}`), `extensions[0].plan`},
		{extension(``), `extensions: null`, ``},
	}
	t.Run("control plane", func(t *testing.T) { checkRules(t, controlPlane, spec, rules) })
	t.Run("template", func(t *testing.T) { checkRules(t, controlPlaneTemplate, templateSpec, rules) })
}

func TestRulesThatSpareControlPlaneTemplates(t *testing.T) {
	rules := []rule{
		{`identity: {type: UserAssigned}`, ``, `userAssignedIdentityResourceID: Required`},
		{`disableLocalAccounts: false`, ``, `only with an aadProfile`},
		{`networkPluginMode: overlay, networkPlugin: kubenet`, ``, `networkPluginMode`},
		{``, `resourceGroupName: other`, `resourceGroupName`},
		{``, `virtualNetwork: {name: other}`, `virtualNetwork.name`},
		{``, `virtualNetwork: {resourceGroup: other}`, `virtualNetwork.resourceGroup`},
		{`httpProxyConfig: {httpProxy: p}`, `httpProxyConfig: null`, `httpProxyConfig`},
		{``, `apiServerAccessProfile: {enablePrivateClusterPublicFQDN: true}`, `enablePrivateClusterPublicFQDN`},
		{``, `version: v1.34.1`, `must be v1.34.2 or later`},
		{``, `version: v1.33`, `cannot downgrade`},
		{`version: v1.34`, `version: v1.33.9`, `cannot downgrade`},
		{entra, `aadProfile: null`, `aadProfile: Required value: cannot be removed`},
		{entra, `aadProfile: {managed: false}`, `aadProfile.managed`},
		{entra, `aadProfile: {adminGroupObjectIDs: []}`, `adminGroupObjectIDs`},
		{entra + `, disableLocalAccounts: true`, `disableLocalAccounts: null`, `set it to false first`},
		{`addonProfiles: [{name: a, enabled: true}]`, `addonProfiles: null`, `addonProfiles[a]`},
		{`autoUpgradeProfile: {upgradeChannel: patch}`, `autoUpgradeProfile: null`, `set it to none`},
		{`oidcIssuerProfile: {enabled: true}`, `oidcIssuerProfile: null`, `oidcIssuerProfile.enabled`},
		{`networkPolicy: calico`, `networkPluginMode: overlay`, `networkPolicy calico`},
		{`networkPolicy: calico, networkPluginMode: overlay`, `networkPluginMode: null`, `must stay overlay`},
	}
	t.Run("control plane", func(t *testing.T) { checkRules(t, controlPlane, spec, rules) })
	t.Run("template", func(t *testing.T) { checkRules(t, controlPlaneTemplate, templateSpec, admitted(rules)) })
}

func admitted(rules []rule) []rule {
	var out []rule
	for _, r := range rules {
		out = append(out, rule{r.fields, r.change, ""})
	}
	return out
}

func TestControlPlaneRules(t *testing.T) {
	const fleet = `fleetsMember: {managerName: f, managerResourceGroup: g, name: m}`
	checkRules(t, controlPlane, spec, []rule{
		{`dnsPrefix: a`, ``, `dnsPrefix`},
		{`dnsPrefix: ab-`, ``, `dnsPrefix`},
		{`identityRef: null`, ``, `identityRef: Required`},
		{`version: null`, ``, `version`},
		{``, `resourceGroupName: RG, nodeResourceGroupName: mc_RG_demo_West Europe`, ``},
		{``, `resourceGroupName: null`, `resourceGroupName`},
		{`nodeResourceGroupName: mine`, `nodeResourceGroupName: null`, `must stay "mine"`},
		{`dnsPrefix: mine`, `dnsPrefix: null`, `must stay "mine"`},
		{`virtualNetwork: {name: mine}`, `virtualNetwork: null`, `must stay "mine"`},
		{`sshPublicKey: ` + publicKey, `sshPublicKey: null`, `sshPublicKey`},
		{`sshPublicKey: ` + publicKey, `sshPublicKey: ""`, ``},
		{``, `sshPublicKey: ""`, `must stay unset`},
		{entra, `disableLocalAccounts: true`, ``},
		{fleet, `fleetsMember: {name: other}`, `fleetsMember.name`},
		{fleet, `fleetsMember: {group: other}`, ``},
		{fleet, `fleetsMember: null`, ``},
	})
}

func TestTransitionRulesBindOnlyTransitions(t *testing.T) {
	checkRules(t, controlPlane, spec, []rule{{`networkPluginMode: overlay, networkPolicy: calico`, `version: v1.35.0`, ``}})
}

func TestAddressRulesBindObjectsOfACluster(t *testing.T) {
	rules := []rule{
		{`dnsServiceIP: 10.0.0`, ``, `must be an IPv4 address`},
		{endpoint(`name: a b, ` + connection), ``, `privateEndpoints[0].name`},
		{endpoint(`name: a`), ``, `at least one connection`},
		{endpoint(`name: a, privateLinkServiceConnections: [{privateLinkServiceID: x}]`), ``, `privateLinkServiceID`},
		{endpoint(`name: a, privateIPAddresses: [10.1.0.4], ` + connection), ``, `inside the subnet, 10.240.0.0/16`},
		{endpoint(`name: a_b.c, privateIPAddresses: [10.240.0.4], ` + connection), ``, ``},
	}
	t.Run("labelled", func(t *testing.T) { checkRules(t, controlPlane, spec, rules, inCluster) })
	t.Run("not labelled", func(t *testing.T) { checkRules(t, controlPlane, spec, admitted(rules)) })
}

func TestControlPlaneIsCheckedAgainstItsCluster(t *testing.T) {
	for network, refusal := range map[string]string{
		`services: {cidrBlocks: [10.0.0.0/16]}`:              ``,
		`services: {cidrBlocks: [10.1.0.0/16]}`:              `must lie inside the service CIDR of Cluster c1, 10.1.0.0/16`,
		`services: {cidrBlocks: [10.0.0.0/16, 10.1.0.0/16]}`: `services.cidrBlocks`,
		`pods: {cidrBlocks: [10.2.0.0/16]}`:                  `only when Cluster c1 sets`,
		`pods: {cidrBlocks: [10.2.0.0/16, 10.3.0.0/16]}`:     `pods.cidrBlocks`,
	} {
		t.Run(network, func(t *testing.T) {
			u := newUser(t)
			u.create(cluster, spec(`clusterNetwork: {`+network+`}`))
			err := u.tryCreate(u.manifest(controlPlane, inCluster, spec(`dnsServiceIP: 10.0.0.10`)))
			if refusal == "" {
				u.Expect(err).NotTo(HaveOccurred())
			} else {
				u.Expect(err).To(beRefusedWith(refusal))
			}
		})
	}
}

func TestVersionCannotChangeToBelowWhatAutoUpgradeReached(t *testing.T) {
	u := newUser(t)
	cp := u.create(controlPlane)
	cp.Object["status"] = map[string]any{"autoUpgradeVersion": "v1.35.3"}
	u.Expect(u.client.Status().Update(t.Context(), cp)).To(Succeed())

	u.Expect(u.patch(cp, spec(`additionalTags: {a: b}`))).To(Succeed())
	u.Expect(u.patch(cp, spec(`version: v1.35.2`))).To(beRefusedWith("v1.35.3 or later"))
	u.Expect(u.patch(cp, spec(`version: v1.35`), client.DryRunAll)).To(Succeed())
	u.Expect(u.patch(cp, spec(`version: v1.35.3`))).To(Succeed())
}

func TestAVersionThatAzureHasNotReachedCanBeTakenBack(t *testing.T) {
	u := newUser(t)
	cp := u.create(controlPlane)
	u.Expect(u.patch(cp, spec(`version: v1.37.0`))).To(Succeed())
	cp.Object["status"] = map[string]any{"version": "v1.35.3"}
	u.Expect(u.client.Status().Update(t.Context(), cp)).To(Succeed())

	u.Expect(u.patch(cp, spec(`version: v1.35.2`))).To(beRefusedWith("v1.35.3 or later"))
	u.Expect(u.patch(cp, spec(`version: v1.36.1`))).To(Succeed())
}

func TestRulesSharedByPoolsAndTheirTemplates(t *testing.T) {
	ports := func(value string) string { return `linuxOSConfig: {sysctls: {netIpv4IPLocalPortRange: ` + value + `}}` }
	rules := []rule{
		{`name: 1a`, ``, `name: Invalid value: "1a"`},
		{`name: win1234, osType: Windows`, ``, `at most 6 in all on Windows`},
		{`mode: System, osType: Windows`, ``, `osType`},
		{`maxPods: 251`, ``, `must be from 10 to 250`},
		{`enableNodePublicIP: true, nodePublicIPPrefixID: x`, ``, `nodePublicIPPrefixID`},
		{`kubeletConfig: {cpuCfsQuotaPeriod: 1s}`, ``, `cpuCfsQuotaPeriod`},
		{`kubeletConfig: {allowedUnsafeSysctls: ["kernel.shm*", "kernel.msg*", kernel.sem, "fs.mqueue.*", net.core.somaxconn]}`, ``, ``},
		{`kubeletConfig: {failSwapOn: false}, linuxOSConfig: {swapFileSizeMB: 1}`, ``, ``},
		{ports(`1024 65000`), ``, ``},
		{ports(`1023 65000`), ``, `netIpv4IPLocalPortRange`},
		{ports(`1024 32767`), ``, `netIpv4IPLocalPortRange`},
		{ports(`50000 40000`), ``, `netIpv4IPLocalPortRange`},
		{`scaling: {minSize: 3, maxSize: 1}`, ``, ``},
		{`subnetName: a.b_c`, ``, ``},
		{``, `asoManagedClustersAgentPoolPatches: ['{"spec": {"maxPods": 30}}']`, ``},
		{``, `asoManagedClustersAgentPoolPatches: ['[']`, `asoManagedClustersAgentPoolPatches[0]`},

		{``, `nodeLabels: {kubernetes.azure.com/a: b}`, `nodeLabels`},
		{`name: web`, `name: null`, `must stay "web"`},
		{``, `sku: other`, `sku`},
		{``, `osDiskType: Ephemeral`, `osDiskType`},
		{`maxPods: 30`, `maxPods: null`, `must stay 30`},
		{``, `enableUltraSSD: true`, `enableUltraSSD`},
		{``, `enableNodePublicIP: true`, `enableNodePublicIP`},
		{``, `kubeletDiskType: OS`, `kubeletDiskType`},
		{``, `kubeletConfig: {podMaxPids: 1}`, `kubeletConfig`},
		{ports(`1024 65000`), ports(`1025 65000`), `linuxOSConfig`},
		{`enableNodePublicIP: true, nodePublicIPPrefixID: ` + ipPrefix, `nodePublicIPPrefixID: ` + strings.ToLower(ipPrefix), ``},
		{`enableNodePublicIP: true, nodePublicIPPrefixID: ` + ipPrefix, `nodePublicIPPrefixID: ` + ipPrefix + `2`, `nodePublicIPPrefixID`},
		{``, `enableFIPS: true`, ``},
		{`enableFIPS: true`, `enableFIPS: null`, ``},
		{`subnetName: s1`, `subnetName: s2`, `subnetName`},
		{`mode: System`, `mode: User`, ``},
	}
	spared := []rule{
		{`sku: null`, ``, `sku: Required`},
		{`subnetName: a`, ``, `subnetName`},
		{`enableEncryptionAtHost: true`, `enableEncryptionAtHost: false`, `enableEncryptionAtHost`},
	}
	t.Run("pool", func(t *testing.T) { checkRules(t, pool, spec, append(spared, rules...)) })
	t.Run("template", func(t *testing.T) { checkRules(t, poolTemplate, templateSpec, append(admitted(spared), rules...)) })
}

func TestIdentityRules(t *testing.T) {
	checkRules(t, identity, spec, []rule{
		{`resourceID: r`, ``, `resourceID: Invalid value: "r": is allowed only with type UserAssignedMSI`},
		{`type: UserAssignedMSI, resourceID: r`, ``, ``},
		{`userAssignedIdentityCredentialsPath: /p`, ``, `userAssignedIdentityCredentialsPath`},
		{``, `userAssignedIdentityCredentialsCloudType: public`, `userAssignedIdentityCredentialsCloudType`},
		{`type: UserAssignedIdentityCredential, userAssignedIdentityCredentialsPath: /p, userAssignedIdentityCredentialsCloudType: public`, ``, ``},
		{`allowedScopes: [{subscriptionID: s}, {subscriptionID: t, resourceGroups: [g]}]`, ``, ``},
		{`allowedScopes: [{resourceGroups: [g]}]`, ``, `subscriptionID: Required`},
		{`allowedScopes: []`, ``, `allowedScopes`},
	})
}

func TestWhatCAPZAdmitsButAzureWillNotDrawsAWarning(t *testing.T) {
	for _, c := range []struct{ base, fields, change, warning string }{
		{controlPlane, `dnsServiceIP: 10.0.0`, ``, `spec.dnsServiceIP`},
		{controlPlane, `resourceGroupName: ` + strings.Repeat("g", 70), ``, `at most 80`},
		{controlPlane, extension(`autoUpgradeMinorVersion: false, releaseTrain: a`), ``, `releaseTrain`},
		{pool, `osType: Windows`, `mode: System`, `must be Linux`},
	} {
		t.Run(c.warning, func(t *testing.T) {
			u := newUser(t)
			u.Expect(u.patch(u.create(c.base, spec(c.fields)), spec(c.change))).To(Succeed())
			u.Expect(u.warnings).To(ConsistOf(ContainSubstring(c.warning)))
		})
	}
}

func TestRefusalsQuoteNoSecret(t *testing.T) {
	const secret = "hunter2"
	u := newUser(t)
	cp := u.create(controlPlane, spec(`httpProxyConfig: {httpProxy: "http://u:`+secret+`@proxy"}`))
	for field, value := range map[string]string{
		"httpProxyConfig":          `null`,
		"sshPublicKey":             `"-----BEGIN OPENSSH PRIVATE KEY----- ` + secret + `"`,
		"asoManagedClusterPatches": `['{"spec": {"tags": {"a": "` + secret + `"}, "enableRBAC": 3}}']`,
	} {
		err := u.patch(cp, spec(field+": "+value))
		u.Expect(err).To(beRefusedWith(field))
		u.Expect(err.Error()).NotTo(ContainSubstring(secret))
	}
}

func TestAHugeListOfFaultsGetsAShortAnswer(t *testing.T) {
	u := newUser(t)
	var ranges strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&ranges, "bad%d,", i)
	}
	err := u.tryCreate(u.manifest(controlPlane, spec(`apiServerAccessProfile: {authorizedIPRanges: [`+ranges.String()+`]}`)))
	u.Expect(err).To(beRefusedWith("bad0"))
	u.Expect(len(err.Error())).To(BeNumerically("<", 10_000))
}
