package hub

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

const (
	shortResync = 100 * time.Millisecond

	inA = "a 10.1.0.1 ready serving"
	inB = "b 10.2.0.1 ready serving"
	inC = "c 10.3.0.1 ready serving"
)

var onlyReads = Not(ContainElement(Not(HavePrefix("GET "))))

func conditions(ready, serving, terminating bool) discoveryv1.EndpointConditions {
	return discoveryv1.EndpointConditions{Ready: &ready, Serving: &serving, Terminating: &terminating}
}

func TestReadinessDoesNotStick(t *testing.T) {
	r, a, b, _ := newRig(t)
	service := fixture.Service(r.name, "web")
	source := fixture.Slice(service, "10.1.0.1", "10.1.0.2")
	source.Endpoints[1].Conditions = conditions(false, false, false)
	a.create(service, source, fixture.Export(service))
	r.start()
	r.awaitEverywhere("web", inA, "a 10.1.0.2")

	t.Log("Each condition alone goes on and off")
	for _, step := range []struct {
		conditions discoveryv1.EndpointConditions
		want       string
	}{
		{conditions(true, false, false), " ready"},
		{conditions(false, false, false), ""},
		{conditions(false, true, false), " serving"},
		{conditions(false, true, true), " serving terminating"},
		{conditions(false, true, false), " serving"},
		{conditions(false, false, false), ""},
	} {
		source.Endpoints[1].Conditions = step.conditions
		a.update(source)
		r.awaitEverywhere("web", inA, "a 10.1.0.2"+step.want)
	}

	t.Log("An imported slice is repaired")
	for _, damage := range []func(*discoveryv1.EndpointSlice){
		func(s *discoveryv1.EndpointSlice) { s.Endpoints[0].Conditions.Ready = new(false); b.update(s) },
		func(s *discoveryv1.EndpointSlice) { s.Endpoints[1].Addresses[0] = "10.9.9.9"; b.update(s) },
		func(s *discoveryv1.EndpointSlice) { s.Labels = nil; b.update(s) },
		func(s *discoveryv1.EndpointSlice) { s.Annotations = nil; s.Endpoints = nil; b.update(s) },
		func(s *discoveryv1.EndpointSlice) { b.remove(s) },
	} {
		damage(&b.imported(r, "web")[0])
		b.awaitEndpoints("web", inA, "a 10.1.0.2")
	}

	t.Log("So are the import and the derived Service, whose address stays")
	ips := get(r, b, r.serviceImport("web")).Spec.IPs
	for _, damage := range []func(){
		func() { b.remove(r.service("web-clusterset")) },
		func() { b.remove(r.serviceImport("web")) },
		func() { b.patch(r.service("web-clusterset"), `{"spec":{"type":"NodePort"}}`) },
		func() { b.patch(r.service("web-clusterset"), `{"spec":{"selector":{"app":"other"}}}`) },
	} {
		damage()
		r.Eventually(func(g Gomega) {
			g.Expect(get(g, b, r.service("web-clusterset")).Spec).To(And(
				HaveField("ClusterIPs", ips), HaveField("Selector", BeEmpty()), HaveField("Type", corev1.ServiceTypeClusterIP)))
			g.Expect(get(g, b, r.serviceImport("web")).Spec.IPs).To(Equal(ips))
		}).Should(Succeed())
	}

	t.Log("If another Service has taken that address meanwhile, the import gets a new one")
	r.stop()
	b.remove(r.service("web-clusterset"))
	other := fixture.Service(r.name, "other")
	other.Spec.ClusterIP = ips[0]
	r.Eventually(func() error { return b.client.Create(background, other) }).Should(Succeed())
	r.start()
	r.Eventually(func(g Gomega) {
		g.Expect(get(g, b, r.serviceImport("web")).Spec.IPs).To(Equal(get(g, b, r.service("web-clusterset")).Spec.ClusterIPs))
	}).Should(Succeed())
}

func TestReadinessComesFromSlicesNeverFromPods(t *testing.T) {
	r, a, _, _ := newRig(t)
	for name, ready := range map[string]corev1.ConditionStatus{"web-0": corev1.ConditionFalse, "web-1": corev1.ConditionTrue} {
		pod := &corev1.Pod{ObjectMeta: r.meta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}}}
		pod.Labels = map[string]string{"app": "web"}
		a.create(pod)
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
		r.Expect(a.client.Status().Update(background, pod)).To(Succeed())
	}
	source := a.export("web", "10.1.0.1", "10.1.0.2", "10.1.0.3")
	source.Endpoints[1].Conditions = conditions(false, false, false)
	a.update(source)
	r.start()

	t.Log("The first two pods contradict the slice, and the third does not exist")
	r.awaitEverywhere("web", inA, "a 10.1.0.2", "a 10.1.0.3 ready serving")
	for _, c := range r.members {
		r.Expect(c.gate.take()).NotTo(ContainElement(ContainSubstring("/pods")))
	}
}

func TestAnExportDoesNotOutliveItsEndpoints(t *testing.T) {
	r, a, b, c := newRig(t)
	service := fixture.Service(r.name, "web")
	source := fixture.Slice(service, "10.1.0.1")
	source.Endpoints[0].Conditions = conditions(false, true, false)
	a.create(service, source, fixture.Export(service))
	setReady := func(ready bool) {
		source.Endpoints[0].Conditions.Ready = &ready
		a.update(source)
	}
	r.start()

	t.Log("With nothing ready from the start there is an import, and no endpoint")
	a.awaitExport("web", "Valid=True/Valid", "Ready=False/ServiceWithoutEndpoints")
	r.Eventually(c.made).Should(And(HaveLen(2), HaveKey("ServiceImport web"), HaveKey("Service web-clusterset")))
	r.Expect(a.imported(r, "web")).To(BeEmpty())
	first := get(r, c, r.serviceImport("web"))
	r.Expect(first.Spec.IPs).To(HaveLen(1))

	t.Log("Endpoints come with the first ready one and go with the last, whatever other clusters have")
	setReady(true)
	r.awaitEverywhere("web", inA)
	a.awaitExport("web", "Ready=True/Exported")
	other := b.export("web", "10.2.0.1")
	r.awaitEverywhere("web", inA, inB)
	setReady(false)
	r.awaitEverywhere("web", inB)
	a.awaitExport("web", "Valid=True/Valid", "Ready=False/ServiceWithoutEndpoints")
	b.remove(other)
	r.awaitEverywhere("web")
	setReady(true)
	r.awaitEverywhere("web", inA)
	r.Expect(get(r, c, r.serviceImport("web"))).To(And(HaveField("UID", first.UID), HaveField("Spec.IPs", first.Spec.IPs)))

	t.Log("A missing Service and an imported one have reasons of their own")
	c.create(r.serviceExport("web-clusterset"))
	c.awaitExport("web-clusterset", "Valid=False/ImportedService")
	a.remove(service)
	a.awaitExport("web", "Valid=False/NoService")
	r.awaitEverywhere("web")
	r.Expect(b.made(r)).NotTo(HaveKey("ServiceImport web-clusterset"))
}

func TestWhatWentWhileTheAddonWasDownIsCleanedUp(t *testing.T) {
	r, a, b, c := newRig(t)
	a.export("kept", "10.1.0.1")
	c.export("kept", "10.3.0.1")
	a.export("unexported", "10.1.0.1")
	c.export("left", "10.3.0.1")
	r.start()
	r.awaitEverywhere("kept", inA, inC)
	r.awaitEverywhere("unexported", inA)
	r.awaitEverywhere("left", inC)
	r.stop()

	a.remove(r.serviceExport("unexported"))
	r.hub.patch(c.cluster(), `{"metadata":{"labels":null}}`)
	t.Log("Status is lost too, as in a restore")
	set := get(r, r.hub, r.set())
	set.Status.Members = nil
	r.Expect(r.hub.client.Status().Update(background, set)).To(Succeed())
	r.start()

	for _, member := range []*cluster{a, b} {
		r.Eventually(member.made).Should(HaveLen(3))
		member.awaitEndpoints("kept", inA)
	}
	r.Eventually(c.made).Should(BeEmpty())
	r.awaitStates("a Ready", "b Ready")
}

func TestResyncMakesNoRequest(t *testing.T) {
	r, a, b, _ := newRig(t)
	r.resync = shortResync
	const services = 8
	var source *discoveryv1.EndpointSlice
	for i := range services - 1 {
		source = a.export(fmt.Sprint("web-", i), "10.1.0.1", "10.1.0.2")
	}
	b.create(r.serviceExport("missing"))
	r.start()
	settle := func() {
		t.Helper()
		for _, c := range r.members {
			c.awaitResyncs(services)
		}
	}
	for _, c := range r.members {
		r.Eventually(c.made).Should(HaveLen(3 * (services - 1)))
	}
	for i := range services - 1 {
		a.awaitExport(fmt.Sprint("web-", i), "Ready=True/Exported")
	}
	b.awaitExport("missing", "Valid=False/NoService")
	r.awaitStates("a Ready", "b Ready", "c Ready")
	settle()

	t.Log("No single object was read, CRDs aside")
	for _, c := range append(r.members, r.hub) {
		r.Expect(c.gate.take()).NotTo(ContainElement(MatchRegexp(`^GET .*/namespaces/[^/]+/[^/]+/`)))
	}

	t.Log("At rest nothing is asked of any server, even when a Cluster changes")
	r.hub.patch(a.cluster(), `{"metadata":{"labels":{"unrelated":"change"}}}`)
	settle()
	for _, c := range append(r.members, r.hub) {
		r.Expect(c.gate.take()).To(BeEmpty(), c.id)
	}

	t.Log("A change of readiness costs each importer one write")
	source.Endpoints[1].Conditions = conditions(false, false, false)
	a.update(source)
	r.awaitEverywhere(source.Labels[discoveryv1.LabelServiceName], inA, "a 10.1.0.2")
	settle()
	for _, c := range r.members {
		r.Expect(c.gate.take()).To(ConsistOf(MatchRegexp(`^PUT .*/endpointslices/`)), c.id)
	}

	t.Log("A restart writes to no member, even while one of the exporter's caches is late")
	r.stop()
	release := a.gate.stall("endpointslices")
	r.start()
	b.awaitResyncs(services)
	r.awaitStates("a Connecting", "b Ready", "c Ready")
	release()
	settle()
	for _, c := range r.members {
		r.Expect(c.gate.take()).To(onlyReads, c.id)
	}
}
