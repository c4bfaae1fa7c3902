//go:build e2e

package hub

import (
	"maps"
	"testing"

	. "github.com/onsi/gomega"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

func TestCloudMapInstancesOfOthersAreNeverTouched(t *testing.T) {
	r, a, b := cloudMapNewRig(t)
	web := r.createService(r.createNamespace(r.name), "web")
	others := map[string]map[string]string{
		cloudMapA1:          cloudMapEKSPod("another-set", "10.1.0.1", true),
		"tcp-10_7_0_1-8080": cloudMapEKSPod("another-set", "10.7.0.1", true),
		"tcp-10_9_0_1-8080": cloudMapEKSPod(r.name, "10.9.0.1", true),
	}
	// A cluster's name is no proof of ownership.
	others["tcp-10_7_0_1-8080"]["CLUSTER_ID"] = "a"
	for id, attributes := range others {
		r.register(web, id, attributes)
	}
	r.list(setv1.RegistryImport{Name: "web"})
	a.export("web", "10.1.0.2", "10.1.0.1")
	b.export("api", "10.2.0.1")
	r.start()

	t.Log("Another set's instances are not imported, and keep an id that we want")
	r.awaitEverywhere("web", inA, "a 10.1.0.2 ready serving", cloudMapInEKS)
	a.awaitExport("web", "Registered=False/NameTaken")
	r.awaitRegistries("aws Degraded NameTaken")
	r.awaitInstances("web", cloudMapA1, cloudMapA2, "tcp-10_7_0_1-8080", "tcp-10_9_0_1-8080")
	r.awaitInstances("api", cloudMapB1)
	held := r.instances(r, "web")
	maps.DeleteFunc(held, func(id string, _ map[string]string) bool { return id == cloudMapA2 })
	r.Expect(held).To(Equal(others))

	t.Log("Deleting the set removes our instances only, and leaves the services")
	r.hub.remove(r.set())
	r.hub.awaitGone(r.set())
	r.Expect(r.instances(r, "web")).To(Equal(others))
	r.Expect(r.instances(r, "api")).To(BeEmpty())
	r.Expect(r.written()).NotTo(ContainElement(HaveSuffix(cloudMapA1)))
}

func TestCloudMapGetsNoWriteAtRestOrAfterARestart(t *testing.T) {
	r, a, b := cloudMapNewRig(t)
	web := r.createService(r.createNamespace(r.name), "web")
	a.export("web", "10.1.0.1", "10.1.0.2")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitInstances("web", cloudMapA1, cloudMapA2, cloudMapB1)
	r.stop()

	t.Log("Nothing is registered again while no pod changes, however often the registry is scanned")
	r.fake.Forget()
	r.resync = shortResync
	r.start()
	r.awaitCalls("DiscoverInstances", 3)
	a.awaitResyncs(1)
	b.awaitResyncs(1)
	r.awaitCalls("DiscoverInstances", 1)
	r.Expect(r.written()).To(BeEmpty())

	t.Log("A scan puts back what someone has removed, and only that")
	r.deregister(web, cloudMapA2)
	r.awaitInstances("web", cloudMapA1, cloudMapA2, cloudMapB1)
	r.Expect(r.written()).To(HaveExactElements("RegisterInstance " + cloudMapA2))
}

func TestCloudMapLosesNothingBeforeAMembersCacheHasSynced(t *testing.T) {
	r, a, b := cloudMapNewRig(t)
	pods := a.export("web", "10.1.0.1", "10.1.0.2")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitInstances("web", cloudMapA1, cloudMapA2, cloudMapB1)
	r.stop()

	pods.Endpoints = pods.Endpoints[:1]
	a.update(pods)
	b.remove(r.serviceExport("web"))
	release := a.gate.stall("endpointslices")
	r.fake.Forget()
	r.start()

	t.Log("The removal of b's instance shows that the Service has been reconciled, while a is unknown")
	r.awaitInstances("web", cloudMapA1, cloudMapA2)
	r.awaitStates("a Connecting", "b Ready")
	r.Expect(r.written()).To(HaveExactElements("DeregisterInstance " + cloudMapB1))
	release()
	r.awaitInstances("web", cloudMapA1)
	r.Expect(r.written()).To(HaveExactElements("DeregisterInstance "+cloudMapB1, "DeregisterInstance "+cloudMapA2))
}
