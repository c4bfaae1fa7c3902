package services_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

// namedCluster returns a cluster in the namespace "space" whose resource group and network have its name.
func namedCluster(name string) services.Cluster {
	meta := metav1.ObjectMeta{Namespace: "space", Name: name}
	return services.Cluster{
		Cluster:             &clusterv1.Cluster{ObjectMeta: meta},
		ControlPlane:        &infrav1.AzureManagedControlPlane{ObjectMeta: meta},
		DefaultSubscription: "sub",
	}
}

func TestTagsShowWhoOwnsAResource(t *testing.T) {
	const capzTag = "sigs.k8s.io_cluster-api-provider-azure_cluster_a"
	type tags = map[string]string
	for _, c := range []struct {
		name        string
		tags        tags
		takeClaim   string
		holderLives bool
		owns        bool
		refusal     string
	}{
		{name: "no tags"},
		{name: "our claim", tags: tags{services.ClaimTag: "space/a"}, owns: true},
		{name: "our claim with its key in another case", tags: tags{"Cluster-API-Provider-AKS_Claim": "space/a"}, owns: true},
		{name: "CAPZ's tag alone", tags: tags{capzTag: "owned"}, owns: true},
		{name: "CAPZ's tag for a shared resource", tags: tags{capzTag: "shared"}},
		{name: "a namesake's claim", tags: tags{capzTag: "owned", services.ClaimTag: "other/a"}, refusal: "take over"},
		{name: "a claim that is taken over", tags: tags{services.ClaimTag: "other/a"}, takeClaim: "other/a", owns: true},
		{name: "another claim than the one asked for", tags: tags{services.ClaimTag: "other/a"}, takeClaim: "other/b", refusal: "take over"},
		{name: "a claim whose holder exists", tags: tags{services.ClaimTag: "other/a"}, takeClaim: "other/a", holderLives: true, refusal: "still exists"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			cluster := namedCluster("a")
			cluster.ControlPlane.Annotations = map[string]string{infrav1.TakeClaimAnnotation: c.takeClaim}
			cluster.ClaimHolderLives = c.holderLives

			g.Expect(cluster.Owns(services.PointerMap(c.tags))).To(Equal(c.owns))
			err := cluster.Adopts(cluster.ID(), services.PointerMap(c.tags))
			if c.refusal == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(c.refusal)))
			}
		})
	}
}
