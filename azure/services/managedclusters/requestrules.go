package managedclusters

import (
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// requestRules say what an update of a cluster leaves out of Azure's own answer, and what is changed together.
var requestRules = drift.Rules{
	// The cluster's identity lies outside properties and is always sent whole, since Azure refuses a user-assigned one
	// without its id.
	"properties": {Merges: true},

	// Only Azure sets these.
	"identity.principalId":                                            {ReadOnly: true},
	"identity.tenantId":                                               {ReadOnly: true},
	"identity.userAssignedIdentities.*.*":                             {ReadOnly: true},
	"properties.status":                                               {ReadOnly: true},
	"properties.powerState":                                           {ReadOnly: true},
	"properties.currentKubernetesVersion":                             {ReadOnly: true},
	"properties.fqdn":                                                 {ReadOnly: true},
	"properties.privateFQDN":                                          {ReadOnly: true},
	"properties.azurePortalFQDN":                                      {ReadOnly: true},
	"properties.maxAgentPools":                                        {ReadOnly: true},
	"properties.resourceUID":                                          {ReadOnly: true},
	"properties.privateLinkResources":                                 {ReadOnly: true},
	"properties.controlPlanePluginProfiles":                           {ReadOnly: true},
	"properties.oidcIssuerProfile.issuerURL":                          {ReadOnly: true},
	"properties.httpProxyConfig.effectiveNoProxy":                     {ReadOnly: true},
	"properties.networkProfile.*.effectiveOutboundIPs":                {ReadOnly: true},
	"properties.networkProfile.bastionProfile.bastionId":              {ReadOnly: true},
	"properties.ingressProfile.*.identity":                            {ReadOnly: true},
	"properties.ingressProfile.*.defaultDomain.domainName":            {ReadOnly: true},
	"properties.addonProfiles.*.identity":                             {ReadOnly: true},
	"properties.addonProfiles.*.config.effectiveApplicationGatewayId": {ReadOnly: true},
	"properties.podIdentityProfile.*.*.provisioningState":             {ReadOnly: true},
	"properties.podIdentityProfile.*.*.provisioningInfo":              {ReadOnly: true},

	// Each of these features may name a resource that a policy or another team chose, and on which we have no right.
	"properties.addonProfiles.*":          {Block: true},
	"properties.securityProfile.*":        {Block: true},
	"properties.azureMonitorProfile.*":    {Block: true},
	"properties.ingressProfile.*":         {Block: true},
	"properties.securityProfile.defender": {Block: true, IsOff: defenderIsOff},
	"properties.serviceMeshProfile":       {Block: true, IsOff: func(mesh drift.Document) bool { return !meshIsOn(mesh) }},
	"properties.podIdentityProfile":       {Block: true},
	// The subnet and the zone are left out one by one, as CAPZ does. If the whole profile were left out, Azure might
	// open the API server to everyone.
	"properties.apiServerAccessProfile":                {Subject: "API server"},
	"properties.apiServerAccessProfile.subnetId":       {Block: true},
	"properties.apiServerAccessProfile.privateDNSZone": {Block: true},
	// The Azure CLI leaves this out of an upgrade too. Unless it is declared, nothing is gained by repeating it.
	"properties.servicePrincipalProfile": {Keep: true, Contradicts: func(r drift.Request) bool { return !r.Changes("properties.servicePrincipalProfile") }},

	// Monitoring has two fields for one thing, and the one that is repeated wins over the one that is changed.
	"properties.addonProfiles.omsagent":                {Block: true, Subject: "monitoring", Contradicts: onlyChangeTo(containerInsights, monitoringAddon)},
	"properties.azureMonitorProfile.containerInsights": {Block: true, Subject: "monitoring", Contradicts: onlyChangeTo(monitoringAddon, containerInsights)},

	// The old values of these follow from the setting that is being changed.
	"kind":                                   {Subject: "sku", Contradicts: drift.ChangeTo("sku.name")},
	"identity.userAssignedIdentities":        {Whole: true, Keep: true, Contradicts: isSystemAssigned},
	"properties.aadProfile.clientAppID":      {Contradicts: drift.ChangeTo("properties.aadProfile.managed")},
	"properties.aadProfile.serverAppID":      {Contradicts: drift.ChangeTo("properties.aadProfile.managed")},
	"properties.networkProfile.podCidrs":     {Contradicts: drift.ChangeTo("properties.networkProfile.podCidr")},
	"properties.networkProfile.serviceCidrs": {Contradicts: drift.ChangeTo("properties.networkProfile.serviceCidr")},
	// Azure refuses the settings of one outbound type beside another.
	"properties.networkProfile.loadBalancerProfile":                        {Block: true, Subject: "egress"},
	"properties.networkProfile.loadBalancerProfile.managedOutboundIPs":     {Contradicts: leavesBalancerUnused},
	"properties.networkProfile.loadBalancerProfile.outboundIPs":            {Contradicts: leavesBalancerUnused},
	"properties.networkProfile.loadBalancerProfile.outboundIPPrefixes":     {Contradicts: leavesBalancerUnused},
	"properties.networkProfile.loadBalancerProfile.allocatedOutboundPorts": {Contradicts: leavesBalancerUnused},
	"properties.networkProfile.loadBalancerProfile.idleTimeoutInMinutes":   {Contradicts: leavesBalancerUnused},
	"properties.networkProfile.natGatewayProfile":                          {Contradicts: leavesGatewayUnused, Subject: "egress"},

	// Half of such a change could lock everyone out, or would be refused for want of the other half.
	"sku":                                         {Subject: "sku"},
	"properties.supportPlan":                      {Subject: "sku"},
	"identity":                                    {Subject: "identity"},
	"properties.identityProfile":                  {Subject: "identity", Block: true},
	"properties.aadProfile":                       {Subject: "sign-in", Keep: true},
	"properties.disableLocalAccounts":             {Subject: "sign-in"},
	"properties.oidcIssuerProfile":                {Subject: "workload identity", Keep: true},
	"properties.securityProfile.workloadIdentity": {Subject: "workload identity"},
	"properties.networkProfile":                   {Subject: "network"},
}

// PoolRequestRules are the requestRules of a pool, whether it is sent alone or in its cluster's request.
var PoolRequestRules = drift.Rules{
	"properties": {Merges: true},

	"properties.eTag":                       {ReadOnly: true},
	"properties.status":                     {ReadOnly: true},
	"properties.currentOrchestratorVersion": {ReadOnly: true},
	"properties.virtualMachineNodesStatus":  {ReadOnly: true},
	"properties.localDNSProfile.state":      {ReadOnly: true},
	// Repeating an image asks for a rollback to it.
	"properties.nodeImageVersion": {Omit: true},

	// Every client that is known to work repeats these, and nothing shows that Azure takes an update without them.
	"properties.vnetSubnetID": {Required: true},
	"properties.podSubnetID":  {Required: true},
}

const (
	monitoringAddon   = "properties.addonProfiles.omsagent"
	containerInsights = "properties.azureMonitorProfile.containerInsights"
)

// onlyChangeTo returns a test for a request that changes the field twin and not the field own.
func onlyChangeTo(twin, own string) func(drift.Request) bool {
	return func(r drift.Request) bool { return r.Changes(twin) && !r.Changes(own) }
}

func defenderIsOff(defender drift.Document) bool {
	return drift.Get(defender, "securityMonitoring", "enabled") == false
}

func isSystemAssigned(r drift.Request) bool {
	return strings.EqualFold(drift.Text(r.Body, "identity", "type"), string(acs.ResourceIdentityTypeSystemAssigned))
}

func outboundType(r drift.Request) string {
	return strings.ToLower(drift.Text(r.Body, "properties", "networkProfile", "outboundType"))
}

func leavesBalancerUnused(r drift.Request) bool {
	return outboundType(r) != "" && outboundType(r) != "loadbalancer"
}

func leavesGatewayUnused(r drift.Request) bool {
	return outboundType(r) != "" && !strings.HasPrefix(outboundType(r), "managednatgateway")
}
