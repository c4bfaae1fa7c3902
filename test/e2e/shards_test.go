//go:build e2e

package e2e

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

func TestTwoShardsEachHoldALeaseAndWorkOnlyOnTheirOwnCluster(t *testing.T) {
	g, ctx := newGomega(t), context.WithoutCancel(t.Context())
	blue := shared.Provider
	t.Cleanup(func() { g.Expect(blue.Restart(ctx)).To(Succeed()) })
	g.Expect(blue.Restart(ctx, "--watch-filter=blue")).To(Succeed())
	green, err := blue.Clone(ctx, "capz-green", "--watch-filter=green")
	t.Cleanup(func() { g.Expect(green.Stop(ctx)).To(Succeed()) })
	g.Expect(err).NotTo(HaveOccurred())

	shards, clusters := map[string]sandbox.Provider{"blue": blue, "green": green}, map[string]*testCluster{}
	for name := range shards {
		clusters[name] = newCluster(t, name)
		manifests := clusters[name].manifests()
		for _, object := range manifests.objects {
			object.SetLabels(map[string]string{clusterv1.WatchLabel: name})
		}
		manifests.apply()
	}
	for _, c := range clusters {
		c.awaitReady()
	}

	for name, shard := range shards {
		g.Expect(shard.Replicas()).To(HaveLen(1))
		metrics, err := shard.Replicas()[0].Metrics(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(metric(g, metrics, "leader_election_master_status", "")).To(BeEquivalentTo(1), name)
		g.Expect(metric(g, metrics, "capaks_clusters", "")).To(BeEquivalentTo(1), name)
		g.Expect(metric(g, metrics, "capaks_azure_requests_total", `operation="PUT managedclusters"`)).To(BeEquivalentTo(1), name)
		// The alerts and the dashboard use these too.
		g.Expect(metrics).To(And(ContainSubstring("\nworkqueue_depth{"), ContainSubstring("\ncontroller_runtime_reconcile_total{")))
	}
	var leases coordinationv1.LeaseList
	g.Expect(shared.Client.List(ctx, &leases, client.InNamespace("capz-system"))).To(Succeed())
	holders := map[string]bool{}
	for _, lease := range leases.Items {
		// The unsharded manager may have been stopped just as it took its lease.
		if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder != "" && lease.Name != unshardedLease {
			holders[holder] = true
		}
	}
	g.Expect(holders).To(HaveLen(2))

	t.Log("While one shard is down, the other carries on and does not stand in for it")
	g.Expect(green.Stop(ctx)).To(Succeed())
	before := clusters["green"].azureRequests()
	for _, name := range []string{"green", "blue"} {
		clusters[name].patch(clusters[name].controlPlane(), `{"spec":{"additionalTags":{"edited":"yes"}}}`)
	}
	clusters["blue"].awaitReady()
	g.Expect(clusters["blue"].aks(g).Tags).To(HaveKey("edited"))
	g.Expect(clusters["green"].azureRequests()).To(HaveLen(len(before)))
}
