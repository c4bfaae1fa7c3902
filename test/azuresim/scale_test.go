package azuresim_test

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestASubscriptionListsOnlyTheClustersThatItStillHolds(t *testing.T) {
	const all = "/providers/Microsoft.ContainerService/managedClusters"
	a := withCluster(t, azuresim.Options{})
	for _, id := range []string{"/subscriptions/other/resourceGroups/g" + all + "/foreign", clusters + "/gone", "/subscriptions/SUB/resourceGroups/g" + all + "/also"} {
		a.Expect(a.Plant(id, map[string]any{"location": "westeurope"})).To(Succeed())
	}
	a.Remove(clusters + "/gone")
	a.Expect(a.all(sub + all)).To(HaveExactElements(HaveKeyWithValue("name", "aks"), HaveKeyWithValue("name", "also")))
}

func TestALongRunCanFollowABriefLogAndLiftTheLimits(t *testing.T) {
	a := withCluster(t, azuresim.Options{Throttle: true, BriefLog: true})
	for range 60 {
		a.get(cluster)
	}
	seen := len(a.Requests())
	a.get(cluster)
	a.SetThrottle(false)
	a.get(cluster)
	a.Expect(a.RequestsAfter(seen)).To(HaveExactElements(HaveField("Status", http.StatusTooManyRequests), HaveField("Status", http.StatusOK)))
	a.Expect(a.RequestsAfter(seen + 3)).To(BeEmpty())
	a.Expect(a.Requests()).To(HaveEach(And(HaveField("Body", BeEmpty()), HaveField("Header", BeEmpty()))))
}
