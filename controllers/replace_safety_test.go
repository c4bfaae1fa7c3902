package controllers

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/machinepool"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// replaceableDemo starts the usual cluster with these fields on the pool "user", which has BlueGreen and Ready Nodes.
func replaceableDemo(t *testing.T, fields string) *world {
	t.Helper()
	w := newWorld(t)
	w.addCluster(name)
	w.addPool(name, "system", infrav1.NodePoolModeSystem)
	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, "replacementStrategy: BlueGreen, "+fields))
	w.settleWithNodes("user")
	return w
}

// patchUser merges fields into the spec of the pool "user".
func (w *world) patchUser(fields string) {
	w.t.Helper()
	patch, err := json.Marshal(drift.Document{"spec": yamlDocument(w, fields)})
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(w.client.Patch(w.ctx, w.pool("user"), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
}

// setOnUser changes properties of the pool "user" from outside.
func (w *world) setOnUser(properties string) {
	w.t.Helper()
	w.Expect(w.azure.Edit(w.poolID("user"), func(body map[string]any) {
		body["properties"] = drift.Merge(body["properties"].(drift.Document), yamlDocument(w, properties))
	})).To(Succeed())
}

func (w *world) expectUserSynced(reason string, texts ...string) {
	w.t.Helper()
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, reason, texts...))
}

// awaitNewNodes runs until the machines of both pools are Nodes, of which only so many are Ready.
func (w *world) awaitNewNodes(ready int) {
	w.t.Helper()
	w.until(resync, func() bool { return len(w.pool("user").Spec.ProviderIDList) == 4 })
	w.joinListedMachines("user")
	edit(w, "user", func(mp *clusterv1.MachinePool) { countReady(mp, ready) })
	w.runFor(2 * listPeriod)
}

func TestAReplacementHasWhatTheOldPoolHadAndTheSpecDoesNotDeclare(t *testing.T) {
	t.Parallel()
	w := replaceableDemo(t, `nodeLabels: {kept: a, dropped: b}, additionalTags: {dropped: b}, osSKU: AzureLinux, kubeletConfig: {podMaxPids: 99},
		taints: [{key: kept, value: a, effect: NoSchedule}, {key: dropped, value: b, effect: NoSchedule}], armProperties: {properties: {messageOfTheDay: aGk=}}`)
	// Azure shows a field that the SDK lacks only under an api-version that is newer too.
	w.changeSpec(`armAPIVersion: "2026-09-01"`)
	sent := w.bodiesPut(w.poolID(otherUser))
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: otherUser, Status: http.StatusInternalServerError, Times: 1})

	const undeclared = `securityProfile: {enableSecureBoot: true, enableVTPM: true}, gpuProfile: {driver: None}, maxPods: 77, osDiskSizeGB: 200, newerThanTheSDK: {a: 1}`
	w.setOnUser(undeclared + `, nodeLabels: {theirs: ""}, tags: {theirs: c, cluster-api-provider-aks_other: x}, kubeletConfig: {cpuManagerPolicy: static},
		nodeTaints: ["kept=a:NoSchedule", "dropped=b:NoSchedule", "gpu:NoSchedule"], localDNSProfile: {mode: Required, state: Enabled}`)
	w.patchUser(`sku: ` + largeSize + `, nodeLabels: {dropped: null}, additionalTags: null, osSKU: null, kubeletConfig: null, armProperties: null,
		taints: [{key: kept, value: z, effect: NoSchedule}]`)
	w.until(resync, func() bool { return len(sent()) == 1 })
	w.restart()
	w.settleWithNodes("user")

	w.Expect(w.sizes()).To(Equal(map[string]any{"system": smallSize, otherUser: largeSize}))
	w.expectInAzure(w.poolID(otherUser), `properties: {`+undeclared+`, osSKU: Ubuntu, messageOfTheDay: null, kubeletConfig: {cpuManagerPolicy: static, podMaxPids: null},
		nodeLabels: {kept: a, theirs: "", dropped: null}, tags: {theirs: c, dropped: null, cluster-api-provider-aks_other: null}, localDNSProfile: {mode: Required, state: null}}`)
	w.Expect(w.inAzure(w.poolID(otherUser), "properties.nodeTaints")).To(ConsistOf("kept=z:NoSchedule", "gpu:NoSchedule"))
	for _, readOnly := range []string{"provisioningState", "eTag", "powerState", "nodeImageVersion", "currentOrchestratorVersion", "name"} {
		w.Expect(sent()).To(HaveEach(HaveKeyWithValue("properties", Not(HaveKey(readOnly)))))
	}
	w.expectRest()
}

func TestAReplacementLeavesBehindWhatContradictsTheChange(t *testing.T) {
	t.Parallel()
	const group = elsewhere + "Microsoft.Compute/groups/g"
	for _, c := range []struct{ fields, outside, change, want string }{
		{``, `capacityReservationGroupID: ` + group, `scaleSetPriority: Spot`, `upgradeSettings: null, capacityReservationGroupID: null`},
		{`scaleSetPriority: Spot`, `spotMaxPrice: 0.5`, `scaleSetPriority: Regular`, `spotMaxPrice: null, scaleSetEvictionPolicy: null, nodeTaints: null, nodeLabels: null`},
		{`scaleSetPriority: Spot`, `spotMaxPrice: 0.5`, `sku: ` + largeSize, `spotMaxPrice: 0.5`},
		{``, `osDiskSizeGB: 999`, `osDiskType: Ephemeral`, `osDiskSizeGB: null`},
		{`osDiskSizeGB: 0`, `osDiskSizeGB: 999`, `sku: ` + largeSize, `osDiskSizeGB: 999`},
		{`sku: Standard_NC24ads_A100_v4`, `gpuInstanceProfile: MIG1g, gpuProfile: {driver: None}`, `sku: Standard_NC4as_T4_v3`, `gpuInstanceProfile: null, gpuProfile: {driver: None}`},
		{`sku: Standard_NC4as_T4_v3`, `gpuProfile: {driver: Install}`, `sku: ` + largeSize, `gpuProfile: null`},
		{``, `proximityPlacementGroupID: ` + group, `availabilityZones: ["1", "2"]`, `proximityPlacementGroupID: null`},
		{`enableNodePublicIP: true`, `nodePublicIPPrefixID: ` + group, `enableNodePublicIP: null`, `nodePublicIPPrefixID: null`},
		{``, `nodeTaints: ["gpu:NoSchedule", "a:PreferNoSchedule"], maxPods: 10`, `mode: System, sku: ` + largeSize, `nodeTaints: ["a:PreferNoSchedule"], maxPods: null`},
		{`scaling: {minSize: 1, maxSize: 3}`, ``, `scaling: null, sku: ` + largeSize, `minCount: null, maxCount: null`},
		{``, `hostGroupID: ` + group, `sku: ` + largeSize + `, armProperties: {properties: {hostGroupID: ""}}`, `hostGroupID: null`},
	} {
		t.Run(c.fields+" then "+c.change, func(t *testing.T) {
			t.Parallel()
			w := replaceableDemo(t, c.fields)
			sent := w.bodiesPut(w.poolID(otherUser))
			w.setOnUser(c.outside)

			w.patchUser(c.change)
			w.settleWithNodes("user")

			w.expectNoWriteRefused()
			w.Expect(sent()).To(HaveLen(1))
			for key, value := range yamlDocument(w, c.want) {
				w.Expect([]any{drift.Get(sent()[0], "properties", key)}).To(Equal([]any{value}), key)
			}
		})
	}
}

func TestTheOldPoolStaysUntilEveryNewNodeIsReady(t *testing.T) {
	t.Parallel()
	w := replaceableDemo(t, "")
	mark[managedPool](w, "user", infrav1.UnreachableNodesAnnotation, "true")
	edit(w, "user", sized(largeSize))

	for _, ready := range []int{0, 2, 3} {
		w.awaitNewNodes(ready)
		w.Expect(w.stateInAzure(w.poolID("user"))).To(Equal("Succeeded"))
		w.expectUserSynced(infrav1.ReplacingReason, fmt.Sprint(ready, " of both pools' 4 Nodes"), "delete its Node object")
	}

	t.Log("The one that is not Ready is an old one, and is deleted as the message says")
	w.showNodes("user", "aks-user-12345678-vmss000000", "aks-"+otherUser+"-12345678-vmss000000", "aks-"+otherUser+"-12345678-vmss000001")
	w.settle()
	w.Expect(w.sizes()).To(Equal(map[string]any{"system": smallSize, otherUser: largeSize}))
}

func TestANodeThatTurnsReadyWakesItsPool(t *testing.T) {
	t.Parallel()
	cached := func(ready int) *clusterv1.MachinePool {
		pool := &clusterv1.MachinePool{}
		countReady(pool, ready)
		slimmed, err := slim(pool)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return slimmed.(*clusterv1.MachinePool)
	}
	g := NewWithT(t)
	g.Expect(machinepool.NodesChanged.Update(event.UpdateEvent{ObjectOld: cached(1), ObjectNew: cached(2)})).To(BeTrue())
	g.Expect(machinepool.NodesChanged.Update(event.UpdateEvent{ObjectOld: cached(2), ObjectNew: cached(2)})).To(BeFalse())
}

func TestWithNoNodeInSightAReplacementWaitsForAPersonsWord(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	edit(w, "user", sized(largeSize))
	w.runFor(resync)
	w.Expect(w.sizes()).To(HaveLen(3))
	w.expectUserSynced(infrav1.ReplacingReason, infrav1.UnreachableNodesAnnotation)

	mark[managedPool](w, "user", infrav1.UnreachableNodesAnnotation, "true")
	w.settle()
	w.Expect(w.sizes()).To(Equal(map[string]any{"system": smallSize, otherUser: largeSize}))
}

func TestAReplacementWhoseNodesAreNotReadyCanBeRevertedOrCorrected(t *testing.T) {
	t.Parallel()
	w := replaceableDemo(t, "")
	edit(w, "user", sized(largeSize))
	w.settleWithNodes("user")
	writes := w.writes()

	edit(w, "user", sized(hugeSize))
	w.awaitNewNodes(2)
	w.patchUser(`sku: Standard_E4s_v3`)
	w.until(resync, func() bool { return w.sizes()["user"] == nil })
	w.joinNodesOf(otherUser)
	w.until(resync, func() bool { return w.sizes()["user"] != nil && !w.azure.Busy() })
	w.runFor(listPeriod)
	w.awaitNewNodes(2)
	w.patchUser(`replacementStrategy: null, sku: ` + largeSize)
	w.settle()

	w.Expect(writes()).To(Equal([]string{"PUT agentPools/user", "DELETE agentPools/user", "PUT agentPools/user", "DELETE agentPools/user"}))
	w.Expect(w.events).NotTo(haveEvent("Recreate"))
}

func TestAnEditThatChangesNoValueReplacesNothing(t *testing.T) {
	t.Parallel()
	w := replaceableDemo(t, `availabilityZones: ["1", "2"]`)
	writes := w.writes()
	for _, fields := range []string{
		`sku: standard_d2s_V3, availabilityZones: ["2", "1"]`,
		`maxPods: 30, osDiskSizeGB: 128, kubeletDiskType: OS, subnetName: Demo, scaleSetPriority: Regular, spotMaxPrice: "0.5", osSKU: Ubuntu,
			enableUltraSSD: false, enableEncryptionAtHost: false, enableNodePublicIP: false,
			kubeletConfig: {cpuCfsQuota: true, imageGcHighThreshold: 85}, linuxOSConfig: {sysctls: {netIpv4TCPFinTimeout: 60}}`,
		`maxPods: null, osDiskSizeGB: 0, kubeletDiskType: null, subnetName: null, scaleSetPriority: null, spotMaxPrice: null, osSKU: null,
			enableUltraSSD: null, enableEncryptionAtHost: null, enableNodePublicIP: null, kubeletConfig: null, linuxOSConfig: null`,
	} {
		w.patchUser(fields)
		w.runFor(listPeriod)
		w.Expect(writes()).To(BeEmpty(), fields)
		w.expectUserSynced(infrav1.SucceededReason)
	}
}

func TestDroppingOrDeclaringAValueOtherThanTheDefaultReplacesThePool(t *testing.T) {
	t.Parallel()
	w := replaceableDemo(t, `maxPods: 50, kubeletConfig: {podMaxPids: -1}`)
	writes := w.writes()
	for i, step := range [][2]string{
		{`kubeletConfig: null`, `maxPods: 50`},
		{`maxPods: null`, `maxPods: 30`},
		{`kubeletConfig: {cpuCfsQuota: false}`, `kubeletConfig: {cpuCfsQuota: false}`},
		{`kubeletConfig: null`, `kubeletConfig: null`},
	} {
		w.patchUser(step[0])
		w.settleWithNodes("user")
		w.Expect(writes()).To(HaveLen(2*i), step[0])
		w.expectInAzure(w.poolID(w.pool("user").Status.AzureName), "properties: {"+step[1]+"}")
	}
}

func TestADroppedValueThatStaysInAzureIsReportedUntilItIsDeclared(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ fields, change, field, advice string }{
		{`osDiskType: Ephemeral, osDiskSizeGB: 50`, `osDiskSizeGB: null`, "osDiskSizeGB", "Declare the value that you want"},
		{`osSKU: AzureLinux`, `osSKU: null`, "osSKU", "Declare the value that you want"},
		{`maxPods: 50`, `maxPods: null, replacementStrategy: null`, "maxPods", "Declare what Azure has"},
	} {
		t.Run(c.field, func(t *testing.T) {
			t.Parallel()
			w := replaceableDemo(t, c.fields)
			writes := w.writes()
			w.patchUser(c.change)
			w.runFor(listPeriod)
			w.expectUserSynced(infrav1.ImmutableFieldReason, c.field, c.advice)

			w.patchUser(c.fields)
			w.settle()
			w.Expect(writes()).To(BeEmpty())
		})
	}
}

func TestAPoolThatTheFirstReleaseMadeAsAReplacementIsNotReplacedAgain(t *testing.T) {
	t.Parallel()
	w := replaceableDemo(t, `enableUltraSSD: false`)
	digest := sha256.Sum256([]byte(`{"properties.osDiskType":"Managed","properties.osType":"Linux","properties.vmSize":"Standard_D2s_v3"}`))
	w.setOnUser(fmt.Sprintf(`vmSize: %s, tags: {%s: user/%x}`, hugeSize, agentpools.ReplacementTag, digest[:6]))
	writes := w.writes()
	w.awaitDrift()
	w.Expect(writes()).To(BeEmpty())
	w.expectUserSynced(infrav1.ImmutableFieldReason, "vmSize")
}

func TestProtectHoldsAReplacementBeforeItBeginsAndItsAdviceCostsThatPoolOnly(t *testing.T) {
	t.Parallel()
	for owner, protect := range map[string]func(*world){
		"pool":          func(w *world) { w.patchUser(`deletionPolicy: Protect`) },
		"control plane": func(w *world) { w.changeSpec(`deletionPolicy: Protect`) },
	} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			w := replaceableDemo(t, "")
			writes := w.writes()
			protect(w)

			edit(w, "user", sized(largeSize))
			w.runFor(resync)
			w.expectUserSynced(infrav1.DeletionProtectedReason, "of this AzureManagedMachinePool to Delete", "take the change back")
			edit(w, "user", sized(smallSize))
			w.settle()
			w.Expect(writes()).To(BeEmpty())

			edit(w, "user", sized(largeSize))
			w.runFor(listPeriod)
			w.patchUser(`deletionPolicy: Delete`)
			w.settleWithNodes("user")
			w.Expect(writes()).To(Equal([]string{"PUT agentPools/" + otherUser, "DELETE agentPools/user"}))
		})
	}
}

func TestProtectHoldsAReplacementThatIsUnderWay(t *testing.T) {
	t.Parallel()
	w := replaceableDemo(t, "")
	edit(w, "user", sized(largeSize))
	w.runFor(0)
	w.patchUser(`deletionPolicy: Protect`)
	w.awaitNewNodes(4)
	w.Expect(w.sizes()).To(HaveLen(3))
	w.expectUserSynced(infrav1.DeletionProtectedReason, "deleting the pool user ")

	w.patchUser(`deletionPolicy: Delete`)
	w.settle()
	w.Expect(w.sizes()).To(Equal(map[string]any{"system": smallSize, otherUser: largeSize}))
}

func TestFIPSFollowsTheSpecInPlaceOnLinux(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.changeSpecOf(w.pool("user"), `enableFIPS: true`, "PUT agentPools/user")
	w.changeSpecOf(w.pool("user"), `enableFIPS: null`, "PUT agentPools/user")
	w.expectInAzure(w.poolID("user"), `properties: {enableFIPS: false}`)
}

func TestAFixedFieldThatDiffersFromAzureCanBeDeclaredAsAzureHasIt(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()
	w.setOnUser(`vmSize: ` + largeSize)
	w.awaitDrift()
	w.expectUserSynced(infrav1.ImmutableFieldReason, "vmSize")

	w.patchUser(`sku: ` + largeSize)
	w.settle()
	w.Expect(writes()).To(BeEmpty())
}
