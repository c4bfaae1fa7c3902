package registries

import (
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// watch follows one listed service.
type watch struct {
	listed setv1.RegistryImport
	cancel context.CancelFunc
	seen   atomic.Pointer[seen]
}

// seen is a snapshot of a watch. It is replaced as a whole and never modified.
type seen struct {
	// found is the last answer, if answered is true.
	found    []Found
	answered bool
	// problem is not nil if a call has failed since.
	problem *Problem
}

// watchImports starts a watch for each listed service that has none, and ends the others.
func (r *registry) watchImports(list []setv1.RegistryImport) {
	old, next := *r.watches.Load(), map[types.NamespacedName]*watch{}
	var starting []func()
	for _, listed := range list {
		service := types.NamespacedName{Namespace: listed.Namespace, Name: listed.Name}
		if w := old[service]; w != nil && w.listed == listed {
			next[service] = w
			continue
		}
		ctx, cancel := context.WithCancel(r.ctx)
		w := &watch{listed: listed, cancel: cancel}
		w.seen.Store(&seen{})
		next[service] = w
		if r.client != nil {
			starting = append(starting, func() { r.follow(ctx, service, w) })
		}
	}
	// The watches are published first, so that the peers who hear of a first answer can see it.
	r.watches.Store(&next)
	for _, follow := range starting {
		r.running.Go(follow)
	}
	for service, w := range old {
		if next[service] != w {
			w.cancel()
		}
	}
}

// follow keeps a watch up to date until ctx ends.
func (r *registry) follow(ctx context.Context, service types.NamespacedName, w *watch) {
	var cursor uint64
	for delay := firstRetry; ; {
		found, next, err := r.client.Watch(ctx, w.listed, cursor)
		if ctx.Err() != nil {
			return
		}
		old := w.seen.Load()
		now := &seen{found: found, answered: true}
		if err != nil {
			now = &seen{found: old.found, answered: old.answered, problem: settled(old.problem, asProblem(err))}
		}
		if now.problem != old.problem || now.answered != old.answered || !sameInstances(now.found, old.found) {
			if now.problem != nil {
				log.FromContext(ctx).Error(now.problem, "A listed service cannot be read", "service", service)
			}
			w.seen.Store(now)
			r.group.Broadcast(service)
			r.group.Changed()
		}
		if err == nil {
			cursor, delay = next, firstRetry
			continue
		}
		if !Pause(ctx, delay, nil) {
			return
		}
		cursor, delay = 0, min(2*delay, longestRetry)
	}
}

func sameInstances(a, b []Found) bool { return sets.New(a...).Equal(sets.New(b...)) }

// exportsOf returns the exports that a listed service's instances make up. The set's own are left out, since its members have
// them already, and at first hand.
func (r *registry) exportsOf(listed setv1.RegistryImport, found []Found) (exports []plan.Export, leftOut string) {
	own := r.ownership()
	var instances []plan.Instance
	for _, f := range found {
		if !own.fromSet(f.Mark) {
			instances = append(instances, f.Instance)
		}
	}
	return plan.RegistryExports(own.config.Spec.Name, listed, instances)
}
