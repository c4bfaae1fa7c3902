package controllers

import (
	"encoding/json"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// These helpers take the members of a YAML flow mapping, such as `sku: {tier: Free}, location: westus`.

func decodeMembers(w *world, members string, into any) {
	w.t.Helper()
	w.Expect(yaml.UnmarshalStrict([]byte("{"+strings.ReplaceAll(members, "\t", " ")+"}"), into)).To(Succeed())
}

func yamlDocument(w *world, members string) (document drift.Document) {
	w.t.Helper()
	decodeMembers(w, members, &document)
	return document
}

func withSpec(w *world, members string) func(*controlPlane) {
	return func(cp *controlPlane) { decodeMembers(w, members, &cp.Spec) }
}

func withPoolSpec(w *world, members string) func(*managedPool, *clusterv1.MachinePool) {
	return func(pool *managedPool, _ *clusterv1.MachinePool) { decodeMembers(w, members, &pool.Spec) }
}

// addSmallDemo adds the usual cluster with only its System pool.
func (w *world) addSmallDemo(changes ...func(*controlPlane)) {
	w.t.Helper()
	w.addCluster(name, changes...)
	w.addPool(name, "system", infrav1.NodePoolModeSystem)
}

// changeSpec merges members into the control plane's spec, settles, and expects just these writes to Azure.
func (w *world) changeSpec(members string, writes ...string) {
	w.t.Helper()
	w.changeSpecOf(w.controlPlane(), members, writes...)
}

func (w *world) changeSpecOf(object client.Object, members string, writes ...string) {
	w.t.Helper()
	written := w.writes()
	patch, err := json.Marshal(drift.Document{"spec": yamlDocument(w, members)})
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(w.client.Patch(w.ctx, object, client.RawPatch(types.MergePatchType, patch))).To(Succeed())
	w.settle()
	w.Expect(written()).To(ConsistOf(writes), members)
}

// expectInAzure expects a resource to have each of the members. A null one must be absent, and an object may hold more.
func (w *world) expectInAzure(id, members string) {
	w.t.Helper()
	resource, _ := w.azure.Resource(id)
	var check func(want drift.Document, path ...string)
	check = func(want drift.Document, above ...string) {
		w.t.Helper()
		for key, value := range want {
			path := append(slices.Clip(above), key)
			if object, ok := value.(drift.Document); ok {
				check(object, path...)
			} else {
				w.Expect([]any{drift.Get(resource, path...)}).To(Equal([]any{value}), strings.Join(path, "."))
			}
		}
	}
	check(yamlDocument(w, members))
}

// lastBodySent returns the body of the last write to Azure.
func (w *world) lastBodySent() (body drift.Document) {
	w.t.Helper()
	writes := slices.DeleteFunc(w.azure.Requests(), func(request azuresim.Request) bool { return !request.IsWrite() })
	w.Expect(json.Unmarshal(writes[len(writes)-1].Body, &body)).To(Succeed())
	return body
}
