package controllers

import (
	"context"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// A new cluster's objects put some writes off, and leave others out. These tests check that nothing is lost by that.

func TestACreateMakesFewWritesToKubernetes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(simulator *azuresim.Options, _ *Options) {
		simulator.Duration = func(operation azuresim.Operation) time.Duration {
			if operation.Type == azuresim.TypeManagedCluster {
				return 4 * time.Minute
			}
			return poll / 2
		}
	})
	w.addDemo()

	w.settleWithNodes("system", "user")

	w.Expect(w.kubernetesWrites + len(w.events)).To(BeNumerically("<=", 23))
	w.Expect(w.events).To(ConsistOf(HaveField("Note", "Asked Azure to create managedClusters/demo")))
}

func TestANetworkThatTakesLongerThanAPollIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()

	w.runFor(poll)

	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.CreatingReason, "virtualNetworks/demo"))
	w.Expect(w.controlPlane().Status.LongRunningOperationStates).To(HaveLen(1))
}

func TestAPauseStoresTheRecordsThatWereKeptInMemory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	w.runFor(0)

	w.pauseDemo(true)
	w.runFor(0)

	records := lastapplied.ReadOrEmpty(w.controlPlane()).Resources
	w.Expect(records).To(HaveKeyWithValue(HaveSuffix("/virtualnetworks/demo"), HaveField("Sent", Not(BeNil()))))
}

// diesAfterIdentity fails every patch once the identity has been written, as a manager does that has stopped there.
type diesAfterIdentity struct {
	client.Client
	dead bool
}

func (c *diesAfterIdentity) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if c.dead {
		return http.ErrServerClosed
	}
	_, c.dead = object.(*infrav1.AzureClusterIdentity)
	return c.Client.Patch(ctx, object, patch, options...)
}

func TestAnIdentityIsHeldOnlyForAControlPlaneThatHasItsFinalizer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	w.manager.Client = &diesAfterIdentity{Client: w.manager.Client}

	w.reconcile(work{w.manager.controlPlanes, name})

	identity, _ := w.identityAndSecret()
	w.Expect(identity.Finalizers).To(HaveLen(1))
	w.Expect(w.controlPlane().Finalizers).To(ContainElement(infrav1.ControlPlaneFinalizer))
}

func TestAClusterWithoutAStatusIsNotTakenForANewOne(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	edit(w, name, withSpec(w, `virtualNetwork: {additionalSubnets: [{name: extra, cidrBlock: 10.99.0.0/24}]}`))
	w.wipeEveryStatus()
	w.settle()
	w.Expect(w.events).To(haveEvent("Create", "subnets/extra"))

	w.actInAzure(http.MethodPost, w.clusterID()+"/stop", nil)
	w.awaitDrift()
	w.wipeEveryStatus()
	w.runFor(poll)
	w.Expect(get[infrav1.AzureManagedCluster](w, name).Status.Ready).To(BeTrue())
}

func TestAControlPlaneThatStopsPollingUnfinishedLooksAtItsPoolsAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addCluster(name)
	var woken []string
	w.manager.Scheduler.Wake = func(key scheduler.Key) { woken = append(woken, key.Name) }

	w.untilShown(controlPlaneConditions, infrav1.NoSystemPoolReason)

	w.Expect(w.manager.Polls(w.controlPlane())).To(BeFalse())
	w.Expect(woken).To(ConsistOf(name))
}

func TestAPoolThatAMachinePoolNamesGivesClusterAPITimeToOwnIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	edit(w, "user", func(pool *managedPool) { pool.OwnerReferences = nil })
	w.clock.SetTime(w.pool("user").CreationTimestamp.Add(4 * time.Minute))

	w.runFor(0)
	w.Expect(w.pool("user").Status.Conditions).To(BeEmpty())

	w.runFor(time.Minute)
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.WaitingForClusterReason, "is not paused"))
}

// Cluster API owns nothing of a Cluster that starts paused, so its objects cannot know of the pause.
func TestTheObjectsOfAClusterThatStartsPausedPointToThePause(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	w.pauseDemo(true)
	edit(w, name, func(cp *controlPlane) { cp.OwnerReferences, cp.Labels = nil, nil })
	edit(w, name, func(managed *infrav1.AzureManagedCluster) { managed.OwnerReferences, managed.Labels = nil, nil })
	expectBothToSay := func(text string) {
		t.Helper()
		say := haveCondition(infrav1.SyncedCondition, infrav1.WaitingForClusterReason, text)
		w.Expect(w.controlPlane().Status.Conditions).To(say)
		w.Expect(get[infrav1.AzureManagedCluster](w, name).Status.Conditions).To(say)
	}

	w.runFor(2 * resync)
	expectBothToSay("is not paused")

	edit(w, name, func(cluster *clusterv1.Cluster) {
		cluster.Spec.ControlPlaneRef.Name, cluster.Spec.InfrastructureRef.Name = "misspelt", "misspelt"
	})
	w.runFor(0)
	expectBothToSay("No Cluster")
}

func TestAManagedClusterPointsToAMisspeltControlPlaneRef(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	edit(w, name, func(cluster *clusterv1.Cluster) { cluster.Spec.ControlPlaneRef.Name = "misspelt" })

	w.runFor(2 * resync)

	w.Expect(get[infrav1.AzureManagedCluster](w, name).Status.Conditions).
		To(haveCondition(infrav1.SyncedCondition, infrav1.WaitingForClusterReason, "spec.controlPlaneRef"))
}
