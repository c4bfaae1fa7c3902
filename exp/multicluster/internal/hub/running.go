package hub

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/members"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/peers"
)

// runningSet holds what runs on behalf of one ClusterSet.
type runningSet struct {
	members *members.Set
	cancel  context.CancelFunc
}

// run returns a set's peers, and starts the set if it is not running yet.
func (r *reconciler) run(ctx context.Context, key types.NamespacedName) *runningSet {
	if r.running[key] != nil {
		return r.running[key]
	}
	ctx, cancel := context.WithCancel(log.IntoContext(context.WithoutCancel(ctx), r.log.WithValues("ClusterSet", key)))
	group := &peers.Group{Set: key, Changed: func() { r.queue.Add(ctrl.Request{NamespacedName: key}) }}
	group.SetRegistries(nil)
	go func() {
		for ticks := time.Tick(r.resync); ; {
			select {
			case <-ticks:
				group.Resync()
			case <-ctx.Done():
				return
			}
		}
	}()
	r.running[key] = &runningSet{members: members.Start(ctx, group), cancel: cancel}
	return r.running[key]
}

func (r *reconciler) stop(key types.NamespacedName) {
	if set := r.running[key]; set != nil {
		set.cancel()
		set.members.Stop()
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
