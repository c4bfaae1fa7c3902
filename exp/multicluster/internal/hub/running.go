package hub

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/members"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/peers"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

// runningSet holds what runs on behalf of one ClusterSet.
type runningSet struct {
	uid    types.UID
	ctx    context.Context
	cancel context.CancelFunc

	group      *peers.Group
	members    *members.Set
	registries *registries.Set
	// secrets holds the registries' Secrets by name.
	secrets map[string]*secretWatch
	// recordsInUse holds the annotations of the registries that were last seen in the spec.
	recordsInUse map[string]string
}

// run returns a set's peers, and starts the set if it is not running yet.
func (r *reconciler) run(ctx context.Context, set *setv1.ClusterSet) *runningSet {
	key := client.ObjectKeyFromObject(set)
	if running := r.running[key]; running != nil && running.uid == set.UID {
		return running
	}
	r.stop(key)
	ctx, cancel := context.WithCancel(log.IntoContext(context.WithoutCancel(ctx), r.log.WithValues("ClusterSet", key)))
	group := &peers.Group{Set: key, Changed: func() { r.queue.Add(ctrl.Request{NamespacedName: key}) }}
	go func() {
		for ticks := time.Tick(r.options.Resync); ; {
			select {
			case <-ticks:
				group.Resync()
			case <-ctx.Done():
				return
			}
		}
	}()
	r.running[key] = &runningSet{
		uid: set.UID, ctx: ctx, cancel: cancel, group: group, secrets: map[string]*secretWatch{},
		members: members.Start(ctx, group), registries: registries.Start(ctx, group, dial, r.options.Resync),
	}
	return r.running[key]
}

func (r *reconciler) stop(key types.NamespacedName) {
	if set := r.running[key]; set != nil {
		set.cancel()
		set.members.Stop()
		set.registries.Stop()
		delete(r.running, key)
	}
}

// stopOnShutdown stops every set when the manager stops, so that no worker writes after the lease is released.
func (r *reconciler) stopOnShutdown(ctx context.Context) error {
	<-ctx.Done()
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range r.running {
		r.stop(key)
	}
	r.running = nil
	return nil
}
