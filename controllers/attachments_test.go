package controllers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func (w *world) networkResource(group, path string) string {
	return w.groupID(group) + "/providers/Microsoft.Network/" + path
}

// plantFleet returns the id under which its members lie.
func (w *world) plantFleet(group, fleet string) string {
	id := w.groupID(group) + "/providers/Microsoft.ContainerService/fleets/" + fleet
	w.Expect(w.azure.Plant(id, drift.Document{"location": "westeurope"})).To(Succeed())
	return id + "/members/"
}

func TestAClusterJoinsAnExistingNetworkInAnotherGroupAndLeavesItAsItWas(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	network := w.networkResource("shared", "virtualNetworks/hub")
	w.Expect(w.azure.Plant(network, yamlDocument(w, `
		location: westeurope, tags: {owner: network-team}, properties: {addressSpace: {addressPrefixes: [172.20.0.0/14]}, subnets: [
		{name: nodes, properties: {addressPrefix: 172.20.0.0/16}}, {name: batch, properties: {addressPrefix: 172.21.0.0/16}}]}`))).To(Succeed())
	before, _ := w.azure.Resource(network)
	writes := w.writes()

	w.addCluster(name, withSpec(w, `virtualNetwork: {name: hub, resourceGroup: shared, subnet: {name: nodes}}`))
	w.addPool(name, "system", infrav1.NodePoolModeSystem)
	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, `subnetName: batch`))
	w.settle()

	w.Expect(writes()).To(Equal([]string{"PUT resourceGroups/demo", "PUT managedClusters/demo"}))
	w.Expect(w.inAzure(w.poolID("system"), "properties.vnetSubnetID")).To(Equal(network + "/subnets/nodes"))
	w.Expect(w.inAzure(w.poolID("user"), "properties.vnetSubnetID")).To(Equal(network + "/subnets/batch"))
	w.Expect(w.pool("system").Spec.SubnetName).To(BeEmpty())
	w.expectRest()

	w.deleteDemo()
	after, _ := w.azure.Resource(network)
	w.Expect(after).To(Equal(before))
	w.Expect(w.azure.ResourceIDs()).To(HaveEach(HavePrefix(w.groupID("shared"))))
}

func TestServiceEndpointsFollowTheSpecBesideSomeoneElses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	subnet := w.networkResource(name, "virtualNetworks/demo/subnets/demo")
	routes := w.networkResource(name, "routeTables/theirs")
	endpoint := func(service string, locations ...any) OmegaMatcher {
		return And(HaveKeyWithValue("service", service), HaveKeyWithValue("locations", ConsistOf(locations...)))
	}
	w.addSmallDemo(withSpec(w, `virtualNetwork: {subnet: {serviceEndpoints: [{service: Microsoft.Storage, locations: [West Europe]}]}}`))
	w.settle()
	w.Expect(w.inAzure(subnet, "properties.serviceEndpoints")).To(ConsistOf(endpoint("Microsoft.Storage", "westeurope")))
	w.setInAzure(subnet, "properties", yamlDocument(w, `
		addressPrefix: 10.240.0.0/16, routeTable: {id: `+routes+`},
		serviceEndpoints: [{service: Microsoft.Sql, locations: [westeurope]}, {service: microsoft.storage, locations: [westeurope]}]`))
	w.expectRest()

	w.changeSpec(`virtualNetwork: {subnet: {serviceEndpoints: [
		{service: Microsoft.Storage, locations: [westeurope, northeurope]}, {service: Microsoft.KeyVault, locations: ["*"]}]}}`, "PUT subnets/demo")
	w.Expect(w.inAzure(subnet, "properties.serviceEndpoints")).To(ConsistOf(
		endpoint("Microsoft.Sql", "westeurope"), endpoint("Microsoft.Storage", "westeurope", "northeurope"), endpoint("Microsoft.KeyVault", "*")))

	w.changeSpec(`virtualNetwork: {subnet: {serviceEndpoints: null}}`, "PUT subnets/demo")
	w.Expect(w.inAzure(subnet, "properties.serviceEndpoints")).To(ConsistOf(endpoint("Microsoft.Sql", "westeurope")))
	w.Expect(w.inAzure(subnet, "properties.routeTable.id")).To(Equal(routes))
	w.expectRest()
}

func TestAPrivateEndpointIsMadeAndChangedAndOnceDroppedGoesWithTheCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.networkResource(name, "privateEndpoints/vault")
	declare := func(more string) string {
		return `virtualNetwork: {subnet: {privateEndpoints: [{name: vault, ` + more + ` privateLinkServiceConnections: [
			{privateLinkServiceID: /subscriptions/s/resourceGroups/g/providers/Microsoft.KeyVault/vaults/v, groupIDs: [vault]}]}]}}`
	}
	w.addSmallDemo()
	w.settle()

	w.changeSpec(declare(`privateIPAddresses: [10.240.0.9],`), "PUT privateEndpoints/vault")
	w.Expect(w.inAzure(id, "location")).To(Equal("westeurope"))
	w.Expect(w.inAzure(id, "properties.subnet.id")).To(Equal(w.networkResource(name, "virtualNetworks/demo/subnets/demo")))
	w.Expect(w.inAzure(id, "properties.privateLinkServiceConnections")).To(HaveLen(1))
	w.Expect(w.inAzure(id, "properties.ipConfigurations")).To(HaveLen(1))

	w.changeSpec(declare(``), "PUT privateEndpoints/vault")
	w.Expect(w.inAzure(id, "properties.ipConfigurations")).To(BeEmpty())
	w.expectRest()

	edit(w, name, withSpec(w, `virtualNetwork: {subnet: {privateEndpoints: null}}`))
	w.awaitSynced(infrav1.FieldNotAppliedReason, "privateEndpoints/vault")
	w.Expect(w.azure.ResourceIDs()).To(ContainElement(id))
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestFleetMembershipIsAddedChangedMovedAndDropped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first, second := w.plantFleet("fleets", "first"), w.plantFleet("fleets", "second")
	w.addSmallDemo()
	w.settle()

	w.changeSpec(`fleetsMember: {managerName: first, managerResourceGroup: fleets}`, "PUT members/demo")
	w.Expect(w.inAzure(first+name, "properties")).To(And(HaveKeyWithValue("clusterResourceId", w.clusterID()), HaveKeyWithValue("group", "default")))
	w.changeSpec(`fleetsMember: {group: canary}`, "PUT members/demo")
	w.Expect(w.inAzure(first+name, "properties.group")).To(Equal("canary"))
	w.changeSpec(`fleetsMember: {managerName: second}`, "DELETE members/demo", "PUT members/demo")
	w.Expect(w.azure.ResourceIDs()).To(And(ContainElement(second+name), Not(ContainElement(first+name))))
	w.expectRest()

	w.changeSpec(`fleetsMember: null`, "DELETE members/demo")
	w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(second + name))
}

func TestSomeoneElsesFleetMemberIsNeitherChangedNorDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	member := w.plantFleet("fleets", "fleet") + name
	w.Expect(w.azure.Plant(member, yamlDocument(w, `properties: {group: theirs, clusterResourceId: /subscriptions/s/another-cluster}`))).To(Succeed())
	writes := w.writes()
	w.addSmallDemo(withSpec(w, `fleetsMember: {managerName: fleet, managerResourceGroup: fleets}`))
	w.until(resync/2, func() bool { return w.controlPlane().Status.Ready })
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.FleetReadyCondition, infrav1.ClaimedByAnotherReason, "another-cluster"))

	// Now it is this cluster, but it was joined by hand.
	w.setInAzure(member, "properties.clusterResourceId", strings.ToLower(w.clusterID()))
	w.resettle()
	w.changeSpec(`fleetsMember: null`)
	w.deleteDemo()

	w.Expect(writes()).NotTo(ContainElement(ContainSubstring("members/")))
	w.Expect(w.inAzure(member, "properties.group")).To(Equal("theirs"))
}

func TestExtensionsAreAddedChangedAndDroppedBesideSomeoneElses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	extensions := w.clusterID() + "/providers/Microsoft.KubernetesConfiguration/extensions/"
	declare := func(more string) string {
		return `extensions: [{name: Flux, extensionType: microsoft.flux, identity: SystemAssigned, scope: {scopeType: Cluster, releaseNamespace: flux}, ` + more + `}]`
	}
	w.addSmallDemo()
	w.settle()
	w.Expect(w.azure.Plant(extensions+"theirs", yamlDocument(w, `properties: {extensionType: other}`))).To(Succeed())

	w.changeSpec(declare(`configurationSettings: {a: "1", b: "2"}, releaseTrain: Preview`), "PUT extensions/Flux")
	w.changeSpec(declare(`configurationSettings: {a: "3"}, autoUpgradeMinorVersion: false, version: 1.2.3`), "PUT extensions/Flux")
	w.Expect(w.inAzure(extensions+"Flux", "properties")).To(And(
		HaveKeyWithValue("configurationSettings", Equal(drift.Document{"a": "3"})), HaveKeyWithValue("version", "1.2.3"), HaveKeyWithValue("releaseTrain", "Stable")))
	w.Expect(drift.Get(w.lastBodySent(), "identity", "type")).To(Equal("SystemAssigned"), "Azure does not show the identity, so an update must repeat it")

	w.changeSpec(declare(``), "PUT extensions/Flux")
	w.Expect(w.inAzure(extensions+"Flux", "properties")).To(And(HaveKeyWithValue("configurationSettings", BeEmpty()), HaveKeyWithValue("version", BeNil())))
	w.changeSpec(declare(`aksAssignedIdentityType: UserAssigned`), "PUT extensions/Flux")
	w.expectRest()

	w.changeSpec(`extensions: null`, "DELETE extensions/flux")
	w.Expect(w.azure.ResourceIDs()).To(And(ContainElement(extensions+"theirs"), Not(ContainElement(extensions+"Flux"))))
}

func TestSomeoneElsesAttachmentOfTheSameNameIsNeitherChangedNorDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo()
	w.settle()
	endpoint, extension := w.networkResource(name, "privateEndpoints/vault"), w.clusterID()+"/providers/Microsoft.KubernetesConfiguration/extensions/flux"
	w.Expect(w.azure.Plant(endpoint, yamlDocument(w, `location: westeurope, properties: {subnet: {id: /subscriptions/s/their-subnet}}`))).To(Succeed())
	w.Expect(w.azure.Plant(extension, yamlDocument(w, `properties: {extensionType: their.type}`))).To(Succeed())
	writes := w.writes()

	edit(w, name, withSpec(w, `extensions: [{name: flux, extensionType: microsoft.flux, configurationSettings: {a: "1"}}],
		virtualNetwork: {subnet: {privateEndpoints: [{name: vault, privateLinkServiceConnections: [
			{privateLinkServiceID: /subscriptions/s/resourceGroups/g/providers/Microsoft.KeyVault/vaults/v}]}]}}`))
	w.runFor(4 * poll)
	w.Expect(w.controlPlane().Status.Conditions).To(And(
		haveCondition(infrav1.PrivateEndpointsReadyCondition, infrav1.ClaimedByAnotherReason, "their-subnet"),
		haveCondition(infrav1.AKSExtensionsReadyCondition, infrav1.ClaimedByAnotherReason, "their.type")))
	w.Expect(writes()).To(BeEmpty())

	w.changeSpec(`extensions: null, virtualNetwork: {subnet: {privateEndpoints: null}}`)
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(ContainElement(endpoint))
}

func TestAnExtensionThatAzureRefusedIsNoClaimOnALaterOneOfItsName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/extensions/", Status: http.StatusBadRequest})
	w.addSmallDemo(withSpec(w, `extensions: [{name: flux, extensionType: microsoft.flux}]`))
	w.untilShown(failingParts["cluster"].conditions, infrav1.RejectedByAzureReason)
	theirs := w.clusterID() + "/providers/Microsoft.KubernetesConfiguration/extensions/flux"
	w.Expect(w.azure.Plant(theirs, yamlDocument(w, `properties: {extensionType: their.type}`))).To(Succeed())

	w.changeSpec(`extensions: null`)

	w.Expect(w.azure.ResourceIDs()).To(ContainElement(theirs))
}

func TestResourceHealthIsShownOnlyBehindItsGate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(_ *azuresim.Options, options *Options) { options.ResourceHealth = true })
	health := func() infrav1.Condition {
		return kube.FindCondition(w.controlPlane().Status.Conditions, infrav1.AzureResourceAvailableCondition)
	}
	report := func(state string, after time.Duration) {
		w.Expect(w.azure.Plant(w.clusterID()+"/providers/Microsoft.ResourceHealth/availabilityStatuses/current",
			yamlDocument(w, `properties: {summary: Azure says why, availabilityState: `+state+`}`))).To(Succeed())
		w.clock.Step(after)
		w.reconcileAll()
	}
	w.addSmallDemo()
	w.settle()
	w.Expect(health().Reason).To(Equal(infrav1.SucceededReason))

	report("Unknown", resync)
	w.Expect(health().Reason).To(Equal(infrav1.SucceededReason), "a new cluster is not known yet")
	report("Unavailable", resync)
	w.Expect(health()).To(And(HaveField("Reason", infrav1.UnhealthyReason), HaveField("Message", ContainSubstring("Unavailable. Azure says why"))))
	report("Degraded", 2*time.Hour)
	w.Expect(health()).To(And(HaveField("Reason", infrav1.UnhealthyReason), HaveField("Message", ContainSubstring("Degraded"))))
	w.Expect(w.settled()).To(BeTrue(), "health only informs")

	w.options.ResourceHealth = false
	w.restart()
	from := len(w.azure.Requests())
	w.resettle()
	w.Expect(health()).To(BeZero())
	w.Expect(w.azure.Requests()[from:]).NotTo(ContainElement(HaveField("URL", ContainSubstring("ResourceHealth"))))
}
