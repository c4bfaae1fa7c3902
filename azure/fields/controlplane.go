package fields

import (
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

type controlPlaneSpec = infrav1.AzureManagedControlPlaneSpec

// These blocks of a managed cluster's body hold several fields each.
const (
	network      = "properties.networkProfile."
	loadBalancer = network + "loadBalancerProfile."
	apiServer    = "properties.apiServerAccessProfile."
	autoscaler   = "properties.autoScalerProfile."
	security     = "properties.securityProfile."
	kms          = security + "azureKeyVaultKms."
)

// ControlPlane describes the fields of an AzureManagedControlPlane. The ARM paths are those of a managed cluster's body.
// A field that describes another resource, such as the virtual network, has a row only if it is immutable.
var ControlPlane = Table[controlPlaneSpec]{
	// These fields can change at any time.
	{
		Spec: "sku.tier", ARM: "sku.tier", Default: string(infrav1.SKUTierFree), OnRemoval: Reset, CustomRequest: true,
		SpecDefault: defaultTo(infrav1.SKUTierFree, skuTier),
	},
	{Spec: "supportPlan", ARM: "properties.supportPlan", Default: "KubernetesOfficial", OnRemoval: Reset},
	{
		Spec: "disableLocalAccounts", ARM: "properties.disableLocalAccounts", Default: false, OnRemoval: Reset,
		CustomRequest: true, ImportIf: "properties.aadProfile.managed",
	},
	{Spec: "oidcIssuerProfile.enabled", ARM: "properties.oidcIssuerProfile.enabled", CustomRequest: true},
	{Spec: "apiServerAccessProfile.authorizedIPRanges", ARM: apiServer + "authorizedIPRanges"},
	{Spec: "autoUpgradeProfile.upgradeChannel", ARM: "properties.autoUpgradeProfile.upgradeChannel", Default: "none", OnRemoval: Reset},
	{
		Spec: "autoUpgradeProfile.nodeOSUpgradeChannel", ARM: "properties.autoUpgradeProfile.nodeOSUpgradeChannel",
		Default: "NodeImage", OnRemoval: Reset,
	},
	{Spec: "loadBalancerProfile.managedOutboundIPs", ARM: loadBalancer + "managedOutboundIPs.count", Default: 1.0, OnRemoval: Reset},
	{Spec: "loadBalancerProfile.allocatedOutboundPorts", ARM: loadBalancer + "allocatedOutboundPorts", Default: 0.0, OnRemoval: Reset},
	{Spec: "loadBalancerProfile.idleTimeoutInMinutes", ARM: loadBalancer + "idleTimeoutInMinutes", Default: 30.0, OnRemoval: Reset},

	// Going back on these can take away nodes or images that are in use, so the spec must ask for that.
	{Spec: "nodeProvisioningProfile.mode", ARM: "properties.nodeProvisioningProfile.mode", Default: "Manual", OnRemoval: Keep},
	{
		Spec: "nodeProvisioningProfile.defaultNodePools", ARM: "properties.nodeProvisioningProfile.defaultNodePools",
		Default: "Auto", OnRemoval: Keep,
	},
	{Spec: "bootstrapProfile.artifactSource", ARM: "properties.bootstrapProfile.artifactSource", Default: "Direct", OnRemoval: Keep},
	{Spec: "bootstrapProfile.containerRegistryID", ARM: "properties.bootstrapProfile.containerRegistryId", CustomImport: true},

	// The settings of a security feature are imported only while the feature is on.
	{Spec: "securityProfile.workloadIdentity.enabled", ARM: security + "workloadIdentity.enabled", Default: false, OnRemoval: Reset},
	{Spec: "securityProfile.imageCleaner.enabled", ARM: security + "imageCleaner.enabled", Default: false, OnRemoval: Reset},
	{
		Spec: "securityProfile.imageCleaner.intervalHours", ARM: security + "imageCleaner.intervalHours",
		Default: 168.0, OnRemoval: Reset, ImportIf: security + "imageCleaner.enabled",
	},
	{
		Spec: "securityProfile.defender.securityMonitoring.enabled", ARM: security + "defender.securityMonitoring.enabled",
		Default: false, OnRemoval: Reset,
	},
	{
		Spec: "securityProfile.defender.logAnalyticsWorkspaceResourceID", ARM: security + "defender.logAnalyticsWorkspaceResourceId",
		ImportIf: security + "defender.securityMonitoring.enabled",
	},
	{Spec: "securityProfile.azureKeyVaultKms.enabled", ARM: kms + "enabled", Default: false, OnRemoval: Reset},
	{Spec: "securityProfile.azureKeyVaultKms.keyID", ARM: kms + "keyId", ImportIf: kms + "enabled"},
	{Spec: "securityProfile.azureKeyVaultKms.keyVaultResourceID", ARM: kms + "keyVaultResourceId", ImportIf: kms + "enabled"},
	{
		Spec: "securityProfile.azureKeyVaultKms.keyVaultNetworkAccess", ARM: kms + "keyVaultNetworkAccess",
		Default: "Public", ImportIf: kms + "enabled",
	},

	autoscalerSetting("balanceSimilarNodeGroups", "balance-similar-node-groups", "false"),
	autoscalerSetting("expander", "expander", "random"),
	autoscalerSetting("maxEmptyBulkDelete", "max-empty-bulk-delete", "10"),
	autoscalerSetting("maxGracefulTerminationSec", "max-graceful-termination-sec", "600"),
	autoscalerSetting("maxNodeProvisionTime", "max-node-provision-time", "15m"),
	autoscalerSetting("maxTotalUnreadyPercentage", "max-total-unready-percentage", "45"),
	autoscalerSetting("newPodScaleUpDelay", "new-pod-scale-up-delay", "0s"),
	autoscalerSetting("okTotalUnreadyCount", "ok-total-unready-count", "3"),
	autoscalerSetting("scaleDownDelayAfterAdd", "scale-down-delay-after-add", "10m"),
	autoscalerSetting("scaleDownDelayAfterDelete", "scale-down-delay-after-delete", "10s"),
	autoscalerSetting("scaleDownDelayAfterFailure", "scale-down-delay-after-failure", "3m"),
	autoscalerSetting("scaleDownUnneededTime", "scale-down-unneeded-time", "10m"),
	autoscalerSetting("scaleDownUnreadyTime", "scale-down-unready-time", "20m"),
	autoscalerSetting("scaleDownUtilizationThreshold", "scale-down-utilization-threshold", "0.5"),
	autoscalerSetting("scanInterval", "scan-interval", "10s"),
	autoscalerSetting("skipNodesWithLocalStorage", "skip-nodes-with-local-storage", "false"),
	autoscalerSetting("skipNodesWithSystemPods", "skip-nodes-with-system-pods", "true"),

	// AKS migrates these fields in place.
	{
		Spec: "networkPlugin", ARM: network + "networkPlugin", Mutability: Migrated, OnRemoval: Keep,
		SpecDefault: defaultTo(infrav1.NetworkPluginAzure, func(s *controlPlaneSpec) *string { return &s.NetworkPlugin }),
	},
	{Spec: "networkPluginMode", ARM: network + "networkPluginMode", Mutability: Migrated, OnRemoval: Keep},
	{
		Spec: "networkPolicy", ARM: network + "networkPolicy", Mutability: Migrated,
		Default: "none", HidesDefault: true, OnRemoval: Keep,
	},
	{Spec: "networkDataplane", ARM: network + "networkDataplane", Mutability: Migrated, Default: "azure", OnRemoval: Keep},
	{Spec: "outboundType", ARM: network + "outboundType", Mutability: Migrated, Default: "loadBalancer", OnRemoval: Keep},
	{
		Spec: "loadBalancerSKU", ARM: network + "loadBalancerSku", Mutability: Migrated, CustomRequest: true, CustomImport: true,
		Default: "standard", OnRemoval: Keep,
		SpecDefault: defaultTo(infrav1.LoadBalancerSKUStandard, func(s *controlPlaneSpec) *string { return &s.LoadBalancerSKU }),
	},
	{
		Spec: "apiServerAccessProfile.privateDNSZone", ARM: apiServer + "privateDNSZone", Mutability: Migrated,
		Default: "system", OnRemoval: Keep,
	},
	{
		Spec: "apiServerAccessProfile.enablePrivateClusterPublicFQDN", ARM: apiServer + "enablePrivateClusterPublicFQDN",
		Mutability: Migrated, Default: true, OnRemoval: Keep, ImportIf: apiServer + "enablePrivateCluster",
	},
	{Spec: "httpProxyConfig", ARM: "properties.httpProxyConfig", Mutability: Migrated, CustomRequest: true, CustomImport: true},
	{Spec: "sshPublicKey", ARM: "properties.linuxProfile.ssh.publicKeys", Mutability: Migrated, CustomRequest: true, CustomImport: true},

	// These fields cannot change.
	{
		Spec: "subscriptionID", Mutability: Immutable,
		Compare: ignoringCase(func(s *controlPlaneSpec) string { return s.SubscriptionID }),
	},
	{
		Spec: "location", ARM: "location", Mutability: Fixed, CustomRequest: true, CustomImport: true,
		Compare: using(sameRegion, func(s *controlPlaneSpec) string { return s.Location }),
	},
	{
		Spec: "dnsServiceIP", ARM: network + "dnsServiceIP", Mutability: Fixed, Default: "10.0.0.10", CustomRequest: true, CustomImport: true,
		Compare: exactly(func(s *controlPlaneSpec) string { return s.DNSServiceIP }),
	},
	{
		Spec: "virtualNetwork.cidrBlock", Mutability: Immutable,
		Compare: exactly(func(s *controlPlaneSpec) string { return s.VirtualNetwork.CIDRBlock }),
	},
	{
		Spec: "virtualNetwork.subnet.cidrBlock", Mutability: Immutable,
		Compare: exactly(func(s *controlPlaneSpec) string { return s.VirtualNetwork.Subnet.CIDRBlock }),
	},
	{
		Spec: "virtualNetwork.subnet.name", Mutability: Immutable,
		Compare: ignoringCase(func(s *controlPlaneSpec) string { return s.VirtualNetwork.Subnet.Name }),
	},
	{
		// Azure changes this under API server VNet integration, which only armProperties or a patch can ask for.
		Spec: "apiServerAccessProfile.enablePrivateCluster", ARM: apiServer + "enablePrivateCluster", Mutability: Immutable, OnRemoval: Keep,
		Compare: exactly(enablePrivateCluster),
	},
	// Admission has its own check for extensions: they can come and go, but some fields of each cannot change.
	{Spec: "extensions", Mutability: Immutable},
	{
		Spec: "aksManagedNetwork", Mutability: Immutable,
		Compare: exactly(func(s *controlPlaneSpec) bool { return ptr.Deref(s.AKSManagedNetwork, false) }),
	},
	{
		Spec: "windowsProfile.adminUsername", ARM: "properties.windowsProfile.adminUsername", Mutability: Immutable,
		Default: "azureuser", CustomRequest: true, CustomImport: true,
		Compare: exactly(windowsAdminUsername).when(bothHaveWindowsProfile),
	},
	{
		Spec: "resourceGroupName", Mutability: Immutable, TemplateMayChange: true,
		Compare: ignoringCase(func(s *controlPlaneSpec) string { return s.ResourceGroupName }).when(groupWasKnown),
	},
	{
		Spec: "virtualNetwork.resourceGroup", Mutability: Immutable, TemplateMayChange: true,
		Compare: ignoringCase(func(s *controlPlaneSpec) string { return s.VirtualNetwork.ResourceGroup }).when(groupWasKnown),
	},
	{
		Spec: "nodeResourceGroupName", ARM: "properties.nodeResourceGroup", Mutability: Fixed, CustomRequest: true, CustomImport: true,
		Compare: using(sameRegion, func(s *controlPlaneSpec) string { return s.NodeResourceGroupName }).when(groupWasKnown),
	},
	{
		Spec: "virtualNetwork.name", Mutability: Immutable, TemplateMayChange: true,
		Compare: ignoringCase(func(s *controlPlaneSpec) string { return s.VirtualNetwork.Name }),
	},
	{
		Spec: "dnsPrefix", ARM: "properties.dnsPrefix", Mutability: Fixed, CustomRequest: true, CustomImport: true,
		Compare: exactly(func(s *controlPlaneSpec) string { return s.DNSPrefix }),
	},
	{
		Spec: "azureEnvironment", Mutability: Immutable, TemplateMayChange: true,
		Compare: exactly(func(s *controlPlaneSpec) string { return s.AzureEnvironment }),
	},
}

func autoscalerSetting(spec, arm, azureDefault string) Field[controlPlaneSpec] {
	return Field[controlPlaneSpec]{Spec: "autoscalerProfile." + spec, ARM: autoscaler + arm, Default: azureDefault, OnRemoval: Reset}
}

// skuTier points to the tier, and adds the block around it if that is missing.
func skuTier(s *controlPlaneSpec) *infrav1.SKUTier {
	if s.SKU == nil {
		s.SKU = &infrav1.AKSSku{}
	}
	return &s.SKU.Tier
}

func enablePrivateCluster(s *controlPlaneSpec) *bool {
	return ptr.Deref(s.APIServerAccessProfile, infrav1.APIServerAccessProfile{}).EnablePrivateCluster
}

func windowsAdminUsername(s *controlPlaneSpec) string {
	return ptr.Deref(s.WindowsProfile, infrav1.WindowsProfile{}).AdminUsername
}

func bothHaveWindowsProfile(old, spec *controlPlaneSpec) bool {
	return old.WindowsProfile != nil && spec.WindowsProfile != nil
}

// groupWasKnown is false until the resource group has its default. Nothing exists in Azure before that, so the
// names that derive from the group can still change.
func groupWasKnown(old, _ *controlPlaneSpec) bool { return old.ResourceGroupName != "" }
