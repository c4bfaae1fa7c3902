package async

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// CreateResource makes Azure match spec, and returns the resource as Azure has it: the existing one if nothing had to
// change, and otherwise the freshly written one. The result is valid even if there is an error, which then says why
// Azure does not match yet. CreateResource never writes while an operation runs, and never waits for one.
func CreateResource[T any](ctx context.Context, c Client, spec Spec[T]) (Result[T], error) {
	c = c.concealing(spec.Rules, spec.Desired, spec.Initial)
	seen, due, err := decide(ctx, c, spec, spec.Freshness)
	if due == nil && spec.Freshness == azure.Watched && c.ARM.NewEdit {
		// No write will bring a fresh read, and an edit must not count as applied on an old one.
		seen, due, err = decide(ctx, c, spec, azure.Recent)
	}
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
	// The first read may have come from the cache, so the decision is made again on a fresh one.
	freshness := due.freshness(spec.Reread != nil && seen.ETag() != "")
	fresh, due, err := decide(ctx, c, spec, freshness)
	if due != nil {
		return putUntilAccepted(ctx, c, spec, fresh, due)
	}
	if fresh.Resource == nil && !fresh.Absent {
		return seen, err
	}
	// The cached read was out of date, so whatever was cached along with it may be too. A parent that has just been read is not.
	if freshness != azure.JustRead {
		c.ARM.ForgetAround(spec.ID)
	}
	return fresh, err
}

// putUntilAccepted sends a write. If Azure refuses one part of an update, it goes on to the next part at once.
func putUntilAccepted[T any](ctx context.Context, c Client, spec Spec[T], seen Result[T], due *pendingWrite) (Result[T], error) {
	// Each refusal rules out one subject or one group of them, so this many tries find a part that Azure takes.
	for tries := 2 * len(bySubject(due.send)); ; tries-- {
		result, err := put(ctx, c, spec, seen, due)
		if !spec.AKS || due.Action != Update || !blamesContent(due.refusal) || tries == 0 {
			return result, err
		}
		// A refusal changes nothing in Azure, so the last read is still valid.
		due, err = decideOn(ctx, c, spec, seen)
		if due == nil {
			return seen, err
		}
	}
}

// Declare records the fields of a resource that is about to be created as part of another.
func Declare[T any](ctx context.Context, c Client, spec Spec[T]) error {
	record, _ := c.Records.Record(spec.ID)
	declared := drift.Compare(spec.Rules, spec.Desired, nil, nil).Declared
	record.Fields = sortedSet(slices.Concat(declared, record.Fields))
	return c.store(ctx, spec.ID, record)
}

// pendingWrite is a write that is due, with the assessment that led to it.
type pendingWrite struct {
	Change
	assessment
	attempt attempt
	// method is the request's HTTP method. For a POST, action is the last segment of its path.
	method, action string
	// refusal is Azure's answer, once it has refused the write.
	refusal error
}

// decide reads the resource and returns the write that is due. If none can be made although Azure differs from the
// spec, the error says why.
func decide[T any](ctx context.Context, c Client, spec Spec[T], freshness azure.Freshness) (Result[T], *pendingWrite, error) {
	seen, err := observeOwn(ctx, c, spec, freshness)
	if err != nil {
		return seen, nil, err
	}
	due, err := decideOn(ctx, c, spec, seen)
	return seen, due, err
}

// decideOn is decide for a resource that has been read already. If no write is due, it brings the record up to date.
func decideOn[T any](ctx context.Context, c Client, spec Spec[T], seen Result[T]) (*pendingWrite, error) {
	var unconfirmed error
	if seen.Absent {
		unconfirmed = c.awaitAbsence(ctx, spec.ID, infrav1.CreatingReason)
	}
	if seen.Resource != nil && !seen.Ours {
		return nil, cmp.Or(busy(spec.ID, seen.State, Record{}), verify(spec, seen))
	}

	due := &pendingWrite{Change: Change{ID: spec.ID}, assessment: assess(c, spec, seen)}
	err := due.chooseAction(c, seen.State, seen.Absent)
	if err == nil && due.Action != "" && selectRequest(c, spec, seen.State, due) {
		if due.Action == Retry && spec.Resume != "" {
			due.method, due.action = http.MethodPost, spec.Resume
		}
		due.Disruptions = disruptionsOf(spec, seen, due.Differences)
		err = checkWrite(ctx, c, spec, seen, due, unconfirmed)
		if err == nil {
			return due, nil
		}
	}
	if seen.Absent {
		return nil, err
	}
	return nil, cmp.Or(c.note(spec.ID, due.record), errors.Join(err, due.unsent))
}

// chooseAction sets the action that the resource's state calls for, if there is one.
func (w *pendingWrite) chooseAction(c Client, state azure.State, absent bool) error {
	// Only an edit that is made after an abort resumes the work. One that was already waiting for the operation does
	// not.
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
			"The last operation on %s was aborted. To go on, change the annotation %s, or declare a value that it does not have",
			w.ID.Short(), infrav1.RetryAnnotation)
	case len(w.send) > 0:
		w.Action, w.Differences = Update, w.send
		// An upgrade that had to wait is never drift, however long ago the spec changed.
		w.Drift = w.record.Intent == w.intent && !slices.ContainsFunc(w.send, drift.Difference.IsUpgrade)
	case state != azure.Succeeded:
		w.Action = Retry
	default:
		w.record.Intent = w.intent
		w.record.Retry = cmp.Or(c.Retry, w.record.Retry)
		stored, _ := c.Records.Record(w.ID)
		if stored.Sent != nil && (stored.Sent.Create || len(stored.Sent.Fields) > 0) {
			c.retryRelated(w.ID)
		}
		c.Backoff.clear(w.ID)
		c.Records.Settled(w.ID)
	}
	return nil
}

// retryRelated ends the back-off of the related resources, because a change that has finished may have removed its
// cause. For example, a cluster can fail because of one of its pools, or be refused because of its subnet.
func (c Client) retryRelated(id azure.ID) {
	c.Backoff.retryNow(append(c.Records.Recorded(), id.Parent()))
}

// checkWrite returns an error if the chosen write cannot be made now. unconfirmed is the wait for a 404 that may be due
// to lag, or nil.
func checkWrite[T any](ctx context.Context, c Client, spec Spec[T], seen Result[T], w *pendingWrite, unconfirmed error) error {
	body := w.body(spec.Desired, spec.Initial)
	if err := prepare(ctx, spec, seen, body, azure.Recent); err != nil {
		return err
	}
	// If the resource exists after all, a create would overwrite it. That is harmless only if it came from our own
	// unanswered create.
	if unconfirmed != nil && !w.stored.unanswered() {
		return unconfirmed
	}
	// A create sends more than spec.Desired, and a correction to any of it must end the back-off.
	if seen.Absent {
		w.attempt = attemptOf(w.attempt.digest, body)
	}
	known, err := c.Backoff.check(spec.ID, w.attempt)
	// A create that was accepted and left nothing behind has failed too.
	failed := seen.State == azure.Failed || seen.Absent && w.record.Sent != nil && w.record.Sent.Create
	if !known && failed && w.record.Intent == w.intent && !w.retryAsked {
		failure := c.concealing(spec.Rules, seen.Document).failure(ctx, spec.ID, infrav1.FailedReason, seen.Document)
		return c.Backoff.fail(spec.ID, w.attempt, failure)
	}
	if err == nil && c.Gate != nil && !c.PlanOnly && spec.AKS && !seen.Absent && seen.State != azure.Succeeded {
		// Azure shows the values of the unfinished operation already, so this write repeats it although no difference says so.
		return c.Gate.AdmitRepeat(w.record.Upgrading)
	}
	return err
}

// freshness says how the resource is read again before the write. A fresh read of its parent is enough for an update that
// Azure will check against the resource's eTag, unless the parent might lag behind an earlier write of ours.
func (w *pendingWrite) freshness(inParentWithETag bool) azure.Freshness {
	if inParentWithETag && w.Action == Update && w.method != http.MethodPost && w.stored.Sent == nil {
		return azure.JustRead
	}
	return azure.Fresh
}

// resumes reports whether the write is the action that Spec.Resume names.
func (w *pendingWrite) resumes() bool { return w.Action == Retry && w.method == http.MethodPost }

func (w *pendingWrite) creates() bool { return w.Action == Create || w.Action == Recreate }

// body returns the body of the request. An update holds back the differences that have to wait or belong to a later part.
func (w *pendingWrite) body(desired, initial drift.Document) drift.Document {
	if w.creates() {
		return drift.Merge(initial, desired)
	}
	carried := map[string]bool{}
	for _, difference := range w.Differences {
		carried[difference.Pointer] = true
	}
	withheld := slices.DeleteFunc(slices.Concat(w.send, w.deferred), func(d drift.Difference) bool { return carried[d.Pointer] })
	return w.comparison.Request(w.Differences, withheld)
}

func (w *pendingWrite) carries(difference drift.Difference) bool {
	return slices.ContainsFunc(w.Differences, func(d drift.Difference) bool { return d.Pointer == difference.Pointer })
}

func prepare[T any](ctx context.Context, spec Spec[T], seen Result[T], body drift.Document, freshness azure.Freshness) error {
	if err := fitToAPIVersion(spec, seen, body); err != nil || spec.Prepare == nil {
		return err
	}
	return spec.Prepare(ctx, seen, body, freshness)
}

// busy returns a WaitingError if an operation runs on the resource.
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
	return &azure.WaitingError{
		Reason:    reason,
		Message:   fmt.Sprintf("Azure shows %s as %s", id.Short(), state),
		Operation: &azure.RunningOperation{ID: id, State: state},
	}
}
