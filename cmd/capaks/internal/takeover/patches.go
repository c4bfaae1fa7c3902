package takeover

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/asopatch"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/overrides"
)

// patchedFields checks that the ASO patches name only fields that our AKS API version has. CAPZ silently drops other fields, or
// sends them under a preview version, but this provider would stall on them.
func (s *snapshot) patchedFields() Check {
	const name = "The AKS API version that this provider uses has every patched field"
	// Once CAPZ's webhooks have stopped, nobody can edit a patch, so this check would block the takeover for good.
	if !s.capzRuns() {
		return newCheck(name, nil, "")
	}
	var problems []string
	for i := range s.controlPlanes {
		cp := &s.controlPlanes[i]
		version := services.APIVersion(&cp.Spec.AzureManagedControlPlaneClassSpec)
		patches := cp.Spec.ASOManagedClusterPatches
		problems = append(problems, s.missingFields(cp, managedclusters.Overrides, asopatch.ValidateCluster, version, patches)...)
		cluster := s.clusterOf(cp)
		for j := range s.pools {
			pool := &s.pools[j]
			if cluster != nil && s.clusterOf(pool) == cluster {
				patches := pool.Spec.ASOManagedClustersAgentPoolPatches
				problems = append(problems, s.missingFields(pool, agentpools.Overrides, asopatch.ValidatePool, version, patches)...)
			}
		}
	}
	return newCheck(name, problems, "Correct each field or take it out of its patch. CAPZ has no armAPIVersion: "+
		"where a later version has the field, put it back with that version after the takeover")
}

// missingFields lists the patched fields that an API version lacks. It ignores a blank value, which the provider leaves out of its
// requests.
func (s *snapshot) missingFields(
	object client.Object, body overrides.Body, validate func(string) error, version string, patches []string,
) (problems []string) {
	spec := field.NewPath("spec")
	for i, patch := range patches {
		if err := validate(patch); errors.Is(err, asopatch.ErrUnknownField) {
			problems = append(problems, fmt.Sprintf("%s: %s: %v", s.name(object), spec.Child(body.PatchesField).Index(i), err))
		}
	}
	for _, violation := range body.Violations(spec, version, patches, infrav1.ARMOverrides{}) {
		if !violation.Blank && !violation.Uncertain {
			problems = append(problems, fmt.Sprintf("%s: %s: %s: %s", s.name(object), violation.Source, violation.Within, violation.Detail()))
		}
	}
	return problems
}
