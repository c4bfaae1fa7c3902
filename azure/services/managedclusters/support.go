package managedclusters

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// This file asks Azure which Kubernetes versions it supports. It does so only while an upgrade to another minor is due.

// listedUpgrades returns the versions that Azure offers a cluster, which is running the current one.
func listedUpgrades(ctx context.Context, c async.Client, cluster services.Cluster, current string) ([]string, error) {
	var profile acs.ManagedClusterUpgradeProfile
	query := azure.Query{ID: cluster.ID().Child("upgradeProfiles", "default"), APIVersion: cluster.APIVersion(), Revision: current}
	if err := readInto(ctx, c, query, &profile); err != nil || profile.Properties == nil || profile.Properties.ControlPlaneProfile == nil {
		return nil, err
	}
	var listed []string
	for _, upgrade := range profile.Properties.ControlPlaneProfile.Upgrades {
		if upgrade != nil && upgrade.KubernetesVersion != nil {
			listed = append(listed, *upgrade.KubernetesVersion)
		}
	}
	return listed, nil
}

// hasLostSupport reports whether a cluster runs a minor that its region no longer offers under its support plan.
func hasLostSupport(
	ctx context.Context, c async.Client, cluster services.Cluster, existing *acs.ManagedCluster, target string,
) (bool, error) {
	current := currentVersion(existing)
	plan := ptr.Deref(existing.Properties.SupportPlan, acs.KubernetesSupportPlanKubernetesOfficial)
	minors, err := regionMinors(ctx, c, cluster)
	if err == nil && len(minors) == 0 {
		// An identity that is limited to a resource group may not read the region's list. The cluster's own
		// often tells, since only a cluster that has lost support is offered a jump without long-term support.
		listed, err := listedUpgrades(ctx, c, cluster, current)
		isJump := func(version string) bool { return versions.MinorsAhead(version, current) > 1 }
		return plan != acs.KubernetesSupportPlanAKSLongTermSupport && (isJump(target) || slices.ContainsFunc(listed, isJump)), err
	}
	supports := func(minor *acs.KubernetesVersion) bool {
		isPlan := func(offered *acs.KubernetesSupportPlan) bool { return ptr.Deref(offered, "") == plan }
		return minor != nil && minor.Capabilities != nil && versions.Same(ptr.Deref(minor.Version, ""), current) &&
			slices.ContainsFunc(minor.Capabilities.SupportPlan, isPlan)
	}
	return err == nil && !slices.ContainsFunc(minors, supports), err
}

// regionMinors returns the minors that a cluster's region offers, or none if Azure does not show them.
func regionMinors(ctx context.Context, c async.Client, cluster services.Cluster) ([]*acs.KubernetesVersion, error) {
	var region acs.KubernetesVersionListResult
	err := readInto(ctx, c, azure.Query{ID: RegionVersionsID(cluster), APIVersion: cluster.APIVersion()}, &region)
	if azure.IsStalled(err) || azure.IsAbsent(err) {
		return nil, nil
	}
	return region.Values, err
}

// adviseOnSupport returns a remedy when Azure refuses an upgrade that may have had to include the pools. That can
// happen if the identity may not read which versions the region supports.
func adviseOnSupport(ctx context.Context, c async.Client, cluster services.Cluster, existing Observed, outcome error) error {
	refusal, refused := errors.AsType[*azure.ResponseError](outcome)
	if !refused || refusal.Status != http.StatusBadRequest || existing.Resource == nil {
		return nil
	}
	if versions.MinorsAhead(cluster.ControlPlane.Spec.Version, existing.Version()) != 1 || upgradeChannel(existing.Resource) != "" {
		return nil
	}
	if minors, err := regionMinors(ctx, c, cluster); err != nil || len(minors) > 0 {
		return err
	}
	return azure.Stalled(infrav1.RejectedByAzureReason,
		"If %s has lost support, AKS upgrades the cluster only together with its pools. "+
			"Give the identity the role Reader on the subscription, "+
			"whose list of versions shows that, and the pools are taken along", existing.Version())
}

// RegionVersionsID is the list of the Kubernetes versions in a cluster's region.
func RegionVersionsID(cluster services.Cluster) azure.ID {
	provider := cluster.ID().Subscription().Provider("Microsoft.ContainerService")
	return provider.Child("locations", cluster.Location()).Collection("kubernetesVersions")
}

func readInto(ctx context.Context, c async.Client, query azure.Query, answer json.Unmarshaler) error {
	body, err := c.ARM.Read(ctx, query, answer.UnmarshalJSON)
	if err != nil {
		return err
	}
	return answer.UnmarshalJSON(body)
}
