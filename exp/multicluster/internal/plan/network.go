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
	// defaultServiceRange and defaultPodRange are what AKS gives a cluster that names none.
	defaultServiceRange = "10.0.0.0/16"
	defaultPodRange     = "10.244.0.0/16"

	reasonInvalidRange = "InvalidRange"
)

// network is a virtual network as one cluster uses it.
type network struct {
	cluster string
	// subscription is empty if the cluster uses the provider's default, and the provider has not reported which that is.
	subscription string
	// name includes the resource group.
	name            string
	space, services []netip.Prefix
	// overlay means that the pods' addresses are not the virtual network's, but come from pods. That is so with kubenet too, and
	// has to be assumed of a network plugin that AKS did not install.
	overlay bool
	pods    []netip.Prefix
}

// readNetwork returns a cluster's network. If a range cannot be read it says why, and only overlay is meaningful. wasOverlay
// stands in for a status that is empty.
func readNetwork(cluster *clusterv1.Cluster, controlPlane *infrav1.AzureManagedControlPlane, wasOverlay bool) (network, cause) {
	spec, profile := controlPlane.Spec, networkProfile(controlPlane)
	virtual := spec.VirtualNetwork
	n := network{
		cluster:      cluster.Name,
		subscription: strings.ToLower(cmp.Or(spec.SubscriptionID, controlPlane.Status.SubscriptionID)),
		name:         strings.ToLower(path.Join(cmp.Or(virtual.ResourceGroup, spec.ResourceGroupName), virtual.Name)),
		overlay: wasOverlay && !isObserved(controlPlane) || profile.NetworkPluginMode == infrav1.NetworkPluginModeOverlay ||
			profile.NetworkPlugin == infrav1.NetworkPluginKubenet || profile.NetworkPlugin == infrav1.NetworkPluginNone,
	}
	space := virtual.CIDRBlock
	if ptr.Deref(spec.AKSManagedNetwork, false) {
		n.name, space = cluster.Name, aksManagedSpace
	}
	var err error
	n.space, err = prefixes(splitList(cmp.Or(cluster.Annotations[setv1.AddressSpaceAnnotation], space)))
	if err != nil || len(n.space) == 0 {
		return n, cause{reasonInvalidRange, "The address space cannot be read: " +
			"set the Cluster's annotation " + setv1.AddressSpaceAnnotation + " to CIDRs such as 10.1.0.0/16,10.2.0.0/16"}
	}
	declared := cluster.Spec.ClusterNetwork
	n.services, err = prefixes(splitList(cmp.Or(profile.ServiceCidr, strings.Join(declared.Services.CIDRBlocks, ","), defaultServiceRange)))
	if err != nil {
		return n, cause{reasonInvalidRange,
			"spec.clusterNetwork.services.cidrBlocks of the Cluster, and any serviceCidr in armProperties, must hold CIDRs"}
	}
	if n.overlay {
		n.pods, err = prefixes(splitList(cmp.Or(profile.PodCidr, strings.Join(declared.Pods.CIDRBlocks, ","), defaultPodRange)))
	}
	if err != nil {
		return n, cause{reasonInvalidRange,
			"spec.clusterNetwork.pods.cidrBlocks of the Cluster, and any podCidr in armProperties, must hold CIDRs"}
	}
	return n, cause{}
}

// profile holds the parts of AKS's networkProfile that decide who can reach whom.
type profile struct{ NetworkPlugin, NetworkPluginMode, ServiceCidr, PodCidr string }

// networkProfile returns a cluster's network settings. What Azure has comes first, since a migration may be waiting for its turn,
// and an adopted cluster's spec may be silent. Next comes armProperties, which overrides the typed fields in the request to Azure.
func networkProfile(controlPlane *infrav1.AzureManagedControlPlane) profile {
	var body struct {
		Properties struct{ NetworkProfile profile }
	}
	spec := controlPlane.Spec
	if spec.ARMProperties != nil {
		_ = json.Unmarshal(spec.ARMProperties.Raw, &body) // Azure refuses values of another type, so they never apply.
	}
	p := body.Properties.NetworkProfile
	plugin, mode := cmp.Or(p.NetworkPlugin, spec.NetworkPlugin), cmp.Or(p.NetworkPluginMode, spec.NetworkPluginMode)
	if observed := controlPlane.Status.Settings; isObserved(controlPlane) {
		plugin, mode = observed.NetworkPlugin, observed.NetworkPluginMode
	}
	p.NetworkPlugin, p.NetworkPluginMode = strings.ToLower(plugin), strings.ToLower(mode)
	return p
}

// isObserved reports whether a control plane's status shows the network that Azure has.
func isObserved(controlPlane *infrav1.AzureManagedControlPlane) bool {
	return controlPlane != nil && controlPlane.Status.Settings != nil && controlPlane.Status.Settings.NetworkPlugin != ""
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
// never assigns an address twice. Two networks can be peered only if their address spaces do not overlap. Service ranges and
// overlays' pod ranges may be equal, but none may cover the other cluster's virtual network.
func (n network) overlap(other network) cause {
	if n.name == other.name && (n.subscription == other.subscription || n.subscription == "" || other.subscription == "") {
		return cause{}
	}
	for _, pair := range []struct {
		ours, theirs []netip.Prefix
		format       string
	}{
		{n.space, other.space, "Its virtual network %s overlaps the virtual network %s of member %s"},
		{n.services, other.space, "Its Service range %s overlaps the virtual network %s of member %s"},
		{n.space, other.services, "Its virtual network %s overlaps the Service range %s of member %s"},
		{n.pods, other.space, "Its pod range %s overlaps the virtual network %s of member %s"},
		{n.space, other.pods, "Its virtual network %s overlaps the pod range %s of member %s"},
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
