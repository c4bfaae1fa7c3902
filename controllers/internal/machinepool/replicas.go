package machinepool

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// ReplicasManager is the field manager under which a MachinePool's replicas are written.
const ReplicasManager = "cluster-api-provider-aks-replicas"

// mirrorReplicas keeps the MachinePool's replicas at Azure's count while an autoscaler, and not the user, decides that count.
func (s signedIn) mirrorReplicas(ctx context.Context, observed agentpools.Observed) error {
	machinePool, count := s.pool.MachinePool, observed.Count()
	azureDecides := s.pool.ScaledByAnother() || observed.Autoscaled && observed.AutoscalerIsOn()
	// A pool that is stopped, or on its way there or back, shows a count of 0.
	stopped := observed.Stopped() || s.parent.Stopped() || s.parent.State == "Stopping" || s.parent.State == "Starting"
	countIsTrue := count != nil && observed.State == azure.Succeeded && !stopped

	if err := kube.PatchIfChanged(ctx, s.Client, machinePool, func() {
		markAutoscaled(machinePool, observed.Autoscaled)
		if azureDecides && countIsTrue && !s.topologySetsReplicas() {
			machinePool.Spec.Replicas = count
		}
	}, client.FieldOwner(ReplicasManager)); err != nil {
		return err
	}
	return s.disownReplicas(ctx)
}

// markAutoscaled tells Cluster API who manages the replicas, with the value that CAPZ used. It removes only an annotation that we set.
func markAutoscaled(machinePool *clusterv1.MachinePool, autoscaled bool) {
	managedBy := machinePool.Annotations[clusterv1.ReplicasManagedByAnnotation]
	if autoscaled && slices.Contains([]string{"", "true", "false"}, managedBy) {
		kube.SetAnnotation(machinePool, clusterv1.ReplicasManagedByAnnotation, "true")
		kube.SetAnnotation(machinePool, infrav1.FollowsAutoscalerAnnotation, "true")
		return
	}
	if managedBy == "true" && machinePool.Annotations[infrav1.FollowsAutoscalerAnnotation] != "" {
		kube.SetAnnotation(machinePool, clusterv1.ReplicasManagedByAnnotation, "")
	}
	kube.SetAnnotation(machinePool, infrav1.FollowsAutoscalerAnnotation, "")
}

// topologySetsReplicas reports whether Cluster API's topology controller would undo each of our writes at once.
func (s *scope) topologySetsReplicas() bool {
	name := s.pool.MachinePool.Labels[clusterv1.ClusterTopologyMachinePoolNameLabel]
	return slices.ContainsFunc(s.cluster.Spec.Topology.Workers.MachinePools, func(pool clusterv1.MachinePoolTopology) bool {
		return pool.Name == name && pool.Replicas != nil
	})
}

// disownReplicas gives up the field ownership that our write has taken. Otherwise a server-side apply
// of a manifest whose replicas are out of date would fail with a conflict.
func (s *scope) disownReplicas(ctx context.Context) error {
	if ReplicasOwnership(s.pool.MachinePool) == nil {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		// The patch replaces the whole list, of which the cache holds only our entry.
		machinePool, err := kube.Find[clusterv1.MachinePool](ctx, s.Live, s.pool.MachinePool.Namespace, s.pool.MachinePool.Name)
		if err != nil || machinePool == nil {
			return err
		}
		return kube.PatchIfChanged(ctx, s.Client, machinePool, func() {
			machinePool.ManagedFields = slices.DeleteFunc(machinePool.ManagedFields, isReplicasManager)
		})
	})
}

// ReplicasOwnership returns the part of an object's managedFields that the cache must keep.
// It is enough for a later reconcile to see that the replicas are still to be disowned.
func ReplicasOwnership(object metav1.Object) []metav1.ManagedFieldsEntry {
	if !slices.ContainsFunc(object.GetManagedFields(), isReplicasManager) {
		return nil
	}
	return []metav1.ManagedFieldsEntry{{Manager: ReplicasManager}}
}

func isReplicasManager(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ReplicasManager }
