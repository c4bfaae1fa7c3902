package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

func coreDNS(image string) *appsv1.Deployment {
	deployment := &appsv1.Deployment{}
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "coredns", Image: image}, {Name: "sidecar", Image: "sidecar:9.9.9"}}
	return deployment
}

func TestDNSNeedsACoreDNSThatIsKnownToBeNewEnough(t *testing.T) {
	g := NewWithT(t)
	for image, usable := range map[string]bool{
		"coredns:1.12.2": true, "coredns:v1.12.2-3": true, "localhost:5000/coredns:v1.14.3@sha256:00": true,
		"coredns:v1.12.1-9": false, "coredns:v1.9.4": false, "coredns:latest": false, "coredns@sha256:00": false,
	} {
		want := ContainSubstring("1.12.2 or later")
		if usable {
			want = BeEmpty()
		}
		g.Expect(DNSObstacle("set", coreDNS(image), DNSObjects{})).To(want, image)
	}
	g.Expect(DNSObstacle("set", nil, DNSObjects{})).To(ContainSubstring("does not exist"))
}

func TestDNSGivesWayToOthers(t *testing.T) {
	g, deployment := NewWithT(t), coreDNS("coredns:1.13.1")
	for _, theirs := range []DNSObjects{
		{ConfigMap: &corev1.ConfigMap{Data: map[string]string{"mine.server": "clusterset.local:53 {}"}}},
		{ConfigMap: &corev1.ConfigMap{Data: map[string]string{"mine.server": "a.test {\n errors\n}\nb.test,\nClusterSet.local. {\n}"}}},
		{ConfigMap: &corev1.ConfigMap{Data: map[string]string{dnsKey: "example.test:53 {}"}}},
		{Role: &rbacv1.ClusterRole{}},
		WithDNS("other", deployment, DNSObjects{}),
	} {
		g.Expect(DNSObstacle("set", deployment, theirs)).To(ContainSubstring("Someone else's"))
		g.Expect(WithoutDNS("set", theirs)).To(Equal(theirs))
	}

	ours := WithDNS("set", deployment, DNSObjects{})
	g.Expect(DNSObstacle("set", deployment, ours)).To(BeEmpty())
	g.Expect(WithDNS("set", deployment, ours)).To(Equal(ours))
	g.Expect(WithoutDNS("set", ours)).To(BeZero())
	ours.ConfigMap.Data["log.override"] = "log"
	g.Expect(WithoutDNS("set", ours).ConfigMap.Data).To(Equal(map[string]string{"log.override": "log"}))
}

func TestUsingTheZoneIsNoObstacle(t *testing.T) {
	theirs := &corev1.ConfigMap{Data: map[string]string{"alias.server": `# Aliases for clusterset.local
example.test:53 {
    rewrite name regex (.*)\.example\.test {1}.shop.svc.clusterset.local
    forward . 127.0.0.1
}
`}}
	NewWithT(t).Expect(DNSObstacle("set", coreDNS("coredns:1.13.1"), DNSObjects{ConfigMap: theirs})).To(BeEmpty())
}

func TestTheReverseZoneIsLeftToAKeyThatHasIt(t *testing.T) {
	for header, ours := range map[string]bool{
		"in-addr.arpa:53": false, "a.test, dns://In-Addr.arpa.": false, "0.0.0.0/0": false, "10.in-addr.arpa:53": true, "a.test": true,
	} {
		theirs := &corev1.ConfigMap{Data: map[string]string{"mine.server": header + " {\n    errors\n}\n"}}
		zones := zonesOf(WithDNS("set", coreDNS("coredns:1.13.1"), DNSObjects{ConfigMap: theirs}).ConfigMap.Data[dnsKey])
		want := []string{zone}
		if ours {
			want = append(want, reverseZone)
		}
		NewWithT(t).Expect(zones).To(Equal(want), header)
	}
}
