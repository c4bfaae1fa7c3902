package services_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/test/armschema"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const elsewhere = groupsPath + "x/providers/"

type service func(context.Context, async.Client, services.Cluster) error

// attached is a rig with a running cluster, for the resources around it.
type attached struct {
	*rig
	cluster services.Cluster
}

func newAttached(t *testing.T) attached {
	t.Helper()
	r := newRig(t)
	a := attached{r, r.everything().cluster}
	a.Expect(a.settle(reconcileGroups)).NotTo(BeEmpty())
	a.Expect(a.azure.Plant(a.cluster.ID().String(), drift.Document{"location": "westeurope"})).To(Succeed())
	for _, reconcile := range []service{
		reconcileNetwork, reconcileSubnet, reconcileEndpoints, reconcileFleetMember, reconcileExtensions, reconcileWindows,
	} {
		a.Expect(a.settle(reconcile)).NotTo(BeEmpty())
	}
	return a
}

func (a attached) parse(text string, into any) {
	a.Expect(yaml.Unmarshal([]byte("{"+strings.ReplaceAll(text, "\t", " ")+"}"), into)).To(Succeed())
}

func (a attached) document(text string) (document drift.Document) {
	a.parse(text, &document)
	return document
}

// declareEndpoint replaces the spec's private endpoints with one.
func (a attached) declareEndpoint(fields string) {
	a.cluster.ControlPlane.Spec.VirtualNetwork.Subnet.PrivateEndpoints = nil
	a.parse(`privateEndpoints: [{`+fields+`}]`, &a.cluster.ControlPlane.Spec.VirtualNetwork.Subnet)
}

func (a attached) endpointID(name string) string {
	return a.cluster.NetworkGroupID().Provider("Microsoft.Network").Child("privateEndpoints", name).String()
}

func (a attached) inAzure(id string, path ...string) any {
	body, _ := a.azure.Resource(id)
	return drift.Get(body, path...)
}

// editInAzure merges members into a resource, as someone else would.
func (a attached) editInAzure(id, members string) {
	change := a.document(members)
	a.Expect(a.azure.Edit(id, func(body map[string]any) {
		for key, value := range drift.Merge(body, change) {
			body[key] = value
		}
	})).To(Succeed())
}

// settle calls a service, after a resync, until it has nothing to wait for. It returns the writes and the last error.
func (a attached) settle(reconcile service) (writes []azuresim.Request, err error) {
	a.clock.Step(40 * poll)
	from := len(a.azure.Requests())
	for range 5 {
		err = reconcile(a.t.Context(), a.client, a.cluster)
		if _, waiting := errors.AsType[*azure.WaitingError](err); !waiting {
			break
		}
		a.clock.Step(poll)
	}
	for _, request := range a.azure.RequestsAfter(from) {
		if request.IsWrite() {
			writes = append(writes, request)
		}
	}
	return writes, err
}

// settleWithOneWrite returns the body of that write, after which the service must be at rest.
func (a attached) settleWithOneWrite(method string, reconcile service) (body drift.Document) {
	a.t.Helper()
	writes, err := a.settle(reconcile)
	a.Expect(err).NotTo(HaveOccurred())
	a.Expect(writes).To(HaveExactElements(HaveField("Method", method)))
	a.Expect(a.settle(reconcile)).To(BeEmpty())
	a.Expect(json.Unmarshal(writes[0].Body, &body)).To(Succeed())
	return body
}

func TestAStaticAddressNamesAMemberOfItsTarget(t *testing.T) {
	t.Parallel()
	a := newAttached(t)
	const registry = "Microsoft.ContainerRegistry/registries/r"
	a.Expect(a.azure.Plant(elsewhere+registry, drift.Document{"location": "swedencentral"})).To(Succeed())
	for _, c := range []struct{ target, groups, addresses, members, refusal string }{
		{"Microsoft.KeyVault/vaults/v", "vault", "10.8.0.9", "vault/default", ""},
		{"Microsoft.Storage/storageAccounts/s", "blob", "10.8.0.9", "blob/blob", ""},
		{registry, "registry", "10.8.0.9, 10.8.0.10", "registry/registry registry/registry_data_swedencentral", ""},
		{"Microsoft.Network/privateLinkServices/p", "", "10.8.0.9", "/", ""},
		{registry, "registry", "10.8.0.9", "", "(registry, registry_data_swedencentral), and has 1"},
		{registry, "blob", "10.8.0.9", "", "to one of: registry"},
		{"Microsoft.DocumentDB/databaseAccounts/absent", "Sql", "10.8.0.9", "", "cannot be read"},
	} {
		a.azure.Remove(a.endpointID("vault"))
		a.client.Records = memory{}
		a.declareEndpoint(`name: vault, privateIPAddresses: [` + c.addresses + `],
			privateLinkServiceConnections: [{privateLinkServiceID: ` + elsewhere + c.target + `, groupIDs: [` + c.groups + `]}]`)
		if c.refusal != "" {
			writes, err := a.settle(reconcileEndpoints)
			a.Expect(err).To(MatchError(ContainSubstring(c.refusal)))
			a.Expect(writes).To(BeEmpty())
			continue
		}
		var members []string
		configurations, _ := drift.Get(a.settleWithOneWrite(http.MethodPut, reconcileEndpoints), "properties", "ipConfigurations").([]any)
		for _, configuration := range configurations {
			details, _ := configuration.(drift.Document)["properties"].(drift.Document)
			members = append(members, drift.Text(details, "groupId")+"/"+drift.Text(details, "memberName"))
		}
		a.Expect(strings.Join(members, " ")).To(Equal(c.members))
	}
}

func TestAnApprovedConnectionStaysApproved(t *testing.T) {
	t.Parallel()
	a := newAttached(t)
	id, endpoint := a.endpointID("vault"), &a.cluster.ControlPlane.Spec.VirtualNetwork.Subnet.PrivateEndpoints[0]
	details := func(body drift.Document) drift.Document {
		return drift.Get(body, "properties", "manualPrivateLinkServiceConnections").([]any)[0].(drift.Document)["properties"].(drift.Document)
	}
	status := func() string {
		body, _ := a.azure.Resource(id)
		return drift.Text(details(body), "privateLinkServiceConnectionState", "status")
	}
	a.Expect(status()).To(Equal("Pending"))
	a.Expect(a.azure.Edit(id, func(body map[string]any) {
		drift.Set(details(body), "Approved", "privateLinkServiceConnectionState", "status")
	})).To(Succeed())

	for _, name := range []string{"link", ""} {
		endpoint.PrivateLinkServiceConnections[0].Name = name
		a.cluster.ControlPlane.Spec.AdditionalTags["round"] = "of " + name
		sent := details(a.settleWithOneWrite(http.MethodPut, reconcileEndpoints))
		a.Expect(sent).To(And(Not(HaveKey("privateLinkServiceConnectionState")), HaveKeyWithValue("requestMessage", "Please approve")))
		a.Expect(status()).To(Equal("Approved"))
	}

	t.Log("A new name is held back, and a tag beside it is not")
	endpoint.PrivateLinkServiceConnections[0].Name, a.cluster.ControlPlane.Spec.AdditionalTags["round"] = "renamed", "last"
	_, err := a.settle(reconcileEndpoints)
	a.Expect(err).To(MatchError(ContainSubstring(`Set that name back to "link"`)))
	a.Expect(a.inAzure(id, "tags", "round")).To(Equal("last"))
	a.Expect(status()).To(Equal("Approved"))

	t.Log("So is a request to approve what needed no approval")
	endpoint.ManualApproval = nil
	a.settleWithOneWrite(http.MethodPut, reconcileEndpoints)
	endpoint.ManualApproval = new(true)
	writes, err := a.settle(reconcileEndpoints)
	a.Expect(err).To(MatchError(ContainSubstring("Remove its manualApproval")))
	a.Expect(writes).To(BeEmpty())
}

func TestTheLocationsThatAzureChoosesForAServiceEndpointStand(t *testing.T) {
	t.Parallel()
	a := newAttached(t)
	id, subnet := a.cluster.SubnetID("").String(), &a.cluster.ControlPlane.Spec.VirtualNetwork.Subnet
	a.editInAzure(id, `properties: {serviceEndpoints: [{service: Microsoft.Storage, locations: [northeurope], networkIdentifier: {id: `+elsewhere+`Microsoft.Network/publicIPAddresses/p}}]}`)
	a.parse(`serviceEndpoints: [{service: Microsoft.Storage, locations: ["*"]}, {service: Microsoft.KeyVault, locations: [westeurope]},
		{service: Microsoft.ContainerRegistry, locations: [westeurope]}, {service: Microsoft.Sql, locations: ["*"]}]`, subnet)

	a.settleWithOneWrite(http.MethodPut, reconcileSubnet)

	a.Expect(a.inAzure(id, "properties", "serviceEndpoints")).To(ContainElements(
		And(HaveKeyWithValue("service", "Microsoft.KeyVault"), HaveKeyWithValue("locations", ConsistOf("*"))),
		And(HaveKeyWithValue("service", "Microsoft.Storage"), HaveKeyWithValue("locations", ConsistOf("*")), HaveKey("networkIdentifier"))))
}

func TestAWindowFromLastYearIsMadeRepairedAndEditedInItsRhythm(t *testing.T) {
	t.Parallel()
	a := newAttached(t)
	spec := &a.cluster.ControlPlane.Spec
	spec.MaintenanceWindows = nil
	a.Expect(a.settle(reconcileWindows)).To(HaveExactElements(HaveField("Method", http.MethodDelete)))
	start := a.clock.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -400)
	a.parse(`maintenanceWindows: [{name: aksManagedAutoUpgradeSchedule, startTime: "02:00", durationHours: 4, startDate: "`+start.Format(time.DateOnly)+`",
		schedule: {weekly: {intervalWeeks: 3, dayOfWeek: `+start.Weekday().String()+`}}}]`, spec)
	id, window := a.cluster.ID().Child("maintenanceConfigurations", "aksManagedAutoUpgradeSchedule").String(), &spec.MaintenanceWindows[0]
	shown := func() string {
		date, _ := a.inAzure(id, "properties", "maintenanceWindow", "startDate").(string)
		return date
	}
	expectOneWriteInRhythm := func() {
		t.Helper()
		a.settleWithOneWrite(http.MethodPut, reconcileWindows)
		day, err := time.Parse(time.DateOnly, shown())
		a.Expect(err).NotTo(HaveOccurred())
		a.Expect(day.Sub(start) % (21 * 24 * time.Hour)).To(BeZero())
		a.Expect(day).To(BeTemporally("~", a.clock.Now(), 21*24*time.Hour))
		a.clock.Step(100 * 24 * time.Hour)
		a.Expect(a.settle(reconcileWindows)).To(BeEmpty())
	}

	expectOneWriteInRhythm()
	window.DurationHours++
	expectOneWriteInRhythm()
	a.editInAzure(id, `properties: {maintenanceWindow: {startDate: "`+start.AddDate(0, 0, 7).Format(time.DateOnly)+`"}}`)
	expectOneWriteInRhythm()

	t.Log("Without a date in the spec, Azure's own gives the rhythm")
	window.StartDate = ""
	a.Expect(a.settle(reconcileWindows)).To(BeEmpty())
	window.DurationHours++
	expectOneWriteInRhythm()

	t.Log("A new schedule counts from today")
	window.Schedule.Weekly.IntervalWeeks = 4
	a.settleWithOneWrite(http.MethodPut, reconcileWindows)
	a.Expect(shown()).To(BeElementOf(a.clock.Now().UTC().Format(time.DateOnly), a.clock.Now().UTC().Add(-time.Hour).Format(time.DateOnly)))
}

func TestATagChangesNothingElseOfAGroupOrANetwork(t *testing.T) {
	t.Parallel()
	a := newAttached(t)
	a.cluster.ControlPlane.Spec.AdditionalTags["new"] = "tag"
	a.Expect(a.settleWithOneWrite(http.MethodPatch, reconcileNetwork)).To(And(HaveLen(1), HaveKey("tags")))
	a.Expect(a.settle(reconcileGroups)).To(And(HaveLen(2), HaveEach(HaveField("Method", http.MethodPatch))))
	a.Expect(a.inAzure(a.cluster.GroupID().String(), "tags", "new")).To(Equal("tag"))
}

func TestAnUpdateKeepsWhatOthersSetAndRepeatsNothingReadOnly(t *testing.T) {
	t.Parallel()
	const (
		theirs = `networkSecurityGroup: {id: ` + elsewhere + `Microsoft.Network/networkSecurityGroups/n}, routeTable: {id: ` + elsewhere + `Microsoft.Network/routeTables/r},
			natGateway: {id: ` + elsewhere + `Microsoft.Network/natGateways/g}`
		subnet = theirs + `, purpose: p, ipConfigurationProfiles: [{id: i}], serviceAssociationLinks: [{id: s}], resourceNavigationLinks: [{id: r}],
			ipamPoolPrefixAllocations: [{numberOfIpAddresses: "1", allocatedAddressPrefixes: [p]}],
			delegations: [{name: d, id: i, etag: e, type: t, properties: {serviceName: s, actions: [a], provisioningState: Succeeded}}]`
		subnetKeeps = theirs + `, delegations: [{name: d, properties: {serviceName: s}}]`
	)
	a := newAttached(t)
	spec, cluster := &a.cluster.ControlPlane.Spec, a.cluster.ID().String()
	extension, window := &spec.Extensions[0], &spec.MaintenanceWindows[0]
	withoutSchema := false
	for _, c := range []struct {
		typ, apiVersion, id, planted, kept string
		change                             func()
		reconcile                          service
	}{{
		azuresim.TypeSubnet, services.NetworkAPIVersion, a.cluster.SubnetID("").String(), subnet, subnetKeeps,
		func() { spec.VirtualNetwork.Subnet.ServiceEndpoints[0].Service = "Microsoft.Web" }, reconcileSubnet,
	}, {
		azuresim.TypeVirtualNetwork, services.NetworkAPIVersion, a.cluster.VNetID().String(),
		`flowLogs: [{id: f}], bgpCommunities: {virtualNetworkCommunity: v, regionalCommunity: r}, addressSpace: {addressPrefixes: [10.8.0.0/15]},
		virtualNetworkPeerings: [{name: hub, etag: e, properties: {resourceGuid: g, provisioningState: Succeeded, remoteVirtualNetworkEncryption: {enabled: false},
			remoteBgpCommunities: {virtualNetworkCommunity: v, regionalCommunity: r}, remoteVirtualNetwork: {id: ` + elsewhere + `Microsoft.Network/virtualNetworks/hub}}}]`,
		`virtualNetworkPeerings: [{name: hub, properties: {remoteVirtualNetwork: {id: ` + elsewhere + `Microsoft.Network/virtualNetworks/hub}}}], subnets: [{name: subnet, properties: {` + subnetKeeps + `}}]`,
		func() {}, reconcileNetwork,
	}, {
		azuresim.TypePrivateEndpoint, services.NetworkAPIVersion, a.endpointID("vault"),
		`ipConfigurations: [{name: own, etag: e, type: t, properties: {privateIPAddress: 10.8.0.9, groupId: vault, memberName: default}}]`,
		`ipConfigurations: [{name: own, properties: {groupId: vault, memberName: default}}]`,
		func() { spec.AdditionalTags["new"] = "tag" }, reconcileEndpoints,
	}, {
		azuresim.TypeExtension, "2023-05-01", cluster + "/providers/Microsoft.KubernetesConfiguration/extensions/" + extension.Name,
		`packageUri: p, errorInfo: {code: c}, customLocationSettings: {a: b}, configurationSettings: {theirs: kept}, configurationProtectedSettings: {password: ""}`,
		`configurationSettings: {theirs: kept}`,
		func() { extension.ConfigurationSettings = map[string]string{"new": "setting"} }, reconcileExtensions,
	}, {
		azuresim.TypeFleetMember, "2025-03-01", groupsPath + "fleet-group/providers/Microsoft.ContainerService/fleets/fleet/members/member",
		`status: {lastOperationId: o}`, `clusterResourceId: ` + cluster,
		func() { spec.FleetsMember.Group = "new" }, reconcileFleetMember,
	}, {
		azuresim.TypeMaintenance, armschema.ModelsAPIVersion, cluster + "/maintenanceConfigurations/" + window.Name,
		``, `maintenanceWindow: {startDate: "2123-01-01"}`,
		func() { window.DurationHours++ }, reconcileWindows,
	}} {
		a.editInAzure(c.id, `properties: {`+c.planted+`}`)
		c.change()
		body := a.settleWithOneWrite(http.MethodPut, c.reconcile)

		a.Expect(drift.Compare(nil, a.document(`properties: {`+c.kept+`}`), body, nil).Differences).To(BeEmpty(), c.typ)
		a.Expect(body["properties"]).NotTo(HaveKey("configurationProtectedSettings"))
		schema, err := armschema.Shared().Lookup(c.typ, c.apiVersion)
		a.Expect(err).NotTo(HaveOccurred())
		if schema == nil {
			withoutSchema = true
			continue
		}
		a.Expect(schema.Check(body)).NotTo(ContainElement(HaveField("Kind", armschema.ReadOnly)), c.typ)
	}
	if withoutSchema {
		t.Skip("set SHARED_DATA to the folder that holds the schemas, which say what is read-only")
	}
}
