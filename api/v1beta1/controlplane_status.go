package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AzureManagedControlPlaneStatus is the observed state of an AKS cluster.
type AzureManagedControlPlaneStatus struct {
	// ready turns true once the cluster is first usable, and stays true. The conditions show present health.
	// +optional
	Ready bool `json:"ready,omitempty"`

	// initialized turns true once the API server first accepts requests, and stays true.
	// +optional
	Initialized bool `json:"initialized,omitempty"`

	// initialization reports the same to Cluster API.
	// +optional
	Initialization ControlPlaneInitialization `json:"initialization,omitempty,omitzero"`

	// externalManagedControlPlane tells Cluster API that the control plane has no Machines.
	// +optional
	ExternalManagedControlPlane *bool `json:"externalManagedControlPlane,omitempty"`

	// version is the Kubernetes version that the control plane has reached.
	// +optional
	Version string `json:"version,omitempty"`

	// versions holds that version in the form that Cluster API reads.
	// +listType=map
	// +listMapKey=version
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Versions []StatusVersion `json:"versions,omitempty"`

	// autoUpgradeVersion is the version that an upgrade channel has brought the cluster to.
	// +kubebuilder:validation:MinLength=2
	// +optional
	AutoUpgradeVersion string `json:"autoUpgradeVersion,omitempty"`

	// oidcIssuerProfile is present while the OIDC issuer is on.
	// +optional
	OIDCIssuerProfile *OIDCIssuerProfileStatus `json:"oidcIssuerProfile,omitempty"`

	// skuName is Base or Automatic, as Azure shows it. Only while it is Automatic can spec.sku.name change to that.
	// +optional
	SKUName SKUName `json:"skuName,omitempty"`

	// entraID says whether Azure shows Entra ID integration. While it is false, spec.aadProfile can be taken back.
	// +optional
	EntraID *bool `json:"entraID,omitempty"`

	// settings shows what Azure has, or is moving to, of the settings that can be migrated in place. The spec can
	// always be set to these values.
	// +optional
	Settings *SettingsStatus `json:"settings,omitempty"`

	// identity is the managed identity that the cluster runs as.
	// +optional
	Identity *IdentityStatus `json:"identity,omitempty"`

	// kubeletIdentity is the managed identity that kubelets use, for example to pull images.
	// +optional
	KubeletIdentity *IdentityStatus `json:"kubeletIdentity,omitempty"`

	// subscriptionID is the subscription that holds the cluster, also where the spec leaves it to the manager's default.
	// +optional
	SubscriptionID string `json:"subscriptionID,omitempty"`

	// nodeResourceGroupName is the group that holds the nodes and load balancers.
	// +optional
	NodeResourceGroupName string `json:"nodeResourceGroupName,omitempty"`

	// outboundIPs are the addresses and prefixes from which traffic leaves through AKS's load balancer or NAT gateway.
	// +optional
	OutboundIPs []string `json:"outboundIPs,omitempty"`

	// kubeconfigs says which credentials the cluster's Secrets hold, so that Azure need not be asked for them again.
	// +optional
	Kubeconfigs *KubeconfigsStatus `json:"kubeconfigs,omitempty"`

	// powerState is the state that the cluster last reached.
	// +optional
	PowerState PowerState `json:"powerState,omitempty"`

	// availableUpgrades are the versions that the control plane can move to, oldest first.
	// +optional
	AvailableUpgrades []string `json:"availableUpgrades,omitempty"`

	// resources shows each resource that the spec declares around the cluster, in the order in which they are made.
	// +listType=atomic
	// +optional
	Resources []ResourceStatus `json:"resources,omitempty"`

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

// SettingsStatus holds the settings that AKS can migrate, and the facts that decide whether it will.
type SettingsStatus struct {
	// networkPlugin is azure, kubenet or none.
	// +optional
	NetworkPlugin string `json:"networkPlugin,omitempty"`

	// networkPluginMode is overlay, or absent.
	// +optional
	NetworkPluginMode string `json:"networkPluginMode,omitempty"`

	// networkPolicy is the engine that enforces NetworkPolicies, or none.
	// +optional
	NetworkPolicy string `json:"networkPolicy,omitempty"`

	// networkDataplane is azure or cilium.
	// +optional
	NetworkDataplane string `json:"networkDataplane,omitempty"`

	// loadBalancerSKU is Basic or Standard.
	// +optional
	LoadBalancerSKU string `json:"loadBalancerSKU,omitempty"`

	// outboundType is how traffic leaves the cluster.
	// +optional
	OutboundType string `json:"outboundType,omitempty"`

	// privateCluster is true if the API server has only a private address.
	// +optional
	PrivateCluster bool `json:"privateCluster,omitempty"`

	// privateClusterPublicFQDN is true if that address is in public DNS.
	// +optional
	PrivateClusterPublicFQDN bool `json:"privateClusterPublicFQDN,omitempty"`

	// privateDNSZone is System, None or the resource ID of a zone.
	// +optional
	PrivateDNSZone string `json:"privateDNSZone,omitempty"`

	// httpProxy is true while nodes use a proxy. Its settings are not shown, since they may hold a password.
	// +optional
	HTTPProxy bool `json:"httpProxy,omitempty"`

	// sshKeyFingerprint identifies the SSH key of Linux nodes, as `ssh-keygen -l` does.
	// +optional
	SSHKeyFingerprint string `json:"sshKeyFingerprint,omitempty"`

	// aksManagedNetwork is true if AKS made the network, which decides the outbound types that it can have.
	// +optional
	AKSManagedNetwork bool `json:"aksManagedNetwork,omitempty"`

	// podSubnets is true if a pool has a pod subnet, which rules out a move to overlay mode.
	// +optional
	PodSubnets bool `json:"podSubnets,omitempty"`

	// windowsPools is true if a pool runs Windows, which rules out a move to Cilium.
	// +optional
	WindowsPools bool `json:"windowsPools,omitempty"`

	// nodeAutoProvisioning is true while that is on, which rules out a change of the outbound type.
	// +optional
	NodeAutoProvisioning bool `json:"nodeAutoProvisioning,omitempty"`

	// imageCache is true if the nodes get their images from a cache, which the outbound type block needs.
	// +optional
	ImageCache bool `json:"imageCache,omitempty"`
}

// ControlPlaneInitialization tells Cluster API about first provisioning.
type ControlPlaneInitialization struct {
	// controlPlaneInitialized turns true once the API server first accepts requests, and stays true.
	// +optional
	ControlPlaneInitialized *bool `json:"controlPlaneInitialized,omitempty"`
}

// StatusVersion is a Kubernetes version that is running.
type StatusVersion struct {
	// version is the version, with a leading v.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +required
	Version string `json:"version"`
}

// IdentityStatus describes a managed identity.
type IdentityStatus struct {
	// principalID is the object ID to name in role assignments.
	// +optional
	PrincipalID string `json:"principalID,omitempty"`

	// clientID is the ID to sign in with. Azure shows none for a system-assigned identity.
	// +optional
	ClientID string `json:"clientID,omitempty"`

	// resourceID is the resource ID of a user-assigned identity.
	// +optional
	ResourceID string `json:"resourceID,omitempty"`
}

// OIDCIssuerProfileStatus describes the issuer of service account tokens.
type OIDCIssuerProfileStatus struct {
	// issuerURL is the issuer to name in federated credentials.
	// +optional
	IssuerURL string `json:"issuerURL,omitempty"`
}

// KubeconfigsStatus describes the credentials that were last fetched from Azure.
type KubeconfigsStatus struct {
	// digest identifies the credentials and their cluster.
	// +optional
	Digest string `json:"digest,omitempty"`

	// eTag is the last eTag of the cluster at which its certificates are known not to have been rotated since.
	// +optional
	ETag string `json:"eTag,omitempty"`

	// expires is when the admin kubeconfig's client certificate expires.
	// +optional
	Expires metav1.Time `json:"expires,omitempty,omitzero"`
}
