//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const unshardedLease = "controller-leader-election-capz"

func TestMetricsNeedATokenWithTheRightToReadThem(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "metrics")
	c.Expect(shared.Provider.AwaitReady(t.Context())).To(Succeed())
	replica := shared.Provider.Replicas()[0]
	scrape := func(token string) (string, error) { return replica.WithToken(token).Metrics(t.Context()) }
	tokenOf := func(account string) string {
		c.kubectl("create", "serviceaccount", account)
		return strings.TrimSpace(c.kubectl("create", "token", account))
	}
	c.kubectl("create", "clusterrole", c.name, "--verb=get", "--non-resource-url=/metrics")
	c.kubectl("create", "clusterrolebinding", c.name, "--clusterrole", c.name, "--serviceaccount", c.name+":scraper")

	for token, status := range map[string]string{"": "401 Unauthorized", tokenOf("stranger"): "403 Forbidden"} {
		_, err := scrape(token)
		c.Expect(err).To(MatchError(HaveSuffix(status)))
	}
	c.Eventually(scrape).WithArguments(tokenOf("scraper")).Should(ContainSubstring("go_goroutines"))
}

func TestSIGTERMEndsTheManagerCleanlyInTheMiddleOfACall(t *testing.T) {
	c := newCluster(t, "sigterm")
	provider := shared.Provider
	t.Cleanup(func() { c.Expect(provider.Start(context.WithoutCancel(t.Context()))).To(Succeed()) })
	t.Cleanup(shared.Azure.ClearFaults)
	shared.Azure.AddFault(azuresim.Fault{URL: c.groupID(), Hang: azuresim.HangBefore})
	c.apply(c.generate())
	c.Eventually(c.azureRequests).ShouldNot(BeEmpty())

	// Like a kubelet, the sandbox sends SIGTERM, and SIGKILL after the Deployment's grace period.
	replica := provider.Replicas()[0]
	c.Expect(provider.Stop(t.Context())).To(Succeed())
	c.Expect(replica.ExitCode()).To(BeZero())
	var lease coordinationv1.Lease
	c.Expect(shared.Client.Get(t.Context(), client.ObjectKey{Namespace: "capz-system", Name: unshardedLease}, &lease)).To(Succeed())
	c.Expect(lease.Spec.HolderIdentity).To(HaveValue(BeEmpty()), "the next manager need not wait for the lease to run out")

	c.Expect(provider.Start(t.Context())).To(Succeed())
	shared.Azure.ClearFaults()
	c.deleteToNothing()
}
