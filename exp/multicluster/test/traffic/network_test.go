//go:build e2e && linux

package traffic

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

// startRouter makes the tests' own namespace stand in for Azure's peered virtual networks. It has no default route.
func startRouter(ctx context.Context) error {
	if output, err := exec.CommandContext(ctx, "ip", "netns", "attach", string(router), "1").CombinedOutput(); err != nil {
		return fmt.Errorf("naming the router's namespace: %w: %s", err, output)
	}
	return errors.Join(router.ip("link set lo up\naddress add %s dev lo", upstreamDNS), router.enableForwarding())
}

func (m *member) node() netns { return netns(m.name) }

// address returns an address in the member's virtual network, such as 10.1.0.4 for "0.4".
func (m *member) address(suffix string) string { return fmt.Sprintf("10.%d.%s", m.number, suffix) }

func (m *member) nodeIP() string { return m.address("0.4") }

func (m *member) podRange() netip.Prefix {
	if m.overlay {
		return netip.MustParsePrefix("10.244.0.0/16")
	}
	return netip.MustParsePrefix(m.address("128.0/17"))
}

// connectNode makes the node's namespace, and links it to the router. The router's end of the link has the member's name.
func (m *member) connectNode() error {
	gateway := m.address("0.1")
	err := errors.Join(
		router.ip(`netns add %[1]s
			link add name %[1]s up type veth peer name eth0 netns %[1]s
			address add %[2]s/24 dev %[1]s`, m.name, gateway),
		m.node().ip(`link set lo up
			link set eth0 up
			address add %s/24 dev eth0
			route add default via %s`, m.nodeIP(), gateway),
		m.node().enableForwarding(),
	)
	if err != nil {
		return err
	}
	if m.overlay {
		// The virtual network does not know an overlay's addresses, so pods' packets leave with the node's.
		return m.node().nft(`add table ip overlay
			add chain ip overlay out { type nat hook postrouting priority 110; }
			add rule ip overlay out ip saddr %s oifname eth0 masquerade`, m.podRange())
	}
	return router.ip("route add %s via %s", m.podRange(), m.nodeIP())
}

// connectPod makes a pod's namespace, and links it to the node.
func (m *member) connectPod(pod netns, ip netip.Addr) error {
	link := fmt.Sprintf("pod%x", ip.As4())
	return errors.Join(
		m.node().ip(`netns add %[1]s
			link add name %[2]s up type veth peer name eth0 netns %[1]s
			address add %[3]s/32 dev %[2]s
			route add %[4]s dev %[2]s`, pod, link, m.nodeIP(), ip),
		pod.ip(`link set lo up
			link set eth0 up
			address add %s/32 dev eth0
			route add default via %s dev eth0 onlink`, ip, m.nodeIP()),
	)
}

// provideLoadBalancer stands in for Azure's internal load balancer, and returns its frontend's address. It sends the Service's ports
// to their node ports and keeps the caller's address. So, as in Azure, a call from the node's own pods comes back to the node with
// the node's address as its source, and is dropped.
func (m *member) provideLoadBalancer(t *testing.T, service *corev1.Service) string {
	t.Helper()
	g := NewWithT(t)
	frontend := m.address(fmt.Sprintf("1.%d", m.frontends.Add(1)))
	for _, port := range service.Spec.Ports {
		protocol := map[corev1.Protocol]string{corev1.ProtocolTCP: "tcp", corev1.ProtocolUDP: "udp"}[port.Protocol]
		g.Expect(router.nft(`add table ip balancer
			add chain ip balancer in { type nat hook prerouting priority -100; }
			add rule ip balancer in ip daddr %s %s dport %d dnat to %s:%d`,
			frontend, protocol, port.Port, m.nodeIP(), port.NodePort)).To(Succeed())
	}
	// In the default mode, kube-proxy would serve the frontend on the node itself, which would hide the dropped calls.
	patch := fmt.Sprintf(`{"status": {"loadBalancer": {"ingress": [{"ip": %q, "ipMode": "Proxy"}]}}}`, frontend)
	g.Expect(m.Status().Patch(t.Context(), service, mergePatch(patch))).To(Succeed())
	return frontend
}

// cutOffAPIServer drops the packets between the add-on and the member's API server until the test ends. Nothing is reset, so the
// add-on's connections only go silent.
func (m *member) cutOffAPIServer(t *testing.T) {
	t.Helper()
	drop(t, "input", fmt.Sprintf("iifname lo tcp dport %d", m.addonPort), fmt.Sprintf("iifname lo tcp sport %d", m.addonPort))
}

// cutOffPods drops the packets between the member's node and the other nodes until the test ends.
func (m *member) cutOffPods(t *testing.T) {
	t.Helper()
	drop(t, "forward", "iifname "+m.name, "oifname "+m.name)
}

func drop(t *testing.T, hook string, matches ...string) {
	t.Helper()
	g := NewWithT(t)
	script := fmt.Sprintf("add table ip outage-%[1]s\nadd chain ip outage-%[1]s drops { type filter hook %[1]s priority 0; }", hook)
	for _, match := range matches {
		script += fmt.Sprintf("\nadd rule ip outage-%s drops %s drop", hook, match)
	}
	g.Expect(router.nft("%s", script)).To(Succeed())
	t.Cleanup(func() { g.Expect(router.nft("delete table ip outage-%s", hook)).To(Succeed()) })
}
