package machinepool

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// This file finds a pool's MachinePool, Cluster and control plane, and signs in once they are ready.

func (r *Reconciler) newScope(ctx context.Context, object *infrav1.AzureManagedMachinePool) (*scope, error) {
	status := &object.Status
	request := r.NewRequest(object, reconciler.Status{
		Conditions: &status.Conditions, ObservedGeneration: &status.ObservedGeneration, Operations: &status.LongRunningOperationStates,
		Disruptions: &status.DisruptiveChanges, Requests: &status.Requests, Running: &status.RunningOperations,
	})
	return readOwners(ctx, r.Client, request, object)
}

// readOwners returns the scope of an object under the MachinePool that owns it.
func readOwners(ctx context.Context, reader client.Reader, request *reconciler.Request, object *infrav1.AzureManagedMachinePool) (*scope, error) {
	machinePool, err := kube.Find[clusterv1.MachinePool](ctx, reader, object.Namespace, kube.OwnerName(object, kube.MachinePoolKind))
	if err != nil {
		return nil, err
	}
	return readCluster(ctx, reader, request, agentpools.Pool{Object: object, MachinePool: machinePool})
}

// readCluster returns the scope of an object under a given MachinePool, which may be nil.
func readCluster(ctx context.Context, reader client.Reader, request *reconciler.Request, pool agentpools.Pool) (*scope, error) {
	name := kube.ClusterName(pool.Object)
	if pool.MachinePool != nil {
		name = pool.MachinePool.Spec.ClusterName
	}
	cluster, err := kube.Find[clusterv1.Cluster](ctx, reader, pool.Object.Namespace, name)
	if err != nil {
		return nil, err
	}
	controlPlane, err := kube.ControlPlaneOf(ctx, reader, cluster)
	if err != nil {
		return nil, err
	}
	return &scope{Request: request, pool: pool, cluster: cluster, controlPlane: controlPlane}, nil
}

func (s *scope) owners() lifecycle.Owners {
	return lifecycle.OwnersOf(s.pool.Object, s.controlPlane, s.cluster)
}

func (s *scope) awaitOwnersAndSignIn(ctx context.Context) (signedIn, error) {
	switch {
	case s.pool.MachinePool == nil || s.cluster == nil:
		return signedIn{}, s.AwaitOwner(ctx, "No MachinePool of an existing Cluster names this object yet")
	case s.ownerMayBeCollected() && !hasServed(s.pool.Object):
		// A restored object must not begin to serve now, since its deletion would then count as a request to delete the pool.
		return signedIn{}, azure.Waiting(infrav1.WaitingForClusterReason, "The MachinePool is being deleted, or its owner reference is to an earlier Cluster")
	case s.controlPlane == nil || !controllerutil.ContainsFinalizer(s.controlPlane, infrav1.ControlPlaneFinalizer):
		// Once it has its finalizer, the control plane has signed in and has settled on the cluster's name.
		return signedIn{}, s.awaitControlPlane()
	}
	return s.signIn(ctx)
}

// ownerMayBeCollected reports whether the MachinePool is being deleted, or is about to be by the garbage collector.
func (s *scope) ownerMayBeCollected() bool {
	isEarlierCluster := func(owner metav1.OwnerReference) bool {
		return owner.Kind == clusterv1.ClusterKind && owner.UID != s.cluster.UID
	}
	return kube.Deleting(s.pool.MachinePool) || slices.ContainsFunc(s.pool.MachinePool.OwnerReferences, isEarlierCluster)
}

// awaitControlPlane gives one message for every reason to wait, since Cluster API copies each change of it up to the Cluster.
func (s *scope) awaitControlPlane() error {
	return s.AwaitEvent(infrav1.WaitingForControlPlaneReason,
		"The AKS cluster has not been provisioned yet; the AzureManagedControlPlane's conditions say more")
}

// signIn opens a session, which the caller must close.
func (s *scope) signIn(ctx context.Context) (signedIn, error) {
	target, err := s.CheckedTarget(ctx, s.cluster, s.controlPlane)
	if err != nil {
		return signedIn{}, err
	}
	session, err := s.SignIn(ctx, scheduler.Pool, target, s.owners())
	return signedIn{scope: s, session: session}, err
}

// hasServed reports whether this very object has managed its pool. Only the status shows that of an object from CAPZ or an earlier release.
func hasServed(object *infrav1.AzureManagedMachinePool) bool {
	if servedBy := lastapplied.ReadOrEmpty(object).ServedBy; servedBy != "" {
		return servedBy == object.UID
	}
	return object.Status.Ready || object.Status.AzureName != ""
}
