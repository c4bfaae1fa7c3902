package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// slice returns the imported copy of one source EndpointSlice, or nil if it serves no port. Slices are copied one for one, so that
// a change costs each importer one write.
func (in Importer) slice(merged, export Export, source *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	ports, headless := slicePorts(merged, export, source), merged.spec.Type == mcsv1.Headless
	if len(ports) == 0 && !headless {
		return nil
	}
	derived := DerivedName(in.Key.Name)
	name := derived + "-" + digest(export.cluster, source.Name)
	want := &discoveryv1.EndpointSlice{AddressType: source.AddressType}
	if have := in.Have.Slices[name]; have != nil {
		want.TypeMeta, want.ObjectMeta = have.TypeMeta, *have.ObjectMeta.DeepCopy()
	}
	in.mark(&want.ObjectMeta, name)
	want.Labels[mcsv1.LabelSourceCluster] = export.cluster
	want.Labels[discoveryv1.LabelServiceName] = derived
	want.Labels[discoveryv1.LabelManagedBy] = managedBy
	delete(want.Labels, corev1.IsHeadlessService)
	if headless {
		want.Labels[corev1.IsHeadlessService] = ""
	}

	want.Ports = ports
	for _, endpoint := range source.Endpoints {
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
