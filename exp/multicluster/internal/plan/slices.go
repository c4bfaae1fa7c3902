package plan

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// choices returns the slices that the importer could use. merged is nil if there is no import to build any for.
func (in Importer) choices(merged *Export, exporters sets.Set[exporter]) choices {
	var c choices
	for _, offer := range in.Offers {
		var present, built []*discoveryv1.EndpointSlice
		for _, slice := range in.Have.Slices {
			if in.successor(sourceOf(slice)) == offer.Peer {
				present = append(present, slice)
			}
		}
		// What was last seen of an unknown peer is better than the present slices, from which some may have been left out.
		rebuilt, preferred := offer.Standing == Current, false
		for _, export := range offer.Exports {
			if merged != nil && exporters.Has(exporter{offer.Peer, export.cluster}) {
				rebuilt, built = true, append(built, in.copies(*merged, offer.Peer, export)...)
				// The names of a headless Service's remote pods must resolve, so it has no preference.
				preferred = in.isSelf(offer.Peer) && export.preferLocal && merged.spec.Type != mcsv1.Headless
			}
		}
		if !rebuilt {
			built = present
		}
		switch {
		case preferred:
			c.preferred = built
		case offer.Standing == Current || offer.Standing == Unknown:
			c.usual = append(c.usual, built...)
		case offer.Standing == Lost:
			c.lost, c.lastSeen = append(c.lost, present...), append(c.lastSeen, built...)
		}
	}
	return c
}

func (in Importer) isSelf(peer PeerID) bool { return peer == PeerID{Name: in.Cluster} }

// copies returns the imported copies of an export's slices.
func (in Importer) copies(merged Export, peer PeerID, export Export) []*discoveryv1.EndpointSlice {
	sources := export.slices
	// A pod cannot reliably call the load balancer that it stands behind.
	if in.isSelf(peer) {
		sources = export.pods
	}
	var copies []*discoveryv1.EndpointSlice
	for _, source := range sources {
		if slice := in.slice(merged, peer, export, source); slice != nil {
			copies = append(copies, slice)
		}
	}
	return copies
}

// slice returns the imported copy of one source EndpointSlice, or nil if it serves no port. Slices are copied one for one, so that
// a change costs each importer one write.
func (in Importer) slice(merged Export, peer PeerID, export Export, source *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	ports, headless := slicePorts(merged, export, source), merged.spec.Type == mcsv1.Headless
	if len(ports) == 0 && !headless {
		return nil
	}
	derived := DerivedName(in.Key.Name)
	name := derived + "-" + digest(export.cluster, source.Name)
	if peer.Registry {
		name = derived + "-" + digest(peer.Name, export.cluster, source.Name)
	}
	want := &discoveryv1.EndpointSlice{AddressType: source.AddressType}
	if have := in.Have.Slices[name]; have != nil {
		want.TypeMeta, want.ObjectMeta = have.TypeMeta, *have.ObjectMeta.DeepCopy()
	}
	in.mark(&want.ObjectMeta, name)
	want.Labels[mcsv1.LabelSourceCluster] = export.cluster
	want.Labels[discoveryv1.LabelServiceName] = derived
	want.Labels[discoveryv1.LabelManagedBy] = managedBy
	delete(want.Labels, setv1.RegistryLabel)
	if peer.Registry {
		want.Labels[setv1.RegistryLabel] = peer.Name
	}
	delete(want.Labels, corev1.IsHeadlessService)
	if headless {
		want.Labels[corev1.IsHeadlessService] = ""
	}

	want.Ports = ports
	for _, endpoint := range source.Endpoints {
		// A call to such an address would reach one of the importer's own pods.
		if !in.isSelf(peer) && in.isPodAddress(endpoint.Addresses[0]) {
			continue
		}
		// References to another cluster's nodes and pods would mean nothing here, so they are not copied.
		imported := discoveryv1.Endpoint{
			Addresses:  endpoint.Addresses,
			Conditions: endpoint.Conditions,
			Hostname:   endpoint.Hostname,
			Zone:       endpoint.Zone,
		}
		imported.Conditions.Ready = new(isReady(endpoint))
		if merged.spec.TrafficDistribution != nil && endpoint.Hints != nil && len(endpoint.Hints.ForZones) > 0 {
			imported.Hints = &discoveryv1.EndpointHints{ForZones: endpoint.Hints.ForZones}
		}
		want.Endpoints = append(want.Endpoints, imported)
	}
	return want
}

func (in Importer) isPodAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && slices.ContainsFunc(in.PodRanges, func(pods netip.Prefix) bool { return pods.Contains(address) })
}

// slicePorts keeps the ports whose protocol and number the import has, under the names that the derived Service gives them.
func slicePorts(merged, export Export, source *discoveryv1.EndpointSlice) []discoveryv1.EndpointPort {
	var ports []discoveryv1.EndpointPort
	for _, port := range source.Ports {
		own := slices.IndexFunc(export.spec.Ports, func(p mcsv1.ServicePort) bool { return p.Name == ptr.Deref(port.Name, "") })
		if own < 0 {
			continue
		}
		for _, shared := range merged.spec.Ports {
			if sameNumber(shared, export.spec.Ports[own]) {
				port.Name = new(derivedPortName(merged.spec.Ports, shared))
				ports = append(ports, port)
			}
		}
	}
	return ports
}
