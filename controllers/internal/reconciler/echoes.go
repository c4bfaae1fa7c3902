package reconciler

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
)

// This file keeps a reconcile's writes to its own object from causing another reconcile, which would find nothing new.
//
// Every such write is locked to a resourceVersion. The update that follows that version is therefore ours, unless the
// write fails or the informer has skipped a version.

// echoMemory is how long a write is remembered. An update that comes later only costs a reconcile.
const echoMemory = time.Minute

// Echoes remembers the recent writes of reconciles to their own objects.
type Echoes struct {
	mu sync.Mutex
	// writes maps the version that a write replaces to its *echo.
	writes *utilcache.Expiring
}

type version struct {
	uid             types.UID
	resourceVersion string
}

func versionOf(object client.Object) version {
	return version{object.GetUID(), object.GetResourceVersion()}
}

type echo struct {
	// written is the resourceVersion that the write has produced, once that is known.
	written string
	// dropped is that of an update which came before the write's answer, and was taken for ours.
	dropped string
	// delivered is set once the informer has passed the update on, and awaited if a reconcile has ended to wait for that.
	delivered, awaited bool
}

// NewEchoes returns Echoes that know of no write.
func NewEchoes() *Echoes { return &Echoes{writes: utilcache.NewExpiring()} }

// NotOurs lets through every event but the updates that an object's own reconcile has caused.
func (e *Echoes) NotOurs() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(update event.UpdateEvent) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		write, updated := e.replacing(update.ObjectOld), update.ObjectNew.GetResourceVersion()
		if write == nil || updated == update.ObjectOld.GetResourceVersion() {
			return true
		}
		write.delivered = true
		switch {
		case write.awaited:
			return true
		case write.written == "":
			write.dropped = updated
			return false
		}
		return write.written != updated
	}}
}

// await reports whether a copy of an object lacks a write of ours, and if so whether that write's update is yet to come.
// It is then let through.
func (e *Echoes) await(object client.Object) (outdated, comes bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	write := e.replacing(object)
	if write == nil {
		return false, false
	}
	write.awaited = true
	return true, !write.delivered
}

func (e *Echoes) replacing(object client.Object) *echo {
	value, _ := e.writes.Get(versionOf(object))
	write, _ := value.(*echo)
	return write
}

// during calls patch, which writes to the given version of an object and returns the resourceVersion after it. It
// reports whether someone else's update was dropped meanwhile.
func (e *Echoes) during(before version, patch func() (string, error)) (missed bool, err error) {
	write := &echo{}
	e.writes.Set(before, write, echoMemory)
	written, err := patch()

	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil || written == before.resourceVersion {
		e.writes.Delete(before)
	} else {
		write.written = written
	}
	return write.dropped != "" && write.dropped != write.written, err
}

// AwaitCache reports whether the cache has yet to show a write of ours to an object, and how the reconcile then ends.
// Working from that copy would end in a conflict, or leave a status standing that is no longer true.
func (e *Env) AwaitCache(object client.Object) (result ctrl.Result, outdated bool) {
	outdated, comes := e.Echoes.await(object)
	if comes {
		return ctrl.Result{RequeueAfter: e.Timings.Poll}, outdated // The update ends the wait, unless the informer skips it.
	}
	return ctrl.Result{RequeueAfter: e.Timings.TurnedAway}, outdated
}

// write calls patch, which changes the request's object from the version of before, and stores the answer in after.
func (r *Request) write(before, after client.Object, patch func() error) error {
	missed, err := r.Echoes.during(versionOf(before), func() (string, error) {
		err := patch()
		return after.GetResourceVersion(), err
	})
	if missed {
		r.wake()
	}
	return err
}

// wake has a control plane or a pool reconciled again as soon as this reconcile has ended.
func (r *Request) wake() {
	kind, _ := scheduler.KindOf(r.object)
	r.Scheduler.Wake(scheduler.Key{Kind: kind, ObjectKey: client.ObjectKeyFromObject(r.object)})
}
