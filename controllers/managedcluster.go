package controllers

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// managedClusterReconciler serves Cluster API's need for an infrastructure cluster. The control plane does all the work in Azure.
type managedClusterReconciler struct{ *shared }

func (r *managedClusterReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	managed, err := find[infrav1.AzureManagedCluster](ctx, r.client, request.Namespace, request.Name)
	if err != nil || managed == nil || !r.watches(managed) || deleting(managed) {
		return ctrl.Result{}, err
	}
	if _, external := managed.Annotations[clusterv1.ManagedByAnnotation]; external {
		return ctrl.Result{}, nil
	}
	cluster, err := find[clusterv1.Cluster](ctx, r.client, managed.Namespace, clusterName(managed))
	if err != nil {
		return ctrl.Result{}, err
	}
	controlPlane, err := controlPlaneOf(ctx, r.client, cluster)
	if err != nil {
		return ctrl.Result{}, err
	}
	p := r.newPass(managed, &managed.Status.Conditions, &managed.Status.ObservedGeneration)

	if lineageOf(managed, nil, cluster).paused() {
		return r.quietly(p.pause(ctx))
	}
	p.reportPaused(false)
	if controlPlane == nil {
		return p.finish(ctx, p.awaitOwner("No Cluster with an AzureManagedControlPlane names this object yet"))
	}
	managed.Status.Ready = true
	// Cluster API dials the cluster as soon as this is provisioned, and waits 30 seconds if it finds no kubeconfig.
	if controlPlane.Status.Initialized {
		managed.Status.Initialization.Provisioned = new(true)
	}
	_ = p.report(infrav1.AvailableCondition, nil)
	return p.finish(ctx, p.edit(ctx, func(object client.Object) {
		if managed, ok := object.(*infrav1.AzureManagedCluster); ok && controlPlane.Spec.ControlPlaneEndpoint.Host != "" {
			managed.Spec.ControlPlaneEndpoint = controlPlane.Spec.ControlPlaneEndpoint
		}
	}))
}
