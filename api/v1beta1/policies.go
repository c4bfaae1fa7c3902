package v1beta1

// ManagementPolicy says whether the provider may write to Azure.
//
// +kubebuilder:validation:Enum=Manage;Observe
type ManagementPolicy string

// The management policies.
const (
	ManagementPolicyManage  ManagementPolicy = "Manage"
	ManagementPolicyObserve ManagementPolicy = "Observe"
)

// DeletionPolicy says what becomes of Azure's resources when their object is deleted.
//
// +kubebuilder:validation:Enum=Delete;Orphan;Protect
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyDelete  DeletionPolicy = "Delete"
	DeletionPolicyOrphan  DeletionPolicy = "Orphan"
	DeletionPolicyProtect DeletionPolicy = "Protect"
)

// ReplacementStrategy says how a pool takes a change that AKS cannot make in place.
//
// +kubebuilder:validation:Enum=BlueGreen
type ReplacementStrategy string

// ReplacementStrategyBlueGreen makes a new pool, and deletes the old one once the new one is ready.
const ReplacementStrategyBlueGreen ReplacementStrategy = "BlueGreen"

// PowerState says whether a cluster's control plane and nodes run.
//
// +kubebuilder:validation:Enum=Running;Stopped
type PowerState string

// The power states.
const (
	PowerStateRunning PowerState = "Running"
	PowerStateStopped PowerState = "Stopped"
)
