// Package controlplane reconciles AzureManagedControlPlanes. A control plane stands for the AKS cluster and for the Azure
// resources around it, which the table in package lifecycle lists.
package controlplane

import (
	"context"
	"errors"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services/lookups"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/requests"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/identity"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/kubeconfig"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// Reconciler reconciles AzureManagedControlPlanes.
type Reconciler struct {
	*reconciler.Env
	// ResourceHealth turns on the AzureResourceAvailable condition.
	ResourceHealth bool
	Identities     *identity.Finalizers
	Tokens         *kubeconfig.Tokens

	lookups lookups.Cache
}

// scope is what one reconcile has read from Kubernetes. What a step finds in Azure is returned, and passed to the steps that need it.
type scope struct {
	*reconciler.Request
	controller *Reconciler
	// controlPlane is the working copy.
	controlPlane *infrav1.AzureManagedControlPlane
	// cluster is nil if there is no Cluster.
	cluster *clusterv1.Cluster
}

// signedIn is the scope of a reconcile that can call Azure.
type signedIn struct {
	*scope
	session *reconciler.Session
}

// progress is how far a reconcile has got.
type progress struct {
	// cluster is the AKS cluster as Azure last showed it.
	cluster    managedclusters.Observed
	kubeconfig kubeconfig.State
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	key := scheduler.Key{Kind: scheduler.ControlPlane, ObjectKey: request.NamespacedName}
	controlPlane, err := kube.Find[infrav1.AzureManagedControlPlane](ctx, r.Client, key.Namespace, key.Name)
	if err == nil && controlPlane == nil {
		r.Scheduler.Forget(key)
		return ctrl.Result{}, r.Identities.ReleaseGone(ctx, key.ObjectKey)
	}
	if err != nil || !r.Manages(controlPlane) {
		r.Scheduler.Forget(key)
		return ctrl.Result{}, err
	}
	if result, outdated := r.AwaitCache(controlPlane); outdated {
		return result, nil
	}
	s, err := r.newScope(ctx, controlPlane)
	if err != nil {
		return ctrl.Result{}, err
	}

	if s.owners().Paused() {
		r.Scheduler.Forget(key)
		return r.RetryQuietly(s.pause(ctx))
	}
	s.ReportNotPaused()
	if kube.Deleting(controlPlane) {
		r.Scheduler.Forget(key)
		return s.FinishDeletion(ctx, s.delete(ctx))
	}

	signed, err := s.awaitClusterAndSignIn(ctx)
	if err != nil {
		return s.FinishSignedOut(ctx, key, errors.Join(err, s.keepTokenSignedOut(ctx, err)))
	}
	defer signed.session.Close()
	done, err := signed.reconcile(ctx)
	err = errors.Join(err, signed.keepToken(ctx, done, err))
	signed.lookUpDetails(ctx, done.cluster)
	return signed.session.Finish(ctx, reconciler.Observation{Cluster: done.cluster, State: done.cluster.State}, err)
}

// reconcile first makes sure that the AKS cluster is ours to manage, and then brings Azure and the status up to date.
func (s signedIn) reconcile(ctx context.Context) (progress, error) {
	observed, err := s.locate(ctx)
	if err != nil {
		return progress{cluster: observed}, err
	}
	// This comes after locate, since any record would cut its search short.
	if err := s.session.Records.Inherit(ctx, s.cluster); err != nil {
		return progress{cluster: observed}, err
	}
	if err := s.checkNotAnothers(ctx, observed); err != nil {
		// Nothing may be taken from another's cluster, so the observation is dropped.
		return progress{}, s.Report(infrav1.AvailableCondition, err)
	}
	if err := s.session.TakeRequests(ctx, requests.AbortOperation, requests.RotateCertificates); err != nil {
		return progress{cluster: observed}, err
	}
	if err := s.adoptIfNeeded(ctx, observed); err != nil {
		return progress{cluster: observed}, err
	}
	if err := s.addFinalizers(ctx); err != nil {
		return progress{cluster: observed}, err
	}
	if err := s.takeVersionBack(ctx, observed); err != nil {
		return progress{cluster: observed}, err
	}
	return s.apply(ctx, observed)
}

func (r *Reconciler) newScope(ctx context.Context, controlPlane *infrav1.AzureManagedControlPlane) (*scope, error) {
	cluster, err := kube.ClusterOf(ctx, r.Client, controlPlane)
	if err != nil {
		return nil, err
	}
	status := &controlPlane.Status
	request := r.NewRequest(controlPlane, reconciler.Status{
		Conditions: &status.Conditions, ObservedGeneration: &status.ObservedGeneration, Operations: &status.LongRunningOperationStates,
		Disruptions: &status.DisruptiveChanges, Requests: &status.Requests, Running: &status.RunningOperations,
	})
	return &scope{Request: request, controller: r, controlPlane: controlPlane, cluster: cluster}, nil
}

func (s *scope) owners() lifecycle.Owners { return lifecycle.OwnersOf(s.controlPlane, nil, s.cluster) }

func (s *scope) pause(ctx context.Context) error {
	if !kube.IsTrue(s.controlPlane.Status.Conditions, infrav1.PausedCondition) {
		if err := identity.WarnBeforeMove(ctx, s.Request, s.controlPlane); err != nil {
			return err
		}
	}
	return s.Pause(ctx)
}

// addFinalizers comes after the first good read from Azure and before the first write.
// An object whose credentials never worked can therefore simply be deleted.
func (s signedIn) addFinalizers(ctx context.Context) error {
	s.EditLater(func(object client.Object) {
		controllerutil.AddFinalizer(object, infrav1.ControlPlaneFinalizer)
		controllerutil.RemoveFinalizer(object, infrav1.MachinePoolFinalizer) // Old releases of CAPZ put it here too.
		reconciler.BlockMove(object)
	})
	// Only a control plane with a finalizer is sure to release its identity.
	retainIdentity := func(ctx context.Context) error { return s.controller.Identities.Retain(ctx, s.controlPlane) }
	return errors.Join(s.session.Records.Bind(ctx), s.OnceSaved(ctx, retainIdentity))
}
