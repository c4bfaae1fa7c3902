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

// patchedFields foresees the stalls over fields that CAPZ drops without a word, or sends under a preview of its own.
func (s *survey) patchedFields() Check {
	const name = "The AKS API version that this provider uses has every patched field"
	// Nobody can edit a patch once CAPZ's webhooks have stopped, and the takeover must be able to go on.
	if !s.capzRuns() {
		return newCheck(name, nil, "")
	}
	var problems []string
	for i := range s.controlPlanes {
		cp := &s.controlPlanes[i]
		version := services.APIVersion(&cp.Spec.AzureManagedControlPlaneClassSpec)
		problems = append(problems, s.missingFields(cp, managedclusters.Overrides, asopatch.ValidateCluster, version, cp.Spec.ASOManagedClusterPatches)...)
		for j := range s.pools {
			if pool := &s.pools[j]; s.clusterOf(cp) != nil && s.clusterOf(pool) == s.clusterOf(cp) {
				problems = append(problems, s.missingFields(pool, agentpools.Overrides, asopatch.ValidatePool, version, pool.Spec.ASOManagedClustersAgentPoolPatches)...)
			}
		}
	}
	return newCheck(name, problems, "Correct each field or take it out of its patch. CAPZ has no armAPIVersion: "+
		"where a later version has the field, put it back with that version after the takeover")
}

// missingFields passes over a value that asks for nothing, which the provider leaves out of its requests.
func (s *survey) missingFields(object client.Object, body overrides.Body, validate func(string) error, version string, patches []string) (problems []string) {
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
