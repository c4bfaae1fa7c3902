//go:build e2e && linux

package traffic

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

// headlessService returns the Service db.
func (s *scenario) headlessService() *corev1.Service {
	service := s.service("db")
	service.Spec.ClusterIP = corev1.ClusterIPNone
	return service
}

// srv matches an SRV record of any priority and weight.
func srv(port int, target string) OmegaMatcher { return HaveSuffix(" %d %s", port, target) }

func TestClusterSetIPNames(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	server := s.export(east, s.service("web"))

	for _, m := range members {
		s.from[m].awaitReaches(s.url("web"), server)
		var imported mcsv1.ServiceImport
		s.Expect(m.Get(t.Context(), client.ObjectKey{Namespace: s.namespace, Name: "web"}, &imported)).To(Succeed())
		s.from[m].awaitRecords("A", s.host("web"), imported.Spec.IPs)
		s.from[m].awaitRecords("SRV", s.host("_http._tcp.web"), srv(servicePort, s.host("web")))
		s.from[m].awaitRecords("SRV", s.host("_echo._udp.web"), srv(servicePort, s.host("web")))
	}
	s.Expect(s.from[west].call("http://"+clusterDNS+":9153/metrics", firmTimeout)).To(
		MatchRegexp(`coredns_dns_requests_total\{.*zone="clusterset\.local\."`), "CoreDNS counts the zone's requests")
}

func TestHeadlessNames(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	inEast := s.export(east, s.headlessService())
	// A preference must not hide the other cluster's pods, which a headless Service's clients need to find.
	s.preferLocal(east, "db")
	inWest := s.export(west, s.headlessService())

	// The pods have the same hostname, so only the cluster's name tells them apart.
	eastName, westName := s.host("db-0.east.db"), s.host("db-0.west.db")
	for _, m := range members {
		s.from[m].awaitRecords("A", s.host("db"), inEast.ip, inWest.ip)
		s.from[m].awaitRecords("SRV", s.host("_http._tcp.db"), srv(podPort, eastName), srv(podPort, westName))
		s.from[m].awaitReaches(podURL(eastName), inEast)
		s.from[m].awaitReaches(podURL(westName), inWest)
	}

	inEast.setReady(false)
	for _, m := range members {
		s.from[m].awaitRecords("A", s.host("db"), inWest.ip)
	}
}

// Most clients take the first address, so the order has to vary.
func TestHeadlessAddressesAreShuffled(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	// Both pods are in one EndpointSlice, because CoreDNS reads several slices in a random order anyway.
	first, second := s.export(east, s.headlessService()), s.runPod(east, "db", 1)

	for _, order := range [][]string{{first.ip, second.ip}, {second.ip, first.ip}} {
		s.Eventually(s.from[west].dig).WithArguments("A", s.host("db")).Should(Equal(order))
	}
}

func TestExportLeavesReverseNamesAlone(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	caller, headless, plain := s.from[east], s.headlessService(), s.service("web")
	local := func(name string) string { return name + "." + s.namespace + ".svc.cluster.local." }
	s.create(east, headless, plain)
	first, second := s.runPod(east, "db", 0), s.runPod(east, "db", 1)
	caller.awaitRecords("PTR", first.ip, local("db-0.db"))

	s.create(east, fixture.Export(headless))
	caller.awaitRecords("A", s.host("db"), first.ip, second.ip)

	// Nobody has asked about the second pod yet, so its answer cannot come from a cache.
	caller.awaitRecords("PTR", second.ip, local("db-1.db"))
	caller.awaitRecords("PTR", first.ip, local("db-0.db"))
	caller.awaitRecords("PTR", plain.Spec.ClusterIP, local("web"))
	caller.awaitRecords("PTR", outsideIP, outsideName)
	caller.awaitRecords("A", outsideName, outsideIP)
}
