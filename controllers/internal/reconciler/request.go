package reconciler

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// The API server's limits on an event.
const (
	maxEventAction = 128
	maxEventNote   = 1024
)

// Request is one reconcile of one object. The steps change the status of the working copy directly, and Finish writes it once.
// Metadata and spec change only through Edit and EditLater.
type Request struct {
	*Env
	object client.Object
	status Status
	// stored is the working copy without this reconcile's changes to the status, and without those that it has put off.
	stored client.Object
	// later holds the changes that were put off, apart from those to the records.
	later []func(client.Object)
	// onceSaved holds the work that has to come after those changes are written.
	onceSaved []func(context.Context) error
	// mustNotCarry is set once a change to the record of the AKS cluster itself has been put off.
	mustNotCarry bool
	// partCreatedAt is when the last write was made, if that made one of the resources that a new cluster starts with.
	partCreatedAt time.Time
	// carryingSince is when a new control plane first kept records in memory.
	carryingSince time.Time
	// needsSecondLook is set once a step has stored a record, which an earlier step may have something to do about.
	needsSecondLook bool

	// reported holds the conditions that this reconcile has set. They get the object's generation at its end,
	// since the reconcile may write to the spec itself.
	reported infrav1.Conditions
	// deadline is the latest time for the next reconcile, if a step has asked for one.
	deadline time.Time
	// hold is why Azure gets no write, as SignIn found it. A condition gives it as the reason for each write that is only planned.
	hold error
}

// Status points to the fields of a working copy's status that are handled alike for every kind.
type Status struct {
	Conditions         *infrav1.Conditions
	ObservedGeneration *int64
	// The rest are nil for a kind that does not call Azure.
	Operations  *[]infrav1.Future
	Running     *[]infrav1.RunningOperation
	Disruptions *[]infrav1.DisruptiveChange
	Requests    *[]infrav1.RequestStatus
}

// NewRequest begins a reconcile. The object becomes its working copy.
func (e *Env) NewRequest(object client.Object, status Status) *Request {
	return &Request{Env: e, object: object, status: status, stored: kube.Copy(object)}
}

// Event records an event on the object.
func (r *Request) Event(eventType, reason, action, note string) {
	r.Recorder.Eventf(r.object, nil, eventType, reason, kube.Truncate(action, maxEventAction), "%s", kube.Truncate(note, maxEventNote))
}

// RequeueBy asks for the next reconcile to come no later than a given time, however this one ends.
func (r *Request) RequeueBy(deadline time.Time) {
	if r.deadline.IsZero() || deadline.Before(r.deadline) {
		r.deadline = deadline
	}
}

// AwaitEvent returns a wait that a watch ends, and that therefore needs no polling.
func (r *Request) AwaitEvent(reason, message string) error {
	return &azure.WaitingError{Reason: reason, Message: message, After: r.Timings.Resync}
}
