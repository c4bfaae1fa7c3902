package subnets

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/virtualnetworks"
)

// ReconcileForPods creates the named pod subnets that are missing from a network of ours. One that exists gets no
// write. In someone else's network no range is ours to choose, so a missing one is reported.
// One that is stalled holds no other back. It returns each subnet that it got to as Azure has it, sorted by name.
func ReconcileForPods(ctx context.Context, c async.Client, cluster services.Cluster, names []string) ([]async.Result[Subnet], error) {
	if cluster.AKSManagesNetwork() {
		return nil, nil
	}
	var results []async.Result[Subnet]
	var errs []error
	seen, planned := []azure.ID{cluster.SubnetID("")}, []netip.Prefix(nil)
	for _, name := range slices.Sorted(slices.Values(names)) {
		id := cluster.SubnetID(name)
		if id.In(seen) {
			continue
		}
		seen = append(seen, id)
		var chosen netip.Prefix
		s := podSpec(ctx, c, cluster, id, azure.Lasting)
		s.Prepare = func(ctx context.Context, existing async.Result[Subnet], body drift.Document, freshness azure.Freshness) (err error) {
			if existing.Absent {
				chosen, err = choosePodRange(ctx, c, cluster, id, freshness, planned)
				drift.Set(body, chosen.String(), "properties", "addressPrefix")
			}
			return err
		}
		before, _ := c.Records.Record(id)
		result, err := async.CreateResource(ctx, c, s)
		results = append(results, result)
		if after, _ := c.Records.Record(id); err == nil && virtualnetworks.ShowsMade(after) && !virtualnetworks.ShowsMade(before) {
			err = azure.Waiting(infrav1.CreatingReason, "%s has been made, and its network is about to get the tag that says so", id.Short())
		}
		// A network takes one write at a time. A plan makes none, and lists them all.
		errs = append(errs, err)
		if _, stalled := errors.AsType[*azure.StalledError](err); c.PlanOnly {
			planned = append(planned, chosen)
		} else if err != nil && !stalled {
			break
		}
	}
	return results, errors.Join(errs...)
}

func choosePodRange(ctx context.Context, c async.Client, cluster services.Cluster, id azure.ID, freshness azure.Freshness, planned []netip.Prefix) (netip.Prefix, error) {
	network, err := networkWithout(ctx, c, cluster, id, freshness)
	if err != nil {
		return netip.Prefix{}, err
	}
	const missing = "A pool's spec.podSubnetName names %s, which does not exist, and "
	if network.Resource != nil && !network.Ours {
		return netip.Prefix{}, azure.Stalled(infrav1.InvalidSpecReason, missing+"%s was not made for this Cluster. Create the subnet in Azure, or make the pool again with the name of one that exists", id.Short(), cluster.VNetID().Short())
	}
	// The old tag would disown the new subnet if that got another range.
	if network.Resource.TaggedRange(id) != "" && !c.PlanOnly {
		return netip.Prefix{}, azure.Waiting(infrav1.AzureBusyReason, "%s is made again once its network has lost the tag of the one that has gone", id.Short())
	}
	free, ok := virtualnetworks.FreePodRange(cluster, network, planned)
	if !ok {
		return free, azure.Stalled(infrav1.InvalidSpecReason, missing+"%s has no free /24 for it. Add a range to the network's address space in Azure", id.Short(), cluster.VNetID().Short())
	}
	return free, nil
}

// AwaitForPods returns the wait of a new pool whose pod subnet is not there yet, or why that will not be made.
// Azure would refuse the pool.
func AwaitForPods(ctx context.Context, c async.Client, cluster services.Cluster, name string) error {
	if name == "" || cluster.AKSManagesNetwork() {
		return nil
	}
	s := async.Spec[Subnet]{ID: cluster.SubnetID(name), APIVersion: services.NetworkAPIVersion, Freshness: azure.Recent}
	// If the subnet cannot be read, Azure is left to judge the pool.
	existing, _ := async.Get(ctx, c, s)
	if !existing.Absent && !existing.State.Running() {
		return nil
	}
	if existing.Absent {
		_, err := choosePodRange(ctx, c, cluster, s.ID, azure.Recent, nil)
		if stalled, ok := errors.AsType[*azure.StalledError](err); ok && stalled.Reason == infrav1.InvalidSpecReason {
			return err
		}
	}
	return azure.Waiting(infrav1.WaitingForControlPlaneReason,
		"The pool is created once its pod subnet, %s, exists. The control plane's condition %s says how that is going", s.ID.Short(), infrav1.SubnetsReadyCondition)
}

// deleteForPods goes by the network's tags and the record, since the pools that named the subnets have gone by now.
func deleteForPods(ctx context.Context, c async.Client, cluster services.Cluster, neighbours services.Neighbours) error {
	network, err := virtualnetworks.Get(ctx, c, cluster, azure.Recent)
	if err != nil {
		return err
	}
	var errs []error
	for _, id := range virtualnetworks.PodSubnets(c, cluster, network.Resource) {
		s := podSpec(ctx, c, cluster, id, azure.Recent)
		s.InUse = func(ctx context.Context, existing *Subnet) (string, error) {
			if why, err := needingPodSubnet(neighbours, id); why != "" || err != nil {
				return why, err
			}
			return addressesIn(ctx, c, cluster, id, existing)
		}
		_, err := async.DeleteResource(ctx, c, s, nil)
		if err != nil && !c.PlanOnly {
			return err
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// needingPodSubnet takes any neighbour in the network to have a pool that names a pod subnet, and so to need that for as
// long as its nodes' subnet. To wait for as long as it needs the network would let two clusters wait for each other.
func needingPodSubnet(neighbours services.Neighbours, id azure.ID) (why string, wait error) {
	for _, other := range neighbours {
		if !other.VNetID().Contains(id) {
			continue
		}
		if why, err := (services.Neighbours{other}).Needing(other.SubnetID("")); why != "" {
			return why, nil
		} else if err != nil {
			wait = azure.Waiting(infrav1.DeletingReason,
				"%s is deleted once the control plane %s/%s has left its network", id.Short(), other.ControlPlane.Namespace, other.ControlPlane.Name)
		}
	}
	return "", wait
}

func podSpec(ctx context.Context, c async.Client, cluster services.Cluster, id azure.ID, freshness azure.Freshness) async.Spec[Subnet] {
	return async.Spec[Subnet]{
		ID: id, APIVersion: services.NetworkAPIVersion, Rules: Rules, Desired: drift.Document{},
		Owns: func(existing *Subnet, record async.Record) (bool, error) {
			network, err := virtualnetworks.Get(ctx, c, cluster, freshness)
			if network.Absent {
				return false, awaitNetwork(id)
			} else if !network.Ours {
				return false, err
			}
			if made := network.Resource.TaggedRange(id); made != "" {
				return existing.Properties.AddressPrefix == made || slices.Contains(existing.Properties.AddressPrefixes, made), nil
			}
			// The tag comes after the subnet.
			return record.Created, nil
		},
	}
}
