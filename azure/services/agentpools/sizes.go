package agentpools

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/asopatch"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// A scale-set pool has one vmSize and one count. A VirtualMachines pool has neither, but a list of sizes with their
// counts in its virtualMachinesProfile. This file knows both forms.

const (
	machinesProfile = "virtualMachinesProfile"
	// scaleField is that list's place as a record names it among the declared fields.
	scaleField = "/properties/" + machinesProfile + "/scale"
)

func hasSingleVMs(pool drift.Document) bool {
	return is(pool, "type", acs.AgentPoolTypeVirtualMachines)
}

func declaresSizes(pool drift.Document) bool { return drift.Get(pool, machinesProfile) != nil }

func propertiesOf(body drift.Document) drift.Document {
	properties, _ := drift.Get(body, "properties").(drift.Document)
	return properties
}

// sizeCounts reads a list of sizes. The previews of 2025 have a single autoscale profile where later versions have a list.
func sizeCounts(value any) []infrav1.PoolSize {
	entries, isList := value.([]any)
	if !isList {
		entries = []any{value}
	}
	var sizes []infrav1.PoolSize
	for _, entry := range entries {
		if object, ok := entry.(drift.Document); ok {
			count, _ := drift.Get(object, "count").(float64)
			sizes = append(sizes, infrav1.PoolSize{SKU: drift.Text(object, "size"), Count: int32(count)})
		}
	}
	return sizes
}

// ManualSizes returns the sizes of which a VirtualMachines pool has a set number, given its properties.
func ManualSizes(pool drift.Document) []infrav1.PoolSize {
	return sizeCounts(drift.Get(pool, machinesProfile, "scale", "manual"))
}

func autoscaledSizes(pool drift.Document) []infrav1.PoolSize {
	return sizeCounts(drift.Get(pool, machinesProfile, "scale", "autoscale"))
}

func total(sizes []infrav1.PoolSize) (count int32) {
	for _, size := range sizes {
		count += size.Count
	}
	return count
}

// VMSizes returns the VM sizes in the properties of a pool of either type, sorted and in lower case.
func VMSizes(pool drift.Document) []string {
	var names []string
	for _, size := range slices.Concat(ManualSizes(pool), autoscaledSizes(pool)) {
		names = append(names, strings.ToLower(size.SKU))
	}
	if size := drift.Text(pool, "vmSize"); size != "" && len(names) == 0 {
		return []string{strings.ToLower(size)}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Count returns how many nodes a pool of either type is meant to have, given its properties as Azure shows them.
// It is nil if they do not say.
func Count(pool drift.Document) *int32 {
	count, counted := drift.Get(pool, "count").(float64)
	existing := sizeCounts(drift.Get(pool, "virtualMachineNodesStatus"))
	switch manual := ManualSizes(pool); {
	case !hasSingleVMs(pool) && counted:
		return new(int32(count))
	case !hasSingleVMs(pool):
		return nil
	case strings.EqualFold(drift.Text(pool, "powerState", "code"), string(acs.CodeStopped)):
		return new(int32(0))
	case len(manual) > 0 && len(autoscaledSizes(pool)) == 0:
		return new(total(manual))
	case len(existing) > 0 || is(pool, "provisioningState", azure.Succeeded):
		return new(total(existing)) // Azure leaves the status out while there is no machine.
	}
	return nil
}

// Count returns how many nodes the pool is meant to have, or nil if Azure does not say.
func (o Observed) Count() *int32 { return Count(propertiesOf(o.Document)) }

// AutoscalerIsOn reports whether Azure shows the pool as one that the AKS autoscaler scales.
func (o Observed) AutoscalerIsOn() bool { return autoscales(o.Document) }

// MachineKind says what kind of machine a VM size is. AKS keeps each VirtualMachines pool to one kind.
func MachineKind(size string) string {
	kind := "an x86 size"
	if armSize.MatchString(size) {
		kind = "an Arm size"
	}
	if gpuSize.MatchString(size) {
		return kind + " with a GPU"
	}
	return kind + " without a GPU"
}

// armSize matches a p among the letters that follow the number of vCPUs.
var armSize = regexp.MustCompile(`(?i)^Standard_[a-z]+[\d-]+[a-z]*p`)

// kindOf returns the kind of a VirtualMachines pool's machines, or "" if its properties do not say.
func kindOf(pool drift.Document) string {
	if sizes := VMSizes(pool); hasSingleVMs(pool) && len(sizes) > 0 {
		return MachineKind(sizes[0])
	}
	return ""
}

// Overlay returns the properties that a spec sets through its type, patches and armProperties, as far as they can be
// read without a cluster. It lets admission tell a pool's type however that is declared.
func Overlay(spec *infrav1.AzureManagedMachinePoolClassSpec) drift.Document {
	body := drift.Document{"properties": drift.Document{"type": string(spec.Type)}}
	for _, patch := range spec.ASOManagedClustersAgentPoolPatches {
		if patched, err := asopatch.ApplyPool(body, []string{patch}, nil); err == nil {
			body = patched
		}
	}
	var overrides drift.Document
	if spec.ARMProperties != nil && json.Unmarshal(spec.ARMProperties.Raw, &overrides) == nil {
		body = drift.Merge(body, overrides)
	}
	return propertiesOf(body)
}

// declareSizes turns the vmSize and count of a VirtualMachines pool into its list of sizes, unless the user has written
// that list out. Azure shows neither on such a pool, and no recorded request has a value for either.
func declareSizes(pool Pool, properties drift.Document) error {
	additional := pool.Object.Spec.AdditionalSizes
	switch {
	case !hasSingleVMs(properties) && (len(additional) > 0 || declaresSizes(properties)):
		return azure.Stalled(infrav1.InvalidSpecReason,
			"The pool %s lists VM sizes, as only a pool whose spec.type is VirtualMachines can. Remove the list, or set that type",
			pool.Name())
	case !hasSingleVMs(properties):
		return nil
	case drift.Get(properties, "enableAutoScaling") == true:
		return azure.Stalled(infrav1.InvalidSpecReason,
			"The pool %s is of the type VirtualMachines, which cannot have spec.scaling. Remove spec.scaling", pool.Name())
	}
	size := drift.Text(properties, "vmSize")
	count, _ := drift.Get(properties, "count").(float64)
	without(properties, "vmSize", "count")

	replicas, manual := int32(count), ManualSizes(properties)
	switch {
	case len(autoscaledSizes(properties)) > 0:
	case len(manual) > 0 && total(manual) != replicas && !pool.ScaledByAnother():
		return azure.Stalled(infrav1.InvalidSpecReason,
			"The counts in the virtualMachinesProfile of the pool %s add up to %d, but its MachinePool's replicas are %d. "+
				"Change one to match the other",
			pool.Name(), total(manual), replicas)
	case len(manual) > 0:
	case total(additional) > replicas && !pool.ScaledByAnother():
		return azure.Stalled(infrav1.InvalidSpecReason,
			"The counts in spec.additionalSizes of the pool %s add up to %d, but its MachinePool's replicas, "+
				"which count the nodes of all sizes, are %d. "+
				"Raise the replicas, or lower the counts", pool.Name(), total(additional), replicas)
	default:
		entries := []any{drift.Document{"size": size, "count": float64(max(0, replicas-total(additional)))}}
		for _, other := range additional {
			if !pool.leavesOut(other) {
				entries = append(entries, drift.Document{"size": other.SKU, "count": float64(other.Count)})
			}
		}
		drift.Set(properties, entries, machinesProfile, "scale", "manual")
	}
	return nil
}

// checkType returns why a size or count cannot be sent: the pool is of the other type, and takes them in another form,
// or it would lose nodes that the spec does not mention.
func checkType(pool Pool, desired drift.Document, existing *acs.AgentPool, difference drift.Difference) error {
	isAbout := func(key string) bool { return difference.Is("properties", key) }
	aboutSize := slices.ContainsFunc([]string{"count", "enableAutoScaling", "minCount", "maxCount"}, isAbout) ||
		strings.HasPrefix(difference.Pointer, scaleField)
	actual := existing.Properties.Type
	if !aboutSize || actual == nil {
		return nil
	}
	if strings.EqualFold(string(*actual), string(acs.AgentPoolTypeVirtualMachines)) == hasSingleVMs(propertiesOf(desired)) {
		return checkStrandedSizes(pool, desired, existing)
	}
	return azure.Stalled(infrav1.ImmutableFieldReason,
		"The pool %s is of the type %s in Azure, and is not scaled while the spec says otherwise. "+
			"Set spec.type to %[2]s, or set replacementStrategy to BlueGreen, which replaces the pool",
		pool.Name(), *actual)
}

// checkSizesOfOthers returns an error if a VirtualMachines pool that someone else scales has other sizes than the spec.
// No write can correct that, since sizes can only be sent together with their counts.
func checkSizesOfOthers(pool Pool, initial, profile drift.Document) error {
	declared := VMSizes(propertiesOf(initial))
	hasManualSizes := declaresSizes(propertiesOf(initial)) && len(autoscaledSizes(propertiesOf(initial))) == 0
	if !hasManualSizes || !pool.ScaledByAnother() || !hasSingleVMs(profile) || slices.Equal(declared, VMSizes(profile)) {
		return nil
	}
	return azure.Stalled(infrav1.InvalidSpecReason,
		"The pool %s has the sizes %s and not %s, which are left alone while someone else scales it. "+
			"Declare the sizes that it has, or remove the annotation %s from its MachinePool",
		pool.Name(), strings.Join(VMSizes(profile), ", "), strings.Join(declared, ", "), clusterv1.ReplicasManagedByAnnotation)
}
