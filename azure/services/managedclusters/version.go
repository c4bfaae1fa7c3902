package managedclusters

import (
	"context"
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// MaxSkew is how many minor versions a pool may be behind the control plane.
const MaxSkew = 3

// checkUpgrade explains a version that Azure would refuse, so that the other changes can go ahead without it.
func checkUpgrade(ctx context.Context, c async.Client, cluster services.Cluster, existing *acs.ManagedCluster, target string) error {
	if err := checkSkippedMinors(ctx, c, cluster, currentVersion(existing), target); err != nil {
		return err
	}
	along, err := TakesPoolsAlong(ctx, c, cluster, existing, target)
	if err != nil {
		return err
	}
	for _, pool := range poolsOf(existing) {
		if versions.MinorsAhead(target, PoolVersion(pool)) > MaxSkew && (!along || !canGoAlong(pool)) {
			return azure.Stalled(infrav1.VersionSkewReason,
				"spec.version %s would leave the pool %s, at %s, more than %d minor versions behind. %s",
				target, *pool.Name, PoolVersion(pool), MaxSkew, skewRemedy(existing, pool))
		}
	}
	return nil
}

func skewRemedy(existing *acs.ManagedCluster, pool *acs.ManagedClusterAgentPoolProfile) string {
	if versions.MinorsAhead(currentVersion(existing), PoolVersion(pool)) > 0 {
		return "Upgrade its MachinePool first"
	}
	return "AKS does not upgrade a Spot pool or a stopped pool with its cluster. Delete its MachinePool, and add it again after the upgrade"
}

// checkSkippedMinors refuses to skip a minor version unless Azure offers that upgrade. It does so for a version that
// has lost support, and within long-term support.
func checkSkippedMinors(ctx context.Context, c async.Client, cluster services.Cluster, current, target string) error {
	if versions.MinorsAhead(target, current) <= 1 {
		return nil
	}
	listed, err := listedUpgrades(ctx, c, cluster, current)
	if err != nil || slices.ContainsFunc(listed, func(version string) bool { return versions.MinorsAhead(version, target) == 0 }) {
		return err
	}
	remedy := "Set spec.version to the next minor first"
	if len(listed) > 0 {
		remedy = "Set spec.version to a version that it " +
			"offers first, such as " + versions.ForKubernetes(slices.MaxFunc(listed, versions.Compare))
	}
	return azure.Stalled(infrav1.VersionSkewReason,
		"spec.version %s skips a minor version, and AKS does not offer that upgrade from %s. %s", target, current, remedy)
}

// TakesPoolsAlong reports whether Azure upgrades a cluster to a version only together with its pools. That is so under an
// upgrade channel, and on the way out of a version that has lost support.
func TakesPoolsAlong(
	ctx context.Context, c async.Client, cluster services.Cluster, existing *acs.ManagedCluster, target string,
) (bool, error) {
	if upgradeChannel(existing) != "" {
		return true, nil
	}
	if versions.MinorsAhead(target, currentVersion(existing)) < 1 {
		return false, nil
	}
	return hasLostSupport(ctx, c, cluster, existing, target)
}

// canGoAlong reports whether Azure can upgrade a pool in its cluster's request. Any other pool follows its MachinePool
// afterwards.
func canGoAlong(pool *acs.ManagedClusterAgentPoolProfile) bool {
	return !strings.EqualFold(string(ptr.Deref(pool.ScaleSetPriority, "")), string(acs.ScaleSetPrioritySpot)) && !IsStopped(pool.PowerState)
}

// prepareVersion keeps an update from asking for a downgrade, and lists the pools where they must be upgraded too.
func prepareVersion(ctx context.Context, c async.Client, cluster services.Cluster, existing Observed, body drift.Document) error {
	current := existing.Version()
	target := versions.NoDowngrade(drift.Text(body, "properties", "kubernetesVersion"), current)
	drift.Set(body, target, "properties", "kubernetesVersion")
	if versions.Reaches(current, target) {
		return nil
	}
	if along, err := TakesPoolsAlong(ctx, c, cluster, existing.Resource, target); !along {
		return err
	}
	var profiles []any
	for _, pool := range existing.Pools() {
		unchanged := drift.Compare(PoolRequestRules, nil, drift.Document{"properties": existing.Profile(*pool.Name)}, nil)
		profile, _ := unchanged.Request(nil, nil)["properties"].(drift.Document)
		profile["orchestratorVersion"] = PoolVersion(pool)
		if canGoAlong(pool) {
			profile["orchestratorVersion"] = target
		}
		profiles = append(profiles, profile)
	}
	if len(profiles) > 0 {
		drift.Set(body, profiles, "properties", "agentPoolProfiles")
	}
	return nil
}
