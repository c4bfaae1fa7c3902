package v1beta1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// MachinePoolFinalizer keeps an AzureManagedMachinePool until its pool is gone. The name is CAPZ's,
	// which also left it on old control planes.
	MachinePoolFinalizer = "azurecluster.infrastructure.cluster.x-k8s.io"

	// AgentPoolModeLabel mirrors a pool's spec.mode, so that pools can be selected by mode.
	AgentPoolModeLabel = "azuremanagedmachinepool.infrastructure.cluster.x-k8s.io/agentpoolmode"
)

// NodePoolMode says whether a pool hosts the cluster's system pods.
//
// +kubebuilder:validation:Enum=System;User
type NodePoolMode string

// The modes of a pool.
const (
	NodePoolModeSystem NodePoolMode = "System"
	NodePoolModeUser   NodePoolMode = "User"
)

// OSType is the operating system of a pool's nodes.
//
// +kubebuilder:validation:Enum=Linux;Windows
type OSType string

// The operating systems of a pool.
const (
	OSTypeLinux   OSType = "Linux"
	OSTypeWindows OSType = "Windows"
)

// PoolType says how AKS makes a pool's machines.
//
// +kubebuilder:validation:Enum=VirtualMachineScaleSets;VirtualMachines
type PoolType string

// The types of a pool.
const (
	PoolTypeScaleSets       PoolType = "VirtualMachineScaleSets"
	PoolTypeVirtualMachines PoolType = "VirtualMachines"
)

// Values of a pool's other settings.
const (
	OSDiskTypeManaged       = "Managed"
	OSDiskTypeEphemeral     = "Ephemeral"
	ScaleDownModeDelete     = "Delete"
	ScaleSetPriorityRegular = "Regular"
	ScaleSetPrioritySpot    = "Spot"
)

// AzureManagedMachinePoolSpec describes an AKS node pool. Its size and version come from its MachinePool.
type AzureManagedMachinePoolSpec struct {
	AzureManagedMachinePoolClassSpec `json:",inline"`

	// mode is System for a pool that hosts the cluster's own pods, else User. A cluster needs at least one System
	// pool, and those run Linux.
	// +required
	Mode NodePoolMode `json:"mode"`

	// providerIDList identifies the pool's nodes. The controller writes it from what Azure reports.
	// +optional
	ProviderIDList []string `json:"providerIDList,omitempty"`
}

// AzureManagedMachinePoolClassSpec holds the fields that a pool and its template share.
type AzureManagedMachinePoolClassSpec struct {
	ARMOverrides `json:",inline"`

	// managementPolicy set to Observe writes nothing to Azure for this pool. If empty, the control plane's applies.
	// +optional
	ManagementPolicy ManagementPolicy `json:"managementPolicy,omitempty"`

	// deletionPolicy says what deleting this object does in Azure: Delete deletes the pool, Orphan leaves it, and
	// Protect holds the deletion until the policy is changed. If empty, the control plane's applies.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// replacementStrategy set to BlueGreen lets the fields that AKS fixes change: a new pool is made, and the old one
	// is drained and deleted once the new one is ready. Without it those fields are immutable.
	// +optional
	ReplacementStrategy ReplacementStrategy `json:"replacementStrategy,omitempty"`

	// minimumNodeImageDate is a day, such as "2027-01-31". If the pool's node image is older, it is upgraded to the latest
	// image, once AKS offers one that is new enough. If absent, the control plane's applies.
	// +optional
	MinimumNodeImageDate Date `json:"minimumNodeImageDate,omitempty"`

	// name is the pool's name in Azure: a lowercase letter, then lowercase letters or digits, 12 at most (6 on
	// Windows). Defaults to the pool's name in the Cluster's topology, else to this object's name; if that is no
	// valid pool name, a stable one is derived from it. Immutable.
	// +optional
	Name string `json:"name,omitempty"`

	// type set to VirtualMachines has AKS make each VM by itself, so that the pool can mix sizes and change them. Unless
	// the control plane has aksManagedNetwork, AKS wants it to have a user-assigned identity for that. If absent, the
	// pool is a scale set. Fixed: see replacementStrategy.
	// +optional
	Type PoolType `json:"type,omitempty"`

	// sku is the VM size, such as Standard_D2s_v3. A template may leave it to a patch. Fixed: see replacementStrategy.
	// A VirtualMachines pool can also change in place to another size of the same kind (x86 or Arm, with or without
	// a GPU), if additionalSizes lists the old one.
	// +required
	SKU string `json:"sku"`

	// additionalSizes give a VirtualMachines pool nodes of other sizes, of the same kind as sku. They count towards
	// the MachinePool's replicas, and the rest of the replicas have the size sku. To delete a size's nodes, set its
	// count to 0. To remove a size that has nodes is a fixed change: see replacementStrategy.
	// +listType=map
	// +listMapKey=sku
	// +kubebuilder:validation:MaxItems=4
	// +optional
	AdditionalSizes []PoolSize `json:"additionalSizes,omitempty"`

	// osType is the nodes' operating system. Immutable.
	// +kubebuilder:default=Linux
	// +optional
	OSType OSType `json:"osType,omitempty"`

	// osSKU is the distribution, such as Ubuntu, Ubuntu2404, AzureLinux, AzureLinux3 or Windows2022. If absent, AKS
	// chooses. On Linux a change reimages the nodes. On Windows it is fixed: see replacementStrategy.
	// +kubebuilder:validation:Pattern=`^[A-Za-z][A-Za-z0-9]*$`
	// +kubebuilder:validation:MaxLength=64
	// +optional
	OSSKU string `json:"osSKU,omitempty"`

	// osDiskSizeGB is the size of each node's OS disk. If absent or 0, AKS chooses. Fixed: see replacementStrategy.
	// +optional
	OSDiskSizeGB *int32 `json:"osDiskSizeGB,omitempty"`

	// osDiskType puts the OS disk in Azure storage (Managed) or on the VM's host (Ephemeral). With Managed, a System
	// pool of an Automatic cluster gets Ephemeral, since AKS takes nothing else there. Fixed: see replacementStrategy.
	// +kubebuilder:validation:Enum=Ephemeral;Managed
	// +kubebuilder:default=Managed
	// +optional
	OSDiskType string `json:"osDiskType,omitempty"`

	// kubeletDiskType selects the disk for images, logs and emptyDir volumes. Fixed: see replacementStrategy.
	// +kubebuilder:validation:Enum=OS;Temporary
	// +optional
	KubeletDiskType string `json:"kubeletDiskType,omitempty"`

	// availabilityZones are the zones that nodes spread over. Fixed but for their order: see replacementStrategy.
	// +optional
	AvailabilityZones []string `json:"availabilityZones,omitempty"`

	// scaling turns on the AKS autoscaler. The MachinePool's replicas then follow Azure. Not for a VirtualMachines pool.
	// +optional
	Scaling *Scaling `json:"scaling,omitempty"`

	// scaleDownMode says whether surplus nodes are deleted, or stopped and kept. A VirtualMachines pool deletes them.
	// +kubebuilder:validation:Enum=Deallocate;Delete
	// +kubebuilder:default=Delete
	// +optional
	ScaleDownMode string `json:"scaleDownMode,omitempty"`

	// scaleSetPriority set to Spot uses cheaper VMs that Azure may evict. Fixed: see replacementStrategy.
	// +kubebuilder:validation:Enum=Regular;Spot
	// +optional
	ScaleSetPriority string `json:"scaleSetPriority,omitempty"`

	// spotMaxPrice is the most to pay for a Spot VM, in US dollars an hour. With -1, up to the regular price.
	// Fixed: see replacementStrategy.
	// +optional
	SpotMaxPrice *resource.Quantity `json:"spotMaxPrice,omitempty"`

	// maxPods is the most pods on a node, 10 to 250. Fixed: see replacementStrategy.
	// +optional
	MaxPods *int32 `json:"maxPods,omitempty"`

	// nodeLabels are put on every node. Keys that start with kubernetes.azure.com are reserved.
	// +optional
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`

	// taints are put on every node.
	// +optional
	Taints []Taint `json:"taints,omitempty"`

	// additionalTags are Azure tags for the pool and its scale set or VMs.
	// +optional
	AdditionalTags map[string]string `json:"additionalTags,omitempty"`

	// subnetName is an existing subnet of the cluster's network. If empty, the control plane's subnet is used.
	// Fixed: see replacementStrategy.
	// +optional
	SubnetName string `json:"subnetName,omitempty"`

	// podSubnetName is an existing subnet of the cluster's network from which pods get their addresses. It needs
	// the azure plugin without overlay, and goes on all of a cluster's pools or none. Fixed: see replacementStrategy.
	// +optional
	PodSubnetName string `json:"podSubnetName,omitempty"`

	// upgradeSettings pace the replacement of nodes in an upgrade.
	// +optional
	UpgradeSettings *UpgradeSettings `json:"upgradeSettings,omitempty"`

	// enableNodePublicIP gives each node a public address. Fixed: see replacementStrategy.
	// +optional
	EnableNodePublicIP *bool `json:"enableNodePublicIP,omitempty"`

	// nodePublicIPPrefixID is the resource ID of the prefix that those addresses come from. Needs
	// enableNodePublicIP. Fixed: see replacementStrategy.
	// +optional
	NodePublicIPPrefixID string `json:"nodePublicIPPrefixID,omitempty"`

	// enableUltraSSD lets nodes attach Ultra Disks. Fixed: see replacementStrategy.
	// +optional
	EnableUltraSSD *bool `json:"enableUltraSSD,omitempty"`

	// enableFIPS selects a node image with FIPS 140 cryptography. On Linux a change or its removal reimages the
	// nodes. On Windows it is fixed: see replacementStrategy.
	// +optional
	EnableFIPS *bool `json:"enableFIPS,omitempty"`

	// enableEncryptionAtHost encrypts temporary disks and disk caches on the VM's host. Fixed: see
	// replacementStrategy.
	// +optional
	EnableEncryptionAtHost *bool `json:"enableEncryptionAtHost,omitempty"`

	// kubeletConfig tunes the kubelet. Fixed: see replacementStrategy.
	// +optional
	KubeletConfig *KubeletConfig `json:"kubeletConfig,omitempty"`

	// linuxOSConfig tunes the Linux kernel. Fixed: see replacementStrategy.
	// +optional
	LinuxOSConfig *LinuxOSConfig `json:"linuxOSConfig,omitempty"`

	// asoManagedClustersAgentPoolPatches set properties that have no field here. Each is a JSON or YAML merge
	// patch in the shape of an Azure Service Operator ManagedClustersAgentPool. They apply in order, after all
	// other fields.
	// +optional
	ASOManagedClustersAgentPoolPatches []string `json:"asoManagedClustersAgentPoolPatches,omitempty"`
}

// PoolSize is a number of nodes of one VM size.
type PoolSize struct {
	// sku is the VM size, such as Standard_D8s_v5.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	// +required
	SKU string `json:"sku"`

	// count is the number of nodes.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +required
	Count int32 `json:"count"`
}

// Scaling bounds the AKS autoscaler.
type Scaling struct {
	// minSize is the fewest nodes.
	// +optional
	MinSize *int32 `json:"minSize,omitempty"`

	// maxSize is the most nodes.
	// +optional
	MaxSize *int32 `json:"maxSize,omitempty"`
}

// UpgradeSettings pace the replacement of a pool's nodes.
type UpgradeSettings struct {
	// maxSurge is how many extra nodes an upgrade adds, as a number or a percentage. If absent, AKS uses 10%.
	// Not for Spot pools.
	// +optional
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// drainTimeoutInMinutes is how long a node may take to drain before the upgrade fails. If absent, 30.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1440
	// +optional
	DrainTimeoutInMinutes *int32 `json:"drainTimeoutInMinutes,omitempty"`
}

// Taint is a Kubernetes node taint.
type Taint struct {
	// key is the taint's key.
	// +required
	Key string `json:"key"`

	// value is the taint's value, which may be empty.
	// +required
	Value string `json:"value"`

	// effect is what happens to pods that do not tolerate the taint.
	// +kubebuilder:validation:Enum=NoSchedule;NoExecute;PreferNoSchedule
	// +required
	Effect string `json:"effect"`
}

// AzureManagedMachinePoolStatus is the observed state of an AKS node pool.
type AzureManagedMachinePoolStatus struct {
	// ready turns true once the pool is first provisioned, and stays true. The conditions show present health.
	// +optional
	Ready bool `json:"ready,omitempty"`

	// initialization reports first provisioning to Cluster API.
	// +optional
	Initialization InfrastructureInitialization `json:"initialization,omitempty,omitzero"`

	// azureName is the name of the pool now serving in Azure. It departs from spec.name after a replacement.
	// +optional
	AzureName string `json:"azureName,omitempty"`

	// machinesETag is the pool's eTag when its machines were last listed. Any operation on the pool changes its eTag.
	// +optional
	MachinesETag string `json:"machinesETag,omitempty"`

	// replicas is the number of nodes that Azure has.
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// version is the Kubernetes version that the pool has reached.
	// +optional
	Version string `json:"version,omitempty"`

	// nodeImageVersion is the image that the pool has reached.
	// +optional
	NodeImageVersion string `json:"nodeImageVersion,omitempty"`

	// nodeImageDate is the day in that image's name, as "2027-01-31".
	// +optional
	NodeImageDate string `json:"nodeImageDate,omitempty"`

	// availableNodeImageVersion is a newer image that AKS offers the pool, if there is one.
	// +optional
	AvailableNodeImageVersion string `json:"availableNodeImageVersion,omitempty"`

	// errorReason is not written: see the conditions.
	// +optional
	ErrorReason string `json:"errorReason,omitempty"`

	// errorMessage is not written: see the conditions.
	// +optional
	ErrorMessage string `json:"errorMessage,omitempty"`

	// disruptiveChanges lists the changes that wait for their turn in a rollout, are under way, or have failed.
	// +listType=atomic
	// +optional
	DisruptiveChanges []DisruptiveChange `json:"disruptiveChanges,omitempty"`

	// requests shows what has become of the last request of each kind that was made by annotation.
	// +listType=atomic
	// +optional
	Requests []RequestStatus `json:"requests,omitempty"`

	// runningOperations says since when Azure has shown each operation that the object waits for, whoever started it.
	// +listType=atomic
	// +optional
	RunningOperations []RunningOperation `json:"runningOperations,omitempty"`

	// longRunningOperationStates lists the operations that are running in Azure.
	// +optional
	LongRunningOperationStates []Future `json:"longRunningOperationStates,omitempty"`

	// conditions describe present health and whether the last change was applied.
	// +optional
	Conditions Conditions `json:"conditions,omitempty"`

	// observedGeneration is the generation that the controller last acted on.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// AzureManagedMachinePool is an AKS node pool. It fills a MachinePool's infrastructureRef.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=azuremanagedmachinepools,scope=Namespaced,categories=cluster-api,shortName=ammp
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1="
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels.cluster\.x-k8s\.io/cluster-name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Severity",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].severity`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Image-Date",type=string,JSONPath=`.status.nodeImageDate`
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.status.nodeImageVersion`,priority=1
// +kubebuilder:printcolumn:name="Available-Image",type=string,JSONPath=`.status.availableNodeImageVersion`,priority=1
type AzureManagedMachinePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the desired state.
	// +optional
	Spec AzureManagedMachinePoolSpec `json:"spec"`

	// status is the observed state.
	// +optional
	Status AzureManagedMachinePoolStatus `json:"status,omitempty,omitzero"`
}

// AzureManagedMachinePoolList is a list of AzureManagedMachinePool objects.
//
// +kubebuilder:object:root=true
type AzureManagedMachinePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AzureManagedMachinePool `json:"items"`
}
