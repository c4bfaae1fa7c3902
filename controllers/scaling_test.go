package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func (w *world) autoscale(pool string, scaling *infrav1.Scaling) {
	w.t.Helper()
	edit(w, pool, func(pool *managedPool) { pool.Spec.Scaling = scaling })
}

func fromOneToNine() *infrav1.Scaling {
	return &infrav1.Scaling{MinSize: new(int32(1)), MaxSize: new(int32(9))}
}

func (w *world) expectSize(pool string, size int) {
	w.t.Helper()
	w.Expect(w.inAzure(w.poolID(pool), "properties.count")).To(BeEquivalentTo(size))
	w.Expect(w.machinePoolOf(pool).Spec.Replicas).To(HaveValue(BeEquivalentTo(size)))
	w.Expect(w.pool(pool).Status.Replicas).To(HaveValue(BeEquivalentTo(size)))
	w.Expect(w.pool(pool).Spec.ProviderIDList).To(HaveLen(size))
}

func TestTheAutoscalersCountIsFollowedAndNeverOverwritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	w.addPool(name, "auto", infrav1.NodePoolModeUser, func(pool *managedPool, mp *clusterv1.MachinePool) {
		pool.Spec.Scaling, mp.Spec.Replicas, mp.Annotations, mp.Spec.Template.Spec.Version = fromOneToNine(), nil, nil, ""
	})
	w.settle()
	w.Expect(w.machinePoolOf("auto").Annotations).To(HaveKeyWithValue(clusterv1.ReplicasManagedByAnnotation, "true"))
	w.expectSize("auto", 1)
	bodies := w.bodiesPut(w.poolID("auto"))

	w.setInAzure(w.poolID("auto"), "properties.count", 5)
	w.until(2*resync, func() bool { return *w.machinePoolOf("auto").Spec.Replicas == 5 })
	w.expectSize("auto", 5)

	// The autoscaler moves on, and the update is due before the provider has had a reason to look.
	w.clock.Step(poll)
	w.setInAzure(w.poolID("auto"), "properties.count", 6)
	w.scaleTo("auto", 2)
	edit(w, "auto", func(pool *managedPool) { pool.Spec.NodeLabels = map[string]string{"team": "blue"} })
	w.settle()
	w.expectSize("auto", 6)
	w.Expect(bodies()).To(ConsistOf(HaveKeyWithValue("properties", HaveKeyWithValue("count", 6.0))))
	w.expectRest()
}

func TestAutoscalingIsSwitchedOnAndOffAndAPoolScalesToZero(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	bodies := w.bodiesPut(w.poolID("user"))

	w.autoscale("user", fromOneToNine())
	w.settle()
	w.setInAzure(w.poolID("user"), "properties.count", 4)
	w.resettle()

	w.autoscale("user", nil)
	w.settle()
	w.expectSize("user", 4)
	w.Expect(w.machinePoolOf("user").Annotations).To(BeEmpty())

	w.scaleTo("user", 0)
	w.settle()
	w.expectSize("user", 0)
	w.Expect(bodies()).To(HaveExactElements(
		HaveKeyWithValue("properties", And(HaveKeyWithValue("enableAutoScaling", true), HaveKeyWithValue("count", 2.0))),
		HaveKeyWithValue("properties", And(HaveKeyWithValue("enableAutoScaling", false), Not(HaveKey("minCount")))),
		HaveKeyWithValue("properties", HaveKeyWithValue("count", 0.0)),
	))
	w.expectRest()
}

func TestAnotherOwnerTakesTheReplicasOverFromTheAutoscaler(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.autoscale("user", fromOneToNine())
	w.settle()
	bodies := w.bodiesPut(w.poolID("user"))

	w.clock.Step(poll)
	w.setInAzure(w.poolID("user"), "properties.count", 3)
	w.autoscale("user", nil)
	mark[clusterv1.MachinePool](w, "user", clusterv1.ReplicasManagedByAnnotation, "our-own-scaler")
	w.settle()
	w.setInAzure(w.poolID("user"), "properties.count", 6)
	w.resettle()

	w.expectSize("user", 6)
	w.Expect(w.machinePoolOf("user").Annotations).To(Equal(map[string]string{clusterv1.ReplicasManagedByAnnotation: "our-own-scaler"}))
	w.Expect(bodies()).To(ConsistOf(HaveKeyWithValue("properties", HaveKeyWithValue("count", 3.0))), "the count is Azure's, and not the MachinePool's")
}

func TestReplicasThatATopologySetsAreNotFoughtOver(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	edit(w, name, func(cluster *clusterv1.Cluster) {
		cluster.Spec.Topology = clusterv1.Topology{ClassRef: clusterv1.ClusterClassRef{Name: "class"}, Version: startVersion, Workers: clusterv1.WorkersTopology{
			MachinePools: []clusterv1.MachinePoolTopology{{Class: "worker", Name: "mp-0", Replicas: new(int32(2))}},
		}}
	})
	edit(w, "system", func(mp *clusterv1.MachinePool) { mp.Labels[clusterv1.ClusterTopologyMachinePoolNameLabel] = "mp-0" })
	w.autoscale("system", fromOneToNine())
	w.settle()
	writes := w.writes()

	w.setInAzure(w.poolID("system"), "properties.count", 4)
	w.resettle()

	w.Expect(writes()).To(BeEmpty())
	w.Expect(w.machinePoolOf("system").Spec.Replicas).To(HaveValue(BeEquivalentTo(2)))
	w.Expect(w.pool("system").Spec.ProviderIDList).To(HaveLen(4))
}

func TestAPoolStaysProvisionedWhileItScalesAndWhenThatFails(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, Times: 1, FailOperation: true, Code: "AllocationFailed"})

	w.scaleTo("user", 4)
	reasons := map[string]bool{}
	w.until(resync, func() bool {
		pool := w.pool("user")
		w.Expect(pool.Status).To(And(HaveField("Ready", true), HaveField("Initialization.Provisioned", HaveValue(BeTrue()))))
		w.Expect(pool.Spec.ProviderIDList).To(HaveLen(int(*pool.Status.Replicas)))
		reasons[kube.FindCondition(pool.Status.Conditions, infrav1.SyncedCondition).Reason] = true
		return len(pool.Spec.ProviderIDList) == 4
	})
	w.Expect(reasons).To(And(HaveKey(infrav1.UpdatingReason), HaveKey(infrav1.FailedReason)))
}

func TestAFailedOrPartialReadNeverShortensTheProviderIDs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(simulator *azuresim.Options, _ *Options) { simulator.PageSize = 1 })
	w.addDemo()
	w.settle()
	known := w.pool("user").Spec.ProviderIDList
	const machines, sets = `/virtualMachines\?`, `/virtualMachineScaleSets\?`

	for what, fault := range map[string]azuresim.Fault{
		"machines fail":             {URLRegexp: machines, Status: http.StatusInternalServerError},
		"machines are not found":    {URLRegexp: machines, Status: http.StatusNotFound, Code: "NotFound"},
		"a later page is not found": {URLRegexp: machines + `.*token`, Status: http.StatusNotFound, Code: "NotFound"},
		"a page is cut off":         {URLRegexp: machines, Body: azuresim.BodyCutOff},
		"machines have no id":       {URLRegexp: machines, Omit: []string{"id"}},
		"scale sets are forbidden":  {URLRegexp: sets, Status: http.StatusForbidden},
		"scale sets have no tags":   {URLRegexp: sets, Omit: []string{"tags"}},
	} {
		w.azure.AddFault(fault)
		w.restart()
		w.runFor(0)
		w.Expect(w.pool("user").Spec.ProviderIDList).To(Equal(known), what)
		w.Expect(w.pool("user").Status).To(And(HaveField("Ready", true), HaveField("Replicas", HaveValue(BeEquivalentTo(2)))), what)
		w.Expect(kube.IsTrue(w.pool("user").Status.Conditions, infrav1.SyncedCondition)).To(BeFalse(), what)
		w.azure.ClearFaults()
		w.settle()
	}
}

func TestAPartialReadNeverShortensProviderIDsThatTheCacheHasYetToShow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(simulator *azuresim.Options, _ *Options) { simulator.PageSize = 3 })
	w.addDemo()
	w.settle()
	mark[clusterv1.MachinePool](w, "user", clusterv1.ReplicasManagedByAnnotation, "our-own-scaler")
	w.settle()
	withTwo := w.pool("user")
	w.setInAzure(w.poolID("user"), "properties.count", 4)
	w.resettle()

	w.azure.AddFault(azuresim.Fault{URLRegexp: `/virtualMachines\?.*token`, Omit: []string{"id"}})
	w.restart()
	w.lagBehind(withTwo)
	w.reconcileAll()

	w.expectSize("user", 4)
}
