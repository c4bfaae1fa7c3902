package azuresim_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// workloads remembers what it is told. Its first Sync fails.
type workloads struct {
	mu      sync.Mutex
	called  bool
	current map[string]azuresim.Workload
}

func (w *workloads) Sync(_ context.Context, workload azuresim.Workload) (azuresim.Access, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.called {
		w.called = true
		return azuresim.Access{}, errors.New("not yet")
	}
	w.current[workload.ID] = workload
	return azuresim.Access{Server: "https://workload.invalid", Token: fmt.Sprint("generation-", workload.CertificateGeneration)}, nil
}

func (w *workloads) Remove(_ context.Context, id string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.current, id)
	return nil
}

func (w *workloads) latest() azuresim.Workload {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current[cluster]
}

func (a *azure) kubeconfig(action string) map[string]any {
	a.t.Helper()
	r := a.post(cluster + action)
	a.Expect(r.status).To(Equal(http.StatusOK), r.raw)
	var config map[string]any
	a.Expect(yaml.Unmarshal(a.decode(r.at("kubeconfigs.0.value")), &config)).To(Succeed())
	return config
}

func (a *azure) decode(value any) []byte {
	data, err := base64.StdEncoding.DecodeString(value.(string))
	a.Expect(err).NotTo(HaveOccurred())
	return data
}

func TestNodesAppearUnpromptedUnderTheRealClock(t *testing.T) {
	w := &workloads{current: map[string]azuresim.Workload{}}
	a := start(t, azuresim.Options{Clock: clock.RealClock{}, Workloads: w, Duration: func(azuresim.Operation) time.Duration { return 400 * time.Millisecond }})
	a.put(cluster, clusterBody(`"agentPoolProfiles":[`+systemPool+`]`))
	a.Eventually(w.latest, time.Minute).Should(HaveField("Nodes", HaveLen(1)))
}

func TestWorkloadsFollowTheCluster(t *testing.T) {
	w := &workloads{current: map[string]azuresim.Workload{}}
	a := withCluster(t, azuresim.Options{Workloads: w})
	a.Eventually(w.latest, time.Minute).Should(HaveField("Nodes", HaveLen(3)))
	node, vm := w.latest().Nodes[2], a.instances("user")[1]
	a.Expect(node.ProviderID).To(Equal("azure://" + strings.Replace(at(vm, "id").(string), "MC_Group", "mc_group", 1)))
	a.Expect(node.Name).To(MatchRegexp(`^aks-user-\d{8}-vmss000001$`))
	a.Expect(node.Labels).To(And(HaveKeyWithValue("a", "b"), HaveKeyWithValue("kubernetes.azure.com/agentpool", "user")))

	a.apply(cluster, clusterBody(`"kubernetesVersion":"1.32.1","agentPoolProfiles":[{"name":"system"}]`))
	a.Eventually(w.latest, time.Minute).Should(And(HaveField("Version", "1.32.1"),
		HaveField("Nodes", HaveExactElements(HaveField("Version", "1.32.1"), HaveField("Version", "1.31.2"), HaveField("Version", "1.31.2")))))

	a.post(cluster + "/rotateClusterCertificates")
	a.wait()
	a.Expect(at(a.kubeconfig("/listClusterAdminCredential"), "users.0.user.token")).To(Equal("generation-1"))

	a.Remove(cluster)
	a.apply(cluster, clusterBody(`"agentPoolProfiles":[`+systemPool+`]`))
	a.Eventually(w.latest, time.Minute).Should(And(HaveField("Nodes", HaveLen(1)), HaveField("CertificateGeneration", 0)))
	a.Remove(group)
	a.Eventually(w.latest, time.Minute).Should(BeZero())
}

func TestKubeconfigsComeInEachForm(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	admin := a.kubeconfig("/listClusterAdminCredential")
	a.Expect(at(admin, "users.0.name")).To(Equal("clusterAdmin_Group_aks"))
	a.Expect(tls.X509KeyPair(a.decode(at(admin, "users.0.user.client-certificate-data")), a.decode(at(admin, "users.0.user.client-key-data")))).Error().NotTo(HaveOccurred())
	a.Expect(a.kubeconfig("/listClusterAdminCredential")).To(Equal(admin))
	a.Expect(at(a.kubeconfig("/listClusterUserCredential"), "users.0.user")).To(HaveKey("client-key-data"))
	a.Expect(a.Requests()[len(a.Requests())-1].IsWrite()).To(BeFalse())

	a.post(cluster + "/rotateClusterCertificates")
	a.wait()
	const ca = "clusters.0.cluster.certificate-authority-data"
	a.Expect(at(a.kubeconfig("/listClusterAdminCredential"), ca)).NotTo(Equal(at(admin, ca)))

	a.apply(cluster, clusterBody(`"aadProfile":{"managed":true},"disableLocalAccounts":true`))
	a.Expect(a.post(cluster + "/listClusterAdminCredential").outcome()).To(Equal("400 BadRequest"))
	a.Expect(at(a.kubeconfig("/listClusterUserCredential"), "users.0.user")).To(And(HaveLen(1), HaveKeyWithValue("exec", HaveKeyWithValue("command", "kubelogin"))))
	a.Expect(at(a.kubeconfig("/listClusterUserCredential?api-version=2025-08-01&format=azure"), "users.0.user.auth-provider.config.tenant-id")).To(Equal(tenant))
}
