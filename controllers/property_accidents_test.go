//go:build !race

package controllers

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

var accidentSeeds = flag.String("accidents.seeds", "1-8", "the range of seeds for the property test of operators' accidents")

// TestPropertyNoAccidentDestroysAnything plays every accident once, in an order and with pauses that the seed decides.
// To hunt for faults, give it other seeds: -accidents.seeds=100-300.
func TestPropertyNoAccidentDestroysAnything(t *testing.T) {
	t.Parallel()
	needRealAPIServer(t)
	var first, last uint64
	NewWithT(t).Expect(fmt.Sscanf(*accidentSeeds, "%d-%d", &first, &last)).To(Equal(2))
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			o := newOperator(t, seed)
			accidents := map[string]func(){
				"replace": o.replaceOne, "replace with an export": o.replaceWithExport, "forced replace": o.forceReplaceOne, "delete with a cascade mode": o.deleteWithCascade,
				"rename": o.rename, "repoint": o.repointOne, "copy": o.copyPool, "restore": o.restore, "strip annotations": o.stripAnnotations,
				"collide with a pool": o.collideWithPool, "collide with a cluster": o.collideWithCluster, "edit outside": o.editOutside,
			}
			order := slices.Sorted(maps.Keys(accidents))
			o.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			defer func() {
				if t.Failed() {
					t.Log("The failed accident, and those that were to follow:", order)
				}
			}()
			for ; len(order) > 0; order = order[1:] {
				accidents[order[0]]()
				o.pause()
			}

			o.recover()
			o.oracle.expectAllDeclared()
			o.oracle.intendAll()
			o.delete(o.theCluster())
			o.wait(3*resync, func() bool { return len(o.objects()) == 0 })
			o.oracle.expectOnlyForeignLeft()
		})
	}
}

// operator keeps manifests, as in Git, and has accidents with them.
type operator struct {
	*management
	random *rand.Rand
	oracle *oracle
	// git holds the manifests, owners first. The last two are the User pool's.
	git   []client.Object
	names int
}

func newOperator(t *testing.T, seed uint64) *operator {
	t.Helper()
	o := &operator{management: managedDemo(t), random: rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // It must repeat.
	o.logUpTo(0)
	o.oracle = newOracle(o.world)
	for _, object := range []client.Object{
		o.theCluster(), o.controlPlane(), get[infrav1.AzureManagedCluster](o.world, name),
		o.machinePoolOf("system"), o.pool("system"), o.machinePoolOf("user"), o.pool("user"),
	} {
		o.git = append(o.git, manifestOf(object))
	}
	return o
}

func pick[T any](o *operator, choices ...T) T { return choices[o.random.IntN(len(choices))] }

func (o *operator) userPool() (*clusterv1.MachinePool, *managedPool) {
	return o.git[len(o.git)-2].(*clusterv1.MachinePool), o.git[len(o.git)-1].(*managedPool)
}

func (o *operator) newName() string {
	o.names++
	return fmt.Sprint("n", o.names)
}

// wait has the oracle look after every reconcile.
func (o *operator) wait(limit time.Duration, done func() bool) {
	o.t.Helper()
	o.until(limit, func() bool { o.oracle.check(); return done() })
}

func (o *operator) pause() {
	o.t.Helper()
	if o.random.IntN(4) == 0 {
		o.restart()
	}
	if duration := pick(o, -1, 0, poll, 5*poll); duration >= 0 {
		o.run(duration, func() bool { o.play(); o.oracle.check(); return false })
	}
}

// recover does what GitOps and the messages would have an operator do, until all that is in Git is Ready.
func (o *operator) recover() {
	o.t.Helper()
	o.wait(3*resync, func() bool {
		settled := true
		for _, manifest := range o.git {
			stored := kube.EmptyLike(manifest)
			if err := o.client.Get(o.ctx, client.ObjectKeyFromObject(manifest), stored); err != nil {
				o.create(kube.Copy(manifest))
				settled = false
			} else if kube.Deleting(stored) {
				settled = false
				o.letGoIfHeld(stored)
			}
		}
		return settled && o.upToDate()
	})
}

func (o *operator) upToDate() bool {
	for _, pool := range list[managedPool](o.world) {
		if pool.Status.ObservedGeneration != pool.Generation {
			return false
		}
	}
	return o.settled()
}

func (o *operator) letGoIfHeld(object client.Object) {
	shown := map[string]string{"*v1beta1.AzureManagedControlPlane": "control plane ", "*v1beta1.AzureManagedMachinePool": "pool "}[fmt.Sprintf("%T", object)]
	if o.syncedOf(shown+object.GetName()).Reason == infrav1.DeletionHeldReason {
		o.change(object, func() { kube.SetAnnotation(object, infrav1.AbandonAnnotation, "true") })
	}
}

func (o *operator) ourKinds() client.Object {
	_, pool := o.userPool()
	return pick(o, o.git[1], o.git[4], client.Object(pool))
}

func (o *operator) anyCascade() metav1.DeletionPropagation {
	return pick(o, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan)
}

// replaceOne adds a tag or a label, and takes it out again, each with kubectl replace.
// A control plane may change its tier too, since a tag alone does not send the whole cluster.
func (o *operator) replaceOne() {
	o.recover()
	manifest := o.ourKinds()
	for _, entries := range []map[string]string{{"temporary": "x"}, nil} {
		declareTemporary(manifest, entries)
		if cp, ok := manifest.(*controlPlane); ok {
			cp.Spec.SKU = &infrav1.AKSSku{Tier: pick(o, infrav1.SKUTierFree, infrav1.SKUTierStandard)}
		}
		o.replace(manifest)
		o.pause()
	}
	o.recover()
}

// forceReplaceOne drops a tag or a label with a forced replace. It leaves it to the next recovery to apply the object again.
func (o *operator) forceReplaceOne() {
	o.recover()
	manifest := o.ourKinds()
	declareTemporary(manifest, map[string]string{"temporary": "x"})
	o.replace(manifest)
	o.recover()
	declareTemporary(manifest, nil)
	o.deleteWith(o.anyCascade(), kube.Copy(manifest))
}

func declareTemporary(manifest client.Object, entries map[string]string) {
	switch manifest := manifest.(type) {
	case *controlPlane:
		manifest.Spec.AdditionalTags = entries
	case *managedPool:
		manifest.Spec.NodeLabels = entries
	}
}

// replaceWithExport puts back an export that was made before the pool grew.
func (o *operator) replaceWithExport() {
	o.recover()
	machinePool, pool := o.userPool()
	export := o.pool(pool.Name)
	machinePool.Spec.Replicas = new(*machinePool.Spec.Replicas + 1)
	o.scaleTo(machinePool.Name, *machinePool.Spec.Replicas)
	o.reconcile(work{o.manager.pools, pool.Name})
	o.recover()
	o.replace(export)
}

func (o *operator) deleteWithCascade() {
	o.recover()
	machinePool, pool := o.userPool()
	if o.random.IntN(2) == 0 {
		o.deleteWith(metav1.DeletePropagationOrphan, o.theCluster())
		o.wait(resync, func() bool { return len(o.objects()) == 0 })
		return
	}
	cascade := o.anyCascade()
	if cascade != metav1.DeletePropagationOrphan {
		defer o.oracle.intend(pool.Spec.Name)()
	}
	o.deleteWith(cascade, kube.Copy(machinePool))
	o.wait(resync, func() bool { return !o.exists(machinePool) && !o.exists(pool) })
}

func (o *operator) rename() {
	o.recover()
	machinePool, pool := o.userPool()
	old, oldPool := machinePool.DeepCopy(), pool.DeepCopy()
	machinePool.Name = o.newName()
	pool.Name, machinePool.Spec.Template.Spec.InfrastructureRef.Name = machinePool.Name, machinePool.Name
	apply, prune := func() { o.create(machinePool.DeepCopy(), pool.DeepCopy()) }, func() { o.delete(old) }
	if o.random.IntN(2) == 0 {
		apply()
		o.pause()
		prune()
	} else {
		prune()
		o.runFor(0)
		apply()
	}
	o.wait(resync, func() bool { return !o.exists(oldPool) })
}

// repointOne moves the MachinePool to a new object for the same pool or for another, and then prunes the old one.
func (o *operator) repointOne() {
	o.recover()
	machinePool, pool := o.userPool()
	old := pool.DeepCopy()
	pool.Name = o.newName()
	if o.random.IntN(2) == 0 {
		pool.Spec.Name = pool.Name
	}
	machinePool.Spec.Template.Spec.InfrastructureRef.Name = pool.Name
	o.repoint(machinePool.Name, pool.Name)
	o.pause()
	o.create(pool.DeepCopy())
	o.pause()
	if pool.Spec.Name != old.Spec.Name {
		defer o.oracle.intend(old.Spec.Name)()
	}
	o.delete(old)
	o.wait(2*resync, func() bool { return !o.exists(old) })
}

// copyPool copies the User pool's objects, records and all, under a new name for the same pool. It then deletes the copy.
func (o *operator) copyPool() {
	o.recover()
	machinePool, pool := o.userPool()
	copied, copiedPool := o.copyAs(o.machinePoolOf(machinePool.Name)).(*clusterv1.MachinePool), o.copyAs(o.pool(pool.Name))
	copied.Name = o.newName()
	copied.Spec.Template.Spec.InfrastructureRef.Name, copied.Spec.Replicas = copied.Name, new(int32(7))
	copiedPool.SetName(copied.Name)
	o.createThenDelete(copied, copiedPool)
}

// createThenDelete is for objects that were a mistake. The first is the owner of the rest.
func (o *operator) createThenDelete(objects ...client.Object) {
	o.create(objects...)
	o.pause()
	o.deleteWith(pick(o, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground), objects[0])
	o.wait(resync, func() bool { return !slices.ContainsFunc(objects, o.exists) })
}

// restore loses every object, and creates them again in any order from a backup, which may keep the old owner references.
func (o *operator) restore() {
	o.recover()
	backup, withOwners := o.objects(), o.random.IntN(2) == 0
	for _, object := range backup {
		o.forceOut(kube.Copy(object))
	}
	o.restart()
	o.random.Shuffle(len(backup), func(i, j int) { backup[i], backup[j] = backup[j], backup[i] })
	for _, object := range backup {
		restored := o.copyAs(object)
		if withOwners {
			restored.SetOwnerReferences(object.GetOwnerReferences())
		}
		o.create(restored)
		o.runFor(0)
	}
}

func (o *operator) stripAnnotations() {
	for _, object := range o.objects() {
		// An object that is on its way out has been told how to go.
		if !kube.Deleting(object) {
			o.change(object, func() { object.SetAnnotations(nil) })
		}
	}
}

func (o *operator) collideWithPool() {
	o.recover()
	theirs := o.newName()
	o.plantPool(theirs, "Standard_D2s_v3", 8, nil)
	o.oracle.addForeign(o.poolID(theirs))
	machinePool, pool := o.userPool()
	machinePool, pool = machinePool.DeepCopy(), pool.DeepCopy()
	machinePool.Name, machinePool.Spec.Template.Spec.InfrastructureRef.Name, pool.Name, pool.Spec.Name = theirs, theirs, theirs, theirs
	o.createThenDelete(machinePool, pool)
}

func (o *operator) collideWithCluster() {
	theirs := o.newName()
	id := o.groupID(name) + "/providers/Microsoft.ContainerService/managedClusters/" + theirs
	o.plantAKS(id, nil)
	o.oracle.addForeign(id)
	o.addCluster(theirs, withDeletionPolicy(infrav1.DeletionPolicyDelete), func(cp *controlPlane) { cp.Spec.ResourceGroupName = name })
	o.addPool(theirs, theirs, infrav1.NodePoolModeSystem, func(pool *managedPool, mp *clusterv1.MachinePool) {
		pool.Spec.Name, mp.Spec.Replicas = "system", new(int32(1))
	})
	o.pause()
	cluster := get[clusterv1.Cluster](o.world, theirs)
	o.delete(cluster)
	o.wait(resync, func() bool { return !o.exists(cluster) })
}

func (o *operator) editOutside() {
	o.recover()
	_, pool := o.userPool()
	switch o.random.IntN(3) {
	case 0:
		o.setInAzure(o.poolID(pool.Spec.Name), "properties.count", 5)
	case 1:
		o.setInAzure(o.poolID(pool.Spec.Name), "properties.tags", map[string]any{})
	default:
		o.setInAzure(o.clusterID(), "tags", map[string]any{})
	}
	o.oracle.allowForOutsideEdit()
	end := o.clock.Now().Add(noticeWithin)
	o.wait(resync+noticeWithin, func() bool { return !o.clock.Now().Before(end) })
}
