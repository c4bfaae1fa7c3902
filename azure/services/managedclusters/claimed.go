package managedclusters

import (
	"context"
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// FindClaimed returns the name of the AKS cluster in the resource group that carries this Cluster's claim, or "". That
// finds a cluster again after its control plane was recreated under another generated name. named is the cluster that
// has the control plane's present name, if any.
func FindClaimed(ctx context.Context, c async.Client, cluster services.Cluster, named Observed) (string, error) {
	if named.Resource != nil && services.Tag(named.Resource.Tags, services.ClaimTag) != "" {
		return "", nil
	}
	type listed struct {
		Name string        `json:"name"`
		Tags services.Tags `json:"tags"`
	}
	all, err := azure.List[listed](ctx, c.ARM, azure.Query{
		ID:         cluster.GroupID().Provider("Microsoft.ContainerService").Collection("managedClusters"),
		APIVersion: cluster.APIVersion(),
		Freshness:  azure.Recent,
	})
	if err != nil && !azure.IsAbsent(err) {
		return "", err
	}
	var names []string
	// CAPZ's tag names no namespace, so a cluster that has only that tag may belong to a Cluster of the same name
	// elsewhere.
	allClaimed := true
	for _, candidate := range all {
		if cluster.Owns(candidate.Tags) && !strings.EqualFold(candidate.Name, cluster.Name()) {
			names = append(names, candidate.Name)
			allClaimed = allClaimed && services.Tag(candidate.Tags, services.ClaimTag) != ""
		}
	}
	switch {
	case len(names) == 0:
		return "", nil
	case len(names) == 1 && named.Absent && allClaimed:
		return names[0], nil
	case len(names) == 1 && named.Absent:
		return "", azure.Stalled(infrav1.AmbiguousClaimReason,
			"The AKS cluster %s has CAPZ's tag for a Cluster of this name, in whichever namespace. "+
				"On the control plane, set the annotation %s to %s to adopt it, or to %s to create a new one",
			names[0], infrav1.AzureNameAnnotation, names[0], cluster.Name())
	case !named.Absent:
		names = append(names, cluster.Name())
	}
	slices.Sort(names)
	return "", azure.Stalled(infrav1.AmbiguousClaimReason,
		"The AKS clusters %s could each be this Cluster's. Name the right one in the annotation %s on the control plane",
		strings.Join(names, ", "), infrav1.AzureNameAnnotation)
}
