// Package v1alpha1 holds the ClusterSet kind of the multi-cluster add-on.
//
// +kubebuilder:object:generate=true
// +groupName=aks.addons.cluster.x-k8s.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const group = "aks.addons.cluster.x-k8s.io"

// GroupVersion is the API group and version of ClusterSet.
var GroupVersion = schema.GroupVersion{Group: group, Version: "v1alpha1"}

// AddToScheme registers ClusterSet.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ClusterSet{}, &ClusterSetList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// These are the finalizer and the annotations on objects in the management cluster.
const (
	// Finalizer holds a ClusterSet until its members and registries are cleaned.
	Finalizer = group + "/cluster-set"
	// JoinedAnnotation lists, in order of joining, the Clusters that may hold objects of a ClusterSet.
	// It is metadata, not status, so that it survives clusterctl move.
	JoinedAnnotation = group + "/joined"
	// OverlaysAnnotation lists those of them that Azure has shown to have an overlay. A control plane's spec need not say so, and
	// its status is empty for a while after a move or a restore.
	OverlaysAnnotation = group + "/overlays"
	// AddressSpaceAnnotation, on a Cluster, lists its virtual network's CIDRs where the control plane does not tell them.
	AddressSpaceAnnotation = group + "/address-space"
)

// These let a cluster prefer its own endpoints.
const (
	// TrafficAnnotation, on a ServiceExport, says where the calls of its own cluster go.
	TrafficAnnotation = group + "/traffic"
	// PreferLocal is the only value of TrafficAnnotation. Calls then leave the cluster only while it has no ready endpoint.
	PreferLocal = "PreferLocal"
)

// These are the labels and the annotations that the add-on puts on objects in the members.
const (
	// SetLabel names the ClusterSet that made an object.
	SetLabel = group + "/cluster-set"
	// RegistryLabel names the registry that an EndpointSlice was imported from.
	RegistryLabel = group + "/registry"
	// RegistryClustersAnnotation lists, as <registry>/<cluster>, the exporters that a ServiceImport has from registries.
	RegistryClustersAnnotation = group + "/registry-clusters"
	// ImportAnnotation holds <set>/<service>, so that an object whose labels were removed is still recognized.
	ImportAnnotation = group + "/import"
	// ExportedLabelsAnnotation lists the labels that a ServiceImport has from an export.
	ExportedLabelsAnnotation = group + "/exported-labels"
	// ExportedAnnotationsAnnotation lists the annotations that a ServiceImport has from an export.
	ExportedAnnotationsAnnotation = group + "/exported-annotations"
)

// ClusterSetSpec says which clusters share their exported Services.
type ClusterSetSpec struct {
	// clusterSelector picks Clusters of this namespace by label.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="set matchLabels or matchExpressions"
	// +required
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// gracePeriodSeconds is how long a member may be unreachable before its endpoints are withdrawn. They stay even then
	// wherever nobody else can serve, unless the member is stopped.
	// +kubebuilder:default=120
	// +kubebuilder:validation:Minimum=1
	// +optional
	GracePeriodSeconds int32 `json:"gracePeriodSeconds,omitempty"`

	// failoverSeconds shortens that period for a member that does not answer at all, and so may be dead. It defaults to 15,
	// unless gracePeriodSeconds has been raised above its own default.
	// +kubebuilder:validation:Minimum=1
	// +optional
	FailoverSeconds int32 `json:"failoverSeconds,omitempty"`

	// dns serves the zone clusterset.local in each member whose CoreDNS is 1.12.2 or later.
	// +optional
	DNS bool `json:"dns,omitempty"`

	// registries share Services with what runs outside the set's clusters.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Registries []Registry `json:"registries,omitempty"`
}

// MemberState is where a cluster or a registry stands in a set.
type MemberState string

// These are the states of a member.
const (
	MemberPending     MemberState = "Pending"
	MemberRefused     MemberState = "Refused"
	MemberConnecting  MemberState = "Connecting"
	MemberReady       MemberState = "Ready"
	MemberDegraded    MemberState = "Degraded"
	MemberPaused      MemberState = "Paused"
	MemberUnreachable MemberState = "Unreachable"
	MemberWithdrawn   MemberState = "Withdrawn"
	MemberLeaving     MemberState = "Leaving"
)

// MemberStatus describes a cluster that is selected, or is still being cleaned.
type MemberStatus struct {
	// name is the Cluster's name, which is also its id in the set.
	// +required
	Name string `json:"name"`

	// state is Pending, Refused, Connecting, Ready, Degraded, Paused, Unreachable, Withdrawn or Leaving.
	// +required
	State MemberState `json:"state"`

	// reason is the cause of that state, as one word.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message gives the details and the remedy.
	// +optional
	Message string `json:"message,omitempty"`

	// dns is Configured, or says why clusterset.local is not served. It is present while spec.dns is true.
	// +optional
	DNS string `json:"dns,omitempty"`
}

// ReadyCondition is true while a set has members and every member and registry is Ready.
const ReadyCondition = "Ready"

// ClusterSetStatus is the observed state of a set.
type ClusterSetStatus struct {
	// members are sorted by name.
	// +listType=map
	// +listMapKey=name
	// +optional
	Members []MemberStatus `json:"members,omitempty"`

	// registries are in the order of the spec, followed by those that have left it and are still being cleaned.
	// +listType=atomic
	// +optional
	Registries []RegistryStatus `json:"registries,omitempty"`

	// conditions holds Ready.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClusterSet is a group of AKS clusters in which a Service that one exports is imported by all.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=clustersets,scope=Namespaced,categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move="
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name becomes a label's value: use at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the desired state.
	// +required
	Spec ClusterSetSpec `json:"spec"`

	// status is the observed state.
	// +optional
	Status ClusterSetStatus `json:"status,omitempty,omitzero"`
}

// ClusterSetList is a list of ClusterSet objects.
//
// +kubebuilder:object:root=true
type ClusterSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterSet `json:"items"`
}
