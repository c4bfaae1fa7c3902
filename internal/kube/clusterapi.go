package kube

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// This file follows the references between Cluster API's objects and ours.

// MachinePoolKind is the kind of a pool's owner. Cluster API has no constant for it.
const MachinePoolKind = "MachinePool"

// PoolsByCluster is the name of the cache's index of pools by their cluster-name label.
const PoolsByCluster = "cluster"

// IndexedClient marks a client that reads from a cache which has the index PoolsByCluster.
type IndexedClient struct{ client.Client }

// OwnerName returns the name of an object's owner of a Cluster API kind, or "".
func OwnerName(object metav1.Object, kind string) string {
	for _, owner := range object.GetOwnerReferences() {
		if owner.Kind == kind && GroupKindOf(owner).Group == clusterv1.GroupVersion.Group {
			return owner.Name
		}
	}
	return ""
}

// GroupKindOf returns the API group and the kind of an owner.
func GroupKindOf(owner metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}

// ClusterName returns the name of the Cluster that an object belongs to, or "".
func ClusterName(object metav1.Object) string {
	return cmp.Or(OwnerName(object, clusterv1.ClusterKind), object.GetLabels()[clusterv1.ClusterNameLabel])
}

// ClusterKey returns the namespace and name of the Cluster that an object belongs to.
func ClusterKey(object metav1.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: object.GetNamespace(), Name: ClusterName(object)}
}

// ControlPlaneNamedBy returns the name of a Cluster's AzureManagedControlPlane, or "" if it names another kind.
func ControlPlaneNamedBy(cluster *clusterv1.Cluster) string {
	return refName(cluster.Spec.ControlPlaneRef, infrav1.AzureManagedControlPlaneKind)
}

// ManagedClusterNamedBy returns the name of a Cluster's AzureManagedCluster, or "" if it names another kind.
func ManagedClusterNamedBy(cluster *clusterv1.Cluster) string {
	return refName(cluster.Spec.InfrastructureRef, infrav1.AzureManagedClusterKind)
}

// PoolNamedBy returns the name of a MachinePool's AzureManagedMachinePool, or "" if it names another kind.
func PoolNamedBy(machinePool *clusterv1.MachinePool) string {
	return refName(machinePool.Spec.Template.Spec.InfrastructureRef, infrav1.AzureManagedMachinePoolKind)
}

func refName(ref clusterv1.ContractVersionedObjectReference, kind string) string {
	if ref.APIGroup != infrav1.GroupVersion.Group || ref.Kind != kind {
		return ""
	}
	return ref.Name
}

// ClusterOf returns the Cluster that an object belongs to, or nil.
func ClusterOf(ctx context.Context, reader client.Reader, object metav1.Object) (*clusterv1.Cluster, error) {
	return Find[clusterv1.Cluster](ctx, reader, object.GetNamespace(), ClusterName(object))
}

// ControlPlaneOf returns a Cluster's control plane. It returns nil if the Cluster is nil or has no control plane of ours.
func ControlPlaneOf(ctx context.Context, reader client.Reader, cluster *clusterv1.Cluster) (*infrav1.AzureManagedControlPlane, error) {
	if cluster == nil {
		return nil, nil
	}
	return Find[infrav1.AzureManagedControlPlane](ctx, reader, cluster.Namespace, ControlPlaneNamedBy(cluster))
}

// PoolNamedIn returns the AzureManagedMachinePool that a MachinePool names, or nil.
func PoolNamedIn(ctx context.Context, reader client.Reader, machinePool *clusterv1.MachinePool) (*infrav1.AzureManagedMachinePool, error) {
	return Find[infrav1.AzureManagedMachinePool](ctx, reader, machinePool.Namespace, PoolNamedBy(machinePool))
}

// PoolsOf returns a Cluster's pools. They may share memory with the cache, so the caller must not change them.
func PoolsOf(ctx context.Context, reader client.Reader, namespace, cluster string) ([]*infrav1.AzureManagedMachinePool, error) {
	var selector client.ListOption = client.MatchingLabels{clusterv1.ClusterNameLabel: cluster}
	if _, indexed := reader.(IndexedClient); indexed {
		// To match labels, the cache would visit every pool of the namespace.
		selector = client.MatchingFields{PoolsByCluster: cluster}
	}
	var pools infrav1.AzureManagedMachinePoolList
	err := reader.List(ctx, &pools, client.InNamespace(namespace), selector, client.UnsafeDisableDeepCopy)
	return Pointers(pools.Items), err
}

// MachinePoolsOf returns a Cluster's MachinePools.
func MachinePoolsOf(ctx context.Context, reader client.Reader, cluster *clusterv1.Cluster) ([]*clusterv1.MachinePool, error) {
	var machinePools clusterv1.MachinePoolList
	err := reader.List(ctx, &machinePools, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name})
	return Pointers(machinePools.Items), err
}

// ControlPlanes lists control planes. They may share memory with the cache, so the caller must not change them.
func ControlPlanes(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]*infrav1.AzureManagedControlPlane, error) {
	var controlPlanes infrav1.AzureManagedControlPlaneList
	err := reader.List(ctx, &controlPlanes, append(options, client.UnsafeDisableDeepCopy)...)
	return Pointers(controlPlanes.Items), err
}

// Pointers returns a pointer to each item of a list, since only the pointers are objects.
func Pointers[T any](items []T) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	return pointers
}

// Keys returns the namespace and name of each object.
func Keys[T client.Object](objects []T) []client.ObjectKey {
	keys := make([]client.ObjectKey, len(objects))
	for i, object := range objects {
		keys[i] = client.ObjectKeyFromObject(object)
	}
	return keys
}

// DisconnectedAt returns since when Cluster API has been unable to reach a cluster with its kubeconfig, or the zero time.
func DisconnectedAt(cluster *clusterv1.Cluster) time.Time {
	probe := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition)
	if probe == nil || probe.Status != metav1.ConditionFalse {
		return time.Time{}
	}
	return probe.LastTransitionTime.Time
}
