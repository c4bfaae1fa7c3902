package controlplane

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	rolloutv1 "github.com/capaks/cluster-api-provider-aks/api/rollout/v1alpha1"
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// Setup adds the controller and its watches to a manager.
func (r *Reconciler) Setup(mgr ctrl.Manager, concurrency int) error {
	intentChanged := builder.WithPredicates(reconciler.IntentChanged)
	intentChangedOrConnectionLost := predicate.Or[client.Object](reconciler.IntentChanged, reconciler.ConnectionLost)
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.AzureManagedControlPlane{}, builder.WithPredicates(r.Echoes.NotOurs())).
		WithOptions(r.ControllerOptions(concurrency)).
		Watches(&infrav1.AzureManagedControlPlane{}, scheduler.UnfinishedFirst).
		Watches(&clusterv1.Cluster{}, reconciler.Enqueue(OfCluster), builder.WithPredicates(intentChangedOrConnectionLost)).
		Watches(&clusterv1.MachinePool{}, reconciler.Enqueue(r.WaitingForPool), intentChanged).
		Watches(&infrav1.AzureManagedMachinePool{}, reconciler.Enqueue(r.WaitingForPool), builder.WithPredicates(reconciler.MoreThanRecordsChanged)).
		Watches(&infrav1.AzureClusterIdentity{}, reconciler.Enqueue(r.ControlPlanesUsing), intentChanged).
		Watches(&corev1.Namespace{}, reconciler.Enqueue(r.inNamespace), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		Watches(&rolloutv1.RolloutPolicy{}, r.WakeOnRollout(scheduler.ControlPlane)).
		WatchesMetadata(kube.MetadataOf(kube.SecretKind), reconciler.Enqueue(r.owningOrSigningInWith)).
		WatchesMetadata(kube.MetadataOf(kube.SecretKind), reconciler.Enqueue(r.NeedingSecret)).
		WatchesMetadata(kube.MetadataOf(kube.ConfigMapKind), reconciler.Enqueue(owning)).
		WatchesRawSource(r.Scheduler.Source(scheduler.ControlPlane)).
		Complete(r)
}

// OfCluster maps a Cluster to its control plane.
func OfCluster(_ context.Context, cluster client.Object) ([]client.ObjectKey, error) {
	return reconciler.InNamespaceOf(cluster, kube.ControlPlaneNamedBy(cluster.(*clusterv1.Cluster))), nil
}

// WaitingForPool maps a pool or a MachinePool to its control plane, unless that is settled or is polling.
// The only change that matters to such a control plane is a new pool's need for a pod subnet.
func (r *Reconciler) WaitingForPool(ctx context.Context, pool client.Object) ([]client.ObjectKey, error) {
	cluster, err := kube.ClusterOf(ctx, r.Client, pool)
	if err != nil {
		return nil, err
	}
	controlPlane, err := kube.ControlPlaneOf(ctx, r.Client, cluster)
	if controlPlane == nil {
		return nil, err
	}
	settled := kube.IsTrue(controlPlane.Status.Conditions, infrav1.SyncedCondition)
	if (settled || r.Polls(controlPlane)) && !mayLackPodSubnet(pool) {
		return nil, nil
	}
	return reconciler.InNamespaceOf(pool, controlPlane.Name), nil
}

// mayLackPodSubnet reports whether an object is a pool that names a pod subnet, and that Azure has yet to match.
func mayLackPodSubnet(object client.Object) bool {
	pool, ok := object.(*infrav1.AzureManagedMachinePool)
	return ok && pool.Spec.PodSubnetName != "" && !kube.IsTrue(pool.Status.Conditions, infrav1.SyncedCondition)
}

// inNamespace maps a Namespace to its control planes, since an identity may allow namespaces by their labels.
func (r *Reconciler) inNamespace(ctx context.Context, namespace client.Object) ([]client.ObjectKey, error) {
	if !r.Reader.Covers(namespace.GetName()) {
		return nil, nil
	}
	controlPlanes, err := kube.ControlPlanes(ctx, r.Client, client.InNamespace(namespace.GetName()))
	return kube.Keys(controlPlanes), err
}

// owningOrSigningInWith maps a Secret to the control plane that published it, and to those whose identity it belongs to.
func (r *Reconciler) owningOrSigningInWith(ctx context.Context, secret client.Object) ([]client.ObjectKey, error) {
	keys, _ := owning(ctx, secret)
	identities, err := r.IdentitiesUsing(ctx, secret)
	for _, used := range identities {
		users, listErr := r.ControlPlanesUsing(ctx, used)
		keys = append(keys, users...)
		err = errors.Join(err, listErr)
	}
	return keys, err
}

// NeedingSecret maps a Secret to the control planes whose spec names it. A cluster that has yet to be created needs its pools' Secrets too.
func (r *Reconciler) NeedingSecret(ctx context.Context, secret client.Object) ([]client.ObjectKey, error) {
	keys, err := r.ControlPlanesReferringTo(ctx, secret)
	pools, poolsErr := r.PoolsReferringTo(ctx, secret)
	for _, pool := range pools {
		waiting, findErr := r.WaitingForPool(ctx, pool)
		keys = append(keys, waiting...)
		err = errors.Join(err, findErr)
	}
	return keys, errors.Join(err, poolsErr)
}

// owning maps a Secret or a ConfigMap to the control plane that published it.
func owning(_ context.Context, object client.Object) ([]client.ObjectKey, error) {
	for _, owner := range object.GetOwnerReferences() {
		if owner.Kind == infrav1.AzureManagedControlPlaneKind {
			return reconciler.InNamespaceOf(object, owner.Name), nil
		}
	}
	return nil, nil
}
