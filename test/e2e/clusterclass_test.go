//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

func TestTwoClustersOfOneClassComeUpAndOneIsUpgraded(t *testing.T) {
	t.Parallel()
	const from, to = "v1.34.3", "v1.35.2"
	c := newCluster(t, "class")
	// They share c's namespace, so only the methods about Azure apply to them.
	west, north := *c, *c
	west.name, north.name = c.name+"-west", c.name+"-north"
	topology := func(of *testCluster, version, location, size string) string {
		return c.output(c.sandbox.Clusterctl(t.Context(), "generate", "cluster", of.name, "--target-namespace", c.name, "--flavor", "topology").
			With(sandbox.Variables{"KUBERNETES_VERSION": version, "AZURE_LOCATION": location, "AZURE_NODE_MACHINE_TYPE": size, "WORKER_MACHINE_COUNT": "1"}))
	}
	c.apply(c.generate("--flavor", "clusterclass"))
	c.apply(topology(&west, from, "westeurope", "Standard_D2s_v3"))
	c.apply(topology(&north, from, "northeurope", "Standard_D4s_v3"))
	c.awaitVersions(map[string]string{west.name: from, north.name: from})

	t.Log("The class leaves location and sku to its patches")
	c.Expect(list(c, c, &clusterv1.ClusterClassList{}).Items).To(HaveLen(1))
	c.Expect(list(c, c, &infrav1.AzureManagedControlPlaneTemplateList{}).Items).To(HaveEach(HaveField("Spec.Template.Spec.Location", "")))
	c.Expect(list(c, c, &infrav1.AzureManagedMachinePoolTemplateList{}).Items).To(HaveEach(HaveField("Spec.Template.Spec.SKU", "")))
	c.Expect(west.aks(c).Location).To(Equal(ptr.To("westeurope")))
	c.Expect(north.aks(c).Location).To(Equal(ptr.To("northeurope")))
	c.Expect(west.aks(c).Properties.AgentPoolProfiles).To(HaveEach(HaveField("VMSize", ptr.To("Standard_D2s_v3"))))
	c.Expect(north.aks(c).Properties.AgentPoolProfiles).To(HaveEach(HaveField("VMSize", ptr.To("Standard_D4s_v3"))))

	t.Log("Names have no random part, but for those that Cluster API gives to AzureManagedMachinePools")
	names := func(kind string) []string {
		return strings.Fields(c.kubectl("get", kind, "--output=jsonpath={.items[*].metadata.name}"))
	}
	c.Expect(names("azuremanagedcontrolplanes")).To(ConsistOf(west.name, north.name))
	c.Expect(names("azuremanagedclusters")).To(ConsistOf(west.name, north.name))
	c.Expect(names("machinepools")).To(ConsistOf(west.name+"-pool0", west.name+"-pool1", north.name+"-pool0", north.name+"-pool1"))
	for _, cluster := range []*testCluster{&west, &north} {
		c.Expect(cluster.aks(c).Properties.AgentPoolProfiles).To(ConsistOf(HaveField("Name", ptr.To("pool0")), HaveField("Name", ptr.To("pool1"))))
	}

	t.Log("A new version rolls the control plane, then the pools, and leaves the other cluster alone")
	earlier, northWrites := len(west.azureRequests()), north.azureWrites()
	c.apply(topology(&west, to, "westeurope", "Standard_D2s_v3"))
	c.Eventually(func(g Gomega) string {
		// The pool is read first, so it cannot seem to be ahead unless it is.
		pool := get(g, c, &clusterv1.MachinePool{ObjectMeta: c.meta(west.name + "-pool0")}).Spec.Template.Spec.Version
		aks := west.aks(g).Properties
		if pool == to && ("v"+*aks.CurrentKubernetesVersion != to || *aks.ProvisioningState == "Upgrading") {
			StopTrying("the pool was given the new version before the control plane ran it").Now()
		}
		return pool
	}).Should(Equal(to))
	c.awaitVersions(map[string]string{west.name: to, north.name: from})

	// Azure refuses a pool's upgrade while its cluster's is under way.
	writes := slices.DeleteFunc(west.azureRequests()[earlier:], func(r azuresim.Request) bool { return !r.IsWrite() })
	put := func(id string) OmegaMatcher {
		return And(HaveField("Method", http.MethodPut), HaveField("URL", HavePrefix(id+"?")), HaveField("Status", BeNumerically("<", 300)))
	}
	c.Expect(writes).To(ConsistOf(put(west.aksID()), put(west.agentPoolID("pool0")), put(west.agentPoolID("pool1"))))
	c.Expect(writes[0]).To(put(west.aksID()))
	c.Expect(north.azureWrites()).To(Equal(northWrites))

	t.Log("Deleting one leaves the other, and the identity that they share")
	c.remove(&clusterv1.Cluster{ObjectMeta: c.meta(west.name)})
	c.awaitVersions(map[string]string{north.name: from})
	c.Expect(west.azureResources()).To(BeEmpty())
	c.Expect(north.azureWrites()).To(Equal(northWrites))
	c.Eventually(func(g Gomega) []string { return get(g, c, c.identity()).Finalizers }).Should(HaveLen(1))
}

// awaitVersions waits until the namespace holds just these Clusters, each Available with two pools, and wholly at its version.
func (c *testCluster) awaitVersions(versions map[string]string) {
	c.t.Helper()
	c.Eventually(func(g Gomega) {
		clusters := list(g, c, &clusterv1.ClusterList{}).Items
		g.Expect(clusters).To(HaveLen(len(versions)))
		for _, cluster := range clusters {
			g.Expect(cluster.Status.Conditions).To(And(beCurrent(&cluster, clusterv1.AvailableCondition), beCurrent(&cluster, clusterv1.ClusterTopologyReconciledCondition)))
			controlPlane := get(g, c, &infrav1.AzureManagedControlPlane{ObjectMeta: c.meta(cluster.Spec.ControlPlaneRef.Name)})
			g.Expect(controlPlane.Status.Version).To(Equal(versions[cluster.Name]))
		}
		pools := list(g, c, &clusterv1.MachinePoolList{}).Items
		g.Expect(pools).To(HaveLen(2 * len(versions)))
		for _, pool := range pools {
			expectRunningPool(g, pool)
			inAzure := *c
			inAzure.name = pool.Spec.ClusterName
			properties := inAzure.agentPool(g, pool.Labels[clusterv1.ClusterTopologyMachinePoolNameLabel]).Properties
			g.Expect("v"+*properties.CurrentOrchestratorVersion).To(Equal(versions[pool.Spec.ClusterName]), pool.Name)
			g.Expect(properties.ProvisioningState).To(Equal(ptr.To("Succeeded")), pool.Name)
		}
	}).Should(Succeed())
	c.awaitReady()
}
