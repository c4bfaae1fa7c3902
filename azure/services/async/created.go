package async

import (
	"context"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// This file keeps Record.Created accurate, because that field alone can show that a resource is ours.

// absent is the finding that Azure has no such resource.
const absent = "absent"

// unanswered reports whether we have sent a create, or were about to, and have heard nothing of the resource since.
func (r Record) unanswered() bool { return r.Created && !r.Existed && r.Sent == nil && r.Intent != "" }

// awaitsProvisioning reports whether we have asked for the resource and have not yet seen it provisioned.
func (r Record) awaitsProvisioning() bool {
	return r.Sent != nil && (r.Sent.Create || r.Created && !r.Existed) || r.unanswered()
}

// absenceConfirmed reports whether a 404 can be acted on. If the record says that the resource should exist, the 404
// must last first.
func (c Client) absenceConfirmed(ctx context.Context, id azure.ID) bool {
	record, _ := c.Records.Record(id)
	switch {
	case c.PlanOnly, record.Deleting, !record.Managed():
		return true
	case !c.Backoff.hasLasted(id, absent, secondReadPolls):
		return false
	}
	// A new resource can take minutes to show up, unless its operation says that it has failed.
	return !record.awaitsProvisioning() || c.Backoff.hasLasted(id, absent, lagPolls) ||
		c.ARM.FailureOf(ctx, id, c.Records.Operation(id)) != ""
}

// awaitAbsence returns a WaitingError until a 404 is confirmed. It then clears Record.Created, because someone else may
// yet make a resource of that name.
func (c Client) awaitAbsence(ctx context.Context, id azure.ID, reason string) error {
	if c.absenceConfirmed(ctx, id) {
		return c.setCreated(ctx, id, false)
	}
	return azure.Waiting(reason, "Azure does not show %s, which should be there. Its reads can lag, so it is asked again", id.Short())
}

func (c Client) setCreated(ctx context.Context, id azure.ID, created bool) error {
	record, _ := c.Records.Record(id)
	if record.Created == created {
		return nil
	}
	record.Created = created
	return c.store(ctx, id, record)
}

// observeOwn is observe for a resource that we may have asked for. It clears Record.Created if someone else made the
// resource first.
func observeOwn[T any](ctx context.Context, c Client, spec Spec[T], freshness azure.Freshness) (Result[T], error) {
	seen, err := observe(ctx, c, spec, freshness)
	record, _ := c.Records.Record(spec.ID)
	switch {
	case err != nil || c.PlanOnly:
	case seen.Absent && record.Created && spec.Embedded != nil && !freshness.IsFresh():
		return observeOwn(ctx, c, spec, azure.Fresh) // The parent may be slow to list a new resource.
	case seen.Resource != nil && record.unanswered() && record.Intent == record.digest(spec.Desired) && madeByAnother(spec, seen):
		if err := c.setCreated(ctx, spec.ID, false); err != nil {
			return Result[T]{ID: spec.ID}, err
		}
		return observe(ctx, c, spec, freshness)
	}
	return seen, err
}

// madeByAnother reports whether a resource cannot have come from our request: it lacks a tag, or has another fixed value.
func madeByAnother[T any](spec Spec[T], seen Result[T]) bool {
	differences := drift.Compare(spec.Rules, drift.Merge(spec.Initial, spec.Desired), seen.Document, nil).Differences
	return slices.ContainsFunc(differences, func(d drift.Difference) bool {
		otherFixedValue := d.Fixed && d.Have != nil
		missingTag := strings.Contains(d.Pointer, "/tags/") && d.Have == nil
		return !d.Secret && (otherFixedValue || missingTag)
	})
}
