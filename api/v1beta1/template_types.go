package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AzureManagedControlPlaneTemplateSpec wraps the template.
type AzureManagedControlPlaneTemplateSpec struct {
	// template is what each AzureManagedControlPlane is made from.
	// +required
	Template AzureManagedControlPlaneTemplateResource `json:"template"`
}

// AzureManagedControlPlaneTemplateResource is what each AzureManagedControlPlane is made from.
type AzureManagedControlPlaneTemplateResource struct {
	// metadata is copied to each AzureManagedControlPlane.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitempty,omitzero"`

	// spec is copied to each AzureManagedControlPlane, after the class's patches.
	// +required
	Spec AzureManagedControlPlaneTemplateResourceSpec `json:"spec"`
}

// AzureManagedControlPlaneTemplateResourceSpec holds the fields that clusters of one class can share.
type AzureManagedControlPlaneTemplateResourceSpec struct {
	AzureManagedControlPlaneClassSpec `json:",inline"`

	// version may be left out: the Cluster's topology sets the version.
	// +kubebuilder:validation:MinLength=2
	// +optional
	Version string `json:"version,omitempty"`

	// identityRef names the AzureClusterIdentity. It may be left to a patch.
	// +optional
	IdentityRef *corev1.ObjectReference `json:"identityRef,omitempty"`

	// fleetsMember joins each cluster to a fleet, under the Cluster's name.
	// +optional
	FleetsMember *FleetsMemberClassSpec `json:"fleetsMember,omitempty"`
}

// AzureManagedControlPlaneTemplate is the AzureManagedControlPlane of a ClusterClass.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=azuremanagedcontrolplanetemplates,scope=Namespaced,categories=cluster-api,shortName=amcpt
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1="
type AzureManagedControlPlaneTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the desired state.
	// +optional
	Spec AzureManagedControlPlaneTemplateSpec `json:"spec"`
}

// AzureManagedControlPlaneTemplateList is a list of AzureManagedControlPlaneTemplate objects.
//
// +kubebuilder:object:root=true
type AzureManagedControlPlaneTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AzureManagedControlPlaneTemplate `json:"items"`
}

// AzureManagedClusterTemplateSpec wraps the template.
type AzureManagedClusterTemplateSpec struct {
	// template is what each AzureManagedCluster is made from.
	// +required
	Template AzureManagedClusterTemplateResource `json:"template"`
}

// AzureManagedClusterTemplateResource is what each AzureManagedCluster is made from.
type AzureManagedClusterTemplateResource struct {
	// metadata is copied to each AzureManagedCluster.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitempty,omitzero"`

	// spec is copied to each AzureManagedCluster, after the class's patches.
	// +required
	Spec AzureManagedClusterTemplateResourceSpec `json:"spec"`
}

// AzureManagedClusterTemplateResourceSpec holds the fields that clusters of one class can share.
type AzureManagedClusterTemplateResourceSpec struct{}

// AzureManagedClusterTemplate is the AzureManagedCluster of a ClusterClass.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=azuremanagedclustertemplates,scope=Namespaced,categories=cluster-api,shortName=amct
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1="
type AzureManagedClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the desired state.
	// +optional
	Spec AzureManagedClusterTemplateSpec `json:"spec"`
}

// AzureManagedClusterTemplateList is a list of AzureManagedClusterTemplate objects.
//
// +kubebuilder:object:root=true
type AzureManagedClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AzureManagedClusterTemplate `json:"items"`
}

// AzureManagedMachinePoolTemplateSpec wraps the template.
type AzureManagedMachinePoolTemplateSpec struct {
	// template is what each AzureManagedMachinePool is made from.
	// +required
	Template AzureManagedMachinePoolTemplateResource `json:"template"`
}

// AzureManagedMachinePoolTemplateResource is what each AzureManagedMachinePool is made from.
type AzureManagedMachinePoolTemplateResource struct {
	// metadata is copied to each AzureManagedMachinePool.
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitempty,omitzero"`

	// spec is copied to each AzureManagedMachinePool, after the class's patches.
	// +required
	Spec AzureManagedMachinePoolTemplateResourceSpec `json:"spec"`
}

// AzureManagedMachinePoolTemplateResourceSpec holds the fields that clusters of one class can share.
type AzureManagedMachinePoolTemplateResourceSpec struct {
	AzureManagedMachinePoolClassSpec `json:",inline"`

	// mode is System or User. It may be left to a patch.
	// +optional
	Mode NodePoolMode `json:"mode,omitempty"`
}

// AzureManagedMachinePoolTemplate is the AzureManagedMachinePool of a ClusterClass.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=azuremanagedmachinepooltemplates,scope=Namespaced,categories=cluster-api,shortName=ammpt
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1="
type AzureManagedMachinePoolTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the desired state.
	// +optional
	Spec AzureManagedMachinePoolTemplateSpec `json:"spec"`
}

// AzureManagedMachinePoolTemplateList is a list of AzureManagedMachinePoolTemplate objects.
//
// +kubebuilder:object:root=true
type AzureManagedMachinePoolTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AzureManagedMachinePoolTemplate `json:"items"`
}
