//go:build e2e

package hub

import (
	"fmt"
	"testing"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

// These describe the entries of the first pods of a and b, and the endpoint of a virtual machine.
const (
	consulA  = "a 10.1.0.1:8080 passing"
	consulB  = "b 10.2.0.1:8080 passing"
	consulVM = "vms 10.9.0.1 ready serving"
)

const consulRegister, consulDeregister = "/v1/catalog/register", "/v1/catalog/deregister"

// consulRig is a rig with the registry vms. The test's own requests to Consul do not pass the proxy.
type consulRig struct {
	*rig
	consul *consulServer
	proxy  *consulProxy
	// spec is the registry as apply writes it.
	spec setv1.Registry
}

// consulNewRig prepares a set with the members a and b, and runs the test in parallel. It does not start the add-on.
func consulNewRig(t *testing.T, server func() (*consulServer, error)) (r *consulRig, a, b *cluster) {
	t.Parallel()
	r = consulAttach(newEmptyRig(t), server)
	r.Expect(installMCS()).To(Succeed())
	return r, r.join("a", servers[0]), r.join("b", servers[1])
}

func consulAttach(base *rig, server func() (*consulServer, error)) *consulRig {
	consul, err := server()
	base.Expect(err).NotTo(HaveOccurred())
	r := &consulRig{rig: base, consul: consul}
	r.proxy = r.newProxy()
	r.spec = setv1.Registry{Name: "vms", Consul: &setv1.ConsulRegistry{Address: r.proxy.server.URL}}
	r.apply()
	return r
}

// newProxy gives the same Consul another address, which the add-on allows from its next start.
func (r *consulRig) newProxy() *consulProxy {
	proxy := consulNewProxy(r.t, r.consul)
	proxy.server.Start()
	r.policy.Addresses = append(r.policy.Addresses, proxy.server.URL)
	return proxy
}

func (r *consulRig) apply() {
	r.t.Helper()
	r.setRegistries(r.spec)
}

// named returns the name that an exported Service has in Consul. The tests name Consul's own services likewise.
func (r *consulRig) named(service string) string { return service + "-" + r.name }

// list imports a service of Consul's on port 5432.
func (r *consulRig) list(service string) {
	r.t.Helper()
	r.spec.Imports = append(r.spec.Imports, setv1.RegistryImport{Namespace: r.name, Name: service, From: r.named(service), Port: 5432})
	r.apply()
}

// machine describes an instance that someone else runs, on a node of its own.
func (r *consulRig) machine(service, address, health string) *api.CatalogRegistration {
	id := r.named(service)
	return &api.CatalogRegistration{
		Node: fmt.Sprintf("vm-%s-%x", r.name, address), Address: "10.9.9.9",
		Service: &api.AgentService{ID: id, Service: id, Address: address, Port: 6432},
		Check:   &api.AgentCheck{CheckID: id, Name: "health", ServiceID: id, Status: health},
	}
}

func (r *consulRig) register(registration *api.CatalogRegistration) {
	r.t.Helper()
	r.Expect(r.consul.api.Catalog().Register(registration, nil)).Error().NotTo(HaveOccurred())
}

// deregister removes the whole node if serviceID is empty.
func (r *consulRig) deregister(node, serviceID string) {
	r.t.Helper()
	r.Expect(r.consul.api.Catalog().Deregister(&api.CatalogDeregistration{Node: node, ServiceID: serviceID}, nil)).Error().NotTo(HaveOccurred())
}

func (r *consulRig) catalog(g Gomega, service string) []*api.ServiceEntry {
	list, _, err := r.consul.api.Health().Service(r.named(service), "", false, nil)
	g.Expect(err).NotTo(HaveOccurred())
	return list
}

// entries describes a service's instances, as in "a 10.1.0.1:8080 passing". The member's name is empty in those of others.
func (r *consulRig) entries(g Gomega, service string) (lines []string) {
	for _, e := range r.catalog(g, service) {
		lines = append(lines, fmt.Sprintf("%s %s:%d %s", e.Service.Meta["capaks-cluster"], e.Service.Address, e.Service.Port, e.Checks.AggregatedStatus()))
	}
	return lines
}

func (r *consulRig) awaitEntries(service string, lines ...string) {
	r.t.Helper()
	r.Eventually(r.entries).WithArguments(service).Should(ConsistOf(lines), "entries of %s", service)
}

// nodes returns the names of the nodes that bear the set's name.
func (r *consulRig) nodes(g Gomega) (names []string) {
	nodes, _, err := r.consul.api.Catalog().Nodes(&api.QueryOptions{NodeMeta: map[string]string{"capaks-set": r.name + "/" + r.name}})
	g.Expect(err).NotTo(HaveOccurred())
	for _, node := range nodes {
		names = append(names, node.Node)
	}
	return names
}

// awaitScans waits until the add-on has scanned several times through a proxy. It needs a short rig.resync.
func (r *consulRig) awaitScans(proxy *consulProxy) {
	r.t.Helper()
	r.Eventually(proxy.scans).Should(BeNumerically(">=", proxy.scans()+4), "scans")
}

// settle waits until the set is at rest, and forgets the requests so far.
func (r *consulRig) settle() {
	r.t.Helper()
	r.awaitRegistries("vms Ready")
	r.awaitScans(r.proxy)
	r.proxy.forget()
}

func consulSetReady(c *cluster, slice *discoveryv1.EndpointSlice, ready ...bool) {
	c.t.Helper()
	for i := range ready {
		slice.Endpoints[i].Conditions.Ready, slice.Endpoints[i].Conditions.Serving = &ready[i], &ready[i]
	}
	c.update(slice)
}

// consulAwaitRegistered waits until an export has no condition Registered.
func consulAwaitRegistered(c *cluster, name string) {
	c.t.Helper()
	c.Eventually(func(g Gomega) []string { return fixture.Conditions(get(g, c, c.serviceExport(name)).Status.Conditions) }).
		Should(And(ContainElement("Valid=True/Valid"), Not(ContainElement(HavePrefix("Registered=")))))
}

func consulAddresses(count int) (addresses []string) {
	for i := range count {
		addresses = append(addresses, fmt.Sprint("10.1.1.", i+1))
	}
	return addresses
}
