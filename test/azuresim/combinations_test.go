package azuresim_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func automaticBody(properties string) string {
	return `{"sku":{"name":"Automatic"},` + clusterBody(properties)[1:]
}

func TestAnAutomaticClusterCanDoWithoutPoolsAndBeTurnedIntoBase(t *testing.T) {
	a := start(t, azuresim.Options{})
	created := a.apply(cluster+preview, automaticBody(`"kubernetesVersion":"1.34","hostedSystemProfile":{"enabled":true}`))
	a.Expect(created.at("properties")).NotTo(HaveKey("agentPoolProfiles"))
	a.Expect(created.at("properties.networkProfile.outboundType")).To(Equal("managedNATGateway"))
	a.Expect(a.post(cluster + "/stop").outcome()).To(Equal("400 OperationNotAllowed"))
	a.Expect(a.put(cluster, clusterBody(`"disableLocalAccounts":false`)).at("subcode")).To(Equal("AKSAutomaticSKUFeatureValidationError"))
	a.Expect(a.apply(cluster, clusterBody(`"kubernetesVersion":"1.35"`)).at("kind")).To(Equal("Automatic"))

	a.Expect(a.apply(cluster, `{"location":"westeurope","sku":{"name":"Base","tier":"Standard"}}`).at("kind")).To(Equal("Base"))
	a.Expect(a.put(cluster, automaticBody(`"enableRBAC":true`)).outcome()).To(Equal("400 BadRequest"))
}

func TestWhatANewClusterMayCombine(t *testing.T) {
	a := start(t, azuresim.Options{})
	a.apply(network, networkBody)
	const (
		hosted     = `"hostedSystemProfile":{"enabled":true}`
		provisions = `"nodeProvisioningProfile":{"mode":"Auto"},`
		ownSubnet  = `"vnetSubnetID":"` + subnet + `"`
		podSubnet  = ownSubnet + `,"podSubnetID":"` + subnet + `"`
		dual       = `"ipFamilies":["IPv4","IPv6"]`
	)
	with := func(profile, pool string) string {
		return `"networkProfile":{` + profile + `},"agentPoolProfiles":[{` + strings.TrimPrefix(pool+`,"name":"a","mode":"System"}]`, ",")
	}
	private := func(location, zone string) string {
		return strings.Replace(clusterBody(onePool+`,"apiServerAccessProfile":{"enablePrivateCluster":true,
			"privateDNSZone":"`+group+`/providers/Microsoft.Network/privateDnsZones/`+zone+`"}`), "West Europe", location, 1)
	}
	// An empty refusal means that the cluster is created.
	for i, c := range []struct{ body, refusal string }{
		{automaticBody(onePool), ""},
		{automaticBody(`"enableRBAC":true`), "agentPoolProfiles"},
		{automaticBody(with(`"networkPlugin":"kubenet"`, ``)), "networkPlugin"},
		{automaticBody(hosted + `,"linuxProfile":{"ssh":{"publicKeys":[{"keyData":"k"}]}}`), "SSH key"},
		{strings.Replace(automaticBody(hosted), `"SystemAssigned"`, `"None"`, 1), "system-assigned"},
		{clusterBody(hosted), "Automatic"},
		{clusterBody(provisions + onePool), ""},
		{clusterBody(provisions + with(``, `"enableAutoScaling":true,"count":1,"minCount":1,"maxCount":2`)), "autoscaler"},
		{clusterBody(provisions + with(dual, ``)), "IPv6"},
		{clusterBody(with(`"networkPlugin":"azure","networkDataplane":"cilium"`, podSubnet)), ""},
		{clusterBody(with(`"networkPlugin":"azure","networkPluginMode":"overlay"`, podSubnet)), "podSubnetID"},
		{clusterBody(with(`"networkPlugin":"kubenet","networkDataplane":"cilium"`, ``)), "networkPlugin"},
		{clusterBody(with(`"networkPolicy":"cilium"`, ``)), "networkPolicy"},
		{clusterBody(with(dual+`,"serviceCidrs":["172.20.0.0/16","fd00:20::/108"],"podCidrs":["192.168.0.0/16","fd00:10::/64"]`, ``)), ""},
		{clusterBody(with(`"serviceCidrs":["172.20.0.0/16","fd00:20::/108"]`, ``)), "ipFamilies"},
		{clusterBody(with(dual+`,"serviceCidrs":["172.20.0.0/16","fd00:20::/64"]`, ``)), "/108"},
		{clusterBody(with(dual+`,"networkPlugin":"azure"`, ``)), "dual stack"},
		{clusterBody(with(`"podCidr":"10.0.0.0/8"`, ``)), "overlaps"},
		{clusterBody(with(`"serviceCidr":"172.20.0.0/16","dnsServiceIP":"172.20.0.53"`, ``)), ""},
		{clusterBody(with(`"serviceCidr":"172.20.0.0/16","dnsServiceIP":"172.20.0.1"`, ``)), "dnsServiceIP"},
		{clusterBody(with(`"dnsServiceIP":"172.20.0.10"`, ``)), "dnsServiceIP"},
		{clusterBody(with(`"outboundType":"none"`, ``)), ""},
		{clusterBody(`"bootstrapProfile":{"artifactSource":"Cache"},` + with(`"outboundType":"block"`, ``)), ""},
		{clusterBody(with(`"outboundType":"block"`, ``)), "Cache"},
		{clusterBody(with(`"outboundType":"managedNATGateway"`, ownSubnet)), "managedNATGateway"},
		{clusterBody(with(`"outboundType":"userDefinedRouting"`, ``)), "subnet"},
		{clusterBody(with(`"loadBalancerSku":"basic"`, ``)), "retired"},
		{private("westeurope", "team.privatelink.westeurope.azmk8s.io"), ""},
		{private("usgovvirginia", "privatelink.usgovvirginia.cx.aks.containerservice.azure.us"), ""},
		{private("chinaeast2", "privatelink.chinaeast2.cx.prod.service.azk8s.cn"), ""},
		{private("westeurope", "privatelink.eastus.azmk8s.io"), "privateDNSZone"},
	} {
		answer := a.put(clusters+"/c"+strconv.Itoa(i)+preview, c.body)
		if c.refusal == "" {
			a.Expect(answer.status).To(Equal(http.StatusCreated), "%s: %s", c.body, answer.raw)
		} else {
			a.Expect(answer.at("message")).To(ContainSubstring(c.refusal), c.body)
		}
	}
}

func TestNodeProvisioningAndTheAutoscalerExcludeEachOther(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	autoscaled, provisions := poolBody(`"enableAutoScaling":true,"count":2,"minCount":1,"maxCount":3`), clusterBody(`"nodeProvisioningProfile":{"mode":"Auto"}`)
	a.apply(user, autoscaled)
	a.Expect(a.put(cluster, provisions).outcome()).To(Equal("400 InvalidParameter"))
	a.apply(user, poolBody(`"enableAutoScaling":false`))
	a.apply(cluster, provisions)
	a.Expect(a.put(user, autoscaled).outcome()).To(Equal("400 InvalidParameter"))
}

func TestAVirtualMachinesPoolHasAProfileInPlaceOfACount(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	const pool = cluster + "/agentPools/vms"
	manual := func(count string) string {
		return poolBody(`"type":"VirtualMachines","virtualMachinesProfile":{"scale":{"manual":[{"size":"Standard_D2s_v3","count":` + count + `}]}}`)
	}
	a.Expect(a.apply(pool, manual("2")).at("properties")).NotTo(Or(HaveKey("count"), HaveKey("vmSize")))
	a.Expect(a.put(pool, poolBody(`"count":3`)).outcome()).To(Equal("400 InvalidParameter"))
	a.Expect(a.put(user, manual("2")).outcome()).To(Equal("400 PropertyChangeNotAllowed"))

	scaling := a.put(pool, manual("3"))
	a.Expect(scaling.at("properties.provisioningState")).To(Equal("Scaling"))
	a.Expect(scaling.at("properties.virtualMachineNodesStatus.0.count")).To(BeEquivalentTo(2))
	a.wait()
	a.Expect(a.get(pool).at("properties.virtualMachineNodesStatus.0.count")).To(BeEquivalentTo(3))
}
