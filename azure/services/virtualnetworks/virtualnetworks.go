// Package virtualnetworks manages a cluster's virtual network.
package virtualnetworks

import (
	"context"
	"fmt"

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
}

// VirtualNetwork is the part of Azure's model that is read.
type VirtualNetwork struct {
	Tags       services.Tags `json:"tags"`
	Properties struct {
		Subnets  []named `json:"subnets"`
		Peerings []named `json:"virtualNetworkPeerings"`
	} `json:"properties"`
}

type named struct {
	Name string `json:"name"`
}

// Reconcile creates the network if it is missing and keeps it as declared if it is ours. Another's is only read.
func Reconcile(ctx context.Context, c async.Client, cluster services.Cluster) error {
	if cluster.AKSManagesNetwork() {
		return nil
	}
	_, err := async.CreateResource(ctx, c, spec(cluster))
	return err
}

// Get returns the network as Azure has it.
func Get(ctx context.Context, c async.Client, cluster services.Cluster, freshness azure.Freshness) (async.Result[VirtualNetwork], error) {
	s := spec(cluster)
	s.Freshness = freshness
	return async.Get(ctx, c, s)
}

// Delete deletes the network if it is ours and nothing is left in it.
func Delete(ctx context.Context, c async.Client, cluster services.Cluster, neighbours services.Neighbours) (async.Result[VirtualNetwork], error) {
	if cluster.AKSManagesNetwork() {
		return async.Result[VirtualNetwork]{}, nil
	}
	s := spec(cluster)
	s.InUse = func(_ context.Context, existing *VirtualNetwork) (string, error) {
		if why, err := neighbours.Needing(s.ID); why != "" || err != nil {
			return why, err
		}
		if subnets := existing.Properties.Subnets; len(subnets) > 0 {
			return "it holds the subnet " + subnets[0].Name, nil
		}
		if peerings := existing.Properties.Peerings; len(peerings) > 0 {
			return "it has the peering " + peerings[0].Name, nil
		}
		return "", nil
	}
	return async.DeleteResource(ctx, c, s, nil)
}

func spec(cluster services.Cluster) async.Spec[VirtualNetwork] {
	id := cluster.VNetID()
	desired := drift.Document{"tags": drift.Object(cluster.Tags(id.Name()))}
	drift.Set(desired, drift.List(cluster.ControlPlane.Spec.VirtualNetwork.CIDRBlock), "properties", "addressSpace", "addressPrefixes")
	return async.Spec[VirtualNetwork]{
		ID: id, APIVersion: services.NetworkAPIVersion, Rules: Rules, Desired: desired,
		Initial: drift.Document{"location": cluster.Location()},
		Owns:    func(existing *VirtualNetwork, _ async.Record) (bool, error) { return cluster.Owns(existing.Tags), nil },
	}
}
