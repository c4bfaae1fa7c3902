package v1alpha1

import corev1 "k8s.io/api/core/v1"

// RegistryAnnotationPrefix begins the annotations in which a ClusterSet records each registry that may hold its entries. The record
// lets the add-on clean a registry that has left the spec, and survives clusterctl move.
const RegistryAnnotationPrefix = "registry." + group + "/"

// Registry is a service registry outside Kubernetes. The set's exported Services are registered in it, and listed ones are imported.
//
// +kubebuilder:validation:XValidation:rule="has(self.consul) != has(self.cloudMap)",message="set either consul or cloudMap"
// +kubebuilder:validation:XValidation:rule="!has(self.cloudMap) || has(self.secretName) != (has(self.cloudMap.podIdentity) && self.cloudMap.podIdentity)",message="Cloud Map needs either secretName or cloudMap.podIdentity: true, and not both"
// +kubebuilder:validation:XValidation:rule="!has(self.consul) || !has(self.imports) || self.imports.all(i, has(i.port))",message="each of imports needs a port, because Consul has none for a service as a whole"
// +kubebuilder:validation:XValidation:rule="!has(self.imports) || self.imports.all(i, !has(i.from) || i.from.contains('/') == has(self.cloudMap))",message="imports[].from is <namespace>/<service> for Cloud Map, and a service's name for Consul"
// +kubebuilder:validation:XValidation:rule="!has(self.importOnly) || !self.importOnly || has(self.imports) && size(self.imports) > 0",message="importOnly needs a list of imports"
type Registry struct {
	// name identifies the registry in the set's status, and labels the EndpointSlices that come from it.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Name string `json:"name"`

	// consul makes this a Consul datacenter.
	// +optional
	Consul *ConsulRegistry `json:"consul,omitempty"`

	// cloudMap makes this AWS Cloud Map in one account and region.
	// +optional
	CloudMap *CloudMapRegistry `json:"cloudMap,omitempty"`

	// secretName names a Secret of the set's namespace. For Consul it holds token, and ca.crt, tls.crt and tls.key as needed.
	// For Cloud Map it holds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps AWS_SESSION_TOKEN.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +optional
	SecretName string `json:"secretName,omitempty"`

	// importOnly keeps the set's Services out of the registry.
	// +optional
	ImportOnly bool `json:"importOnly,omitempty"`

	// imports lists the registry's services that the members import. No others are.
	// +listType=map
	// +listMapKey=namespace
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Imports []RegistryImport `json:"imports,omitempty"`
}

// ConsulRegistry says where a Consul datacenter is.
type ConsulRegistry struct {
	// address is that of the HTTP API, such as https://consul.example.com:8501. The add-on's flag
	// --allowed-registry-addresses must list it.
	// +kubebuilder:validation:MaxLength=300
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?#\\\\s]+/?$')",message="must be a scheme, a host and perhaps a port, such as https://consul.example.com:8501"
	// +required
	Address string `json:"address"`

	// datacenter defaults to that of the agent at the address.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[-_a-zA-Z0-9]+$`
	// +optional
	Datacenter string `json:"datacenter,omitempty"`
}

// CloudMapRegistry says where AWS Cloud Map is. The credentials decide the account.
type CloudMapRegistry struct {
	// region is an AWS region, such as eu-west-1.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z]+(-[a-z]+)+-[0-9]+$')",message="must be an AWS region, such as eu-west-1"
	// +required
	Region string `json:"region"`

	// clusterSetID is the value of the ClusterProperty clusterset.k8s.io in the EKS clusters of the set. It defaults to the
	// ClusterSet's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[!-~]+$`
	// +optional
	ClusterSetID string `json:"clusterSetID,omitempty"`

	// endpoint replaces AWS's own address. The add-on's flag --allowed-registry-addresses must list it.
	// +kubebuilder:validation:MaxLength=300
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?#\\\\s]+/?$')",message="must be a scheme, a host and perhaps a port, such as https://cloudmap.example.com"
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// podIdentity signs in as the add-on's own pod. The add-on's flag --pod-identity-namespaces must list the set's namespace.
	// +optional
	PodIdentity bool `json:"podIdentity,omitempty"`
}

// RegistryImport makes one service of a registry a multi-cluster Service.
type RegistryImport struct {
	// namespace is that of the ServiceImport. A member that lacks the namespace gets no import.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Namespace string `json:"namespace"`

	// name is that of the ServiceImport.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Name string `json:"name"`

	// from is the service in the registry. It defaults to <name> for Consul, and to <namespace>/<name> for Cloud Map.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[_a-zA-Z0-9][-_.a-zA-Z0-9]*(/[_a-zA-Z0-9][-_.a-zA-Z0-9]*)?$`
	// +optional
	From string `json:"from,omitempty"`

	// port is the port that callers use, whichever ports the instances listen on. Only the Services of EKS clusters need none,
	// since they bring their own.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`

	// protocol is that of port. It defaults to TCP.
	// +kubebuilder:validation:Enum=TCP;UDP
	// +optional
	Protocol corev1.Protocol `json:"protocol,omitempty"`
}

// RegistryStatus describes a registry that is in the spec, or is still being cleaned.
type RegistryStatus struct {
	// name is the registry's name. One that is being cleaned may share it with its replacement.
	// +required
	Name string `json:"name"`

	// state is Refused, Connecting, Ready, Degraded, Paused, Unreachable or Leaving.
	// +required
	State MemberState `json:"state"`

	// reason is the cause of that state, as one word.
	// +optional
	Reason string `json:"reason,omitempty"`

	// message gives the details and the remedy.
	// +optional
	Message string `json:"message,omitempty"`
}
