package async

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// These are the writes that Act makes. Each is a POST to the resource's action of that name.
const (
	Stop  Action = "Stop"
	Start Action = "Start"
)

// sentAction is the key in Sent.Fields under which an action is recorded until its result has been seen.
const sentAction = "action"

// Act sends an action, such as Stop, if wanted returns true for the resource. It makes the same checks as any other
// write, and returns the resource as Azure has it. seen is the result of CreateResource.
func Act[T any](
	ctx context.Context, c Client, spec Spec[T], seen Result[T], action Action, wanted func(Result[T]) bool,
) (Result[T], error) {
	a := act[T]{
		Client: c, spec: spec, action: action, wanted: wanted,
		key: spec.ID.Collection("actions"), attempt: attemptOf(action, c.Retry, c.ARM.Identity()),
	}
	if due, err := a.decide(ctx, seen, azure.Recent); !due {
		return seen, err
	}
	change := Change{ID: spec.ID, Action: action}
	if c.PlanOnly {
		return seen, &PlannedError{change}
	}
	fresh, err := observe(ctx, c, spec, azure.Fresh)
	if err != nil {
		return seen, err
	}
	if due, err := a.decide(ctx, fresh, azure.Fresh); !due {
		return fresh, err
	}

	// The action is recorded first, so that its abort can be told from an update's even if the answer is lost.
	if err := a.record(ctx); err != nil {
		return fresh, err
	}
	if err := c.Records.Confirm(ctx); err != nil {
		return fresh, err
	}
	target := spec.ID.Collection(strings.ToLower(string(action)))
	request := azure.Request{Method: http.MethodPost, ID: target, APIVersion: spec.APIVersion}
	if _, err := c.send(ctx, request, change); err != nil {
		return fresh, c.Backoff.fail(a.key, a.attempt, err)
	}
	c.Backoff.accepted(a.key, a.attempt)
	if err := a.honourRetry(ctx); err != nil {
		return fresh, err
	}
	if after, err := observe(ctx, c, spec, azure.Fresh); err == nil {
		fresh = after
	}
	return fresh, azure.Waiting(infrav1.UpdatingReason, "Azure has been asked to %s", change)
}

type act[T any] struct {
	Client
	spec   Spec[T]
	action Action
	wanted func(Result[T]) bool
	// key gives the action a back-off of its own. The resource's back-off is cleared whenever no update is due.
	key     azure.ID
	attempt attempt
}

// decide reports whether the action is to be sent now. If it is wanted but has to wait, the error says why.
func (a act[T]) decide(ctx context.Context, seen Result[T], freshness azure.Freshness) (bool, error) {
	record, _ := a.Records.Record(a.spec.ID)
	sent := record.Sent != nil && record.Sent.Fields[sentAction] == string(a.action)
	switch {
	case seen.Resource == nil || !seen.Ours:
		return false, nil
	case seen.State.Running():
		return false, busy(a.spec.ID, seen.State, record)
	case !a.wanted(seen):
		a.Backoff.clear(a.key)
		return false, nil
	case seen.State == azure.Canceled && sent && !a.asksRetry(record):
		return false, azure.Stalled(infrav1.CanceledReason,
			"The request to %s was aborted. Change the annotation %s to go on",
			Change{ID: a.spec.ID, Action: a.action}, infrav1.RetryAnnotation)
	case a.Backoff.underWay(a.key, a.attempt):
		// Azure accepted the action and it has ended, but it is still wanted, so it has failed.
		return false, a.Backoff.fail(a.key, a.attempt, a.failure(ctx, a.spec.ID, infrav1.FailedReason, seen.Document))
	}
	if _, err := a.Backoff.check(a.key, a.attempt); err != nil {
		return false, err
	}
	err := prepare(ctx, a.spec, seen, nil, freshness)
	return err == nil, err
}

func (a act[T]) record(ctx context.Context) error {
	record, _ := a.Records.Record(a.spec.ID)
	sent := &Sent{Fields: map[string]string{}}
	if record.Sent != nil {
		sent.Create = record.Sent.Create
		maps.Copy(sent.Fields, record.Sent.Fields)
	}
	sent.Fields[sentAction] = string(a.action)
	record.Sent = sent
	return a.store(ctx, a.spec.ID, record)
}

func (a act[T]) honourRetry(ctx context.Context) error {
	record, _ := a.Records.Record(a.spec.ID)
	record.Retry = cmp.Or(a.Retry, record.Retry)
	return a.store(ctx, a.spec.ID, record)
}
