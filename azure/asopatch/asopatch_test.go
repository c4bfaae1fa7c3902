package asopatch_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/capaks/cluster-api-provider-aks/azure/asopatch"
)

const (
	someID = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/things/one"
	marker = "hunter2-marker"
)

var errAbsent = errors.New("it does not exist")

// values holds Secrets and ConfigMaps as kind/name/key.
type values map[string]string

func (v values) Secret(name, key string) (string, error) { return v.get("secret/" + name + "/" + key) }
func (v values) ConfigMap(name, key string) (string, error) {
	return v.get("config/" + name + "/" + key)
}

func (v values) get(key string) (string, error) {
	if value, ok := v[key]; ok {
		return value, nil
	}
	return "", errAbsent
}

var stored = values{"secret/s/k": marker, "secret/s/binary": marker + "\xff", "config/c/client": "the-client", "config/c/object": "the-object"}

// expand writes out $REF, a reference, and $ID, the resource ID in it.
var expand = strings.NewReplacer("$REF", "{armId: "+someID+"}", "$ID", someID).Replace

func object(g Gomega, text string) map[string]any {
	var out map[string]any
	g.Expect(yaml.UnmarshalStrict([]byte(expand(text)), &out)).To(Succeed())
	return out
}

// kindOf picks the functions for a pool or for a cluster.
func kindOf(pool bool) (func(string) error, func(map[string]any, []string, asopatch.Values) (map[string]any, error)) {
	if pool {
		return asopatch.ValidatePool, asopatch.ApplyPool
	}
	return asopatch.ValidateCluster, asopatch.ApplyCluster
}

var translations = []struct {
	name       string
	pool       bool
	spec, want string
}{
	{
		name: "a cluster's envelope fields stay at the top",
		spec: `{location: eastus, tags: {a: b}, sku: {name: Base, tier: Premium}, identity: {type: SystemAssigned}, kind: Base,
			extendedLocation: {name: x, type: EdgeZone}, supportPlan: AKSLongTermSupport}`,
		want: `{location: eastus, tags: {a: b}, sku: {name: Base, tier: Premium}, identity: {type: SystemAssigned}, kind: Base,
			extendedLocation: {name: x, type: EdgeZone}, properties: {supportPlan: AKSLongTermSupport}}`,
	},
	{
		name: "a pool's tags and type are properties", pool: true,
		spec: `{tags: {a: b}, type: VirtualMachines, spotMaxPrice: 0.25, count: 3, powerState: {code: Stopped}}`,
		want: `properties: {tags: {a: b}, type: VirtualMachines, spotMaxPrice: 0.25, count: 3, powerState: {code: Stopped}}`,
	},
	{
		name: "a pool's references end in ID", pool: true,
		spec: `{vnetSubnetReference: $REF, podSubnetReference: $REF, nodePublicIPPrefixReference: $REF, hostGroupReference: $REF,
			proximityPlacementGroupReference: $REF, capacityReservationGroupReference: $REF}`,
		want: `properties: {vnetSubnetID: $ID, podSubnetID: $ID, nodePublicIPPrefixID: $ID, hostGroupID: $ID,
			proximityPlacementGroupID: $ID, capacityReservationGroupID: $ID}`,
	},
	{
		name: "a pool's nested references", pool: true,
		spec: `{creationData: {sourceResourceReference: $REF}, nodeCustomizationProfile: {nodeCustomizationReference: $REF},
			networkProfile: {applicationSecurityGroupsReferences: [$REF]}}`,
		want: `properties: {creationData: {sourceResourceId: $ID}, nodeCustomizationProfile: {nodeCustomizationId: $ID},
			networkProfile: {applicationSecurityGroups: [$ID]}}`,
	},
	{
		name: "a cluster's references",
		spec: `{diskEncryptionSetReference: $REF, apiServerAccessProfile: {subnetReference: $REF}, bootstrapProfile: {containerRegistryReference: $REF},
			creationData: {sourceResourceReference: $REF}, azureMonitorProfile: {containerInsights: {logAnalyticsWorkspaceResourceReference: $REF}},
			securityProfile: {azureKeyVaultKms: {keyVaultResourceReference: $REF}, defender: {logAnalyticsWorkspaceResourceReference: $REF}},
			serviceMeshProfile: {istio: {certificateAuthority: {plugin: {keyVaultReference: $REF}}}}}`,
		want: `properties: {diskEncryptionSetID: $ID, apiServerAccessProfile: {subnetId: $ID}, bootstrapProfile: {containerRegistryId: $ID},
			creationData: {sourceResourceId: $ID}, azureMonitorProfile: {containerInsights: {logAnalyticsWorkspaceResourceId: $ID}},
			securityProfile: {azureKeyVaultKms: {keyVaultResourceId: $ID}, defender: {logAnalyticsWorkspaceResourceId: $ID}},
			serviceMeshProfile: {istio: {certificateAuthority: {plugin: {keyVaultId: $ID}}}}}`,
	},
	{
		name: "the API server's subnet as older previews spell it",
		spec: `{apiServerAccessProfile: {enableVnetIntegration: true, subnetId: $ID}}`,
		want: `properties: {apiServerAccessProfile: {enableVnetIntegration: true, subnetId: $ID}}`,
	},
	{
		name: "references in lists",
		spec: `{ingressProfile: {webAppRouting: {dnsZoneResourceReferences: [$REF]}}, privateLinkResources: [{name: a, reference: $REF}],
			networkProfile: {loadBalancerProfile: {outboundIPs: {publicIPs: [{reference: $REF}]}, outboundIPPrefixes: {publicIPPrefixes: [{reference: $REF}]}}}}`,
		want: `properties: {ingressProfile: {webAppRouting: {dnsZoneResourceIds: [$ID]}}, privateLinkResources: [{name: a, id: $ID}],
			networkProfile: {loadBalancerProfile: {outboundIPs: {publicIPs: [{id: $ID}]}, outboundIPPrefixes: {publicIPPrefixes: [{id: $ID}]}}}}`,
	},
	{
		name: "identities",
		spec: `{identity: {userAssignedIdentities: [{reference: $REF}], delegatedResources: {d: {resourceReference: $REF}}},
			identityProfile: {kubeletidentity: {resourceReference: $REF, clientIdFromConfig: {name: c, key: client}, objectIdFromConfig: {name: c, key: object}}},
			podIdentityProfile: {userAssignedIdentities: [{name: a, identity: {resourceReference: $REF, clientId: x, clientIdFromConfig: null}}]}}`,
		want: `{identity: {userAssignedIdentities: {$ID: {}}, delegatedResources: {d: {resourceId: $ID}}},
			properties: {identityProfile: {kubeletidentity: {resourceId: $ID, clientId: the-client, objectId: the-object}},
			podIdentityProfile: {userAssignedIdentities: [{name: a, identity: {resourceId: $ID, clientId: x}}]}}}`,
	},
	{
		name: "secrets",
		spec: `{windowsProfile: {adminPassword: {name: s, key: k}}, servicePrincipalProfile: {secret: {name: s, key: k}}, aadProfile: {serverAppSecret: {name: s, key: k}}}`,
		want: `properties: {windowsProfile: {adminPassword: ` + marker + `}, servicePrincipalProfile: {secret: ` + marker + `}, aadProfile: {serverAppSecret: ` + marker + `}}`,
	},
	{
		name: "keys of free-form maps are kept to the letter",
		spec: `{tags: {vnetSubnetReference: a, reference: b, on: c, 1.10: d, "x/y z": e}, addonProfiles: {owner: {enabled: true, config: {logAnalyticsWorkspaceResourceReference: f}}}}`,
		want: `{tags: {vnetSubnetReference: a, reference: b, "on": c, "1.10": d, "x/y z": e},
			properties: {addonProfiles: {owner: {enabled: true, config: {logAnalyticsWorkspaceResourceReference: f}}}}}`,
	},
	{
		name: "YAML's booleans, times and aliases",
		spec: `{enableRBAC: yes, dnsPrefix: &a "no", fqdnSubdomain: *a, upgradeSettings: {overrideSettings: {until: 2030-01-02T03:04:05Z}}}`,
		want: `properties: {enableRBAC: true, dnsPrefix: "no", fqdnSubdomain: "no", upgradeSettings: {overrideSettings: {until: "2030-01-02T03:04:05Z"}}}`,
	},
	{
		name: "names that differ from the SDK's field names, and newer ones",
		spec: `{autoScalerProfile: {scan-interval: 10s}, securityProfile: {customCATrustCertificates: [YQ==]}, nodeProvisioningProfile: {mode: Auto}, enableNamespaceResources: true}`,
		want: `properties: {autoScalerProfile: {scan-interval: 10s}, securityProfile: {customCATrustCertificates: [YQ==]}, nodeProvisioningProfile: {mode: Auto}, enableNamespaceResources: true}`,
	},
	{
		name: "one autoscale profile becomes a list", pool: true,
		spec: `{virtualMachinesProfile: {scale: {autoscale: {size: a, minCount: 1}}}, localDNSProfile: {vnetDNSOverrides: {.: {maxConcurrent: 5}}}}`,
		want: `properties: {virtualMachinesProfile: {scale: {autoscale: [{size: a, minCount: 1}]}}, localDNSProfile: {vnetDNSOverrides: {.: {maxConcurrent: 5}}}}`,
	},
}

func TestPatchesTakeARMsShape(t *testing.T) {
	for _, tc := range translations {
		t.Run(tc.name, func(t *testing.T) {
			g := NewWithT(t)
			validate, apply := kindOf(tc.pool)
			patch := expand("spec: " + tc.spec)
			g.Expect(validate(patch)).To(Succeed())
			g.Expect(apply(nil, []string{patch}, stored)).To(BeComparableTo(object(g, tc.want)))
		})
	}
}

func TestPatchesMergeInOrderIntoACopy(t *testing.T) {
	g := NewWithT(t)
	const before = `{tags: {keep: a, drop: b}, identity: {type: UserAssigned, userAssignedIdentities: {old: {}}},
		properties: {diskEncryptionSetID: x, dnsPrefix: p, apiServerAccessProfile: {enablePrivateCluster: false, authorizedIPRanges: [a, b]}}}`
	body := object(g, before)

	patched, err := asopatch.ApplyCluster(body, []string{
		"{\n\t\"spec\": {\"tags\": {\"drop\": null, \"new\": \"first\", \"face\": \"\\ud83d\\ude00\"}}\n}",
		"",
		expand("---\nspec:\n  tags: {new: second}\n  diskEncryptionSetReference: null\n  identity: {userAssignedIdentities: [{reference: $REF}]}\n---\n"),
		"spec: {apiServerAccessProfile: {authorizedIPRanges: [c]}, storageProfile: {diskCSIDriver: null}}",
	}, nil)

	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(patched).To(BeComparableTo(object(g, `{tags: {keep: a, new: second, face: "\U0001F600"}, identity: {type: UserAssigned, userAssignedIdentities: {$ID: {}}},
		properties: {dnsPrefix: p, apiServerAccessProfile: {enablePrivateCluster: false, authorizedIPRanges: [c]}, storageProfile: {}}}`)))
	g.Expect(body).To(Equal(object(g, before)))
}

var refusals = []struct {
	pool        bool
	patch, want string
}{
	{patch: `metadata: {labels: {a: b}}`, want: "metadata: there is no ASO object"},
	{patch: `status: {}`, want: "status: there is no ASO object"},
	{patch: `apiVersion: x`, want: "apiVersion: a patch cannot choose"},
	{patch: `enableRBAC: true`, want: "enableRBAC: a patch is written against the whole ASO object; put its fields under spec"},
	{patch: `spec: null`, want: "spec: null would remove the whole resource"},
	{patch: `spec: {azureName: x}`, want: "spec.azureName: a patch cannot rename the cluster"},
	{patch: `spec: {azureName: x}`, pool: true, want: "spec.azureName: a patch cannot rename the pool"},
	{patch: `spec: {owner: {name: x}}`, want: "spec.owner: a patch cannot move"},
	{patch: `spec: {owner: {name: x}}`, pool: true, want: "spec.owner: a pool belongs"},
	{patch: `spec: {operatorSpec: {}}`, want: "spec.operatorSpec: only ASO acts"},
	{patch: `spec: {operatorSpec: {}}`, pool: true, want: "spec.operatorSpec: only ASO acts"},
	{patch: `spec: {agentPoolProfiles: []}`, want: "spec.agentPoolProfiles: pools are not set through the cluster; use an AzureManagedMachinePool"},
	{patch: `spec: {properties: {enableRBAC: true}}`, want: "spec.properties: ASO's shape has no properties level"},
	{patch: `spec: {fqdn: x}`, want: "spec.fqdn: Azure reports this field"},
	{patch: `spec: {addonProfiles: {a: {identity: {}}}}`, want: "spec.addonProfiles.a.identity: Azure reports this field"},
	{patch: `spec: {networkProfile: {netwrokPolicy: x}}`, want: "spec.networkProfile.netwrokPolicy: no known AKS API version has this field; did you mean networkPolicy?"},
	{patch: `spec: {enableRbac: null}`, want: "did you mean enableRBAC?"},
	{patch: `spec: {location: x}`, pool: true, want: "spec.location: no known AKS API version has this field; correct or remove it"},
	{patch: `spec: {"a\nb": 1}`, want: `spec["a\nb"]: no known`},
	{patch: `spec: {podSubnetID: $ID}`, pool: true, want: "spec.podSubnetID: this is ARM's name, but a patch has ASO's shape; write podSubnetReference: {armId:"},
	{patch: `spec: {podSubnetReference: $ID}`, pool: true, want: "spec.podSubnetReference: must be {armId: <resource ID>}, not a string"},
	{patch: `spec: {podSubnetReference: {group: g, kind: k, name: x}}`, pool: true, want: "spec.podSubnetReference: group, kind and name point to an ASO object"},
	{patch: `spec: {podSubnetReference: {armID: $ID}}`, pool: true, want: "spec.podSubnetReference.armID: is not one of armId"},
	{patch: `spec: {podSubnetReference: {armId: subnet}}`, pool: true, want: "spec.podSubnetReference.armId: must be a resource ID"},
	{patch: `spec: {podSubnetReference: {}}`, pool: true, want: "spec.podSubnetReference.armId: must be a resource ID"},
	{patch: `spec: {identity: {userAssignedIdentities: {$ID: {}}}}`, want: "spec.identity.userAssignedIdentities: must be a list of {reference"},
	{patch: `spec: {identity: {userAssignedIdentities: [{}]}}`, want: "spec.identity.userAssignedIdentities[0]: names no identity"},
	{patch: `spec: {identityProfile: {k: {clientId: a, clientIdFromConfig: {name: c, key: client}}}}`, want: "clientIdFromConfig: clientId is set as well"},
	{patch: `spec: {windowsProfile: {adminPassword: ` + marker + `}}`, want: "spec.windowsProfile.adminPassword: must be the {name, key} of a Secret"},
	{patch: `spec: {windowsProfile: {adminPassword: *` + marker + `}}`, want: "neither JSON nor YAML"},
	{patch: `spec: {windowsProfile: {adminPassword: !!int ` + marker + `}}`, want: "has no JSON form"},
	{patch: `spec: {windowsProfile: {adminPassword: {name: s}}}`, want: "adminPassword.key: must be a key of Secret s"},
	{patch: `spec: {windowsProfile: {adminPassword: {name: other/s, key: k}}}`, want: "adminPassword.name: must be the name of a Secret"},
	{patch: `spec: {windowsProfile: {adminPassword: {name: s, key: k, namespace: other}}}`, want: "adminPassword.namespace: is not one of name, key"},
	{patch: `spec: {enableRBAC: "true"}`, want: "spec.enableRBAC: must be true or false, not a string"},
	{patch: `spec: {kubernetesVersion: 1.30}`, want: "spec.kubernetesVersion: must be a string, not a number; put it in quotes"},
	{patch: `spec: {tags: {a: yes}}`, want: "spec.tags.a: must be a string, not a boolean; put it in quotes"},
	{patch: `spec: {networkProfile: []}`, want: "spec.networkProfile: must be an object, not a list"},
	{patch: `spec: {nodeTaints: [a, null]}`, pool: true, want: "spec.nodeTaints[1]: must be a string, not null"},
	{patch: `spec: {maxPods: 1.5}`, pool: true, want: "spec.maxPods: must be a whole number"},
	{patch: `{"spec": {"maxPods": 9007199254740993}}`, pool: true, want: "spec.maxPods: must be a whole number"},
	{patch: `{"spec": {"spotMaxPrice": 1e999}}`, pool: true, want: "out of range"},
	{patch: `spec: {spotMaxPrice: .inf}`, pool: true, want: "spec.spotMaxPrice: the value on line 1 has no JSON form"},
	{patch: `[{"op": "add", "path": "/spec/x"}]`, want: "the patch: must be an object, not a list"},
	{patch: `{"spec": {`, want: "neither JSON nor YAML"},
	{patch: `{"spec": {}} {"spec": {}}`, want: "neither JSON nor YAML"},
	{patch: "spec: {}\n---\nspec: {}", want: "several YAML documents"},
	{patch: `{"spec": {"tags": {"a": "1", "a": "2"}}}`, want: `duplicate field "spec.tags.a"`},
	{patch: "spec:\n  tags: {}\n  tags: {}", want: "spec.tags: duplicate field on line 3"},
	{patch: `spec: {tags: {<<: {a: b}}}`, want: "spec.tags: the key on line 1 is a merge key"},
	{patch: "spec: \xff", want: "not UTF-8"},
	{patch: strings.Repeat(" ", 256<<10+1), want: "larger than 256 KiB"},
	{patch: strings.Repeat("[", 33) + strings.Repeat("]", 33), want: "more than 32 levels"},
	{patch: "a: " + strings.Repeat("[", 20000), want: "more than 32 levels"},
	{patch: "spec: &a {tags: *a}", want: "more than 32 levels"},
	{patch: "a: &a " + strings.Repeat("x", 1000) + "\nb: &b [" + strings.Repeat("*a,", 100) + "]\nc: [" + strings.Repeat("*b,", 100) + "]", want: "with its aliases expanded"},
}

func TestUntranslatablePatchesAreRefusedWithThePath(t *testing.T) {
	for _, tc := range refusals {
		t.Run(tc.want, func(t *testing.T) {
			g := NewWithT(t)
			validate, apply := kindOf(tc.pool)
			err := validate(expand(tc.patch))
			g.Expect(err).To(MatchError(ContainSubstring(tc.want)))
			g.Expect(err.Error()).NotTo(ContainSubstring(marker))

			_, applyErr := apply(nil, []string{"{}", expand(tc.patch)}, stored)
			g.Expect(applyErr).To(MatchError(HaveSuffix("Patches[1]: " + err.Error())))
		})
	}
}

func TestSecretsThatCannotBeUsedAreNamedButNotShown(t *testing.T) {
	g := NewWithT(t)
	const patch = `spec: {windowsProfile: {adminPassword: {name: s, key: %s}}}`

	_, err := asopatch.ApplyCluster(nil, []string{fmt.Sprintf(patch, "other")}, stored)
	g.Expect(err).To(MatchError(errAbsent))
	g.Expect(err).To(MatchError("asoManagedClusterPatches[0]: spec.windowsProfile.adminPassword: reading key other of Secret s: it does not exist"))

	_, err = asopatch.ApplyCluster(nil, []string{fmt.Sprintf(patch, "binary")}, stored)
	g.Expect(err).To(MatchError(And(ContainSubstring("binary data"), Not(ContainSubstring(marker)))))

	_, err = asopatch.ApplyCluster(nil, []string{fmt.Sprintf(patch, "k")}, nil)
	g.Expect(err).To(MatchError(ContainSubstring("can be read here")), "a missing reader must not yield an empty password")
}

func TestNodeResourceGroupFollowsTheLastPatch(t *testing.T) {
	g := NewWithT(t)
	set := `spec: {nodeResourceGroup: b, windowsProfile: {adminPassword: {name: s, key: k}}}`
	g.Expect(asopatch.NodeResourceGroup("a", []string{"spec: {enableRBAC: true}", "broken: ["})).To(Equal("a"))
	g.Expect(asopatch.NodeResourceGroup("a", []string{set, "{}"})).To(Equal("b"))
	g.Expect(asopatch.NodeResourceGroup("a", []string{set, "spec: {nodeResourceGroup: null}"})).To(BeEmpty())
}

// anyValues has every Secret and ConfigMap.
type anyValues struct{}

func (anyValues) Secret(_, _ string) (string, error)    { return "\x00planted\x00", nil }
func (anyValues) ConfigMap(_, _ string) (string, error) { return "config", nil }

// FuzzTranslation checks that admission and the controller agree, that errors are short, stable and free of secrets,
// and that a patch neither changes its input nor does anything more when applied twice.
func FuzzTranslation(f *testing.F) {
	for _, tc := range translations {
		f.Add(expand("spec: "+tc.spec), tc.pool)
	}
	for _, tc := range refusals {
		if len(tc.patch) < 4096 {
			f.Add(expand(tc.patch), tc.pool)
		}
	}
	f.Fuzz(func(t *testing.T, patch string, pool bool) {
		g := NewWithT(t)
		const before = `{"properties":{"count":1,"networkProfile":{"podCidr":"a"}},"tags":{"a":"b"}}`
		body := object(g, before)
		validate, apply := kindOf(pool)

		refusal := validate(patch)
		once, err := apply(body, []string{patch}, anyValues{})
		g.Expect(json.Marshal(body)).To(BeEquivalentTo(before))
		if refusal != nil {
			g.Expect(err).To(MatchError(HaveSuffix(refusal.Error())))
			g.Expect(err.Error()).NotTo(Or(ContainSubstring("\x00planted"), ContainSubstring("\n")))
			g.Expect(len(err.Error())).To(BeNumerically("<", 10240), "a condition's message holds no more")
			return
		}
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(apply(once, []string{patch}, anyValues{})).To(Equal(once))
	})
}
