package managedclusters

import (
	"fmt"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
)

// Rules say how a managed cluster is compared and updated. The defaults and the mutability of the spec's own fields
// come from fields.ControlPlane.
var Rules = fields.ControlPlane.AddTo(comparisonRules.With(requestRules))

// comparisonRules say when Azure has a declared value. For a property without a row in fields.ControlPlane, they also
// say whether it is fixed, and what happens when it is no longer declared.
var comparisonRules = drift.Rules{
	"location":      {Location: true},
	"tags":          {Entries: true},
	"tags.Name":     {Caseless: true},
	"sku.name":      {Keep: true, When: namesSKU},
	"identity.type": {Reset: "SystemAssigned"},

	"properties.kubernetesVersion": {AtLeast: "currentKubernetesVersion"},
	// Pools change only through their own API: a stale list here fails the update or undoes a pool's change.
	"properties.agentPoolProfiles": {Omit: true, ReadOnly: true},

	"properties.fqdnSubdomain":       {Fixed: true},
	"properties.nodeResourceGroup":   {Caseless: true},
	"properties.enableRBAC":          {Fixed: true, Default: true},
	"properties.diskEncryptionSetID": {Fixed: true},

	// The client and object ids that Azure fills in belong to the old identity, and must not go with a new one.
	"properties.identityProfile.*":                {Keep: true, Whole: true},
	"properties.linuxProfile":                     {Keep: true, Text: true},
	"properties.windowsProfile":                   {Keep: true},
	"properties.windowsProfile.licenseType":       {Default: "None"},
	"properties.windowsProfile.enableCSIProxy":    {Default: true},
	"properties.windowsProfile.adminPassword":     {Secret: true},
	"properties.servicePrincipalProfile.clientId": {Default: "msi"},
	"properties.servicePrincipalProfile.secret":   {Secret: true},
	"properties.aadProfile.serverAppSecret":       {Secret: true},
	// A proxy's URL may hold its password.
	"properties.httpProxyConfig": {Sensitive: true, Text: true},
	// Neither value needs clearing. A declared proxy that is turned off is reported by checkProxyOn.
	"properties.httpProxyConfig.enabled": {Implied: true, Default: false},
	// Azure may add its own addresses to the list.
	"properties.httpProxyConfig.noProxy": {Superset: true, Elements: func(entry any) string { return fmt.Sprint(entry) }},

	"properties.hostedSystemProfile.enabled": {Keep: true},

	"properties.serviceMeshProfile.istio": {When: meshIsOn},

	"properties.addonProfiles.*.enabled": {Reset: false},
	"properties.addonProfiles.*.config":  {Entries: true, Sensitive: true, When: addonIsOn},

	"properties.metricsProfile.costAnalysis.enabled":           {Reset: false},
	"properties.workloadAutoScalerProfile.*.enabled":           {Reset: false},
	"properties.upgradeSettings.overrideSettings.forceUpgrade": {Reset: false},
	"properties.azureMonitorProfile.metrics.enabled":           {Reset: false},
	"properties.ingressProfile.webAppRouting.enabled":          {Reset: false},
	"properties.nodeResourceGroupProfile.restrictionLevel":     {Reset: "Unrestricted"},
	"properties.apiServerAccessProfile.disableRunCommand":      {Reset: false},
	"properties.storageProfile.diskCSIDriver.enabled":          {Reset: true},
	"properties.storageProfile.fileCSIDriver.enabled":          {Reset: true},
	"properties.storageProfile.snapshotController.enabled":     {Reset: true},

	// Turning this off can take away volumes that are in use, so the spec must ask for that.
	"properties.storageProfile.blobCSIDriver.enabled": {Keep: true, Default: false},

	"properties.networkProfile.serviceCidr":     {Fixed: true, Default: "10.0.0.0/16"},
	"properties.networkProfile.podCidr":         {Keep: true, Default: "10.244.0.0/16", When: podsHaveOwnRange},
	"properties.networkProfile.loadBalancerSku": {Subject: "egress"},
	"properties.networkProfile.outboundType":    {Subject: "egress"},

	"properties.networkProfile.loadBalancerProfile.backendPoolType":              {Default: "nodeIPConfiguration"},
	"properties.networkProfile.natGatewayProfile.managedOutboundIPProfile.count": {Reset: 1.0},
	"properties.networkProfile.natGatewayProfile.idleTimeoutInMinutes":           {Reset: 4.0},

	"properties.securityProfile.azureKeyVaultKms.keyVaultResourceId": {When: vaultIsPrivate, Contradicts: vaultIsPublic},
}

// addonIsOn reports whether Azure uses an add-on's config. It drops the config of a disabled add-on or, for monitoring,
// keeps the old one.
func addonIsOn(addon drift.Document) bool {
	return addon != nil && drift.Get(addon, "enabled") != false
}

// podsHaveOwnRange reports whether pods get their addresses from podCidr. If they get them from a subnet, Azure may not
// show the range.
func podsHaveOwnRange(network drift.Document) bool {
	usesAzurePlugin := strings.EqualFold(drift.Text(network, "networkPlugin"), infrav1.NetworkPluginAzure)
	return !usesAzurePlugin || drift.Text(network, "networkPluginMode") != ""
}

// meshIsOn reports whether Azure uses a mesh's settings. It drops the revisions of a disabled mesh.
func meshIsOn(mesh drift.Document) bool {
	return !strings.EqualFold(drift.Text(mesh, "mode"), "Disabled")
}

// vaultIsPrivate reports whether the key vault needs its id. A public vault has none, and ARM refuses an empty id as a
// way to clear it.
func vaultIsPrivate(kms drift.Document) bool {
	return strings.EqualFold(drift.Text(kms, "keyVaultNetworkAccess"), "Private") || drift.Text(kms, "keyVaultResourceId") != ""
}

func vaultIsPublic(r drift.Request) bool {
	return strings.EqualFold(drift.Text(r.Body, "properties", "securityProfile", "azureKeyVaultKms", "keyVaultNetworkAccess"), "Public")
}
