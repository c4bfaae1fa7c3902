package webhooks_test

import (
	"encoding/json"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/api/webhooks"
)

// capzCase is an object that was sent to CAPZ's webhooks, with their verdict on its last step.
type capzCase struct {
	Name       string
	Create     json.RawMessage
	MergePatch json.RawMessage
	Accepted   bool
	StoredSpec json.RawMessage
	// WeAccept marks a deliberate difference.
	WeAccept *bool
}

func capzCases(t *testing.T) []capzCase {
	t.Helper()
	g := NewWithT(t)
	data, err := os.ReadFile("testdata/admission.json")
	g.Expect(err).NotTo(HaveOccurred())
	var cases []capzCase
	g.Expect(json.Unmarshal(data, &cases)).To(Succeed())
	g.Expect(cases).NotTo(BeEmpty())
	return cases
}

func TestVerdictsAndStoredSpecsAreCAPZs(t *testing.T) {
	for _, c := range capzCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			u := newUser(t)
			obj := u.manifest(string(c.Create))
			err := u.tryCreate(obj)
			if c.MergePatch != nil {
				u.Expect(err).NotTo(HaveOccurred())
				err = u.patch(obj, string(c.MergePatch))
			}
			if !ptr.Deref(c.WeAccept, c.Accepted) {
				u.Expect(err).To(beRefusedWith(""))
				return
			}
			u.Expect(err).NotTo(HaveOccurred())
			if c.Accepted {
				u.Expect(json.Marshal(obj.Object["spec"])).To(MatchJSON([]byte(c.StoredSpec)))
			}
		})
	}
}

func TestDefaultsWithoutAServerAreTheServers(t *testing.T) {
	manifests := map[string][]string{
		"overlay in a named network": {controlPlane, spec(`networkPluginMode: overlay, virtualNetwork: {name: v}`)},
		"overlay in a named subnet":  {controlPlane, spec(`networkPluginMode: overlay, virtualNetwork: {subnet: {name: s}}`)},
		"fleet and empty blocks":     {controlPlane, inCluster, spec(`resourceGroupName: "", identity: {}, sku: {}, fleetsMember: {managerName: f, managerResourceGroup: g}`)},
		"kms":                        {controlPlane, spec(kms)},
		"derived pool name":          {pool, named("a-long-pool-name")},
	}
	for _, c := range capzCases(t) {
		var obj unstructured.Unstructured
		NewWithT(t).Expect(json.Unmarshal(c.Create, &obj)).To(Succeed())
		if c.MergePatch == nil && ptr.Deref(c.WeAccept, c.Accepted) && obj.GetKind() != infrav1.AzureClusterIdentityKind {
			manifests[c.Name] = []string{string(c.Create)}
		}
	}
	for name, manifest := range manifests {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			local, stored := u.manifest(manifest[0], manifest[1:]...), u.create(manifest[0], manifest[1:]...)
			if local.GetKind() == infrav1.AzureManagedMachinePoolKind {
				got, want := typed[infrav1.AzureManagedMachinePool](u, local), typed[infrav1.AzureManagedMachinePool](u, stored)
				webhooks.DefaultMachinePool(got)
				u.Expect(got.Spec).To(BeComparableTo(want.Spec))
				u.Expect(got.Labels).To(Equal(want.Labels))
				return
			}
			got, want := typed[infrav1.AzureManagedControlPlane](u, local), typed[infrav1.AzureManagedControlPlane](u, stored)
			u.Expect(webhooks.DefaultControlPlane(got)).To(Succeed())
			u.Expect(got.Spec).To(BeComparableTo(want.Spec))
		})
	}
}

func typed[T any](u *user, obj *unstructured.Unstructured) *T {
	u.t.Helper()
	out := new(T)
	u.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, out)).To(Succeed())
	return out
}
