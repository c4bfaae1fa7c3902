package lookups

import (
	"context"
	"slices"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// regionVersions is the part of a region's list of Kubernetes versions that is read.
type regionVersions struct {
	Minors []struct {
		IsPreview    bool `json:"isPreview"`
		Capabilities struct {
			SupportPlan []acs.KubernetesSupportPlan `json:"supportPlan"`
		} `json:"capabilities"`
		Patches map[string]struct {
			Upgrades []string `json:"upgrades"`
		} `json:"patchVersions"`
	} `json:"values"`
}

type upgradeProfile struct {
	Properties struct {
		ControlPlane struct {
			Upgrades []struct {
				Version   string `json:"kubernetesVersion"`
				IsPreview bool   `json:"isPreview"`
			} `json:"upgrades"`
		} `json:"controlPlaneProfile"`
	} `json:"properties"`
}

// AvailableUpgrades returns the versions that a cluster can move to, oldest first and without previews. One read of the
// region's list serves all of a subscription's clusters that have the same version. If the list lacks that version, or
// the identity may not read it, the upgrade profile of one of those clusters serves them all.
func (r Reader) AvailableUpgrades(ctx context.Context, cluster services.Cluster, observed managedclusters.Observed) ([]string, error) {
	version := observed.Version()
	plan := ptr.Deref(observed.Resource.Properties.SupportPlan, acs.KubernetesSupportPlanKubernetesOfficial)
	about := cluster.Location() + " " + version + " " + string(plan)
	found, err := ask(ctx, r, question[regionVersions]{
		id:         managedclusters.RegionVersionsID(cluster),
		apiVersion: cluster.APIVersion(), about: about, shared: true,
		values: func(list regionVersions) []string { return list.upgrades(version, plan) },
	})
	if found != nil || err != nil {
		return found, err
	}
	return ask(ctx, r, question[upgradeProfile]{
		id: cluster.ID().Child("upgradeProfiles", "default"), apiVersion: cluster.APIVersion(), about: "profile " + about, shared: true,
		values: upgradeProfile.upgrades,
	})
}

// upgrades returns nil for a version that is not in the list, and an empty slice for the newest version.
func (list regionVersions) upgrades(from string, plan acs.KubernetesSupportPlan) []string {
	var candidates []string
	offered := map[string]bool{}
	for _, minor := range list.Minors {
		for version, patch := range minor.Patches {
			offered[version] = !minor.IsPreview && slices.Contains(minor.Capabilities.SupportPlan, plan)
			if version == from {
				candidates = append([]string{}, patch.Upgrades...)
			}
		}
	}
	return inOrder(slices.DeleteFunc(candidates, func(version string) bool { return !offered[version] }))
}

func (profile upgradeProfile) upgrades() []string {
	var found []string
	for _, upgrade := range profile.Properties.ControlPlane.Upgrades {
		if !upgrade.IsPreview {
			found = append(found, upgrade.Version)
		}
	}
	return inOrder(found)
}

func inOrder(found []string) []string {
	for i := range found {
		found[i] = versions.ForKubernetes(found[i])
	}
	slices.SortFunc(found, versions.Compare)
	return found
}
