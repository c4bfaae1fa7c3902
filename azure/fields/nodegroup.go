package fields

import "strings"

// DefaultNodeGroup returns the name that AKS gives a cluster's node resource group, which is also the default of
// spec.nodeResourceGroupName.
func DefaultNodeGroup(resourceGroup, cluster, location string) string {
	return "MC_" + resourceGroup + "_" + cluster + "_" + location
}

// IsDefaultNodeGroup reports whether name is that default, however the region in either is spelled.
func IsDefaultNodeGroup(name, resourceGroup, cluster, location string) bool {
	return sameRegion(name, DefaultNodeGroup(resourceGroup, cluster, location))
}

// sameRegion compares text that is a region or ends in one. Azure takes both West Europe and westeurope.
func sameRegion(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, " ", ""), strings.ReplaceAll(b, " ", ""))
}
