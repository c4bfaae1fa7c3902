package services

import (
	"fmt"
	"slices"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// Neighbour is another control plane that may share a group or a network with the one being deleted.
type Neighbour struct {
	Cluster
	Deleting bool
	// Holds lists the resources that it has yet to let go of.
	Holds []azure.ID
}

// Neighbours are all the other control planes.
type Neighbours []Neighbour

// SharesGroupWith reports whether two clusters have anything in the same resource group.
func (c Cluster) SharesGroupWith(other Cluster) bool {
	return slices.ContainsFunc(c.GroupIDs(), func(id azure.ID) bool { return id.In(other.GroupIDs()) })
}

// Needing says which neighbour needs a group, network or subnet. One that is itself being deleted is waited for,
// but only for what it deletes earlier than that kind of resource, so that two never wait for each other.
func (neighbours Neighbours) Needing(id azure.ID) (why string, err error) {
	for _, other := range neighbours {
		if !id.In(other.GroupIDs()) && (other.AKSManagesNetwork() || !id.In([]azure.ID{other.VNetID(), other.SubnetID("")})) {
			continue
		}
		name := other.ControlPlane.Namespace + "/" + other.ControlPlane.Name
		if !other.Deleting {
			return fmt.Sprintf("the control plane %s uses it too", name), nil
		}
		// Other records, such as an extension's, can outlast their resource.
		inTheWay := []azure.ID{other.ID(), other.SubnetID(""), other.VNetID()}
		if slices.ContainsFunc(inTheWay, func(held azure.ID) bool { return held.In(other.Holds) && deletionRank(held) < deletionRank(id) }) {
			err = azure.Waiting(infrav1.DeletingReason, "%s is deleted once the control plane %s has left it", id.Short(), name)
		}
	}
	return "", err
}

func deletionRank(id azure.ID) int {
	return slices.IndexFunc([]string{"subnets", "virtualNetworks", "resourceGroups"}, id.IsA)
}
