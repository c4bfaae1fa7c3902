package reconciler

import (
	"context"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// Report sets a condition from the error of a step, which is nil for success, and returns the same error.
func (r *Request) Report(conditionType string, err error) error {
	r.SetCondition(conditionType, err)
	return err
}

// SetCondition is Report without the result. An error counts towards Synced only if the reconcile also returns it.
func (r *Request) SetCondition(conditionType string, err error) {
	if outcome := r.outcomeOf(err); !outcome.inconclusive {
		kube.SetCondition(&r.reported, outcome.condition(conditionType), time.Time{})
	}
}

// ReportAvailableDespite sets Available to true, with the reason and the message of something that does not make it false.
func (r *Request) ReportAvailableDespite(reason, message string) {
	kube.SetCondition(&r.reported, infrav1.Condition{
		Type: infrav1.AvailableCondition, Status: metav1.ConditionTrue, Reason: reason, Message: kube.Truncate(message, maxMessage),
	}, time.Time{})
}

// RemoveCondition removes a condition that no longer applies.
func (r *Request) RemoveCondition(conditionType string) {
	kube.RemoveCondition(r.status.Conditions, conditionType)
}

// reportSynced sets Synced from the outcome of the whole reconcile, with an event if that is a new problem.
func (r *Request) reportSynced(outcome outcome, failed bool) {
	before := kube.FindCondition(*r.status.Conditions, infrav1.SyncedCondition)
	if outcome.needsAttention() && (before.Reason != outcome.reason || before.Message != outcome.message) {
		r.Event(corev1.EventTypeWarning, outcome.reason, "Reconcile", outcome.message)
	}
	r.reported = append(r.reported, outcome.condition(infrav1.SyncedCondition))

	// A reconcile that could not read the resource says nothing new about one that was available before.
	availabilityKnown := kube.HasCondition(r.reported, infrav1.AvailableCondition) || kube.IsTrue(*r.status.Conditions, infrav1.AvailableCondition)
	if failed && !availabilityKnown {
		r.reported = append(r.reported, outcome.condition(infrav1.AvailableCondition))
	}
	*r.status.ObservedGeneration = r.object.GetGeneration()
}

// saveStatus puts the reported conditions into the status, and writes that if it differs from the stored one.
func (r *Request) saveStatus(ctx context.Context) error {
	conditions := r.status.Conditions
	set := func(condition infrav1.Condition) {
		condition.ObservedGeneration = r.object.GetGeneration()
		kube.SetCondition(conditions, condition, r.Clock.Now())
	}
	addMissingReasons(*conditions)
	for _, condition := range r.reported {
		set(condition)
	}
	if kube.HasCondition(r.reported, infrav1.SyncedCondition) {
		if _, isControlPlane := r.object.(*infrav1.AzureManagedControlPlane); isControlPlane {
			qualifyAvailable(conditions, r.Clock.Now())
		}
		set(readyCondition(*conditions))
	}
	if kube.Same(r.stored, r.object) {
		return nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.patchStatus(ctx) })
	if apierrors.IsConflict(err) {
		return kube.ErrStale
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}

// patchStatus takes the optimistic lock, since a patch made from an outdated status would mix with the newer one, or
// land on another object of the same name. A conflict with a change to anything but the status is worth a retry.
func (r *Request) patchStatus(ctx context.Context) error {
	err := r.write(r.stored, r.object, func() error { return r.Client.Status().Patch(ctx, r.object, kube.LockedPatch(r.stored)) })
	if !apierrors.IsConflict(err) {
		return err
	}
	current := kube.EmptyLike(r.stored)
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(r.stored), current); err != nil {
		return err
	}
	if current.GetUID() != r.stored.GetUID() || !sameStatus(current, r.stored) {
		return kube.ErrStale
	}
	r.stored.SetResourceVersion(current.GetResourceVersion())
	r.object.SetResourceVersion(current.GetResourceVersion())
	return err
}

func sameStatus(a, b client.Object) bool {
	status := func(object client.Object) any {
		return reflect.ValueOf(object).Elem().FieldByName("Status").Interface()
	}
	return equality.Semantic.DeepEqual(status(a), status(b))
}

// addMissingReasons gives a reason to the true conditions that CAPZ stored without one.
func addMissingReasons(conditions infrav1.Conditions) {
	for i := range conditions {
		if conditions[i].Reason == "" && conditions[i].Status == metav1.ConditionTrue {
			conditions[i].Reason = infrav1.SucceededReason
		}
	}
}

// qualifyAvailable gives a usable control plane's Available the reason and the message of Synced. Cluster API mirrors, and
// clusterctl describe shows, only Available, which would otherwise read True and Succeeded after a failed upgrade.
func qualifyAvailable(conditions *infrav1.Conditions, now time.Time) {
	available := kube.FindCondition(*conditions, infrav1.AvailableCondition)
	if available.Status != metav1.ConditionTrue {
		return
	}
	available.Reason, available.Message = infrav1.SucceededReason, ""
	// On Available, the reason Stopped is kept for a cluster that cannot be used.
	synced := kube.FindCondition(*conditions, infrav1.SyncedCondition)
	if synced.Status == metav1.ConditionFalse && synced.Reason != infrav1.StoppedReason {
		available.Reason = synced.Reason
		available.Message = kube.Truncate("Usable, but not synced: "+synced.Message, maxMessage)
	}
	kube.SetCondition(conditions, available, now)
}

// readyCondition repeats Synced if that is not true, and otherwise Available.
func readyCondition(conditions infrav1.Conditions) infrav1.Condition {
	ready := kube.FindCondition(conditions, infrav1.SyncedCondition)
	if ready.Status == metav1.ConditionTrue {
		ready = kube.FindCondition(conditions, infrav1.AvailableCondition)
	}
	ready.Type = infrav1.ReadyCondition
	return ready
}
