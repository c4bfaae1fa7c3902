package webhooks_test

import (
	"encoding/base64"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// publicKey is an Ed25519 key whose private half nobody has.
const publicKey = "c3NoLWVkMjU1MTkgQUFBQUMzTnphQzFsWkRJMU5URTVBQUFBSVBDZi9pajhZdlJUakladkYxZG5ncWpVTEI3aWVVZDRaQ1Z2YXpzWEFlZWMgCg=="

func TestApplyingAManifestAgainChangesNothing(t *testing.T) {
	const controlPlaneHead = `{` + infra + `, kind: AzureManagedControlPlane, metadata: {name: demo}, spec: {version: 1.34.2, location: West Europe, identityRef: {name: id}, `
	manifests := map[string]string{
		"generated key":        controlPlaneHead + `resourceGroupName: rg, sshPublicKey: "", sku: {tier: Paid}}}`,
		"group from the label": controlPlaneHead + `fleetsMember: {managerName: f, managerResourceGroup: g}}}`,
		"empty strings":        controlPlaneHead + `resourceGroupName: "", nodeResourceGroupName: "", dnsPrefix: "", virtualNetwork: {name: ""}}}`,
		"overlay":              controlPlaneHead + `networkPluginMode: overlay, ` + extension(`plan: {product: p}`) + `}}`,
		"control plane with nulls": controlPlaneHead + `resourceGroupName: null, nodeResourceGroupName: null, dnsPrefix: null, sshPublicKey: null, sku: null,
  networkPluginMode: overlay, virtualNetwork: null, networkPolicy: null, additionalTags: {a: null}, addonProfiles: null, oidcIssuerProfile: {enabled: null}}}`,
		"pool with nulls": `{` + infra + `, kind: AzureManagedMachinePool, metadata: {name: a-long-pool-name},
  spec: {mode: User, sku: s, name: null, osType: null, taints: null, scaling: null, nodeLabels: null, maxPods: null, spotMaxPrice: 0.5}}`,
		"identity with nulls": `{` + infra + `, kind: AzureClusterIdentity, metadata: {name: id},
  spec: {type: WorkloadIdentity, tenantID: t, clientID: c, clientSecret: null, allowedNamespaces: {list: null}, allowedScopes: null}}`,
		"cluster with nulls": `{` + infra + `, kind: AzureManagedCluster, metadata: {name: demo}, spec: {controlPlaneEndpoint: null}}`,
		"template with nulls": `{` + infra + `, kind: AzureManagedMachinePoolTemplate, metadata: {name: a-template},
  spec: {template: {spec: {mode: User, sku: null, name: null}}}}`,
	}
	type write func(*user, *unstructured.Unstructured) error
	// A client-side apply sends what differs from the stored object, which is at most the whole manifest.
	mergePatch := func(u *user, obj *unstructured.Unstructured) error {
		data, err := json.Marshal(obj)
		u.Expect(err).NotTo(HaveOccurred())
		return u.patch(obj, string(data))
	}
	apply := func(u *user, obj *unstructured.Unstructured) error { return u.apply(obj) }
	tools := map[string]struct{ first, again write }{
		"client-side apply": {(*user).tryCreate, mergePatch},
		"server-side apply": {apply, apply},
		"replace":           {(*user).tryCreate, (*user).replace},
	}
	for name, manifest := range manifests {
		for tool, write := range tools {
			t.Run(name+" by "+tool, func(t *testing.T) {
				u := newUser(t)
				stored := u.manifest(manifest)
				u.Expect(write.first(u, stored)).To(Succeed())
				u.Expect(u.patch(stored, inCluster)).To(Succeed())
				for range 2 {
					again := u.manifest(manifest)
					u.Expect(write.again(u, again)).To(Succeed())
					u.Expect(again.Object["spec"]).To(Equal(stored.Object["spec"]))
					u.Expect(again.GetGeneration()).To(Equal(stored.GetGeneration()))
				}
			})
		}
	}
}

func TestAnEmptySSHKeyBecomesAKeyThatOutlivesItsField(t *testing.T) {
	u := newUser(t)
	cp := u.create(controlPlane, spec(`sshPublicKey: ""`))
	generated := specField(cp, "sshPublicKey")
	line, err := base64.StdEncoding.DecodeString(generated)
	u.Expect(err).NotTo(HaveOccurred())
	key, _, _, _, err := ssh.ParseAuthorizedKey(line)
	u.Expect(err).NotTo(HaveOccurred())
	u.Expect(key.Type()).To(Equal(ssh.KeyAlgoRSA))

	u.Expect(u.patch(cp, spec(`sshPublicKey: null`))).To(Succeed())
	u.Expect(specField(cp, "sshPublicKey")).To(Equal(generated))
}

func TestDefaultsSurviveChangesToWhatTheyCameFrom(t *testing.T) {
	u := newUser(t)
	u.create(controlPlane)
	cp := u.manifest(controlPlane, spec(`location: West Europe, resourceGroupName: RG, networkPluginMode: overlay`))
	u.Expect(u.replace(cp)).To(Succeed())
	u.Expect(specField(cp, "nodeResourceGroupName")).To(Equal("MC_rg_demo_westeurope"))
	u.Expect(specField(cp, "virtualNetwork", "resourceGroup")).To(Equal("rg"))
	u.Expect(specField(cp, "virtualNetwork", "cidrBlock")).To(Equal("10.0.0.0/8"))
	u.Expect(specField(cp, "virtualNetwork", "subnet", "cidrBlock")).To(Equal("10.240.0.0/16"))
}

func TestEmptyValuesAreStoredAsWritten(t *testing.T) {
	u := newUser(t)
	stored := u.create(pool, spec(`availabilityZones: [], nodeLabels: {}`))
	u.Expect(stored.Object["spec"]).To(And(HaveKeyWithValue("availabilityZones", BeEmpty()), HaveKeyWithValue("nodeLabels", BeEmpty())))
}

func TestResourceGroupWaitsForTheClusterLabel(t *testing.T) {
	for name, fields := range map[string]string{"new": ``, "as CAPZ stored it": `nodeResourceGroupName: MC__demo_westeurope`} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			cp := u.create(controlPlane, spec(`resourceGroupName: null`), spec(fields))
			u.Expect(u.patch(cp, inCluster)).To(Succeed())
			u.Expect(specField(cp, "resourceGroupName")).To(Equal("c1"))
			u.Expect(specField(cp, "nodeResourceGroupName")).To(Equal("MC_c1_demo_westeurope"))
			u.Expect(specField(cp, "virtualNetwork", "resourceGroup")).To(Equal("c1"))
			u.Expect(u.patch(cp, spec(`resourceGroupName: other`))).To(beRefusedWith(`must stay "c1"`))
		})
	}
}

func TestDefaultsWaitForAGeneratedName(t *testing.T) {
	const generated = `{metadata: {name: null, generateName: demo-}}`
	u := newUser(t)
	cp, p := u.create(controlPlane, generated), u.create(pool, generated)
	u.Expect(u.patch(cp, inCluster)).To(Succeed())
	u.Expect(u.patch(p, inCluster)).To(Succeed())
	u.Expect(specField(cp, "dnsPrefix")).To(Equal(cp.GetName()))
	u.Expect(specField(cp, "nodeResourceGroupName")).To(Equal("MC_rg_" + cp.GetName() + "_westeurope"))
	u.Expect(specField(p, "name")).To(HavePrefix("demo"))
}

func TestControllersAreNeverRefusedForFaultsThatTheyDidNotAdd(t *testing.T) {
	u := newUser(t)
	cp := u.create(controlPlane, spec(`dnsServiceIP: 10.0.0.53, fleetsMember: {managerName: f, managerResourceGroup: g}`))
	u.create(cluster, named("c.1"), spec(`clusterNetwork: {pods: {cidrBlocks: [10.2.0.0/16, 10.3.0.0/16]}}`))
	for _, patch := range []string{
		`{metadata: {labels: {cluster.x-k8s.io/cluster-name: c.1}, finalizers: [example.com/hold]}}`,
		spec(`controlPlaneEndpoint: {host: a.example, port: 443}`),
		spec(`version: v1.35.0`),
	} {
		u.Expect(u.patch(cp, patch)).To(Succeed(), patch)
	}
	u.Expect(u.patch(cp, spec(`disableLocalAccounts: true`))).To(beRefusedWith("aadProfile"))
	u.Expect(u.client.Delete(t.Context(), cp)).To(Succeed())
	u.Expect(u.patch(cp, `{metadata: {finalizers: null}}`)).To(Succeed())
}

func TestObjectsStoredUnderOlderRulesCanBeUpdated(t *testing.T) {
	u := newUser(t)
	cp := u.plant(u.manifest(controlPlane, named("a.windows.cluster"), spec(`version: 1.34.2, sku: {tier: Paid}`)))
	u.Expect(cp.Object["spec"]).NotTo(HaveKey("dnsPrefix"))
	u.Expect(u.patch(cp, spec(`dnsPrefix: other`))).To(beRefusedWith(`must stay "a.windows.cluster"`))
	u.Expect(u.patch(cp, spec(`version: v1.35.0`))).To(Succeed())
	u.Expect(specField(cp, "dnsPrefix")).To(Equal("a.windows.cluster"))

	oldPool := u.plant(u.manifest(pool, spec(`nodeLabels: {kubernetes.azure.com/a: b}, asoManagedClustersAgentPoolPatches: ["["]`)))
	u.Expect(u.patch(oldPool, spec(`providerIDList: [azure:///a]`))).To(Succeed())
	u.Expect(u.patch(oldPool, spec(`nodeLabels: {team: a}`))).To(Succeed())
}
