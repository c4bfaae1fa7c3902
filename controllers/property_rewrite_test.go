//go:build !race

package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// rewrittenPaths says where Azure keeps what each of failingParts declares. The subnet's value is in a list, where no path leads.
var rewrittenPaths = map[string]string{"cluster": freeTextSetting, "cluster tags": "tags.round", "network": "tags.round", "pool": "properties.nodeLabels.round"}

func TestPropertyARewrittenValueGetsTwoWritesAndACondition(t *testing.T) {
	t.Parallel()
	for partName, path := range rewrittenPaths {
		t.Run(partName, func(t *testing.T) {
			t.Parallel()
			w, part := settledDemo(t), failingParts[partName]
			w.azure.AddFault(azuresim.Fault{URLRegexp: part.url, Rewrite: map[string]any{path: "normalised"}})

			// The second value is rewritten to the one that Azure has already.
			for _, value := range []string{"first", "second"} {
				writes := w.callTimes(putOrPatch, part.url)
				part.declare(w, value)
				w.until(resync/2, func() bool { return len(writes()) > 0 })
				w.wipeEveryStatus()
				w.restart()
				w.untilShown(part.conditions, infrav1.FieldNotAppliedReason, path, "normalised", value)
				w.runFor(4 * poll)
				w.expectRest()
				w.Expect(writes()).To(HaveLen(2))
			}

			part.declare(w, "normalised")
			w.settle()
		})
	}
}

func TestPropertyAValueRewrittenAtCreationIsSentOnceMore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.azure.AddFault(azuresim.Fault{URLRegexp: failingParts["cluster"].url, Rewrite: map[string]any{"tags.round": "normalised"}})
	w.azure.AddFault(azuresim.Fault{URL: "/agentPools/extra", Rewrite: map[string]any{"properties.count": 3}})
	writes := w.writes()
	w.addDemo(func(cp *controlPlane) { cp.Spec.AdditionalTags = map[string]string{"round": "first"} })
	w.untilShown(failingParts["cluster"].conditions, infrav1.FieldNotAppliedReason, "tags.round")
	w.addPool(name, "extra", infrav1.NodePoolModeUser, func(_ *managedPool, mp *clusterv1.MachinePool) { mp.Spec.Replicas = new(int32(1)) })
	w.untilShown(func(w *world) infrav1.Conditions { return w.pool("extra").Status.Conditions }, infrav1.FieldNotAppliedReason, "properties.count")

	w.expectRest()
	w.Expect(writes()).To(HaveExactElements("PUT resourceGroups/demo", "PUT virtualNetworks/demo", "PUT subnets/demo",
		putDemoCluster, putSubnetRole, patchDemoCluster, "PUT agentPools/extra", "PUT agentPools/extra"))
	w.Expect(w.controlPlane().Status.Ready).To(BeTrue())
	w.Expect(w.pool("extra").Spec.ProviderIDList).To(HaveLen(3))
}

func TestPropertyAValueRewrittenOnTheGroupAndNetworkHoldsNothingUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.azure.AddFault(azuresim.Fault{URLRegexp: `/(resourceGroups|virtualNetworks)/demo\?`, Rewrite: map[string]any{"tags.round": "normalised"}})
	w.addDemo(func(cp *controlPlane) {
		cp.Spec.AdditionalTags, cp.Annotations = map[string]string{"round": "first"}, map[string]string{infrav1.TakeClaimAnnotation: "some/one"}
	})

	w.until(resync, func() bool { return w.pool("user").Status.Ready && w.controlPlane().Status.Ready })

	w.Expect(w.controlPlane().Annotations).NotTo(HaveKey(infrav1.TakeClaimAnnotation))
	w.Expect(w.controlPlane().Status.Conditions).To(And(
		haveCondition(infrav1.ResourceGroupReadyCondition, infrav1.FieldNotAppliedReason, "tags.round"),
		haveCondition(infrav1.VNetReadyCondition, infrav1.FieldNotAppliedReason, "tags.round")))
	w.expectRest()
}

func TestPropertyTheSameOutsideEditIsPutBackEachTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo(func(cp *controlPlane) { cp.Spec.AdditionalTags = map[string]string{"round": "ours"} })
	failingParts["cluster"].declare(w, "ours")
	failingParts["pool"].declare(w, "ours")
	w.settle()
	for part, id := range map[string]string{
		"cluster": w.clusterID(), "cluster tags": w.clusterID(), "pool": w.poolID("user"), "network": w.networkID(name, name),
	} {
		writes := w.callTimes(putOrPatch, failingParts[part].url)
		w.setInAzure(id, rewrittenPaths[part], "theirs")
		w.resettle()
		w.Expect(failingParts[part].inAzure(w)).To(Equal("ours"), part)

		// The third edit comes before the provider has seen its second correction end.
		w.setInAzure(id, rewrittenPaths[part], "theirs")
		w.until(2*resync, func() bool { return len(writes()) == 2 })
		w.clock.Step(operationTime)
		w.setInAzure(id, rewrittenPaths[part], "theirs")
		if failingParts[part].immediate {
			w.awaitDrift() // Without an operation to follow, the provider has no reason to look sooner.
		}
		w.settle()
		w.Expect(failingParts[part].inAzure(w)).To(Equal("ours"), part)
		w.Expect(writes()).To(HaveLen(3))
	}
}
