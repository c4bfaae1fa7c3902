//go:build e2e

package hub

import (
	"sync"
	"testing"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// consulSecondHub makes another server a management cluster too.
var consulSecondHub = sync.OnceValue(func() error {
	_, err := envtest.InstallCRDs(servers[1].Config, envtest.CRDInstallOptions{Paths: []string{"../../config/default"}, MaxTime: patience})
	return err
})

func TestConsulWritersOfOneServiceNameLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	first := consulAttach(newEmptyRig(t), consulOpen)
	first.resync = shortResync
	first.Expect(installMCS()).To(Succeed())
	first.Expect(consulSecondHub()).To(Succeed())

	t.Log("Two management clusters have a set of one namespace and name, each with its own member a")
	twin := &rig{WithT: first.WithT, t: t, name: first.name, resync: shortResync}
	twin.hub = twin.connect("hub", servers[1])
	set := twin.set()
	set.Spec = get(first, first.hub, first.set()).Spec
	twin.hub.create(set)
	second := consulAttach(twin, consulOpen)
	first.join("a", servers[0]).export("web", "10.1.0.1")
	second.join("a", servers[1]).export("web", "10.2.0.1")
	second.list("web")

	t.Log("A catalog sync registers the same name too")
	synced := first.machine("web", "10.9.0.1", api.HealthPassing)
	synced.Service.Tags = []string{"k8s"}
	synced.Service.Meta = map[string]string{"external-source": "kubernetes", "external-k8s-ns": first.name}
	first.register(synced)
	first.start()
	second.start()
	const ofSecond, ofSync = "a 10.2.0.1:8080 passing", " 10.9.0.1:6432 passing"
	first.awaitEntries("web", consulA, ofSecond, ofSync)
	second.awaitEverywhere("web", "a 10.2.0.1 ready serving", "vms 10.1.0.1 ready serving", consulVM)
	for _, r := range []*consulRig{first, second} {
		r.awaitScans(r.proxy)
		r.Expect(r.proxy.writes()).To(HaveExactElements(consulRegister))
	}

	first.hub.remove(first.set())
	first.hub.awaitGone(first.set())
	second.awaitScans(second.proxy)
	second.Expect(second.entries(second, "web")).To(ConsistOf(ofSecond, ofSync))
	second.Expect(second.nodes(second)).To(HaveLen(1))
	second.Expect(second.proxy.writes()).To(HaveLen(1), "nothing had to be put back")
}

func TestConsulNodeThatHasAnAgentOrAnotherOwnerIsRefused(t *testing.T) {
	r, a, b := consulNewRig(t, consulOpen)
	r.resync = shortResync
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)
	node := r.nodes(r)[0]
	r.stop()

	t.Log("Someone else's node has the name, until it is deregistered")
	r.deregister(node, "")
	r.register(&api.CatalogRegistration{Node: node, Address: "10.9.9.9"})
	r.proxy.forget()
	r.start()
	a.awaitExport("web", "Registered=False/NameTaken")
	r.Expect(r.proxy.writes()).To(BeEmpty())
	r.deregister(node, "")
	r.awaitEntries("web", consulA)
	consulAwaitRegistered(a, "web")
	r.setRegistries()
	r.awaitRegistries()
	r.stop()

	t.Log("In another datacenter a real agent has it, which costs no other member its entries")
	agent, err := consulStart(node, false)
	r.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(agent.Stop)
	r = consulAttach(r.rig, func() (*consulServer, error) { return agent, nil })
	b.export("other", "10.2.0.1")
	r.start()
	a.awaitExport("web", "Registered=False/NameTaken")
	r.Eventually(r.registryStates).Should(ConsistOf(ContainSubstring("An agent runs on the node " + node)))
	r.awaitEntries("other", consulB)
	r.Expect(r.proxy.writes()).To(HaveExactElements(consulRegister))

	t.Log("Not even in the same Service, however many of its endpoints come first")
	a.export("many", consulAddresses(40)...)
	b.export("many", "10.2.0.1")
	r.awaitEntries("many", consulB)
}

func TestConsulIsCleanedOfOurEntriesAndNobodyElses(t *testing.T) {
	for name, leave := range map[string]func(*consulRig){
		"the set is deleted": func(r *consulRig) {
			r.hub.remove(r.set())
			r.hub.awaitGone(r.set())
		},
		"the set is deleted just after its Secret": func(r *consulRig) {
			r.hub.remove(r.credentials("consul", nil))
			r.awaitRegistries("vms Refused CredentialsUnusable")
			r.hub.remove(r.set())
			r.hub.awaitGone(r.set())
		},
		"the registry leaves the spec": func(r *consulRig) {
			r.setRegistries()
			r.awaitRegistries()
			r.Expect(get(r, r.hub, r.set()).Annotations).NotTo(HaveKey(HavePrefix(setv1.RegistryAnnotationPrefix)))
		},
		"the set is replaced by one without the registry and without annotations": func(r *consulRig) {
			r.Eventually(func(g Gomega) error {
				set := get(g, r.hub, r.set())
				set.Annotations, set.Finalizers, set.Spec.Registries = nil, nil, nil
				return r.hub.client.Update(background, set)
			}).Should(Succeed())
			r.awaitRegistries()
		},
		"the registry becomes importOnly": func(r *consulRig) {
			r.spec.ImportOnly = true
			r.list("web")
			r.awaitEverywhere("web", inA, inB, consulVM)
			r.Eventually(r.nodes).Should(HaveLen(1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, a, b := consulNewRig(t, consulGuarded)
			r.resync = shortResync
			r.useToken(r.newToken(r.leastRights()).SecretID)
			r.register(r.machine("web", "10.9.0.1", api.HealthPassing))
			a.export("web", "10.1.0.1")
			b.export("web", "10.2.0.1")
			r.start()
			const theirs = " 10.9.0.1:6432 passing"
			r.awaitEntries("web", consulA, consulB, theirs)
			r.awaitRegistries("vms Ready")
			// Removing a node removes all that is on it, so one that someone else has used must stay.
			lodger := r.machine("db", "10.9.0.1", api.HealthPassing)
			lodger.Node, lodger.SkipNodeUpdate = r.nodes(r)[0], true
			r.register(lodger)

			leave(r)
			r.Expect(r.nodes(r)).To(ConsistOf(lodger.Node))
			r.awaitEntries("web", theirs)
			r.Expect(r.entries(r, "db")).To(ConsistOf(theirs))
		})
	}
}

func TestConsulEntriesAreAdoptedByASetCreatedAgainFromItsManifest(t *testing.T) {
	r, a, b := consulNewRig(t, consulOpen)
	a.export("web", "10.1.0.1")
	a.export("gone", "10.1.0.1")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitEntries("web", consulA, consulB)
	r.awaitEntries("gone", consulA)
	r.stop()
	oldWriter := r.catalog(r, "web")[0].Service.Meta["capaks-writer"]

	again := r.set()
	again.Spec = get(r, r.hub, r.set()).Spec
	r.hub.patch(r.set(), `{"metadata":{"finalizers":null}}`)
	r.hub.remove(r.set())
	a.remove(r.serviceExport("gone"))
	r.hub.create(again)
	r.proxy.forget()
	r.start()
	r.awaitEntries("gone")
	r.Eventually(r.catalog).WithArguments("web").Should(HaveEach(HaveField("Service.Meta", Not(ContainElement(oldWriter)))))
	r.Expect(r.proxy.writes()).To(ConsistOf(consulRegister, consulRegister, consulDeregister))

	t.Log("The nodes are adopted too, so they go with the set even after their members have left it")
	r.proxy.fail(consulDown)
	r.hub.remove(r.set())
	r.awaitStates()
	r.proxy.mend()
	r.hub.awaitGone(r.set())
	r.Expect(r.nodes(r)).To(BeEmpty())
}

func TestConsulIsNotWrittenWhileTheSetIsPaused(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	r.resync = shortResync
	source := a.export("web", "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)
	r.hub.patch(r.set(), `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":""}}}`)
	r.awaitRegistries("vms Paused")
	r.proxy.forget()
	source.Endpoints[0].Addresses[0] = "10.1.0.2"
	a.update(source)
	r.awaitScans(r.proxy)
	r.Expect(r.proxy.writes()).To(BeEmpty())

	r.hub.patch(r.set(), `{"metadata":{"annotations":{"cluster.x-k8s.io/paused":null}}}`)
	r.awaitEntries("web", "a 10.1.0.2:8080 passing")
}

// It takes the steps of clusterctl move, as TestAMoveRemovesNothing does.
func TestConsulGetsNoWriteFromAMove(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	r.resync = shortResync
	source := a.export("web", "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)
	r.settle()

	var moved []client.Object
	for _, member := range r.members {
		r.hub.patch(member.cluster(), `{"spec":{"paused":true}}`)
		moved = append(moved, get(r, r.hub, member.secret()), get(r, r.hub, member.controlPlane()), get(r, r.hub, member.cluster()))
	}
	r.awaitStates("a Paused", "b Paused")
	set := get(r, r.hub, r.set())
	deleteForMove := func(object client.Object) {
		deleted := object.DeepCopyObject().(client.Object)
		r.hub.patch(deleted, `{"metadata":{"annotations":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}}`)
		r.hub.remove(deleted)
	}
	for _, object := range moved {
		deleteForMove(object)
	}
	r.awaitScans(r.proxy)
	deleteForMove(set)
	r.hub.patch(r.set(), `{"metadata":{"finalizers":null}}`)

	t.Log("The set arrives well before its members")
	set.ResourceVersion = ""
	r.hub.create(set)
	r.awaitScans(r.proxy)
	for _, object := range moved {
		object.SetResourceVersion("")
		r.hub.create(object)
	}
	r.awaitStates("a Paused", "b Paused")
	for _, member := range r.members {
		r.hub.patch(member.cluster(), `{"spec":{"paused":false}}`)
	}
	r.awaitStates("a Ready", "b Ready")
	r.awaitScans(r.proxy)
	r.Expect(r.proxy.writes()).To(BeEmpty())

	consulSetReady(a, source, false)
	r.awaitEntries("web")
}
