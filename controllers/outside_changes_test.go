package controllers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestDeclaredFieldsArePutBackRemovedOnesClearedAndTheRestLeft(t *testing.T) {
	t.Parallel()
	w := settledDemo(t, func(cp *controlPlane) { cp.Spec.AdditionalTags = map[string]string{"team": "blue"} })
	edit(w, "user", func(pool *managedPool) { pool.Spec.NodeLabels = map[string]string{"tier": "web"} })
	w.settle()
	tagged := []string{w.groupID(name), w.networkID(name, name), w.clusterID()}
	for _, id := range tagged {
		w.setInAzure(id, "tags.policy", "added")
	}
	w.setInAzure(w.poolID("user"), "properties.nodeLabels.theirs", "added")

	for range 2 {
		writes := w.writes()
		for _, id := range tagged {
			w.setInAzure(id, "tags.team", "red")
		}
		w.setInAzure(w.poolID("user"), "properties.count", 5)
		w.resettle()
		w.Expect(writes()).To(ConsistOf(patchDemoGroup, patchDemoNetwork, patchDemoCluster, "PUT agentPools/user"))
		w.Expect(w.inAzure(w.clusterID(), "tags.team")).To(Equal("blue"))
		w.expectSize("user", 2)
	}

	w.tagDemo("team", "")
	edit(w, "user", func(pool *managedPool) { pool.Spec.NodeLabels = nil })
	w.settle()
	for _, id := range tagged {
		w.Expect(w.inAzure(id, "tags")).To(And(HaveKeyWithValue("policy", "added"), Not(HaveKey("team"))), id)
	}
	w.Expect(w.inAzure(w.poolID("user"), "properties.nodeLabels")).To(Equal(map[string]any{"theirs": "added"}))
	w.expectRest()
}

func TestAPoolThatCannotBeMadeAgainShowsNoneOfItsOldMachines(t *testing.T) {
	t.Parallel()
	for reason, fault := range map[string]azuresim.Fault{
		infrav1.RejectedByAzureReason: {Status: http.StatusBadRequest},
		infrav1.FailedReason:          {FailOperation: true},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			w := settledDemo(t)
			old := w.pool("user").Spec.ProviderIDList
			w.actInAzure(http.MethodDelete, w.poolID("user"), nil)
			fault.Method, fault.URL = http.MethodPut, "/agentPools/user"
			w.azure.AddFault(fault)
			w.clock.Step(operationTime)
			w.wipeEveryStatus()
			w.restart()

			w.untilShown(failingParts["pool"].conditions, reason)
			pool := w.pool("user")
			w.Expect(pool.Spec.ProviderIDList).NotTo(ContainElement(BeElementOf(old)))
			w.Expect(pool.Status.Replicas).To(HaveValue(BeZero()))
			w.Expect(pool.Status.Conditions).To(haveCondition(infrav1.AvailableCondition, infrav1.CreatingReason))

			w.azure.ClearFaults()
			w.settle()
			w.expectSize("user", 2)
		})
	}
}

func TestAPoolDeletedInAzureIsMadeAgainWithAnEvent(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()

	w.actInAzure(http.MethodDelete, w.poolID("user"), nil)
	w.resettle()

	w.Expect(writes()).To(Equal([]string{"PUT agentPools/user"}))
	w.Expect(w.events).To(haveEvent("Recreate", "agentPools/user", "deleted outside"))
	w.expectSize("user", 2)
}

func (w *world) expectVanished() {
	w.t.Helper()
	w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(w.clusterID()))
	w.Expect(w.controlPlane().Status.Conditions).To(And(
		haveCondition(infrav1.SyncedCondition, infrav1.ClusterVanishedReason, infrav1.AllowRecreateAnnotation),
		haveCondition(infrav1.AvailableCondition, infrav1.ClusterVanishedReason)))
}

func TestAVanishedClusterIsReplacedOnlyOnceForEachAnnotation(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()

	w.azure.Remove(w.groupID(name))
	edit(w, name, func(cp *controlPlane) { cp.Status = infrav1.AzureManagedControlPlaneStatus{} })
	w.restart()
	w.runFor(resync)
	w.expectVanished()
	w.Expect(writes()).To(BeEmpty())
	w.Expect(kube.IsTrue(w.pool("user").Status.Conditions, infrav1.AvailableCondition)).To(BeFalse())

	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/managedClusters/", Times: 1, LoseResponse: true})
	mark[controlPlane](w, name, infrav1.AllowRecreateAnnotation, "true")
	w.settle()
	w.Expect(w.controlPlane().Spec.ControlPlaneEndpoint.Host).To(Equal(w.inAzure(w.clusterID(), "properties.fqdn")))
	w.expectSize("user", 2)

	w.azure.Remove(w.clusterID())
	w.awaitDrift()
	w.expectVanished()
}

func TestAClusterThatVanishesInTheMiddleOfAReconcileIsNotReplaced(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()
	w.afterEachCall(func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/managedClusters/demo") {
			w.azure.Remove(w.clusterID())
		}
	})

	w.bumpControlPlane("v1.34.1")
	w.reconcile(work{w.manager.controlPlanes, name})

	w.Expect(writes()).To(BeEmpty())
	w.expectVanished()
}

func TestAClusterThatCameUpDuringAHoldIsNotReplacedEither(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo()
	w.until(resync, func() bool { return w.stateInAzure(w.clusterID()) == "Creating" })
	mark[controlPlane](w, name, infrav1.HoldUntilAnnotation, w.clock.Now().Add(resync).Format(time.RFC3339))
	w.until(resync/2, func() bool { return w.controlPlane().Status.Ready })
	w.runFor(0)
	record, _ := lastapplied.ReadOrEmpty(w.controlPlane()).Record(azure.ParseID(w.clusterID()))
	w.Expect(record.Existed).To(BeFalse(), "the hold has kept the record from saying that the cluster came up")

	w.azure.Remove(w.clusterID())
	w.runFor(2 * resync)

	w.expectVanished()
}

func TestAStoppedClusterIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.autoscale("user", fromOneToNine())
	w.settle()
	writes := w.writes()

	w.actInAzure(http.MethodPost, w.clusterID()+"/stop", nil)
	w.awaitDrift()
	w.bumpControlPlane("v1.34.1")
	w.scaleTo("system", 3)
	w.runFor(resync)
	for object, conditions := range w.allConditions() {
		w.Expect(conditions).To(haveCondition(infrav1.AvailableCondition, infrav1.StoppedReason), object)
	}
	w.Expect(w.machinePoolOf("user").Spec.Replicas).To(HaveValue(BeEquivalentTo(2)), "a stopped pool's count of 0 is not the autoscaler's")

	w.actInAzure(http.MethodPost, w.clusterID()+"/start", nil)
	w.restart()
	w.runFor(poll)
	w.Expect(writes()).To(BeEmpty())

	w.resettle()
	w.Expect(writes()).To(ConsistOf("PUT managedClusters/demo", "PUT agentPools/system"))
	w.expectSize("user", 2)
}

func TestAStoppedPoolIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	power := func(code string) drift.Document {
		return drift.Document{"properties": drift.Document{"powerState": drift.Document{"code": code}}}
	}
	writes := w.writes()

	w.actInAzure(http.MethodPut, w.poolID("user"), power("Stopped"))
	w.awaitDrift()
	w.scaleTo("user", 3)
	w.runFor(resync)
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.AvailableCondition, infrav1.StoppedReason))
	w.Expect(writes()).To(BeEmpty())

	w.actInAzure(http.MethodPut, w.poolID("user"), power("Running"))
	w.resettle()
	w.expectSize("user", 3)
}

func TestTheEndpointComesFromWhatAzureShowsHoweverTheCreateWent(t *testing.T) {
	t.Parallel()
	for what, fault := range map[string]azuresim.Fault{
		"the response is lost":     {LoseResponse: true},
		"the response has no FQDN": {Omit: []string{"properties.fqdn"}},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			fault.Method, fault.URL = http.MethodPut, "/managedClusters/"
			w.azure.AddFault(fault)
			bodies := w.bodiesPut(w.clusterID())
			w.addDemo()
			w.until(resync, func() bool { return len(bodies()) > 0 })
			w.restart()
			w.settle()
			fqdn := w.inAzure(w.clusterID(), "properties.fqdn")
			w.Expect(w.controlPlane().Spec.ControlPlaneEndpoint.Host).To(Equal(fqdn))

			edit(w, name, func(cp *controlPlane) { cp.Spec.ControlPlaneEndpoint = infrav1.APIEndpoint{} })
			edit(w, name, func(c *clusterv1.Cluster) {
				c.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: "wrong.example", Port: 1}
			})
			w.settle()
			w.Expect(w.controlPlane().Spec.ControlPlaneEndpoint.Host).To(Equal(fqdn))
			w.Expect(w.theCluster().Spec.ControlPlaneEndpoint).To(And(HaveField("Host", fqdn), HaveField("Port", BeEquivalentTo(443))))
			w.Expect(bodies()).To(HaveLen(1))
		})
	}
}
