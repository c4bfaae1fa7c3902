//go:build e2e && linux

package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/tools"
)

const (
	// coreDNSImage is never pulled. The add-on reads the version from its tag, which must match hack/tools/coredns.
	coreDNSImage = "coredns:v1.13.1"
	// clusterDNS is the address of the Service kube-dns in every member.
	clusterDNS = "10.0.0.10"
	// upstreamDNS is on the router's loopback. It knows one host, which is outside every cluster.
	upstreamDNS              = "192.0.2.53"
	outsideName, outsideIP   = "outside.example.", "192.0.2.80"
	customConfigPollInterval = 500 * time.Millisecond
)

// corefile has the shape of AKS's. It differs in the upstream's address, and in reloading sooner than after 30 seconds.
const corefile = `.:53 {
    errors
    ready
    health
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }
    prometheus :9153
    forward . ` + upstreamDNS + `
    cache 30
    loop
    reload 2s 1s
    loadbalance
    import custom/*.override
}
import custom/*.server
`

func startUpstreamDNS(ctx context.Context) error {
	path := filepath.Join(scratch, "upstream.Corefile")
	program, err := tools.Path(ctx, "coredns")
	config := fmt.Appendf(nil, ".:53 {\n hosts /dev/null {\n %s %s\n }\n}\n", outsideIP, outsideName)
	if err := errors.Join(err, writeFile(path, config)); err != nil {
		return err
	}
	return router.start(ctx, "upstream-dns", nil, program, "-conf", path)
}

func coreDNSMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns"}
}

// deployCoreDNS creates what AKS does. CoreDNS's role does not cover imports, so the add-on has to grant that.
func (m *member) deployCoreDNS(ctx context.Context) error {
	const name = "coredns"
	labels, read := map[string]string{"k8s-app": "kube-dns"}, []string{"list", "watch"}
	return createAll(ctx, m,
		&corev1.ServiceAccount{ObjectMeta: coreDNSMeta()},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{corev1.GroupName}, Resources: []string{"endpoints", "services", "pods", "namespaces"}, Verbs: read},
			{APIGroups: []string{discoveryv1.GroupName}, Resources: []string{"endpointslices"}, Verbs: read},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: name}},
		},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "coredns-custom"}},
		&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-dns"},
			Spec: corev1.ServiceSpec{ClusterIP: clusterDNS, Selector: labels, Ports: []corev1.ServicePort{
				{Name: "dns", Protocol: corev1.ProtocolUDP, Port: 53},
				{Name: "dns-tcp", Protocol: corev1.ProtocolTCP, Port: 53},
				{Name: "metrics", Protocol: corev1.ProtocolTCP, Port: 9153},
			}},
		},
		&appsv1.Deployment{ObjectMeta: coreDNSMeta(), Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{ServiceAccountName: name, Containers: []corev1.Container{{Name: name, Image: coreDNSImage}}},
			},
		}},
	)
}

// runCoreDNS runs CoreDNS in a pod's network namespace, with its ServiceAccount's token where a pod would find it.
func (m *member) runCoreDNS(ctx context.Context, pod netns) error {
	token := &authenticationv1.TokenRequest{}
	if err := m.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: coreDNSMeta()}, token); err != nil {
		return err
	}
	dir := filepath.Join(scratch, m.name+"-coredns")
	account := filepath.Join(dir, "secrets/kubernetes.io/serviceaccount")
	port, relayErr := pod.relay(ctx, m.apiAddress())
	program, toolErr := tools.Path(ctx, "coredns")
	if err := errors.Join(relayErr, toolErr,
		writeFile(filepath.Join(dir, "Corefile"), []byte(corefile)),
		writeFile(filepath.Join(account, "token"), []byte(token.Status.Token)),
		writeFile(filepath.Join(account, "ca.crt"), m.config.CAData),
	); err != nil {
		return err
	}
	go m.projectCustomConfig(ctx, filepath.Join(dir, "custom"))
	env := []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", fmt.Sprintf("KUBERNETES_SERVICE_PORT=%d", port)}
	return pod.start(ctx, m.name+"-coredns", env, "unshare", "--mount", "sh", "-ec",
		`cd "$1"; mkdir -p /run/secrets; mount --bind secrets /run/secrets; exec "$2" -conf "$1/Corefile"`, "sh", dir, program)
}

// projectCustomConfig writes the keys of the ConfigMap coredns-custom as files, as a volume would. No test removes a key.
func (m *member) projectCustomConfig(ctx context.Context, dir string) {
	var written map[string]string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var config corev1.ConfigMap
		err := m.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "coredns-custom"}, &config)
		if err == nil && maps.Equal(written, config.Data) {
			return
		}
		for key, value := range config.Data {
			err = errors.Join(err, writeFile(filepath.Join(dir, key), []byte(value)))
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "Projecting coredns-custom in %s: %v\n", m.name, err)
			return
		}
		written = config.Data
	}, customConfigPollInterval)
}
