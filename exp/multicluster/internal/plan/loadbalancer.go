package plan

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// internalAnnotation makes Azure give a Service's load balancer an address of the virtual network.
const internalAnnotation = "service.beta.kubernetes.io/azure-load-balancer-internal"

// sharedAddressSpace is the range of RFC 6598, which Azure treats as private too.
var sharedAddressSpace = netip.MustParsePrefix("100.64.0.0/10")

// frontend returns the private address of a Service's internal load balancer, or why it has none. Both the annotation and the
// address are checked, because the status keeps a public address for a while after the annotation is added.
func frontend(service *corev1.Service) (string, cause) {
	const hidden = "Other clusters cannot reach this cluster's pods, so only this cluster gets the endpoints. "
	required := func(remedy string) (string, cause) { return "", cause{string(reasonLoadBalancer), hidden + remedy} }
	switch {
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		return required(fmt.Sprintf("A headless Service cannot have a load balancer: export another Service, "+
			`of type LoadBalancer and with the annotation %s: "true"`, internalAnnotation))
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer:
		return required(fmt.Sprintf(`Give the Service the annotation %s: "true", and then the type LoadBalancer`, internalAnnotation))
	case service.Annotations[internalAnnotation] != "true":
		return required(fmt.Sprintf("A public address is never exported: export another Service with the annotation "+
			`%s: "true", or add it to this one, which then loses its public address`, internalAnnotation))
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		address, err := netip.ParseAddr(ingress.IP)
		if err == nil && address.Is4() && (address.IsPrivate() || sharedAddressSpace.Contains(address)) {
			return address.String(), cause{}
		}
	}
	return "", cause{string(mcsv1.ServiceExportReasonPending),
		hidden + "The Service's load balancer has no private IPv4 address yet. If that lasts, the Service's events say why"}
}

// throughLoadBalancer returns slices that hold the load balancer's address in place of the pods'. The address is ready on a port
// while any pod is, and counts as terminating while the pods are only draining.
func throughLoadBalancer(service *corev1.Service, address string, pods []*discoveryv1.EndpointSlice) []*discoveryv1.EndpointSlice {
	newSlice := func(name string, ready bool) *discoveryv1.EndpointSlice {
		slice := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{
			Addresses:  []string{address},
			Conditions: discoveryv1.EndpointConditions{Ready: &ready, Serving: new(true), Terminating: new(!ready)},
		}}}
		// No real slice can have a name with a space, so the imported copies cannot collide with those of real ones.
		slice.Name = "load balancer " + name
		return slice
	}
	ready, draining := newSlice("ready", true), newSlice("draining", false)
	for _, port := range service.Spec.Ports {
		behind := slices.DeleteFunc(slices.Clone(pods), func(slice *discoveryv1.EndpointSlice) bool {
			return !slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port.Name })
		})
		exposed := discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, AppProtocol: port.AppProtocol, Port: &port.Port}
		if anyEndpoint(behind, isReady) {
			ready.Ports = append(ready.Ports, exposed)
		} else if anyEndpoint(behind, takesCalls) {
			draining.Ports = append(draining.Ports, exposed)
		}
	}
	return slices.DeleteFunc([]*discoveryv1.EndpointSlice{ready, draining}, func(s *discoveryv1.EndpointSlice) bool { return len(s.Ports) == 0 })
}
