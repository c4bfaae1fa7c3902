package webhooks_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

const (
	adopted = `{metadata: {labels: {cluster.x-k8s.io/cluster-name: c1}, finalizers: [example.com/hold],
  annotations: {clusterctl.cluster.x-k8s.io/block-move: "true"},
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: c1, uid: u1, controller: true}]}}`
	hasEndpoint = `{spec: {controlPlaneEndpoint: {host: a.example, port: 443}}}`
)

// contents leaves out what the API server keeps for itself.
func contents(obj *unstructured.Unstructured) []any {
	return []any{obj.Object["spec"], obj.GetGeneration(), obj.GetLabels(), obj.GetAnnotations(), obj.GetFinalizers(), obj.GetOwnerReferences()}
}

func TestReplacingWithTheSameManifestChangesNothing(t *testing.T) {
	const provider = "cluster-api-provider-aks"
	for name, c := range map[string]struct {
		manifest string
		// added holds what others have written, by field manager.
		added map[string]string
	}{
		"control plane": {controlPlane, map[string]string{
			"a restore":        hasEndpoint,
			provider:           azureName("shop"),
			"capaks-takeover":  spec(`managementPolicy: Observe`),
			"kubectl-patch":    spec(`deletionPolicy: Protect, virtualNetwork: {deletionPolicy: Orphan}`),
			"kubectl-annotate": annotated(infrav1.HoldUntilAnnotation, `"2030-01-01T00:00:00Z"`),
			"kubectl-label":    `{metadata: {labels: {cluster.x-k8s.io/watch-filter: shard}}}`,
		}},
		"pool": {pool, map[string]string{
			provider:                             spec(`providerIDList: ["azure:///a"]`),
			"cluster-api-provider-azure-manager": spec(`subnetName: demo`),
			"kubectl-annotate":                   annotated("cluster.x-k8s.io/paused", `""`),
		}},
		"cluster":                {managedCluster, map[string]string{provider: hasEndpoint}},
		"identity":               {identity, nil},
		"control plane template": {controlPlaneTemplate, nil},
		"pool template":          {poolTemplate, nil},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			stored := u.create(c.manifest)
			u.Expect(u.patch(stored, adopted)).To(Succeed())
			for manager, patch := range c.added {
				u.Expect(u.patch(stored, patch, client.FieldOwner(manager))).To(Succeed())
			}
			// The first replace leaves what it kept without a manager.
			for range 2 {
				replaced := u.manifest(c.manifest)
				u.Expect(u.replace(replaced)).To(Succeed())
				u.Expect(contents(replaced)).To(Equal(contents(stored)))
			}
		})
	}
}

func TestAReplaceThatDiffersOnlyInItsFinalizersKeepsThem(t *testing.T) {
	u := newUser(t)
	u.create(identity, `{metadata: {finalizers: [example.com/hold]}}`)
	replaced := u.manifest(identity)
	u.Expect(u.replace(replaced)).To(Succeed())
	u.Expect(replaced.GetFinalizers()).To(ConsistOf("example.com/hold"))
}

func TestAReplaceRemovesWhatTheManifestNoLongerHas(t *testing.T) {
	u := newUser(t)
	u.create(controlPlane, azureName("typo"), `{metadata: {labels: {team: a}}}`, spec(`deletionPolicy: Protect, additionalTags: {a: b}`))
	replaced := u.manifest(controlPlane)
	u.Expect(u.replace(replaced)).To(Succeed())
	u.Expect(replaced.GetAnnotations()).To(BeEmpty())
	u.Expect(replaced.GetLabels()).To(BeEmpty())
	u.Expect(replaced.Object["spec"]).NotTo(Or(HaveKey("deletionPolicy"), HaveKey("additionalTags")))
}

func TestAReplaceKeepsTheNameOfAClusterThatIsOnRecord(t *testing.T) {
	u := newUser(t)
	u.create(controlPlane, azureName("shop"), onRecord("shop", "existed"))
	u.Expect(u.replace(u.manifest(controlPlane, azureName("other")))).To(beRefusedWith("must stay shop"))
	replaced := u.manifest(controlPlane)
	u.Expect(u.replace(replaced)).To(Succeed())
	u.Expect(replaced.GetAnnotations()).To(HaveKeyWithValue(infrav1.AzureNameAnnotation, "shop"))
}

func TestAReplaceTakesEmptyValuesFromGoTypesAsAbsent(t *testing.T) {
	for _, c := range []struct{ base, filled, empty string }{
		{managedCluster, hasEndpoint, spec(`controlPlaneEndpoint: {host: "", port: 0}`)},
		{pool, spec(`providerIDList: ["azure:///a"]`), spec(`providerIDList: []`)},
	} {
		u := newUser(t)
		stored, replaced := u.create(c.base, c.filled), u.manifest(c.base, c.empty)
		u.Expect(u.replace(replaced)).To(Succeed())
		u.Expect(contents(replaced)).To(Equal(contents(stored)))
	}
}

func TestOnlyAnEditOfTheStoredObjectEndsItsDeletion(t *testing.T) {
	u := newUser(t)
	u.Expect(u.client.Delete(t.Context(), u.create(controlPlane, adopted))).To(Succeed())
	cp := u.manifest(controlPlane)
	u.Expect(u.replace(cp)).To(Succeed())
	u.Expect(u.client.Get(t.Context(), client.ObjectKeyFromObject(cp), cp)).To(Succeed())

	cp.SetFinalizers(nil)
	u.Expect(u.client.Update(t.Context(), cp)).To(Succeed())
	u.Expect(u.client.Get(t.Context(), client.ObjectKeyFromObject(cp), cp)).To(MatchError(ContainSubstring("not found")))
}
