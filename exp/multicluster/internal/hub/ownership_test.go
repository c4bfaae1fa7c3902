package hub

import (
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

func (c *cluster) awaitGone(object client.Object) {
	c.t.Helper()
	c.Eventually(func() error { return c.client.Get(background, client.ObjectKeyFromObject(object), object) }).
		Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func definition(name string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// It is not parallel, and so runs before the others install the CRDs for good.
func TestCRDsComeAndGoWithTheSet(t *testing.T) {
	r := newEmptyRig(t)
	a, b := r.join("a", servers[0]), r.join("b", servers[1])
	if a.client.Get(background, client.ObjectKey{Name: mcsv1.ServiceExportFullName}, definition("")) == nil {
		t.Skip("an earlier round of -count has installed the CRDs")
	}
	r.start()
	r.awaitStates("a Ready", "b Ready")
	a.export("web", "10.1.0.1")
	r.awaitEverywhere("web", inA)

	t.Log("One that is deleted comes back")
	deleted := get(r, b, definition(mcsv1.ServiceImportFullName))
	b.remove(deleted)
	r.Eventually(func(g Gomega) { g.Expect(get(g, b, definition(deleted.Name)).UID).NotTo(Equal(deleted.UID)) }).Should(Succeed())
	r.Eventually(b.made).Should(HaveKey("ServiceImport web"))

	t.Log("They stay only where a user's export would go with them")
	r.hub.remove(r.set())
	r.hub.awaitGone(r.set())
	b.awaitGone(definition(mcsv1.ServiceExportFullName))
	b.awaitGone(definition(mcsv1.ServiceImportFullName))
	r.Expect(get(r, a, r.serviceExport("web")).Status.Conditions).To(BeEmpty())
}

func TestOthersObjectsAreNeverChanged(t *testing.T) {
	r, a, b, c := newRig(t)
	theirImport := r.serviceImport("web")
	theirImport.Spec = mcsv1.ServiceImportSpec{Type: mcsv1.Headless, Ports: []mcsv1.ServicePort{}}
	theirService := fixture.Service(r.name, "web-clusterset")
	theirSlice := fixture.Slice(fixture.Service(r.name, "elsewhere"), "10.9.0.1")
	theirSlice.Labels[mcsv1.LabelServiceName], theirSlice.Labels[mcsv1.LabelSourceCluster] = "web", "a"
	b.create(theirImport)
	c.create(theirService)
	a.create(theirSlice)
	source := a.export("web", "10.1.0.1")
	service := get(r, a, r.service("web"))
	crd := get(r, a, definition(mcsv1.ServiceImportFullName))
	r.start()

	a.awaitEndpoints("web", inA)
	r.awaitStates("a Ready", "b Degraded", "c Degraded")
	r.Expect(b.status(r).Message).To(ContainSubstring("someone else's ServiceImport has the name web"))
	r.Expect(c.status(r).Message).To(ContainSubstring("someone else's Service has the name web-clusterset"))
	r.Expect(append(b.gate.take(), c.gate.take()...)).To(onlyReads)

	t.Log("The import follows once its name is free")
	c.remove(theirService)
	c.awaitEndpoints("web", inA)
	r.awaitStates("a Ready", "b Degraded", "c Ready")

	r.hub.remove(r.set())
	r.hub.awaitGone(r.set())
	r.Expect(get(r, b, r.serviceImport("web"))).To(Equal(theirImport))
	r.Expect(get(r, a, r.service("web"))).To(Equal(service))
	r.Expect(get(r, a, definition(crd.Name)).Generation).To(Equal(crd.Generation))
	for _, slice := range []*discoveryv1.EndpointSlice{theirSlice, source} {
		r.Expect(get(r, a, slice.DeepCopy()).ResourceVersion).To(Equal(slice.ResourceVersion))
	}
}

func TestABlockedMemberRecoversWhenTheExportGoesUnseen(t *testing.T) {
	r, a, b, _ := newRig(t)
	b.create(fixture.Service(r.name, "web-clusterset"))
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitStates("a Ready", "b Degraded", "c Ready")

	a.gate.cut()
	r.awaitStates("a Unreachable", "b", "c Ready")
	a.remove(r.serviceExport("web"))
	a.gate.mend()
	r.awaitStates("a Ready", "b Ready", "c Ready")
}

func TestCopiesOfOurObjectsAreSomeoneElses(t *testing.T) {
	r, a, b, _ := newRig(t)
	r.resync = shortResync
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEverywhere("web", inA)

	derived := get(r, b, r.service("web-clusterset"))
	service, serviceImport := fixture.Service(r.name, "web-clusterset-local"), r.serviceImport("other")
	service.Labels, service.Annotations, serviceImport.Annotations = derived.Labels, derived.Annotations, derived.Annotations
	serviceImport.Spec = mcsv1.ServiceImportSpec{Type: mcsv1.Headless, Ports: []mcsv1.ServicePort{}}
	slice := fixture.Slice(service, "10.2.0.1")
	maps.Copy(slice.Labels, service.Labels) // As Kubernetes does.
	b.create(service, serviceImport, slice)
	b.awaitResyncs(2)
	for _, copied := range []client.Object{service, serviceImport, slice} {
		version := copied.GetResourceVersion()
		r.Expect(get(r, b, copied).GetResourceVersion()).To(Equal(version))
	}
	b.create(fixture.Export(service))
	a.awaitEndpoints(service.Name, inB)
}

func TestACopyOfTheSetGivesWayWithoutAWrite(t *testing.T) {
	r, a, _, _ := newRig(t)
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEverywhere("web", inA)
	a.awaitExport("web", "Ready=True/Exported")
	export := get(r, a, r.serviceExport("web"))

	t.Log("It comes with the annotation that says who has joined")
	original, copied := get(r, r.hub, r.set()), r.set()
	copied.Name, copied.Annotations, copied.Spec = original.Name+"-copy", original.Annotations, original.Spec
	r.hub.create(copied)
	r.Eventually(func(g Gomega) []setv1.MemberStatus {
		return get(g, r.hub, &setv1.ClusterSet{ObjectMeta: r.meta(copied.Name)}).Status.Members
	}).Should(And(HaveLen(3), HaveEach(And(HaveField("State", setv1.MemberRefused), HaveField("Reason", "InAnotherSet")))))
	r.Expect(get(r, a, r.serviceExport("web")).ResourceVersion).To(Equal(export.ResourceVersion))
	r.awaitEverywhere("web", inA)
}

func TestDeletingTheSetRemovesWhatItMade(t *testing.T) {
	r, a, b, c := newRig(t)
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEverywhere("web", inA)

	t.Log("It waits for a member that it cannot reach")
	c.gate.cut()
	r.hub.remove(r.set())
	r.awaitStates("c Leaving SetDeleted")
	r.Expect(a.made(r)).To(BeEmpty())
	r.Expect(b.made(r)).To(BeEmpty())
	r.Expect(get(r, a, r.serviceExport("web")).Status.Conditions).To(BeEmpty())

	c.gate.mend()
	r.hub.awaitGone(r.set())
	r.Expect(c.made(r)).To(BeEmpty())
}

func TestAMemberWhoseWatchIsBehindIsNotTakenForClean(t *testing.T) {
	r, a, _, c := newRig(t)
	a.export("first", "10.1.0.1")
	r.start()
	r.awaitEverywhere("first", inA)

	c.gate.deafen("endpointslices")
	a.export("web", "10.1.0.1")
	c.awaitEndpoints("web", inA)
	r.hub.remove(r.set())
	r.SetDefaultEventuallyTimeout(2 * patience) // The add-on gives the watch half a minute.
	r.hub.awaitGone(r.set())
	r.Expect(c.made(r)).To(BeEmpty())
}

// The test under exp/multicluster/test runs the real clusterctl. This one takes the same steps.
func TestAMoveRemovesNothing(t *testing.T) {
	r, a, b, c := newRig(t)
	source := a.export("web", "10.1.0.1", "10.1.0.2")
	r.start()
	r.awaitEverywhere("web", inA, "a 10.1.0.2 ready serving")
	a.awaitExport("web", "Ready=True/Exported")

	var moved []client.Object
	for _, member := range r.members {
		r.hub.patch(member.cluster(), `{"spec":{"paused":true}}`)
		moved = append(moved, get(r, r.hub, member.secret()), get(r, r.hub, member.controlPlane()), get(r, r.hub, member.cluster()))
		member.gate.take()
	}
	r.awaitStates("a Paused", "b Paused", "c Paused")
	moved = append(moved, get(r, r.hub, r.set()))
	for _, object := range moved {
		deleted := object.DeepCopyObject().(client.Object)
		r.hub.patch(deleted, `{"metadata":{"annotations":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}}`)
		r.hub.remove(deleted)
	}
	r.hub.patch(r.set(), `{"metadata":{"finalizers":null}}`)

	t.Log("The set arrives first, and its exporter last")
	for i := range moved {
		object := moved[len(moved)-1-i]
		object.SetResourceVersion("")
		r.hub.create(object)
	}
	r.awaitStates("a Paused", "b Paused", "c Paused")
	for _, member := range []*cluster{c, b, a} {
		r.hub.patch(member.cluster(), `{"spec":{"paused":false}}`)
	}
	r.awaitStates("a Ready", "b Ready", "c Ready")
	source.Endpoints = source.Endpoints[:1]
	a.update(source)
	r.awaitEverywhere("web", inA)
	for _, member := range r.members {
		r.Expect(member.gate.take()).To(HaveEach(MatchRegexp(`^GET |^PUT .*/endpointslices/`)), member.id)
	}
}

func TestDNSUsesOnlyItsOwnKey(t *testing.T) {
	r, a, b, c := newRig(t)
	system := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
	}
	custom := func() *corev1.ConfigMap { return &corev1.ConfigMap{ObjectMeta: system("coredns-custom")} }
	binding := func() *rbacv1.ClusterRoleBinding {
		return &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "capaks-multicluster-coredns"}}
	}
	for member, tag := range map[*cluster]string{a: "v1.13.1-1", b: "v1.12.1-3", c: "v1.12.2"} {
		labels := map[string]string{"k8s-app": "kube-dns"}
		coreDNS := &appsv1.Deployment{ObjectMeta: system("coredns"), Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				ServiceAccountName: "coredns", Containers: []corev1.Container{{Name: "coredns", Image: "localhost:5000/coredns:" + tag}},
			}},
		}}
		member.create(coreDNS)
		t.Cleanup(func() { member.remove(coreDNS) })
	}
	theirs := custom()
	theirs.Data = map[string]string{"log.override": "log\n"}
	a.create(theirs)
	t.Cleanup(func() { a.remove(theirs) })
	r.hub.patch(r.set(), `{"spec":{"dns":true}}`)
	r.start()

	r.Eventually(a.status).Should(HaveField("DNS", "Configured"))
	r.Eventually(b.status).Should(HaveField("DNS", ContainSubstring("1.12.2")))
	r.Eventually(c.status).Should(HaveField("DNS", "Configured"))
	r.Expect(get(r, a, custom()).Data).To(And(HaveKeyWithValue("log.override", "log\n"),
		HaveKeyWithValue("capaks-clusterset.server", ContainSubstring("multicluster clusterset.local"))))
	r.Expect(get(r, a, binding()).Subjects).To(ConsistOf(HaveField("Name", "coredns")))
	r.Expect(b.gate.take()).To(onlyReads)

	t.Log("Turning it off, or leaving, takes out what was added")
	r.hub.patch(c.cluster(), `{"metadata":{"labels":null}}`)
	c.awaitGone(custom())
	c.awaitGone(binding())
	r.hub.patch(r.set(), `{"spec":{"dns":false}}`)
	a.awaitGone(binding())
	r.Expect(get(r, a, custom()).Data).To(Equal(theirs.Data))
}
