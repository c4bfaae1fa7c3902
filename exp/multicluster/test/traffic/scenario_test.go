//go:build e2e && linux

package traffic

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

const (
	// sampleSize is how many calls show where traffic goes. They all miss one of three endpoints about once in ten million times.
	sampleSize = 40
	// quickTimeout is for calls that are repeated if they fail, and firmTimeout for calls that must succeed on a busy machine.
	quickTimeout, firmTimeout = time.Second, 20 * time.Second
)

var scenarioCount atomic.Int32

// scenario is one test's namespace, which exists in every member.
type scenario struct {
	*WithT
	t         *testing.T
	namespace string
	// from holds a pod in each member that makes calls.
	from map[*member]*pod
}

// pod is a running pod that answers calls with its id.
type pod struct {
	*scenario
	member *member
	object *corev1.Pod
	netns  netns
	// id is such as "east/web-0".
	id, ip string
}

// newScenario returns once every member is ready and serves clusterset.local.
func newScenario(t *testing.T) *scenario {
	t.Helper()
	s := &scenario{WithT: NewWithT(t), t: t, namespace: fmt.Sprintf("test-%d", scenarioCount.Add(1)), from: map[*member]*pod{}}
	s.SetDefaultEventuallyTimeout(patience)
	s.SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	for _, m := range members {
		s.create(m, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}})
		s.from[m] = s.runPod(m, "caller", 0)
	}
	for _, m := range members {
		s.awaitState(m, setv1.MemberReady)
		s.from[m].awaitRecords("TXT", "dns-version.clusterset.local", `"1.1.0"`)
	}
	return s
}

func (s *scenario) create(m *member, objects ...client.Object) {
	s.t.Helper()
	s.Expect(createAll(s.t.Context(), m, objects...)).To(Succeed())
}

func (s *scenario) awaitState(m *member, state setv1.MemberState) {
	s.t.Helper()
	s.Eventually(m.status).Should(HaveField("State", state))
}

// runPod starts a pod that the Service selects. It has a name and a hostname like a StatefulSet's pod.
func (s *scenario) runPod(m *member, service string, ordinal int) *pod {
	s.t.Helper()
	name := fmt.Sprintf("%s-%d", service, ordinal)
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name, Labels: map[string]string{"app": service}},
		Spec:       corev1.PodSpec{Hostname: name, Subdomain: service, Containers: []corev1.Container{{Name: "web", Image: webImage}}},
	}
	s.create(m, object)
	s.Eventually(func() (corev1.PodPhase, error) {
		err := m.Get(s.t.Context(), client.ObjectKeyFromObject(object), object)
		return object.Status.Phase, err
	}).Should(Equal(corev1.PodRunning))
	return &pod{scenario: s, member: m, object: object, netns: m.podNetns(s.namespace, name), id: m.name + "/" + name, ip: object.Status.PodIP}
}

// service returns a Service with the TCP port http and the UDP port echo.
func (s *scenario) service(name string) *corev1.Service {
	service := fixture.Service(s.namespace, name)
	service.Spec.Ports = []corev1.ServicePort{
		{Name: "http", Protocol: corev1.ProtocolTCP, Port: servicePort, TargetPort: intstr.FromInt32(podPort)},
		{Name: "echo", Protocol: corev1.ProtocolUDP, Port: servicePort, TargetPort: intstr.FromInt32(podPort)},
	}
	return service
}

// export creates and exports a Service, and returns its one pod.
func (s *scenario) export(m *member, service *corev1.Service) *pod {
	s.t.Helper()
	s.create(m, service, fixture.Export(service))
	return s.runPod(m, service.Name, 0)
}

// awaitExport waits for a condition, which is written as in "Ready=True/Exported".
func (s *scenario) awaitExport(m *member, name, condition string) {
	s.t.Helper()
	s.Eventually(func() ([]string, error) {
		var export mcsv1.ServiceExport
		err := m.Get(s.t.Context(), client.ObjectKey{Namespace: s.namespace, Name: name}, &export)
		return fixture.Conditions(export.Status.Conditions), err
	}).Should(ContainElement(condition))
}

// host returns a name in the scenario's part of clusterset.local.
func (s *scenario) host(name string) string {
	return name + "." + s.namespace + ".svc.clusterset.local."
}

func (s *scenario) url(service string) string { return "http://" + s.host(service) }

func (s *scenario) udpURL(service string) string {
	return "udp://" + net.JoinHostPort(s.host(service), strconv.Itoa(servicePort))
}

// podURL is for a call that goes straight to a pod, with no Service to map the port.
func podURL(host string) string { return "http://" + net.JoinHostPort(host, strconv.Itoa(podPort)) }

// measure logs how long a change takes to show. No test asserts on it, because the machine may be busy.
func (s *scenario) measure(what string, change func()) {
	s.t.Helper()
	started := time.Now()
	change()
	s.t.Logf("%s after %s", what, time.Since(started).Round(10*time.Millisecond))
}

func (p *pod) setReady(ready bool) {
	p.t.Helper()
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: "%t"}}}`, unreadyAnnotation, !ready)
	p.Expect(p.member.Patch(p.t.Context(), p.object, mergePatch(patch))).To(Succeed())
}

// terminate deletes the pod, which keeps serving for the whole grace period.
func (p *pod) terminate(grace time.Duration) {
	p.t.Helper()
	p.Expect(p.member.Delete(p.t.Context(), p.object, client.GracePeriodSeconds(grace.Seconds()))).To(Succeed())
}

// sample makes a series of calls. It fails unless all succeed, only these pods answer, and each of them does.
func (p *pod) sample(url string, timeout time.Duration, pods []*pod) error {
	answered := map[string]bool{}
	for _, other := range pods {
		answered[other.id] = false
	}
	for range sampleSize {
		id, err := p.call(url, timeout)
		if err != nil {
			return fmt.Errorf("%s called %s: %w", p.id, url, err)
		}
		if _, expected := answered[id]; !expected {
			return fmt.Errorf("%s called %s and reached %s, which is not among %v", p.id, url, id, slices.Sorted(maps.Keys(answered)))
		}
		answered[id] = true
	}
	for id, ok := range answered {
		if !ok {
			return fmt.Errorf("%s called %s %d times and never reached %s", p.id, url, sampleSize, id)
		}
	}
	return nil
}

// awaitReaches waits until the pod's calls go to all of these pods and to no other.
func (p *pod) awaitReaches(url string, pods ...*pod) {
	p.t.Helper()
	p.Eventually(func() error { return p.sample(url, quickTimeout, pods) }).Should(Succeed())
}

// keepsReaching checks for a while that the other pod answers every call. That outlasts a change on its way to kube-proxy.
func (p *pod) keepsReaching(url string, other *pod) {
	p.t.Helper()
	p.Consistently(func() error { return p.sample(url, firmTimeout, []*pod{other}) }, 3*time.Second, 250*time.Millisecond).Should(Succeed())
}

// awaitRefused waits until kube-proxy rejects the pod's calls, as it does for a Service with no usable endpoint.
func (p *pod) awaitRefused(url string) {
	p.t.Helper()
	p.Eventually(func() error {
		_, err := p.call(url, quickTimeout)
		return err
	}).Should(MatchError(ContainSubstring("connect: connection refused")), "%s calls %s", p.id, url)
}

// dig returns the data of the records in CoreDNS's answer, in its order. The type PTR takes an IP address as the name.
func (p *pod) dig(recordType, name string) ([]string, error) {
	query := []string{recordType, name}
	if recordType == "PTR" {
		query = []string{"-x", name}
	}
	// The flag -r ignores the caller's .digrc.
	output, err := p.netns.command(p.t.Context(), append([]string{"dig", "-r", "+short", "+timeout=2", "+tries=1"}, query...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("%s asked for %s %s: %w: %s", p.id, recordType, name, err, output)
	}
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' }), nil
}

// awaitRecords waits for an answer with exactly these records, each of which is a string or a matcher.
func (p *pod) awaitRecords(recordType, name string, records ...any) {
	p.t.Helper()
	p.Eventually(p.dig).WithArguments(recordType, name).WithPolling(250*time.Millisecond).
		Should(ConsistOf(records...), "%s asks for %s %s", p.id, recordType, name)
}
