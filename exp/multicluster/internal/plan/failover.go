package plan

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// choices holds the EndpointSlices that an importer could use, from the best to the last resort.
type choices struct {
	// preferred are the importer's own, if it prefers them.
	preferred []*discoveryv1.EndpointSlice
	usual     []*discoveryv1.EndpointSlice
	// lost are the present slices of lost members.
	lost []*discoveryv1.EndpointSlice
	// lastSeen are all that lost members had, including what was withdrawn. They come last so that a member that is long dead does
	// not take half the calls from one that has only just become unreachable.
	lastSeen []*discoveryv1.EndpointSlice
}

// choose returns the slices to use, by name. It decides for each port, because clusters may expose different ones. A headless
// Service is decided as a whole, since its DNS records do not depend on ports.
func (c choices) choose(headless bool) map[string]*discoveryv1.EndpointSlice {
	chosen, ports := map[string]*discoveryv1.EndpointSlice{}, map[string]sets.Set[string]{}
	// add takes the slices for those ports on which nothing chosen so far passes the test.
	add := func(candidates []*discoveryv1.EndpointSlice, test func(discoveryv1.Endpoint) bool) {
		covered := sets.New[string]()
		for name, slice := range chosen {
			if slices.ContainsFunc(slice.Endpoints, test) {
				covered = covered.Union(ports[name])
			}
		}
		for _, slice := range candidates {
			if open := portNames(slice, headless).Difference(covered).Union(ports[slice.Name]); open.Len() > 0 {
				chosen[slice.Name], ports[slice.Name] = slice, open
			}
		}
	}
	serves := takesCalls
	if headless {
		// DNS lists only ready endpoints.
		serves = isReady
	}
	add(c.preferred, isReady)
	add(c.usual, isReady)
	add(c.lost, serves)
	add(c.lastSeen, serves)

	for name, slice := range chosen {
		if !ports[name].IsSuperset(portNames(slice, headless)) {
			chosen[name] = slice.DeepCopy()
			chosen[name].Ports = slices.DeleteFunc(chosen[name].Ports, func(p discoveryv1.EndpointPort) bool {
				return !ports[name].Has(ptr.Deref(p.Name, ""))
			})
		}
	}
	return chosen
}

// portNames returns the names of a slice's ports, or one empty name that stands for the whole slice.
func portNames(slice *discoveryv1.EndpointSlice, whole bool) sets.Set[string] {
	if whole || len(slice.Ports) == 0 {
		return sets.New("")
	}
	names := sets.New[string]()
	for _, port := range slice.Ports {
		names.Insert(ptr.Deref(port.Name, ""))
	}
	return names
}

func isReady(endpoint discoveryv1.Endpoint) bool { return ptr.Deref(endpoint.Conditions.Ready, true) }

// takesCalls reports whether kube-proxy may send calls to an endpoint. While none is ready, it uses those that are terminating
// but still serving.
func takesCalls(endpoint discoveryv1.Endpoint) bool {
	return isReady(endpoint) || ptr.Deref(endpoint.Conditions.Serving, true) && ptr.Deref(endpoint.Conditions.Terminating, false)
}

// anyEndpoint reports whether an endpoint of any of the slices passes the test.
func anyEndpoint(list []*discoveryv1.EndpointSlice, test func(discoveryv1.Endpoint) bool) bool {
	return slices.ContainsFunc(list, func(slice *discoveryv1.EndpointSlice) bool { return slices.ContainsFunc(slice.Endpoints, test) })
}
