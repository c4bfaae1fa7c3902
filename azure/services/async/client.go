// Package async is the one path by which services create, update and delete Azure resources.
package async

import (
	"context"
	"fmt"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/apiversions"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// Client acts on Azure for one Kubernetes object.
type Client struct {
	ARM     *azure.Client
	Records RecordStore
	Backoff *Backoff
	// Preview, if set, is told what a plan-only Client finds.
	Preview *Preview
	// PlanOnly makes every write a PlannedError instead.
	PlanOnly bool
	// Retry asks, when it differs from the value on record, for what was aborted, failed or refused to be sent again.
	Retry string
	// AdmitUpgrade, if set, returns why an upgrade must wait for reasons beyond its resource. Other differences go ahead.
	AdmitUpgrade func() error
}

// RecordStore is what the object behind a Client remembers and is told.
type RecordStore interface {
	// Record returns what is stored about a resource.
	Record(id azure.ID) (Record, bool)
	// Recorded lists the resources that have a record.
	Recorded() []azure.ID
	// Store makes a record durable before it returns. Nil removes it.
	Store(ctx context.Context, id azure.ID, record *Record) error
	// Confirm returns an error unless the object, as the API server has it now, still wants the write.
	Confirm(ctx context.Context) error
	// Wrote reports a write, accepted or not.
	Wrote(ctx context.Context, write Write)
	// LeftStanding reports a resource of ours that is not deleted, and why.
	LeftStanding(id azure.ID, why string)
	// Operation returns the URL of the last write's operation. Losing it loses only a failure's reason.
	Operation(id azure.ID) string
	// Settled reports that no operation runs on a resource and none has failed.
	Settled(id azure.ID)
}

// Action is the kind of a write.
type Action string

// The kinds of write.
const (
	Create Action = "Create"
	// Recreate makes a resource again that was seen before and has gone.
	Recreate Action = "Recreate"
	Update   Action = "Update"
	// Retry repeats an operation that failed or was aborted.
	Retry  Action = "Retry"
	Delete Action = "Delete"
)

// Change is a write that is due.
type Change struct {
	ID          azure.ID
	Action      Action
	Differences []drift.Difference
	// Drift is set if it undoes a change made in Azure, as against following one in the spec.
	Drift bool
}

func (c Change) String() string {
	text := strings.ToLower(string(c.Action)) + " " + c.ID.Short()
	if len(c.Differences) > 0 {
		text += " (" + strings.Join(drift.Fields(c.Differences), ", ") + ")"
	}
	return text
}

// Write is a change that was sent.
type Write struct {
	Change
	CorrelationID string
	Operation     string
	// Err is nil if Azure accepted it.
	Err error
}

// PlannedError is what a plan-only Client returns in place of making a change.
type PlannedError struct{ Change }

func (e *PlannedError) Error() string { return fmt.Sprintf("would %s", e.Change) }

// Spec describes one Azure resource.
type Spec[T any] struct {
	ID         azure.ID
	APIVersion string
	Rules      drift.Rules
	// Fields, if set, keeps out of every write what APIVersion does not have.
	Fields *apiversions.Field
	// Desired is what the user declared. It never depends on what Azure has.
	Desired drift.Document
	// Initial is sent under Desired when the resource is created, and never compared.
	Initial drift.Document
	// Fixed names declared fields that are to stay on record for as long as the resource lasts. If one of them leaves
	// the spec, it is for the caller to report that or to replace the resource.
	Fixed []string

	// Freshness is how old an observation may be while no operation runs.
	Freshness azure.Freshness
	// AKS marks a cluster or pool: it always shows a provisioningState, accepts If-None-Match, and is updated in parts.
	AKS bool
	// PatchTags sends a change of tags alone as a PATCH, which names no other resource and rewrites no setting.
	PatchTags bool
	// Actions names, for some subjects, the action that changes them in place of a PUT. Such a subject is the dotted path of
	// an object, which is the action's body.
	Actions map[string]string
	// Embedded, if set, reads the resource out of its parent's observation. Nil means that it is not there.
	Embedded func() drift.Document

	// Owns says whether an existing resource is ours to change and delete; nil means always.
	// With an error, the resource is not even handed back.
	Owns func(existing *T, record Record) (bool, error)
	// Defer returns why one difference cannot be sent yet. The others go ahead.
	Defer func(existing *T, difference drift.Difference) error
	// Prepare may amend the body of a write, or return why there can be none now. existing is Absent for a create.
	// It runs once to decide, and with azure.Fresh again just before the write; body is nil for a delete.
	Prepare func(ctx context.Context, existing Result[T], body drift.Document, freshness azure.Freshness) error
	// Verify returns what Azure lacks although no write is due for it. Unlike the others, it sees a resource that is not ours too.
	Verify func(existing Result[T]) error
	// Amend may change what is about to be put on record about the resource.
	Amend func(record *Record, existing Result[T])
	// InUse returns why a resource of ours must outlive us, or "".
	InUse func(ctx context.Context, existing *T) (string, error)
}

// Result is a resource as Azure has it. Its Resource and Document are shared, and must not be changed.
type Result[T any] struct {
	// ID names the resource. It is set even if Azure has no such resource, or if it could not be read.
	ID azure.ID
	// Resource is nil if Azure has none, or if it could not be read.
	Resource *T
	// Document is the same as JSON, with the properties that are newer than the model.
	Document drift.Document
	State    azure.State
	// Absent is set only when Azure has said that there is none.
	Absent bool
	// Ours is set for a resource that we may change and delete.
	Ours bool
}
