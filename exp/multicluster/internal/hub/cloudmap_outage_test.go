//go:build e2e

package hub

import (
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/servicediscovery"
	. "github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/cloudmapfake"
)

func TestCloudMapThrottlingIsSurvivedAndNothingIsListedAtRest(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	api := r.createService(r.createNamespace(r.name), "api")
	for _, address := range []string{"10.9.0.1", "10.9.0.2", "10.9.0.3"} {
		r.register(api, address, cloudMapEKSPod(r.name, address, true))
	}
	r.list(setv1.RegistryImport{Name: "api"})
	r.fake.Disturb(cloudmapfake.Refusal("ThrottlingException", "Rate exceeded", "ListServices"))
	a.export("web", "10.1.0.1")
	r.start()

	t.Log("A throttled ListServices shows in the status, and holds up neither members nor imports")
	r.awaitRegistries("aws Degraded Throttled AWS throttles ListServices")
	r.awaitEverywhere("web", inA)
	r.Eventually(a.endpoints("api")).Should(HaveLen(3))
	r.fake.Disturb(nil)
	r.awaitInstances("web", cloudMapA1)
	r.awaitRegistries("aws Ready")

	t.Log("At rest the only calls are the polls of the listed service, whose shuffled answers change nothing in a member")
	r.Eventually(r.fake.Calls).Should(ContainElement(HaveField("Operation", "GetOperation")))
	r.fake.Forget()
	before := a.made(r)
	r.awaitCalls("DiscoverInstances", 2)
	r.Expect(r.fake.Calls()).To(HaveEach(HaveField("Operation", "DiscoverInstances")))
	r.Expect(a.imported(r, "api")).To(ConsistOf(WithTransform(func(slice discoveryv1.EndpointSlice) bool {
		return slice.ResourceVersion == before["EndpointSlice "+slice.Name]
	}, BeTrue())))
}

func TestCloudMapDenialOrAMissingNamespaceRemovesNothing(t *testing.T) {
	r, a, b := cloudMapNewRig(t)
	namespace := r.createNamespace("theirs")
	r.register(r.createService(namespace, "api"), "tcp-10_9_0_1-8080", cloudMapEKSPod(r.name, "10.9.0.1", true))
	r.list(setv1.RegistryImport{Name: "api", From: "theirs/api"})
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEverywhere("api", cloudMapInEKS)
	r.awaitInstances("web", cloudMapA1)
	r.stop()

	t.Log("After a restart, every call is denied")
	r.fake.Forget()
	r.fake.Disturb(cloudmapfake.Refusal("AccessDeniedException", "User is not authorized"))
	r.start()
	r.awaitRegistries("aws Degraded AccessDenied AWS denies ListNamespaces")
	b.export("first", "10.2.0.1")
	r.awaitEverywhere("first", inB)
	r.Expect(a.endpoints("api")(r)).To(ConsistOf(cloudMapInEKS))
	r.fake.Disturb(nil)
	r.awaitInstances("first", cloudMapB1)
	r.awaitRegistries("aws Ready")

	t.Log("A namespace that is missing looks the same as the credentials of another account")
	_, err := r.api.DeleteNamespace(background, &servicediscovery.DeleteNamespaceInput{Id: namespace})
	r.Expect(err).NotTo(HaveOccurred())
	r.awaitRegistries("aws Degraded NotFound")
	b.export("second", "10.2.0.1")
	r.awaitEverywhere("second", inB)
	r.Expect(a.endpoints("api")(r)).To(ConsistOf(cloudMapInEKS))
	r.Expect(r.fake.Calls("DeregisterInstance")).To(BeEmpty())
}

func TestCloudMapBeingDownDelaysNoMember(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	r.register(r.createService(r.createNamespace(r.name), "web"), "tcp-10_9_0_1-8080", cloudMapEKSPod(r.name, "10.9.0.1", true))
	r.list(setv1.RegistryImport{Name: "web"})
	pods := a.export("web", "10.1.0.1")
	r.start()
	r.awaitEverywhere("web", inA, cloudMapInEKS)
	r.awaitInstances("web", cloudMapA1, "tcp-10_9_0_1-8080")

	t.Log("Calls hang, and the members go on with what they last knew of the registry")
	dropped := make(chan struct{})
	r.fake.Disturb(func(_ http.ResponseWriter, request *http.Request, _ cloudmapfake.Call) bool {
		select {
		case <-dropped:
		case <-request.Context().Done():
		}
		panic(http.ErrAbortHandler)
	})
	for _, address := range []string{"10.1.0.3", "10.1.0.2"} {
		pods.Endpoints[0].Addresses = []string{address}
		a.update(pods)
		r.awaitEverywhere("web", "a "+address+" ready serving", cloudMapInEKS)
	}

	t.Log("Connections are dropped")
	close(dropped)
	r.awaitRegistries("aws Unreachable ConnectionFailed")
	r.awaitStates("a Ready", "b Ready")
	r.awaitRegistered(a)

	r.fake.Disturb(nil)
	r.awaitInstances("web", cloudMapA2, "tcp-10_9_0_1-8080")
	r.awaitRegistries("aws Ready")
}

func TestCloudMapOperationsThatArePendingOrFail(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	pods := a.export("web", "10.1.0.1")
	r.start()
	r.awaitInstances("web", cloudMapA1)
	move := func(address string) {
		pods.Endpoints[0].Addresses = []string{address}
		a.update(pods)
	}

	t.Log("A pending registration is not sent again, and the old instance stays meanwhile")
	r.fake.Hold()
	r.fake.Forget()
	move("10.1.0.2")
	r.Eventually(r.fake.Pending).Should(ConsistOf(cloudMapA2))
	r.awaitCalls("GetOperation", 2)
	r.Expect(r.written()).To(HaveExactElements("RegisterInstance " + cloudMapA2))

	t.Log("A failed operation gives a condition, and is tried again")
	r.Eventually(func(g Gomega) []string {
		r.fake.Fail()
		return r.registryStates(g)
	}).Should(ConsistOf(And(HavePrefix("aws Degraded Rejected"), ContainSubstring("INTERNAL_FAILURE"))))
	a.awaitExport("web", "Registered=False/Rejected")
	r.fake.Succeed()
	r.awaitInstances("web", cloudMapA2)
	r.awaitRegistered(a)

	t.Log("An operation from before a restart makes AWS answer DuplicateRequest, which passes")
	r.fake.Hold()
	pods.Endpoints = append(pods.Endpoints, *pods.Endpoints[0].DeepCopy())
	move("10.1.0.1")
	r.Eventually(r.fake.Pending).Should(ConsistOf(cloudMapA1))
	r.stop()
	r.start()
	r.awaitRegistries("aws Degraded Throttled " + r.name + "/web: AWS is still busy")
	r.awaitRegistered(a)
	r.fake.Succeed()
	r.awaitInstances("web", cloudMapA1, cloudMapA2)
	r.awaitRegistries("aws Ready")
}

func TestCloudMapKeepsNoPodThatWentWhileItsOperationCouldNotBeRead(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	r.fake.Hold()
	r.createService(r.createNamespace(r.name), "web")
	r.fake.Disturb(cloudmapfake.Refusal("ThrottlingException", "Rate exceeded", "GetOperation"))
	pods := a.export("web", "10.1.0.1")
	r.start()
	r.Eventually(r.fake.Pending).Should(ConsistOf(cloudMapA1))

	pods.Endpoints[0].Conditions = conditions(false, false, false)
	r.fake.Forget()
	a.update(pods)
	a.awaitEndpoints("web")
	r.Eventually(r.fake.Calls).ShouldNot(BeEmpty())

	t.Log("The registration takes effect late, and is undone without waiting for a scan")
	r.fake.Succeed()
	r.fake.Disturb(nil)
	r.Eventually(r.written).WithTimeout(4 * patience).Should(ContainElement("DeregisterInstance " + cloudMapA1))
	r.awaitInstances("web")
}

func TestCloudMapServiceThatOthersCreateOrDeleteMeanwhileIsNoRefusal(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	namespace := r.createNamespace(r.name)
	r.fake.Disturb(func(_ http.ResponseWriter, _ *http.Request, call cloudmapfake.Call) bool {
		if call.Operation == "CreateService" {
			_, err := r.api.CreateService(background, &servicediscovery.CreateServiceInput{NamespaceId: namespace, Name: new("web")})
			if err != nil {
				t.Error(err)
			}
		}
		return false
	})
	pods := a.export("web", "10.1.0.1")
	server, err := client.NewWithWatch(servers[0].Config, client.Options{Scheme: servers[0].Scheme})
	r.Expect(err).NotTo(HaveOccurred())
	exports, err := server.Watch(t.Context(), &mcsv1.ServiceExportList{}, client.InNamespace(r.name))
	r.Expect(err).NotTo(HaveOccurred())
	defer exports.Stop()
	r.start()
	r.awaitInstances("web", cloudMapA1)

	t.Log("The service is deleted once it is empty, and made again when it is needed")
	r.fake.Disturb(nil)
	pods.Endpoints[0].Conditions = conditions(false, false, false)
	a.update(pods)
	r.awaitInstances("web")
	_, err = r.api.DeleteService(background, &servicediscovery.DeleteServiceInput{Id: r.services(namespace)[0].Id})
	r.Expect(err).NotTo(HaveOccurred())
	pods.Endpoints[0].Conditions = conditions(true, true, false)
	a.update(pods)
	r.awaitInstances("web", cloudMapA1)

	a.remove(r.serviceExport("web"))
	for event := (watch.Event{}); event.Type != watch.Deleted; {
		r.Eventually(exports.ResultChan()).Should(Receive(&event))
		r.Expect(event.Object).To(HaveField("Status.Conditions", Not(ContainElement(HaveField("Type", "Registered")))))
	}
}
