package agentpools

import (
	"cmp"
	"maps"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v6"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/overrides"
)

// Overrides says what armProperties can set on a pool.
var Overrides = overrides.Body{
	Rules: Rules,
	Top:   []string{"properties"},
	Model: func() any { return &acs.AgentPool{} },
	Owned: map[string]string{
		"name":                           "set spec.name",
		"properties.name":                "set spec.name",
		"properties.count":               "set the MachinePool's replicas",
		"properties.orchestratorVersion": "set the MachinePool's version",
		"properties.mode":                "set spec.mode",
		"properties.vmSize":              "set spec.sku",
		"properties.osType":              "set spec.osType",
		"properties.enableAutoScaling":   "set spec.scaling",
		"properties.minCount":            "set spec.scaling",
		"properties.maxCount":            "set spec.scaling",
		"properties.powerState":          "set the control plane's spec.powerState, or scale the pool to 0",
	},
}

// rulesOf returns the rules as they apply to one pool.
func rulesOf(pool Pool) drift.Rules {
	spec := &pool.Object.Spec
	rules := Overrides.RulesFor(spec.ARMOverrides)
	// AKS moves a pool between Linux distributions, but not between releases of Windows.
	if spec.OSType == infrav1.OSTypeWindows && spec.OSSKU != "" {
		rules = maps.Clone(rules)
		rule := rules["properties.osSKU"]
		rule.Fixed = true
		rules["properties.osSKU"] = rule
	}
	return rules
}

func (p Pool) apiVersion(cluster services.Cluster) string {
	return cmp.Or(p.Object.Spec.ARMAPIVersion, cluster.APIVersion())
}
