package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/controlplane"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

func (w *world) pauseDemo(paused bool) {
	w.t.Helper()
	edit(w, name, func(cluster *clusterv1.Cluster) { cluster.Spec.Paused = &paused })
}

func TestAPausedClusterGetsNoCallAndUnpausingWakesEveryController(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.Expect(w.controlPlane().Annotations).To(HaveKey(clusterctlv1.BlockMoveAnnotation))
	calls := len(w.azure.Requests())

	w.pauseDemo(true)
	w.bumpControlPlane("v1.34.1")
	w.scaleTo("system", 3)
	w.delete(w.machinePoolOf("user"))
	w.runFor(resync)
	w.Expect(w.azure.Requests()).To(HaveLen(calls))
	for object, conditions := range w.allConditions() {
		w.Expect(conditions).To(haveCondition(infrav1.PausedCondition, infrav1.PausedReason), object)
	}
	w.Expect([]client.Object{w.controlPlane(), w.pool("system"), w.pool("user")}).To(HaveEach(HaveField("GetAnnotations()", Not(HaveKey(clusterctlv1.BlockMoveAnnotation)))))

	w.pauseDemo(false)
	w.Expect(w.manager.pools.OfCluster(w.ctx, w.theCluster())).To(ConsistOf(HaveField("Name", "system"), HaveField("Name", "user")))
	w.until(resync, func() bool {
		return w.pool("user") == nil && w.controlPlane().Status.Version == "v1.34.1" && w.settled()
	})
	w.expectSize("system", 3)
}

func TestEventsReachTheObjectsThatTheyConcernWhateverTheirNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addGenerated("abcde")
	w.addCluster("other")
	w.addPool("other", "others", infrav1.NodePoolModeSystem)
	only := func(name string) []client.ObjectKey { return []client.ObjectKey{{Namespace: w.namespace, Name: name}} }
	cp := get[controlPlane](w, "demo-abcde")

	w.Expect(controlplane.OfCluster(w.ctx, w.theCluster())).To(Equal(only("demo-abcde")))
	w.Expect(w.manager.managedClusters.OfCluster(w.ctx, w.theCluster())).To(Equal(only(name)))
	w.Expect(w.manager.pools.OfCluster(w.ctx, w.theCluster())).To(Equal(only("demo-main-abcde")))
	w.Expect(w.manager.pools.OfCluster(w.ctx, cp)).To(Equal(only("demo-main-abcde")))
	w.Expect(w.manager.managedClusters.OfCluster(w.ctx, cp)).To(Equal(only(name)))
	w.Expect(w.manager.controlPlanes.WaitingForPool(w.ctx, w.pool("demo-main-abcde"))).To(Equal(only("demo-abcde")))
	w.Expect(w.manager.pools.OfMachinePool(w.ctx, w.machinePoolOf("others"))).To(And(Not(BeEmpty()), HaveEach(only("others")[0])))
}

func TestWhatOnlyTheAPIServerKnowsYetStopsEveryWrite(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	stops := map[string]string{
		clusterv1.PausedAnnotation: "true", clusterctlv1.DeleteForMoveAnnotation: "true",
		infrav1.HoldUntilAnnotation: w.clock.Now().Add(time.Hour).Format(time.RFC3339),
	}
	expectStopped := func(copies ...client.Object) {
		t.Helper()
		writes := w.writes()
		try := func(what string, stop func(bool)) {
			w.restart()
			w.lagBehind(append(copies, w.theCluster(), w.controlPlane())...)
			stop(true)
			w.reconcileAll()
			w.Expect(writes()).To(BeEmpty(), what)
			stop(false)
		}
		try("spec.paused", w.pauseDemo)
		for key, value := range stops {
			try(key, func(stopped bool) { mark[controlPlane](w, name, key, map[bool]string{true: value}[stopped]) })
		}
		w.restart()
		w.reconcileAll()
		w.Expect(writes()).NotTo(BeEmpty(), "nothing else stood in the way")
	}

	w.bumpControlPlane("v1.34.1")
	w.scaleTo("system", 3)
	w.delete(w.machinePoolOf("user"), w.pool("user"))
	w.reconcile(work{w.manager.pools, "user"})
	w.clock.Step(poll) // No other object has come to declare the pool.
	expectStopped(w.pool("system"), w.pool("user"))
	w.until(resync, func() bool { return w.pool("user") == nil && w.settled() })

	w.delete(w.theCluster(), w.controlPlane())
	expectStopped()
}

func TestAMoveWritesNothingToAzureAndTheTargetTakesOver(t *testing.T) {
	t.Parallel()
	w := settledDemo(t, func(cp *controlPlane) { cp.Spec.AdditionalTags = map[string]string{"team": "blue"} })
	w.pauseDemo(true)
	w.runFor(0)
	_, secret := w.identityAndSecret()
	w.Expect(secret.Labels).To(HaveKey(clusterctlv1.ClusterctlMoveLabel))
	w.Expect(w.events).NotTo(haveEvent("NotMovedWithCluster"))
	writes, cp, pools := w.writes(), w.controlPlane(), list[managedPool](w)

	// The annotation alone must be enough, so the pause is lifted, which clusterctl never does at the source.
	source := []client.Object{w.pool("system"), w.pool("user"), w.controlPlane()}
	for _, object := range source {
		w.Expect(kube.PatchIfChanged(w.ctx, w.client, object, func() { object.SetAnnotations(map[string]string{clusterctlv1.DeleteForMoveAnnotation: ""}) })).To(Succeed())
		w.delete(object)
	}
	w.pauseDemo(false)
	w.runFor(resync)
	w.loseManagementCluster()

	w.addCluster(name, func(moved *controlPlane) { moved.Annotations, moved.Spec = cp.Annotations, cp.Spec })
	for _, pool := range pools {
		w.addPool(name, pool.Name, pool.Spec.Mode, func(moved *managedPool, _ *clusterv1.MachinePool) {
			moved.Annotations, moved.Spec = pool.Annotations, pool.Spec
		})
	}
	w.settle()
	w.Expect(writes()).To(BeEmpty())

	w.tagDemo("team", "")
	w.settle()
	w.Expect(w.inAzure(w.clusterID(), "tags")).NotTo(HaveKey("team"))
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestPausingWarnsOfASecretThatAMoveWouldLeaveBehind(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	edit(w, identityName, func(identity *infrav1.AzureClusterIdentity) { identity.Spec.ClientSecret.Namespace = "default" })
	w.addDemo()

	w.pauseDemo(true)
	w.runFor(0)

	w.Expect(w.events).To(And(HaveLen(1), haveEvent("NotMovedWithCluster", "default/"+secretName)))
}

// addForeigner adds a control plane to another namespace that uses this world's identity and resource group.
func (w *world) addForeigner() {
	other := newWorld(w.t)
	other.addCluster("foreigner", func(cp *controlPlane) {
		cp.Spec.IdentityRef.Namespace, cp.Spec.SubscriptionID, cp.Spec.ResourceGroupName = w.namespace, w.subscription, name
	})
}

func TestPausingWarnsThatAMoveWouldTakeAnotherNamespacesIdentity(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	w.addForeigner()

	w.pauseDemo(true)
	w.runFor(0)

	w.Expect(w.events).To(haveEvent("IdentitySharedWithOthers", "/foreigner"))
}

func TestAManagerOfOneNamespaceSparesTheGroupOfAnothersControlPlane(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.options.Namespace = w.namespace
	w.restart()
	w.manager.Client = client.NewNamespacedClient(w.manager.Client, w.namespace)
	w.addSmallDemo()
	w.addForeigner()
	w.settle()

	w.deleteDemo()

	w.Expect(w.azure.ResourceIDs()).To(ConsistOf(w.groupID(name)))
}
