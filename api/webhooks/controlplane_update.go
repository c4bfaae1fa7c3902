package webhooks

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/util/topology"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func checkControlPlaneChange(_ context.Context, old, cp *infrav1.AzureManagedControlPlane) field.ErrorList {
	var f faults
	was, spec := &old.Spec, &cp.Spec
	f.controlPlaneClassChange(specPath, &was.AzureManagedControlPlaneClassSpec, &spec.AzureManagedControlPlaneClassSpec)

	// Until the group is known nothing exists in Azure, and what derives from it is still open.
	if was.ResourceGroupName != "" {
		f.immutableName(specPath.Child("resourceGroupName"), was.ResourceGroupName, spec.ResourceGroupName)
		f.immutableName(specPath.Child("virtualNetwork", "resourceGroup"), was.VirtualNetwork.ResourceGroup, spec.VirtualNetwork.ResourceGroup)
		if !sameRegion(was.NodeResourceGroupName, spec.NodeResourceGroupName) {
			f.changed(specPath.Child("nodeResourceGroupName"), was.NodeResourceGroupName, spec.NodeResourceGroupName)
		}
	}
	f.immutableName(specPath.Child("virtualNetwork", "name"), was.VirtualNetwork.Name, spec.VirtualNetwork.Name)
	f.immutable(specPath.Child("dnsPrefix"), was.DNSPrefix, spec.DNSPrefix)
	f.immutable(specPath.Child("azureEnvironment"), was.AzureEnvironment, spec.AzureEnvironment)
	if !ptr.Equal(was.SSHPublicKey, spec.SSHPublicKey) {
		f.changed(specPath.Child("sshPublicKey"), was.SSHPublicKey, abbreviate(ptr.Deref(spec.SSHPublicKey, "")))
	}
	if !equality.Semantic.DeepEqual(was.HTTPProxyConfig, spec.HTTPProxyConfig) {
		// Neither value is quoted, because a proxy's URL may hold a password.
		f.invalid(specPath.Child("httpProxyConfig"), field.OmitValueType{}, "is immutable and must stay as it is stored")
	}
	f.fixedOnceSet(specPath.Child("disableLocalAccounts"), was.DisableLocalAccounts, spec.DisableLocalAccounts)
	if was.FleetsMember != nil && was.FleetsMember.Name != "" && spec.FleetsMember != nil {
		f.immutable(specPath.Child("fleetsMember", "name"), was.FleetsMember.Name, spec.FleetsMember.Name)
	}

	// A version that Azure has not reached, such as one that skips a minor, can be taken back.
	floor := was.Version
	if isOlder(old.Status.Version, floor) {
		floor = old.Status.Version
	}
	f.noDowngrade(specPath.Child("version"), floor, spec.Version)
	if reached := old.Status.AutoUpgradeVersion; spec.Version != was.Version && isOlder(spec.Version, reached) {
		f.invalid(specPath.Child("version"), spec.Version, "must stay %s or become %s or later, which the upgrade channel has reached", was.Version, reached)
	}
	f.oneWaySettings(&was.AzureManagedControlPlaneClassSpec, &spec.AzureManagedControlPlaneClassSpec)
	return f.list
}

func checkControlPlaneTemplateChange(ctx context.Context, old, template *infrav1.AzureManagedControlPlaneTemplate) field.ErrorList {
	if isTopologyDryRun(ctx, template) {
		return nil
	}
	var f faults
	was, spec := &old.Spec.Template.Spec, &template.Spec.Template.Spec
	f.controlPlaneClassChange(templatePath, &was.AzureManagedControlPlaneClassSpec, &spec.AzureManagedControlPlaneClassSpec)
	f.noDowngrade(templatePath.Child("version"), was.Version, spec.Version)
	return f.list
}

// isTopologyDryRun recognises the requests with which Cluster API asks whether a template has changed.
func isTopologyDryRun(ctx context.Context, template client.Object) bool {
	req, err := admission.RequestFromContext(ctx)
	return err == nil && topology.IsDryRunRequest(req, template)
}

// controlPlaneClassChange holds the rules that bind templates too.
func (f *faults) controlPlaneClassChange(path *field.Path, was, spec *infrav1.AzureManagedControlPlaneClassSpec) {
	f.immutableName(path.Child("subscriptionID"), was.SubscriptionID, spec.SubscriptionID)
	if !sameRegion(was.Location, spec.Location) {
		f.changed(path.Child("location"), was.Location, spec.Location)
	}
	f.immutable(path.Child("dnsServiceIP"), was.DNSServiceIP, spec.DNSServiceIP)
	f.immutable(path.Child("networkPlugin"), was.NetworkPlugin, spec.NetworkPlugin)
	f.immutable(path.Child("networkPolicy"), was.NetworkPolicy, spec.NetworkPolicy)
	f.immutable(path.Child("networkDataplane"), was.NetworkDataplane, spec.NetworkDataplane)
	f.immutable(path.Child("loadBalancerSKU"), was.LoadBalancerSKU, spec.LoadBalancerSKU)
	f.immutable(path.Child("outboundType"), was.OutboundType, spec.OutboundType)

	network := path.Child("virtualNetwork")
	f.immutable(network.Child("cidrBlock"), was.VirtualNetwork.CIDRBlock, spec.VirtualNetwork.CIDRBlock)
	f.immutable(network.Child("subnet", "cidrBlock"), was.VirtualNetwork.Subnet.CIDRBlock, spec.VirtualNetwork.Subnet.CIDRBlock)
	f.immutableName(network.Child("subnet", "name"), was.VirtualNetwork.Subnet.Name, spec.VirtualNetwork.Subnet.Name)

	accessPath := path.Child("apiServerAccessProfile")
	oldAccess, access := orZero(was.APIServerAccessProfile), orZero(spec.APIServerAccessProfile)
	f.immutable(accessPath.Child("enablePrivateCluster"), oldAccess.EnablePrivateCluster, access.EnablePrivateCluster)
	f.immutable(accessPath.Child("enablePrivateClusterPublicFQDN"), oldAccess.EnablePrivateClusterPublicFQDN, access.EnablePrivateClusterPublicFQDN)
	f.immutableName(accessPath.Child("privateDNSZone"), oldAccess.PrivateDNSZone, access.PrivateDNSZone)

	f.aadChange(path.Child("aadProfile"), was.AADProfile, spec.AADProfile)
	f.securityChange(path.Child("securityProfile"), orZero(was.SecurityProfile), orZero(spec.SecurityProfile))
	f.extensionsChange(path.Child("extensions"), was.Extensions, spec.Extensions)
	f.controlPlaneFeaturesChange(path, was, spec)
}

func (f *faults) oneWaySettings(was, spec *infrav1.AzureManagedControlPlaneClassSpec) {
	addons := sets.New[string]()
	for _, addon := range spec.AddonProfiles {
		addons.Insert(addon.Name)
	}
	for _, addon := range was.AddonProfiles {
		if !addons.Has(addon.Name) {
			f.removed(specPath.Child("addonProfiles").Key(addon.Name), "set enabled to false instead")
		}
	}
	if orZero(was.AutoUpgradeProfile).UpgradeChannel != "" && orZero(spec.AutoUpgradeProfile).UpgradeChannel == "" {
		f.removed(specPath.Child("autoUpgradeProfile", "upgradeChannel"), "set it to none instead")
	}
	if hasOIDCIssuer(was) && !hasOIDCIssuer(spec) {
		f.invalid(specPath.Child("oidcIssuerProfile", "enabled"), false, "must stay true, because AKS cannot turn the issuer off")
	}
	const overlay = infrav1.NetworkPluginModeOverlay
	if was.NetworkPluginMode != overlay && spec.NetworkPluginMode == overlay && was.NetworkPolicy != "" {
		f.invalid(specPath.Child("networkPluginMode"), overlay, "must stay unset on a cluster that has networkPolicy %s", was.NetworkPolicy)
	}
}

func (f *faults) aadChange(path *field.Path, old, profile *infrav1.AADProfile) {
	if old == nil {
		return
	}
	if profile == nil {
		f.removed(path, "AKS cannot turn Entra ID integration off")
		return
	}
	if old.Managed && !profile.Managed {
		f.invalid(path.Child("managed"), false, "must stay true, because AKS cannot turn Entra ID integration off")
	}
	if len(old.AdminGroupObjectIDs) > 0 && len(profile.AdminGroupObjectIDs) == 0 {
		f.required(path.Child("adminGroupObjectIDs"), "must keep at least one group")
	}
}

func (f *faults) securityChange(path *field.Path, old, profile infrav1.SecurityProfile) {
	const disable = "set enabled to false instead"
	if old.AzureKeyVaultKms != nil && profile.AzureKeyVaultKms == nil {
		f.removed(path.Child("azureKeyVaultKms"), disable)
	}
	if old.Defender != nil && profile.Defender == nil {
		f.removed(path.Child("defender"), "set securityMonitoring.enabled to false instead")
	}
	if old.ImageCleaner != nil && profile.ImageCleaner == nil {
		f.removed(path.Child("imageCleaner"), disable)
	}
	if old.WorkloadIdentity != nil && profile.WorkloadIdentity == nil {
		f.removed(path.Child("workloadIdentity"), disable)
	}
}

func (f *faults) extensionsChange(path *field.Path, old, extensions []infrav1.AKSExtension) {
	byName := make(map[string]infrav1.AKSExtension, len(old))
	for _, extension := range old {
		byName[extension.Name] = extension
	}
	for i, extension := range extensions {
		was, existed := byName[extension.Name]
		if !existed {
			continue
		}
		path := path.Index(i)
		whenBothSet := func(name, old, value string) {
			if old != "" && value != "" {
				f.immutable(path.Child(name), old, value)
			}
		}
		whenBothSet("extensionType", was.ExtensionType, extension.ExtensionType)
		whenBothSet("releaseTrain", was.ReleaseTrain, extension.ReleaseTrain)
		whenBothSet("version", was.Version, extension.Version)
		if was.Plan != nil && extension.Plan != nil {
			f.immutable(path.Child("plan"), was.Plan, extension.Plan)
		}
		f.immutable(path.Child("identity"), was.Identity, extension.Identity)
		f.immutable(path.Child("scope"), was.Scope, extension.Scope)
	}
}

func orZero[T any](block *T) T {
	var zero T
	return ptr.Deref(block, zero)
}
