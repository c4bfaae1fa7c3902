package controllers

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// management is a world in which the garbage collector runs, and Cluster API also adopts objects and deletes Nodes.
// Whenever time passes, it fails the test if Cluster API deletes the Node of a machine that still runs.
type management struct {
	*world
	// notReady names the pools whose Nodes join but are not Ready.
	notReady map[string]bool
	// played is the count of changes after which Cluster API and the garbage collector last had nothing to do.
	played int
	// shown holds what each MachinePool's status was last given, since the cache keeps only a part of it.
	shown map[types.UID]string
}

func newManagement(t testing.TB) *management {
	t.Helper()
	return &management{world: newWorld(t), notReady: map[string]bool{}, shown: map[types.UID]string{}}
}

// managedDemo starts a management cluster in which the usual cluster is up and has its Nodes.
func managedDemo(t testing.TB, changes ...func(*controlPlane)) *management {
	t.Helper()
	m := newManagement(t)
	m.addDemo(changes...)
	m.settle()
	return m
}

func (m *management) runFor(duration time.Duration) {
	m.t.Helper()
	m.run(duration, func() bool { m.play(); return false })
}

func (m *management) until(limit time.Duration, done func() bool) {
	m.t.Helper()
	m.world.until(limit, func() bool { m.play(); return done() })
}

func (m *management) settle() {
	m.t.Helper()
	m.runFor(0)
	m.until(resync, m.settled)
	m.runFor(0)
}

func (m *management) exists(object client.Object) bool {
	return m.client.Get(m.ctx, client.ObjectKeyFromObject(object), kube.EmptyLike(object)) == nil
}

func (m *management) awaitGone(objects ...client.Object) {
	m.t.Helper()
	m.until(3*resync, func() bool { return !slices.ContainsFunc(objects, m.exists) })
}

// deleteWith deletes as kubectl delete --cascade does.
func (m *management) deleteWith(cascade metav1.DeletionPropagation, objects ...client.Object) {
	m.t.Helper()
	for _, object := range objects {
		m.Expect(client.IgnoreNotFound(m.client.Delete(m.ctx, object, client.PropagationPolicy(cascade)))).To(Succeed())
	}
}

// objects lists those of Cluster API's kinds and ours, owners first.
func (m *management) objects() []client.Object {
	return slices.Concat(
		asObjects(list[clusterv1.Cluster](m.world)), asObjects(list[controlPlane](m.world)), asObjects(list[infrav1.AzureManagedCluster](m.world)),
		asObjects(list[clusterv1.MachinePool](m.world)), asObjects(list[managedPool](m.world)))
}

func asObjects[P client.Object](typed []P) []client.Object {
	objects := make([]client.Object, len(typed))
	for i := range typed {
		objects[i] = typed[i]
	}
	return objects
}

func (m *management) play() {
	for round := 0; m.played != m.changes; round++ {
		m.Expect(round).To(BeNumerically("<", 50), "Cluster API and the garbage collector never come to rest")
		m.played = m.changes
		m.collectGarbage()
		m.setOwners()
		m.playClusterAPI()
		for _, machinePool := range list[clusterv1.MachinePool](m.world) {
			m.followMachines(machinePool)
		}
	}
}

func (m *management) change(object client.Object, change func()) {
	m.t.Helper()
	if m.client.Get(m.ctx, client.ObjectKeyFromObject(object), object) == nil {
		before := kube.Copy(object)
		if change(); !kube.Same(before, object) {
			m.Expect(m.client.Patch(m.ctx, object, client.MergeFrom(before))).To(Succeed())
		}
	}
}

func (m *management) collectGarbage() {
	objects := slices.Concat(m.objects(), asObjects(list[corev1.Secret](m.world)))
	alive := map[types.UID]bool{}
	for _, object := range objects {
		alive[object.GetUID()] = true
	}
	for _, object := range objects {
		owners := object.GetOwnerReferences()
		if len(owners) > 0 && !kube.Deleting(object) && !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return alive[owner.UID] }) {
			m.deleteWith(metav1.DeletePropagationBackground, object)
		}
		if kube.Deleting(object) {
			m.cascadeFrom(object, objects)
		}
	}
}

// cascadeFrom does the work that the finalizer of an orphaning or a foreground deletion stands for.
func (m *management) cascadeFrom(owner client.Object, objects []client.Object) {
	isOwner := func(reference metav1.OwnerReference) bool { return reference.UID == owner.GetUID() }
	dependents := slices.DeleteFunc(slices.Clone(objects), func(object client.Object) bool { return !slices.ContainsFunc(object.GetOwnerReferences(), isOwner) })
	done := ""
	switch finalizers := owner.GetFinalizers(); {
	case slices.Contains(finalizers, metav1.FinalizerOrphanDependents):
		for _, dependent := range dependents {
			m.change(dependent, func() { dependent.SetOwnerReferences(slices.DeleteFunc(dependent.GetOwnerReferences(), isOwner)) })
		}
		done = metav1.FinalizerOrphanDependents
	case slices.Contains(finalizers, metav1.FinalizerDeleteDependents):
		m.deleteWith(metav1.DeletePropagationBackground, slices.DeleteFunc(slices.Clone(dependents), func(object client.Object) bool { return kube.Deleting(object) })...)
		if len(dependents) == 0 {
			done = metav1.FinalizerDeleteDependents
		}
	}
	m.change(owner, func() {
		owner.SetFinalizers(slices.DeleteFunc(owner.GetFinalizers(), func(finalizer string) bool { return finalizer == done }))
	})
}

// setOwners makes each Cluster and MachinePool the owner of what it names, unless that has another controller.
func (m *management) setOwners() {
	own := func(object, owner client.Object, kind, cluster string) {
		m.change(object, func() {
			if controller := metav1.GetControllerOf(object); controller == nil || controller.Name == owner.GetName() {
				ownedBy(object, owner, kind, cluster)
			}
		})
	}
	for _, cluster := range list[clusterv1.Cluster](m.world) {
		own(&controlPlane{ObjectMeta: m.meta(cluster.Spec.ControlPlaneRef.Name)}, cluster, clusterv1.ClusterKind, cluster.Name)
		own(&infrav1.AzureManagedCluster{ObjectMeta: m.meta(cluster.Spec.InfrastructureRef.Name)}, cluster, clusterv1.ClusterKind, cluster.Name)
	}
	for _, machinePool := range list[clusterv1.MachinePool](m.world) {
		if !kube.Deleting(machinePool) {
			own(&managedPool{ObjectMeta: m.meta(machinePool.Spec.Template.Spec.InfrastructureRef.Name)}, machinePool, kube.MachinePoolKind, machinePool.Spec.ClusterName)
		}
	}
}

// followMachines gives a MachinePool a Node for each provider ID of its pool, and deletes its other Nodes.
func (m *management) followMachines(machinePool *clusterv1.MachinePool) {
	pool := m.pool(machinePool.Spec.Template.Spec.InfrastructureRef.Name)
	if kube.Deleting(machinePool) || pool == nil || kube.Deleting(pool) || !pool.Status.Ready || !metav1.IsControlledBy(pool, machinePool) {
		return
	}
	listed := map[string]bool{}
	for _, id := range pool.Spec.ProviderIDList {
		listed[nodeNameOf(id)] = true
	}
	for _, node := range machinePool.Status.NodeRefs {
		if !listed[node.Name] && m.machineRuns(node.Name) {
			m.t.Fatalf("Cluster API deletes the Node %s, whose machine still runs\n%s", node.Name, m.describe())
		}
	}
	var nodes []corev1.ObjectReference
	var ready int32
	for _, node := range slices.Sorted(maps.Keys(listed)) {
		if nodes = append(nodes, corev1.ObjectReference{Name: node}); !m.notReady[strings.Split(node, "-")[1]] {
			ready++
		}
	}
	status, err := json.Marshal(map[string]any{"status": map[string]any{
		"nodeRefs": nodes, "replicas": len(nodes), "deprecated": map[string]any{"v1beta1": map[string]any{"readyReplicas": ready, "availableReplicas": ready}},
	}})
	if m.Expect(err).NotTo(HaveOccurred()); m.shown[machinePool.UID] != string(status) {
		m.shown[machinePool.UID] = string(status)
		// The cache shows no provider IDs, so the patch is written out.
		spec, err := json.Marshal(map[string]any{"spec": map[string]any{"providerIDList": pool.Spec.ProviderIDList}})
		m.Expect(err).NotTo(HaveOccurred())
		m.Expect(m.client.Patch(m.ctx, machinePool, client.RawPatch(types.MergePatchType, spec))).To(Succeed())
		m.Expect(m.client.Status().Patch(m.ctx, machinePool, client.RawPatch(types.MergePatchType, status))).To(Succeed())
	}
}

func (m *management) setNodesReady(pool string, ready bool) {
	m.notReady[pool], m.played = !ready, -1
}

// nodeNameOf is the name of a machine's scale set, followed by its instance number as six digits in base 36.
// A machine without a scale set gives its Node its own name.
func nodeNameOf(providerID string) string {
	if !strings.Contains(providerID, "/virtualMachineScaleSets/") {
		return path.Base(providerID)
	}
	instance, _ := strconv.ParseInt(path.Base(providerID), 10, 32)
	return path.Base(path.Dir(path.Dir(providerID))) + fmt.Sprintf("%06s", strconv.FormatInt(instance, 36))
}

// machineRuns looks for a Node's machine in the node resource groups.
func (m *management) machineRuns(node string) bool {
	const digits = 6
	instance, _ := strconv.ParseInt(node[len(node)-digits:], 36, 32)
	return slices.ContainsFunc(m.azure.ResourceIDs(), func(group string) bool {
		_, exists := m.azure.Resource(fmt.Sprintf("%s/providers/Microsoft.Compute/virtualMachineScaleSets/%s/virtualMachines/%d", group, node[:len(node)-digits], instance))
		return exists
	})
}

// manifestOf returns an object as its author wrote it, without what controllers and the API server have added.
func manifestOf[P client.Object](stored P) P {
	object := kube.Copy(stored)
	meta := metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}
	switch object := object.(type) {
	case *controlPlane:
		object.ObjectMeta, object.Spec.ControlPlaneEndpoint, object.Status = meta, infrav1.APIEndpoint{}, infrav1.AzureManagedControlPlaneStatus{}
	case *managedPool:
		object.ObjectMeta, object.Spec.ProviderIDList, object.Status = meta, nil, infrav1.AzureManagedMachinePoolStatus{}
	case *infrav1.AzureManagedCluster:
		*object = infrav1.AzureManagedCluster{ObjectMeta: meta}
	case *clusterv1.Cluster:
		// Cluster API's own admission and first reconcile add this finalizer, and the label below.
		meta.Finalizers = []string{clusterv1.ClusterFinalizer}
		object.ObjectMeta, object.Status = meta, clusterv1.ClusterStatus{}
	case *clusterv1.MachinePool:
		meta.Finalizers, meta.Labels = []string{clusterv1.MachinePoolFinalizer}, map[string]string{clusterv1.ClusterNameLabel: object.Spec.ClusterName}
		object.ObjectMeta, object.Status = meta, clusterv1.MachinePoolStatus{}
	}
	return object.(P)
}

// replace sends a manifest in place of the stored object, as kubectl replace does.
func (m *management) replace(manifest client.Object) {
	m.t.Helper()
	stored, sent := kube.EmptyLike(manifest), kube.Copy(manifest)
	m.Expect(m.client.Get(m.ctx, client.ObjectKeyFromObject(manifest), stored)).To(Succeed())
	sent.SetResourceVersion(stored.GetResourceVersion())
	m.Expect(m.client.Update(m.ctx, sent)).To(Succeed())
}

func (m *management) repoint(machinePool, pool string) {
	m.t.Helper()
	edit(m.world, machinePool, func(mp *clusterv1.MachinePool) { mp.Spec.Template.Spec.InfrastructureRef.Name = pool })
}

func (m *management) syncedOf(object string) infrav1.Condition {
	return kube.FindCondition(m.allConditions()[object], infrav1.SyncedCondition)
}

// awaitReason takes an object as allConditions names it, such as "pool user".
func (m *management) awaitReason(object, reason string, texts ...string) {
	m.t.Helper()
	m.until(2*resync, func() bool {
		shown, _ := haveCondition(infrav1.SyncedCondition, reason, texts...).Match(m.allConditions()[object])
		return shown
	})
}

// deletes returns a function that lists Azure's DELETEs from now on.
func (m *management) deletes() func() []string {
	writes := m.writes()
	return func() []string {
		return slices.DeleteFunc(writes(), func(write string) bool { return !strings.HasPrefix(write, "DELETE") })
	}
}
