// Package virtualnetworks manages a cluster's virtual network.
package virtualnetworks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// Rules say how a virtual network is compared.
var Rules = drift.Rules{
	"location":  {Location: true, Fixed: true},
	"tags":      {Entries: true},
	"tags.Name": {Caseless: true},
	"properties.addressSpace.addressPrefixes": {Elements: func(prefix any) string { return fmt.Sprint(prefix) }, Keep: true},
}.With(requestRules)

// VirtualNetwork is the part of Azure's virtual network that the provider reads.
type VirtualNetwork struct {
	Tags       services.Tags `json:"tags"`
	Properties struct {
		AddressSpace prefixes       `json:"addressSpace"`
		Subnets      []listedSubnet `json:"subnets"`
		Peerings     []named        `json:"virtualNetworkPeerings"`
	} `json:"properties"`
}

type named struct {
	Name string `json:"name"`
}

type listedSubnet struct {
	Name       string   `json:"name"`
	Properties prefixes `json:"properties"`
}

// Reconcile creates the network if it is missing, and updates it if it is ours. It only reads someone else's network.
// It returns the network as Azure has it, or an empty result if AKS manages the network.
func Reconcile(ctx context.Context, c async.Client, cluster services.Cluster) (async.Result[VirtualNetwork], error) {
	if cluster.AKSManagesNetwork() {
		return async.Result[VirtualNetwork]{}, nil
	}
	s := spec(cluster)
	network, err := async.Get(ctx, c, s)
	if err != nil {
		return network, err
	}
	var tagsErr error
	if network.Ours {
		var tags map[string]string
		tags, tagsErr = podSubnetTags(ctx, c, cluster, network.Resource)
		for key, value := range tags {
			drift.Set(s.Desired, value, "tags", key)
		}
		s.Amend = recordPodSubnetTags
	}
	network, err = async.CreateResource(ctx, c, s)
	return network, errors.Join(err, tagsErr)
}

// Get returns the network as Azure has it.
func Get(
	ctx context.Context, c async.Client, cluster services.Cluster, freshness azure.Freshness,
) (async.Result[VirtualNetwork], error) {
	s := spec(cluster)
	s.Freshness = freshness
	return async.Get(ctx, c, s)
}

// Delete deletes the network if it is ours and nothing is left in it.
func Delete(
	ctx context.Context, c async.Client, cluster services.Cluster, neighbours services.Neighbours,
) (async.Result[VirtualNetwork], error) {
	if cluster.AKSManagesNetwork() {
		return async.Result[VirtualNetwork]{}, nil
	}
	s := spec(cluster)
	s.InUse = func(ctx context.Context, existing *VirtualNetwork) (string, error) {
		if why, err := neighbours.Needing(s.ID); why != "" || err != nil {
			return why, err
		}
		if why, err := subnetsIn(ctx, c, cluster, existing); why != "" || err != nil {
			return why, err
		}
		if peerings := existing.Properties.Peerings; len(peerings) > 0 {
			return c.StillInUse(s.ID, "it has the peering "+peerings[0].Name)
		}
		return "", nil
	}
	network, err := async.DeleteResource(ctx, c, s, nil)
	if err == nil && network.Ours && !c.PlanOnly {
		err = untagDeleted(ctx, c, cluster, network.Resource)
	}
	return network, err
}

// subnetsIn returns why a network's subnets keep it from being deleted. If the network still lists a subnet that has
// gone, it returns a WaitingError instead.
func subnetsIn(ctx context.Context, c async.Client, cluster services.Cluster, existing *VirtualNetwork) (why string, err error) {
	var wait error
	for _, subnet := range existing.Properties.Subnets {
		id := cluster.VNetID().Child("subnets", subnet.Name)
		holds := "it holds the subnet " + subnet.Name
		leaving, err := c.GoneOrDeleting(ctx, id, services.NetworkAPIVersion)
		if err != nil {
			return "", err
		}
		if !leaving {
			return c.StillInUse(cluster.VNetID(), holds)
		}
		wait = c.AwaitLag(cluster.VNetID(), holds)
		if wait == nil {
			return holds, nil
		}
	}
	return "", wait
}

// Lists reports whether a network shows a subnet among its own.
func Lists(network async.Result[VirtualNetwork], subnet azure.ID) bool {
	return network.Resource != nil && network.Resource.subnet(subnet) != nil
}

func (n *VirtualNetwork) subnet(id azure.ID) *listedSubnet {
	i := slices.IndexFunc(n.Properties.Subnets, func(listed listedSubnet) bool { return strings.EqualFold(listed.Name, id.Name()) })
	if i < 0 {
		return nil
	}
	return &n.Properties.Subnets[i]
}

func spec(cluster services.Cluster) async.Spec[VirtualNetwork] {
	id := cluster.VNetID()
	desired := drift.Document{"tags": drift.Object(cluster.Tags(id.Name()))}
	drift.Set(desired, drift.List(cluster.ControlPlane.Spec.VirtualNetwork.CIDRBlock), "properties", "addressSpace", "addressPrefixes")
	return async.Spec[VirtualNetwork]{
		ID: id, APIVersion: services.NetworkAPIVersion, Rules: Rules, Desired: desired, PatchTags: true,
		Initial: drift.Document{"location": cluster.Location()},
		Prepare: func(_ context.Context, existing async.Result[VirtualNetwork], body drift.Document, _ azure.Freshness) error {
			if existing.Absent {
				drift.Set(body, drift.List(initialSpace(cluster)...), "properties", "addressSpace", "addressPrefixes")
			}
			return nil
		},
		Owns: func(existing *VirtualNetwork, record async.Record) (bool, error) {
			return cluster.Owns(existing.Tags) || record.Created && services.Tag(existing.Tags, services.ClaimTag) == "", nil
		},
	}
}
