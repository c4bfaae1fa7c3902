package virtualnetworks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// This file keeps the proof of which pod subnets we made. Users make them in our networks too, a subnet has no tags,
// and the record can be lost. So the network has a tag for each.

// podSubnetTag is followed by a subnet's name in lower case. Its value is the range that the subnet was made with,
// which tells it from one that someone makes under its name before we have noticed it gone. It is a stored format.
const podSubnetTag = "cluster-api-provider-aks_pod-subnet_"

func tagOf(subnet azure.ID) string { return podSubnetTag + strings.ToLower(subnet.Name()) }

// TaggedRange returns the range in the network's tag for a pod subnet, or "" if it has no such tag.
func (n *VirtualNetwork) TaggedRange(subnet azure.ID) string {
	if n == nil {
		return ""
	}
	return services.Tag(n.Tags, tagOf(subnet))
}

// taggedNames lists the pod subnets that the network has tags for.
func (n *VirtualNetwork) taggedNames() (names []string) {
	if n == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(n.Tags)) {
		if name, ok := strings.CutPrefix(strings.ToLower(key), podSubnetTag); ok && name != "" {
			names = append(names, name)
		}
	}
	return names
}

// PodSubnets lists those that may be of our making, since the network's tags or the record mention them.
func PodSubnets(c async.Client, cluster services.Cluster, network *VirtualNetwork) (ids []azure.ID) {
	names := network.taggedNames()
	for _, id := range c.Records.Recorded() {
		if id.IsA("subnets") && cluster.VNetID().Contains(id) {
			names = append(names, id.Name())
		}
	}
	for _, name := range names {
		if id := cluster.VNetID().Child("subnets", name); !id.In(ids) && !id.Is(cluster.SubnetID("").String()) {
			ids = append(ids, id)
		}
	}
	return ids
}

// podSubnetTags returns the tags that a network of ours is to have for its pod subnets. A subnet gets its tag once it
// exists, and loses it once it has gone, whether or not a pool still names it. The tags are good even beside an error.
func podSubnetTags(ctx context.Context, c async.Client, cluster services.Cluster, network *VirtualNetwork) (map[string]string, error) {
	tags := map[string]string{}
	var errs []error
	for _, id := range PodSubnets(c, cluster, network) {
		value, err := podSubnetTagValue(ctx, c, network, id)
		if value != "" {
			tags[tagOf(id)] = value
		}
		errs = append(errs, err)
	}
	return tags, errors.Join(errs...)
}

// podSubnetTagValue returns "" for a subnet that is to have no tag.
func podSubnetTagValue(ctx context.Context, c async.Client, network *VirtualNetwork, id azure.ID) (string, error) {
	value, subnet := network.TaggedRange(id), network.subnet(id)
	record, _ := c.Records.Record(id)
	if subnet == nil && (value != "" || record.Created) {
		// Once a 404 has lasted, Get takes back the record's claim to have made the subnet.
		seen, err := async.Get(ctx, c, async.Spec[listedSubnet]{ID: id, APIVersion: services.NetworkAPIVersion, Freshness: azure.Recent})
		record, _ = c.Records.Record(id)
		switch {
		case err != nil:
			return value, err
		// One without a tag may be yet to be made, which a wait here would hold up.
		case seen.Absent && record.Created && value != "" && !c.PlanOnly:
			return value, azure.Waiting(infrav1.AzureBusyReason, "Azure does not show %s, which should be there. Its reads can lag, so it is asked again", id.Short())
		case seen.Absent:
			return "", nil
		}
		subnet = seen.Resource
	}
	if value == "" && ShowsMade(record) {
		return subnet.Properties.first(), nil
	}
	return value, nil
}

// ShowsMade reports whether a pod subnet's record calls for its tag. Until the subnet has been seen provisioned, it may
// be that of someone who was first, and its network takes no other write.
func ShowsMade(record async.Record) bool {
	return record.Created && record.Existed && record.Sent == nil
}

// recordPodSubnetTags lists the tags as declared by us, so that one is removed in its time even if the record was lost.
func recordPodSubnetTags(record *async.Record, existing async.Result[VirtualNetwork]) {
	for _, name := range existing.Resource.taggedNames() {
		record.Fields = append(record.Fields, "/tags/"+podSubnetTag+name)
	}
}

// untagDeleted takes the tags of deleted pod subnets off a network that is left standing. A later Cluster of the same name
// would own the network, and take them for proof. A refusal is not worth holding a deletion for.
func untagDeleted(ctx context.Context, c async.Client, cluster services.Cluster, network *VirtualNetwork) error {
	var record async.Record
	for _, name := range network.taggedNames() {
		if network.subnet(cluster.VNetID().Child("subnets", name)) == nil {
			record.Fields = append(record.Fields, "/tags/"+podSubnetTag+name)
		}
	}
	if len(record.Fields) == 0 {
		return nil
	}
	// What is on record and not declared is removed, and all else stays as it is.
	s := spec(cluster)
	s.Desired = drift.Document{}
	s.Prepare = func(_ context.Context, existing async.Result[VirtualNetwork], _ drift.Document, _ azure.Freshness) error {
		if existing.Absent {
			return azure.Waiting(infrav1.DeletingReason, "Azure no longer shows %s, so it is asked again", s.ID.Short())
		}
		return nil
	}
	if err := c.Records.Store(ctx, s.ID, &record); err != nil {
		return err
	}
	_, err := async.CreateResource(ctx, c, s)
	if _, refused := errors.AsType[*azure.StalledError](err); refused {
		return nil
	}
	return err
}
