package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func (w *world) declareRanges(pods, services []string) {
	w.t.Helper()
	edit(w, name, func(cluster *clusterv1.Cluster) {
		cluster.Spec.ClusterNetwork.Pods.CIDRBlocks, cluster.Spec.ClusterNetwork.Services.CIDRBlocks = pods, services
	})
}

// expectCleanEnd expects rest, then deletes the usual cluster, and expects that Azure took every write and has nothing left.
func (w *world) expectCleanEnd() {
	w.t.Helper()
	w.expectRest()
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
	w.expectNoWriteRefused()
}

func TestTwoRangesMakeTheClusterAndItsNetworkDualStack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `networkPluginMode: overlay, dnsServiceIP: 192.168.0.53`))
	w.declareRanges([]string{"172.16.0.0/16", "fd00:10::/64"}, []string{"192.168.0.0/16", "fd00:20::/108"})
	w.settle()

	w.expectInAzure(w.clusterID(), `properties: {networkProfile: {ipFamilies: [IPv4, IPv6], dnsServiceIP: 192.168.0.53,
		podCidrs: [172.16.0.0/16, "fd00:10::/64"], serviceCidrs: [192.168.0.0/16, "fd00:20::/108"]}}`)
	network := w.networkID(name, name)
	w.Expect(w.inAzure(network, "properties.addressSpace.addressPrefixes")).To(ConsistOf("10.224.0.0/12", MatchRegexp(`^fd.*/48$`)))
	w.Expect(w.inAzure(network+"/subnets/"+name, "properties.addressPrefixes")).To(ConsistOf("10.224.0.0/16", MatchRegexp(`^fd.*/64$`)))

	w.changeSpec(`virtualNetwork: {subnet: {serviceEndpoints: [{service: Microsoft.Sql, locations: [westeurope]}]}}`, "PUT subnets/demo")
	w.tagDemo("team", "a")
	w.settle()
	w.Expect(w.inAzure(network, "properties.addressSpace.addressPrefixes")).To(HaveLen(2))
	w.expectCleanEnd()
}

func TestTheIPv6RangesThatAzureAddsAreLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `aksManagedNetwork: true, networkPluginMode: overlay`))
	w.settle()

	w.changeSpec(`armProperties: {properties: {networkProfile: {ipFamilies: [IPv4, IPv6], podCidrs: [10.244.0.0/16], serviceCidrs: [192.168.0.0/16]}}}`, putDemoCluster)
	w.Expect(w.inAzure(w.clusterID(), "properties.networkProfile.podCidrs")).To(HaveLen(2))
	w.expectCleanEnd()
}

func TestRangesThatAKSWouldRefuseHoldTheClusterBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `dnsServiceIP: 192.168.0.53`))
	w.declareRanges(nil, nil)
	w.awaitSynced(infrav1.InvalidSpecReason, "spec.dnsServiceIP", "10.0.0.0/16")
	w.declareRanges(nil, []string{"fd00::/108", "192.168.0.0/16"})
	w.awaitSynced(infrav1.InvalidSpecReason, "IPv4 CIDR and then")

	w.declareRanges(nil, []string{"192.168.0.0/24"})
	w.settle()
	w.expectNoWriteRefused()
}

func TestPodSubnetsAreMadeInOurNetworkAndGoWithIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addCluster(name, withSpec(w, `networkDataplane: cilium, networkPolicy: cilium`))
	w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `podSubnetName: pods`))
	w.settle()
	subnets := w.networkID(name, name) + "/subnets/"
	w.expectInAzure(subnets+"pods", `properties: {addressPrefix: 10.241.0.0/16}`)

	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, `podSubnetName: More`))
	w.settle()
	w.expectInAzure(subnets+"More", `properties: {addressPrefix: 10.242.0.0/16}`)
	w.Expect(w.inAzure(w.poolID("user"), "properties.podSubnetID")).To(Equal(subnets + "More"))
	w.expectCleanEnd()
}

func TestAPodSubnetInAnothersNetworkIsTheirsToMakeAndKeep(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	network := w.networkID("shared", "hub")
	w.actInAzure(http.MethodPut, w.groupID("shared"), yamlDocument(w, `location: westeurope`))
	w.Expect(w.azure.Plant(network, yamlDocument(w, `location: westeurope, properties: {provisioningState: Succeeded, addressSpace: {addressPrefixes: [10.0.0.0/8]}}`))).To(Succeed())
	w.addCluster(name, withSpec(w, `virtualNetwork: {name: hub, resourceGroup: shared}`))
	w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `podSubnetName: pods`))
	w.awaitSynced(infrav1.InvalidSpecReason, "podSubnetName", "Create the subnet in Azure")

	w.actInAzure(http.MethodPut, network+"/subnets/pods", yamlDocument(w, `properties: {addressPrefix: 10.9.0.0/16}`))
	w.awaitDrift()
	w.settle()
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(ConsistOf(w.groupID("shared"), network, network+"/subnets/pods"))
}

func TestAClusterWithNoWayOutGetsWhatItsNodesNeedToStart(t *testing.T) {
	t.Parallel()
	const inside = `bootstrapProfile: {artifactSource: Cache}, apiServerAccessProfile: {enableVnetIntegration: true}`
	for spec, want := range map[string]string{
		`outboundType: none`:                           `networkProfile: {outboundType: none}, bootstrapProfile: {artifactSource: Direct}`,
		`outboundType: block`:                          `networkProfile: {outboundType: block}, bootstrapProfile: {artifactSource: Cache}`,
		`outboundType: none, aksManagedNetwork: true`:  `networkProfile: {outboundType: none}, ` + inside,
		`outboundType: block, aksManagedNetwork: true`: `networkProfile: {outboundType: block}, ` + inside,
	} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo(withSpec(w, spec))
			w.settle()
			w.expectInAzure(w.clusterID(), `properties: {`+want+`}`)
			w.expectCleanEnd()
		})
	}
}

func TestANetworkThatAKSManagesIsNeitherReadNorWritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `aksManagedNetwork: true`))
	w.addPool(name, "seen", infrav1.NodePoolModeUser, withPoolSpec(w, `managementPolicy: Observe`))
	w.addPool(name, "pods", infrav1.NodePoolModeUser)
	w.until(resync, func() bool { return w.pool("system").Status.Ready })
	w.expectInAzure(w.poolID("system"), `properties: {vnetSubnetID: null}`)
	w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(w.poolID("seen")), "a pool that only observes is not made with its cluster")

	edit(w, "pods", func(pool *managedPool) { pool.Spec.SubnetName = "nodes" })
	w.runFor(0)
	w.Expect(w.pool("pods").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.InvalidSpecReason, "aksManagedNetwork"))

	// This one has the name that ours would have had.
	foreign := w.networkID(name, name)
	w.Expect(w.azure.Plant(foreign, yamlDocument(w, `location: westeurope`))).To(Succeed())
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(ConsistOf(w.groupID(name), foreign))
	w.Expect(w.azure.Requests()).NotTo(ContainElement(HaveField("URL", ContainSubstring("virtualNetworks"))))
}
