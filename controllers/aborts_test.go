package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func (w *world) abortWhen(id, state string) {
	w.t.Helper()
	w.until(resync, func() bool { return w.stateInAzure(id) == state })
	w.actInAzure(http.MethodPost, id+"/abort", nil)
}

func TestAnAbortedOperationWaitsForASpecChangeOrTheRetryAnnotation(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)

	w.bumpControlPlane("v1.34.1")
	w.abortWhen(w.clusterID(), "Upgrading")
	w.setInAzure(w.clusterID(), "sku.tier", "Standard")
	w.expectNoWriteFor(resync)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.CanceledReason, infrav1.RetryAnnotation))
	w.Expect(w.controlPlane().Status.Version).To(Equal(startVersion))

	mark[controlPlane](w, name, infrav1.RetryAnnotation, "1")
	w.abortWhen(w.clusterID(), "Updating")
	w.expectNoWriteFor(resync)
	mark[controlPlane](w, name, infrav1.RetryAnnotation, "2")
	w.settle()
	w.Expect(w.controlPlane().Status.Version).To(Equal("v1.34.1"))

	w.scaleTo("user", 5)
	w.abortWhen(w.poolID("user"), "Scaling")
	w.expectNoWriteFor(resync)
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.CanceledReason))
	w.scaleTo("user", 3)
	w.settle()
	w.expectSize("user", 3)
}

func TestAnAbortedDeletionWaitsForTheRetryAnnotation(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	// What was aborted earlier does not stand in the way of deleting the pool.
	w.scaleTo("user", 5)
	w.abortWhen(w.poolID("user"), "Scaling")
	w.runFor(4 * poll)

	w.delete(w.machinePoolOf("user"))
	w.abortWhen(w.poolID("user"), "Deleting")
	w.expectNoWriteFor(resync)
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.CanceledReason, infrav1.RetryAnnotation))

	mark[managedPool](w, "user", infrav1.RetryAnnotation, "1")
	w.awaitGone(w.pool("user"))
	w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(w.poolID("user")))
}

func TestAnEditThatWasWaitingDoesNotRestartAnAbortedOperation(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.bumpControlPlane("v1.34.1")
	w.runFor(0)
	edit(w, name, func(cp *controlPlane) { cp.Spec.AdditionalTags = map[string]string{"added": "meanwhile"} })
	w.runFor(0)
	writes := w.writes()

	status, _ := w.azure.Do(http.MethodPost, w.clusterID()+"/abort", nil)
	w.Expect(status).To(Equal(http.StatusAccepted))
	w.runFor(resync)

	w.Expect(writes()).NotTo(ContainElement(HaveSuffix(" managedClusters/demo")))
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.CanceledReason))
}
