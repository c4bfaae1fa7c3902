package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// maxSliceEndpoints is the API server's limit.
const maxSliceEndpoints = 1000

// RegistryExports turns a registry's instances of a listed service into one export for each cluster among them, and one for the
// plain instances. An instance that Kubernetes would refuse is left out, so that it cannot hold up the others. leftOut then says why.
func RegistryExports(registry string, listed setv1.RegistryImport, instances []Instance) (exports []Export, leftOut string) {
	byCluster := map[string][]Instance{}
	if listed.Port != 0 {
		// The import exists, and has its port, before the first instance does.
		byCluster[""] = nil
	}
	var problems []string
	for _, instance := range instances {
		if instance.Cluster == "" {
			instance = asPlain(instance, listed)
		}
		if problem := instance.unusable(); problem != "" {
			problems = append(problems, fmt.Sprintf("The instance at %.60q is left out, because %s", instance.Address, problem))
		} else {
			byCluster[instance.Cluster] = append(byCluster[instance.Cluster], instance)
		}
	}
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		e := exportOf(byCluster[cluster])
		switch {
		case cluster == "":
			e.cluster, e.format, e.spec.Ports = registry, addressesOnly, []mcsv1.ServicePort{asPlain(Instance{}, listed).servicePort()}
		case len(validation.IsDNS1123Label(cluster)) > 0 || cluster == registry:
			// A cluster's id becomes a label, and part of its pods' DNS names.
			e.cluster = digest(cluster)
		default:
			e.cluster = cluster
		}
		exports = append(exports, e)
	}
	if len(problems) > 0 {
		leftOut = slices.Min(problems)
	}
	return exports, leftOut
}

// asPlain gives a plain instance the port of the list of imports. The port's name is one that a member's export is unlikely to
// use for another port, since the member would win.
func asPlain(instance Instance, listed setv1.RegistryImport) Instance {
	instance.PortName = fmt.Sprintf("%s-%d", strings.ToLower(string(listed.Protocol)), listed.Port)
	instance.Protocol, instance.ServicePort, instance.Port = listed.Protocol, listed.Port, cmp.Or(instance.Port, listed.Port)
	return instance
}

func (i Instance) servicePort() mcsv1.ServicePort {
	return mcsv1.ServicePort{Name: i.PortName, Protocol: i.Protocol, Port: i.ServicePort}
}

// unusable says why an instance cannot be an endpoint, or returns "".
func (i Instance) unusable() string {
	address, err := netip.ParseAddr(i.Address)
	switch {
	case err != nil || !address.Is4():
		return "only IPv4 addresses are imported"
	case !address.IsGlobalUnicast():
		return "other machines cannot use a loopback, link-local or multicast address"
	case i.Cluster == "" && i.ServicePort == 0:
		return "it belongs to no cluster: give the import a port"
	case len(validation.IsValidPortNum(int(i.Port)))+len(validation.IsValidPortNum(int(i.ServicePort))) > 0,
		i.PortName != "" && len(validation.IsDNS1123Label(i.PortName)) > 0,
		!slices.Contains([]corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}, i.Protocol):
		return "its port's number, name or protocol is missing or not valid"
	}
	return ""
}

// exportOf builds the export of one cluster's instances. The result does not depend on their order, which Cloud Map shuffles.
func exportOf(instances []Instance) Export {
	e := Export{format: typeAndPorts, spec: mcsv1.ServiceImportSpec{
		Type: mcsv1.ClusterSetIP, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}, SessionAffinity: corev1.ServiceAffinityNone,
	}}
	// While a cluster changes its Service, instances of both versions exist. Those of the newest export decide.
	slices.SortFunc(instances, func(a, b Instance) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.PortName, b.PortName), cmp.Compare(a.ServicePort, b.ServicePort),
			cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Address, b.Address), readyFirst(a, b))
	})
	if len(instances) > 0 {
		e.created = instances[0].Created
		if instances[0].Headless {
			e.spec.Type = mcsv1.Headless
		}
	}

	byPort := map[string][]Instance{}
	for _, instance := range instances {
		i := slices.IndexFunc(e.spec.Ports, func(p mcsv1.ServicePort) bool { return p.Name == instance.PortName })
		if i < 0 {
			e.spec.Ports = append(e.spec.Ports, instance.servicePort())
		} else if e.spec.Ports[i].Protocol != instance.Protocol {
			continue
		}
		key := fmt.Sprintf("%s %d", instance.PortName, instance.Port)
		byPort[key] = append(byPort[key], instance)
	}
	for _, key := range slices.Sorted(maps.Keys(byPort)) {
		// A service may be registered at one address more than once, for example by two agents.
		distinct := slices.CompactFunc(byPort[key], func(a, b Instance) bool { return a.Address == b.Address })
		for i, chunk := range slices.Collect(slices.Chunk(distinct, maxSliceEndpoints)) {
			e.slices = append(e.slices, sliceOf(fmt.Sprintf("%s %d", key, i), chunk))
		}
	}
	if !e.hasReadyEndpoint() {
		e.slices = nil
	}
	return e
}

// sliceOf returns a slice of instances that have the same port.
func sliceOf(name string, instances []Instance) *discoveryv1.EndpointSlice {
	first := instances[0]
	slice := &discoveryv1.EndpointSlice{
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: &first.PortName, Protocol: &first.Protocol, Port: &first.Port}},
	}
	slice.Name = name
	for _, instance := range instances {
		endpoint := discoveryv1.Endpoint{
			Addresses:  []string{instance.Address},
			Conditions: discoveryv1.EndpointConditions{Ready: &instance.Ready, Serving: &instance.Ready, Terminating: new(false)},
		}
		if len(validation.IsDNS1123Label(instance.Hostname)) == 0 {
			endpoint.Hostname = &instance.Hostname
		}
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	return slice
}
