package webhooks

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// This file holds the rules that treat an edit and its reversal differently. Each leaves a way back unless Azure has none:
//
//   - A feature must be turned off explicitly before its field can be removed, so that a lost line does not disable it.
//   - A change that Azure cannot undo can be reverted while the status shows that Azure does not have it.
//
// An empty status, as after a move, never counts as showing that.

// oneWaySettings checks an edit of a control plane whose cluster may exist.
func (f *findings) oneWaySettings(old, cp *infrav1.AzureManagedControlPlane) {
	was, spec := &old.Spec.AzureManagedControlPlaneClassSpec, &cp.Spec.AzureManagedControlPlaneClassSpec
	f.versionChange(old, cp.Spec.Version)
	if ptr.Deref(old.Status.EntraID, true) {
		f.entraChange(was, spec)
	}
	security := orZero(was.SecurityProfile)
	// The status gets the node resource group and the issuer together, so the one without the other shows that Azure
	// has no issuer.
	if old.Status.NodeResourceGroupName != "" && old.Status.OIDCIssuerProfile == nil {
		security.WorkloadIdentity = nil // Azure cannot have it without the issuer.
	} else if hasOIDCIssuer(was) && !hasOIDCIssuer(spec) {
		f.invalid(specPath.Child("oidcIssuerProfile", "enabled"), false, "must stay true, because AKS cannot turn the issuer off")
	}
	f.securityChange(specPath.Child("securityProfile"), security, orZero(spec.SecurityProfile))
	for _, addon := range was.AddonProfiles {
		kept := slices.ContainsFunc(spec.AddonProfiles, func(other infrav1.AddonProfile) bool { return other.Name == addon.Name })
		if addon.Enabled && !kept {
			f.removedWhileOn(specPath.Child("addonProfiles").Key(addon.Name), "enabled to false")
		}
	}
	oldChannel, channel := orZero(was.AutoUpgradeProfile).UpgradeChannel, orZero(spec.AutoUpgradeProfile).UpgradeChannel
	if oldChannel != "" && oldChannel != infrav1.UpgradeChannelNone && channel == "" {
		f.removedWhileOn(specPath.Child("autoUpgradeProfile", "upgradeChannel"), "it to none")
	}
}

func (f *findings) removedWhileOn(path *field.Path, setting string) {
	f.required(path, "cannot be removed while it is on: set "+setting+" first, in an edit of its own")
}

// versionChange refuses a downgrade. A version that Azure has not reached, such as one that skips a minor, can still be
// taken back.
func (f *findings) versionChange(old *infrav1.AzureManagedControlPlane, version string) {
	path, was, status := specPath.Child("version"), old.Spec.Version, &old.Status
	floor := was
	if isOlder(status.Version, floor) {
		floor = status.Version
	}
	switch {
	case version == was:
	case status.NodeResourceGroupName != "" && status.Version == "":
		// The controller has seen the cluster, which has yet to come up at any version.
	case isOlder(version, status.AutoUpgradeVersion):
		f.invalid(path, version, "must stay %s or become %s or later, which the upgrade channel has reached", was, status.AutoUpgradeVersion)
	case isOlder(version, floor):
		f.invalid(path, version, "must be %s or later, because AKS cannot downgrade a cluster", floor)
	}
}

// entraChange refuses edits that would turn Entra ID integration off, or that Azure would ignore.
func (f *findings) entraChange(old, spec *infrav1.AzureManagedControlPlaneClassSpec) {
	if ptr.Deref(old.DisableLocalAccounts, false) && spec.DisableLocalAccounts == nil {
		f.removedWhileOn(specPath.Child("disableLocalAccounts"), "it to false")
	}
	path, was, profile := specPath.Child("aadProfile"), old.AADProfile, spec.AADProfile
	switch {
	case was == nil:
	case profile == nil:
		f.required(path, "cannot be removed, because AKS cannot turn Entra ID integration off")
	case was.Managed && !profile.Managed:
		f.invalid(path.Child("managed"), false, "must stay true, because AKS cannot turn Entra ID integration off")
	case len(was.AdminGroupObjectIDs) > 0 && len(profile.AdminGroupObjectIDs) == 0 && !overridesAdminGroups(spec):
		f.required(path.Child("adminGroupObjectIDs"), "must keep at least one group, since an empty list leaves those in Azure as they are. "+
			"To remove them all, also set armProperties to {properties: {aadProfile: {adminGroupObjectIDs: []}}}")
	}
}

func overridesAdminGroups(spec *infrav1.AzureManagedControlPlaneClassSpec) bool {
	var body map[string]any
	err := json.Unmarshal(orZero(spec.ARMProperties).Raw, &body)
	return err == nil && lookUp(body, "properties", "aadProfile", "adminGroupObjectIDs") != nil
}

// securityChange refuses the removal of a security feature that is on.
func (f *findings) securityChange(path *field.Path, old, profile infrav1.SecurityProfile) {
	const disable = "enabled to false"
	if orZero(old.AzureKeyVaultKms).Enabled && profile.AzureKeyVaultKms == nil {
		f.removedWhileOn(path.Child("azureKeyVaultKms"), disable)
	}
	if orZero(old.Defender).SecurityMonitoring.Enabled && profile.Defender == nil {
		f.removedWhileOn(path.Child("defender"), "securityMonitoring."+disable)
	}
	if orZero(old.ImageCleaner).Enabled && profile.ImageCleaner == nil {
		f.removedWhileOn(path.Child("imageCleaner"), disable)
	}
	if orZero(old.WorkloadIdentity).Enabled && profile.WorkloadIdentity == nil {
		f.removedWhileOn(path.Child("workloadIdentity"), disable)
	}
}
