package agentpools

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// AKSTagPrefix starts the tags that AKS sets itself, and AKSLabelPrefix the node labels and taints that it reserves.
const (
	AKSTagPrefix   = "aks-managed-"
	AKSLabelPrefix = "kubernetes.azure.com"
)

// predecessor is the old pool during a replacement. It is read from Azure on every reconcile, so a restart loses
// nothing.
type predecessor struct {
	properties drift.Document
	record     async.Record
}

// notSettings lists the properties that a replacement does not carry over. Most describe the old pool's state and not
// its configuration. A snapshot in creationData would tie the new pool to an old image and VM family, and only the spec
// decides the type and the sizes.
var notSettings = []string{
	"name", "count", "powerState", "nodeImageVersion", "creationData", "type", "vmSize", machinesProfile, "localDNSProfile.state",
}

var (
	gpuSize = regexp.MustCompile(`(?i)^Standard_N`)
	// partitionedGPUSize matches the sizes whose GPUs can be split, as gpuInstanceProfile asks.
	partitionedGPUSize = regexp.MustCompile(`(?i)^Standard_(N.*_(A100|H100|H200)_|ND96asr_)`)
)

// carryOver adds the old pool's undeclared settings to the body that creates its replacement. They do not count as
// declared, so they are neither compared nor cleared later.
func (p Pool) carryOver(body, desired drift.Document) {
	if p.predecessor == nil {
		return
	}
	rules := p.Rules()
	old := p.predecessor.properties
	carried := p.predecessor.settings(rules, desired)
	own, _ := body["properties"].(drift.Document)
	maps.DeleteFunc(own, func(key string, value any) bool {
		return isZero(value) && rules.At([]string{"properties", key}).ZeroIsUnset
	})
	// The control plane's subnet is only a default, which the old pool may never have had.
	if !declares(rules, desired, "properties.vnetSubnetID") && !slices.Contains(p.predecessor.record.Fixed, "properties.vnetSubnetID") {
		delete(own, "vnetSubnetID")
	}
	dropContradictions(carried, old, drift.Merge(carried, own))
	merged := drift.Merge(carried, own)

	taints, _ := drift.Get(own, "nodeTaints").([]any)
	others, _ := drift.Get(carried, "nodeTaints").([]any)
	for _, taint := range others {
		if !slices.ContainsFunc(taints, func(declared any) bool { return taintName(declared) == taintName(taint) }) {
			taints = append(slices.Clip(taints), taint)
		}
	}
	drift.Set(merged, taints, "nodeTaints")
	dropEmpty(rules, merged, "properties")
	body["properties"] = merged
}

// settings returns the old pool's properties without those that Azure or the controller sets, and those that the spec has dropped.
func (p predecessor) settings(rules drift.Rules, desired drift.Document) drift.Document {
	comparison := drift.Compare(rules, desired, drift.Document{"properties": p.properties}, p.record.Fields)
	body := comparison.Update(slices.DeleteFunc(comparison.Differences, func(d drift.Difference) bool { return !d.Removed }))
	for _, path := range p.record.Fixed {
		drift.Delete(body, strings.Split(path, ".")...)
	}
	settings, _ := body["properties"].(drift.Document)
	// Without a version the new pool would get the control plane's, which is an upgrade that nobody asked for.
	requested, running := drift.Text(settings, "orchestratorVersion"), drift.Text(settings, "currentOrchestratorVersion")
	settings["orchestratorVersion"] = versions.NoDowngrade(requested, running)
	maps.DeleteFunc(settings, func(key string, _ any) bool { return rules.At([]string{"properties", key}).ReadOnly })
	without(settings, notSettings...)

	tags, _ := settings["tags"].(drift.Document)
	maps.DeleteFunc(tags, func(key string, _ any) bool {
		return services.IsReservedTag(key) || strings.HasPrefix(strings.ToLower(key), AKSTagPrefix)
	})
	labels, _ := settings["nodeLabels"].(drift.Document)
	maps.DeleteFunc(labels, func(key string, _ any) bool { return isSetByAKS(key) })
	withoutTaints(settings, isSetByAKS)
	return settings
}

// isSetByAKS reports whether a label or taint is of the kind that AKS adds by itself, and refuses from others.
func isSetByAKS(key string) bool {
	return strings.HasPrefix(key, AKSLabelPrefix+"/") || strings.HasPrefix(key, "kubernetes.io/")
}

// dropContradictions removes the carried settings that Azure would refuse in the next pool. It keeps those that protect
// the nodes, such as Secure Boot or a dedicated host, because a refusal is better than a pool that silently lacks them.
func dropContradictions(carried, old, next drift.Document) {
	oldSizes, sizes := VMSizes(old), VMSizes(next)
	loses := func(feature *regexp.Regexp) bool {
		lacks := func(size string) bool { return !feature.MatchString(size) }
		return slices.ContainsFunc(oldSizes, feature.MatchString) && slices.ContainsFunc(sizes, lacks)
	}
	ephemeral := is(next, "osDiskType", acs.OSDiskTypeEphemeral)
	maxPods, _ := next["maxPods"].(float64)
	system := is(next, "mode", acs.AgentPoolModeSystem)
	for _, conflict := range []struct {
		applies bool
		paths   []string
	}{
		{next["enableAutoScaling"] != true, []string{"minCount", "maxCount"}},
		{!isSpot(next), []string{"scaleSetEvictionPolicy", "spotMaxPrice"}},
		{isSpot(next) && !isSpot(old), []string{"upgradeSettings.maxUnavailable", "capacityReservationGroupID"}},
		{isSpot(next), []string{"upgradeSettings.maxSurge"}},
		// An ephemeral disk has to fit on the VM's local one, and cannot be deallocated.
		{ephemeral && (!is(old, "osDiskType", acs.OSDiskTypeEphemeral) || !slices.Equal(oldSizes, sizes)), []string{"osDiskSizeGB"}},
		{ephemeral, []string{"scaleSetEvictionPolicy"}},
		{!ephemeral, []string{"enableOSDiskFullCaching"}},
		{loses(gpuSize), []string{"gpuProfile", "gpuInstanceProfile"}},
		{loses(partitionedGPUSize), []string{"gpuInstanceProfile"}},
		// A proximity placement group lies in one data centre.
		{len(zonesOf(next)) > 0 && !slices.Equal(zonesOf(old), zonesOf(next)), []string{"proximityPlacementGroupID"}},
		{next["enableNodePublicIP"] != true, []string{"nodePublicIPPrefixID", "networkProfile.nodePublicIPTags", "networkProfile.nodePublicIPPrefixIDs"}},
		{drift.Text(next, "podSubnetID") == "", []string{"podIPAllocationMode"}},
		{drift.Get(next, "kubeletConfig", "failSwapOn") != false, []string{"linuxOSConfig.swapFileSizeMB"}},
		{!is(next, "mode", "Gateway"), []string{"gatewayProfile"}},
		{system && maxPods < 30, []string{"maxPods"}},
	} {
		if conflict.applies {
			without(carried, conflict.paths...)
		}
	}
	if system && !is(old, "mode", acs.AgentPoolModeSystem) {
		withoutTaints(carried, func(taint string) bool {
			return !strings.HasPrefix(taintName(taint), "CriticalAddonsOnly:") && !strings.HasSuffix(taint, ":PreferNoSchedule")
		})
	}
}

func zonesOf(pool drift.Document) []string {
	var zones []string
	_ = drift.Convert(pool["availabilityZones"], &zones) // Azure refuses anything but a list of strings.
	slices.Sort(zones)
	return zones
}

func without(pool drift.Document, paths ...string) {
	for _, path := range paths {
		drift.Delete(pool, strings.Split(path, ".")...)
	}
}

func withoutTaints(pool drift.Document, unwanted func(taint string) bool) {
	for _, key := range []string{"nodeTaints", "nodeInitializationTaints"} {
		if taints, ok := pool[key].([]any); ok {
			pool[key] = slices.DeleteFunc(taints, func(taint any) bool {
				text, _ := taint.(string)
				return unwanted(text)
			})
		}
	}
}

// dropEmpty removes empty values, since Azure refuses an empty resource ID. An empty string in armProperties therefore
// keeps a setting from being carried over. The entries of a free-form map may be empty, and stay.
func dropEmpty(rules drift.Rules, object drift.Document, above ...string) {
	for key, value := range object {
		at := append(slices.Clip(above), key)
		nested, isObject := value.(drift.Document)
		if isObject && !rules.At(at).Entries {
			dropEmpty(rules, nested, at...)
		}
		if list, isList := value.([]any); value == nil || value == "" || isObject && len(nested) == 0 || isList && len(list) == 0 {
			delete(object, key)
		}
	}
}
