package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"strings"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

const (
	// aksManagedSpace is the address space of every virtual network that AKS makes.
	aksManagedSpace = "10.224.0.0/12"
	// defaultServiceRange is what AKS gives a cluster that names none.
	defaultServiceRange = "10.0.0.0/16"

	reasonInvalidRange = "InvalidRange"
)

// network is a virtual network as one cluster uses it. The pods' addresses are inside it, whether they use the nodes' subnet or
// their own.
type network struct {
	cluster string
	// id is the same for clusters that share the network.
	id              string
	space, services []netip.Prefix
}

// flatNetwork returns a cluster's network, or why other clusters cannot reach its pods.
func flatNetwork(cluster *clusterv1.Cluster, controlPlane *infrav1.AzureManagedControlPlane) (network, cause) {
	const remedy = " Only Azure CNI without overlay gives pods addresses of the virtual network"
	spec := controlPlane.Spec
	plugin, mode, serviceRange := networkProfile(spec)
	switch {
	case plugin == infrav1.NetworkPluginKubenet:
		return network{}, cause{"KubenetNetwork",
			"The control plane's networkPlugin is kubenet, whose pods other clusters cannot reach." + remedy}
	case plugin == infrav1.NetworkPluginNone:
		return network{}, cause{"UnknownNetwork",
			"The control plane's networkPlugin is none, so the pods' addresses are unknown." + remedy}
	case mode == infrav1.NetworkPluginModeOverlay:
		return network{}, cause{"OverlayNetwork",
			"The control plane's networkPluginMode is overlay, whose pods other clusters cannot reach." + remedy}
	}

	virtual := spec.VirtualNetwork
	group := cmp.Or(virtual.ResourceGroup, spec.ResourceGroupName)
	n := network{cluster: cluster.Name, id: strings.ToLower(path.Join(spec.SubscriptionID, group, virtual.Name))}
	space := virtual.CIDRBlock
	if ptr.Deref(spec.AKSManagedNetwork, false) {
		n.id, space = cluster.Name, aksManagedSpace
	}
	var err error
	n.space, err = prefixes(splitList(cmp.Or(cluster.Annotations[setv1.AddressSpaceAnnotation], space)))
	if err != nil || len(n.space) == 0 {
		return network{}, cause{reasonInvalidRange, "The address space cannot be read: " +
			"set the Cluster's annotation " + setv1.AddressSpaceAnnotation + " to CIDRs such as 10.1.0.0/16,10.2.0.0/16"}
	}
	serviceRanges := cmp.Or(serviceRange, strings.Join(cluster.Spec.ClusterNetwork.Services.CIDRBlocks, ","), defaultServiceRange)
	n.services, err = prefixes(splitList(serviceRanges))
	if err != nil {
		return network{}, cause{reasonInvalidRange,
			"spec.clusterNetwork.services.cidrBlocks of the Cluster, and any serviceCidr in armProperties, must hold CIDRs"}
	}
	return n, cause{}
}

// networkProfile returns a cluster's network settings. A value in armProperties overrides the typed field, as it does in the
// request to Azure.
func networkProfile(spec infrav1.AzureManagedControlPlaneSpec) (plugin, mode, serviceRange string) {
	var body struct {
		Properties struct {
			NetworkProfile struct{ NetworkPlugin, NetworkPluginMode, ServiceCidr string }
		}
	}
	if spec.ARMProperties != nil {
		_ = json.Unmarshal(spec.ARMProperties.Raw, &body) // Azure refuses values of another type, so they never apply.
	}
	profile := body.Properties.NetworkProfile
	plugin = strings.ToLower(cmp.Or(profile.NetworkPlugin, spec.NetworkPlugin))
	mode = strings.ToLower(cmp.Or(profile.NetworkPluginMode, spec.NetworkPluginMode))
	return plugin, mode, profile.ServiceCidr
}

func prefixes(cidrs []string) ([]netip.Prefix, error) {
	var parsed []netip.Prefix
	for _, cidr := range cidrs {
		prefix, err := netip.ParsePrefix(cidr)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, prefix)
	}
	return parsed, nil
}

// overlap says why two clusters cannot route to each other, if they cannot. Clusters in one network always can, because Azure
// never assigns an address twice. Two networks can be peered only if their address spaces do not overlap. Two Service ranges may
// be equal, but neither may cover the other cluster's pods.
func (n network) overlap(other network) cause {
	if n.id == other.id {
		return cause{}
	}
	for _, pair := range []struct {
		ours, theirs []netip.Prefix
		format       string
	}{
		{n.space, other.space, "Its virtual network %s overlaps the virtual network %s of member %s"},
		{n.services, other.space, "Its Service range %s overlaps the virtual network %s of member %s"},
		{n.space, other.services, "Its virtual network %s overlaps the Service range %s of member %s"},
	} {
		for _, ours := range pair.ours {
			for _, theirs := range pair.theirs {
				if ours.Overlaps(theirs) {
					return cause{"OverlappingRanges", fmt.Sprintf(pair.format, ours, theirs, other.cluster) +
						". Members need one virtual network, or peered ones with ranges of their own"}
				}
			}
		}
	}
	return cause{}
}
