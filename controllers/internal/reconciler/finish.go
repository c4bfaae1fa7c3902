package reconciler

import (
	"context"
	"errors"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/watch"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// Finish ends a reconcile: it turns the error into conditions, an event and the time of the next reconcile, and writes the status.
// A reconcile that has read its resource in Azure ends with Session.Finish instead.
func (r *Request) Finish(ctx context.Context, err error) (ctrl.Result, error) {
	return r.finish(ctx, err, false)
}

// FinishSignedOut is Finish for a reconcile that could not sign in. Unless it only has to wait its turn,
// the object is no longer watched, and gives up its place among the upgrades.
func (r *Request) FinishSignedOut(ctx context.Context, key scheduler.Key, err error) (ctrl.Result, error) {
	if _, busy := errors.AsType[*scheduler.BusyError](err); !busy || azure.IsStalled(err) {
		r.Scheduler.Forget(key)
	}
	return r.Finish(ctx, err)
}

// FinishDeletion is Finish for an object that is being deleted. After success the object is gone, and has no status to write.
func (r *Request) FinishDeletion(ctx context.Context, err error) (ctrl.Result, error) {
	if err == nil {
		return ctrl.Result{}, nil
	}
	return r.Finish(ctx, err)
}

// Observation is what a reconcile last saw in Azure. The zero value says that it saw nothing.
type Observation struct {
	Cluster managedclusters.Observed
	// Pool narrows the observation to the pool of that name.
	Pool string
	// State is that of the object's own resource, if the object waits for its operations.
	State azure.State
}

func (o Observation) operationRuns() bool { return o.State != "" && o.State.Running() }

// Finish ends a reconcile as Request.Finish does. It also has the object woken when Azure shows something other than seen.
func (s *Session) Finish(ctx context.Context, seen Observation, err error) (ctrl.Result, error) {
	r := s.request
	if seen.Cluster.Resource == nil && !seen.Cluster.Absent {
		if r.outcomeOf(err).transient() {
			s.turn.Interrupt()
		}
		return r.Finish(ctx, err)
	}

	awaitsPools := r.outcomeOf(err).reason == infrav1.WaitingForPoolsReason
	result, err := r.finish(ctx, err, seen.operationRuns())
	interest := watch.Interest{
		Client: s.Azure.ARM, Cluster: s.Target.ID(), APIVersion: s.Target.APIVersion(), Pool: seen.Pool, Seen: seen.Cluster.Document,
	}
	if seen.operationRuns() {
		interest.Running = seen.State
	} else if seen.Pool == "" {
		interest.AwaitsPools = awaitsPools && seen.Cluster.Resource != nil && seen.Cluster.HasBusyPool()
	}
	disrupting := seen.operationRuns() && len(s.Gate.history().Started) > 0
	s.turn.Watch(scheduler.Progress{
		Interest:   interest,
		Upgrading:  disrupting || seen.State == "Upgrading" || replacing(*r.status.Conditions),
		Unanswered: s.Records.unanswered,
	})
	return result, err
}

func (r *Request) finish(ctx context.Context, err error, watchesOperation bool) (ctrl.Result, error) {
	wasPolling := r.polls(r.stored)
	carries, editErr := r.settleEdits(ctx, r.outcomeOf(err))
	err = errors.Join(err, editErr)
	outcome := r.outcomeOf(err)
	defer r.wakeIfNothingElseWill(outcome, wasPolling)
	if outcome.inconclusive && r.hasNothingToSay() || carries && !watchesOperation && r.mayStaySilent() {
		return r.requeue(outcome, watchesOperation), outcome.failure
	}
	if !outcome.inconclusive {
		r.reportSynced(outcome, err != nil)
		r.noteRunning(err, outcome.transient())
	}
	saveErr := r.saveStatus(ctx)
	if errors.Is(saveErr, kube.ErrStale) && outcome.failure == nil {
		return r.RetryQuietly(saveErr)
	}
	if err := errors.Join(outcome.failure, saveErr); err != nil {
		return ctrl.Result{}, err
	}
	return r.requeue(outcome, watchesOperation), nil
}

// settleEdits writes the changes that were put off, or carries them to the next reconcile and reports that.
func (r *Request) settleEdits(ctx context.Context, outcome outcome) (carries bool, err error) {
	defer r.dropUnsaved()
	switch {
	case r.carry(outcome):
		return true, nil
	case outcome.inconclusive && lastapplied.Text(r.object) == "":
		return false, nil // A new object that has stopped short of its first record has sent nothing to Azure, and needs no finalizer yet.
	}
	if err = r.flush(ctx); !outcome.inconclusive && !r.Inconclusive(err) {
		r.Carried.Delete(r.object.GetUID())
	}
	return false, err
}

// wakeIfNothingElseWill has the object reconciled again if it may have missed something and no poll is coming.
// Its own writes do not wake it, and neither do a control plane's pools while that polls.
func (r *Request) wakeIfNothingElseWill(outcome outcome, wasPolling bool) {
	stopsUnfinished := wasPolling && !r.polls(r.object) && outcome.severity != infrav1.ConditionSeverityNone
	if (r.needsSecondLook || stopsUnfinished) && !outcome.polling && !outcome.inconclusive {
		r.wake()
	}
}

// hasNothingToSay reports whether the status would say only that a new object is not paused, which is not worth a write.
func (r *Request) hasNothingToSay() bool {
	saysMore := func(condition infrav1.Condition) bool { return condition.Type != infrav1.PausedCondition }
	return len(*r.status.Conditions) == 0 && !slices.ContainsFunc(r.reported, saysMore)
}

// requeue returns when to reconcile again. A mere check yields in the queue to what a user has changed.
func (r *Request) requeue(outcome outcome, watchesOperation bool) ctrl.Result {
	now := r.Clock.Now()
	after, priority := outcome.after, scheduler.ChangePriority
	if outcome.needsAttention() || watchesOperation {
		priority = scheduler.RecheckPriority
	}
	if outcome.polling && watchesOperation {
		after = r.Timings.WatchedPoll
	}
	if untilResync := r.resyncStart().Add(r.Timings.Resync).Sub(now); untilResync <= after {
		after, priority = untilResync, scheduler.ResyncPriority
	}
	if !r.deadline.IsZero() {
		after = min(after, r.deadline.Sub(now))
	}
	result := ctrl.Result{RequeueAfter: max(after, time.Millisecond)}
	// Work that has stopped short keeps the priority that it had.
	if !outcome.inconclusive {
		result.Priority = &priority
	}
	return result
}

func (r *Request) resyncStart() time.Time {
	return scheduler.ResyncStart(kube.ClusterKey(r.object), r.Clock.Now(), r.Timings.Resync)
}
