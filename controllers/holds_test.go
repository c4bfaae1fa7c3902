package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// expectNoWriteFor lets time pass on both sides of a restart.
func (w *world) expectNoWriteFor(duration time.Duration) {
	w.t.Helper()
	writes := w.writes()
	w.runFor(duration / 2)
	w.restart()
	w.runFor(duration / 2)
	w.Expect(writes()).To(BeEmpty(), w.describe)
}

func TestAHoldSuspendsWritesUntilItExpiresWhileStatusAndKubeconfigGoOn(t *testing.T) {
	t.Parallel()
	w := settledDemo(t, func(cp *controlPlane) {
		cp.Spec.AADProfile, cp.Spec.DisableLocalAccounts = &infrav1.AADProfile{Managed: true, AdminGroupObjectIDs: []string{tenantID}}, new(true)
	})
	renewAt := func() string { return get[corev1.Secret](w, "demo-kubeconfig").Annotations[infrav1.RenewAtAnnotation] }
	firstRenewal, expiry := renewAt(), w.clock.Now().Add(70*time.Minute).Truncate(time.Second)
	mark[clusterv1.Cluster](w, name, infrav1.HoldUntilAnnotation, expiry.Format(time.RFC3339))
	writes := w.writes()

	w.bumpControlPlane("v1.34.1")
	w.delete(w.machinePoolOf("user"))
	w.setInAzure(w.poolID("system"), "properties.count", 4)
	w.setInAzure(w.clusterID(), "properties.kubernetesVersion", "1.33.12")
	w.runFor(expiry.Sub(w.clock.Now()) - time.Second)

	w.Expect(writes()).To(BeEmpty())
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.OnHoldReason, "properties.kubernetesVersion"))
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.OnHoldReason, "delete agentPools/user"))
	w.Expect(w.controlPlane().Status.Version).To(Equal("v1.33.12"))
	w.Expect(w.pool("system").Spec.ProviderIDList).To(HaveLen(4))
	w.Expect(renewAt()).NotTo(Equal(firstRenewal))

	w.runFor(2 * time.Second)
	w.Expect(writes()).NotTo(BeEmpty())
	w.until(resync, func() bool { return w.pool("user") == nil && w.settled() })
	w.Expect(writes()).To(ConsistOf("PUT managedClusters/demo", "PUT agentPools/system", "DELETE agentPools/user"))
}

func TestAHoldThatCannotBeReadHoldsAndSaysSo(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	mark[controlPlane](w, name, infrav1.HoldUntilAnnotation, "tomorrow")

	w.delete(w.theCluster())
	w.expectNoWriteFor(resync)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.InvalidAnnotationReason, `"tomorrow"`))

	mark[controlPlane](w, name, infrav1.HoldUntilAnnotation, "")
	w.awaitGone(w.theCluster())
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestUnderAHoldOnlyAPoolsOwn404LetsItsObjectGo(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	mark[managedPool](w, "user", infrav1.HoldUntilAnnotation, w.clock.Now().Add(time.Hour).Format(time.RFC3339))
	w.azure.AddFault(azuresim.Fault{URLRegexp: `managedClusters/demo\?`, Omit: []string{"properties.agentPoolProfiles"}})
	w.restart()

	w.delete(w.machinePoolOf("user"))
	w.runFor(poll)

	w.Expect(w.pool("user")).NotTo(BeNil())
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.OnHoldReason))
}

func TestReplacingAClusterKeepsItsHoldAndItsFinalizer(t *testing.T) {
	t.Parallel()
	needRealAPIServer(t)
	m := managedDemo(t)
	held := m.theCluster()
	m.Expect(kube.PatchIfChanged(m.ctx, m.client, held, func() {
		kube.SetAnnotation(held, infrav1.HoldUntilAnnotation, "2100-01-01T00:00:00Z")
	}, client.FieldOwner("kubectl-annotate"))).To(Succeed())

	manifest := manifestOf(held)
	manifest.Finalizers = nil
	m.replace(manifest)

	m.Expect(m.theCluster().ObjectMeta).To(And(
		HaveField("Annotations", HaveKey(infrav1.HoldUntilAnnotation)), HaveField("Finalizers", ConsistOf(clusterv1.ClusterFinalizer))))
}
