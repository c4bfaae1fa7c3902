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

// network is a virtual network as one cluster uses it. Pods lie in it whether they use the nodes' subnet or one of their own.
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
		return network{}, cause{"KubenetNetwork", "The control plane's networkPlugin is kubenet, whose pods other clusters cannot reach." + remedy}
	case plugin == infrav1.NetworkPluginNone:
		return network{}, cause{"UnknownNetwork", "The control plane's networkPlugin is none, so the pods' addresses are unknown." + remedy}
	case mode == infrav1.NetworkPluginModeOverlay:
		return network{}, cause{"OverlayNetwork", "The control plane's networkPluginMode is overlay, whose pods other clusters cannot reach." + remedy}
	}

	virtual := spec.VirtualNetwork
	n := network{cluster: cluster.Name, id: strings.ToLower(path.Join(spec.SubscriptionID, cmp.Or(virtual.ResourceGroup, spec.ResourceGroupName), virtual.Name))}
	space := virtual.CIDRBlock
	if ptr.Deref(spec.AKSManagedNetwork, false) {
		n.id, space = cluster.Name, aksManagedSpace
	}
	var err error
	if n.space, err = prefixes(splitList(cmp.Or(cluster.Annotations[setv1.AddressSpaceAnnotation], space))); err != nil || len(n.space) == 0 {
		return network{}, cause{reasonInvalidRange, fmt.Sprintf("The address space cannot be read: set the Cluster's annotation %s to CIDRs such as 10.1.0.0/16,10.2.0.0/16", setv1.AddressSpaceAnnotation)}
	}
	serviceRanges := cmp.Or(serviceRange, strings.Join(cluster.Spec.ClusterNetwork.Services.CIDRBlocks, ","), defaultServiceRange)
	if n.services, err = prefixes(splitList(serviceRanges)); err != nil {
		return network{}, cause{reasonInvalidRange, "spec.clusterNetwork.services.cidrBlocks of the Cluster, and any serviceCidr in armProperties, must hold CIDRs"}
	}
	return n, cause{}
}

// networkProfile lets armProperties override the fields, as it does on the way to Azure.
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
	return strings.ToLower(cmp.Or(profile.NetworkPlugin, spec.NetworkPlugin)), strings.ToLower(cmp.Or(profile.NetworkPluginMode, spec.NetworkPluginMode)), profile.ServiceCidr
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

// clash says why two clusters cannot route to each other. Within one network Azure gives no address out twice,
// and between two it refuses to peer if their spaces overlap. Service ranges may repeat, but must hide no pod.
func (n network) clash(other network) cause {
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
