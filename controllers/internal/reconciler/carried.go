package reconciler

import (
	"cmp"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// This file saves a new control plane the writes that would only note the progress of its network and its role.
//
// The record of each request is stored before the request is sent. That Azure has accepted or finished it can then wait
// in memory for the next such write. If the manager stops first, the next one finds out from Azure, as after any crash.

// carriedMemory bounds how long what a deleted control plane has carried stays in memory.
const carriedMemory = time.Hour

// carried is what a reconcile of a new control plane has left unsaved.
type carried struct {
	// base is the stored annotation, and records is the one that follows it.
	base, records string
	// operations are those of a status that has not been written.
	operations []infrav1.Future
	// since is when the control plane first carried anything, and partCreatedAt is that of the Request.
	since, partCreatedAt time.Time
}

// carry keeps the unsaved records for the next reconcile if they may wait that long, and reports whether it did.
func (r *Request) carry(outcome outcome) bool {
	controlPlane, isControlPlane := r.object.(*infrav1.AzureManagedControlPlane)
	asPlanned := outcome.inconclusive || outcome.severity == infrav1.ConditionSeverityInfo && outcome.reason == infrav1.CreatingReason
	if !isControlPlane || controlPlane.Status.Initialized || !asPlanned || len(r.later)+len(r.onceSaved) > 0 || r.mustNotCarry || !r.hasUnsavedRecords() {
		return false
	}
	r.carryingSince = cmp.Or(r.carryingSince, r.Clock.Now())
	r.Carried.Set(r.object.GetUID(), carried{
		base: lastapplied.Text(r.stored), records: lastapplied.Text(r.object),
		operations: slices.Clone(*r.status.Operations), since: r.carryingSince, partCreatedAt: r.partCreatedAt,
	}, carriedMemory)
	return true
}

// takeCarried puts into the working copy what the last reconcile left unsaved, unless the stored records have changed.
func (r *Request) takeCarried() {
	value, _ := r.Carried.Get(r.object.GetUID())
	last, ok := value.(carried)
	if ok && last.base != lastapplied.Text(r.stored) {
		r.Carried.Delete(r.object.GetUID())
	} else if ok {
		r.setRecords(last.records)
		r.carryingSince, r.partCreatedAt = last.since, last.partCreatedAt
		if len(*r.status.Conditions) == 0 {
			*r.status.Operations = slices.Clone(last.operations)
		}
	}
}

// mayStaySilent reports whether a reconcile that carries its records can leave the status unwritten too. It can if a new
// cluster's network has just been asked for, which takes seconds. The next poll reports an operation that still runs.
func (r *Request) mayStaySilent() bool {
	return len(*r.status.Conditions) == 0 &&
		r.Clock.Since(r.partCreatedAt) < r.Timings.Poll && r.Clock.Since(r.carryingSince) < r.Timings.NewObjectSilence
}

// Polls reports whether a control plane is waiting for an operation, which its status shows unless it is silent.
func (e *Env) Polls(controlPlane *infrav1.AzureManagedControlPlane) bool {
	if len(controlPlane.Status.Conditions) == 0 {
		_, carries := e.Carried.Get(controlPlane.UID)
		return carries
	}
	synced := kube.FindCondition(controlPlane.Status.Conditions, infrav1.SyncedCondition)
	return synced.Severity == infrav1.ConditionSeverityInfo && len(controlPlane.Status.RunningOperations) > 0
}

// polls is Polls for an object of any kind.
func (r *Request) polls(object client.Object) bool {
	controlPlane, isControlPlane := object.(*infrav1.AzureManagedControlPlane)
	return isControlPlane && r.Polls(controlPlane)
}
