// Package machinepool reconciles AzureManagedMachinePools. Each stands for one AKS node pool, or for two while one replaces the other.
package machinepool

import (
	"context"
	"errors"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/lookups"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/requests"
	"github.com/capaks/cluster-api-provider-aks/azure/services/subnets"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// Reconciler reconciles AzureManagedMachinePools.
type Reconciler struct {
	*reconciler.Env

	lookups lookups.Cache
}

// scope is what one reconcile has read from Kubernetes.
type scope struct {
	*reconciler.Request
	// pool holds the working copy and its MachinePool. The MachinePool, the Cluster and the control plane are nil if they do not exist.
	pool         agentpools.Pool
	cluster      *clusterv1.Cluster
	controlPlane *infrav1.AzureManagedControlPlane
}

// signedIn is the scope of a reconcile that can call Azure.
type signedIn struct {
	*scope
	session *reconciler.Session
	// parent is the AKS cluster, whose body holds the pool's. It is the zero value unless this comes from withParent.
	parent managedclusters.Observed
}

// azurePool is a pool under one of its names, as Azure has it.
type azurePool struct {
	agentpools.Pool
	agentpools.Observed
}

// findings are what a reconcile has seen of the object's pools.
type findings struct {
	// serving is the pool that the status describes, if any. During a replacement, beside holds the other one.
	serving *azurePool
	beside  []azurePool
	// watched is the pool whose changes in Azure wake the object.
	watched reconciler.Observation
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	key := scheduler.Key{Kind: scheduler.Pool, ObjectKey: request.NamespacedName}
	object, err := kube.Find[infrav1.AzureManagedMachinePool](ctx, r.Client, key.Namespace, key.Name)
	if err != nil || object == nil || !r.Manages(object) {
		r.Scheduler.Forget(key)
		return ctrl.Result{}, err
	}
	if result, outdated := r.AwaitCache(object); outdated {
		return result, nil
	}
	s, err := r.newScope(ctx, object)
	if err != nil {
		return ctrl.Result{}, err
	}

	if s.owners().Paused() {
		r.Scheduler.Forget(key)
		return r.RetryQuietly(s.Pause(ctx))
	}
	s.ReportNotPaused()
	if kube.Deleting(object) {
		r.Scheduler.Forget(key)
		return s.FinishDeletion(ctx, s.Report(infrav1.AgentPoolsReadyCondition, s.delete(ctx)))
	}

	signed, err := s.awaitOwnersAndSignIn(ctx)
	if err != nil {
		return s.FinishSignedOut(ctx, key, s.Report(infrav1.AgentPoolsReadyCondition, err))
	}
	defer signed.session.Close()
	s.pool.Lookups = lookups.Reader{Cache: &r.lookups, Now: r.Clock.Now()}
	watched, err := signed.reconcile(ctx)
	return signed.session.Finish(ctx, watched, s.Report(infrav1.AgentPoolsReadyCondition, err))
}

// reconcile brings Azure and the status up to date, and returns what to watch.
func (s signedIn) reconcile(ctx context.Context) (reconciler.Observation, error) {
	if err := s.claim(ctx); err != nil {
		return reconciler.Observation{}, s.dropGoneMachines(ctx, err)
	}
	if err := s.session.TakeRequests(ctx, requests.AbortOperation, requests.RemoveNode); err != nil {
		return reconciler.Observation{}, err
	}
	s, err := s.withParent(ctx)
	if err != nil {
		return reconciler.Observation{}, s.dropGoneMachines(ctx, err)
	}
	own, watched, err := s.adoptIfNeeded(ctx)
	if err != nil {
		return watched, s.dropGoneMachines(ctx, err)
	}
	if notReferenced := s.checkReferenced(); notReferenced != nil {
		watched, err := s.refreshMachines(ctx)
		return watched, s.dropGoneMachines(ctx, errors.Join(notReferenced, err))
	}

	var requestErr error
	s.pool.Restore, requestErr = s.serveRequests(ctx, own)
	found, applyErr := s.apply(ctx)
	if found.serving != nil && (found.serving.Resource != nil || found.serving.Absent) {
		applyErr = errors.Join(applyErr, s.session.Gate.Settle(ctx, progressOf(append([]azurePool{*found.serving}, found.beside...))))
	}
	available, statusErr := s.publish(ctx, found)
	err = errors.Join(applyErr, requestErr, statusErr)
	if !available {
		err = s.dropGoneMachines(ctx, err)
	}
	return found.watched, err
}

// apply makes Azure match the spec.
func (s signedIn) apply(ctx context.Context) (findings, error) {
	c, target := s.session.Azure, s.session.Target
	if s.parentIsMissing() {
		// The pool is made by the request that creates the cluster, which waits for this record.
		declareErr := agentpools.Declare(ctx, c, target, s.pool)
		return findings{}, errors.Join(declareErr, s.Report(infrav1.AvailableCondition, s.awaitControlPlane()))
	}
	if err := s.awaitSubnets(ctx); err != nil {
		return findings{}, err
	}
	placement, placeErr := agentpools.Place(c, target, s.parent, s.pool)
	if placement.Surplus != nil {
		return s.replace(ctx, placement)
	}
	if err := s.forgetLostMachines(ctx, placement.Wanted); err != nil {
		return findings{}, errors.Join(placeErr, err)
	}
	wanted, err := s.applyPool(ctx, placement.Wanted)
	return findings{serving: &wanted, watched: s.watch(wanted.Name(), wanted.State)}, errors.Join(placeErr, err)
}

func (s signedIn) applyPool(ctx context.Context, pool agentpools.Pool) (azurePool, error) {
	observed, err := agentpools.Reconcile(ctx, s.session.Azure, s.session.Target, s.parent, pool)
	return azurePool{pool, observed}, err
}

// awaitSubnets keeps a new pool from being refused for a subnet that its control plane is about to make.
func (s signedIn) awaitSubnets(ctx context.Context) error {
	if s.session.Azure.PlanOnly || s.pool.Object.Status.Ready || s.parent.Profile(s.pool.Name()) != nil {
		return nil
	}
	if err := subnets.AwaitAdditional(ctx, s.session.Azure, s.session.Target, s.pool.Object.Spec.SubnetName); err != nil {
		return err
	}
	return subnets.AwaitForPods(ctx, s.session.Azure, s.session.Target, s.pool.Object.Spec.PodSubnetName)
}

// withParent reads the AKS cluster, and returns a scope that holds it.
func (s signedIn) withParent(ctx context.Context) (signedIn, error) {
	parent, err := managedclusters.Get(ctx, s.session.Azure, s.session.Target, azure.Watched)
	return signedIn{scope: s.scope, session: s.session, parent: parent}, err
}

func (s signedIn) parentIsMissing() bool { return s.parent.Absent || s.parent.State == "Creating" }

// watch names a pool for the watcher. The state is empty if the object waits for none of the pool's operations.
func (s signedIn) watch(pool string, state azure.State) reconciler.Observation {
	return reconciler.Observation{Cluster: s.parent, Pool: pool, State: state}
}
