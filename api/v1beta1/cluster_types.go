package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AzureManagedClusterSpec has nothing for a user to set.
type AzureManagedClusterSpec struct {
	// controlPlaneEndpoint is copied from the AzureManagedControlPlane by the controller.
	// +optional
	ControlPlaneEndpoint APIEndpoint `json:"controlPlaneEndpoint"`
}

// AzureManagedClusterStatus is the observed state of an AzureManagedCluster.
type AzureManagedClusterStatus struct {
	// ready turns true once the Cluster's control plane object exists, and stays true.
	// +optional
	Ready bool `json:"ready,omitempty"`

	// initialization reports first provisioning to Cluster API.
	// +optional
	Initialization InfrastructureInitialization `json:"initialization,omitempty,omitzero"`

	// conditions describe present health and whether the last change was applied.
	// +optional
	Conditions Conditions `json:"conditions,omitempty"`

	// observedGeneration is the generation that the controller last acted on.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// AzureManagedCluster fills a Cluster's infrastructureRef. It stands for nothing in Azure:
// the AzureManagedControlPlane describes the cluster and its network.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=azuremanagedclusters,scope=Namespaced,categories=cluster-api,shortName=amc
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1"
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta1="
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.metadata.labels.cluster\.x-k8s\.io/cluster-name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.ready`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.spec.controlPlaneEndpoint.host`
type AzureManagedCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the desired state.
	// +optional
	Spec AzureManagedClusterSpec `json:"spec"`

	// status is the observed state.
	// +optional
	Status AzureManagedClusterStatus `json:"status,omitempty,omitzero"`
}

// AzureManagedClusterList is a list of AzureManagedCluster objects.
//
// +kubebuilder:object:root=true
type AzureManagedClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AzureManagedCluster `json:"items"`
}
