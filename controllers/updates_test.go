package controllers

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	putDemoCluster   = "PUT managedClusters/demo"
	patchDemoCluster = "PATCH managedClusters/demo"
	patchDemoGroup   = "PATCH resourceGroups/demo"
	patchDemoNetwork = "PATCH virtualNetworks/demo"
	// elsewhere starts the ids of resources that a spec only refers to.
	elsewhere = "/subscriptions/s/resourceGroups/Elsewhere/providers/"
)

func TestAClusterWithEverythingSetComesUpRestsAndGoes(t *testing.T) {
	t.Parallel()
	// AKS has no Windows pool beside Cilium.
	for _, c := range []struct{ network, osType string }{{"cilium", "Linux"}, {"azure", "Windows"}} {
		t.Run(c.osType, func(t *testing.T) {
			t.Parallel()
			expectEverythingToComeUpRestAndGo(newWorld(t), "networkDataplane: "+c.network+", networkPolicy: "+c.network, "osType: "+c.osType)
		})
	}
}

func expectEverythingToComeUpRestAndGo(w *world, network, otherPool string) {
	load := func(file string, spec any) {
		data, err := os.ReadFile("../azure/services/testdata/" + file)
		w.Expect(err).NotTo(HaveOccurred())
		w.Expect(yaml.UnmarshalStrict(data, spec)).To(Succeed())
	}
	w.plantFleet("fleet-group", "fleet")
	writes := w.writes()
	w.addSmallDemo(func(cp *controlPlane) {
		load("controlplane.yaml", &cp.Spec)
		cp.Spec.SubscriptionID = w.subscription
	}, withSpec(w, network))
	w.addPool(name, "full", infrav1.NodePoolModeUser, func(pool *managedPool, _ *clusterv1.MachinePool) { load("pool.yaml", &pool.Spec) })
	w.addPool(name, "other", infrav1.NodePoolModeUser, withPoolSpec(w, otherPool))
	w.settle()

	w.Expect(writes()).To(ConsistOf(
		"PUT resourceGroups/group", "PUT resourceGroups/network-group", "PUT virtualNetworks/network", "PUT subnets/subnet", putDemoCluster,
		"PUT roleAssignments/subnets/subnet", "PUT privateEndpoints/vault", "PUT members/member", "PUT extensions/flux", "PUT extensions/shop"))
	w.expectRest()

	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(ConsistOf(w.groupID("fleet-group"), HaveSuffix("/fleets/fleet")))
}

func TestEachUpdatableClusterFieldIsSetChangedAndRemovedWithOneWrite(t *testing.T) {
	t.Parallel()
	const (
		identities = elsewhere + "Microsoft.ManagedIdentity/userAssignedIdentities/"
		address    = elsewhere + "Microsoft.Network/publicIPAddresses/a"
		prefix     = elsewhere + "Microsoft.Network/publicIPPrefixes/p"
		vault      = elsewhere + "Microsoft.KeyVault/vaults/v"
		workspaces = elsewhere + "Microsoft.OperationalInsights/workspaces/"
	)
	// Each step is a change to the spec and what Azure must then have. Admission lets some blocks only be turned off.
	for subject, steps := range map[string][][2]string{
		"network": {
			{`apiServerAccessProfile: {authorizedIPRanges: [192.0.2.0/24, 203.0.113.0/24]}`, `properties: {apiServerAccessProfile: {authorizedIPRanges: [192.0.2.0/24, 203.0.113.0/24]}}`},
			{`apiServerAccessProfile: {authorizedIPRanges: [192.0.2.0/24]}`, `properties: {apiServerAccessProfile: {authorizedIPRanges: [192.0.2.0/24]}}`},
			{`apiServerAccessProfile: null`, `properties: {apiServerAccessProfile: {authorizedIPRanges: null}}`},
			{
				`loadBalancerProfile: {managedOutboundIPs: 3, allocatedOutboundPorts: 800, idleTimeoutInMinutes: 5}`,
				`properties: {networkProfile: {loadBalancerProfile: {managedOutboundIPs: {count: 3}, allocatedOutboundPorts: 800, idleTimeoutInMinutes: 5}}}`,
			},
			{`loadBalancerProfile: null`, `properties: {networkProfile: {loadBalancerProfile: {managedOutboundIPs: {count: 1}, allocatedOutboundPorts: 0, idleTimeoutInMinutes: 30}}}`},
			{`loadBalancerProfile: {outboundIPs: [` + address + `]}`, `properties: {networkProfile: {loadBalancerProfile: {managedOutboundIPs: null, outboundIPs: {publicIPs: [{id: ` + address + `}]}}}}`},
			{
				`loadBalancerProfile: {outboundIPs: null, outboundIPPrefixes: [` + prefix + `]}`,
				`properties: {networkProfile: {loadBalancerProfile: {outboundIPs: null, outboundIPPrefixes: {publicIPPrefixes: [{id: ` + prefix + `}]}}}}`,
			},
			{`loadBalancerProfile: null`, `properties: {networkProfile: {loadBalancerProfile: {outboundIPPrefixes: null, managedOutboundIPs: {count: 1}}}}`},
			{`networkPluginMode: overlay`, `properties: {networkProfile: {networkPluginMode: overlay}}`},
		},
		"profiles": {
			{`sku: {tier: Premium}`, `sku: {tier: Premium}`},
			{`sku: null`, `sku: {tier: Free}`},
			{`addonProfiles: [{name: omsagent, enabled: true, config: {a: "1", b: "2"}}]`, `properties: {addonProfiles: {omsagent: {enabled: true, config: {a: "1", b: "2"}}}}`},
			{`addonProfiles: [{name: omsagent, enabled: true, config: {a: "3"}}]`, `properties: {addonProfiles: {omsagent: {config: {a: "3", b: null}}}}`},
			{`addonProfiles: [{name: omsagent, enabled: false}]`, `properties: {addonProfiles: {omsagent: {enabled: false}}}`},
			{`autoscalerProfile: {expander: priority, scanInterval: 20s}`, `properties: {autoScalerProfile: {expander: priority, scan-interval: 20s}}`},
			{`autoscalerProfile: {scanInterval: 30s}`, `properties: {autoScalerProfile: {expander: priority, scan-interval: 30s}}`},
			{`autoscalerProfile: null`, `properties: {autoScalerProfile: {expander: random, scan-interval: 10s}}`},
			{`autoUpgradeProfile: {upgradeChannel: patch}`, `properties: {autoUpgradeProfile: {upgradeChannel: patch}}`},
			{`autoUpgradeProfile: {upgradeChannel: none}`, `properties: {autoUpgradeProfile: {upgradeChannel: none}}`},
		},
		"security": {
			{`aadProfile: {managed: true, adminGroupObjectIDs: [a]}`, `properties: {aadProfile: {managed: true, enableAzureRBAC: true, adminGroupObjectIDs: [a]}}`},
			{`aadProfile: {adminGroupObjectIDs: [b]}, disableLocalAccounts: true`, `properties: {aadProfile: {adminGroupObjectIDs: [b]}, disableLocalAccounts: true}`},
			{
				`oidcIssuerProfile: {enabled: true}, securityProfile: {workloadIdentity: {enabled: true}, imageCleaner: {enabled: true, intervalHours: 48},
				defender: {logAnalyticsWorkspaceResourceID: ` + workspaces + `a, securityMonitoring: {enabled: true}}}`,
				`properties: {oidcIssuerProfile: {enabled: true}, securityProfile: {workloadIdentity: {enabled: true}, imageCleaner: {enabled: true, intervalHours: 48},
				defender: {logAnalyticsWorkspaceResourceId: ` + workspaces + `a, securityMonitoring: {enabled: true}}}}`,
			},
			{
				`securityProfile: {imageCleaner: {intervalHours: null}, defender: {logAnalyticsWorkspaceResourceID: ` + workspaces + `b}}`,
				`properties: {securityProfile: {imageCleaner: {intervalHours: 168}, defender: {logAnalyticsWorkspaceResourceId: ` + workspaces + `b}}}`,
			},
			{
				`securityProfile: {workloadIdentity: {enabled: false}, imageCleaner: {enabled: false}, defender: {securityMonitoring: {enabled: false}}}`,
				`properties: {securityProfile: {workloadIdentity: {enabled: false}, imageCleaner: {enabled: false}, defender: {securityMonitoring: {enabled: false}}}}`,
			},
			{`identity: {type: UserAssigned, userAssignedIdentityResourceID: ` + identities + `a}`, `identity: {type: UserAssigned}`},
			{`identity: null`, `identity: {type: SystemAssigned, userAssignedIdentities: null}`},
			{
				`identity: {type: UserAssigned, userAssignedIdentityResourceID: ` + identities + `a},
				securityProfile: {azureKeyVaultKms: {enabled: true, keyID: one, keyVaultNetworkAccess: Private, keyVaultResourceID: ` + vault + `}}`,
				`properties: {securityProfile: {azureKeyVaultKms: {enabled: true, keyId: one, keyVaultResourceId: ` + vault + `}}}`,
			},
			{
				`securityProfile: {azureKeyVaultKms: {keyID: two, keyVaultNetworkAccess: Public, keyVaultResourceID: null}}`,
				`properties: {securityProfile: {azureKeyVaultKms: {keyId: two, keyVaultNetworkAccess: Public}}}`,
			},
			{`securityProfile: {azureKeyVaultKms: {enabled: false}}`, `properties: {securityProfile: {azureKeyVaultKms: {enabled: false}}}`},
		},
	} {
		t.Run(subject, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo()
			w.settle()
			for _, step := range steps {
				writes := []string{putDemoCluster}
				if strings.HasPrefix(step[0], "identity:") {
					writes = append(writes, putSubnetRole, deleteSubnetRole)
				}
				w.changeSpec(step[0], writes...)
				w.expectInAzure(w.clusterID(), step[1])
			}
			w.expectRest()
		})
	}
}

func TestAKeyVaultThatBecomesPublicIsNoLongerNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `identity: {type: UserAssigned, userAssignedIdentityResourceID: `+elsewhere+`Microsoft.ManagedIdentity/userAssignedIdentities/a},
		securityProfile: {azureKeyVaultKms: {enabled: true, keyID: one, keyVaultNetworkAccess: Private, keyVaultResourceID: `+elsewhere+`Microsoft.KeyVault/vaults/v}}`))
	w.settle()

	w.changeSpec(`securityProfile: {azureKeyVaultKms: {keyVaultNetworkAccess: Public, keyVaultResourceID: null}}`, putDemoCluster)

	w.Expect(drift.Get(w.lastBodySent(), "properties", "securityProfile", "azureKeyVaultKms")).
		To(Equal(yamlDocument(w, `enabled: true, keyId: one, keyVaultNetworkAccess: Public`)))

	w.changeSpec(`securityProfile: {azureKeyVaultKms: {keyID: two}}`, putDemoCluster)

	w.Expect(drift.Get(w.lastBodySent(), "properties", "securityProfile", "azureKeyVaultKms")).NotTo(HaveKey("keyVaultResourceId"))
}

func TestANewIdentityOrOutboundSourceDisplacesWhatAzureHad(t *testing.T) {
	t.Parallel()
	const (
		identities = elsewhere + "Microsoft.ManagedIdentity/userAssignedIdentities/"
		theirs     = elsewhere + "Microsoft.Network/publicIPPrefixes/theirs"
		ours       = elsewhere + "Microsoft.Network/publicIPAddresses/ours"
	)
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `identity: {type: UserAssigned, userAssignedIdentityResourceID: `+identities+`old}`))
	w.settle()
	w.Expect(w.inAzure(w.clusterID(), "properties.identityProfile.kubeletidentity.clientId")).NotTo(BeNil())
	w.setInAzure(w.clusterID(), "properties.networkProfile.loadBalancerProfile", yamlDocument(w, `outboundIPPrefixes: {publicIPPrefixes: [{id: `+theirs+`}]}`))

	bodies := w.bodiesPut(w.clusterID())
	w.changeSpec(`identity: {userAssignedIdentityResourceID: `+identities+`new}, kubeletUserAssignedIdentity: `+identities+`kubelet,
		loadBalancerProfile: {outboundIPs: [`+ours+`]}`, putDemoCluster, putSubnetRole, deleteSubnetRole)

	sent := bodies()[0]
	w.Expect(drift.Get(sent, "identity", "userAssignedIdentities")).To(Equal(yamlDocument(w, identities+`new: {}`)))
	w.Expect(drift.Get(sent, "properties", "identityProfile", "kubeletidentity")).To(Equal(yamlDocument(w, `resourceId: `+identities+`kubelet`)))
	w.Expect(drift.Get(sent, "properties", "networkProfile", "loadBalancerProfile")).To(Equal(yamlDocument(w, `outboundIPs: {publicIPs: [{id: `+ours+`}]}`)))
	w.expectRest()
}

func TestEachUpdatablePoolFieldIsSetChangedAndRemovedWithOneWrite(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	for _, step := range [][2]string{
		{
			`nodeLabels: {a: "1", b: "2"}, additionalTags: {a: "1", b: "2"}, taints: [{key: a, value: "1", effect: NoSchedule}, {key: b, value: "", effect: NoExecute}]`,
			`nodeLabels: {a: "1", b: "2"}, tags: {a: "1", b: "2"}, nodeTaints: ["a=1:NoSchedule", "b=:NoExecute"]`,
		},
		{
			`nodeLabels: {a: "3", b: null}, additionalTags: {a: "3", b: null}, taints: [{key: a, value: "3", effect: NoSchedule}]`,
			`nodeLabels: {a: "3", b: null}, tags: {a: "3", b: null}, nodeTaints: ["a=3:NoSchedule"]`,
		},
		{`nodeLabels: null`, `nodeLabels: null`},
		{`additionalTags: null`, `tags: {a: null}`},
		{`taints: null`, `nodeTaints: null`},
		{`scaling: {minSize: 1, maxSize: 4}, scaleDownMode: Deallocate`, `enableAutoScaling: true, minCount: 1, maxCount: 4, scaleDownMode: Deallocate`},
		{`scaling: {minSize: 0, maxSize: 9}`, `minCount: 0, maxCount: 9`},
		{`scaling: null, scaleDownMode: null`, `enableAutoScaling: false, minCount: null, maxCount: null, count: 2, scaleDownMode: Delete`},
		{`mode: System, enableFIPS: true`, `mode: System, enableFIPS: true`},
		{`mode: User`, `mode: User`},
	} {
		w.changeSpecOf(w.pool("user"), step[0], "PUT agentPools/user")
		w.expectInAzure(w.poolID("user"), "properties: {"+step[1]+"}")
	}
	w.expectRest()
}

func TestWhatMeansNothingToAzureCausesNoWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addCluster(name, withSpec(w, `apiServerAccessProfile: {}, addonProfiles: [{name: azurepolicy, enabled: false, config: {a: b}}]`))
	w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `scaleSetPriority: Regular, spotMaxPrice: "0.5", osDiskSizeGB: 0, kubeletConfig: {}`))
	edit(w, name, func(cluster *clusterv1.Cluster) {
		cluster.Spec.ClusterNetwork.Pods.CIDRBlocks = []string{"172.16.0.0/16"}
	})
	w.azure.AddFault(azuresim.Fault{Method: http.MethodGet, URL: "managedClusters", Omit: []string{"properties.networkProfile.podCidr"}})
	writes := w.writes()
	w.settle()

	w.changeSpec(`apiServerAccessProfile: {authorizedIPRanges: []}, additionalTags: {}, loadBalancerProfile: {}, securityProfile: {}, extensions: []`)
	w.changeSpecOf(w.pool("system"), `taints: [], nodeLabels: {}, additionalTags: {}, availabilityZones: []`)

	w.Expect(writes()).To(HaveLen(5), "one for each resource")
	w.expectRest()
}

func TestWhatAzureFillsInIsNoDriftAndSurvivesAWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `identity: {type: UserAssigned, userAssignedIdentityResourceID: `+elsewhere+`Microsoft.ManagedIdentity/userAssignedIdentities/a}`))
	w.addPool(name, "spot", infrav1.NodePoolModeUser, withPoolSpec(w, `scaleSetPriority: Spot`))
	w.settle()
	const own = `nodeLabels: {kubernetes.azure.com/scalesetpriority: spot}, nodeTaints: ["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"], spotMaxPrice: -1`
	w.expectInAzure(w.poolID("spot"), `properties: {`+own+`}`)
	w.expectInAzure(w.poolID("system"), `properties: {upgradeSettings: {maxSurge: 10%}}`)
	w.Expect(w.inAzure(w.clusterID(), "identity.userAssignedIdentities")).To(ConsistOf(HaveKey("principalId")))
	w.expectRest()

	w.changeSpecOf(w.pool("spot"), `nodeLabels: {a: b}, taints: [{key: a, value: b, effect: NoSchedule}]`, "PUT agentPools/spot")
	w.changeSpecOf(w.pool("spot"), `nodeLabels: null, taints: null`, "PUT agentPools/spot")
	w.expectInAzure(w.poolID("spot"), `properties: {`+own+`}`)
}

func TestTagsFromAzurePolicyStayWhileOursComeAndGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo()
	w.settle()
	tagged := []string{w.groupID(name), w.networkResource(name, "virtualNetworks/demo"), w.clusterID()}
	for _, id := range tagged {
		w.setInAzure(id, "tags.costCentre", "policy")
	}
	w.awaitDrift()
	w.expectRest()

	for _, step := range [][2]string{{`{a: "1", b: "2"}`, `a: "1", b: "2"`}, {`{a: "3", b: null}`, `a: "3", b: null`}, {`null`, `a: null`}} {
		w.changeSpec(`additionalTags: `+step[0], patchDemoGroup, patchDemoNetwork, patchDemoCluster)
		for _, id := range tagged {
			w.expectInAzure(id, `tags: {costCentre: policy, Name: demo, `+step[1]+`}`)
		}
	}
	w.Expect(w.events).To(haveEvent("Update", "managedClusters/demo (tags.a, tags.b)"))

	// Beside a setting, the cluster's tags go in its PUT.
	w.changeSpec(`additionalTags: {a: "4"}, sku: {tier: Standard}`, patchDemoGroup, patchDemoNetwork, putDemoCluster)
	w.expectInAzure(w.clusterID(), `tags: {costCentre: policy, a: "4"}`)
	w.changeSpec(`additionalTags: null, sku: null`, patchDemoGroup, patchDemoNetwork, putDemoCluster)
	w.expectInAzure(w.clusterID(), `tags: {costCentre: policy, a: null}`)
	w.expectRest()
}

// respelling is a transport that changes every list and text in what Azure shows.
type respelling struct {
	*http.Client
	list func([]any)
	text func(string) string
}

func (r respelling) Do(request *http.Request) (*http.Response, error) {
	response, err := r.Client.Do(request)
	if err != nil || request.Method != http.MethodGet {
		return response, err
	}
	defer response.Body.Close()
	var body any
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		return nil, err
	}
	data, err := json.Marshal(r.change(body))
	changed := *response
	changed.Body = io.NopCloser(bytes.NewReader(data))
	return &changed, err
}

func (r respelling) change(value any) any {
	switch value := value.(type) {
	case string:
		return r.text(value)
	case []any:
		for i := range value {
			value[i] = r.change(value[i])
		}
		r.list(value)
	case drift.Document:
		for key := range value {
			value[key] = r.change(value[key])
		}
	}
	return value
}

func TestTheOrderOfAzuresListsCausesNoWriteAnywhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo(withSpec(w, `apiServerAccessProfile: {authorizedIPRanges: [192.0.2.0/24, 203.0.113.0/24]}, aadProfile: {managed: true, adminGroupObjectIDs: [a, b]}`))
	w.addPool(name, "batch", infrav1.NodePoolModeUser,
		withPoolSpec(w, `availabilityZones: ["1", "2"], taints: [{key: a, value: a, effect: NoSchedule}, {key: b, value: b, effect: NoSchedule}]`))
	bodies := w.bodiesPut(w.clusterID())
	w.settle()
	w.Expect(drift.Get(bodies()[0], "properties", "agentPoolProfiles")).To(HaveExactElements(
		HaveKeyWithValue("name", "system"), HaveKeyWithValue("name", "batch"), HaveKeyWithValue("name", "user")))

	w.options.Azure.Transport = respelling{w.azure.Client(), slices.Reverse[[]any], func(text string) string { return text }}
	w.restart()

	kubernetesWrites := w.kubernetesWrites
	w.expectRest()
	w.Expect(w.kubernetesWrites).To(Equal(kubernetesWrites))
	w.Expect(w.settled()).To(BeTrue(), w.describe)
}

func TestARegionWithSpacesAndIdsInAnyLetterCaseMeanTheSame(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addCluster(name, withSpec(w, `location: West Europe, resourceGroupName: DEMO, loadBalancerProfile: {outboundIPs: [`+elsewhere+`Microsoft.Network/publicIPAddresses/A]},
		kubeletUserAssignedIdentity: `+elsewhere+`Microsoft.ManagedIdentity/userAssignedIdentities/Kubelet,
		identity: {type: UserAssigned, userAssignedIdentityResourceID: `+elsewhere+`Microsoft.ManagedIdentity/userAssignedIdentities/Cluster}`))
	w.addPool(name, "system", infrav1.NodePoolModeSystem,
		withPoolSpec(w, `subnetName: Demo, enableNodePublicIP: true, nodePublicIPPrefixID: `+elsewhere+`Microsoft.Network/publicIPPrefixes/P`))
	w.settle()
	w.expectInAzure(w.clusterID(), `location: westeurope, properties: {nodeResourceGroup: MC_DEMO_demo_westeurope}`)

	w.options.Azure.Transport = respelling{w.azure.Client(), func([]any) {}, func(text string) string {
		if strings.HasPrefix(text, "/subscriptions/") && !strings.Contains(text, "/virtualMachines/") {
			return strings.ToUpper(text)
		}
		return text
	}}
	w.restart()
	w.changeSpec(`location: westeurope, resourceGroupName: demo,
		identity: {userAssignedIdentityResourceID: ` + strings.ToLower(elsewhere+`Microsoft.ManagedIdentity/userAssignedIdentities/Cluster`) + `}`)
	w.expectRest()
	w.Expect(w.settled()).To(BeTrue(), w.describe)
}

func TestPoolsFindTheirNodesWhateverTheNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	nodeGroup := "MC_" + strings.Repeat("Long", 17) // Too long for a node's label.
	w.addCluster(name, withSpec(w, `nodeResourceGroupName: `+nodeGroup))
	// Each object has the name of the other's pool.
	w.addPool(name, "one", infrav1.NodePoolModeSystem, withPoolSpec(w, `name: two`))
	w.addPool(name, "two", infrav1.NodePoolModeUser, withPoolSpec(w, `name: one, additionalTags: {poolName: one}`))
	w.settle()
	machinesOf := func(pool string) OmegaMatcher {
		prefix := "^azure://" + w.groupID(strings.ToLower(nodeGroup)) + `/providers/Microsoft\.Compute/virtualMachineScaleSets/aks-` + pool + `-\d+-vmss/virtualMachines/`
		return HaveExactElements(MatchRegexp(prefix+"0$"), MatchRegexp(prefix+"1$"))
	}
	w.Expect(w.pool("one").Spec.ProviderIDList).To(machinesOf("two"))
	w.Expect(w.pool("two").Spec.ProviderIDList).To(machinesOf("one"))

	// The scale sets of an older cluster have only the tag poolName.
	w.azure.AddFault(azuresim.Fault{Method: http.MethodGet, URL: "virtualMachineScaleSets?", Omit: []string{"tags.aks-managed-poolName"}})
	w.restart()
	edit(w, "two", func(pool *managedPool) { pool.Spec.ProviderIDList = nil })
	w.runFor(0)
	w.Expect(w.pool("two").Spec.ProviderIDList).To(machinesOf("one"))
}
