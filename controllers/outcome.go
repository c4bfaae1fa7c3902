package controllers

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// errStale ends a pass that has worked from an outdated copy of an object.
var errStale = errors.New("the object has changed since it was read")

// maxMessage keeps a condition's message well inside its schema.
const maxMessage = 4096

// outcome is what a pass, or one step of it, came to.
type outcome struct {
	// severity is Info while waiting, Warning while retrying, and Error when stalled. It is empty for success.
	severity infrav1.ConditionSeverity
	reason   string
	message  string
	// after is when to look again.
	after time.Duration
	// fault is set where the work queue's own back-off decides that instead.
	fault error
	// stale is set where the pass says nothing about the object, which then keeps its conditions.
	stale bool
}

var severities = []infrav1.ConditionSeverity{
	infrav1.ConditionSeverityNone, infrav1.ConditionSeverityInfo, infrav1.ConditionSeverityWarning, infrav1.ConditionSeverityError,
}

// outcomeOf sums up the errors of a pass: the gravest gives the reason, and the soonest the time.
// hold says why planned writes are not made.
func (s *shared) outcomeOf(err error, hold error) outcome {
	sum := outcome{reason: infrav1.SucceededReason, after: s.Azure.Resync}
	var messages []string
	for _, part := range azure.SplitErrors(err) {
		one := s.classify(part, hold)
		sum.after, sum.fault = min(sum.after, one.after), errors.Join(sum.fault, one.fault)
		switch {
		case one.stale:
			sum.stale = true
		case slices.Index(severities, one.severity) > slices.Index(severities, sum.severity):
			sum.severity, sum.reason = one.severity, one.reason
			messages = slices.Insert(messages, 0, one.message)
		case !slices.Contains(messages, one.message):
			messages = append(messages, one.message)
		}
	}
	// A step that was put off does not hide what the others have found.
	sum.stale = sum.stale && len(messages) == 0
	sum.message = truncate(strings.Join(messages, ". "), maxMessage)
	return sum
}

func (s *shared) classify(err error, hold error) outcome {
	if planned, ok := errors.AsType[*async.PlannedError](err); ok {
		held := s.classify(cmp.Or(hold, s.observing()), nil)
		held.message += "; it " + planned.Error()
		return held
	}
	one := outcome{message: err.Error(), after: s.Azure.Poll}
	if waiting, ok := errors.AsType[*azure.WaitingError](err); ok {
		one.severity, one.reason, one.message = infrav1.ConditionSeverityInfo, waiting.Reason, waiting.Message
		if waiting.Reason == infrav1.StoppedReason {
			one.after = s.Azure.Resync
		} else if waiting.After > 0 {
			one.after = waiting.After
		}
	} else if stalled, ok := errors.AsType[*azure.StalledError](err); ok {
		one.severity, one.reason, one.message, one.after = infrav1.ConditionSeverityError, stalled.Reason, stalled.Message, 8*s.Azure.Poll
	} else if after, ok := s.unfinished(err); ok {
		one.severity, one.reason, one.stale, one.after = infrav1.ConditionSeverityInfo, infrav1.RetryingReason, true, after
	} else {
		one.severity, one.reason, one.fault = infrav1.ConditionSeverityWarning, infrav1.RetryingReason, err
	}
	if delayed, ok := errors.AsType[*azure.DelayedError](err); ok {
		one.after, one.fault = delayed.After, nil
	}
	return one
}

// unfinished recognises a pass that stopped short for reasons of our own, and returns when to start it again.
func (s *shared) unfinished(err error) (time.Duration, bool) {
	if exhausted, ok := errors.AsType[*budget.ExhaustedError](err); ok {
		return exhausted.After, true
	}
	if putOff, ok := errors.AsType[*putOffError](err); ok {
		return putOff.after, true
	}
	return s.Azure.Poll / 15, errors.Is(err, errStale) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// hasReason reports whether err is a stall for a given reason.
func hasReason(err error, reason string) bool {
	stalled, ok := errors.AsType[*azure.StalledError](err)
	return ok && stalled.Reason == reason
}

func (o outcome) condition(conditionType string) infrav1.Condition {
	status := metav1.ConditionFalse
	if o.severity == infrav1.ConditionSeverityNone {
		status = metav1.ConditionTrue
	}
	return infrav1.Condition{Type: conditionType, Status: status, Severity: o.severity, Reason: o.reason, Message: o.message}
}

// needsAttention reports whether the outcome deserves a Warning event.
func (o outcome) needsAttention() bool {
	return o.severity == infrav1.ConditionSeverityWarning || o.severity == infrav1.ConditionSeverityError
}

func truncate(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len("...")], "") + "..."
}

// quietly retries a write that lost a race without calling it an error.
func (s *shared) quietly(err error) (ctrl.Result, error) {
	if outcome := s.outcomeOf(err, nil); outcome.stale {
		return ctrl.Result{RequeueAfter: outcome.after}, nil
	}
	return ctrl.Result{}, err
}
