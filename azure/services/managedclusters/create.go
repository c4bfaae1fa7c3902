package managedclusters

import (
	"context"
	"slices"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// prepareCreate checks the request for a new cluster, and adds the pools that it starts with.
func prepareCreate(ctx context.Context, body drift.Document, pools Pools, freshness azure.Freshness) error {
	// Admission does not see a Cluster that is made or edited after its control plane.
	if refusals := rangeRefusals(body); len(refusals) > 0 {
		return azure.Stalled(infrav1.InvalidSpecReason, "%s %s", refusals[0].Field, refusals[0].Why)
	}
	profiles, err := pools(ctx, freshness)
	if err != nil {
		return err
	}
	if isAutomatic(body) {
		// Free is the schema's default, and a new Automatic cluster cannot have it.
		if asksForFreeTier(body) {
			drift.Set(body, string(infrav1.SKUTierStandard), "sku", "tier")
		}
		if hosted, err := chooseSystemNodes(body, profiles); hosted || err != nil {
			return err
		}
	}
	first, err := startingPools(drift.Text(body, "properties", "kubernetesVersion"), profiles)
	drift.Set(body, first, "properties", "agentPoolProfiles")
	return err
}

// startingPools picks the pools for the create request, System pools first. Azure wants them all at the
// control plane's version; any other is added through the pool API afterwards.
func startingPools(version string, profiles []drift.Document) ([]any, error) {
	var system, user []any
	behind := ""
	for _, profile := range profiles {
		if profile == nil {
			continue
		}
		isSystem := isSystemPool(profile)
		if own := drift.Text(profile, "orchestratorVersion"); own != "" && !versions.Same(own, version) {
			if isSystem {
				behind = drift.Text(profile, "name") + " is at " + own
			}
			continue
		}
		profile["orchestratorVersion"] = version
		if isSystem {
			system = append(system, profile)
		} else {
			user = append(user, profile)
		}
	}
	switch {
	case len(system) > 0:
		return slices.Concat(system, user), nil
	case behind != "":
		return nil, azure.Stalled(infrav1.VersionSkewReason,
			"AKS creates a cluster only with a System pool at the control plane's version %s, and %s. Set that version on its MachinePool",
			version, behind)
	default:
		return nil, azure.Stalled(infrav1.NoSystemPoolReason,
			"AKS needs a System pool to create a cluster. Add a MachinePool whose AzureManagedMachinePool has spec.mode: System")
	}
}

func isSystemPool(profile drift.Document) bool {
	return drift.Text(profile, "mode") == string(infrav1.NodePoolModeSystem)
}
