//go:build e2e

package hub

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/servicediscovery"
	sdtypes "github.com/aws/aws-sdk-go-v2/service/servicediscovery/types"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

func TestCloudMapGetsTheFormatOfAWSsControllerOnBareMoto(t *testing.T) {
	r, a, b := cloudMapNewRig(t)
	r.registry.CloudMap.Endpoint, r.api = r.moto, cloudMapClient(r.moto, r.registry.CloudMap.Region)
	r.setRegistries(r.registry)
	unnamed, ports, headless := fixture.Service(r.name, "unnamed"), fixture.Service(r.name, "ports"), fixture.Service(r.name, "headless")
	unnamed.Spec.Ports = []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(8080)}}
	ports.Spec.Ports = []corev1.ServicePort{
		{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromString("web")},
		{Name: "legacy", Protocol: corev1.ProtocolTCP, Port: 81, TargetPort: intstr.FromString("web")},
		{Name: "dns", Protocol: corev1.ProtocolUDP, Port: 53, TargetPort: intstr.FromInt32(8053)},
	}
	headless.Spec.ClusterIP, headless.Spec.Ports[0].TargetPort = corev1.ClusterIPNone, intstr.FromInt32(8080)
	unnamedPods, portsPods := fixture.Slice(unnamed, "10.1.0.1"), fixture.Slice(ports, "10.1.0.1")
	unnamedPods.Endpoints[0].Hostname, portsPods.Ports[1].Port = nil, new(int32(8080))
	a.create(unnamed, unnamedPods, fixture.Export(unnamed), ports, portsPods, fixture.Export(ports))
	b.exportService(headless, "10.2.0.1", "10.2.0.2")
	r.start()

	await := func(c *cluster, service, kind string, want map[string]cloudMapEKSEndpoint) {
		t.Helper()
		created := get(r, c, r.serviceExport(service)).CreationTimestamp.Unix() * 1000
		for id, endpoint := range want {
			endpoint.Cluster, endpoint.Type, endpoint.Ready, endpoint.CreatedMilliseconds = c.id, kind, true, created
			want[id] = endpoint
		}
		r.Eventually(r.readAsEKS).WithArguments(service).Should(Equal(want))
	}
	await(a, "unnamed", "ClusterSetIP", map[string]cloudMapEKSEndpoint{
		"tcp-10_1_0_1-8080": {Address: "10.1.0.1", PodPort: " 8080/TCP", ServicePort: " 80/TCP to 8080"},
	})
	await(a, "ports", "ClusterSetIP", map[string]cloudMapEKSEndpoint{
		"tcp-10_1_0_1-8080":    {Address: "10.1.0.1", Hostname: "ports-0", PodPort: "http 8080/TCP", ServicePort: "http 80/TCP to web"},
		"tcp-10_1_0_1-8080-81": {Address: "10.1.0.1", Hostname: "ports-0", PodPort: "legacy 8080/TCP", ServicePort: "legacy 81/TCP to web"},
		"udp-10_1_0_1-8053":    {Address: "10.1.0.1", Hostname: "ports-0", PodPort: "dns 8053/UDP", ServicePort: "dns 53/UDP to 8053"},
	})
	await(b, "headless", "Headless", map[string]cloudMapEKSEndpoint{
		"tcp-10_2_0_1-8080": {Address: "10.2.0.1", Hostname: "headless-0", PodPort: "http 8080/TCP", ServicePort: "http 80/TCP to 8080"},
		"tcp-10_2_0_2-8080": {Address: "10.2.0.2", Hostname: "headless-1", PodPort: "http 8080/TCP", ServicePort: "http 80/TCP to 8080"},
	})
	r.awaitRegistries("aws Ready")
	namespace := r.namespace(r, r.name)
	r.Expect(namespace.Type).To(Equal(sdtypes.NamespaceTypeHttp))
	services := r.services(namespace.Id)
	r.Expect(services).To(And(HaveLen(3), HaveEach(And(HaveField("DnsConfig", BeNil()), HaveField("HealthCheckCustomConfig", BeNil())))))

	t.Log("An import and a withdrawal work without the fake too")
	r.register(r.createService(namespace.Id, "api"), "tcp-10_9_0_1-8080", cloudMapEKSPod(r.name, "10.9.0.1", true))
	r.list(setv1.RegistryImport{Name: "api"})
	r.awaitEverywhere("api", "eks 10.9.0.1 ready serving")
	a.remove(r.serviceExport("ports"))
	r.awaitInstances("ports")
}

func TestCloudMapFollowsTheReadinessOfOurEndpoints(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	service := fixture.Service(r.name, "web")
	pods := fixture.Slice(service, "10.1.0.1", "10.1.0.2")
	pods.Endpoints[1].Conditions = conditions(false, false, false)
	a.create(service, pods, fixture.Export(service))
	r.start()
	r.awaitInstances("web", cloudMapA1)
	setReady := func(first, second bool) {
		pods.Endpoints[0].Conditions, pods.Endpoints[1].Conditions = conditions(first, first, false), conditions(second, second, false)
		a.update(pods)
	}

	t.Log("An endpoint that was first seen unready recovers, and readiness alone flips both ways")
	r.fake.Forget()
	setReady(true, true)
	r.awaitInstances("web", cloudMapA1, cloudMapA2)
	setReady(true, false)
	r.awaitInstances("web", cloudMapA1)
	r.Expect(r.written()).To(HaveExactElements("RegisterInstance "+cloudMapA2, "DeregisterInstance "+cloudMapA2))

	t.Log("A Service with no ready endpoint is withdrawn, and returns")
	setReady(false, false)
	r.awaitInstances("web")
	setReady(true, false)
	r.awaitInstances("web", cloudMapA1)

	t.Log("A changed attribute replaces the instance, without a gap")
	r.fake.Forget()
	a.patch(r.service("web"), `{"spec":{"ports":[{"name":"http","port":90,"targetPort":8080}]}}`)
	r.Eventually(r.readAsEKS).WithArguments("web").Should(ConsistOf(HaveField("ServicePort", "http 90/TCP to 8080")))
	r.Expect(r.written()).To(HaveExactElements("RegisterInstance " + cloudMapA1))

	t.Log("The only pod's replacement is registered before the pod is deregistered")
	r.fake.Forget()
	pods.Endpoints[0].Addresses = []string{"10.1.0.3"}
	a.update(pods)
	r.awaitInstances("web", "tcp-10_1_0_3-8080")
	r.Expect(r.written()).To(HaveExactElements("RegisterInstance tcp-10_1_0_3-8080", "DeregisterInstance "+cloudMapA1))
}

func TestCloudMapUsesAPrivateDNSNamespace(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	_, err := r.api.CreatePrivateDnsNamespace(background, &servicediscovery.CreatePrivateDnsNamespaceInput{Name: &r.name, Vpc: new("vpc-1")})
	r.Expect(err).NotTo(HaveOccurred())
	// A service of the same name in another namespace must not be taken for ours.
	r.createService(r.createNamespace("elsewhere"), "web")
	a.export("web", "10.1.0.1")
	r.start()

	r.awaitInstances("web", cloudMapA1)
	namespace := r.namespace(r, r.name)
	r.Expect(namespace.Type).To(Equal(sdtypes.NamespaceTypeDnsPrivate))
	r.Expect(r.services(namespace.Id)).To(ConsistOf(HaveField("DnsConfig.DnsRecords", ConsistOf(
		And(HaveField("Type", sdtypes.RecordTypeSrv), HaveField("TTL", HaveValue(BeEquivalentTo(60)))),
	))))
}

func TestCloudMapIgnoresAPublicNamespace(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	_, err := r.api.CreatePublicDnsNamespace(background, &servicediscovery.CreatePublicDnsNamespaceInput{Name: &r.name})
	r.Expect(err).NotTo(HaveOccurred())
	list, err := r.api.ListNamespaces(background, nil)
	r.Expect(err).NotTo(HaveOccurred())
	public := r.createService(list.Namespaces[0].Id, "web")
	r.register(public, "public", cloudMapEKSPod(r.name, "10.9.0.9", true))
	a.export("web", "10.1.0.1")
	r.start()

	r.awaitInstances("web", cloudMapA1)
	inPublic, err := r.api.ListInstances(background, &servicediscovery.ListInstancesInput{ServiceId: public})
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(inPublic.Instances).To(HaveLen(1))

	t.Log("The new namespace is read by its HttpName, which differs from its name")
	namespace := r.namespace(r, r.name)
	r.Expect(namespace.Properties.HttpProperties.HttpName).NotTo(HaveValue(Equal(r.name)))
	r.register(r.services(namespace.Id)[0].Id, "tcp-10_9_0_1-8080", cloudMapEKSPod(r.name, "10.9.0.1", true))
	r.list(setv1.RegistryImport{Name: "web"})
	r.awaitEverywhere("web", inA, "eks 10.9.0.1 ready serving")
}

func TestCloudMapServiceThatIsFullGivesACondition(t *testing.T) {
	r, a, b := cloudMapNewRig(t)
	r.createService(r.createNamespace(r.name), "web")
	r.fake.Fill(998)
	pods := a.export("web", "10.1.0.1", "10.1.0.2", "10.1.0.3")
	r.start()

	a.awaitExport("web", "Ready=True/Exported", "Registered=False/LimitExceeded")
	r.awaitRegistries("aws Degraded LimitExceeded")
	r.awaitInstances("web", cloudMapA1, cloudMapA2)
	r.Expect(r.written()).To(HaveLen(2), "nothing was tried that cannot fit")
	r.Eventually(b.endpoints("web")).Should(HaveLen(3))

	t.Log("Room that another writer makes is found without an event, though the retries may be a minute apart")
	r.fake.Fill(997)
	r.Eventually(r.instances).WithArguments("web").WithTimeout(2 * patience).WithPolling(shortResync).Should(HaveLen(3))
	r.awaitRegistered(a)
	r.awaitRegistries("aws Ready")

	t.Log("In a full service, a pod that goes makes room for its replacement")
	r.fake.Forget()
	pods.Endpoints[0].Addresses = []string{"10.1.0.4"}
	a.update(pods)
	r.awaitInstances("web", cloudMapA2, "tcp-10_1_0_3-8080", "tcp-10_1_0_4-8080")
	r.Expect(r.written()).To(HaveExactElements("DeregisterInstance "+cloudMapA1, "RegisterInstance tcp-10_1_0_4-8080"))
}
