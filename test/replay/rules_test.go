package replay

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

const (
	clusterPath = "Microsoft.ContainerService/managedClusters/c"
	poolPath    = clusterPath + "/agentPools/p"
	networkPath = "Microsoft.Network/virtualNetworks/n"
)

// madeUpPut is a conversation of one PUT that Succeeded at once.
func madeUpPut(g *WithT, path, request, response string) recording {
	e := exchange{Method: http.MethodPut, URL: "/subscriptions/s/resourceGroups/g/providers/" + path, Status: http.StatusOK}
	g.Expect(yaml.Unmarshal([]byte("{"+request+"}"), &e.Request)).To(Succeed())
	g.Expect(yaml.Unmarshal([]byte("{"+response+"}"), &e.Response)).To(Succeed())
	drift.Set(e.Response, "Succeeded", "properties", "provisioningState")
	return recording{Exchanges: []exchange{e}}
}

func TestTheDriftCheckNoticesDriftAndRulesThatHideIt(t *testing.T) {
	const request = `location: westus, properties: {agentPoolProfiles: [{name: a, count: 1}, {name: b, count: 2}]}`
	for want, c := range map[string]struct {
		response string
		kinds    map[string]drift.Rules
	}{
		"location":       {`location: eastus, properties: {agentPoolProfiles: [{name: b, count: 2}, {name: a, count: 1}]}`, managedKinds},
		"count: 1 -> 2":  {`location: westus, properties: {agentPoolProfiles: [{name: b, count: 1}, {name: a, count: 1}]}`, managedKinds},
		"b is missing":   {`location: westus, properties: {agentPoolProfiles: [{name: a, count: 1}]}`, managedKinds},
		"no value count": {request, map[string]drift.Rules{kindOf("/subscriptions/s/providers/" + clusterPath): {"*": {ReadOnly: true}}, kindOf("/subscriptions/s/providers/" + poolPath): {"*": {ReadOnly: true}}}},
	} {
		g := NewWithT(t)
		var result tally
		checkDrift(madeUpPut(g, clusterPath, request, c.response), c.kinds, &result)
		g.Expect(result.exceptions).To(ConsistOf(ContainSubstring(want)))
	}
}

// These are made up after what Azure has been seen to do, so that the rules are held to it where no recording is at hand.
func TestTheRulesAllowForWhatAzureIsKnownToDo(t *testing.T) {
	for why, c := range map[string]struct{ path, request, response string }{
		"a client sends back what Azure generated": {clusterPath, `
			eTag: a, identity: {type: UserAssigned, userAssignedIdentities: {/subscriptions/i: {clientId: a}}}, properties: {
			provisioningState: Failed, currentKubernetesVersion: 1.32.1, kubernetesVersion: 1.33.2, fqdn: a, httpProxyConfig: {effectiveNoProxy: [a]},
			networkProfile: {loadBalancerProfile: {effectiveOutboundIPs: [{id: a}]}, natGatewayProfile: {effectiveOutboundIPs: [{id: a}]}},
			addonProfiles: {gateway: {enabled: true, identity: {clientId: a}, config: {effectiveApplicationGatewayId: a}}},
			agentPoolProfiles: [{name: a, mode: System, eTag: a, currentOrchestratorVersion: 1.32.1}]}`, `
			eTag: b, identity: {type: UserAssigned, userAssignedIdentities: {/subscriptions/i: {clientId: b}}}, properties: {
			currentKubernetesVersion: 1.33.2, kubernetesVersion: 1.33.2, httpProxyConfig: {effectiveNoProxy: [b]},
			networkProfile: {loadBalancerProfile: {effectiveOutboundIPs: [{id: b}]}},
			addonProfiles: {gateway: {enabled: true, identity: {clientId: b}, config: {effectiveApplicationGatewayId: b}}},
			agentPoolProfiles: [{name: a, mode: System, eTag: b, currentOrchestratorVersion: 1.33.2}]}`},
		"a disabled add-on, a password and an unused range are dropped": {clusterPath,
			`properties: {addonProfiles: {a: {enabled: false, config: {k: v}}}, windowsProfile: {adminPassword: p}, networkProfile: {networkPlugin: azure, podCidr: 10.1.0.0/16}}`,
			`properties: {addonProfiles: {a: {enabled: false, config: null}}, networkProfile: {networkPlugin: azure}}`},
		"Azure chooses zones, and the autoscaler the count": {poolPath,
			`properties: {osType: windows, availabilityZones: [], enableAutoScaling: true, count: 1, nodeTaints: [""]}`,
			`properties: {osType: Windows, availabilityZones: ["3", "2", "1"], enableAutoScaling: true, count: 3}`},
		"a regular pool has no price, and a fixed one no bounds": {poolPath,
			`properties: {mode: User, spotMaxPrice: 0.5, scaleSetEvictionPolicy: Deallocate, enableAutoScaling: false, minCount: 1}`,
			`properties: {mode: User}`},
		"a network's etags change with every write": {networkPath,
			`etag: a, properties: {subnets: [{name: s, etag: a, properties: {serviceEndpoints: [{service: microsoft.sql, provisioningState: Updating}]}}]}`,
			`etag: b, properties: {subnets: [{name: t}, {name: s, etag: b, properties: {serviceEndpoints: [{service: Microsoft.Sql, provisioningState: Succeeded}]}}]}`},
		"a member's status moves on": {"Microsoft.ContainerService/fleets/f/members/m",
			`eTag: a, systemData: {lastModifiedAt: a}, properties: {group: g, labels: {a: b}, status: {lastOperationId: a}}`,
			`eTag: b, systemData: {lastModifiedAt: b}, properties: {group: g, labels: {a: b, fleet.azure.com/location: x}, status: {lastOperationId: b}}`},
		"an extension hides its identity and protected settings": {clusterPath + "/providers/Microsoft.KubernetesConfiguration/extensions/e",
			`identity: {type: SystemAssigned}, properties: {extensionType: Microsoft.Flux, currentVersion: 1.0.0, configurationProtectedSettings: {a: b}}`,
			`properties: {extensionType: microsoft.flux, currentVersion: 1.1.0, configurationProtectedSettings: {}}`},
	} {
		g := NewWithT(t)
		var result tally
		checkDrift(madeUpPut(g, c.path, c.request, c.response), managedKinds, &result)
		g.Expect(result.checked).To(Equal(1), why)
		g.Expect(result.exceptions).To(BeEmpty(), why)
	}
}
