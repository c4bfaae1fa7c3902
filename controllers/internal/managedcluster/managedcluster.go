// Package managedcluster reconciles AzureManagedClusters. The kind exists because Cluster API needs an infrastructure cluster.
// It makes no call to Azure: the control plane does all the work, and this object repeats its endpoint.
// Its reconcile sees the control plane and the pools together, so it also tells Cluster API's objects how those stand.
package managedcluster

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// Reconciler reconciles AzureManagedClusters.
type Reconciler struct{ *reconciler.Env }

// Setup adds the controller and its watches to a manager.
func (r *Reconciler) Setup(mgr ctrl.Manager, concurrency int) error {
	intentOrConditionsChanged := predicate.Or[client.Object](reconciler.IntentChanged, conditionsChanged)
	return ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.AzureManagedCluster{}).
		WithOptions(r.ControllerOptions(concurrency)).
		Watches(&clusterv1.Cluster{}, reconciler.Enqueue(r.OfCluster), builder.WithPredicates(intentOrConditionsChanged)).
		Watches(&clusterv1.MachinePool{}, reconciler.Enqueue(r.OfCluster), builder.WithPredicates(intentOrConditionsChanged)).
		Watches(&infrav1.AzureManagedMachinePool{}, reconciler.Enqueue(r.OfCluster), builder.WithPredicates(reconciler.MoreThanRecordsChanged)).
		Watches(&infrav1.AzureManagedControlPlane{}, reconciler.Enqueue(r.OfCluster), builder.WithPredicates(reconciler.MoreThanRecordsChanged)).
		Complete(r)
}

// OfCluster maps a Cluster, or an object that belongs to one, to that Cluster's AzureManagedCluster.
func (r *Reconciler) OfCluster(ctx context.Context, object client.Object) ([]client.ObjectKey, error) {
	cluster, isCluster := object.(*clusterv1.Cluster)
	if !isCluster {
		var err error
		if cluster, err = kube.ClusterOf(ctx, r.Client, object); cluster == nil {
			return nil, err
		}
	}
	return reconciler.InNamespaceOf(object, kube.ManagedClusterNamedBy(cluster)), nil
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	managed, err := kube.Find[infrav1.AzureManagedCluster](ctx, r.Client, key.Namespace, key.Name)
	if err != nil || managed == nil {
		return ctrl.Result{}, err
	}
	if !r.Manages(managed) || kube.Deleting(managed) || metav1.HasAnnotation(managed.ObjectMeta, clusterv1.ManagedByAnnotation) {
		return ctrl.Result{}, nil
	}
	if result, outdated := r.AwaitCache(managed); outdated {
		return result, nil
	}
	cluster, err := kube.ClusterOf(ctx, r.Client, managed)
	if err != nil {
		return ctrl.Result{}, err
	}
	controlPlane, err := kube.ControlPlaneOf(ctx, r.Client, cluster)
	if err != nil {
		return ctrl.Result{}, err
	}
	request := r.NewRequest(managed, reconciler.Status{Conditions: &managed.Status.Conditions, ObservedGeneration: &managed.Status.ObservedGeneration})

	if lifecycle.OwnersOf(managed, nil, cluster).Paused() {
		return r.RetryQuietly(request.Pause(ctx))
	}
	request.ReportNotPaused()
	if cluster == nil {
		return request.Finish(ctx, request.AwaitOwner(ctx, "No Cluster names this object in spec.infrastructureRef yet"))
	}
	if controlPlane == nil {
		return request.Finish(ctx, request.AwaitOwner(ctx, "The Cluster's spec.controlPlaneRef names no existing AzureManagedControlPlane"))
	}
	parts, err := partsOf(ctx, r.Client, cluster, controlPlane)
	if err != nil {
		return ctrl.Result{}, err
	}
	result, err := report(ctx, request, managed, parts)
	if err != nil {
		return result, err
	}
	// These errors stay out of the conditions, since Cluster API would call the Cluster unavailable if Ready were false.
	topologyErr := errors.Join(r.catchUpMachinePools(ctx, parts), r.growMachinePools(ctx, parts), r.forgetStoppedNodes(ctx, parts))
	if err := errors.Join(topologyErr, r.reportOnMachinePools(ctx, parts), r.reportOnCluster(ctx, parts)); err != nil {
		return r.RetryQuietly(err)
	}
	return result, nil
}

// report writes the object's status. A new object gets none while its cluster is being created as planned, since the
// control plane says all that there is to say.
func report(ctx context.Context, request *reconciler.Request, managed *infrav1.AzureManagedCluster, parts parts) (ctrl.Result, error) {
	reason, message := parts.headline()
	status := parts.controlPlane.Status
	stage := kube.FindCondition(status.Conditions, infrav1.SyncedCondition).Reason
	beingCreated := !status.Initialized && slices.Contains([]string{"", infrav1.CreatingReason, infrav1.WaitingForPoolsReason}, stage)
	if len(managed.Status.Conditions) == 0 && beingCreated && message == "" {
		return ctrl.Result{}, nil
	}
	request.ReportAvailableDespite(reason, message)
	return request.Finish(ctx, mirror(ctx, request, managed, parts.controlPlane))
}

// mirror copies the control plane's readiness and endpoint.
func mirror(ctx context.Context, request *reconciler.Request, managed *infrav1.AzureManagedCluster, controlPlane *infrav1.AzureManagedControlPlane) error {
	managed.Status.Ready = true
	// Cluster API dials the cluster as soon as this is provisioned, and waits 30 seconds if it finds no kubeconfig.
	if controlPlane.Status.Initialized {
		managed.Status.Initialization.Provisioned = new(true)
	}

	endpoint := controlPlane.Spec.ControlPlaneEndpoint
	if endpoint.Host == "" {
		return nil
	}
	return request.Edit(ctx, func(object client.Object) {
		object.(*infrav1.AzureManagedCluster).Spec.ControlPlaneEndpoint = endpoint
	})
}
