package hub

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

func TestAwkwardServicesAreAcceptedAndSettle(t *testing.T) {
	r, a, b, c := newRig(t)
	r.resync = shortResync
	nameless, headless := fixture.Service(r.name, "web"), fixture.Service(r.name, "web")
	nameless.Spec.Ports[0].Name, nameless.Spec.InternalTrafficPolicy = "", new(corev1.ServiceInternalTrafficPolicyLocal)
	headless.Spec.ClusterIP, headless.Spec.Ports[0].Port = corev1.ClusterIPNone, 81
	portless := fixture.Service(r.name, "peers")
	portless.Spec.ClusterIP, portless.Spec.Ports = corev1.ClusterIPNone, nil
	long := strings.Repeat("x", 63)
	a.exportService(nameless, "10.1.0.1")
	b.exportService(headless, "10.2.0.1")
	a.exportService(portless, "10.1.0.1")
	a.export(long, "10.1.0.1")
	a.patch(r.serviceExport("peers"), `{"spec":{"exportedLabels":{"team":"blue"},"exportedAnnotations":{"note":"a, b"}}}`)
	r.start()

	r.awaitEverywhere("web", inA, inB)
	r.awaitEverywhere("peers", inA)
	r.Eventually(c.made).Should(HaveLen(10))
	b.awaitExport("web", "Conflict=True/PortConflict,TypeConflict,InternalTrafficPolicyConflict")
	r.Eventually(func(g Gomega) {
		g.Expect(get(g, c, r.serviceImport("web")).Spec).To(And(HaveField("Type", mcsv1.ClusterSetIP), HaveField("Ports", HaveLen(2))))
		g.Expect(get(g, c, r.serviceImport("peers")).Labels).To(HaveKeyWithValue("team", "blue"))
		g.Expect(c.imported(g, "web")).To(HaveEach(HaveField("Labels", Not(HaveKey(corev1.IsHeadlessService)))))
	}).Should(Succeed())
	c.awaitResyncs(3)
	c.gate.take()
	c.awaitResyncs(3)
	r.Expect(c.gate.take()).To(BeEmpty())

	t.Log("Without the oldest export, the import turns headless")
	a.remove(r.serviceExport("web"))
	b.awaitExport("web", "Conflict=False/NoConflicts")
	r.Eventually(func(g Gomega) {
		g.Expect(get(g, c, r.serviceImport("web")).Spec).To(And(HaveField("Type", mcsv1.Headless), HaveField("IPs", BeEmpty())))
		g.Expect(get(g, c, r.service("web-clusterset")).Spec.ClusterIP).To(Equal(corev1.ClusterIPNone))
	}).Should(Succeed())
	r.awaitEverywhere("web", inB)
}

func TestAnImportWaitsForItsNamespace(t *testing.T) {
	r, a, b, _ := newRig(t)
	// The gates show the namespace that the rig is named after, so these get another.
	namespace := metav1.ObjectMeta{Name: r.name + "-late"}
	for i, member := range r.members {
		member.gate = newGate(t, servers[i].Config, namespace.Name)
		member.publishKubeconfig()
	}
	a.create(&corev1.Namespace{ObjectMeta: namespace})
	a.exportService(fixture.Service(namespace.Name, "web"), "10.1.0.1")
	r.start()
	imported := func(c *cluster) func(Gomega) {
		return func(g Gomega) {
			get(g, c, &mcsv1.ServiceImport{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "web"}})
		}
	}
	r.Eventually(imported(a)).Should(Succeed())
	r.awaitStates("a Ready", "b Ready", "c Ready")
	r.Expect(b.gate.take()).To(onlyReads)

	b.create(&corev1.Namespace{ObjectMeta: namespace})
	r.Eventually(imported(b)).Should(Succeed())
}

func TestAMemberThatMovesToAnOverlayExportsItsLoadBalancer(t *testing.T) {
	r, a, b, _ := newRig(t)
	a.export("web", "10.1.0.1")
	b.export("other", "10.2.0.1")
	r.start()
	r.awaitEverywhere("web", inA)
	before := b.made(r)

	t.Log("Azure shows the overlay, and the spec is silent")
	controlPlane := get(r, r.hub, a.controlPlane())
	controlPlane.Status.Settings = &infrav1.SettingsStatus{NetworkPlugin: "azure", NetworkPluginMode: "overlay"}
	r.Expect(r.hub.client.Status().Update(background, controlPlane)).To(Succeed())
	a.awaitExport("web", "Valid=True/Valid", "Ready=False/InternalLoadBalancerRequired")
	b.awaitEndpoints("web")

	t.Log("The condition's remedy works")
	a.patch(r.service("web"), `{"metadata":{"annotations":{"service.beta.kubernetes.io/azure-load-balancer-internal":"true"}},"spec":{"type":"LoadBalancer"}}`)
	a.awaitExport("web", "Ready=False/Pending")
	service := get(r, a, r.service("web"))
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "10.240.0.9"}}
	r.Expect(a.client.Status().Update(background, service)).To(Succeed())
	a.awaitExport("web", "Ready=True/Exported")
	b.awaitEndpoints("web", "a 10.240.0.9 ready serving")
	a.awaitEndpoints("web", inA)
	a.awaitEndpoints("other", inB)
	r.Expect(b.made(r)).To(HaveKeyWithValue("Service web-clusterset", before["Service web-clusterset"]))

	t.Log("The pods' addresses stay hidden while the status is empty, as it is after a move")
	r.stop()
	controlPlane.Status.Settings = nil
	r.Expect(r.hub.client.Status().Update(background, controlPlane)).To(Succeed())
	service.Status.LoadBalancer.Ingress[0].IP = "10.240.0.10"
	r.Expect(a.client.Status().Update(background, service)).To(Succeed())
	r.start()
	b.awaitEndpoints("web", "a 10.240.0.10 ready serving")
}

func TestAClusterCanPreferItsOwnEndpoints(t *testing.T) {
	r, a, b, _ := newRig(t)
	source := a.export("web", "10.1.0.1")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitEverywhere("web", inA, inB)

	a.patch(r.serviceExport("web"), `{"metadata":{"annotations":{"`+setv1.TrafficAnnotation+`":"PreferLocal"}}}`)
	a.awaitEndpoints("web", inA)
	b.awaitEndpoints("web", inA, inB)
	source.Endpoints[0].Conditions = conditions(false, true, true)
	a.update(source)
	a.awaitEndpoints("web", "a 10.1.0.1 serving terminating", inB)
}

func TestMembership(t *testing.T) {
	r, a, b, c := newRig(t)
	r.hub.patch(c.controlPlane(), `{"spec":{"virtualNetwork":{"name":"other"}}}`)
	pending := r.join("d", servers[0])
	r.hub.remove(pending.secret())
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitStates("a Ready", "b Ready", "c Refused OverlappingRanges", "d Pending Provisioning")
	a.awaitEndpoints("web", inB)
	r.Expect(c.gate.take()).To(BeEmpty())
	r.Expect(fixture.Conditions(get(r, r.hub, r.set()).Status.Conditions)).To(ConsistOf("Ready=False/MembersNotReady"))

	t.Log("A selector that cannot be read costs no member its place")
	r.hub.patch(r.set(), `{"spec":{"clusterSelector":{"matchExpressions":[{"key":"set","operator":"Is"}]}}}`)
	r.awaitStates("a Ready", "b Ready")
	r.Expect(fixture.Conditions(get(r, r.hub, r.set()).Status.Conditions)).To(ConsistOf("Ready=False/InvalidSelector"))

	t.Log("Nor does a range that cannot be read")
	r.hub.patch(b.cluster(), `{"metadata":{"annotations":{"`+setv1.AddressSpaceAnnotation+`":"10.2.0.0"}}}`)
	r.awaitStates("a Ready", "b Degraded InvalidRange")
	b.awaitEndpoints("web", inB)

	t.Log("A member that is no longer selected is cleaned")
	r.hub.patch(b.cluster(), `{"metadata":{"labels":null}}`)
	r.hub.patch(r.set(), `{"spec":{"clusterSelector":{"matchExpressions":null}}}`)
	r.awaitStates("a Ready", "c Refused", "d Pending")
	r.Expect(b.made(r)).To(BeEmpty())
	r.Eventually(a.made).Should(BeEmpty())

	t.Log("The API server refuses a selector that would match everything, and a name that no label can hold")
	r.Expect(r.hub.client.Create(background, &setv1.ClusterSet{ObjectMeta: r.meta("all")})).To(MatchError(ContainSubstring("set matchLabels")))
	r.Expect(r.hub.client.Create(background, &setv1.ClusterSet{
		ObjectMeta: r.meta(strings.Repeat("x", 64)),
		Spec:       setv1.ClusterSetSpec{ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}},
	})).To(MatchError(ContainSubstring("at most 63")))
}
