package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// Instance is one port of one endpoint, which is how registries describe a service.
type Instance struct {
	// Cluster is empty for a plain instance, such as a virtual machine, of which only Address, Port and Ready are known.
	Cluster string
	// Identity is that of a member. It is empty for a registry's own instances.
	Identity string
	// Created is the time of the cluster's ServiceExport.
	Created  time.Time
	Headless bool

	Address, Hostname string
	Ready             bool
	// Port is where the endpoint listens. It is zero if there is none.
	Port int32

	// These describe the Service's port.
	PortName, TargetPort string
	Protocol             corev1.Protocol
	ServicePort          int32
}

// Publication is what a registry should hold for one Service.
type Publication struct {
	// Instances has each member's endpoints together, and each endpoint's ports in the Service's order.
	Instances []Instance
	// Keep names the members that are unknown, and whose present entries must stay as they are.
	Keep sets.Set[string]
}

// Publish decides what a registry should hold. held names the members that have entries in it now. Only members' exports are
// published, so nothing that was imported from a registry is exported again. beside is the registry's name if its offer holds the
// instances that callers find beside ours, and otherwise empty.
func Publish(beside string, offers []Offer, held sets.Set[string]) Publication {
	p := Publication{Keep: sets.New[string]()}
	served, unsure := false, false
	var lost, withdrawn []Offer
	for _, offer := range offers {
		switch name := offer.Peer.Name; {
		case offer.Peer.Registry && name == beside:
			served, unsure = slices.ContainsFunc(offer.Exports, Export.hasReadyEndpoint), offer.Standing != Current
		case offer.Peer.Registry:
			// Callers who look the Service up in this registry do not find those instances.
		case offer.Standing == Current:
			p.Instances = append(p.Instances, offer.instances()...)
		case offer.Standing == Unknown && held.Has(name):
			p.Keep.Insert(name)
		case offer.Standing == Lost && held.Has(name):
			lost = append(lost, offer)
		case offer.Standing == Lost:
			withdrawn = append(withdrawn, offer)
		}
	}
	// Lost members follow the same rule as in an import: they are used only where nobody else can serve.
	if !served && len(p.Instances)+p.Keep.Len() == 0 {
		for _, offer := range lost {
			p.Keep.Insert(offer.Peer.Name)
		}
		if len(lost) == 0 && !unsure {
			for _, offer := range withdrawn {
				p.Instances = append(p.Instances, offer.instances()...)
			}
		}
	}
	slices.SortStableFunc(p.Instances, func(a, b Instance) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Address, b.Address))
	})
	return p
}

// ExportedSince returns the time of the oldest export among the members, and whether there is any.
func ExportedSince(offers []Offer) (time.Time, bool) {
	var times []time.Time
	for _, offer := range offers {
		for _, export := range offer.Exports {
			if !offer.Peer.Registry {
				times = append(times, export.created)
			}
		}
	}
	if len(times) == 0 {
		return time.Time{}, false
	}
	return slices.MinFunc(times, time.Time.Compare), true
}

func (e Export) hasReadyEndpoint() bool { return anyEndpoint(e.slices, isReady) }

// instances returns a member's instances, or none unless one is ready. A registry cannot say that an endpoint is draining.
func (o Offer) instances() []Instance {
	if len(o.Exports) == 0 || !o.Exports[0].hasReadyEndpoint() {
		return nil
	}
	e := o.Exports[0]
	ports := e.spec.Ports
	if len(ports) == 0 {
		ports = []mcsv1.ServicePort{{}}
	}
	var instances []Instance
	for _, port := range ports {
		// An endpoint can be in two slices for a while. The better of the two counts, whatever order the slices are in.
		byAddress := map[string]Instance{}
		for _, slice := range e.slices {
			var number int32
			for _, p := range slice.Ports {
				if ptr.Deref(p.Name, "") == port.Name {
					number = ptr.Deref(p.Port, 0)
				}
			}
			if number == 0 && port.Port != 0 {
				continue
			}
			for _, endpoint := range slice.Endpoints {
				instance := Instance{
					Cluster: e.cluster, Identity: o.Identity, Created: e.created, Headless: e.spec.Type == mcsv1.Headless,
					Address: endpoint.Addresses[0], Hostname: ptr.Deref(endpoint.Hostname, ""), Ready: isReady(endpoint), Port: number,
					PortName: port.Name, TargetPort: e.targetPorts[port.Name], Protocol: port.Protocol, ServicePort: port.Port,
				}
				if other, ok := byAddress[instance.Address]; !ok || readyFirst(instance, other) < 0 {
					byAddress[instance.Address] = instance
				}
			}
		}
		for _, instance := range byAddress {
			instances = append(instances, instance)
		}
	}
	return instances
}

// readyFirst orders instances of one address.
func readyFirst(a, b Instance) int {
	switch {
	case a.Ready && !b.Ready:
		return -1
	case b.Ready && !a.Ready:
		return 1
	}
	return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Hostname, b.Hostname))
}
