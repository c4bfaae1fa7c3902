package agentpools

import (
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// AKS deletes the nodes of a size that an update of a VirtualMachines pool leaves out. One mistyped sku must not do
// that, so a size that has nodes is as fixed as a scale set's. It goes in place only if the spec gives it the count 0.

// DeclaredSizes returns the sizes that a spec names for a VirtualMachines pool, and those of them that may have nodes.
func DeclaredSizes(spec *infrav1.AzureManagedMachinePoolClassSpec) (named, inUse []string) {
	sizes := slices.Clone(spec.AdditionalSizes)
	overlay := Overlay(spec)
	sizes = append(sizes, ManualSizes(overlay)...)
	for _, size := range autoscaledSizes(overlay) {
		sizes = append(sizes, infrav1.PoolSize{SKU: size.SKU, Count: 1})
	}
	if !WritesSizesOut(overlay) && spec.SKU != "" {
		sizes = append(sizes, infrav1.PoolSize{SKU: spec.SKU, Count: 1})
	}
	for _, size := range sizes {
		named = append(named, size.SKU)
		if size.Count > 0 {
			inUse = append(inUse, size.SKU)
		}
	}
	return named, inUse
}

// WritesSizesOut reports whether an Overlay has the list of sizes, which then takes the place of spec.sku.
func WritesSizesOut(overlay drift.Document) bool {
	return len(ManualSizes(overlay))+len(autoscaledSizes(overlay)) > 0
}

// HasSize looks for a size in any letter case.
func HasSize(sizes []string, size string) bool {
	return slices.ContainsFunc(sizes, func(other string) bool { return strings.EqualFold(other, size) })
}

// strandedSizes returns the sizes of which a VirtualMachines pool has nodes in Azure, and which its spec does not name.
func strandedSizes(pool Pool, desired, profile drift.Document) (stranded []string) {
	spec := &pool.Object.Spec.AzureManagedMachinePoolClassSpec
	if !hasSingleVMs(profile) || !hasSingleVMs(propertiesOf(desired)) {
		return nil
	}
	named, _ := DeclaredSizes(spec)
	named = append(named, VMSizes(propertiesOf(desired))...) // A patch may have set vmSize.
	present := ManualSizes(profile)
	if len(present) == 0 {
		present = sizeCounts(drift.Get(profile, "virtualMachineNodesStatus"))
	}
	// The status still has the nodes of a size that an update has just taken out. Not every API version shows the autoscaled sizes.
	shown := VMSizes(profile)
	for _, size := range present {
		if size.Count > 0 && !HasSize(named, size.SKU) && (len(shown) == 0 || HasSize(shown, size.SKU)) {
			stranded = append(stranded, size.SKU)
		}
	}
	return stranded
}

// checkStrandedSizes returns why the list of sizes cannot be sent.
func checkStrandedSizes(pool Pool, desired drift.Document, existing *acs.AgentPool) error {
	var profile drift.Document
	if err := drift.Convert(existing.Properties, &profile); err != nil {
		return err
	}
	stranded := strandedSizes(pool, desired, profile)
	if len(stranded) == 0 {
		return nil
	}
	return azure.Stalled(infrav1.ImmutableFieldReason,
		"The pool %s has nodes of the size %s, which the spec does not name, so its sizes and counts are left alone. Declare what it has, "+
			"or have those nodes deleted by listing their size in spec.additionalSizes with the count 0",
		pool.Name(), strings.Join(stranded, ", "))
}

// leavesOut reports whether an additional size is left out of requests. Azure's recorded clients remove a size in that
// way, and not with a count of 0. A size that Azure already lists without nodes stays, since removing it would cost a
// write.
func (p Pool) leavesOut(size infrav1.PoolSize) bool {
	return size.Count == 0 && !slices.ContainsFunc(ManualSizes(p.inAzure()), func(have infrav1.PoolSize) bool {
		return have.Count == 0 && strings.EqualFold(have.SKU, size.SKU)
	})
}
