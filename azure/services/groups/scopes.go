package groups

import (
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// Scopes names the cluster's resource group, and its network's if the spec names one.
func Scopes(controlPlane *infrav1.AzureManagedControlPlane) []azure.Scope {
	scopes := []azure.Scope{{ResourceGroup: controlPlane.Spec.ResourceGroupName, Field: "spec.resourceGroupName"}}
	if name := controlPlane.Spec.VirtualNetwork.ResourceGroup; name != "" {
		scopes = append(scopes, azure.Scope{ResourceGroup: name, Field: "spec.virtualNetwork.resourceGroup"})
	}
	return scopes
}
