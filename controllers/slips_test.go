package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// These tests combine two slips, or a slip and a read that lags.

func clusterSeemsAbsentOnce() azuresim.Fault {
	return azuresim.Fault{Method: http.MethodGet, URLRegexp: `/managedClusters/demo\?`, Status: http.StatusNotFound, Code: "ResourceNotFound", Times: 1}
}

// takeUpUnmarked adds the pool "gpu", which exists in Azure as declared and has no mark.
func (m *management) takeUpUnmarked() {
	m.t.Helper()
	m.plantPool("gpu", "Standard_D2s_v3", 2, nil)
	m.restart()
	m.addPool(name, "gpu", infrav1.NodePoolModeUser)
	m.settle()
}

func TestRenamingOnlyTheOwnerDeletesNothing(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	deletes := m.deletes()

	machinePool := manifestOf(m.machinePoolOf("user"))
	machinePool.Name = "workers"
	m.create(machinePool)
	m.delete(m.machinePoolOf("user"))
	m.awaitReason("pool user", infrav1.DeletionHeldReason, "workers")

	cluster := manifestOf(m.theCluster())
	cluster.Name = "renamed"
	m.create(cluster)
	m.delete(m.theCluster())
	m.awaitReason(theControlPlane, infrav1.DeletionHeldReason, "renamed")
	m.runFor(resync)

	m.Expect(deletes()).To(BeEmpty())
}

func TestAbandoningARepointedMachinePoolKeepsBothItsPools(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	deletes := m.deletes()
	m.pointAtBigger()

	mark[clusterv1.MachinePool](m.world, "user", infrav1.AbandonAnnotation, "true")
	m.delete(m.machinePoolOf("user"))
	m.awaitGone(m.pool("user"), m.pool("big"))

	m.Expect(deletes()).To(BeEmpty())
}

func TestAnEarlierExportDropsNoProviderID(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	export := m.pool("user")
	m.scaleTo("user", 4)
	m.settle()

	m.replace(export)

	m.Expect(m.pool("user").Spec.ProviderIDList).To(HaveLen(4))
}

func TestAPoolMadeInThePlaceOfAnUnmarkedOneIsNotOurs(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	m.takeUpUnmarked()
	m.azure.Remove(m.poolID("gpu"))
	m.plantPool("gpu", "Standard_D8s_v3", 8, nil)
	writes := m.writes()

	m.awaitReason("pool gpu", infrav1.NotAdoptedReason)

	m.Expect(writes()).To(BeEmpty())
}

func TestAClusterThatSeemsAbsentOnceCausesNoWriteToAnUnmarkedPool(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	m.takeUpUnmarked()
	writes := m.writes()

	m.restart()
	m.azure.AddFault(clusterSeemsAbsentOnce())
	m.reconcile(work{&machinePoolReconciler{m.manager}, "gpu"})
	m.resettle()

	m.Expect(writes()).To(BeEmpty())
}

func TestAnAdoptedClusterKeepsWhatServesItAndNothingElse(t *testing.T) {
	t.Parallel()
	m := newManagement(t)
	m.plantAKS(m.clusterID(), nil)
	m.plantFleet("hub", "fleet")
	m.addSmallDemo(withSpec(m.world, `fleetsMember: {managerName: fleet, managerResourceGroup: hub}`))
	mark[controlPlane](m.world, name, infrav1.AdoptAnnotation, "true")
	m.settle()
	m.plantPool("extra", "Standard_D2s_v3", 2, nil)
	m.restart()
	m.addPool(name, "extra", infrav1.NodePoolModeUser, withPoolSpec(m.world, `deletionPolicy: Delete`))
	m.settle()
	deletes := m.deletes()

	m.delete(m.theCluster())
	m.until(resync, func() bool { return deleting(m.controlPlane()) })
	m.restart()
	m.azure.AddFault(clusterSeemsAbsentOnce())
	m.awaitGone(m.theCluster())

	m.Expect(deletes()).To(Equal([]string{"DELETE agentPools/extra", "DELETE subnets/demo", "DELETE virtualNetworks/demo"}))
}

func TestAStoppedPoolIsHandedOverToo(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	m.setInAzure(m.poolID("user"), "properties.powerState.code", "Stopped")
	m.runFor(resync)
	deletes, old := m.deletes(), m.pool("user")

	m.delete(m.machinePoolOf("user"))
	m.runFor(poll / 2)
	m.addPool(name, "workers", infrav1.NodePoolModeUser, withPoolSpec(m.world, `name: user`))
	m.awaitGone(old)

	m.Expect(deletes()).To(BeEmpty())
}

func TestAControlPlaneThatIsAppliedAgainGetsTheRecordOfTheOld(t *testing.T) {
	t.Parallel()
	m := newManagement(t)
	network := m.plantNetwork("networks")
	m.addDemo(withSpec(m.world, `additionalTags: {temporary: x}, virtualNetwork: {name: theirs, resourceGroup: networks}`))
	m.settle()
	manifest := manifestOf(m.controlPlane())
	manifest.Spec.AdditionalTags = nil

	mark[controlPlane](m.world, name, infrav1.AbandonAnnotation, "true")
	m.delete(m.controlPlane())
	m.awaitGone(manifest)
	m.create(manifest)
	m.settle()

	m.Expect(m.inAzure(m.clusterID(), "tags")).NotTo(HaveKey("temporary"))
	m.Expect(lastApplied(m.theCluster())).To(BeEmpty())
	m.deleteDemo()
	m.Expect(m.azure.ResourceIDs()).To(ConsistOf(m.groupID("networks"), network))
}

func TestACopiedListOfProviderIDsDoesNotStick(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	machinePool, pool := manifestOf(m.machinePoolOf("user")), manifestOf(m.pool("user"))
	machinePool.Name, machinePool.Spec.Template.Spec.InfrastructureRef.Name, pool.Name, pool.Spec.Name = "copy", "copy", "copy", "copy"
	pool.Spec.ProviderIDList = m.pool("user").Spec.ProviderIDList
	m.azure.AddFault(azuresim.Fault{URLRegexp: `/aks-copy-.*/virtualMachines\?`, Status: http.StatusInternalServerError, Times: 1})

	m.create(machinePool, pool)
	m.settle()

	m.Expect(m.pool("copy").Spec.ProviderIDList).To(And(HaveLen(2), HaveEach(ContainSubstring("aks-copy-"))))
}

func TestARestoreWithOutdatedOwnerReferencesDeletesNothing(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	deletes, machinePool, pool := m.deletes(), m.machinePoolOf("user"), m.pool("user")
	m.forceOut(m.pool("user"), m.machinePoolOf("user"))

	restored := m.copyAs(machinePool)
	earlier := m.theCluster()
	earlier.UID = "an-earlier-uid"
	m.create(ownedBy(restored, earlier, clusterv1.ClusterKind, name))
	m.create(ownedBy(m.copyAs(pool), restored, machinePoolKind, name))
	m.reconcileAll()
	m.awaitReason("pool user", infrav1.DeletionHeldReason, "outdated owner references")

	mark[managedPool](m.world, "user", infrav1.AbandonAnnotation, "true")
	m.awaitGone(machinePool, pool)
	m.create(m.copyAs(machinePool), m.copyAs(pool))
	m.settle()
	m.Expect(deletes()).To(BeEmpty())
}

func TestAbandoningOnlyAProtectedPoolDoesNotLetItsClusterBeDeleted(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	protectThePool(m)
	deletes := m.deletes()

	m.delete(m.theCluster(), m.controlPlane())
	mark[managedPool](m.world, "user", infrav1.AbandonAnnotation, "true")
	mark[clusterv1.MachinePool](m.world, "user", infrav1.AbandonAnnotation, "true")
	m.runFor(resync)

	m.Expect(m.allConditions()).To(HaveEach(haveCondition(infrav1.SyncedCondition, infrav1.DeletionProtectedReason, "on the Cluster")))
	m.Expect(deletes()).To(BeEmpty())
}

func TestReplacingAClusterKeepsItsHoldAndItsFinalizer(t *testing.T) {
	t.Parallel()
	needRealAPIServer(t)
	m := managedDemo(t)
	held := m.theCluster()
	m.Expect(patchIfChanged(m.ctx, m.client, held, func() {
		setAnnotation(held, infrav1.HoldUntilAnnotation, "2100-01-01T00:00:00Z")
	}, client.FieldOwner("kubectl-annotate"))).To(Succeed())

	manifest := manifestOf(held)
	manifest.Finalizers = nil
	m.replace(manifest)

	m.Expect(m.theCluster().ObjectMeta).To(And(
		HaveField("Annotations", HaveKey(infrav1.HoldUntilAnnotation)), HaveField("Finalizers", ConsistOf(clusterv1.ClusterFinalizer))))
}
