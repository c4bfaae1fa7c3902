package webhooks

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
)

// maxPoolSizes is how many VM sizes AKS allows in a VirtualMachines pool.
const maxPoolSizes = 5

// poolType returns a pool's type, whether it comes from spec.type, a patch or armProperties.
func poolType(spec *infrav1.AzureManagedMachinePoolClassSpec) string {
	return cmp.Or(drift.Text(agentpools.Overlay(spec), "type"), string(infrav1.PoolTypeScaleSets))
}

func hasSingleVMs(spec *infrav1.AzureManagedMachinePoolClassSpec) bool {
	return strings.EqualFold(poolType(spec), string(infrav1.PoolTypeVirtualMachines))
}

// checkPoolSizes checks what only a VirtualMachines pool can have, and what it cannot.
func checkPoolSizes(path *field.Path, spec *infrav1.AzureManagedMachinePoolClassSpec) field.ErrorList {
	var f findings
	f.poolSizes(path, spec)
	return f.list
}

func (f *findings) poolSizes(path *field.Path, spec *infrav1.AzureManagedMachinePoolClassSpec) {
	sizesPath := path.Child("additionalSizes")
	if !hasSingleVMs(spec) {
		if len(spec.AdditionalSizes) > 0 {
			f.invalid(sizesPath, field.OmitValueType{}, "is allowed only when type is VirtualMachines")
		}
		return
	}
	overlay := agentpools.Overlay(spec)
	if spec.Scaling != nil {
		f.invalid(path.Child("scaling"), field.OmitValueType{},
			"is not allowed when type is VirtualMachines: remove it. To autoscale such a pool, set armAPIVersion "+
				"to 2026-05-01 or later, and properties.virtualMachinesProfile.scale.autoscale in armProperties")
	}
	if spec.ScaleDownMode != "" && spec.ScaleDownMode != infrav1.ScaleDownModeDelete {
		f.invalid(path.Child("scaleDownMode"), spec.ScaleDownMode,
			"must be Delete when type is VirtualMachines, since AKS does not say which machines of such a pool are deallocated")
	}
	if drift.Text(overlay, "creationData", "sourceResourceId") != "" {
		f.invalid(path.Child("type"), infrav1.PoolTypeVirtualMachines,
			"cannot be made from a snapshot: remove creationData from armProperties and the patches")
	}
	if written := agentpools.VMSizes(overlay); agentpools.WritesSizesOut(overlay) {
		if slices.ContainsFunc(spec.AdditionalSizes, func(size infrav1.PoolSize) bool { return size.Count > 0 }) {
			f.invalid(sizesPath, field.OmitValueType{},
				"can hold only counts of 0 beside a virtualMachinesProfile in armProperties or a patch: list the sizes in one place")
		}
		if len(written) > maxPoolSizes {
			f.invalid(path.Child("type"), infrav1.PoolTypeVirtualMachines,
				"allows %d VM sizes, and the virtualMachinesProfile has %d", maxPoolSizes, len(written))
		}
		isOtherKind := func(size string) bool { return agentpools.MachineKind(size) != agentpools.MachineKind(written[0]) }
		if i := slices.IndexFunc(written, isOtherKind); i >= 0 {
			f.invalid(path.Child("type"), infrav1.PoolTypeVirtualMachines,
				"cannot mix %s and %s in its virtualMachinesProfile: give each kind of machine a pool of its own", written[0], written[i])
		}
		return
	}

	first, seen := spec.SKU, map[string]bool{strings.ToLower(spec.SKU): true}
	for i, size := range spec.AdditionalSizes {
		first = cmp.Or(first, size.SKU) // A template may leave its sku to a patch.
		switch path := sizesPath.Index(i).Child("sku"); {
		case seen[strings.ToLower(size.SKU)]:
			f.invalid(path, size.SKU, "must differ from sku and from the other additionalSizes")
		case agentpools.MachineKind(size.SKU) != agentpools.MachineKind(first):
			f.invalid(path, size.SKU,
				"must be %s, as %s is: give other kinds of machine a pool of their own", agentpools.MachineKind(first), first)
		}
		seen[strings.ToLower(size.SKU)] = true
	}
}

// fixedSizes refuses a change of a pool's type, a change of a scale set's VM size, and an edit that would delete the
// nodes of some size without saying so.
func (f *findings) fixedSizes(path *field.Path, was, spec *infrav1.AzureManagedMachinePoolClassSpec) {
	if !strings.EqualFold(poolType(was), poolType(spec)) {
		f.changed(path.Child("type"), poolType(was), poolType(spec))
	}
	if !hasSingleVMs(was) || !hasSingleVMs(spec) {
		f.immutable(path.Child("sku"), was.SKU, spec.SKU)
		return
	}
	had, inUse := agentpools.DeclaredSizes(was)
	named, _ := agentpools.DeclaredSizes(spec)
	if len(had) > 0 && len(named) > 0 && agentpools.MachineKind(had[0]) != agentpools.MachineKind(named[len(named)-1]) {
		f.invalid(path.Child("sku"), named[len(named)-1], "must stay %s", agentpools.MachineKind(had[0]))
		return
	}
	for _, size := range inUse {
		name := "additionalSizes"
		if strings.EqualFold(size, was.SKU) {
			name = "sku"
		}
		if !agentpools.HasSize(named, size) {
			f.invalid(path.Child(name), field.OmitValueType{},
				"the pool may have nodes of the size %s. To have them deleted, list that size in additionalSizes with count: 0. "+
					"It cannot simply be left out", size)
		}
	}
}
