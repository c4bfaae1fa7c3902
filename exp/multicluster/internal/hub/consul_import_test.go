//go:build e2e

package hub

import (
	"testing"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestConsulImportsOnlyListedServicesWithTheirHealth(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	r.register(r.machine("unlisted", "10.9.0.1", api.HealthPassing))
	r.register(r.machine("db", "10.9.0.1", api.HealthCritical))
	r.list("db")
	r.start()
	r.awaitRegistries("vms Ready")
	r.Eventually(a.made).Should(HaveKey("ServiceImport db"))
	r.Expect(a.imported(r, "db")).To(BeEmpty())

	t.Log("An instance first seen critical recovers")
	r.register(r.machine("db", "10.9.0.1", api.HealthPassing))
	r.awaitEverywhere("db", consulVM)
	r.Expect(get(r, a, r.serviceImport("db")).Spec.Ports).To(ConsistOf(HaveField("Port", int32(5432))))
	r.Expect(a.imported(r, "db")[0].Ports).To(ConsistOf(HaveField("Port", HaveValue(BeEquivalentTo(6432)))))

	t.Log("Health alone propagates, both ways, and a warning counts as ready")
	for _, step := range [][2]string{
		{api.HealthPassing, " ready serving"}, {api.HealthCritical, ""}, {api.HealthWarning, " ready serving"}, {api.HealthCritical, ""},
	} {
		r.register(r.machine("db", "10.9.0.2", step[0]))
		r.awaitEverywhere("db", consulVM, "vms 10.9.0.2"+step[1])
	}
	r.deregister(r.machine("db", "10.9.0.2", "").Node, "")
	r.awaitEverywhere("db", consulVM)

	t.Log("An instance without an address has its node's, and its node's health")
	onNode := r.machine("db", "", api.HealthPassing)
	r.register(onNode)
	r.awaitEverywhere("db", consulVM, "vms 10.9.9.9 ready serving")
	onNode.Check = &api.AgentCheck{CheckID: "disk", Name: "disk", Status: api.HealthCritical}
	r.register(onNode)
	r.awaitEverywhere("db", consulVM, "vms 10.9.9.9")

	t.Log("A service without instances loses its endpoints, and the status names it")
	r.deregister(onNode.Node, "")
	r.deregister(r.machine("db", "10.9.0.1", "").Node, "")
	r.awaitEverywhere("db")
	r.Eventually(r.registryStates).Should(ConsistOf(ContainSubstring("has no instance of " + r.named("db"))))

	r.Expect(r.proxy.seen()).To(ContainElement(HaveField("Query", HaveKey("index"))), "the reads block")
	r.Expect(r.proxy.seen()).NotTo(ContainElement(HaveField("Path", Or(ContainSubstring("unlisted"), HaveSuffix("/services")))))
	r.Expect(r.proxy.writes()).To(BeEmpty())
	r.Expect(a.made(r)).To(HaveLen(2))

	t.Log("Taking it off the list removes the import")
	r.spec.Imports = nil
	r.apply()
	r.Eventually(a.made).Should(BeEmpty())
}

func TestConsulInstancesThatCannotBeEndpointsAreLeftOutAndReported(t *testing.T) {
	r, _, _ := consulNewRig(t, consulOpen)
	r.register(r.machine("db", "10.9.0.1", api.HealthPassing))
	r.list("db")
	r.start()
	for address, why := range map[string]string{"db.example.test": "only IPv4", "127.0.0.1": "loopback"} {
		machine := r.machine("db", address, api.HealthPassing)
		r.register(machine)
		r.Eventually(r.registryStates).Should(ConsistOf(And(
			HavePrefix("vms Degraded InstancesLeftOut"), ContainSubstring(address), ContainSubstring(why),
		)))
		r.register(r.machine("db", "10.9.0.2", api.HealthPassing))
		r.awaitEverywhere("db", consulVM, "vms 10.9.0.2 ready serving")
		r.deregister(machine.Node, "")
		r.deregister(r.machine("db", "10.9.0.2", "").Node, "")
		r.awaitRegistries("vms Ready")
		r.awaitEverywhere("db", consulVM)
	}
}

func TestConsulMakesNoLoopOfAServiceThatIsExportedAndImported(t *testing.T) {
	r, a, b := consulNewRig(t, consulOpen)
	r.resync = shortResync
	r.register(r.machine("web", "10.9.0.1", api.HealthPassing))
	a.export("web", "10.1.0.1")
	r.list("web")
	r.start()
	const theirs = " 10.9.0.1:6432 passing"
	r.awaitEntries("web", consulA, theirs)

	t.Log("The set's own entry is not imported by a read that came after it")
	r.register(r.machine("web", "10.9.0.2", api.HealthPassing))
	r.awaitEverywhere("web", inA, consulVM, "vms 10.9.0.2 ready serving")

	t.Log("What was imported is not registered, even if someone exports its Service")
	b.create(r.serviceExport("web-clusterset"))
	b.awaitExport("web-clusterset", "Valid=False/ImportedService")
	r.awaitScans(r.proxy)
	r.Expect(r.proxy.writes()).To(HaveExactElements(consulRegister))
}

func TestConsulImportWithAMisspeltNameSaysSo(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	r.register(r.machine("db", "10.9.0.1", api.HealthPassing))
	r.list("db")
	misspelt := r.name + "-misspelt"
	r.spec.Imports[0].Namespace, r.spec.Consul.Datacenter = misspelt, "elsewhere"
	r.apply()
	r.start()
	r.awaitRegistries("vms Unreachable ConnectionFailed Consul cannot reach the datacenter")

	r.spec.Consul.Datacenter = "dc1"
	r.apply()
	r.awaitRegistries("vms Ready  " + misspelt + "/db: no member has the namespace")

	t.Log("The message goes once a member has that namespace")
	a.gate = newGate(t, servers[0].Config, misspelt)
	t.Cleanup(r.stop)
	a.publishKubeconfig()
	r.Eventually(a.gate.take).Should(ContainElement(HaveSuffix("/namespaces")))
	a.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: misspelt}})
	r.Eventually(r.registryStates).Should(ConsistOf("vms Ready  "))
}
