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
	// lost belong to lost members, and are still in use.
	lost []*discoveryv1.EndpointSlice
	// withdrawn belong to lost members, and were removed earlier. They come last so that a member that is long dead does not
	// take half the calls from one that has only just become unreachable.
	withdrawn []*discoveryv1.EndpointSlice
}

// choose returns the slices to use, by name. It decides for each port, because clusters may expose different ones. A headless
// Service is decided as a whole, since its DNS records do not depend on ports.
func (c choices) choose(headless bool) map[string]*discoveryv1.EndpointSlice {
	portsOf := func(slice *discoveryv1.EndpointSlice) []string {
		if headless {
			return []string{""}
		}
		var names []string
		for _, port := range slice.Ports {
			names = append(names, ptr.Deref(port.Name, ""))
		}
		return names
	}
	chosen := map[string]*discoveryv1.EndpointSlice{}
	// add takes the slices for those ports on which nothing chosen so far passes the test.
	add := func(candidates []*discoveryv1.EndpointSlice, test func(discoveryv1.Endpoint) bool) {
		covered := sets.New[string]()
		for _, slice := range chosen {
			if slices.ContainsFunc(slice.Endpoints, test) {
				covered.Insert(portsOf(slice)...)
			}
		}
		for _, slice := range candidates {
			switch ports := portsOf(slice); {
			case !covered.HasAny(ports...):
				chosen[slice.Name] = slice
			case !covered.HasAll(ports...):
				slice = slice.DeepCopy()
				slice.Ports = slices.DeleteFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return covered.Has(ptr.Deref(p.Name, "")) })
				chosen[slice.Name] = slice
			}
		}
	}
	add(c.preferred, isReady)
	add(c.usual, isReady)
	add(c.lost, takesCalls)
	add(c.withdrawn, takesCalls)
	return chosen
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
