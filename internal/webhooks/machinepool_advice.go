package webhooks

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinepools,verbs=list
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=azuremanagedcontrolplanes,verbs=get

// visibleControlPlane returns a pool's control plane, or nil if that cannot be read for whatever reason.
func visibleControlPlane(ctx context.Context, reader client.Reader, pool *infrav1.AzureManagedMachinePool) *infrav1.AzureManagedControlPlane {
	key := client.ObjectKey{Namespace: pool.Namespace, Name: clusterName(pool)}
	// A new pool has no label until Cluster API has seen it.
	var machinePools clusterv1.MachinePoolList
	if key.Name == "" && reader.List(ctx, &machinePools, client.InNamespace(pool.Namespace)) == nil {
		for _, machinePool := range machinePools.Items {
			ref := machinePool.Spec.Template.Spec.InfrastructureRef
			if ref.Kind == infrav1.AzureManagedMachinePoolKind && ref.Name == pool.Name {
				key.Name = machinePool.Spec.ClusterName
			}
		}
	}
	var cluster clusterv1.Cluster
	if key.Name == "" || reader.Get(ctx, key, &cluster) != nil || cluster.Spec.ControlPlaneRef.Kind != infrav1.AzureManagedControlPlaneKind {
		return nil
	}
	var cp infrav1.AzureManagedControlPlane
	key.Name = cluster.Spec.ControlPlaneRef.Name
	if reader.Get(ctx, key, &cp) != nil {
		return nil
	}
	return &cp
}

// advisePool warns of a VirtualMachines pool whose cluster lacks the identity that it needs. It does not refuse, since
// the cluster may have been given the identity in Azure, or may get it in the next edit.
func advisePool(ctx context.Context, reader client.Reader, pool *infrav1.AzureManagedMachinePool) field.ErrorList {
	if !hasSingleVMs(&pool.Spec.AzureManagedMachinePoolClassSpec) {
		return nil
	}
	cp := visibleControlPlane(ctx, reader, pool)
	if cp == nil || ptr.Deref(cp.Spec.AKSManagedNetwork, false) || services.PoolPolicy(pool, cp).Observes() {
		return nil
	}
	identityType := drift.Text(clusterOverlay(&cp.Spec.AzureManagedControlPlaneClassSpec), "identity", "type")
	if strings.EqualFold(identityType, string(infrav1.ManagedIdentityUserAssigned)) {
		return nil
	}
	var f findings
	f.warn(specPath.Child("type"),
		"AKS refuses a VirtualMachines pool in a network that it did not make, unless the cluster has a user-assigned identity. "+
			"Set spec.identity of the AzureManagedControlPlane "+cp.Name+" to one that has the role Network Contributor on the subnet")
	return f.list
}
