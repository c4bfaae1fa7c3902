package controllers

import (
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	singleVMs = `type: VirtualMachines`
	twoSizes  = singleVMs + `, additionalSizes: [{sku: Standard_D8s_v3, count: 1}]`
	// twoSizesInARM is twoSizes for a MachinePool of two replicas.
	twoSizesInARM = `armProperties: {properties: {type: VirtualMachines, virtualMachinesProfile: {scale: {manual: [
		{size: Standard_D2s_v3, count: 1}, {size: Standard_D8s_v3, count: 1}]}}}}`

	// joinsSubnets is what AKS asks of a cluster that has such a pool in a network that AKS did not make.
	joinsSubnets = `identity: {type: UserAssigned, userAssignedIdentityResourceID: ` + elsewhere + `Microsoft.ManagedIdentity/userAssignedIdentities/nodes}`

	manualScale = "properties.virtualMachinesProfile.scale.manual"
)

// demoWithUser starts the usual cluster with these fields on the pool "user", whose machines become Nodes.
func demoWithUser(t *testing.T, fields string) *world {
	t.Helper()
	w := newWorld(t)
	w.addCluster(name, withSpec(w, joinsSubnets))
	w.addPool(name, "system", infrav1.NodePoolModeSystem)
	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, fields))
	w.settleWithNodes("user")
	return w
}

// providerIDsOf returns the provider IDs that the machines of a pool in Azure have.
func (w *world) providerIDsOf(pool string) (ids []string) {
	w.t.Helper()
	status, answer := w.azure.Do(http.MethodGet, w.poolID(pool)+"/machines", nil)
	w.Expect(status).To(Equal(http.StatusOK))
	var list struct {
		Value []struct{ Properties struct{ ResourceID string } }
	}
	w.Expect(drift.Convert(answer, &list)).To(Succeed())
	group := w.inAzure(w.clusterID(), "properties.nodeResourceGroup").(string)
	for _, machine := range list.Value {
		ids = append(ids, "azure://"+strings.Replace(machine.Properties.ResourceID, group, strings.ToLower(group), 1))
	}
	return ids
}

// expectSizes expects a pool in Azure to have these counts by size, and the object "user" to list just its machines.
func (w *world) expectSizes(pool, counts string) {
	w.t.Helper()
	found := drift.Document{}
	for _, entry := range w.inAzure(w.poolID(pool), manualScale).([]any) {
		found[drift.Text(entry.(drift.Document), "size")] = entry.(drift.Document)["count"]
	}
	w.Expect(found).To(Equal(yamlDocument(w, counts)))
	w.expectMachines("user", w.providerIDsOf(pool)...)
}

func TestAVirtualMachinesPoolOfOneSizeFollowsItsSKUReplicasAndVersion(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, singleVMs)
	w.expectSizes("user", `Standard_D2s_v3: 2`)
	w.Expect(w.pool("user").Spec.ProviderIDList).To(And(HaveLen(2), HaveEach(MatchRegexp(`/mc_[^A-Z]+/providers/Microsoft.Compute/virtualMachines/aks-user-`))))
	w.expectRest()

	for replicas, counts := range map[int32]string{0: `Standard_D2s_v3: 0`, 3: `Standard_D2s_v3: 3`} {
		w.scaleTo("user", replicas)
		w.settleWithNodes("user")
		w.expectSizes("user", counts)
	}

	t.Log("A new version and a new count go in requests of their own")
	edit(w, name, func(cp *controlPlane) { cp.Spec.Version = "v1.34.1" })
	w.settle()
	bodies := w.bodiesPut(w.poolID("user"))
	edit(w, "user", func(mp *clusterv1.MachinePool) {
		mp.Spec.Replicas, mp.Spec.Template.Spec.Version = new(int32(1)), "v1.34.1"
	})
	w.settleWithNodes("user")
	w.Expect(bodies()).To(And(HaveLen(2), HaveEach(HaveKeyWithValue("properties", Not(HaveKey("count"))))))
	w.Expect(w.inAzure(w.poolID("user"), "properties.currentOrchestratorVersion")).To(Equal("1.34.1"))

	w.patchUser(`sku: Standard_D4s_v3, additionalSizes: [{sku: Standard_D2s_v3, count: 0}]`)
	w.settleWithNodes("user")
	w.expectSizes("user", `Standard_D4s_v3: 1`)
	w.expectRest()

	w.delete(w.machinePoolOf("user"))
	w.awaitGone(w.pool("user"))
	w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(w.poolID("user")))
	w.expectNoWriteRefused()
}

func TestTheSKUGetsTheReplicasThatAdditionalSizesLeave(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, twoSizes)
	w.expectSizes("user", `Standard_D2s_v3: 1, Standard_D8s_v3: 1`)
	w.scaleTo("user", 4)
	w.settleWithNodes("user")
	w.expectSizes("user", `Standard_D2s_v3: 3, Standard_D8s_v3: 1`)

	writes := w.writes()
	w.scaleTo("user", 0)
	w.runFor(listPeriod)
	w.expectUserSynced(infrav1.InvalidSpecReason, "spec.additionalSizes", "replicas")
	w.Expect(writes()).To(BeEmpty())
	w.expectSizes("user", `Standard_D2s_v3: 3, Standard_D8s_v3: 1`)

	w.scaleTo("user", 2)
	w.patchUser(`additionalSizes: [{sku: Standard_D8s_v3, count: 0}]`)
	w.settleWithNodes("user")
	w.expectSizes("user", `Standard_D2s_v3: 2`)
	w.changeSpecOf(w.pool("user"), `additionalSizes: null`)
	w.expectRest()
}

func TestSizesInARMPropertiesMustAddUpToTheReplicasAndCanMoveToTypedFields(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, twoSizesInARM)
	w.expectSizes("user", `Standard_D2s_v3: 1, Standard_D8s_v3: 1`)
	writes := w.writes()

	w.scaleTo("user", 3)
	w.runFor(listPeriod)
	w.expectUserSynced(infrav1.InvalidSpecReason, "add up to 2", "replicas are 3")

	w.scaleTo("user", 2)
	w.patchUser(twoSizes + `, armProperties: null`)
	w.settle()
	w.expectRest()
	w.Expect(writes()).To(BeEmpty())
}

func TestAVirtualMachinesPoolAtRestCostsNoSharedAKSCall(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, twoSizes)
	w.addPool(name, "more", infrav1.NodePoolModeUser, withPoolSpec(w, singleVMs))
	w.settleWithNodes("user", "more")
	w.runFor(resync)
	calls := w.callCounts()

	for range 3 {
		w.runFor(resync)
		w.reconcileAll()
	}

	w.Expect(calls()).NotTo(HaveKey(Or(HaveSuffix("/machines"), ContainSubstring("agentPools"))))
	w.Expect(calls()).NotTo(HaveKey("GET Microsoft.Compute/virtualMachines"))
	w.runFor(day)
	w.Expect(calls()).To(HaveKeyWithValue("GET Microsoft.Compute/virtualMachines", 1), "both pools share the list of the full check")
}

// replaceMachine has AKS make a new machine in place of the pool user's second, which leaves the pool's body as it was.
func (w *world) replaceMachine() {
	for _, count := range []int{1, 2} {
		w.setInAzure(w.poolID("user"), manualScale, []any{drift.Document{"size": smallSize, "count": count}})
	}
}

func TestAMachineThatAKSReplacesIsNoticedWithOrWithoutNodes(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, singleVMs)
	w.runFor(poll)
	w.replaceMachine()
	w.showNodes("user", path.Base(w.providerIDsOf("user")[0]))
	w.runFor(poll)
	w.expectMachines("user", w.providerIDsOf("user")...)

	w.showNodes("user")
	w.runFor(poll)
	w.replaceMachine()
	w.awaitDrift()
	w.expectMachines("user", w.providerIDsOf("user")...)
}

// forgetfulList shows another machine in place of one in AKS's list of machines.
type forgetfulList struct {
	policy.Transporter
	forgotten string
}

func (l *forgetfulList) Do(request *http.Request) (*http.Response, error) {
	response, err := l.Transporter.Do(request)
	if err != nil || l.forgotten == "" || !strings.HasSuffix(request.URL.Path, "/machines") {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), l.forgotten, l.forgotten+"0")))
	return response, err
}

func TestAMachineThatAKSDoesNotListKeepsItsNodeWhileComputeHasIt(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, singleVMs)
	known := w.pool("user").Spec.ProviderIDList
	list := &forgetfulList{Transporter: w.options.Azure.Transport, forgotten: path.Base(known[0])}
	w.options.Azure.Transport = list
	w.restart()

	w.scaleTo("user", 3)
	w.runFor(resync)
	w.Expect(w.pool("user").Spec.ProviderIDList).To(And(HaveLen(4), ContainElements(known)))

	list.forgotten = ""
	w.awaitDrift()
	w.expectMachines("user", w.providerIDsOf("user")...)
}

func TestWhileTheMachinesCannotBeListedOnlyThoseThatAreGoneLeave(t *testing.T) {
	t.Parallel()
	for what, fault := range map[string]azuresim.Fault{
		"the list is refused":        {URLRegexp: `/machines\?`, Status: http.StatusForbidden},
		"the list seems absent":      {URLRegexp: `/machines\?`, Status: http.StatusNotFound, Code: "NotFound"},
		"the list names no VMs":      {URLRegexp: `/machines\?`, Omit: []string{"properties.resourceId"}},
		"the cluster cannot be read": {Method: http.MethodGet, URL: "managedClusters", Status: http.StatusForbidden},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := demoWithUser(t, singleVMs)
			known := w.pool("user").Spec.ProviderIDList

			w.azure.AddFault(fault)
			w.replaceMachine()
			w.awaitDrift()

			w.expectMachines("user", known[0])
		})
	}
}

func TestBlueGreenReplacesAPoolForItsTypeOrAnotherKindOfMachine(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, `replacementStrategy: BlueGreen, nodeLabels: {a: b}`)
	w.setOnUser(`messageOfTheDay: aGk=`)
	writes := w.writes()

	t.Log("The scale set stays until as many Nodes are Ready as the new pool has machines")
	w.patchUser(twoSizes)
	w.until(resync, func() bool { return len(w.pool("user").Spec.ProviderIDList) == 4 })
	w.joinListedMachines("user")
	edit(w, "user", func(mp *clusterv1.MachinePool) { countReady(mp, 3) })
	w.runFor(listPeriod)
	w.Expect(writes()).To(HaveExactElements(HavePrefix("PUT")))
	edit(w, "user", func(mp *clusterv1.MachinePool) { countReady(mp, 4) })
	w.settleWithNodes("user")
	other := w.pool("user").Status.AzureName
	w.expectSizes(other, `Standard_D2s_v3: 1, Standard_D8s_v3: 1`)
	w.Expect(w.inAzure(w.poolID(other), "properties.messageOfTheDay")).To(Equal("aGk="))

	w.patchUser(`sku: Standard_D4s_v3, additionalSizes: [{sku: Standard_D2s_v3, count: 0}, {sku: Standard_D8s_v3, count: 0}]`)
	w.settleWithNodes("user")
	w.expectSizes(other, `Standard_D4s_v3: 2`)

	w.patchUser(`sku: Standard_D4ps_v5, additionalSizes: null`)
	w.settleWithNodes("user")
	w.expectSizes("user", `Standard_D4ps_v5: 2`)
	w.expectRest()

	w.patchUser(`type: null`)
	w.settleWithNodes("user")
	w.Expect(w.sizes()).To(Equal(map[string]any{"system": smallSize, other: "Standard_D4ps_v5"}))
	w.Expect(w.pool("user").Spec.ProviderIDList).To(And(HaveLen(2), HaveEach(ContainSubstring("/virtualMachineScaleSets/"))))
	w.expectNoWriteRefused()
}

func TestAPoolOfAnotherTypeIsNotScaledUntilItsTypeIsDeclared(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, ``)
	writes := w.writes()
	w.setOnUser(`type: VirtualMachines, vmSize: "", count: null, virtualMachinesProfile: {scale: {manual: [{size: Standard_D2s_v3, count: 2}]}}`)
	w.awaitDrift()
	w.expectUserSynced(infrav1.ImmutableFieldReason, "spec.type to VirtualMachines")

	w.patchUser(singleVMs)
	w.settle()
	w.expectSizes("user", `Standard_D2s_v3: 2`)
	w.Expect(writes()).To(BeEmpty())
}

func TestTheReplicasFollowAVirtualMachinesPoolThatSomeoneElseScales(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, singleVMs)
	writes := w.writes()
	mark[clusterv1.MachinePool](w, "user", clusterv1.ReplicasManagedByAnnotation, "script")
	w.setInAzure(w.poolID("user"), manualScale, []any{drift.Document{"size": smallSize, "count": 3}})
	w.awaitDrift()
	w.settleWithNodes("user")
	w.Expect(w.machinePoolOf("user").Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))

	w.patchUser(`sku: Standard_D4s_v3, additionalSizes: [{sku: Standard_D2s_v3, count: 0}]`)
	w.runFor(poll)
	w.expectUserSynced(infrav1.InvalidSpecReason, clusterv1.ReplicasManagedByAnnotation)
	w.Expect(writes()).To(BeEmpty())
}

func TestAVirtualMachinesPoolAutoscalesAtAnAPIVersionThatCan(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, singleVMs)
	w.patchUser(`armAPIVersion: "2026-05-01", armProperties: {properties: {virtualMachinesProfile: {scale: {autoscale: [{size: Standard_D2s_v3, minCount: 3, maxCount: 5}]}}}}`)
	w.settleWithNodes("user")
	w.Expect(w.machinePoolOf("user").Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))
	w.expectMachines("user", w.providerIDsOf("user")...)
	w.expectRest()

	w.patchUser(`armProperties: null`)
	w.settleWithNodes("user")
	w.expectSizes("user", `Standard_D2s_v3: 3`)
	w.expectNoWriteRefused()
}

func TestAClusterOfVirtualMachinesPoolsStopsAndStarts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addCluster(name, withSpec(w, `aksManagedNetwork: true`))
	w.addPool(name, "user", infrav1.NodePoolModeSystem, withPoolSpec(w, twoSizes))
	w.settleWithNodes("user")

	edit(w, name, func(cp *controlPlane) { cp.Spec.PowerState = infrav1.PowerStateStopped })
	w.awaitDrift()
	w.expectMachines("user")

	edit(w, name, func(cp *controlPlane) { cp.Spec.PowerState = infrav1.PowerStateRunning })
	w.runFor(listPeriod)
	w.settleWithNodes("user")
	w.expectSizes("user", `Standard_D2s_v3: 1, Standard_D8s_v3: 1`)
	w.Expect(w.pool("user").Spec.ProviderIDList).To(HaveLen(2))
}

func TestAVirtualMachinesPoolThatLosesItsTagsIsStillOurs(t *testing.T) {
	t.Parallel()
	w := demoWithUser(t, twoSizes)
	tags := w.inAzure(w.poolID("user"), "properties.tags")
	w.setInAzure(w.poolID("user"), "properties.tags", drift.Document{})
	w.scaleTo("user", 3)
	w.awaitDrift()

	w.expectSizes("user", `Standard_D2s_v3: 2, Standard_D8s_v3: 1`)
	w.Expect(w.inAzure(w.poolID("user"), "properties.tags")).To(Equal(tags))
}
