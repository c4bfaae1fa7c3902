package apiserver_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

func TestServerWithoutWebhooksStoresWhatCAPZStored(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	server, err := apiserver.Start(apiserver.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(server.Stop()).To(Succeed()) })
	g.Expect(server.Client.List(ctx, &clusterv1.MachinePoolList{})).To(Succeed())

	pool := &infrav1.AzureManagedMachinePool{}
	pool.Namespace, pool.Name, pool.Spec.Mode = "default", "pool", infrav1.NodePoolModeUser
	g.Expect(server.Client.Create(ctx, pool)).To(Succeed())
	g.Expect(pool.Spec.Name).To(BeEmpty())

	const conditions = `{"status": {"conditions": [
		{"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"},
		{"type": "AgentPoolsReady", "status": "False", "severity": "Info", "reason": "Creating", "lastTransitionTime": "2026-01-01T00:00:00Z"},
		{"type": "Paused", "status": "False", "reason": "NotPaused", "message": "", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`
	g.Expect(server.Client.Status().Patch(ctx, pool, client.RawPatch(types.MergePatchType, []byte(conditions)))).To(Succeed())
	g.Expect(pool.Status.Conditions).To(HaveExactElements(
		HaveField("Reason", ""), HaveField("Severity", infrav1.ConditionSeverityInfo), HaveField("ObservedGeneration", int64(1))))
}
