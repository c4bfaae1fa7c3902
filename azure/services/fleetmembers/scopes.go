package fleetmembers

import (
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// Scopes names the fleet's resource group, in which the member is made.
func Scopes(controlPlane *infrav1.AzureManagedControlPlane) []azure.Scope {
	member := controlPlane.Spec.FleetsMember
	if member == nil {
		return nil
	}
	return []azure.Scope{{ResourceGroup: member.ManagerResourceGroup, Field: "spec.fleetsMember.managerResourceGroup"}}
}
