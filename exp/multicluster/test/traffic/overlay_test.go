//go:build e2e && linux

package traffic

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestOverlayMemberExportsThroughItsLoadBalancer(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	url, service := s.url("web"), s.service("web")
	service.Spec.Type = corev1.ServiceTypeLoadBalancer
	service.Annotations = map[string]string{"service.beta.kubernetes.io/azure-load-balancer-internal": "true"}
	first, second := s.export(north, service), s.runPod(north, "web", 1)
	frontend := "http://" + north.provideLoadBalancer(t, service)

	for _, m := range members {
		s.from[m].awaitReaches(url, first, second)
		s.from[m].awaitReaches(s.udpURL("web"), first, second)
	}
	// Those calls prove which address each member imported only if the other address does not work there.
	s.Expect(s.from[east].call(podURL(first.ip), quickTimeout)).Error().To(HaveOccurred())
	s.Expect(s.from[north].call(frontend, quickTimeout)).Error().To(HaveOccurred())

	first.setReady(false)
	s.from[east].awaitReaches(url, second)

	// A frontend with no ready pod behind it would refuse its share of the calls, so it has to go.
	inWest := s.export(west, s.service("web"))
	s.from[east].awaitReaches(url, second, inWest)
	second.setReady(false)
	s.from[east].awaitReaches(url, inWest)

	first.setReady(true)
	s.from[east].awaitReaches(url, first, inWest)
}

func TestOverlayMemberExportsNoPodAddress(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.export(north, s.service("web"))
	s.awaitExport(north, "web", "Ready=False/InternalLoadBalancerRequired")

	inWest := s.export(west, s.service("web"))
	s.from[east].awaitReaches(s.url("web"), inWest)
	s.from[east].keepsReaching(s.url("web"), inWest)
}
