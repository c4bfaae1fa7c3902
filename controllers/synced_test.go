package controllers

import (
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// awaitPoolSynced is awaitSynced for a pool.
func (w *world) awaitPoolSynced(pool, reason string, texts ...string) {
	w.t.Helper()
	w.until(resync, func() bool {
		found, _ := haveCondition(infrav1.SyncedCondition, reason, texts...).Match(w.pool(pool).Status.Conditions)
		return found
	})
}

// redeclare replaces the control plane's armProperties, which a merge would only add to.
func (w *world) redeclare(armProperties string) {
	w.t.Helper()
	edit(w, name, func(cp *controlPlane) {
		cp.Spec.ARMProperties = nil
		decodeMembers(w, "armProperties: "+armProperties, &cp.Spec)
	})
}

func TestServiceEndpointsThatAnothersSubnetLacksAreReportedAndHoldNothingUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	subnet := w.plantNetwork("networks", "nodes") + "/subnets/nodes"
	writes := w.writes()
	w.addSmallDemo(withSpec(w, `additionalTags: {team: blue}, virtualNetwork: {resourceGroup: networks, name: theirs, subnet: {name: nodes,
		serviceEndpoints: [{service: Microsoft.Storage, locations: [West Europe]}, {service: Microsoft.Sql, locations: [westeurope]}]}}`))
	w.until(resync, func() bool { return kube.IsTrue(w.pool("system").Status.Conditions, infrav1.ReadyCondition) })
	w.awaitSynced(infrav1.FieldNotAppliedReason, "spec.virtualNetwork.subnet.serviceEndpoints", "Microsoft.Storage", "Microsoft.Sql")
	w.Expect(w.controlPlane().Status.Ready).To(BeTrue())
	w.runFor(8 * poll)
	w.expectRest()

	// One is added in Azure, which chooses its locations, and the other is removed from the spec.
	w.setInAzure(subnet, "properties.serviceEndpoints", []any{yamlDocument(w, `service: Microsoft.Storage, locations: ["*"]`)})
	edit(w, name, withSpec(w, `virtualNetwork: {subnet: {serviceEndpoints: [{service: Microsoft.Storage, locations: [westeurope]}]}}`))
	w.resettle()
	w.Expect(writes()).To(Equal([]string{"PUT resourceGroups/demo", putDemoCluster}))
}

func TestTheGroupOfAFleetMemberThatWeDidNotMakeIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	member := w.plantFleet("fleets", "fleet") + name
	w.Expect(w.azure.Plant(member, yamlDocument(w, `properties: {group: theirs, clusterResourceId: `+w.clusterID()+`}`))).To(Succeed())
	w.addSmallDemo(withSpec(w, `fleetsMember: {managerName: fleet, managerResourceGroup: fleets, group: canary}`))
	w.awaitSynced(infrav1.FieldNotAppliedReason, "spec.fleetsMember.group", "theirs")

	w.changeSpec(`fleetsMember: {group: theirs}`)
}

func TestADroppedValueWhoseDefaultIsKnownIsReset(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `armProperties: {properties: {upgradeSettings: {overrideSettings: {forceUpgrade: true}}, storageProfile: {fileCSIDriver: {enabled: false}}}}`))
	w.settle()

	w.changeSpec(`armProperties: null`, putDemoCluster)

	w.expectInAzure(w.clusterID(), `properties: {upgradeSettings: {overrideSettings: {forceUpgrade: false}}, storageProfile: {fileCSIDriver: {enabled: true}}}`)
}

func TestADroppedValueThatAzureKeepsIsReportedUntilItIsDeclaredOrChanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `armAPIVersion: "2026-09-01", armProperties: {properties: {novel: {size: 3}}}`))
	w.settle()
	drop := func(value string) {
		t.Helper()
		writes := w.writes()
		w.redeclare(`null`)
		w.awaitSynced(infrav1.FieldNotAppliedReason, "no longer declared", "properties.novel.size: "+value)
		w.Expect(writes()).To(Equal([]string{putDemoCluster}))
	}
	drop("3")
	w.expectRest()
	w.changeSpec(`armProperties: {properties: {novel: {size: 3}}}`)

	drop("3")
	w.changeSpec(`armProperties: {properties: {novel: {size: 4}}}`, putDemoCluster)

	drop("4")
	w.setInAzure(w.clusterID(), "properties.novel.size", 1)
	w.resettle()
	w.Expect(lastapplied.Text(w.controlPlane())).NotTo(ContainSubstring("novel"))
}

func TestADroppedValueIsClearedOnceAzureHasWhatItHadBefore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `armAPIVersion: "2026-09-01"`))
	w.settle()
	w.setInAzure(w.clusterID(), "properties.novel", drift.Document{"size": 1, "on": true})

	// Azure never took the value, so there is nothing to clear.
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, Status: http.StatusBadRequest})
	w.redeclare(`{properties: {novel: {size: 99}}}`)
	w.awaitSynced(infrav1.RejectedByAzureReason)
	w.changeSpec(`armProperties: null`)
	w.azure.ClearFaults()

	// A false that took the place of a true is no cleared value.
	w.changeSpec(`armProperties: {properties: {novel: {"on": false}}}`, putDemoCluster)
	w.redeclare(`null`)
	w.awaitSynced(infrav1.FieldNotAppliedReason, "properties.novel.on: false")
	w.changeSpec(`armProperties: {properties: {novel: {"on": true}}}`, putDemoCluster)
	w.changeSpec(`armProperties: null`)
}

func TestADroppedTypedFieldThatGetsNoWriteIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `networkPluginMode: overlay`))
	w.settle()
	writes := w.writes()

	edit(w, name, func(cp *controlPlane) { cp.Spec.NetworkPluginMode = "" })
	w.awaitSynced(infrav1.FieldNotAppliedReason, `properties.networkProfile.networkPluginMode: "overlay"`)

	w.changeSpec(`networkPluginMode: overlay`)
	w.Expect(writes()).To(BeEmpty())
}

func TestAMaintenanceWindowsDroppedStartDateIsReset(t *testing.T) {
	t.Parallel()
	const window = `name: aksManagedAutoUpgradeSchedule, startTime: "01:00", durationHours: 4, schedule: {weekly: {intervalWeeks: 1, dayOfWeek: Sunday}}`
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `maintenanceWindows: [{`+window+`, startDate: "2999-01-01"}]`))
	w.settle()

	w.changeSpec(`maintenanceWindows: [{`+window+`}]`, "PUT maintenanceConfigurations/aksManagedAutoUpgradeSchedule")

	w.Expect(w.inAzure(w.clusterID()+"/maintenanceConfigurations/aksManagedAutoUpgradeSchedule", "properties.maintenanceWindow.startDate")).
		To(Equal(w.clock.Now().UTC().Format(time.DateOnly)))
}

func TestADroppedPrivateEndpointIsReportedUntilItIsDeletedInAzure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, vaultEndpoint))
	w.settle()

	edit(w, name, withSpec(w, `virtualNetwork: {subnet: {privateEndpoints: null}}`))
	w.awaitSynced(infrav1.FieldNotAppliedReason, "privateEndpoints/vault", "Delete it in Azure")

	w.actInAzure(http.MethodDelete, w.networkResource(name, "privateEndpoints/vault"), nil)
	w.resettle()
	w.Expect(lastapplied.Text(w.controlPlane())).NotTo(ContainSubstring("privateendpoints"))
}

func TestAVersionAheadOfTheSpecWithNoChannelIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemo(withSpec(w, `autoUpgradeProfile: {upgradeChannel: node-image}`))
	w.settle()
	writes := w.writes()
	w.setInAzure(w.clusterID(), "properties.kubernetesVersion", "1.33.12")
	w.setInAzure(w.poolID("user"), "properties.orchestratorVersion", "1.33.12")
	w.awaitDrift()
	w.awaitSynced(infrav1.VersionSkewReason, "spec.version is 1.33.2", "Set spec.version to v1.33.12")
	w.awaitPoolSynced("user", infrav1.VersionSkewReason, "spec.template.spec.version is 1.33.2", "Set that version to v1.33.12")

	w.bumpControlPlane("v1.33.12")
	w.bumpPools("v1.33.12", "user")
	w.settle()

	// A minor version stands for any of its patches.
	w.bumpPools("v1.33", "user")
	w.settle()
	w.bumpPools("v1.32", "user")
	w.awaitPoolSynced("user", infrav1.VersionSkewReason, "1.32")
	w.Expect(writes()).To(BeEmpty())
}

func TestAnOutsideEditJustAfterOurWriteIsPutBack(t *testing.T) {
	t.Parallel()
	const path = "properties.apiServerAccessProfile.authorizedIPRanges"
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `apiServerAccessProfile: {authorizedIPRanges: [203.0.113.0/24]}`))
	overwrite := func(state, want string) {
		t.Helper()
		w.until(resync, func() bool { return w.stateInAzure(w.clusterID()) == state })
		w.clock.Step(operationTime)
		w.setInAzure(w.clusterID(), path, []string{"0.0.0.0/0"})
		w.settle()
		w.Expect(w.inAzure(w.clusterID(), path)).To(ConsistOf(want))
	}
	overwrite("Creating", "203.0.113.0/24")

	edit(w, name, withSpec(w, `apiServerAccessProfile: {authorizedIPRanges: [198.51.100.0/24]}`))
	overwrite("Updating", "198.51.100.0/24")
}

func TestWhatIsSentOnlyAtCreationIsReportedIfAzureLacksIt(t *testing.T) {
	t.Parallel()
	const theirs = "ssh-rsa AAAAtheirs"
	keys := func(key string) []any { return []any{drift.Document{"keyData": key}} }
	w := newWorld(t)
	ours, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	w.Expect(err).NotTo(HaveOccurred())
	w.addSmallDemo(withSpec(w, `dnsPrefix: chosen, sshPublicKey: `+base64.StdEncoding.EncodeToString(ssh.MarshalAuthorizedKey(ours))))
	w.settle()
	writes := w.writes()

	w.setInAzure(w.clusterID(), "properties.linuxProfile.ssh.publicKeys", keys(theirs))
	w.awaitDrift()
	w.awaitSynced(infrav1.FieldNotAppliedReason, "spec.sshPublicKey")
	w.changeSpec(`armProperties: {properties: {linuxProfile: {ssh: {publicKeys: [{keyData: ` + theirs + `}]}}}}`)

	edit(w, name, func(cluster *clusterv1.Cluster) {
		cluster.Spec.ClusterNetwork.Pods.CIDRBlocks = []string{"172.16.0.0/16", "fd00::/64"}
	})
	w.awaitSynced(infrav1.FieldNotAppliedReason, "spec.clusterNetwork.pods.cidrBlocks")
	edit(w, name, func(cluster *clusterv1.Cluster) { cluster.Spec.ClusterNetwork.Pods.CIDRBlocks = nil })
	w.settle()

	w.setInAzure(w.clusterID(), "properties.dnsPrefix", "other")
	w.awaitDrift()
	w.awaitSynced(infrav1.ImmutableFieldReason, "properties.dnsPrefix", "Orphan")

	// The way round admission that the message gives.
	edit(w, name, withSpec(w, `deletionPolicy: Orphan`))
	w.deleteDemo()
	w.addSmallDemo(withSpec(w, `dnsPrefix: other`))
	w.settle()
	w.Expect(writes()).To(BeEmpty())
}

func TestAPoolWhoseFixedFieldDiffersIsDeclaredAnewAsItsMessageSays(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()
	w.setInAzure(w.poolID("user"), "properties.vmSize", "Standard_D4s_v3")
	w.awaitDrift()
	w.awaitPoolSynced("user", infrav1.ImmutableFieldReason, "properties.vmSize", "Orphan on the pool")

	edit(w, "user", func(pool *managedPool) { pool.Spec.DeletionPolicy = infrav1.DeletionPolicyOrphan })
	w.delete(w.machinePoolOf("user"))
	w.awaitGone(w.machinePoolOf("user"))
	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, `sku: Standard_D4s_v3`))
	w.settle()

	w.Expect(writes()).To(BeEmpty())
}

func TestTypedFieldsGoBackToAzuresDefaultsWhenDropped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addCluster(name, withSpec(w, `sku: {tier: Premium}, supportPlan: AKSLongTermSupport, autoUpgradeProfile: {nodeOSUpgradeChannel: None},
		aadProfile: {managed: true, enableAzureRBAC: false, adminGroupObjectIDs: [g]}`))
	w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `upgradeSettings: {maxSurge: 2, drainTimeoutInMinutes: 5}`))
	w.addPool(name, "win", infrav1.NodePoolModeUser, withPoolSpec(w, `osType: Windows, osSKU: Windows2019, replacementStrategy: BlueGreen`))
	w.settle()

	w.changeSpec(`supportPlan: null, autoUpgradeProfile: null, aadProfile: {enableAzureRBAC: null}`, putDemoCluster)
	w.expectInAzure(w.clusterID(), `properties: {supportPlan: KubernetesOfficial, autoUpgradeProfile: {nodeOSUpgradeChannel: NodeImage}, aadProfile: {enableAzureRBAC: true}}`)
	w.changeSpecOf(w.pool("system"), `upgradeSettings: null, osSKU: AzureLinux`, "PUT agentPools/system")
	w.expectInAzure(w.poolID("system"), `properties: {osSKU: AzureLinux, upgradeSettings: {maxSurge: 10%, drainTimeoutInMinutes: 30}}`)

	edit(w, "win", func(pool *managedPool) { pool.Spec.OSSKU = "Windows2022" })
	w.settleWithNodes("win")
	w.expectInAzure(w.poolID(w.pool("win").Status.AzureName), `properties: {osSKU: Windows2022}`)
	w.expectNoWriteRefused()
}
