package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func (w *world) expectMachines(pool string, ids ...string) {
	w.t.Helper()
	w.Expect(w.pool(pool).Spec.ProviderIDList).To(ConsistOf(ids))
	w.Expect(w.pool(pool).Status).To(And(HaveField("Ready", true), HaveField("Replicas", HaveValue(BeEquivalentTo(len(ids))))))
}

func TestTheMachinesOfAVanishedClusterLeaveTheList(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.joinListedMachines("user")

	w.azure.Remove(w.clusterID())
	w.until(2*resync, func() bool {
		return kube.FindCondition(w.controlPlane().Status.Conditions, infrav1.SyncedCondition).Reason == infrav1.ClusterVanishedReason
	})
	w.runFor(poll)

	w.expectMachines("user")
	w.expectMachines("system")
	w.runFor(resync) // Once the absence has lasted, the record of having created the cluster is withdrawn.
	w.expectRest()
}

func TestAClusterOrPoolThatOnlySeemsAbsentCostsNoNode(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	known := w.pool("user").Spec.ProviderIDList
	absent := azuresim.Fault{Method: http.MethodGet, URL: "managedClusters/", Status: http.StatusNotFound, Code: "ResourceNotFound"}

	for _, faults := range [][]azuresim.Fault{
		{absent},
		{absent, {URL: "virtualMachineScaleSets", Status: http.StatusForbidden}},
		{absent, {URLRegexp: `/virtualMachines\?`, Status: http.StatusNotFound, Code: "NotFound"}},
		{
			{Method: http.MethodGet, URL: "agentPools/", Status: http.StatusNotFound, Code: "NotFound"},
			{Method: http.MethodGet, URL: "managedClusters", Omit: []string{"properties.agentPoolProfiles"}},
		},
	} {
		for _, fault := range faults {
			w.azure.AddFault(fault)
		}
		w.restart()
		w.runFor(listPeriod)
		w.expectMachines("user", known...)
		w.azure.ClearFaults()
	}
}

func TestAMachineThatIsGoneLeavesTheListWhateverElseFails(t *testing.T) {
	t.Parallel()
	for what, fail := range map[string]func(*world){
		"the cluster cannot be read": func(w *world) {
			w.azure.AddFault(azuresim.Fault{Method: http.MethodGet, URL: "managedClusters", Status: http.StatusForbidden})
		},
		"the scale sets cannot be listed": func(w *world) {
			w.azure.AddFault(azuresim.Fault{URLRegexp: `/virtualMachineScaleSets\?`, Status: http.StatusInternalServerError})
			w.scaleTo("user", 1)
		},
		"the spec cannot be built": func(w *world) {
			w.patchUser(`armSecretProperties: [{path: properties.messageOfTheDay, secretKeyRef: {name: missing, key: text}}]`)
		},
		"the update is refused": func(w *world) {
			w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "agentPools/", Status: http.StatusBadRequest, Code: "InvalidParameter"})
		},
		"the pool stays short of machines": func(w *world) {
			w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "agentPools/", FailOperation: true})
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := settledDemo(t)
			known := w.pool("user").Spec.ProviderIDList
			w.joinListedMachines("user")

			fail(w)
			w.setInAzure(w.poolID("user"), "properties.count", 1)
			w.awaitDrift()

			w.Expect(kube.IsTrue(w.pool("user").Status.Conditions, infrav1.SyncedCondition)).To(BeFalse())
			w.expectMachines("user", known[0])
		})
	}
}
