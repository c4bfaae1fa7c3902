//go:build e2e

package e2e

import (
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// make test-azure runs this test on a real subscription, so it may not use the simulator's own methods.
func TestClusterIsCreatedUsedScaledAndDeletedThroughClusterctl(t *testing.T) {
	t.Parallel()
	c := newPortableCluster(t).withRealAPIServer()
	c.applyAsServicePrincipal()
	c.awaitRunning(2, 2)

	t.Log("Kubernetes shows what Azure has")
	aks, status := c.aks(c).Properties, get(c, c, c.controlPlane()).Status
	c.awaitEndpoint(*aks.Fqdn)
	c.Expect(status.Version).To(Equal("v" + *aks.CurrentKubernetesVersion))
	c.Expect(status.OIDCIssuerProfile).To(HaveField("IssuerURL", *aks.OidcIssuerProfile.IssuerURL))
	c.Expect(get(c, c, &corev1.Secret{ObjectMeta: c.meta(c.name + "-kubeconfig")}).Type).To(Equal(clusterv1.ClusterSecretType))
	c.Expect(get(c, c, &corev1.Secret{ObjectMeta: c.meta(c.name + "-ca")}).Data).To(And(
		HaveKeyWithValue(corev1.TLSCertKey, ContainSubstring("BEGIN CERTIFICATE")),
		HaveKeyWithValue(corev1.TLSPrivateKeyKey, Not(BeEmpty())),
	))
	c.Expect(c.output(c.sandbox.Clusterctl(t.Context(), "describe", "cluster", c.name, "--namespace", c.name))).
		To(MatchRegexp(`AzureManagedControlPlane.*%s.* True `, c.name))

	t.Log("The kubeconfig works")
	c.workloadKubectl("create", "deployment", "hello", "--image=hello", "--replicas=0")
	expectNodes := func(count int) {
		t.Helper()
		var providerIDs []string
		for _, pool := range list(c, c, &infrav1.AzureManagedMachinePoolList{}).Items {
			providerIDs = append(providerIDs, pool.Spec.ProviderIDList...)
		}
		c.Expect(providerIDs).To(HaveLen(count))
		c.Eventually(func() []string {
			return strings.Fields(c.workloadKubectl("get", "nodes", "--output=jsonpath={.items[*].spec.providerID}"))
		}).Should(ConsistOf(providerIDs))
	}
	expectNodes(4)

	t.Log("A pool scales up and down")
	for _, replicas := range []int{4, 1} {
		c.kubectl("scale", "machinepool", c.name+"-pool1", "--replicas", strconv.Itoa(replicas))
		c.awaitRunning(2, replicas)
		c.Expect(c.agentPool(c, "pool1").Properties.Count).To(Equal(ptr.To(int32(replicas))))
		expectNodes(2 + replicas)
	}

	c.deleteToNothing()
}

func TestPoolIsAddedAndRemoved(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "pools")
	manifests := c.manifests("--flavor", "aks")
	userPool := manifests.take(c.name + "-pool1")
	manifests.apply()
	c.awaitRunning(2)
	c.Expect(c.aks(c).Properties.AgentPoolProfiles).To(HaveLen(1))

	userPool.apply()
	c.awaitRunning(2, 2)
	c.Expect(c.aks(c).Properties.AgentPoolProfiles).To(HaveLen(2))

	c.remove(c.machinePool("pool1"))
	c.awaitRunning(2)
	c.Expect(list(c, c, &infrav1.AzureManagedMachinePoolList{}).Items).To(HaveLen(1))
	c.Expect(c.aks(c).Properties.AgentPoolProfiles).To(ConsistOf(HaveField("Name", ptr.To("pool0"))))
	c.Eventually(func() []string { return strings.Fields(c.workloadKubectl("get", "nodes", "--output=name")) }).Should(HaveLen(2))
	c.Expect(c.clusterWrites()).To(Equal([]string{
		"PUT " + c.aksID(), "PUT " + c.agentPoolID("pool1"), "DELETE " + c.agentPoolID("pool1"),
	}))

	c.deleteToNothing()
}

func TestEditsToPausedClusterWaitUntilItIsUnpaused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "pause")
	c.apply(c.generate())
	c.awaitReady()
	writes := c.azureWrites()

	// The condition's generation shows that the provider has seen the object as it is now.
	awaitPaused := func() {
		t.Helper()
		c.Eventually(func(g Gomega) {
			controlPlane, pool := get(g, c, c.controlPlane()), get(g, c, c.infraPool("pool1"))
			g.Expect(controlPlane.Status.Conditions).To(beCurrent(controlPlane, infrav1.PausedCondition))
			g.Expect(pool.Status.Conditions).To(beCurrent(pool, infrav1.PausedCondition))
		}).Should(Succeed())
	}
	c.patch(c.cluster(), `{"spec":{"paused":true}}`)
	awaitPaused()
	c.patch(c.machinePool("pool1"), `{"spec":{"replicas":3}}`)
	c.patch(c.infraPool("pool1"), `{"spec":{"nodeLabels":{"team":"blue"}}}`)
	c.patch(c.controlPlane(), `{"spec":{"additionalTags":{"team":"blue"}}}`)
	awaitPaused()
	c.Expect(c.azureWrites()).To(Equal(writes))

	c.patch(c.cluster(), `{"spec":{"paused":false}}`)
	c.awaitRunning(2, 3)
	c.Expect(get(c, c, c.controlPlane()).Status.Conditions).To(haveCondition(infrav1.PausedCondition, metav1.ConditionFalse))
	c.Expect(c.aks(c).Tags).To(HaveKeyWithValue("team", ptr.To("blue")))
	c.Expect(c.agentPool(c, "pool1").Properties.NodeLabels).To(HaveKeyWithValue("team", ptr.To("blue")))
}

func TestSettledClusterIsReconciledWithoutAnyWrite(t *testing.T) {
	c := newCluster(t, "rest")
	c.apply(c.generate())
	c.awaitRunning(2, 2)
	c.Expect(c.ownedVersions()).To(HaveKey("Secret/" + c.name + "-kubeconfig"))
	expectRest(20, c)
	c.deleteToNothing()
}
