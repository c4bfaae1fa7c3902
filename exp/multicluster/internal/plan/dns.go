package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// These are the names of the objects that serve clusterset.local.
const (
	CoreDNSDeployment = "coredns"
	CoreDNSConfigMap  = "coredns-custom"
	CoreDNSRole       = "capaks-multicluster-coredns"

	// AKS imports keys that end in .server as server blocks.
	dnsKey      = "capaks-clusterset.server"
	zone        = "clusterset.local"
	reverseZone = "in-addr.arpa"
)

// zoneBlock serves the zone. A server block inherits nothing from the root block, so it needs its own plugins to shuffle the
// addresses of a headless Service, and to count its queries on the port that AKS scrapes.
const zoneBlock = `clusterset.local:53 {
    errors
    kubernetes clusterset.local {
        multicluster clusterset.local
    }
    loadbalance
    prometheus :9153
}
`

// reverseBlock keeps the reverse names of the cluster's own pods as they are. The root block gives an address one name for each
// EndpointSlice that holds it, imported ones included, and software that finds its own name by a reverse lookup would get either.
// This block ignores imported slices. It passes all other queries back to the same server, where the view lets them through to the
// root block and its overrides.
const reverseBlock = `in-addr.arpa:53 {
    errors
    view capaks-local-names {
        expr client_ip() != '127.0.0.1'
    }
    kubernetes cluster.local in-addr.arpa {
        labels !multicluster.kubernetes.io/source-cluster
        fallthrough in-addr.arpa
        ttl 30
    }
    forward . 127.0.0.1:53
    prometheus :9153
}
`

// An older CoreDNS lacks the option multicluster, and would not start with it.
var (
	oldestCoreDNS = semver.MustParse("1.12.2")
	imageVersion  = regexp.MustCompile(`:v?(\d+\.\d+\.\d+)[^/]*$`)
)

// DNSObjects are the objects that a member has, or should have, for clusterset.local. Any of them may be nil.
type DNSObjects struct {
	ConfigMap *corev1.ConfigMap
	Role      *rbacv1.ClusterRole
	Binding   *rbacv1.ClusterRoleBinding
}

// DNSObstacle says why a member cannot serve the zone, or returns "".
func DNSObstacle(set string, coreDNS *appsv1.Deployment, have DNSObjects) string {
	if coreDNS == nil {
		return "The Deployment kube-system/" + CoreDNSDeployment + " does not exist"
	}
	var version semver.Version
	for _, container := range coreDNS.Spec.Template.Spec.Containers {
		if match := imageVersion.FindStringSubmatch(container.Image); match != nil && container.Name == CoreDNSDeployment {
			version, _ = semver.Parse(match[1]) // A version that cannot be parsed counts as too old.
		}
	}
	if version.LT(oldestCoreDNS) {
		return fmt.Sprintf("CoreDNS's image is not tagged %s or later: upgrade the cluster to Kubernetes 1.34", oldestCoreDNS)
	}
	if have.Role != nil && !MadeBy(set, have.Role) || have.Binding != nil && !MadeBy(set, have.Binding) {
		return "Someone else's ClusterRole or ClusterRoleBinding has the name " + CoreDNSRole + ": remove it"
	}
	if have.ConfigMap == nil {
		return ""
	}
	// A zone that is defined twice would keep CoreDNS from starting.
	for _, key := range slices.Sorted(maps.Keys(have.ConfigMap.Data)) {
		block := have.ConfigMap.Data[key]
		keyTaken := key == dnsKey && !strings.HasPrefix(block, dnsHeading(set))
		zoneTaken := key != dnsKey && strings.HasSuffix(key, ".server") && slices.ContainsFunc(zonesOf(block), func(z string) bool { return strings.Contains(z, zone) })
		if keyTaken || zoneTaken {
			return fmt.Sprintf("Someone else's key %s in kube-system/%s is in the way of %s: remove it", key, CoreDNSConfigMap, zone)
		}
	}
	return ""
}

// zonesOf returns the zones for which a Corefile has a server block. It reads only the blocks' headers, because a comment or a
// rule that rewrites names into a zone does no harm.
func zonesOf(corefile string) []string {
	var zones []string
	depth := 0
	for line := range strings.Lines(strings.ToLower(corefile)) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			switch {
			case word == "{":
				depth++
			case word == "}":
				depth--
			case depth <= 0:
				name, _, _ := strings.Cut(strings.TrimPrefix(word, "dns://"), ":")
				zones = append(zones, strings.TrimRight(name, ".,"))
			}
		}
	}
	return zones
}

// blocksBeside returns our server blocks. The reverse zone is left to another key that has it, since CoreDNS would not start with both.
func blocksBeside(keys map[string]string) string {
	for key, block := range keys {
		// CoreDNS reads a CIDR as its reverse zone.
		if zones := zonesOf(block); key != dnsKey && strings.HasSuffix(key, ".server") &&
			(slices.Contains(zones, reverseZone) || slices.Contains(zones, "0.0.0.0/0")) {
			return zoneBlock
		}
	}
	return zoneBlock + reverseBlock
}

func dnsHeading(set string) string { return "# Kept by the ClusterSet " + set + ".\n" }

// WithDNS returns the objects that serve the zone, built on the present ones. DNSObstacle must have found nothing.
func WithDNS(set string, coreDNS *appsv1.Deployment, have DNSObjects) DNSObjects {
	ours := func(namespace, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{setv1.SetLabel: set}}
	}
	want := DNSObjects{
		ConfigMap: cmp.Or(have.ConfigMap.DeepCopy(), &corev1.ConfigMap{ObjectMeta: ours(metav1.NamespaceSystem, CoreDNSConfigMap)}),
		Role:      cmp.Or(have.Role.DeepCopy(), &rbacv1.ClusterRole{ObjectMeta: ours("", CoreDNSRole)}),
		Binding:   cmp.Or(have.Binding.DeepCopy(), &rbacv1.ClusterRoleBinding{ObjectMeta: ours("", CoreDNSRole)}),
	}
	want.ConfigMap.Data = mergeMaps(want.ConfigMap.Data, map[string]string{dnsKey: dnsHeading(set) + blocksBeside(want.ConfigMap.Data)})
	want.Role.Rules = []rbacv1.PolicyRule{{
		APIGroups: []string{mcsv1.GroupName},
		Resources: []string{mcsv1.ServiceImportPluralName},
		Verbs:     []string{"list", "watch"},
	}}
	want.Binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: CoreDNSRole}
	want.Binding.Subjects = []rbacv1.Subject{{
		Kind:      rbacv1.ServiceAccountKind,
		Namespace: metav1.NamespaceSystem,
		Name:      cmp.Or(coreDNS.Spec.Template.Spec.ServiceAccountName, "default"),
	}}
	return want
}

// WithoutDNS returns the present objects without what the set has added.
func WithoutDNS(set string, have DNSObjects) DNSObjects {
	want := have
	if have.Role != nil && MadeBy(set, have.Role) {
		want.Role = nil
	}
	if have.Binding != nil && MadeBy(set, have.Binding) {
		want.Binding = nil
	}
	if have.ConfigMap != nil && strings.HasPrefix(have.ConfigMap.Data[dnsKey], dnsHeading(set)) {
		want.ConfigMap = have.ConfigMap.DeepCopy()
		delete(want.ConfigMap.Data, dnsKey)
		if MadeBy(set, want.ConfigMap) && len(want.ConfigMap.Data)+len(want.ConfigMap.BinaryData) == 0 {
			want.ConfigMap = nil
		}
	}
	return want
}
