package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// maxEventNote is the API server's limit.
const maxEventNote = 1024

// pass is one reconcile of one object: its working copy, and the status that builds up on it.
type pass struct {
	*shared
	object client.Object
	// stored is the working copy without what the pass has done to its status.
	stored             client.Object
	conditions         *infrav1.Conditions
	observedGeneration *int64

	// reported are the conditions of this pass. They get the object's generation at its end,
	// since the pass may write to the spec itself.
	reported infrav1.Conditions
	// hold is why Azure gets no write in this pass, if so.
	hold error
	// due is when something must be looked at again however the pass ends, if sooner than the next resync.
	due time.Time

	// leaveLane is set once the pass has signed in, and putOff if it has to wait its turn instead.
	leaveLane func()
	putOff    bool
	// following is set once the watcher has what the pass saw, and state is then that of the object's resource.
	following bool
	state     azure.State
	// unanswered is set after a write that may or may not have reached Azure.
	unanswered    bool
	upgradeQueued bool
	// interrupted is set if the pass ended on something that passes by itself.
	interrupted bool
}

func (s *shared) newPass(object client.Object, conditions *infrav1.Conditions, observedGeneration *int64) pass {
	return pass{shared: s, object: object, stored: copyOf(object), conditions: conditions, observedGeneration: observedGeneration}
}

func copyOf(object client.Object) client.Object {
	return object.DeepCopyObject().(client.Object)
}

// inOrder runs steps until one of them returns an error.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// report sets a condition from the error of a step, and passes the error on.
func (p *pass) report(conditionType string, err error) error {
	if outcome := p.outcome(err); !outcome.stale {
		setCondition(&p.reported, outcome.condition(conditionType), time.Time{})
	}
	return err
}

// outcome sums up an error for this object. A write that is only planned and would only add the provider's own tags
// is left out: the spec does not ask for those, so what is observed matches it without them.
func (p *pass) outcome(err error) outcome {
	var declared map[string]string
	if controlPlane, ok := p.object.(*infrav1.AzureManagedControlPlane); ok {
		declared = controlPlane.Spec.AdditionalTags
	}
	causes := slices.DeleteFunc(azure.SplitErrors(err), func(cause error) bool {
		planned, ok := errors.AsType[*async.PlannedError](cause)
		return ok && planned.Action == async.Update &&
			!slices.ContainsFunc(planned.Differences, func(d drift.Difference) bool { return !services.AddsMark(d, declared) })
	})
	return p.outcomeOf(errors.Join(causes...), p.hold)
}

// finish turns the pass's error into its conditions, its event and its result.
func (p *pass) finish(ctx context.Context, err error) (ctrl.Result, error) {
	outcome := p.outcome(err)
	p.interrupted = outcome.stale || outcome.severity == infrav1.ConditionSeverityWarning || outcome.reason == infrav1.ThrottledReason
	if outcome.stale && len(*p.conditions) == 0 && len(p.reported) <= 1 {
		return p.requeue(outcome), outcome.fault // All that it could say is that it is not paused.
	}
	if !outcome.stale {
		before := findCondition(*p.conditions, infrav1.SyncedCondition)
		if outcome.needsAttention() && (before.Reason != outcome.reason || before.Message != outcome.message) {
			p.event(corev1.EventTypeWarning, outcome.reason, "Reconcile", outcome.message)
		}
		p.reported = append(p.reported, outcome.condition(infrav1.SyncedCondition))
		// A pass that could not look says nothing new about a cluster that was seen before.
		if indexOf(p.reported, infrav1.AvailableCondition) < 0 && !isTrue(*p.conditions, infrav1.AvailableCondition) && err != nil {
			p.reported = append(p.reported, outcome.condition(infrav1.AvailableCondition))
		}
		*p.observedGeneration = p.object.GetGeneration()
	}
	saveErr := p.saveStatus(ctx)
	if errors.Is(saveErr, errStale) && outcome.fault == nil {
		return p.quietly(saveErr)
	}
	if err := errors.Join(outcome.fault, saveErr); err != nil {
		return ctrl.Result{}, err
	}
	return p.requeue(outcome), nil
}

// requeue returns when to come back. What only checks yields in the queue to what a user has changed.
func (p *pass) requeue(outcome outcome) ctrl.Result {
	now, after, priority := p.clock.Now(), outcome.after, 0
	if outcome.needsAttention() || p.operationRuns() {
		priority = handler.LowPriority / 2
	}
	if after == p.Azure.Poll && p.following && p.operationRuns() {
		after *= 4 // The watcher reports the end of the operation; this is in case its lists lag.
	}
	if resync := epoch(clusterKey(p.object), now, p.Azure.Resync).Add(p.Azure.Resync).Sub(now); resync <= after {
		after, priority = resync, handler.LowPriority
	}
	if !p.due.IsZero() {
		after = min(after, p.due.Sub(now))
	}
	result := ctrl.Result{RequeueAfter: max(after, time.Millisecond), Priority: &priority}
	if outcome.stale {
		result.Priority = nil // The same work, at the same priority.
	}
	return result
}

func (p *pass) dueBy(at time.Time) {
	if p.due.IsZero() || at.Before(p.due) {
		p.due = at
	}
}

// saveStatus writes the status if it differs from the stored one.
func (p *pass) saveStatus(ctx context.Context) error {
	repairConditions(*p.conditions)
	for _, condition := range p.reported {
		condition.ObservedGeneration = p.object.GetGeneration()
		setCondition(p.conditions, condition, p.clock.Now())
	}
	if indexOf(p.reported, infrav1.SyncedCondition) >= 0 {
		ready := readyCondition(*p.conditions)
		ready.ObservedGeneration = p.object.GetGeneration()
		setCondition(p.conditions, ready, p.clock.Now())
	}
	if same(p.stored, p.object) {
		return nil
	}
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return p.patchStatus(ctx) }); apierrors.IsConflict(err) {
		return errStale
	} else if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}

// patchStatus takes the optimistic lock, since a patch made from an outdated status would mix with the newer one, or
// land on another object of the same name. A conflict with a change to anything but the status is worth a retry.
func (p *pass) patchStatus(ctx context.Context) error {
	err := p.client.Status().Patch(ctx, p.object, client.MergeFromWithOptions(p.stored, client.MergeFromWithOptimisticLock{}))
	if !apierrors.IsConflict(err) {
		return err
	}
	current := emptyLike(p.stored)
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.stored), current); err != nil {
		return err
	}
	if current.GetUID() != p.stored.GetUID() || !sameStatus(current, p.stored) {
		return errStale
	}
	p.stored.SetResourceVersion(current.GetResourceVersion())
	p.object.SetResourceVersion(current.GetResourceVersion())
	return err
}

// edit changes the object's metadata or spec, on the API server and in the working copy, if change does anything.
func (p *pass) edit(ctx context.Context, change func(client.Object)) error {
	base, current := p.stored, true
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		changed := copyOf(base)
		change(changed)
		if same(base, changed) {
			return nil
		}
		err := p.client.Patch(ctx, changed, client.MergeFromWithOptions(base, client.MergeFromWithOptimisticLock{}), client.FieldOwner(infrav1.FieldManager))
		if apierrors.IsConflict(err) {
			// Others write here often. That is harmless unless the record that this pass has built on has moved.
			base = emptyLike(base)
			if err := p.live.Get(ctx, client.ObjectKeyFromObject(p.stored), base); err != nil {
				return err
			}
			if base.GetUID() != p.stored.GetUID() || lastApplied(base) != lastApplied(p.stored) {
				return errStale
			}
			current = false
		} else if err == nil {
			p.caughtUp(base, changed, current)
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return errStale
	} else if err != nil {
		return err
	}
	change(p.stored)
	change(p.object)
	return nil
}

// caughtUp takes over the generation of our own edit, and its resourceVersion if nobody else's came before.
func (p *pass) caughtUp(before, after client.Object, current bool) {
	if current {
		p.stored.SetResourceVersion(after.GetResourceVersion())
		p.object.SetResourceVersion(after.GetResourceVersion())
	}
	if before.GetGeneration() == p.object.GetGeneration() {
		p.stored.SetGeneration(after.GetGeneration())
		p.object.SetGeneration(after.GetGeneration())
	}
}

// annotate sets an annotation on the object; "" removes it.
func (p *pass) annotate(ctx context.Context, key, value string) error {
	return p.edit(ctx, func(object client.Object) { setAnnotation(object, key, value) })
}

func (p *pass) event(eventType, reason, action, note string) {
	p.recorder.Eventf(p.object, nil, eventType, reason, truncate(action, 128), "%s", truncate(note, maxEventNote))
}

// awaitEvent returns a wait that a watch ends, so that it needs no polling.
func (p *pass) awaitEvent(reason, message string) error {
	return &azure.WaitingError{Reason: reason, Message: message, After: p.Azure.Resync}
}

// awaitOwner says so only once it is worth a write: Cluster API adopts nearly every object within moments.
func (p *pass) awaitOwner(message string) error {
	if left := 4*p.Azure.Poll - p.clock.Since(p.object.GetCreationTimestamp().Time); left > 0 && len(*p.conditions) == 0 {
		return &putOffError{left}
	}
	return p.awaitEvent(infrav1.WaitingForClusterReason, message)
}

// finishDeletion is finish for a pass that may have let its object go.
func (p *pass) finishDeletion(ctx context.Context, err error) (ctrl.Result, error) {
	if err == nil {
		return ctrl.Result{}, nil
	}
	return p.finish(ctx, err)
}
