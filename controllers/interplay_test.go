package controllers

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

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

func TestAnUpgradeWhoseClusterVanishesGivesUpItsPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.options.Namespace = w.namespace
	w.restart()
	w.addDemo()
	w.settle()
	w.bumpControlPlane("v1.34.1")
	w.settle()
	w.bumpPools("v1.34.1", "user")
	w.runFor(0)
	w.Expect(w.manager.Scheduler.Upgrades.Running()).To(Equal(1))

	w.azure.Remove(w.clusterID())
	w.runFor(2 * listPeriod)

	w.Expect(w.manager.Scheduler.Upgrades.Running()).To(BeZero())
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
