package managedclusters

import (
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/asopatch"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
)

// Scopes names the node resource group, unless that has its default name. Whoever may use the cluster's group may use that one.
func Scopes(controlPlane *infrav1.AzureManagedControlPlane) []azure.Scope {
	spec := &controlPlane.Spec
	nodes := azure.Scope{ResourceGroup: spec.NodeResourceGroupName, Field: "spec.nodeResourceGroupName"}
	if patched := asopatch.NodeResourceGroup(nodes.ResourceGroup, spec.ASOManagedClusterPatches); patched != nodes.ResourceGroup {
		nodes = azure.Scope{ResourceGroup: patched, Field: "spec.asoManagedClusterPatches"}
	}
	if nodes.ResourceGroup == "" || fields.IsDefaultNodeGroup(nodes.ResourceGroup, spec.ResourceGroupName, controlPlane.Name, spec.Location) {
		return nil
	}
	return []azure.Scope{nodes}
}
