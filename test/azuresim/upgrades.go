package azuresim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
)

const (
	typeLocation       = "Microsoft.ContainerService/locations"
	typeUpgradeProfile = TypeManagedCluster + "/upgradeProfiles"
)

// listedPatches is how many of each minor's patches are listed as on offer. Older ones are accepted all the same.
const listedPatches = 3

// listed returns the versions that Azure lists, in no order that a client could rely on.
func (c catalogue) listed() (versions []string) {
	for _, minor := range slices.Sorted(maps.Keys(c.newest)) {
		for back := range min(listedPatches, c.newest[minor].Patch+1) {
			versions = append(versions, fmt.Sprintf("%s.%d", minor, c.newest[minor].Patch-back))
		}
	}
	return versions
}

func (c catalogue) upgradesFrom(version string) []string {
	from := parseVersion(version)
	return slices.DeleteFunc(c.listed(), func(text string) bool {
		to := parseVersion(text)
		return to.LTE(from) || to.Minor > from.Minor+1
	})
}

// listVersions serves a region's Kubernetes versions.
func (s *Server) listVersions() reply {
	minors := []any{}
	for _, minor := range slices.Sorted(maps.Keys(s.versions.newest)) {
		patches := object{}
		for _, version := range s.versions.listed() {
			if minorOf(version) == minor {
				patches[version] = object{"upgrades": s.versions.upgradesFrom(version)}
			}
		}
		minors = append(minors, object{
			"version": minor, "patchVersions": patches, "capabilities": object{"supportPlan": []string{"KubernetesOfficial", "AKSLongTermSupport"}},
		})
	}
	return reply{status: http.StatusOK, body: clone(object{"values": minors})}
}

func (s *Server) upgradeProfile(c *call) reply {
	version := currentVersion(s.find(c.parent).props(), clusterVersion)
	profile := object{"kubernetesVersion": version, "osType": "Linux", "upgrades": nil}
	for _, upgrade := range s.versions.upgradesFrom(version) {
		profile["upgrades"] = append(list(profile, "upgrades"), object{"kubernetesVersion": upgrade})
	}
	return reply{status: http.StatusOK, body: object{
		"id": aksSpelling(c.id), "name": c.name, "type": typeUpgradeProfile, "properties": object{"controlPlaneProfile": profile, "agentPoolProfiles": nil},
	}}
}
