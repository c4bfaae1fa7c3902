//go:build e2e

package hub

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/servicediscovery"
	sdtypes "github.com/aws/aws-sdk-go-v2/service/servicediscovery/types"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

const cloudMapInEKS = "eks 10.9.0.1 ready serving"

func TestCloudMapImportFollowsTheReadinessOfEKSEndpoints(t *testing.T) {
	r, _, _ := cloudMapNewRig(t)
	web := r.createService(r.createNamespace(r.name), "web")
	r.register(web, "tcp-10_9_0_1-8080", cloudMapEKSPod(r.name, "10.9.0.1", true))
	r.register(web, "tcp-10_9_0_2-8080", cloudMapEKSPod(r.name, "10.9.0.2", false))
	r.list(setv1.RegistryImport{Name: "web"})
	r.start()
	r.awaitEverywhere("web", cloudMapInEKS, "eks 10.9.0.2")

	t.Log("An endpoint that was imported while unready recovers, and READY alone flips both ways")
	r.register(web, "tcp-10_9_0_2-8080", cloudMapEKSPod(r.name, "10.9.0.2", true))
	r.awaitEverywhere("web", cloudMapInEKS, "eks 10.9.0.2 ready serving")
	r.register(web, "tcp-10_9_0_2-8080", cloudMapEKSPod(r.name, "10.9.0.2", false))
	r.awaitEverywhere("web", cloudMapInEKS, "eks 10.9.0.2")

	t.Log("Without a ready endpoint the import has none, until one returns")
	r.register(web, "tcp-10_9_0_1-8080", cloudMapEKSPod(r.name, "10.9.0.1", false))
	r.awaitEverywhere("web")
	r.register(web, "tcp-10_9_0_1-8080", cloudMapEKSPod(r.name, "10.9.0.1", true))
	r.awaitEverywhere("web", cloudMapInEKS, "eks 10.9.0.2")
	r.Expect(r.written()).To(BeEmpty(), "an import is never exported")
}

func TestCloudMapImportKeepsItsAddressWhenTheOnlyPodIsReplaced(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	web := r.createService(r.createNamespace(r.name), "web")
	r.register(web, "tcp-10_9_0_1-8080", cloudMapEKSPod(r.name, "10.9.0.1", true))
	r.list(setv1.RegistryImport{Name: "web"})
	r.start()
	a.awaitEndpoints("web", cloudMapInEKS)
	addresses := func(g Gomega) []string { return get(g, a, r.serviceImport("web")).Spec.IPs }
	r.Eventually(addresses).Should(HaveLen(1))
	before, derived := addresses(r), get(r, a, r.service("web-clusterset")).UID

	t.Log("The old pod goes before the new one has an address, so for a while the service has no instance")
	r.deregister(web, "tcp-10_9_0_1-8080")
	a.awaitEndpoints("web")
	r.register(web, "tcp-10_9_0_2-8080", cloudMapEKSPod(r.name, "10.9.0.2", true))
	a.awaitEndpoints("web", "eks 10.9.0.2 ready serving")
	r.Expect(addresses(r)).To(Equal(before))
	r.Expect(get(r, a, r.service("web-clusterset")).UID).To(Equal(derived))
}

func TestCloudMapJoinsAnEKSClusterAndOurMembersInOneImport(t *testing.T) {
	r, a, b := cloudMapNewRig(t)
	namespace := r.createNamespace(r.name)
	web, pod := r.createService(namespace, "web"), cloudMapEKSPod(r.name, "10.9.0.1", true)
	r.register(web, "tcp-10_9_0_1-8080", pod)
	r.register(r.createService(namespace, "unlisted"), "tcp-10_9_0_1-8080", pod)
	a.export("web", "10.1.0.1")
	// Cloud Map carries no affinity, so having one is no conflict.
	a.patch(r.service("web"), `{"spec":{"sessionAffinity":"ClientIP"}}`)
	r.start()
	r.awaitInstances("web", cloudMapA1, "tcp-10_9_0_1-8080")
	r.awaitRegistries("aws Ready")
	r.awaitEverywhere("web", inA)

	t.Log("Only a listed service is imported, and our own instances do not come back with it")
	r.fake.Forget()
	r.list(setv1.RegistryImport{Name: "web"})
	r.awaitEverywhere("web", inA, cloudMapInEKS)
	r.Eventually(func(g Gomega) []mcsv1.ClusterStatus { return get(g, b, r.serviceImport("web")).Status.Clusters }).
		Should(ConsistOf(HaveField("Cluster", "a"), HaveField("Cluster", "eks")))
	r.Expect(b.made(r)).NotTo(HaveKey("ServiceImport unlisted"))
	r.Expect(r.readAsEKS(r, "web")).To(ConsistOf(HaveField("Cluster", "a"), HaveField("Cluster", "eks")))

	t.Log("Another port in the EKS cluster is a conflict, which its older export wins")
	pod["SERVICE_PORT"] = "81"
	r.register(web, "tcp-10_9_0_1-8080", pod)
	a.awaitExport("web", "Conflict=True/PortConflict")
	r.Eventually(func(g Gomega) []mcsv1.ServicePort { return get(g, b, r.serviceImport("web")).Spec.Ports }).
		Should(ConsistOf(HaveField("Port", int32(81))))
	pod["SERVICE_PORT"] = "80"
	r.register(web, "tcp-10_9_0_1-8080", pod)
	a.awaitExport("web", "Conflict=False/NoConflicts")
	r.Expect(r.written()).To(BeEmpty(), "an import is never exported")

	t.Log("An instance of ours that Cloud Map is slow to remove is not imported meanwhile")
	r.fake.Hold()
	a.remove(r.serviceExport("web"))
	r.Eventually(r.fake.Pending).Should(ConsistOf(cloudMapA1))
	r.awaitEverywhere("web", cloudMapInEKS)

	t.Log("A service that leaves the list is no longer imported")
	r.list()
	b.awaitGone(r.serviceImport("web"))
}

func TestCloudMapImportsPlainInstancesWithTheirHealth(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	created, err := r.api.CreateService(background, &servicediscovery.CreateServiceInput{
		NamespaceId: r.createNamespace("ecs.local"), Name: new("Orders_v2"), HealthCheckCustomConfig: &sdtypes.HealthCheckCustomConfig{},
	})
	r.Expect(err).NotTo(HaveOccurred())
	orders := created.Service.Id
	setHealth := func(status sdtypes.CustomHealthStatus) {
		_, err := r.api.UpdateInstanceCustomHealthStatus(background, &servicediscovery.UpdateInstanceCustomHealthStatusInput{
			ServiceId: orders, InstanceId: new("task-2"), Status: status,
		})
		r.Expect(err).NotTo(HaveOccurred())
	}
	r.register(orders, "task-1", map[string]string{"AWS_INSTANCE_IPV4": "10.8.0.1", "ECS_SERVICE_NAME": "orders"})
	r.register(orders, "task-2", map[string]string{"AWS_INSTANCE_IPV4": "10.8.0.2", "AWS_INSTANCE_PORT": "32768", "ECS_SERVICE_NAME": "orders"})
	setHealth(sdtypes.CustomHealthStatusUnhealthy)
	r.registry.ImportOnly = true
	r.list(setv1.RegistryImport{Name: "orders", From: "ecs.local/Orders_v2", Port: 443})
	a.export("web", "10.1.0.1")
	r.start()

	r.awaitEverywhere("orders", "aws 10.8.0.1 ready serving", "aws 10.8.0.2")
	r.Expect(get(r, a, r.serviceImport("orders")).Spec.Ports).
		To(ConsistOf(And(HaveField("Port", int32(443)), HaveField("Protocol", corev1.ProtocolTCP))))
	ports := map[string]int32{}
	for _, slice := range a.imported(r, "orders") {
		ports[slice.Endpoints[0].Addresses[0]] = *slice.Ports[0].Port
	}
	r.Expect(ports).To(Equal(map[string]int32{"10.8.0.1": 443, "10.8.0.2": 32768}))
	r.awaitRegistries("aws Ready")

	t.Log("Health alone is followed, and an instance that cannot be an endpoint holds up no other")
	r.register(orders, "alias", map[string]string{"AWS_INSTANCE_CNAME": "orders.example.test"})
	setHealth(sdtypes.CustomHealthStatusHealthy)
	r.awaitEverywhere("orders", "aws 10.8.0.1 ready serving", "aws 10.8.0.2 ready serving")
	r.awaitRegistries("aws Degraded InstancesLeftOut")
	r.Expect(r.written()).To(BeEmpty(), "the registry is for imports only")
}
