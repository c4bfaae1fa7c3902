package agentpools

import (
	"fmt"
	"maps"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// Rules say how an agent pool is compared and updated. The defaults and the mutability of the spec's own fields come
// from fields.Pool.
var Rules = fields.Pool.AddTo(comparisonRules.With(managedclusters.PoolRequestRules))

// comparisonRules say when Azure has a declared value. For a property without a row in fields.Pool, they also say
// whether it is fixed, and what happens when it is no longer declared.
var comparisonRules = drift.Rules{
	"properties.orchestratorVersion": {AtLeast: "currentOrchestratorVersion"},

	// The count is not cleared when it is left to an autoscaler. An update carries the one that Azure has just shown.
	"properties.count":             {Subject: "size", Omit: true, When: countIsSet},
	"properties.enableAutoScaling": {Subject: "size"},
	"properties.minCount":          {Subject: "size", Keep: true, When: countMayVary, Contradicts: hasFixedCount},
	"properties.maxCount":          {Subject: "size", Keep: true, When: countMayVary, Contradicts: hasFixedCount},

	// Azure wants all sizes in each update, and either set counts or an autoscaler's bounds.
	"properties.virtualMachinesProfile":       {When: declaresSizes},
	"properties.virtualMachinesProfile.scale": {Whole: true},

	"properties.tags":       {Entries: true},
	"properties.nodeLabels": {Entries: true, ExactKeys: true},
	"properties.nodeTaints": {Elements: taintName, ExactKeys: true, Text: true},

	"properties.spotMaxPrice":      {When: isSpot},
	"properties.osDiskSizeGB":      {ZeroIsUnset: true},
	"properties.availabilityZones": {ZeroIsUnset: true},
	"properties.maxPods":           {ZeroIsUnset: true},

	// Only armProperties and patches can set these.
	"properties.upgradeSettings.nodeSoakDurationInMinutes": {Reset: 0.0},
	"properties.scaleSetEvictionPolicy":                    {Fixed: true, Implied: "Delete", When: isSpot},
	"properties.hostGroupID":                               {Fixed: true},
	"properties.capacityReservationGroupID":                {Fixed: true},
	"properties.proximityPlacementGroupID":                 {Fixed: true},
}

// Rules returns the rules as they apply to this pool.
func (p Pool) Rules() drift.Rules {
	spec := &p.Object.Spec
	rules := Overrides.RulesFor(spec.ARMOverrides)
	// Every field is matched against every rule, so these are added only for a pool that may tune its nodes.
	hasFreeForm := spec.ARMProperties != nil || len(spec.ASOManagedClustersAgentPoolPatches) > 0
	if spec.KubeletConfig != nil || spec.LinuxOSConfig != nil || hasFreeForm {
		shared := rules
		rules = maps.Clone(nodeDefaults)
		maps.Copy(rules, shared)
	}
	if spec.OSType != infrav1.OSTypeWindows {
		return rules
	}
	rules = maps.Clone(rules)
	for _, field := range fields.Pool {
		// An osSKU that only armProperties or a patch sets is sent, and left for Azure to judge.
		if field.Mutability != fields.FixedOnWindows || field.ARM == osSKUPath && spec.OSSKU == "" {
			continue
		}
		rule := rules[field.ARM]
		rule.Fixed, rule.Reset = true, nil
		rules[field.ARM] = rule
	}
	return rules
}

func countIsSet(pool drift.Document) bool   { return drift.Get(pool, "enableAutoScaling") != true }
func countMayVary(pool drift.Document) bool { return drift.Get(pool, "enableAutoScaling") != false }

func hasFixedCount(r drift.Request) bool { return !autoscales(r.Body) }

// isSpot reports whether a pool uses Spot VMs. Azure drops the price and the eviction policy of any other pool.
func isSpot(pool drift.Document) bool {
	return strings.EqualFold(drift.Text(pool, "scaleSetPriority"), "Spot")
}

// taintName returns "key:Effect", which identifies a taint, since a node has one value for each such pair.
func taintName(taint any) string {
	text := fmt.Sprint(taint)
	pair, effect, _ := strings.Cut(text, ":")
	key, _, _ := strings.Cut(pair, "=")
	return key + ":" + effect
}
