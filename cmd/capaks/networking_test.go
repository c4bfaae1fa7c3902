package main

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

func TestNetworkAndProvisioningSettingsAreImportedAsTypedFields(t *testing.T) {
	const pools = `"agentPoolProfiles": [{"name": "system", "mode": "System", "count": 1, "vmSize": "Standard_D2s_v3"}]`
	const overlay = `"networkPlugin": "azure", "networkPluginMode": "overlay"`
	for _, c := range []struct {
		properties string
		want       []string
	}{
		{`"nodeProvisioningProfile": {"mode": "Auto", "defaultNodePools": "None"}`, []string{"mode: Auto", "defaultNodePools: None"}},
		{`"networkProfile": {"networkPlugin": "azure", "networkDataplane": "cilium"}`, []string{"networkDataplane: cilium"}},
		{`"networkProfile": {` + overlay + `, "ipFamilies": ["IPv4", "IPv6"]}`, []string{"::/64", "::/108"}},
		{`"networkProfile": {"serviceCidr": "172.20.0.0/16", "dnsServiceIP": "172.20.0.53"}`, []string{"172.20.0.0/16", "dnsServiceIP: 172.20.0.53"}},
		{`"networkProfile": {"outboundType": "none"}, "bootstrapProfile": {"artifactSource": "Cache"}`, []string{"outboundType: none", "artifactSource: Cache"}},
	} {
		t.Run(c.properties, func(t *testing.T) {
			r := newRig(t)
			r.put(groupID, `{"location": "westeurope"}`)
			r.put(clusterID, `{"location": "westeurope", "identity": {"type": "SystemAssigned"}, "properties": {"dnsPrefix": "shop", `+pools+`, `+c.properties+`}}`)
			imported := r.importShop()
			r.expectEmptyPlan(imported)
			r.Expect(imported.Out + imported.Errors).NotTo(Or(ContainSubstring("armProperties"), ContainSubstring("left out")))
			for _, text := range c.want {
				r.Expect(imported.Out).To(ContainSubstring(text))
			}
		})
	}
}

func TestABasicLoadBalancerIsRefusedOnlyForAClusterThatIsYetToBeMade(t *testing.T) {
	r := newRig(t)
	manifests := shop(inControlPlane, inControlPlane+"  loadBalancerSKU: Basic\n")
	r.Expect(r.run(manifests, "plan", "-f", "-").Out).To(And(ContainSubstring("no new Basic"), Not(ContainSubstring("managedClusters/shop"))))

	r.addShop()
	r.editCluster("basic", "properties", "networkProfile", "loadBalancerSku")
	r.Expect(r.plan(0, manifests).Clusters[0].Refusals).To(BeEmpty())
	imported := r.importShop()
	r.expectEmptyPlan(imported)
	r.Expect(imported.Out).To(And(ContainSubstring("loadBalancerSKU: Basic"), ContainSubstring(infrav1.AdoptAnnotation)))
}

func TestAPlanShowsPodSubnetsComingAndGoing(t *testing.T) {
	r := newRig(t)
	manifests := shop(inWorkPool, inWorkPool+"  podSubnetName: pods\n", "  name: system\n", "  name: system\n  podSubnetName: first\n")
	end := r.run(manifests, "plan", "-f", "-", "-o", "json")
	r.Expect(end.Out).To(And(ContainSubstring("10.241.0.0/16"), ContainSubstring("10.242.0.0/16")), end.Errors)

	r.addShop()
	r.put(vnetID+"/subnets/pods", `{"properties": {"addressPrefix": "10.241.0.0/16"}}`)
	deletions := func() []string { return changes(r.plan(2, "", manifests).Clusters[0].Changes) }
	r.Expect(deletions()).NotTo(ContainElement(BeElementOf("delete subnets/pods", "delete virtualNetworks/shop")), "the user has made the subnet")

	r.Expect(r.azure.Edit(vnetID, func(body map[string]any) {
		drift.Set(body, "10.241.0.0/16", "tags", "cluster-api-provider-aks_pod-subnet_pods")
	})).To(Succeed())
	r.Expect(deletions()).To(ContainElements("delete subnets/pods", "delete virtualNetworks/shop"))
	r.Expect(changes(r.plan(2, "", shop()).Clusters[0].Changes)).To(ContainElement("delete subnets/pods"), "no pool names it any more")
}

func TestAKSManagesTheNetworkOrItIsOnlyObserved(t *testing.T) {
	r := newRig(t)
	r.Expect(changes(r.plan(2, shopWith("aksManagedNetwork: true\npowerState: Stopped", "")).Clusters[0].Changes)).To(HaveExactElements(
		"create resourceGroups/shop", "create managedClusters/shop", HavePrefix("create agentPools/system"), HavePrefix("create agentPools/work"), "stop managedClusters/shop"))

	held := r.plan(1, shopWith("virtualNetwork: {name: shop, managementPolicy: Observe}", "")).Clusters[0]
	r.Expect(changes(held.Changes)).To(Equal([]string{"create resourceGroups/shop"}))
	r.Expect(held.Refusals).To(ConsistOf(notice(infrav1.ObservedReason, "virtualNetworks/shop")))
}
