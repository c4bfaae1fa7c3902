package reconciler

import (
	"context"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// backlog is how many times longer an object stays silent if it only waits for Cluster API, which takes minutes to
// get to each object while a fleet is being created.
const backlog = 5

// AwaitOwner returns the wait of an object that has no owner yet. The message is for one that nothing names.
// Cluster API owns nearly every object within moments, so the status of a new one says nothing at first, which saves a write.
func (r *Request) AwaitOwner(ctx context.Context, message string) error {
	if left := r.silenceLeft(r.Timings.NewObjectSilence); left > 0 {
		return &scheduler.DeferredError{After: left}
	}
	if !r.isNamedButNotOwned(ctx) {
		return r.AwaitEvent(infrav1.WaitingForClusterReason, message)
	}
	if left := r.silenceLeft(backlog * r.Timings.NewObjectSilence); left > 0 {
		return &scheduler.DeferredError{After: left}
	}
	return r.AwaitEvent(infrav1.WaitingForClusterReason,
		"Cluster API has yet to take this object up. Check that its manager is running, and that the Cluster exists and is not paused")
}

// silenceLeft returns how much of a silence remains that began with the object. One that has a status keeps it current.
func (r *Request) silenceLeft(silence time.Duration) time.Duration {
	if len(*r.status.Conditions) > 0 {
		return 0
	}
	return silence - r.Clock.Since(r.object.GetCreationTimestamp().Time)
}

// isNamedButNotOwned reports whether a Cluster or a MachinePool names the object without owning it. That takes a look at the
// whole namespace, which few objects wait long enough to need. The lists do not fail once the cache has synced.
func (r *Request) isNamedButNotOwned(ctx context.Context) bool {
	name := r.object.GetName()
	options := []client.ListOption{client.InNamespace(r.object.GetNamespace()), client.UnsafeDisableDeepCopy}
	namedBy := kube.ManagedClusterNamedBy
	switch r.object.(type) {
	case *infrav1.AzureManagedMachinePool:
		var machinePools clusterv1.MachinePoolList
		_ = r.Client.List(ctx, &machinePools, options...)
		return slices.ContainsFunc(kube.Pointers(machinePools.Items), func(machinePool *clusterv1.MachinePool) bool {
			return kube.PoolNamedBy(machinePool) == name && machinePool.Name != kube.OwnerName(r.object, kube.MachinePoolKind)
		})
	case *infrav1.AzureManagedControlPlane:
		namedBy = kube.ControlPlaneNamedBy
	}
	var clusters clusterv1.ClusterList
	_ = r.Client.List(ctx, &clusters, options...)
	return slices.ContainsFunc(kube.Pointers(clusters.Items), func(cluster *clusterv1.Cluster) bool {
		return namedBy(cluster) == name && cluster.Name != kube.OwnerName(r.object, clusterv1.ClusterKind)
	})
}
