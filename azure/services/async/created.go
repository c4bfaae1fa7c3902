package async

import (
	"context"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// This file keeps Record.Created true to what happened, since it is proof that a resource is ours.

// absent is the finding that Azure has no such resource.
const absent = "absent"

// unanswered reports whether we have asked for the resource, and have heard nothing of it since.
func (r Record) unanswered() bool { return r.Created && !r.Existed && r.Sent == nil && r.Intent != "" }

// young reports whether the resource has yet to be seen provisioned after our request for it.
func (r Record) young() bool {
	return r.Sent != nil && (r.Sent.Create || r.Created && !r.Existed) || r.unanswered()
}

// believesAbsent reports whether a 404 can be acted on. Where the record says that the resource should be there, it must last.
func (c Client) believesAbsent(ctx context.Context, id azure.ID) bool {
	record, _ := c.Records.Record(id)
	switch {
	case c.PlanOnly, record.Deleting, !record.Managed():
		return true
	case !c.Backoff.lasted(id, absent, lookAgainPolls):
		return false
	}
	return !record.young() || c.Backoff.lasted(id, absent, lagPolls) || c.ARM.FailureOf(ctx, id, c.Records.Operation(id)) != ""
}

// doubtAbsence returns the wait for a 404 that cannot be believed yet. Once it can, it takes back the claim to have
// created the resource: someone else may yet make it.
func (c Client) doubtAbsence(ctx context.Context, id azure.ID, reason string) error {
	if c.believesAbsent(ctx, id) {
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

// observeOwn is observe for a resource that we may have asked for.
func observeOwn[T any](ctx context.Context, c Client, spec Spec[T], freshness azure.Freshness) (Result[T], error) {
	seen, err := observe(ctx, c, spec, freshness)
	record, _ := c.Records.Record(spec.ID)
	switch {
	case err != nil || c.PlanOnly:
	case seen.Absent && record.Created && spec.Embedded != nil && freshness != azure.Fresh:
		return observeOwn(ctx, c, spec, azure.Fresh) // Its parent may be slower to show it.
	case seen.Resource != nil && record.unanswered() && record.Intent == record.digest(spec.Desired) && isAnothers(spec, seen):
		if err := c.setCreated(ctx, spec.ID, false); err != nil {
			return Result[T]{ID: spec.ID}, err
		}
		return observe(ctx, c, spec, freshness)
	}
	return seen, err
}

// isAnothers reports whether a resource cannot have come from our request: it lacks a tag, or has another fixed value.
func isAnothers[T any](spec Spec[T], seen Result[T]) bool {
	differences := drift.Compare(spec.Rules, drift.Merge(spec.Initial, spec.Desired), seen.Document, nil).Differences
	return slices.ContainsFunc(differences, func(d drift.Difference) bool {
		return !d.Secret && (d.Fixed && d.Have != nil || strings.Contains(d.Pointer, "/tags/") && d.Have == nil)
	})
}
