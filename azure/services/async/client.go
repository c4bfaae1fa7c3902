package async

import (
	"context"
	"fmt"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/apiversions"
	"github.com/capaks/cluster-api-provider-aks/azure/disruption"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// Client reads and writes Azure resources on behalf of one Kubernetes object.
type Client struct {
	ARM     *azure.Client
	Records RecordStore
	Backoff *Backoff
	// Preview, if set, collects what a plan-only Client finds.
	Preview *Preview
	// PlanOnly makes the Client return a PlannedError in place of each write. It then stores no records either.
	PlanOnly bool
	// Retry is the value of the retry annotation. When it differs from the recorded one, a write that was aborted, has
	// failed or was refused is sent again.
	Retry string
	// Gate, if set, decides when disruptive changes may start.
	Gate Gate
}

// RecordStore keeps the records of one Kubernetes object's Azure resources, and is told what happens to them.
type RecordStore interface {
	// Record returns what is stored about a resource.
	Record(id azure.ID) (Record, bool)
	// Recorded lists the resources that have a record.
	Recorded() []azure.ID
	// Store makes a record durable before it returns. A nil record removes the stored one.
	Store(ctx context.Context, id azure.ID, record *Record) error
	// Note is Store for a record that a later reconcile can do without, as it must after a crash. The record is stored
	// with the next write to the object, and at the latest before the next write to Azure.
	Note(id azure.ID, record Record) error
	// Confirm returns an error unless the object, as the API server has it now, still wants the write.
	Confirm(ctx context.Context) error
	// Wrote is called after each write, whether or not Azure accepted it.
	Wrote(ctx context.Context, write Write)
	// LeftStanding is called with the reason when a resource of ours is deliberately not deleted.
	LeftStanding(id azure.ID, why string)
	// Operation returns the URL of the last write's operation. The URL serves only to explain a failure, so it need not
	// be durable.
	Operation(id azure.ID) string
	// Settled is called when no operation runs on a resource and none has failed.
	Settled(id azure.ID)
}

// Action is the kind of a write.
type Action string

// These are the writes that CreateResource and DeleteResource make.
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
	// Disruptions are the disruptive changes that the write makes.
	Disruptions []disruption.Change
	// Drift is set if the write undoes a change that someone made in Azure, and not if it follows a change of the spec.
	Drift bool
	// Summary, if set, describes a write that its Action and its Differences do not. It begins with a verb.
	Summary string
}

func (c Change) String() string {
	if c.Summary != "" {
		return c.Summary
	}
	text := strings.ToLower(string(c.Action)) + " " + c.ID.Short()
	if len(c.Differences) > 0 {
		text += " (" + strings.Join(drift.Fields(c.Differences), ", ") + ")"
	}
	return text
}

// Write is a change that was sent.
type Write struct {
	Change
	// ETag is the one that the resource had to have for Azure to take the write, if any.
	ETag          string
	CorrelationID string
	Operation     string
	// Err is nil if Azure accepted the write.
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
	// Fields, if set, describes the resource's fields in each API version. Those that APIVersion lacks are kept out of
	// every write.
	Fields *apiversions.Field
	// Desired is what the user declared. It never depends on what Azure has.
	Desired drift.Document
	// Initial holds values that are sent only when the resource is created, and never compared. Desired overrides them.
	Initial drift.Document
	// Fixed names the declared fields that stay on record for as long as the resource exists. If one of them leaves the
	// spec, the caller must report that or replace the resource.
	Fixed []string

	// Freshness is how old a cached read may be while no operation runs.
	Freshness azure.Freshness
	// AKS is set for a cluster or a pool. Such a resource always shows a provisioningState, accepts If-None-Match, and
	// is updated in parts (see parts.go).
	AKS bool
	// PatchTags sends a change that touches only tags as a PATCH, which names no other resource and rewrites no
	// setting.
	PatchTags bool
	// Actions lists the objects that are changed by a POST to an action, and not by a PUT. The key is the object's
	// dotted path, and the value is the action's name. The object is the body of the POST.
	Actions map[string]string
	// Resume, if set, names the action that repeats a failed or aborted operation, in place of a PUT that changes nothing.
	Resume string
	// Embedded, if set, takes the resource from its parent's body, which saves a call. It returns nil if the parent
	// does not list it.
	Embedded func() drift.Document
	// Reread, if set, takes the resource from a fresh read of its parent before an update. It returns nil if the
	// resource has to be read by itself.
	Reread func(ctx context.Context) (drift.Document, error)

	// Owns reports whether an existing resource is ours to change and delete. If Owns is nil, every resource is. If it
	// returns an error, the Result holds no resource.
	Owns func(existing *T, record Record) (bool, error)
	// Examine takes the place of Owns where the decision needs the whole body.
	Examine func(existing Result[T], record Record) (bool, error)
	// Defer returns an error for a difference that cannot be sent yet. The other differences go ahead.
	Defer func(existing *T, difference drift.Difference) error
	// Disrupts reports whether ending a difference disturbs the running cluster. Such a change waits for the Gate.
	Disrupts func(existing Result[T], difference drift.Difference) (disruption.Change, bool)
	// Replaces is set if creating the resource begins a disruptive change, which the caller has had admitted.
	Replaces *disruption.Change
	// Prepare may amend the body of a write, or return an error to hold the write back. It runs once to decide, and
	// again with azure.Fresh just before the write. existing.Absent is set for a create, and body is nil for a delete
	// or an Act.
	Prepare func(ctx context.Context, existing Result[T], body drift.Document, freshness azure.Freshness) error
	// Verify returns an error if Azure lacks something for which no write is due. Unlike Defer, Prepare and Amend, it
	// is also called for a resource that is not ours.
	Verify func(existing Result[T]) error
	// Amend may change the resource's record before it is stored.
	Amend func(record *Record, existing Result[T])
	// InUse returns why a resource of ours must not be deleted, or "" if it may be.
	InUse func(ctx context.Context, existing *T) (string, error)
}

// Result is a resource as Azure has it. Its Resource and Document are shared, and must not be changed.
type Result[T any] struct {
	// ID names the resource. It is set even if Azure has no such resource, or if it could not be read.
	ID azure.ID
	// Resource is nil if Azure has none, or if it could not be read.
	Resource *T
	// Document is the resource as JSON, including the properties that the model T lacks.
	Document drift.Document
	State    azure.State
	// Absent is set only when Azure has said that there is none.
	Absent bool
	// Ours is set for a resource that we may change and delete.
	Ours bool
}
