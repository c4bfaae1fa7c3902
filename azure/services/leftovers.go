package services

import (
	"cmp"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
)

// NodeGroupID is the resource group in which AKS keeps the cluster's machines, if it was created from this spec.
func (c Cluster) NodeGroupID() azure.ID {
	name := cmp.Or(c.ControlPlane.Spec.NodeResourceGroupName, fields.DefaultNodeGroup(c.GroupID().Name(), c.Name(), c.Location()))
	name = strings.ReplaceAll(name, " ", "") // A default name may end in a region that was spelt with spaces.
	return azure.GroupID(c.Subscription(), name)
}

// EndpointOf returns the private endpoint that an id belongs to. The id may be that of the endpoint, of its network
// interface, or of one of that interface's IP configurations.
func (c Cluster) EndpointOf(id azure.ID) (endpoint azure.ID, ok bool) {
	if id.IsA("ipConfigurations") {
		id = id.Parent()
	}
	if !id.IsA("networkInterfaces") {
		return id, id.IsA("privateEndpoints")
	}
	// Azure names the interface "<endpoint>.nic.<GUID>" unless it is given a name.
	name, _, ok := strings.Cut(strings.ToLower(id.Name()), ".nic.")
	for _, declared := range c.ControlPlane.Spec.VirtualNetwork.Subnet.PrivateEndpoints {
		if strings.EqualFold(declared.CustomNetworkInterfaceName, id.Name()) {
			name, ok = declared.Name, true
		}
	}
	return id.Group().Provider("Microsoft.Network").Child("privateEndpoints", name), ok
}

// GroupAPIVersion is the version of every call on a resource group.
const GroupAPIVersion = "2021-04-01"
