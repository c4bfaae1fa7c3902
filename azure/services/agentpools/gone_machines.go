package agentpools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// Search says which machines GoneMachines asks about, and how fresh the answer must be.
type Search struct {
	ProviderIDs []string
	Freshness   azure.Freshness
	// Recheck is told when to look again, while there is reason to think that a machine has gone.
	Recheck func(time.Time)
}

// GoneMachines returns the provider IDs whose machines no longer exist. It asks only Compute, at the address in each
// ID, so it works when the pool or its cluster cannot be read or only seems absent. A machine counts as gone once both
// a GET and the list of its scale set or resource group say so. The result is valid even if there is an error.
func GoneMachines(
	ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool, search Search,
) ([]string, error) {
	bySet := map[string][]string{}
	for _, id := range search.ProviderIDs {
		// The list is in the spec, where anyone may have put anything.
		set := machineID(id).Parent()
		isMachine := set.IsA("virtualMachineScaleSets") || isSingleVM(id)
		if isMachine && cluster.ID().Subscription().Contains(set) {
			bySet[set.String()] = append(bySet[set.String()], id)
		}
	}
	inScaleSet := searchQuery(parent, pool, search)
	var gone []string
	var failures error
	for _, set := range slices.Sorted(maps.Keys(bySet)) {
		query := inScaleSet
		if isSingleVM(bySet[set][0]) {
			query = singleVMsQuery(parent, azure.ParseID(set), search.Freshness)
		}
		own, err := goneFrom(ctx, c, azure.ParseID(set), bySet[set], query)
		gone, failures = append(gone, own...), errors.Join(failures, err)
	}
	return gone, failures
}

// searchQuery returns a query whose cached answer expires whenever what is known of the cluster or the Nodes changes.
func searchQuery(parent managedclusters.Observed, pool Pool, search Search) azure.Query {
	nodes := pool.MachinePool.Status.NodeRefs
	query := azure.Query{
		APIVersion: computeAPIVersion, Freshness: search.Freshness, Revision: fmt.Sprint(parent.Absent, parent.State),
		StaleHint: nodeMismatch(nodes, pool.Object.Spec.ProviderIDList),
	}
	missing := parent.Absent || parent.Resource != nil
	for _, name := range []string{pool.Name(), pool.otherName()} {
		if profile := parent.Profile(name); profile != nil {
			missing = false
			query.Revision += fmt.Sprint(name, profile["count"], profile["provisioningState"], profile["eTag"])
		}
	}
	if missing {
		query.StaleHint = cmp.Or(query.StaleHint, "no pool")
	}
	if missing || len(nodes) > 0 {
		query.Recheck = search.Recheck
	}
	return query
}

// goneFrom returns those of the provider IDs whose machines a scale set or resource group no longer has.
func goneFrom(ctx context.Context, c async.Client, set azure.ID, ids []string, query azure.Query) (gone []string, err error) {
	query.ID = set.Collection("virtualMachines")
	machines, err := azure.List[virtualMachine](ctx, c.ARM, query)
	if azure.IsAbsent(err) {
		var absent bool
		if !set.IsA("virtualMachineScaleSets") {
			err = nil // The resource group seems to be gone, and each machine's own GET has the last word.
		} else if absent, err = isAbsent(ctx, c, set); absent {
			return ids, nil
		}
	}
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, machine := range machines {
		listed[strings.ToLower(machine.ID)] = true
	}
	for _, id := range ids {
		if listed[machineID(id).Key()] {
			continue
		}
		// If the list wrongly lacks one machine, it cannot be trusted for the others, and a GET for each of them could
		// be throttled.
		if absent, err := isAbsent(ctx, c, machineID(id)); !absent {
			return gone, err
		}
		gone = append(gone, id)
	}
	return gone, nil
}

func machineID(providerID string) azure.ID {
	return azure.ParseID(strings.TrimPrefix(providerID, "azure://"))
}

func isAbsent(ctx context.Context, c async.Client, id azure.ID) (bool, error) {
	_, err := c.ARM.Read(ctx, azure.Query{ID: id, APIVersion: computeAPIVersion, Freshness: azure.Recent}, func([]byte) error { return nil })
	if azure.IsAbsent(err) {
		return true, nil
	}
	return false, err
}
