package async

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// put records what is about to be sent, sends it, and returns Azure's object.
func put[T any](ctx context.Context, c Client, spec Spec[T], seen Result[T], w *pendingWrite) (Result[T], error) {
	if w.creates() {
		w.record.Created, w.record.Intent, w.record.Sent = true, w.intent, nil
	}
	if err := c.store(ctx, spec.ID, w.underWay()); err != nil {
		return seen, err
	}
	request, err := putRequest(ctx, c, spec, seen, w)
	if err != nil {
		return seen, cmp.Or(w.undo(ctx, c), err)
	}

	response, err := c.concealing(spec.Rules, seen.Document).send(ctx, request, w.Change)
	if err != nil {
		refusal, refused := errors.AsType[*azure.ResponseError](err)
		noEffect := azure.IsUnsent(err) || refused && refusal.Status < http.StatusInternalServerError
		err = c.Backoff.fail(spec.ID, w.attempt, err)
		if noEffect {
			w.refusal = err
			err = cmp.Or(w.undo(ctx, c), err)
		} else {
			// The write may have made the resource, so an absence has to be confirmed afresh.
			c.Backoff.forgetFinding(spec.ID, absent)
		}
		return seen, errors.Join(err, w.unsent)
	}
	c.Backoff.accepted(spec.ID, w.attempt)
	c.Backoff.forgetFindings(spec.ID)
	if response.Status == http.StatusOK {
		// ARM answers 201 to a write that creates a resource, so this one was there already.
		w.record.Created = w.stored.Created
	}

	written, unreadable := decode(spec, response.Body)
	// The record that was stored before the request covers a create that has gone as planned.
	if w.creates() && response.Status == http.StatusCreated {
		err = c.note(spec.ID, w.accepted(c))
	} else {
		err = c.store(ctx, spec.ID, w.accepted(c))
	}
	if err != nil {
		return seen, err
	}
	if unreadable == nil && written.State.Running() {
		if spec.Freshness == azure.Watched && w.method != http.MethodPost {
			c.ARM.Remember(spec.ID, spec.APIVersion, response.Body) // The later steps and the pools are about to read it.
		}
		written.ID, written.Ours = spec.ID, true
		return written, errors.Join(busy(spec.ID, written.State, w.record), w.unsent)
	}
	// The write has ended already, or its answer cannot be read, so the resource is read to learn the result.
	after, due, err := decide(ctx, c, spec, azure.Fresh)
	if due != nil {
		err = busy(spec.ID, azure.Updating, w.record)
	}
	return after, err
}

// putRequest makes the last checks and builds the request. The checks come after the record is stored, so that a
// concurrent change of the object is either seen here or made by someone who sees the record.
func putRequest[T any](ctx context.Context, c Client, spec Spec[T], seen Result[T], w *pendingWrite) (azure.Request, error) {
	body := w.body(spec.Desired, spec.Initial)
	if err := prepare(ctx, spec, seen, body, azure.Fresh); err != nil {
		return azure.Request{}, err
	}
	if err := c.begin(ctx, spec.ID, w.Disruptions); err != nil {
		return azure.Request{}, err
	}
	if err := c.Records.Confirm(ctx); err != nil {
		return azure.Request{}, err
	}
	request := azure.Request{Method: w.method, ID: spec.ID, APIVersion: spec.APIVersion}
	if w.resumes() {
		request.ID = spec.ID.Collection(w.action)
		return request, nil
	}
	switch w.method {
	case http.MethodPatch:
		body = drift.Document{"tags": drift.Get(body, "tags")}
	case http.MethodPost:
		// An action takes the whole object. That includes an unchanged secret, which Azure never shows, so it comes
		// from the spec.
		path := strings.Split(w.attempt.part, ".")
		changed, _ := drift.Get(body, path...).(drift.Document)
		declared, _ := drift.Get(spec.Desired, path...).(drift.Document)
		request.ID, body = spec.ID.Collection(w.action), drift.Merge(changed, declared)
	}
	eTag := seen.ETag()
	if eTag != "" && w.method != http.MethodPost {
		request.Header = map[string]string{"If-Match": eTag}
	} else if seen.Absent && spec.AKS {
		request.Header = map[string]string{"If-None-Match": "*"}
	}
	var err error
	request.Body, err = json.Marshal(body)
	return request, err
}

// underWay returns the record to store while a write is unanswered. It leaves out the digests of the secrets being
// changed, because Azure may then have the old value or the new one.
func (w *pendingWrite) underWay() Record {
	record := w.record
	record.Secrets = maps.Clone(record.Secrets)
	for _, difference := range w.Differences {
		delete(record.Secrets, difference.Pointer)
	}
	return record
}

// undo restores the record after a write that is known not to have happened. It keeps the claim of an earlier create,
// which may have.
func (w *pendingWrite) undo(ctx context.Context, c Client) error {
	if !w.creates() {
		return c.store(ctx, w.ID, w.record)
	}
	return c.setCreated(ctx, w.ID, w.stored.Created)
}

// accepted returns the record to store once Azure has accepted the write.
func (w *pendingWrite) accepted(c Client) Record {
	record := w.record
	record.Intent = w.intent
	record.Retry = cmp.Or(c.Retry, record.Retry)
	record.Sent = &Sent{Create: w.creates()}
	record.Aborted = ""
	if w.resumes() {
		record.ImageUpgrade.Accepted, record.ImageUpgrade.Interrupted = true, false
	}
	record.Upgrading = record.Upgrading || slices.ContainsFunc(w.Differences, drift.Difference.IsUpgrade)
	record.Secrets = maps.Clone(w.record.Secrets)
	for _, secret := range w.comparison.Differences {
		if secret.Secret && (w.creates() || w.carries(secret)) {
			record.Secrets[secret.Pointer] = record.digest(secret.Want)
		}
	}
	for _, difference := range w.Differences {
		if record.Sent.Fields == nil {
			record.Sent.Fields = map[string]string{}
		}
		record.Sent.Fields[difference.Pointer] = ""
		if difference.Optional {
			record.Sent.Fields[difference.Pointer] = record.digest(difference.Have)
		}
	}
	if w.resendDue {
		record.ResendAt, record.Resends = time.Time{}, record.Resends+1
		c.scheduleResend(&record)
	}
	return record
}

func sortedSet(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}
