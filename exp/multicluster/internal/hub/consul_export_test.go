//go:build e2e

package hub

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

func TestConsulEntriesHaveTheFormatOfCatalogSyncAndAlwaysAPort(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	service := fixture.Service(r.name, "web")
	service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "admin", Protocol: corev1.ProtocolTCP, Port: 90})
	a.exportService(service, "10.1.0.1")
	unnamed := fixture.Service(r.name, "plain")
	unnamed.Spec.Ports[0].Name = ""
	a.exportService(unnamed, "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)
	r.awaitEntries("plain", consulA)
	r.awaitRegistries("vms Ready")

	entry, name := r.catalog(r, "web")[0], r.named("web")
	writer := entry.Node.Meta["capaks-writer"]
	r.Expect(get(r, r.hub, r.set()).Annotations).To(HaveKey(setv1.RegistryAnnotationPrefix + writer))
	meta := map[string]string{
		"external-source": "kubernetes", "capaks-set": r.name + "/" + r.name, "capaks-writer": writer, "capaks-cluster": "a",
		"capaks-cluster-uid": string(get(r, a, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}).UID),
	}
	r.Expect(entry.Node.Node).To(MatchRegexp(`^capaks-a-[0-9a-f]{12}$`))
	r.Expect(entry.Node.Address).To(Equal("127.0.0.1"))
	r.Expect(entry.Node.Meta).To(Equal(meta))
	meta["external-k8s-ns"], meta["capaks-service"], meta["port-http"], meta["port-admin"] = r.name, "web", "8080", "8090"
	r.Expect(entry.Service.Meta).To(Equal(meta))
	r.Expect(entry.Service.ID).To(MatchRegexp(`^%s-[0-9a-f]{12}$`, name))
	r.Expect(entry.Service.Tags).To(ConsistOf("capaks"), "a running catalog sync would remove entries with the tag k8s")
	r.Expect(entry.Checks).To(ConsistOf(And(
		HaveField("CheckID", r.name+"/"+entry.Service.ID), HaveField("ServiceID", entry.Service.ID),
		HaveField("Name", "Kubernetes Readiness Check"), HaveField("Type", "kubernetes-readiness"),
	)))
	r.Expect(r.catalog(r, "plain")[0].Service.Meta).To(HaveKeyWithValue("port-port1", "8080"))

	t.Log("Consul's DNS gives the pod's port, not 0, and the pod's address, not the node's")
	var records []*net.SRV
	r.Eventually(func() (err error) {
		_, records, err = r.consul.resolver().LookupSRV(background, "", "", name+".service.consul.")
		return err
	}).Should(Succeed())
	r.Expect(records).To(ConsistOf(HaveField("Port", uint16(8080))))
	r.Eventually(r.consul.resolver().LookupHost).WithArguments(background, records[0].Target).Should(ConsistOf("10.1.0.1"))
}

func TestConsulTakesAServiceWithMorePortsThanItsMetadataHolds(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	service := fixture.Service(r.name, "web")
	for i := range int32(70) {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: fmt.Sprint("p", i), Protocol: corev1.ProtocolTCP, Port: 100 + i})
	}
	a.exportService(service, "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)
	a.awaitExport("web", "Ready=True/Exported", "Registered=False/LimitExceeded")

	a.patch(r.service("web"), `{"spec":{"ports":[{"name":"http","port":80}]}}`)
	consulAwaitRegistered(a, "web")
	r.Expect(r.catalog(r, "web")[0].Service.Meta).NotTo(HaveKey("port-p0"))
}

func TestConsulIsWrittenOnEventsAndNotOnATimer(t *testing.T) {
	r, a, b := consulNewRig(t, consulOpen)
	source := a.export("web", "10.1.0.1", "10.1.0.2")
	r.start()
	r.awaitEntries("web", consulA, "a 10.1.0.2:8080 passing")
	r.awaitRegistries("vms Ready")

	t.Log("No scan can succeed from now on, so only an event can cause a write")
	r.proxy.failScans()

	t.Log("The check follows the EndpointSlice, both ways, with one write each")
	r.proxy.forget()
	consulSetReady(a, source, true, false)
	r.awaitEntries("web", consulA, "a 10.1.0.2:8080 critical")
	consulSetReady(a, source, true, true)
	r.awaitEntries("web", consulA, "a 10.1.0.2:8080 passing")
	r.Expect(r.proxy.writes()).To(HaveExactElements(consulRegister, consulRegister))

	t.Log("A terminating pod takes no new calls, and a dead one is not listed")
	source.Endpoints[1].Conditions.Ready, source.Endpoints[1].Conditions.Terminating = new(false), new(true)
	a.update(source)
	r.awaitEntries("web", consulA, "a 10.1.0.2:8080 critical")
	source.Endpoints = source.Endpoints[:1]
	a.update(source)
	r.awaitEntries("web", consulA)

	t.Log("The only pod's replacement is registered before the pod is removed")
	r.proxy.forget()
	source.Endpoints[0].Addresses[0] = "10.1.0.3"
	a.update(source)
	r.awaitEntries("web", "a 10.1.0.3:8080 passing")
	r.Expect(r.proxy.writes()).To(HaveExactElements(consulRegister, consulDeregister))

	t.Log("A Service with no ready endpoint is withdrawn, and returns")
	consulSetReady(a, source, false)
	r.awaitEntries("web")
	consulSetReady(a, source, true)
	b.export("web", "10.2.0.1")
	r.awaitEntries("web", "a 10.1.0.3:8080 passing", consulB)

	a.remove(r.serviceExport("web"))
	r.awaitEntries("web", consulB)
	r.Expect(a.gate.take()).NotTo(ContainElement(HaveSuffix("/pods")))
}

func TestConsulGetsNoWriteAtRestOrBeforeCachesHaveSynced(t *testing.T) {
	r, a, b := consulNewRig(t, consulOpen)
	r.resync = shortResync
	consulSetReady(a, a.export("web", "10.1.0.1", "10.1.0.2"), true, false)
	a.export("gone", "10.1.0.1")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitEntries("web", consulA, "a 10.1.0.2:8080 critical", consulB)
	r.awaitEntries("gone", consulA)
	r.settle()
	r.Eventually(func() int {
		before := r.proxy.reads(r.named("web"))
		r.awaitScans(r.proxy)
		return r.proxy.reads(r.named("web")) - before
	}).Should(BeZero(), "a resync costs no read")
	r.Expect(r.proxy.writes()).To(BeEmpty())

	t.Log("After a restart nothing is removed while a member's caches are still filling")
	r.stop()
	a.remove(r.serviceExport("gone"))
	release := a.gate.stall("endpointslices")
	r.start()
	r.awaitStates("a Connecting", "b Ready")
	r.awaitScans(r.proxy)
	r.Expect(r.proxy.writes()).To(BeEmpty())

	t.Log("Once they are full, only what changed in the meantime is written")
	release()
	r.awaitEntries("gone")
	r.awaitScans(r.proxy)
	r.Expect(r.proxy.writes()).To(HaveExactElements(consulDeregister))
}

func TestConsulGetsBackWhatSomeoneElseRemovedOrChanged(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	r.resync = shortResync
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)
	entry := r.catalog(r, "web")[0]

	r.deregister(entry.Node.Node, entry.Service.ID)
	r.awaitEntries("web", consulA)
	r.deregister(entry.Node.Node, "")
	r.awaitEntries("web", consulA)
	r.register(&api.CatalogRegistration{Node: entry.Node.Node, SkipNodeUpdate: true, Check: &api.AgentCheck{
		CheckID: entry.Checks[0].CheckID, Name: "edited", ServiceID: entry.Service.ID, Status: api.HealthCritical,
	}})
	r.awaitEntries("web", consulA)

	t.Log("A node goes once its member exports nothing")
	a.remove(r.serviceExport("web"))
	r.Eventually(r.nodes).Should(BeEmpty())
}

func TestConsulLosesALostMembersEntriesUnlessNobodyElseCanServe(t *testing.T) {
	r, a, b := consulNewRig(t, consulOpen)
	r.join("c", servers[2])
	r.resync = shortResync
	a.export("web", "10.1.0.1")
	a.export("only", "10.1.0.1")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitEntries("web", consulA, consulB)
	r.awaitEntries("only", consulA)
	r.settle()

	t.Log("Nothing changes during the grace period")
	a.gate.cut()
	r.awaitStates("a Unreachable", "b Ready", "c Ready")
	r.awaitScans(r.proxy)
	r.Expect(r.proxy.writes()).To(BeEmpty())

	t.Log("After it, the entries go where another member serves, and stay where it is the sole exporter")
	r.hub.patch(r.set(), `{"spec":{"gracePeriodSeconds":1}}`)
	r.awaitEntries("web", consulB)
	r.awaitScans(r.proxy)
	r.Expect(r.proxy.writes()).To(HaveExactElements(consulDeregister))

	t.Log("All go once it is stopped")
	r.hub.patch(a.controlPlane(), `{"spec":{"powerState":"Stopped"}}`)
	r.awaitEntries("only")

	r.hub.patch(a.controlPlane(), `{"spec":{"powerState":"Running"}}`)
	a.gate.mend()
	r.awaitEntries("web", consulA, consulB)
	r.awaitEntries("only", consulA)
}

func TestConsulGivesAnAmbiguousNameToTheOlderExport(t *testing.T) {
	r, a, b := consulNewRig(t, consulOpen)
	// The gates show one namespace, so this member's is replaced by one for the other.
	other := *r.rig
	other.name = "a-" + r.name
	elsewhere := other.connect("b", servers[1])
	b.gate = elsewhere.gate
	b.publishKubeconfig()

	// Exports of one second are ordered by namespace, so web is the older either way.
	elsewhere.export("web", "10.2.0.1")
	r.start()
	r.awaitEntries("web-a", consulB)
	a.export("web-a", "10.1.0.1")
	a.awaitExport("web-a", "Ready=True/Exported", "Registered=False/NameTaken")
	r.awaitRegistries("vms Degraded NameTaken")
	r.Expect(strings.Join(r.registryStates(r), "")).To(ContainSubstring(other.name + "/web has the same name"))
	r.Expect(r.entries(r, "web-a")).To(ConsistOf(consulB))
	consulAwaitRegistered(elsewhere, "web")

	t.Log("The younger gets the name once it is free, and loses its condition")
	elsewhere.remove(other.serviceExport("web"))
	r.awaitEntries("web-a", consulA)
	consulAwaitRegistered(a, "web-a")
	r.awaitRegistries("vms Ready")
}

func TestConsulGetsTheLoadBalancerOfAnOverlayMember(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	controlPlane := get(r, r.hub, a.controlPlane())
	controlPlane.Status.Settings = &infrav1.SettingsStatus{NetworkPlugin: "azure", NetworkPluginMode: "overlay"}
	r.Expect(r.hub.client.Status().Update(background, controlPlane)).To(Succeed())
	service := fixture.Service(r.name, "web")
	service.Annotations = map[string]string{"service.beta.kubernetes.io/azure-load-balancer-internal": "true"}
	service.Spec.Type = corev1.ServiceTypeLoadBalancer
	source := a.exportService(service, "10.244.0.1", "10.244.0.2")
	r.start()
	a.awaitExport("web", "Ready=False/Pending")
	r.awaitRegistries("vms Ready")

	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "10.240.0.9"}}
	r.Expect(a.client.Status().Update(background, service)).To(Succeed())
	r.awaitEntries("web", "a 10.240.0.9:80 passing")
	r.Expect(r.proxy.writes()).To(HaveExactElements(consulRegister), "no pod's address was ever registered")
	consulSetReady(a, source, false, false)
	r.awaitEntries("web")
}

func TestConsulKeepsALostMembersEntriesIfTheImportHasAnotherName(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	r.resync = shortResync
	r.register(r.machine("legacy", "10.9.0.1", api.HealthPassing))
	r.spec.Imports = []setv1.RegistryImport{{Namespace: r.name, Name: "web", From: r.named("legacy"), Port: 80}}
	r.apply()
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)
	r.awaitStates("a Ready", "b Ready")

	a.gate.cut()
	r.hub.patch(r.set(), `{"spec":{"gracePeriodSeconds":1}}`)
	r.awaitStates("a Withdrawn", "b Ready")
	r.awaitScans(r.proxy)
	r.Expect(r.entries(r, "web")).To(ConsistOf(consulA), "those who look up our name do not find the machine")

	r.spec.Imports[0].From = r.named("web")
	r.register(r.machine("web", "10.9.0.2", api.HealthPassing))
	r.apply()
	r.awaitEntries("web", " 10.9.0.2:6432 passing")
}
