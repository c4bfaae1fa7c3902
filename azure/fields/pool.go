package fields

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// DefaultWindowsOSSKU is the osSKU that AKS gives a Windows pool that names none.
const DefaultWindowsOSSKU = "Windows2022"

// DefaultPoolType is the type that a new pool is given if it names none.
const DefaultPoolType = "VirtualMachineScaleSets"

// onDemandPrice is the spotMaxPrice that allows up to the price of a regular VM.
const onDemandPrice = -1

type poolSpec = infrav1.AzureManagedMachinePoolSpec

// Pool describes the fields of an AzureManagedMachinePool. The ARM paths are those of an agent pool's body.
var Pool = Table[poolSpec]{
	// These fields can change at any time.
	{Spec: "mode", ARM: "properties.mode"},
	{Spec: "nodeLabels", ARM: "properties.nodeLabels", CustomImport: true},
	{Spec: "additionalTags", ARM: "properties.tags", CustomImport: true},
	{
		Spec: "scaleDownMode", ARM: "properties.scaleDownMode", Default: infrav1.ScaleDownModeDelete, HidesDefault: true, OnRemoval: Reset,
		SpecDefault: defaultTo(infrav1.ScaleDownModeDelete, func(s *poolSpec) *string { return &s.ScaleDownMode }),
	},
	{Spec: "upgradeSettings.maxSurge", ARM: "properties.upgradeSettings.maxSurge", Default: "10%", OnRemoval: Reset, CustomRequest: true},
	{Spec: "upgradeSettings.drainTimeoutInMinutes", ARM: "properties.upgradeSettings.drainTimeoutInMinutes", Default: 30.0, OnRemoval: Reset},

	// These two say which pool it is.
	{
		Spec: "name", ARM: "properties.name", Mutability: Immutable, CustomRequest: true,
		Compare: exactly(func(s *poolSpec) string { return s.Name }),
	},
	{
		Spec: "osType", ARM: "properties.osType", Mutability: Permanent,
		Compare:     exactly(func(s *poolSpec) infrav1.OSType { return s.OSType }),
		SpecDefault: defaultTo(infrav1.OSTypeLinux, func(s *poolSpec) *infrav1.OSType { return &s.OSType }),
	},

	// Admission has its own check for these two, since a patch can set the type and a VirtualMachines pool can change its sizes.
	{Spec: "type", ARM: "properties.type", Mutability: Fixed, CustomImport: true},
	{Spec: "sku", ARM: "properties.vmSize", Mutability: Fixed},

	// These fields change only when the pool is replaced.
	{
		Spec: "osDiskSizeGB", ARM: "properties.osDiskSizeGB", Mutability: Fixed,
		Compare: exactly(func(s *poolSpec) *int32 { return s.OSDiskSizeGB }),
	},
	{
		Spec: "osDiskType", ARM: "properties.osDiskType", Mutability: Fixed, CustomRequest: true,
		Compare:     exactly(func(s *poolSpec) string { return s.OSDiskType }),
		SpecDefault: defaultTo(infrav1.OSDiskTypeManaged, func(s *poolSpec) *string { return &s.OSDiskType }),
	},
	{
		Spec: "maxPods", ARM: "properties.maxPods", Mutability: Fixed,
		Compare: exactly(func(s *poolSpec) *int32 { return s.MaxPods }),
	},
	{
		Spec: "scaleSetPriority", ARM: "properties.scaleSetPriority", Mutability: Fixed,
		Default: infrav1.ScaleSetPriorityRegular, HidesDefault: true,
		Compare: exactly(func(s *poolSpec) string { return s.ScaleSetPriority }),
	},
	{
		Spec: "enableUltraSSD", ARM: "properties.enableUltraSSD", Mutability: Fixed,
		Compare: exactly(func(s *poolSpec) *bool { return s.EnableUltraSSD }),
	},
	{
		Spec: "enableNodePublicIP", ARM: "properties.enableNodePublicIP", Mutability: Fixed,
		Compare: exactly(func(s *poolSpec) *bool { return s.EnableNodePublicIP }),
	},
	{
		Spec: "kubeletConfig", ARM: "properties.kubeletConfig", Mutability: Fixed, CustomRequest: true, CustomImport: true,
		Compare: exactly(func(s *poolSpec) *infrav1.KubeletConfig { return s.KubeletConfig }),
	},
	{
		Spec: "kubeletDiskType", ARM: "properties.kubeletDiskType", Mutability: Fixed, Default: "OS",
		Compare: exactly(func(s *poolSpec) string { return s.KubeletDiskType }),
	},
	{
		Spec: "linuxOSConfig", ARM: "properties.linuxOSConfig", Mutability: Fixed, CustomRequest: true, CustomImport: true,
		Compare: exactly(func(s *poolSpec) *infrav1.LinuxOSConfig { return s.LinuxOSConfig }),
	},
	{
		Spec: "nodePublicIPPrefixID", ARM: "properties.nodePublicIPPrefixID", Mutability: Fixed,
		Compare: ignoringCase(func(s *poolSpec) string { return s.NodePublicIPPrefixID }),
	},
	{
		Spec: "availabilityZones", ARM: "properties.availabilityZones", Mutability: Fixed,
		Compare: using(sameSet, func(s *poolSpec) []string { return s.AvailabilityZones }),
	},
	{
		Spec: "subnetName", ARM: "properties.vnetSubnetID", Mutability: Fixed, CustomRequest: true, CustomImport: true,
		Compare: ignoringCase(func(s *poolSpec) string { return s.SubnetName }).when(bothNameASubnet),
	},
	{
		Spec: "podSubnetName", ARM: "properties.podSubnetID", Mutability: Fixed, CustomRequest: true, CustomImport: true,
		Compare: ignoringCase(func(s *poolSpec) string { return s.PodSubnetName }),
	},
	{
		Spec: "spotMaxPrice", ARM: "properties.spotMaxPrice", Mutability: Fixed, CustomRequest: true, CustomImport: true,
		Default: float64(onDemandPrice), HidesDefault: true,
		Compare: using(samePrice, func(s *poolSpec) *resource.Quantity { return s.SpotMaxPrice }).when(bothAreSpot),
	},
	{
		Spec: "osSKU", ARM: "properties.osSKU", Mutability: FixedOnWindows, Default: "Ubuntu", OnRemoval: Keep,
		Compare: using(sameWindowsOSSKU, func(s *poolSpec) string { return s.OSSKU }),
	},
	{
		Spec: "enableFIPS", ARM: "properties.enableFIPS", Mutability: FixedOnWindows, Default: false, OnRemoval: Reset,
		Compare: using(sameFlag, func(s *poolSpec) *bool { return s.EnableFIPS }),
	},
	{
		Spec: "enableEncryptionAtHost", ARM: "properties.enableEncryptionAtHost", Mutability: Fixed, TemplateMayChange: true,
		Compare: using(sameFlag, func(s *poolSpec) *bool { return s.EnableEncryptionAtHost }),
	},
}

// bothNameASubnet is false if either spec means the control plane's subnet. Admission then has to look that up.
func bothNameASubnet(old, spec *poolSpec) bool { return old.SubnetName != "" && spec.SubnetName != "" }

// bothAreSpot is false for the pools whose price Azure ignores.
func bothAreSpot(old, spec *poolSpec) bool {
	return old.ScaleSetPriority == infrav1.ScaleSetPrioritySpot && spec.ScaleSetPriority == infrav1.ScaleSetPrioritySpot
}

func samePrice(a, b *resource.Quantity) bool {
	unset := *resource.NewQuantity(onDemandPrice, resource.DecimalSI)
	return ptr.Deref(a, unset).Equal(ptr.Deref(b, unset))
}

func sameWindowsOSSKU(a, b string) bool {
	return strings.EqualFold(cmp.Or(a, DefaultWindowsOSSKU), cmp.Or(b, DefaultWindowsOSSKU))
}
