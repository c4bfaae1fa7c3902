package managedclusters

import (
	"fmt"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/asopatch"
)

// Scopes names the node resource group, unless that has its default name. Whoever may use the cluster's group may use that one.
func Scopes(controlPlane *infrav1.AzureManagedControlPlane) []azure.Scope {
	spec := &controlPlane.Spec
	nodes := azure.Scope{ResourceGroup: spec.NodeResourceGroupName, Field: "spec.nodeResourceGroupName"}
	if patched := asopatch.NodeResourceGroup(nodes.ResourceGroup, spec.ASOManagedClusterPatches); patched != nodes.ResourceGroup {
		nodes = azure.Scope{ResourceGroup: patched, Field: "spec.asoManagedClusterPatches"}
	}
	if isDefaultNodeGroup(controlPlane, nodes.ResourceGroup) {
		return nil
	}
	return []azure.Scope{nodes}
}

func isDefaultNodeGroup(cp *infrav1.AzureManagedControlPlane, name string) bool {
	// West Europe and westeurope are one location, and no group's name has a space.
	standard := fmt.Sprintf("MC_%s_%s_%s", cp.Spec.ResourceGroupName, cp.Name, cp.Spec.Location)
	return name == "" || strings.EqualFold(strings.ReplaceAll(name, " ", ""), strings.ReplaceAll(standard, " ", ""))
}
