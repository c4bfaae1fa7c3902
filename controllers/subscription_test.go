package controllers

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const otherSubscription = "00000000-0000-0000-0001-000000000000"

func (w *world) setDefaultSubscription(subscription string) {
	w.options.DefaultSubscription = subscription
	w.restart()
}

// demoInTheDefaultSubscription adds a cluster that names no subscription.
func demoInTheDefaultSubscription(w *world, changes ...func(*controlPlane)) *world {
	w.t.Helper()
	w.setDefaultSubscription(w.subscription)
	w.addDemo(append(changes, func(cp *controlPlane) { cp.Spec.SubscriptionID = "" })...)
	return w
}

func TestAChangedDefaultSubscriptionMakesNoSecondCluster(t *testing.T) {
	t.Parallel()
	for when, reached := range map[string]func(*world) bool{
		"once the group is made":       func(w *world) bool { return len(w.azure.ResourceIDs()) > 0 },
		"while the cluster is created": func(w *world) bool { return slices.Contains(w.azure.ResourceIDs(), w.clusterID()) },
		"once the cluster is up":       (*world).settled,
	} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			w := demoInTheDefaultSubscription(newWorld(t))
			w.until(resync, func() bool { return reached(w) })
			calls := len(w.azure.Requests())

			w.setDefaultSubscription(otherSubscription)
			w.runFor(4 * poll)
			w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.ClusterVanishedReason, w.subscription))
			w.Expect(w.azure.Requests()).To(HaveLen(calls))

			w.setDefaultSubscription(w.subscription)
			w.settle()
		})
	}
}

func TestAChangedDefaultSubscriptionLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// To this manager, every test's cluster that names no subscription lies in its default, and would keep a shared group.
	demoInTheDefaultSubscription(w, func(cp *controlPlane) { cp.Spec.ResourceGroupName = w.namespace })
	w.settle()
	userPool := ContainElement(HaveSuffix("/agentPools/user"))
	w.Expect(w.azure.ResourceIDs()).To(userPool)
	held := haveCondition(infrav1.SyncedCondition, infrav1.ClusterVanishedReason, w.subscription, infrav1.AbandonAnnotation)

	w.setDefaultSubscription(otherSubscription)
	w.delete(w.machinePoolOf("user"))
	w.runFor(4 * poll)
	w.Expect(w.pool("user")).To(And(Not(BeNil()), HaveField("Status.Conditions", held)))
	w.setDefaultSubscription(w.subscription)
	w.awaitGone(w.machinePoolOf("user"))
	w.Expect(w.azure.ResourceIDs()).NotTo(userPool)

	w.setDefaultSubscription(otherSubscription)
	w.delete(w.theCluster())
	w.runFor(4 * poll)
	w.Expect(w.controlPlane()).To(And(Not(BeNil()), HaveField("Status.Conditions", held)))
	w.setDefaultSubscription(w.subscription)
	w.awaitGone(w.theCluster())
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestAChangedDefaultSubscriptionHoldsAManagedPoolOfAnObservedCluster(t *testing.T) {
	t.Parallel()
	w := demoInTheDefaultSubscription(newWorld(t))
	w.settle()
	edit(w, "user", func(pool *managedPool) { pool.Spec.ManagementPolicy = infrav1.ManagementPolicyManage })
	edit(w, name, func(cp *controlPlane) { cp.Spec.ManagementPolicy = infrav1.ManagementPolicyObserve })
	mark[controlPlane](w, name, infrav1.LastAppliedAnnotation, "")

	w.setDefaultSubscription(otherSubscription)
	w.delete(w.machinePoolOf("user"))
	w.runFor(4 * poll)

	w.Expect(w.pool("user")).To(And(Not(BeNil()), HaveField("Status.Conditions", haveCondition(infrav1.SyncedCondition, infrav1.ClusterVanishedReason))))
}

func TestAChangedDefaultSubscriptionLetsNoTokenExpire(t *testing.T) {
	t.Parallel()
	const lifetime = 4 * time.Minute
	w := newWorld(t, func(simulator *azuresim.Options, _ *Options) { simulator.TokenLifetime = lifetime })
	demoInTheDefaultSubscription(w, withSpec(w, entraOnlySpec))
	w.until(resync/2, func() bool { return w.controlPlane().Status.Ready })
	token := w.kubeconfigToken()

	w.setDefaultSubscription(otherSubscription)
	w.runFor(lifetime)

	w.Expect(w.kubeconfigToken()).NotTo(Equal(token))
}

func TestAControlPlaneCopiedFromAnotherSubscriptionCanBeDeleted(t *testing.T) {
	t.Parallel()
	original := settledDemo(t).controlPlane()
	w := settledDemo(t, func(cp *controlPlane) {
		kube.SetAnnotation(cp, infrav1.LastAppliedAnnotation, lastapplied.Text(original))
	})

	w.deleteDemo()

	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}
