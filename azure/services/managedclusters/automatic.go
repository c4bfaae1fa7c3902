package managedclusters

import (
	"slices"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

// This file keeps our defaults out of the way of AKS Automatic, which chooses many settings itself and refuses others.

const hostedSystem = "hostedSystemProfile"

func isAutomatic(body drift.Document) bool {
	return has(body, "sku.name", string(infrav1.SKUNameAutomatic))
}

// namesSKU reports whether the spec names a SKU. If it does not, the cluster keeps the one that it has. Older records
// list the name although no spec had it.
func namesSKU(sku drift.Document) bool { return drift.Text(sku, "name") != "" }

func hostsSystemNodes(body drift.Document) bool {
	return drift.Get(body, "properties", hostedSystem, "enabled") == true
}

// declareHostedSystem sets a field that is newer than the SDK's models, unless a patch or an override has.
func declareHostedSystem(desired drift.Document, profile *infrav1.HostedSystemProfile) {
	if profile != nil && profile.Enabled != nil && drift.Get(desired, "properties", hostedSystem, "enabled") == nil {
		drift.Set(desired, *profile.Enabled, "properties", hostedSystem, "enabled")
	}
}

// fitToAutomatic removes the defaults that AKS Automatic refuses from the initial body, and adds those that it needs.
func fitToAutomatic(cluster services.Cluster, desired, initial drift.Document) {
	if !isAutomatic(desired) {
		return
	}
	// Admission writes false here, and Automatic needs the issuer.
	drift.Delete(initial, "properties", "oidcIssuerProfile")
	drift.Delete(initial, "properties", "servicePrincipalProfile")
	if !hasOwnSSHKey(initial) {
		drift.Delete(initial, "properties", "linuxProfile")
	}
	// Admission names the azure plugin, which by itself would ask for pod addresses from the nodes' subnet.
	setNetwork(initial, "networkPluginMode", infrav1.NetworkPluginModeOverlay)
	setNetwork(initial, "networkDataplane", infrav1.NetworkDataplaneCilium)
	// The empty profile tells chooseSystemNodes that the api-version has it.
	if cluster.APIVersion() >= services.HostedSystemAPIVersion && drift.Get(initial, "properties", hostedSystem) == nil {
		drift.Set(initial, drift.Document{}, "properties", hostedSystem)
	}
}

func asksForFreeTier(body drift.Document) bool {
	return has(body, "sku.tier", "", string(infrav1.SKUTierFree))
}

// automaticTier returns the tier to use in place of Free, which is the schema's default and to which an Automatic
// cluster cannot be changed. That is Standard, the cheapest allowed. A cluster keeps its tier if that is Free already,
// or if a patch leaves the tier undeclared.
func automaticTier(desired, existing drift.Document) any {
	if asksForFreeTier(existing) || has(desired, "sku.tier", "") {
		return drift.Get(existing, "sku", "tier")
	}
	return string(infrav1.SKUTierStandard)
}

// chooseSystemNodes reports whether an Automatic cluster starts with no pool, on system nodes that AKS runs, and
// makes its request say so. Its User pools are then added through the pool API.
func chooseSystemNodes(body drift.Document, profiles []drift.Document) (hosted bool, err error) {
	profile, offered := drift.Get(body, "properties", hostedSystem).(drift.Document)
	if len(profile) == 0 {
		drift.Delete(body, "properties", hostedSystem)
	}
	const addPool = "Add a MachinePool whose AzureManagedMachinePool has spec.mode: System"
	switch declared := drift.Get(profile, "enabled"); {
	case declared == false, slices.ContainsFunc(profiles, isSystemPool):
		return false, nil
	case declared == true:
		return true, nil
	case !offered:
		return false, azure.Stalled(infrav1.NoSystemPoolReason,
			"The cluster's api-version needs a System pool. "+
				"%s, or set spec.armAPIVersion to %s or later, in which AKS can run the system nodes",
			addPool, services.HostedSystemAPIVersion)
	case slices.ContainsFunc(profiles, func(profile drift.Document) bool { return profile == nil }):
		return false, azure.Stalled(infrav1.NoSystemPoolReason,
			"One of the Cluster's pools is missing, paused or only observed, and may be meant as its System pool. "+
				"%s, or set spec.hostedSystemProfile.enabled: true to have AKS run the system nodes", addPool)
	case hasOwnSSHKey(body):
		return false, azure.Stalled(infrav1.NoSystemPoolReason,
			"AKS takes no SSH key for a cluster whose system nodes it runs. "+
				"%s, or create the control plane again without spec.sshPublicKey", addPool)
	}
	drift.Set(body, true, "properties", hostedSystem, "enabled")
	return true, nil
}
