package virtualnetworks

import "github.com/capaks/cluster-api-provider-aks/azure/drift"

// A PUT replaces a network or a subnet, so an update repeats all that someone has set, with every resource that it
// names: a security group, a route table, a NAT gateway, a peering. These rules leave out what only Azure sets.

// SubnetRequestRules apply to a subnet, whether it is sent by itself or within its network's request.
var SubnetRequestRules = drift.Rules{
	"properties.ipConfigurationProfiles":          {ReadOnly: true},
	"properties.ipConfigurations":                 {ReadOnly: true},
	"properties.privateEndpoints":                 {ReadOnly: true},
	"properties.purpose":                          {ReadOnly: true},
	"properties.resourceNavigationLinks":          {ReadOnly: true},
	"properties.serviceAssociationLinks":          {ReadOnly: true},
	"properties.*.*.allocatedAddressPrefixes":     {ReadOnly: true},
	"properties.*.*.etag":                         {ReadOnly: true},
	"properties.*.*.type":                         {ReadOnly: true},
	"properties.*.*.provisioningState":            {ReadOnly: true},
	"properties.*.*.properties.provisioningState": {ReadOnly: true},
	"properties.delegations.*.id":                 {ReadOnly: true},
	"properties.delegations.*.properties.actions": {ReadOnly: true},
}

var requestRules = drift.Rules{
	"properties.flowLogs":                         {ReadOnly: true},
	"properties.resourceGuid":                     {ReadOnly: true},
	"properties.bgpCommunities.regionalCommunity": {ReadOnly: true},
	"properties.addressSpace.ipamPoolPrefixAllocations.*.allocatedAddressPrefixes": {ReadOnly: true},

	// Azure identifies subnets and peerings by their names.
	"properties.subnets.*.id":                     {ReadOnly: true},
	"properties.virtualNetworkPeerings.*.id":      {ReadOnly: true},
	"properties.*.*.etag":                         {ReadOnly: true},
	"properties.*.*.type":                         {ReadOnly: true},
	"properties.*.*.properties.provisioningState": {ReadOnly: true},

	"properties.virtualNetworkPeerings.*.properties.resourceGuid":                                           {ReadOnly: true},
	"properties.virtualNetworkPeerings.*.properties.remoteVirtualNetworkEncryption":                         {ReadOnly: true},
	"properties.virtualNetworkPeerings.*.properties.remoteBgpCommunities.regionalCommunity":                 {ReadOnly: true},
	"properties.virtualNetworkPeerings.*.properties.*.ipamPoolPrefixAllocations.*.allocatedAddressPrefixes": {ReadOnly: true},
}.With(inEachSubnet(SubnetRequestRules))

func inEachSubnet(rules drift.Rules) drift.Rules {
	nested := drift.Rules{}
	for path, rule := range rules {
		nested["properties.subnets.*."+path] = rule
	}
	return nested
}
