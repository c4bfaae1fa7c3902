//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

// The simulator is shared, so a fault must name the test's own resources, and only a test that runs alone may clear faults.

func (c *testCluster) groupID() string {
	if c.subscription != nil {
		return c.subscription.groupID(c.name)
	}
	return "/subscriptions/" + sandbox.SubscriptionID + "/resourceGroups/" + c.name
}

func (c *testCluster) aksID() string {
	return c.groupID() + "/providers/Microsoft.ContainerService/managedClusters/" + c.name
}

func (c *testCluster) agentPoolID(pool string) string { return c.aksID() + "/agentPools/" + pool }

// aks returns the managed cluster as Azure has it.
func (c *testCluster) aks(g Gomega) armcontainerservice.ManagedCluster {
	c.t.Helper()
	return azureResource[armcontainerservice.ManagedCluster](g, c, c.aksID())
}

// agentPool returns a pool as Azure has it.
func (c *testCluster) agentPool(g Gomega, pool string) armcontainerservice.AgentPool {
	c.t.Helper()
	return azureResource[armcontainerservice.AgentPool](g, c, c.agentPoolID(pool))
}

func azureResource[T any](g Gomega, c *testCluster, id string) (resource T) {
	c.t.Helper()
	data, found, err := c.readAzure(id)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(found).To(BeTrue(), "Azure has no %s", id)
	g.Expect(json.Unmarshal(data, &resource)).To(Succeed())
	return resource
}

func (c *testCluster) readAzure(id string) (data []byte, found bool, err error) {
	if c.subscription != nil {
		return c.subscription.call(c.t.Context(), http.MethodGet, id, aksAPIVersion)
	}
	body, found := c.sandbox.Azure.Resource(id)
	data, err = json.Marshal(body)
	return data, found, err
}

// azureResources returns the ids of everything in Azure that bears the cluster's name. Through ARM, those of its groups stand for all.
func (c *testCluster) azureResources() []string {
	if c.subscription != nil {
		ids, err := c.subscription.groupsOf(c.t.Context(), c.name)
		c.Expect(err).NotTo(HaveOccurred())
		return ids
	}
	return slices.DeleteFunc(c.sandbox.Azure.ResourceIDs(), func(id string) bool { return !strings.Contains(id, c.name) })
}

// azureRequests returns the calls so far to anything that bears the cluster's name.
func (c *testCluster) azureRequests() []azuresim.Request {
	return slices.DeleteFunc(c.sandbox.Azure.Requests(), func(r azuresim.Request) bool { return !strings.Contains(r.URL, c.name) })
}

// azureWrites returns the writes among them, each as its method and its id.
func (c *testCluster) azureWrites() []string { return writesAmong(c.azureRequests()) }

func writesAmong(requests []azuresim.Request) []string {
	writes := []string{}
	for _, request := range requests {
		if request.IsWrite() {
			id, _, _ := strings.Cut(request.URL, "?")
			writes = append(writes, request.Method+" "+id)
		}
	}
	return writes
}

// lostRace reports whether Azure refused a write because another was running or had changed the eTag. That can happen
// when a cluster and a pool are written at the same moment, and the write is then sent again.
func lostRace(request azuresim.Request) bool {
	return request.Status == http.StatusConflict || request.Status == http.StatusPreconditionFailed
}

// clusterWrites returns the writes to the managed cluster and its pools.
func (c *testCluster) clusterWrites() []string {
	return slices.DeleteFunc(c.azureWrites(), func(write string) bool { return !strings.Contains(write, "/managedClusters/") })
}
