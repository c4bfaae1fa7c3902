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
}

// NewEchoes returns Echoes that know of no write.
func NewEchoes() *Echoes { return &Echoes{writes: utilcache.NewExpiring()} }

// NotOurs lets through every event but the updates that an object's own reconcile has caused.
func (e *Echoes) NotOurs() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(update event.UpdateEvent) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		write, updated := e.replacing(update.ObjectOld), update.ObjectNew.GetResourceVersion()
		switch {
		case write == nil || updated == update.ObjectOld.GetResourceVersion():
			return true
		case write.written == "":
			write.dropped = updated
			return false
		}
		return write.written != updated
	}}
}

// Outdated reports whether the cache has yet to show a write of ours to an object.
func (e *Echoes) Outdated(object client.Object) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.replacing(object) != nil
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

// AwaitCache is the result of a reconcile that has found its object Outdated. Working from that copy would end in a
// conflict, or leave a status standing that is no longer true.
func (e *Env) AwaitCache() ctrl.Result { return ctrl.Result{RequeueAfter: e.Timings.TurnedAway} }

// write calls patch, which changes the request's object from the version of before, and stores the answer in after.
func (r *Request) write(before, after client.Object, patch func() error) error {
	if _, scheduled := scheduler.KindOf(after); !scheduled {
		return patch()
	}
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
