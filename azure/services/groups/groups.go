// Package groups manages the resource groups of a cluster and of its network.
package groups

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

const apiVersion = services.GroupAPIVersion

// Rules say how a resource group is compared.
var Rules = drift.Rules{
	"location":  {Location: true, Fixed: true},
	"tags":      {Entries: true},
	"tags.Name": {Caseless: true},
}

// ResourceGroup is the part of Azure's resource group that the provider reads.
type ResourceGroup struct {
	Tags services.Tags `json:"tags"`
}

// Reconcile creates the groups that are missing, and updates the tags of those that are ours. It only reads the others.
// It returns each group as Azure has it, the cluster's own first.
func Reconcile(ctx context.Context, c async.Client, cluster services.Cluster) ([]async.Result[ResourceGroup], error) {
	var results []async.Result[ResourceGroup]
	var errs []error
	for _, id := range cluster.GroupIDs() {
		result, err := async.CreateResource(ctx, c, spec(cluster, id))
		results = append(results, result)
		errs = append(errs, err)
	}
	return results, errors.Join(errs...)
}

// Delete deletes the groups that are ours and empty. gone lists the resources that are known to have been deleted,
// because ARM's list of a group's contents lags behind.
func Delete(ctx context.Context, c async.Client, cluster services.Cluster, neighbours services.Neighbours, gone []azure.ID) error {
	var errs []error
	for _, id := range cluster.GroupIDs() {
		s := spec(cluster, id)
		s.InUse = func(ctx context.Context, _ *ResourceGroup) (string, error) {
			if why, err := neighbours.Needing(id); why != "" || err != nil {
				return why, err
			}
			return foreignContent(ctx, c, cluster, id, gone)
		}
		_, err := async.DeleteResource(ctx, c, s, nil)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func spec(cluster services.Cluster, id azure.ID) async.Spec[ResourceGroup] {
	return async.Spec[ResourceGroup]{
		ID: id, APIVersion: apiVersion, Rules: Rules, PatchTags: true,
		Desired: drift.Document{"tags": drift.Object(cluster.Tags(id.Name()))},
		Initial: drift.Document{"location": cluster.Location()},
		Owns: func(existing *ResourceGroup, record async.Record) (bool, error) {
			return cluster.Owns(existing.Tags) || record.Created && services.Tag(existing.Tags, services.ClaimTag) == "", nil
		},
	}
}

// foreignContent returns why a group's contents keep it from being deleted. It ignores their tags, because Azure Policy
// can copy the group's tags onto everything in it.
func foreignContent(ctx context.Context, c async.Client, cluster services.Cluster, id azure.ID, gone []azure.ID) (string, error) {
	type resource struct {
		ID string `json:"id"`
	}
	query := azure.Query{ID: id.Collection("resources"), APIVersion: apiVersion, Freshness: azure.Fresh}
	contents, err := azure.List[resource](ctx, c.ARM, query)
	if err != nil {
		return "", err
	}
	var wait error
	for _, content := range contents {
		found := azure.ParseID(content.ID)
		source, version := sourceOf(cluster, found)
		if slices.ContainsFunc(gone, func(ours azure.ID) bool { return ours.Is(source.String()) || ours.Contains(found) }) {
			continue
		}
		holds := "it holds " + found.Short()
		if version == "" {
			return c.StillInUse(id, holds)
		}
		leaving, err := c.GoneOrDeleting(ctx, source, version)
		if err != nil {
			return "", err
		}
		if !leaving {
			return c.StillInUse(id, holds)
		}
		wait = c.AwaitLag(id, holds)
		if wait == nil {
			return holds, nil
		}
	}
	if wait != nil {
		return "", wait
	}
	// The list can lag behind a creation too, and deleting a group deletes everything in it.
	return "", c.AwaitSecondRead(id, "it is empty")
}

// sourceOf returns the resource that a listed one is created and deleted with, which is usually itself. It also returns
// an API version with which to check on it, if it is of a kind that this cluster or a neighbour may just have deleted.
func sourceOf(cluster services.Cluster, listed azure.ID) (_ azure.ID, version string) {
	endpoint, isEndpoint := cluster.EndpointOf(listed)
	switch {
	case isEndpoint:
		return endpoint, services.NetworkAPIVersion
	case strings.Contains(listed.Key(), "/microsoft.network/virtualnetworks/") && !cluster.AKSManagesNetwork():
		return listed, services.NetworkAPIVersion
	case strings.Contains(listed.Key(), "/microsoft.containerservice/managedclusters/"):
		return listed, cluster.APIVersion()
	default:
		return listed, ""
	}
}
