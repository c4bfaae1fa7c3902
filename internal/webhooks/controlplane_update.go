package webhooks

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api/util/topology"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func checkControlPlaneChange(_ context.Context, old, cp *infrav1.AzureManagedControlPlane) field.ErrorList {
	var f faults
	was, spec := withCorrections(old, cp), &cp.Spec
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
	if name := orZero(was.FleetsMember).Name; name != "" && spec.FleetsMember != nil && spec.FleetsMember.Name != name {
		f.invalid(specPath.Child("fleetsMember", "name"), spec.FleetsMember.Name,
			"must stay %q. To join under another name, remove fleetsMember first, which leaves the fleet", name)
	}
	if !awaitsCluster(old) {
		f.oneWaySettings(old, cp)
		f.migrations(old, cp)
		f.skuChange(old, cp)
	}
	return f.list
}

// checkControlPlaneTemplateChange leaves what Azure cannot undo to each control plane, which alone knows what Azure has.
func checkControlPlaneTemplateChange(ctx context.Context, old, template *infrav1.AzureManagedControlPlaneTemplate) field.ErrorList {
	if isTopologyDryRun(ctx, template) {
		return nil
	}
	var f faults
	was, spec := &old.Spec.Template.Spec, &template.Spec.Template.Spec
	f.controlPlaneClassChange(templatePath, &was.AzureManagedControlPlaneClassSpec, &spec.AzureManagedControlPlaneClassSpec)
	f.securityChange(templatePath.Child("securityProfile"), orZero(was.SecurityProfile), orZero(spec.SecurityProfile))
	f.templateSKUChange(&was.AzureManagedControlPlaneClassSpec, &spec.AzureManagedControlPlaneClassSpec)
	f.templateMigrations(&was.AzureManagedControlPlaneClassSpec, &spec.AzureManagedControlPlaneClassSpec)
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

	network := path.Child("virtualNetwork")
	f.immutable(network.Child("cidrBlock"), was.VirtualNetwork.CIDRBlock, spec.VirtualNetwork.CIDRBlock)
	f.immutable(network.Child("subnet", "cidrBlock"), was.VirtualNetwork.Subnet.CIDRBlock, spec.VirtualNetwork.Subnet.CIDRBlock)
	f.immutableName(network.Child("subnet", "name"), was.VirtualNetwork.Subnet.Name, spec.VirtualNetwork.Subnet.Name)

	accessPath := path.Child("apiServerAccessProfile")
	oldAccess, access := orZero(was.APIServerAccessProfile), orZero(spec.APIServerAccessProfile)
	f.immutable(accessPath.Child("enablePrivateCluster"), oldAccess.EnablePrivateCluster, access.EnablePrivateCluster)

	f.extensionsChange(path.Child("extensions"), was.Extensions, spec.Extensions)
	f.controlPlaneFeaturesChange(path, was, spec)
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
