package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/controllers/internal/machinepool"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

func TestReplicasAreDisownedEvenIfTheReconcileThatWroteThemWasCutShort(t *testing.T) {
	t.Parallel()
	needRealAPIServer(t)
	w := settledDemo(t)
	w.autoscale("user", fromOneToNine())
	w.settle()
	w.setInAzure(w.poolID("user"), "properties.count", 4)
	w.resettle()
	w.scaleTo("user", 2)

	// All that is left of such a pass is its first write.
	follow := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":4}}`))
	w.Expect(w.client.Patch(w.ctx, w.machinePoolOf("user"), follow, client.FieldOwner(machinepool.ReplicasManager))).To(Succeed())
	apply := func(value any, path ...string) error {
		manifest := &unstructured.Unstructured{}
		manifest.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(kube.MachinePoolKind))
		manifest.SetNamespace(w.namespace)
		manifest.SetName("user")
		w.Expect(unstructured.SetNestedField(manifest.Object, value, path...)).To(Succeed())
		return w.api.Client.Apply(w.ctx, client.ApplyConfigurationFromUnstructured(manifest), client.FieldOwner("git"), client.DryRunAll)
	}
	w.Expect(apply(int64(2), "spec", "replicas")).To(MatchError(ContainSubstring(machinepool.ReplicasManager)))

	w.restart()
	w.settle()
	w.Expect(apply(int64(2), "spec", "replicas")).To(Succeed())
	w.Expect(apply("v1.34.0", "spec", "template", "spec", "version")).To(MatchError(ContainSubstring("conflict")), "others keep their fields")
	w.expectRest()
}
