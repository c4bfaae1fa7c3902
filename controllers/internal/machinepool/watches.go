package machinepool

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	rolloutv1 "github.com/capaks/cluster-api-provider-aks/api/rollout/v1alpha1"
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// Setup adds the controller and its watches to a manager.
func (r *Reconciler) Setup(mgr ctrl.Manager, concurrency int) error {
	intentChanged := predicate.And[client.Object](reconciler.IntentChanged, moreThanObservationsChanged)
	intentOrNodesChanged := predicate.Or[client.Object](intentChanged, NodesChanged)
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.AzureManagedMachinePool{}, builder.WithPredicates(r.Echoes.NotOurs())).
		WithOptions(r.ControllerOptions(concurrency)).
		Watches(&infrav1.AzureManagedMachinePool{}, scheduler.UnfinishedFirst).
		Watches(&infrav1.AzureManagedMachinePool{}, reconciler.Enqueue(r.StalledBySibling), builder.WithPredicates(reconciler.MoreThanRecordsChanged)).
		Watches(&clusterv1.MachinePool{}, reconciler.Enqueue(r.OfMachinePool), builder.WithPredicates(intentOrNodesChanged)).
		Watches(&clusterv1.Cluster{}, reconciler.Enqueue(r.OfCluster), builder.WithPredicates(intentChanged)).
		Watches(&infrav1.AzureManagedControlPlane{}, reconciler.Enqueue(r.OfCluster), builder.WithPredicates(reconciler.MoreThanRecordsChanged, intentChanged)).
		Watches(&infrav1.AzureManagedControlPlane{}, reconciler.Enqueue(r.UnsettledOf), builder.WithPredicates(reconciler.MoreThanRecordsChanged, notStillCreating)).
		Watches(&rolloutv1.RolloutPolicy{}, r.WakeOnRollout(scheduler.Pool)).
		WatchesMetadata(kube.MetadataOf(kube.SecretKind), reconciler.Enqueue(r.NeedingSecret)).
		WatchesRawSource(r.Scheduler.Source(scheduler.Pool)).
		Complete(r)
}

// moreThanObservationsChanged drops the edits of a spec that only pass on what Azure has: a MachinePool's provider IDs,
// which the cache does not keep, and a Cluster's endpoint.
var moreThanObservationsChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	same := false
	switch before := e.ObjectOld.(type) {
	case *clusterv1.MachinePool:
		same = equality.Semantic.DeepEqual(before.Spec, e.ObjectNew.(*clusterv1.MachinePool).Spec)
	case *clusterv1.Cluster:
		spec := e.ObjectNew.(*clusterv1.Cluster).Spec
		spec.ControlPlaneEndpoint = before.Spec.ControlPlaneEndpoint
		same = equality.Semantic.DeepEqual(before.Spec, spec)
	}
	return !same || reconciler.MetadataChanged(e.ObjectOld, e.ObjectNew)
}}

// NodesChanged lets through the updates of a MachinePool in which a Node joins, leaves or changes its readiness.
var NodesChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, wasMachinePool := e.ObjectOld.(*clusterv1.MachinePool)
	after, isMachinePool := e.ObjectNew.(*clusterv1.MachinePool)
	return wasMachinePool && isMachinePool && !equality.Semantic.DeepEqual(NodeStatus(before), NodeStatus(after))
}}

// NodeStatus returns the part of a MachinePool's status that says which Nodes have joined, and how many are Ready.
//
//nolint:staticcheck // Only the deprecated count looks at the Nodes.
func NodeStatus(machinePool *clusterv1.MachinePool) clusterv1.MachinePoolStatus {
	status := clusterv1.MachinePoolStatus{NodeRefs: machinePool.Status.NodeRefs}
	if old := machinePool.Status.Deprecated; old != nil && old.V1Beta1 != nil {
		status.Deprecated = &clusterv1.MachinePoolDeprecatedStatus{
			V1Beta1: &clusterv1.MachinePoolV1Beta1DeprecatedStatus{ReadyReplicas: old.V1Beta1.ReadyReplicas},
		}
	}
	return status
}

// OfMachinePool maps a MachinePool to the object that it names. It adds those that it owns and no longer names,
// whose provider IDs must keep up with its Nodes.
func (r *Reconciler) OfMachinePool(ctx context.Context, object client.Object) ([]client.ObjectKey, error) {
	machinePool := object.(*clusterv1.MachinePool)
	owned, err := r.poolsWhere(ctx, machinePool, func(pool *infrav1.AzureManagedMachinePool) bool {
		return kube.OwnerName(pool, kube.MachinePoolKind) == machinePool.Name
	})
	return append(owned, reconciler.InNamespaceOf(machinePool, kube.PoolNamedBy(machinePool))...), err
}

// OfCluster maps a Cluster, or an object that belongs to one, to all of that Cluster's pools.
func (r *Reconciler) OfCluster(ctx context.Context, object client.Object) ([]client.ObjectKey, error) {
	return r.poolsWhere(ctx, object, func(*infrav1.AzureManagedMachinePool) bool { return true })
}

// UnsettledOf maps a control plane to those of its pools that may be waiting for it. While it is in trouble that is all
// of them, since the cause, such as a revoked identity, may be theirs too.
func (r *Reconciler) UnsettledOf(ctx context.Context, controlPlane client.Object) ([]client.ObjectKey, error) {
	severity := kube.FindCondition(controlPlane.(*infrav1.AzureManagedControlPlane).Status.Conditions, infrav1.SyncedCondition).Severity
	inTrouble := severity == infrav1.ConditionSeverityError || severity == infrav1.ConditionSeverityWarning
	return r.poolsWhere(ctx, controlPlane, func(pool *infrav1.AzureManagedMachinePool) bool {
		return inTrouble || scheduler.Unfinished(pool, pool.Status.Conditions) || !kube.IsTrue(pool.Status.Conditions, infrav1.AvailableCondition)
	})
}

// notStillCreating drops the updates in which a new control plane only goes from creating one resource to creating the next.
var notStillCreating = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	creating := func(object client.Object) bool {
		status := object.(*infrav1.AzureManagedControlPlane).Status
		return !status.Initialized && kube.FindCondition(status.Conditions, infrav1.SyncedCondition).Reason == infrav1.CreatingReason
	}
	return !creating(e.ObjectOld) || !creating(e.ObjectNew)
}}

// StalledBySibling maps a pool to those of its Cluster that its coming or going may set free.
func (r *Reconciler) StalledBySibling(ctx context.Context, pool client.Object) ([]client.ObjectKey, error) {
	return r.poolsWhere(ctx, pool, func(sibling *infrav1.AzureManagedMachinePool) bool {
		reason := kube.FindCondition(sibling.Status.Conditions, infrav1.SyncedCondition).Reason
		return reason == infrav1.LastSystemPoolReason || reason == infrav1.DuplicatePoolReason
	})
}

// NeedingSecret maps a Secret to the pools whose spec names it.
func (r *Reconciler) NeedingSecret(ctx context.Context, secret client.Object) ([]client.ObjectKey, error) {
	pools, err := r.PoolsReferringTo(ctx, secret)
	return kube.Keys(pools), err
}

// poolsWhere lists the wanted pools of the Cluster that an object is, or belongs to.
func (r *Reconciler) poolsWhere(ctx context.Context, object client.Object, wanted func(*infrav1.AzureManagedMachinePool) bool) ([]client.ObjectKey, error) {
	cluster := kube.ClusterName(object)
	if _, isCluster := object.(*clusterv1.Cluster); isCluster {
		cluster = object.GetName()
	}
	pools, err := kube.PoolsOf(ctx, r.Client, object.GetNamespace(), cluster)
	return kube.Keys(slices.DeleteFunc(pools, func(pool *infrav1.AzureManagedMachinePool) bool { return !wanted(pool) })), err
}
