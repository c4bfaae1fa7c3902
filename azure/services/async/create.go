package async

import (
	"cmp"
	"context"
	"errors"
	"slices"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// CreateResource makes Azure match spec and returns the resource as Azure has it: the existing one if nothing had to
// change, otherwise the freshly written one. The result is good even beside an error, which then says why Azure does
// not match yet. It never writes while an operation runs, and never waits for one.
func CreateResource[T any](ctx context.Context, c Client, spec Spec[T]) (Result[T], error) {
	c = c.concealing(spec.Rules, spec.Desired, spec.Initial)
	seen, due, err := decide(ctx, c, spec, spec.Freshness)
	preview(ctx, c, spec, seen, err)
	if due == nil {
		return seen, err
	}
	if c.PlanOnly {
		return seen, errors.Join(&PlannedError{due.Change}, due.unsent)
	}
	if err := c.ARM.CanWrite(due.method, spec.ID); err != nil {
		return seen, err
	}
	// An observation is only a hint that a write is due.
	fresh, due, err := decide(ctx, c, spec, azure.Fresh)
	if due != nil {
		return putUntilAccepted(ctx, c, spec, fresh, due)
	}
	if fresh.Resource == nil && !fresh.Absent {
		return seen, err
	}
	c.ARM.Forget(spec.ID) // The hint was wrong, and so is whatever else was seen with it.
	return fresh, err
}

// putUntilAccepted goes on to the next part of an update as soon as Azure has refused one.
func putUntilAccepted[T any](ctx context.Context, c Client, spec Spec[T], seen Result[T], due *dueWrite) (Result[T], error) {
	// Each refusal rules out one subject or one group of them, so this many tries find a part that Azure takes.
	for tries := 2 * len(bySubject(due.send)); ; tries-- {
		result, err := put(ctx, c, spec, seen, due)
		if !spec.AKS || due.Action != Update || !blamesContent(due.refusal) || tries == 0 {
			return result, err
		}
		// Nothing has changed in Azure, so what was just read still serves.
		if due, err = decideOn(ctx, c, spec, seen); due == nil {
			return seen, err
		}
	}
}

// Declare records the fields of a resource that is about to be created as part of another.
func Declare[T any](ctx context.Context, c Client, spec Spec[T]) error {
	record, _ := c.Records.Record(spec.ID)
	record.Fields = sortedSet(slices.Concat(drift.Compare(spec.Rules, spec.Desired, nil, nil).Declared, record.Fields))
	return c.store(ctx, spec.ID, record)
}

// dueWrite is a write that nothing stands in the way of.
type dueWrite struct {
	Change
	assessment
	attempt attempt
	// method is that of the request, and action the last part of its path if it is a POST.
	method, action string
	// refusal is Azure's answer, once it has refused the write.
	refusal error
}

// decide observes the resource and returns the write that is due. If there is none, the error says why Azure
// does not match, if it does not.
func decide[T any](ctx context.Context, c Client, spec Spec[T], freshness azure.Freshness) (Result[T], *dueWrite, error) {
	seen, err := observeOwn(ctx, c, spec, freshness)
	if err != nil {
		return seen, nil, err
	}
	due, err := decideOn(ctx, c, spec, seen)
	return seen, due, err
}

func decideOn[T any](ctx context.Context, c Client, spec Spec[T], seen Result[T]) (*dueWrite, error) {
	var doubt error
	if seen.Absent {
		doubt = c.doubtAbsence(ctx, spec.ID, infrav1.CreatingReason)
	}
	if seen.Resource != nil && !seen.Ours {
		return nil, cmp.Or(busy(spec.ID, seen.State, Record{}), verify(spec, seen))
	}

	due := &dueWrite{Change: Change{ID: spec.ID}, assessment: assess(c, spec, seen)}
	err := due.choose(c, seen.State, seen.Absent)
	if err == nil && due.Action != "" && narrow(c, spec, seen.State, due) {
		if err = admit(ctx, c, spec, seen, due, doubt); err == nil {
			return due, nil
		}
	}
	if seen.Absent {
		return nil, err
	}
	return nil, cmp.Or(c.store(ctx, spec.ID, due.record), errors.Join(err, due.unsent))
}

// choose sets the action that the resource's state calls for, if any.
func (w *dueWrite) choose(c Client, state azure.State, absent bool) error {
	// An edit that was only waiting for the operation is no answer to its abort.
	if state != azure.Canceled {
		w.record.Aborted = ""
	} else if w.record.Aborted == "" {
		w.record.Aborted = w.intent
	}
	specChanged := w.record.Aborted != w.intent && len(w.send) > 0
	switch {
	case absent && w.record.Existed:
		w.Action, w.Drift = Recreate, true
		return nil
	case absent:
		w.Action = Create
		return nil
	case state.Running():
		return busy(w.ID, state, w.record)
	case state == azure.Canceled && !specChanged && !w.retryAsked:
		return azure.Stalled(infrav1.CanceledReason,
			"The last operation on %s was aborted. To go on, change the annotation %s, or declare a value that it does not have", w.ID.Short(), infrav1.RetryAnnotation)
	case len(w.send) > 0:
		w.Action, w.Differences = Update, w.send
		// An upgrade that had to wait follows the spec, however long ago that changed.
		w.Drift = w.record.Intent == w.intent && !slices.ContainsFunc(w.send, drift.Difference.IsUpgrade)
	case state != azure.Succeeded:
		w.Action = Retry
	default:
		w.record.Intent, w.record.Retry = w.intent, cmp.Or(c.Retry, w.record.Retry)
		if stored, _ := c.Records.Record(w.ID); stored.Sent != nil && (stored.Sent.Create || len(stored.Sent.Fields) > 0) {
			c.corrected(w.ID)
		}
		c.Backoff.clear(w.ID)
		c.Records.Settled(w.ID)
	}
	return nil
}

// corrected ends the back-offs that a finished change may have removed the cause of: a cluster can fail over one of
// its pools, or be refused over its subnet.
func (c Client) corrected(id azure.ID) {
	c.Backoff.hasten(append(c.Records.Recorded(), id.Parent()))
}

// admit returns why the chosen write cannot be made now. doubt is set while the resource's absence is not to be believed.
func admit[T any](ctx context.Context, c Client, spec Spec[T], seen Result[T], w *dueWrite, doubt error) error {
	body := w.body(spec.Desired, spec.Initial)
	if err := prepare(ctx, spec, seen, body, azure.Recent); err != nil {
		return err
	}
	// A request to create would overwrite what is there after all. One that went unanswered can only overwrite itself.
	if doubt != nil && !w.stored.unanswered() {
		return doubt
	}
	// A create carries more than spec.Desired, and correcting any of it must end the wait.
	if seen.Absent {
		w.attempt = attemptOf(w.attempt.digest, body)
	}
	known, err := c.Backoff.check(spec.ID, w.attempt)
	// A create that was accepted and left nothing behind has failed too.
	failed := seen.State == azure.Failed || seen.Absent && w.record.Sent != nil && w.record.Sent.Create
	if !known && failed && w.record.Intent == w.intent && !w.retryAsked {
		return c.Backoff.note(spec.ID, w.attempt, c.concealing(spec.Rules, seen.Document).failure(ctx, spec.ID, infrav1.FailedReason, seen.Document))
	}
	if err == nil && c.AdmitUpgrade != nil && w.record.Upgrading && !seen.Absent {
		return c.AdmitUpgrade() // Azure shows the target already, so this write is an upgrade with no difference to show for it.
	}
	return err
}

func (w *dueWrite) creates() bool { return w.Action == Create || w.Action == Recreate }

func (w *dueWrite) body(desired, initial drift.Document) drift.Document {
	if w.creates() {
		return drift.Merge(initial, desired)
	}
	withheld := slices.DeleteFunc(slices.Clone(w.send), func(d drift.Difference) bool { return w.carries(d) })
	return w.comparison.Request(w.Differences, withheld)
}

func (w *dueWrite) carries(difference drift.Difference) bool {
	return slices.ContainsFunc(w.Differences, func(d drift.Difference) bool { return d.Pointer == difference.Pointer })
}

func prepare[T any](ctx context.Context, spec Spec[T], seen Result[T], body drift.Document, freshness azure.Freshness) error {
	if err := fit(spec, seen, body); err != nil || spec.Prepare == nil {
		return err
	}
	return spec.Prepare(ctx, seen, body, freshness)
}

// busy returns the wait for a running operation, if there is one.
func busy(id azure.ID, state azure.State, record Record) error {
	if !state.Running() {
		return nil
	}
	reason := infrav1.UpdatingReason
	switch {
	case state.Deleting():
		reason = infrav1.DeletingReason
	case state == "Upgrading":
		reason = infrav1.UpgradingReason
	case state == "Creating" || record.Created && !record.Existed:
		reason = infrav1.CreatingReason
	}
	return azure.Waiting(reason, "Azure shows %s as %s", id.Short(), state)
}
