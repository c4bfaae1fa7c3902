package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

// behindLoadBalancer returns an overlay's export of a Service whose internal load balancer has the address 10.1.0.9.
func behindLoadBalancer(ports ...corev1.ServicePort) Source {
	s := source("a", 1, ports...)
	s.Overlay, s.Service.Spec.Type, s.Service.Annotations = true, corev1.ServiceTypeLoadBalancer, map[string]string{internalAnnotation: "true"}
	s.Service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "fd00::9"}, {IP: "10.1.0.9"}}
	return s
}

func TestAnOverlayExportsOnlyAnInternalLoadBalancer(t *testing.T) {
	const required, pending = "Ready=False/InternalLoadBalancerRequired", "Ready=False/Pending"
	for name, c := range map[string]struct {
		change    func(*corev1.Service)
		condition string
		others    []string
	}{
		"an internal load balancer":    {func(*corev1.Service) {}, "Ready=True/Exported", []string{"a 10.1.0.9 ready serving"}},
		"a cluster IP":                 {func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP }, required, nil},
		"a headless Service":           {func(s *corev1.Service) { s.Spec.ClusterIP = corev1.ClusterIPNone }, required, nil},
		"a public load balancer":       {func(s *corev1.Service) { s.Annotations[internalAnnotation] = "false" }, required, nil},
		"a value that Azure ignores":   {func(s *corev1.Service) { s.Annotations[internalAnnotation] = "True" }, required, nil},
		"one that is not made yet":     {func(s *corev1.Service) { s.Status = corev1.ServiceStatus{} }, pending, nil},
		"one that was public just now": {func(s *corev1.Service) { s.Status.LoadBalancer.Ingress[1].IP = "203.0.113.9" }, pending, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), behindLoadBalancer()
			c.change(s.Service)
			g.Expect(conditionsOf(s)).To(ContainElements("Valid=True/Valid", c.condition))
			in := importer(Objects{}, s)
			g.Expect(endpointsOf(in.Want())).To(Equal(c.others))
			in.Cluster = "a"
			g.Expect(endpointsOf(in.Want())).To(ConsistOf("a 10.0.0.1 ready serving"))
		})
	}
}

func TestALoadBalancerIsAsReadyAsThePodsBehindEachPort(t *testing.T) {
	g, s := NewWithT(t), behindLoadBalancer(port("http", 80), port("admin", 90))
	s.Slices[0].Ports = s.Slices[0].Ports[:1]
	g.Expect(sliceFrom(importer(Objects{}, s).Want(), "a").Ports).To(ConsistOf(HaveField("Port", HaveValue(BeEquivalentTo(80)))))
	g.Expect(endpointsOf(importer(Objects{}, s.having(draining)).Want())).To(ConsistOf("a 10.1.0.9 serving terminating"))
	g.Expect(endpointsOf(importer(Objects{}, s.having(unready)).Want())).To(BeEmpty())
	g.Expect(conditionsOf(s.having(unready))).To(ContainElement("Ready=False/ServiceWithoutEndpoints"))
}
