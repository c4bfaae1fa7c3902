package workload_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox/internal/workload"
)

const entraToken = "issued-by-entra"

// The same scenario runs on both forms, which holds the light one to what a kube-apiserver does.
func TestWorkloadClusterFollowsTheSimulator(t *testing.T) {
	for _, form := range []string{"light", "real"} {
		t.Run(form, func(t *testing.T) {
			g, ctx, clusters := NewWithT(t), t.Context(), newClusters(t)
			g.SetDefaultEventuallyTimeout(time.Minute)
			sync := func(w azuresim.Workload) azuresim.Access {
				access, err := clusters.Sync(ctx, w)
				g.Expect(err).NotTo(HaveOccurred())
				return access
			}
			refusal := func(nodes corev1client.NodeInterface) error {
				_, err := nodes.List(ctx, metav1.ListOptions{})
				return err
			}
			list := func(nodes corev1client.NodeInterface) (*corev1.NodeList, error) {
				return nodes.List(ctx, metav1.ListOptions{})
			}

			t.Log("Each cluster shows only its own Nodes")
			cluster := azuresim.Workload{ID: "/ours", Name: form, Nodes: []azuresim.Node{
				{Name: "a", ProviderID: "azure:///a", Version: "1.33.1", Labels: map[string]string{"old": "1"}, Taints: []string{"team=blue:NoSchedule"}},
				{Name: "b", ProviderID: "azure:///b", Version: "1.33.1"},
			}}
			access := sync(cluster)
			other := sync(azuresim.Workload{ID: "/other", Nodes: []azuresim.Node{{Name: "z"}}})
			nodes := connect(g, access, "")
			listed, err := list(nodes)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(listed.Items).To(ConsistOf(HaveField("Spec.ProviderID", "azure:///a"), HaveField("Spec.ProviderID", "azure:///b")))
			g.Expect(listed.Items[0].Spec.Taints).To(ConsistOf(corev1.Taint{Key: "team", Value: "blue", Effect: corev1.TaintEffectNoSchedule}))

			t.Log("Only its own token and Entra's let a caller in")
			g.Expect(list(connect(g, access, access.Token))).To(HaveField("Items", HaveLen(2)))
			g.Expect(list(connect(g, access, entraToken))).To(HaveField("Items", HaveLen(2)))
			g.Expect(refusal(connect(g, access, other.Token))).To(Satisfy(apierrors.IsUnauthorized))

			t.Log("A ServiceAccount's token opens its own cluster only, once it is bound and for as long as the account lives")
			accounts, bindings := administer(g, access)
			account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}}
			issue := func() corev1client.NodeInterface {
				g.Expect(accounts.Create(ctx, account, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
				answer, err := accounts.CreateToken(ctx, account.Name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(refusal(connect(g, other, answer.Status.Token))).To(Satisfy(apierrors.IsUnauthorized))
				return connect(g, access, answer.Status.Token)
			}
			robot := issue()
			g.Eventually(refusal).WithArguments(robot).Should(Satisfy(apierrors.IsForbidden))
			g.Expect(bindings.Create(ctx, &rbacv1.ClusterRoleBinding{
				ObjectMeta: account.ObjectMeta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
				Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: account.Name}},
			}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
			g.Eventually(refusal).WithArguments(robot).Should(Succeed())
			g.Expect(accounts.Delete(ctx, account.Name, metav1.DeleteOptions{})).To(Succeed())
			g.Eventually(refusal).WithArguments(issue()).Should(Succeed())
			g.Eventually(refusal).WithArguments(robot).Should(Satisfy(apierrors.IsUnauthorized))

			t.Log("A change keeps what others wrote, does not put back a deleted Node, and reaches a watch")
			g.Expect(nodes.Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"labels":{"theirs":"1"}}}`), metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
			g.Expect(nodes.Delete(ctx, "b", metav1.DeleteOptions{})).To(Succeed())
			cluster.Nodes = []azuresim.Node{{Name: "a", ProviderID: "azure:///a", Version: "1.34.0", Labels: map[string]string{"new": "1"}}, cluster.Nodes[1]}
			g.Expect(sync(cluster)).To(Equal(access))
			g.Expect(list(nodes)).To(HaveField("Items", ConsistOf(And(
				HaveField("Labels", Equal(map[string]string{"theirs": "1", "new": "1"})),
				HaveField("Spec.Taints", BeEmpty()),
				HaveField("Status.NodeInfo.KubeletVersion", "v1.34.0"),
			))))
			watcher, err := nodes.Watch(ctx, metav1.ListOptions{ResourceVersion: listed.ResourceVersion, FieldSelector: "metadata.name=b"})
			g.Expect(err).NotTo(HaveOccurred())
			defer watcher.Stop()
			g.Eventually(watcher.ResultChan()).Should(Receive(HaveField("Type", watch.Deleted)))

			t.Log("A rotation keeps the address and the Nodes, and ends every earlier credential")
			cluster.CertificateGeneration++
			rotated := sync(cluster)
			g.Expect(rotated.Server).To(Equal(access.Server))
			g.Expect(list(connect(g, rotated, ""))).To(HaveField("Items", HaveLen(1)))
			g.Expect(refusal(nodes)).To(HaveOccurred())
			g.Expect(refusal(connect(g, rotated, access.Token))).To(Satisfy(apierrors.IsUnauthorized))

			cluster.Nodes = nil
			sync(cluster)
			g.Expect(list(connect(g, rotated, ""))).To(HaveField("Items", BeEmpty()))
			g.Expect(clusters.Remove(ctx, cluster.ID)).To(Succeed())
			g.Expect(refusal(connect(g, rotated, ""))).To(HaveOccurred())
		})
	}
}

func newClusters(t *testing.T) *workload.Clusters {
	g := NewWithT(t)
	paths, err := exec.CommandContext(t.Context(), "../../../../hack/tool.sh", "etcd", "kube-apiserver").Output()
	g.Expect(err).NotTo(HaveOccurred())
	host := kube.Host{Scratch: t.TempDir(), Logs: t.TempDir(), Tools: map[string]string{}}
	for path := range strings.SplitSeq(strings.TrimSpace(string(paths)), "\n") {
		host.Tools[filepath.Base(path)] = path
	}
	host.Group, err = process.NewGroup(host.Scratch)
	g.Expect(err).NotTo(HaveOccurred())
	clusters := &workload.Clusters{
		Host:  host,
		Real:  func(name string) bool { return name == "real" },
		Entra: func(token string) bool { return token == entraToken },
	}
	t.Cleanup(host.Group.Close)
	t.Cleanup(clusters.Close)
	return clusters
}

func administer(g Gomega, access azuresim.Access) (corev1client.ServiceAccountInterface, rbacv1client.ClusterRoleBindingInterface) {
	clients, err := kubernetes.NewForConfig(&rest.Config{Host: access.Server, BearerToken: entraToken, TLSClientConfig: rest.TLSClientConfig{CAData: access.CA}})
	g.Expect(err).NotTo(HaveOccurred())
	return clients.CoreV1().ServiceAccounts(metav1.NamespaceSystem), clients.RbacV1().ClusterRoleBindings()
}

// connect signs in with the token, or with the client certificate if there is none.
func connect(g Gomega, access azuresim.Access, token string) corev1client.NodeInterface {
	config := &rest.Config{Host: access.Server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: access.CA}}
	if token == "" {
		config.CertData, config.KeyData = access.ClientCert, access.ClientKey
	}
	client, err := corev1client.NewForConfig(config)
	g.Expect(err).NotTo(HaveOccurred())
	return client.Nodes()
}
