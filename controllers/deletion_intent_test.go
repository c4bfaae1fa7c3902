package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

func TestAnObjectDeletedAloneIsHeldAndCanBeAppliedAgain(t *testing.T) {
	t.Parallel()
	for _, cascade := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(cascade), func(t *testing.T) {
			t.Parallel()
			m := managedDemo(t)
			writes := m.writes()
			for shown, object := range map[string]client.Object{theControlPlane: m.controlPlane(), "pool user": m.pool("user")} {
				manifest := manifestOf(object)
				m.deleteWith(cascade, object)
				m.awaitReason(shown, infrav1.DeletionHeldReason, infrav1.AbandonAnnotation)
				m.runFor(resync)
				m.Expect(get[corev1.Secret](m.world, "demo-kubeconfig")).NotTo(BeNil())

				m.change(object, func() { kube.SetAnnotation(object, infrav1.AbandonAnnotation, "true") })
				m.awaitGone(object)
				m.create(manifest)
				m.settle()
			}
			m.Expect(writes()).To(BeEmpty())
			m.deleteDemo()
			m.Expect(m.azure.ResourceIDs()).To(BeEmpty())
		})
	}
}

func TestAMachinePoolsDeletionGoesAheadWhileTheControlPlanesIsHeld(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	deletes := m.deletes()

	m.delete(m.controlPlane(), m.machinePoolOf("user"))
	m.awaitGone(m.machinePoolOf("user"))

	m.Expect(deletes()).To(Equal([]string{"DELETE agentPools/user"}))
}

func TestAControlPlaneThatItsClusterNoLongerNamesDeletesNothing(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	deletes, old, elsewhere := m.deletes(), m.controlPlane(), manifestOf(m.controlPlane())
	elsewhere.Name, elsewhere.Spec.ResourceGroupName, elsewhere.Spec.VirtualNetwork.ResourceGroup = "elsewhere", "elsewhere", "elsewhere"
	elsewhere.Spec.NodeResourceGroupName = ""
	elsewhere.Annotations = map[string]string{clusterv1.PausedAnnotation: "true"}

	m.create(elsewhere)
	edit(m.world, name, func(cluster *clusterv1.Cluster) { cluster.Spec.ControlPlaneRef.Name = "elsewhere" })
	m.delete(old)
	m.awaitReason(theControlPlane, infrav1.DeletionHeldReason, "spec.controlPlaneRef")
	m.runFor(resync)

	m.Expect(deletes()).To(BeEmpty())
}

func TestCascadeOrphanLeavesAzureAsItIs(t *testing.T) {
	t.Parallel()
	for what, pick := range map[string]func(*management) []client.Object{
		"the Cluster":       func(m *management) []client.Object { return []client.Object{m.theCluster()} },
		"a MachinePool":     func(m *management) []client.Object { return []client.Object{m.machinePoolOf("user")} },
		"the control plane": func(m *management) []client.Object { return []client.Object{m.controlPlane()} },
		"a pool":            func(m *management) []client.Object { return []client.Object{m.pool("user")} },
		"everything":        (*management).objects,
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			m := managedDemo(t)
			writes, objects := m.writes(), pick(m)

			// The garbage collector has taken its finalizer off before any of our controllers looks.
			m.deleteWith(metav1.DeletePropagationOrphan, objects...)
			m.play()
			m.restart()
			m.awaitGone(objects...)
			m.runFor(resync)

			m.Expect(writes()).To(BeEmpty())
		})
	}
}

func TestCascadeOrphanCountsBeforeTheGarbageCollectorHasLooked(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()

	w.Expect(w.client.Delete(w.ctx, w.theCluster(), client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
	w.awaitGone(w.controlPlane())

	w.Expect(writes()).To(BeEmpty())
}

func TestARestoredPoolThatTheGarbageCollectorDeletesIsKept(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	deletes, dump := m.deletes(), m.pool("user")
	m.forceOut(m.pool("user"), m.machinePoolOf("user"))

	dump.ResourceVersion, dump.UID = "", ""
	m.create(dump)
	m.play()
	m.awaitReason("pool user", infrav1.DeletionHeldReason, "outdated owner references")
	m.runFor(resync)

	m.Expect(deletes()).To(BeEmpty())
}

func TestRenamingAPoolsObjectsHandsThePoolOver(t *testing.T) {
	t.Parallel()
	addRenamed := func(m *management) {
		m.addPool(name, "workers", infrav1.NodePoolModeUser, func(pool *managedPool, _ *clusterv1.MachinePool) { pool.Spec.Name = "user" })
	}
	for what, rename := range map[string]func(*management){
		"the new ones first": func(m *management) {
			addRenamed(m)
			m.awaitReason("pool workers", infrav1.DuplicatePoolReason, "hand the pool over")
			m.delete(m.machinePoolOf("user"))
		},
		"the old ones deleted a moment earlier": func(m *management) {
			m.delete(m.machinePoolOf("user"))
			m.runFor(poll / 2)
			addRenamed(m)
		},
		"only the AzureManagedMachinePool": func(m *management) {
			renamed := manifestOf(m.pool("user"))
			renamed.Name, renamed.Spec.Taints = "workers", nil
			m.repoint("user", "workers")
			m.create(renamed)
			m.awaitReason("pool user", infrav1.NotReferencedReason, "handed over")
			m.delete(m.pool("user"))
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			m := managedDemo(t)
			m.changeSpecOf(m.pool("user"), `taints: [{key: old, value: x, effect: NoSchedule}]`, "PUT agentPools/user")
			deletes, old, machines := m.deletes(), m.pool("user"), m.pool("user").Spec.ProviderIDList

			rename(m)
			m.awaitGone(old)
			m.settle()

			m.Expect(deletes()).To(BeEmpty())
			m.Expect(m.pool("workers").Spec.ProviderIDList).To(Equal(machines))
			m.Expect(m.inAzure(m.poolID("user"), "properties.nodeTaints")).To(BeNil(), "the taint was dropped together with the rename")
			m.Expect(m.events).To(haveEvent("HandedOver", "workers"))
		})
	}
}

// pointAtBigger points the MachinePool user at a new object of another VM size, whose Nodes are not Ready.
func (m *management) pointAtBigger() {
	m.t.Helper()
	bigger := manifestOf(m.pool("user"))
	bigger.Name, bigger.Spec.Name, bigger.Spec.SKU = "big", "big", "Standard_D4s_v3"
	m.setNodesReady("big", false)
	m.create(bigger)
	m.repoint("user", "big")
	m.until(resync, func() bool { return len(m.machinePoolOf("user").Status.NodeRefs) == 4 })
}

func TestARepointedMachinePoolKeepsItsNodesUntilTheOldPoolIsDeleted(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	deletes, old := m.deletes(), m.pool("user")

	m.pointAtBigger()
	m.scaleTo("user", 3)
	m.delete(old)
	m.runFor(resync)
	m.Expect(m.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.ReplacingReason, "Ready"))
	m.Expect(m.inAzure(m.poolID("user"), "properties.count")).To(BeEquivalentTo(2))
	m.Expect(deletes()).To(BeEmpty())

	m.setNodesReady("big", true)
	m.awaitGone(old)
	m.until(resync, func() bool { return len(m.machinePoolOf("user").Status.NodeRefs) == 3 })
	m.Expect(deletes()).To(Equal([]string{"DELETE agentPools/user"}))
}

func TestARepointedMachinePoolKeepsItsNodesWhateverBecomesOfTheOldObject(t *testing.T) {
	t.Parallel()
	for what, next := range map[string]func(*management){
		"it is named again": func(m *management) { m.repoint("user", "user") },
		"it is let go":      func(m *management) { m.deleteWith(metav1.DeletePropagationOrphan, m.pool("user")) },
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			m := managedDemo(t)
			deletes := m.deletes()
			m.pointAtBigger()
			m.runFor(0)

			next(m)
			m.runFor(2 * resync)

			m.Expect(m.machinePoolOf("user").Status.NodeRefs).To(HaveLen(4))
			m.Expect(deletes()).To(BeEmpty())
		})
	}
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
	m.Expect(lastapplied.Text(m.theCluster())).To(BeEmpty())
	m.deleteDemo()
	m.Expect(m.azure.ResourceIDs()).To(ConsistOf(m.groupID("networks"), network))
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
	m.create(ownedBy(m.copyAs(pool), restored, kube.MachinePoolKind, name))
	m.reconcileAll()
	m.awaitReason("pool user", infrav1.DeletionHeldReason, "outdated owner references")

	mark[managedPool](m.world, "user", infrav1.AbandonAnnotation, "true")
	m.awaitGone(machinePool, pool)
	m.create(m.copyAs(machinePool), m.copyAs(pool))
	m.settle()
	m.Expect(deletes()).To(BeEmpty())
}
