package agentpools

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// nodeDefaults are what a node has where Azure shows no value, from AKS's page on custom node configuration.
// Settings whose default goes by the operating system, its release or the VM's memory are left out.
var nodeDefaults = drift.Rules{
	"properties.kubeletConfig.cpuManagerPolicy":      {Implied: "none"},
	"properties.kubeletConfig.cpuCfsQuota":           {Implied: true},
	"properties.kubeletConfig.cpuCfsQuotaPeriod":     {Implied: "100ms"},
	"properties.kubeletConfig.imageGcHighThreshold":  {Implied: 85.0},
	"properties.kubeletConfig.imageGcLowThreshold":   {Implied: 80.0},
	"properties.kubeletConfig.topologyManagerPolicy": {Implied: "none"},
	"properties.kubeletConfig.failSwapOn":            {Implied: true},
	"properties.kubeletConfig.containerLogMaxFiles":  {Implied: 5.0},
	"properties.kubeletConfig.podMaxPids":            {Implied: -1.0},

	"properties.linuxOSConfig.sysctls.fsAioMaxNr":                   {Implied: 65536.0},
	"properties.linuxOSConfig.sysctls.fsInotifyMaxUserWatches":      {Implied: 1048576.0},
	"properties.linuxOSConfig.sysctls.netCoreNetdevMaxBacklog":      {Implied: 1000.0},
	"properties.linuxOSConfig.sysctls.netCoreSomaxconn":             {Implied: 16384.0},
	"properties.linuxOSConfig.sysctls.netCoreWmemMax":               {Implied: 212992.0},
	"properties.linuxOSConfig.sysctls.netIpv4IpLocalPortRange":      {Implied: "32768 60999"},
	"properties.linuxOSConfig.sysctls.netIpv4NeighDefaultGcThresh1": {Implied: 4096.0},
	"properties.linuxOSConfig.sysctls.netIpv4NeighDefaultGcThresh2": {Implied: 8192.0},
	"properties.linuxOSConfig.sysctls.netIpv4NeighDefaultGcThresh3": {Implied: 16384.0},
	"properties.linuxOSConfig.sysctls.netIpv4TcpFinTimeout":         {Implied: 60.0},
	"properties.linuxOSConfig.sysctls.netIpv4TcpKeepaliveProbes":    {Implied: 9.0},
	"properties.linuxOSConfig.sysctls.netIpv4TcpKeepaliveTime":      {Implied: 7200.0},
	"properties.linuxOSConfig.sysctls.netIpv4TcpMaxSynBacklog":      {Implied: 16384.0},
	"properties.linuxOSConfig.sysctls.netIpv4TcpkeepaliveIntvl":     {Implied: 75.0},
	"properties.linuxOSConfig.sysctls.vmSwappiness":                 {Implied: 60.0},
	"properties.linuxOSConfig.sysctls.vmVfsCachePressure":           {Implied: 100.0},
}

// dropped lists the fixed fields that have been removed from the spec and that the pool still has. A field that has
// Azure's default is in neither list.
type dropped struct {
	// changed would have another value in a new pool, and unclear may or may not.
	changed, unclear []string
}

// droppedFrom sorts the fields that were once declared and no longer are by whether a new pool would have another
// value.
func droppedFrom(
	cluster services.Cluster, parent managedclusters.Observed, rules drift.Rules, desired, profile drift.Document, onceDeclared []string,
) (d dropped) {
	for _, path := range onceDeclared {
		have := valueAt(drift.Document{"properties": profile}, path)
		// A vmSize leaves the body only when the type changes, which is reported as such.
		if have == nil || path == "properties.vmSize" || declares(rules, desired, path) {
			continue
		}
		switch usual, certain := defaultOf(cluster, parent, profile, path); {
		case usual == nil && isZero(have), strings.EqualFold(fmt.Sprint(usual), fmt.Sprint(have)):
		case certain:
			d.changed = append(d.changed, path)
		default:
			d.unclear = append(d.unclear, path)
		}
	}
	return d
}

// defaultOf returns the value that Azure would give a pool like this one at an undeclared path. Nil stands for none,
// false and 0. If certain is false, Azure may choose another value.
func defaultOf(cluster services.Cluster, parent managedclusters.Observed, profile drift.Document, path string) (value any, certain bool) {
	switch path {
	case "properties.maxPods":
		return defaultMaxPods(parent, profile)
	case "properties.osDiskSizeGB":
		return defaultDiskSize(profile)
	case "properties.vnetSubnetID":
		if cluster.AKSManagesNetwork() {
			return nil, true
		}
		return cluster.SubnetID("").String(), true
	case "properties.type":
		return fields.DefaultPoolType, true
	case osSKUPath:
		if is(profile, "osType", acs.OSTypeWindows) {
			return fields.DefaultWindowsOSSKU, false
		}
		return Rules[osSKUPath].Default, false
	case "properties.enableFIPS", "properties.kubeletConfig.containerLogMaxSizeMB":
		return nil, false // AKS has changed these defaults from one release to the next.
	case "properties.linuxOSConfig.transparentHugePageEnabled":
		if strings.HasPrefix(drift.Text(profile, "osSKU"), string(acs.OSSKUUbuntu)) {
			return "always", true
		}
		return "madvise", false
	case "properties.linuxOSConfig.transparentHugePageDefrag":
		return "madvise", true
	}
	at := strings.Split(path, ".")
	if implied := nodeDefaults.At(at).Implied; implied != nil {
		return implied, true
	}
	rule := Rules.At(at)
	return cmp.Or(rule.Implied, rule.Default), !strings.HasPrefix(path, "properties.linuxOSConfig.sysctls.")
}

func defaultMaxPods(parent managedclusters.Observed, profile drift.Document) (pods any, certain bool) {
	network, _ := drift.Get(parent.Document, "properties", "networkProfile").(drift.Document)
	switch {
	case is(network, "networkPluginMode", acs.NetworkPluginModeOverlay),
		is(network, "networkPlugin", acs.NetworkPluginNone),
		drift.Text(profile, "podSubnetID") != "":
		return 250.0, true
	case is(network, "networkPlugin", acs.NetworkPluginKubenet):
		return 110.0, true
	}
	return 30.0, is(network, "networkPlugin", acs.NetworkPluginAzure)
}

// sizeWithCores matches the VM sizes whose number is that of their vCPUs. In older families it is only a rank.
var sizeWithCores = regexp.MustCompile(`(?i)^Standard_(?:[a-z]+(\d+)[a-z]*(?:_\w+)?_v[3-9]|[BF](\d+)[a-z]*(?:_v2)?)$`)

// defaultDiskSize returns the size of a managed disk, which depends on the number of vCPUs. An ephemeral disk fills the
// VM's local disk, whose size cannot be derived from the VM size's name.
func defaultDiskSize(profile drift.Document) (gigabytes any, certain bool) {
	var match []string
	if sizes := VMSizes(profile); len(sizes) == 1 {
		match = sizeWithCores.FindStringSubmatch(sizes[0])
	}
	if match == nil || is(profile, "osDiskType", acs.OSDiskTypeEphemeral) {
		return nil, false
	}
	switch cores, _ := strconv.Atoi(match[1] + match[2]); {
	case cores < 8:
		return 128.0, true
	case cores < 16:
		return 256.0, true
	case cores < 64:
		return 512.0, true
	default:
		return 1024.0, true
	}
}

// is compares a member with a value of an enumeration, which Azure takes in any letter case.
func is[T ~string](object drift.Document, key string, value T) bool {
	return strings.EqualFold(drift.Text(object, key), string(value))
}
