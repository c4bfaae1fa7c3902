//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

func TestOnlyTheLeaderWorksAndAnotherFinishesItsCreate(t *testing.T) {
	c := newCluster(t, "leader")
	provider := shared.Provider
	t.Cleanup(func() { c.Expect(provider.Start(context.WithoutCancel(t.Context()))).To(Succeed()) })
	read := func(g Gomega, replica sandbox.Replica, name string) float64 {
		metrics, err := replica.Metrics(t.Context())
		g.Expect(err).NotTo(HaveOccurred())
		return metric(g, metrics, name, "")
	}
	const leading, passes = "leader_election_master_status", "controller_runtime_reconcile_total"

	c.Expect(provider.AwaitReady(t.Context())).To(Succeed())
	c.Eventually(read).WithArguments(provider.Replicas()[0], leading).Should(BeEquivalentTo(1))
	c.Expect(provider.Scale(t.Context(), 2)).To(Succeed())
	leader, standby := provider.Replicas()[0], provider.Replicas()[1]
	c.Expect(leader.CheckLiveness(t.Context())).To(Succeed())
	c.Expect(standby.CheckLiveness(t.Context())).To(Succeed())

	t.Cleanup(shared.Azure.ClearFaults)
	shared.Azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: c.aksID() + "?", HoldOperation: true})
	c.manifests().applyIdentityLast()
	c.Eventually(c.azureResources).Should(ContainElement(c.aksID()))
	c.Expect(read(c, standby, leading)).To(BeZero())
	c.Expect(read(c, standby, passes)).To(BeZero())

	// The killed replica comes back, and either of the two may get the lease.
	leader.Kill()
	seen := len(c.azureRequests())
	c.Eventually(func() []azuresim.Request { return c.azureRequests()[seen:] }).
		Should(ContainElement(HaveField("URL", HavePrefix(c.aksID()+"?"))), "the next leader finds the create still running")
	shared.Azure.ClearFaults()
	c.awaitReady()
	c.Expect(c.clusterWrites()).To(ConsistOf(http.MethodPut + " " + c.aksID()))
	c.deleteToNothing()
	c.Expect(provider.AwaitReady(t.Context())).To(Succeed())
	var leaders []float64
	for _, replica := range provider.Replicas() {
		c.Expect(replica.PID()).NotTo(Equal(leader.PID()))
		leaders = append(leaders, read(c, replica, leading))
	}
	c.Expect(leaders).To(ConsistOf(0.0, 1.0))
}

func TestSubscriptionGivenToClusterctlInitIsTheDefault(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "fallback")
	manifests := c.manifests()
	manifests.set(infrav1.AzureManagedControlPlaneKind, "", "spec", "subscriptionID")
	manifests.apply()
	c.awaitReady()
	c.Expect(c.azureResources()).To(ContainElement(c.aksID()))
}

func TestManagerPodPassesRestrictedPodSecurity(t *testing.T) {
	t.Parallel()
	g := newGomega(t)
	var deployment appsv1.Deployment
	g.Expect(shared.Client.Get(t.Context(), client.ObjectKey{Namespace: "capz-system", Name: "capz-controller-manager"}, &deployment)).To(Succeed())
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: "manager"}, Spec: deployment.Spec.Template.Spec}
	g.Expect(shared.Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll)).To(Succeed())

	pod.Spec.SecurityContext = nil
	g.Expect(shared.Client.Create(t.Context(), pod, client.DryRunAll)).To(MatchError(ContainSubstring(`PodSecurity "restricted`)))
}

func TestManagerMayDoOnlyItsJob(t *testing.T) {
	t.Parallel()
	g := newGomega(t)
	for action, allowed := range map[string]bool{
		"patch azuremanagedcontrolplanes.infrastructure.cluster.x-k8s.io": true,
		"create azureclusteridentities.infrastructure.cluster.x-k8s.io":   false,
		"delete clusters.cluster.x-k8s.io":                                false,
		"delete machinepools.cluster.x-k8s.io":                            false,
		"create clusterrolebindings.rbac.authorization.k8s.io":            false,
		"update leases.coordination.k8s.io":                               false,
		"create pods":                                                     false,
	} {
		verb, target, _ := strings.Cut(action, " ")
		resource, group, _ := strings.Cut(target, ".")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:capz-system:capz-manager",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "default", Verb: verb, Group: group, Resource: resource},
		}}
		g.Expect(shared.Client.Create(t.Context(), review)).To(Succeed())
		g.Expect(review.Status.Allowed).To(Equal(allowed), action)
	}
}
