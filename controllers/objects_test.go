package controllers

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	// name is that of the usual Cluster, its control plane, and all that Azure names after them.
	name         = "demo"
	startVersion = "v1.33.2"
	identityName = "identity"
	secretName   = "identity-secret"
	tenantID     = "11111111-1111-1111-1111-111111111111"
	clientID     = "22222222-2222-2222-2222-222222222222"
	clientSecret = "the-right-client-secret"
)

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: name}
}

func (w *world) create(objects ...client.Object) {
	w.t.Helper()
	for _, object := range objects {
		w.Expect(w.client.Create(w.ctx, object)).To(Succeed())
	}
}

func (w *world) delete(objects ...client.Object) {
	w.t.Helper()
	for _, object := range objects {
		w.Expect(w.client.Delete(w.ctx, object)).To(Succeed())
	}
}

type objectPointer[T any] interface {
	*T
	client.Object
}

// get returns an object of the world's namespace, or nil.
func get[T any, P objectPointer[T]](w *world, name string) P {
	w.t.Helper()
	object, err := kube.Find[T, P](w.ctx, w.client, w.namespace, name)
	w.Expect(err).NotTo(HaveOccurred())
	return object
}

// list returns the world's objects of a kind, by name.
func list[T any, P objectPointer[T]](w *world) []P {
	kinds, _, err := server.Scheme.ObjectKinds(P(new(T)))
	w.Expect(err).NotTo(HaveOccurred())
	empty, err := server.Scheme.New(kinds[0].GroupVersion().WithKind(kinds[0].Kind + "List"))
	w.Expect(err).NotTo(HaveOccurred())
	all, _ := empty.(client.ObjectList)
	w.Expect(w.client.List(w.ctx, all, client.InNamespace(w.namespace))).To(Succeed())
	items, err := meta.ExtractList(all)
	w.Expect(err).NotTo(HaveOccurred())
	objects := make([]P, len(items))
	for i := range items {
		objects[i], _ = items[i].(P)
	}
	slices.SortFunc(objects, func(a, b P) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

// edit changes an object, and its status if that is changed too.
func edit[T any, P objectPointer[T]](w *world, name string, change func(P)) {
	w.t.Helper()
	object := get[T, P](w, name)
	w.Expect(object).NotTo(BeNil(), name)
	before := kube.Copy(object)
	change(object)
	changed := kube.Copy(object)
	w.Expect(w.client.Patch(w.ctx, object, client.MergeFrom(before))).To(Succeed())
	if status := reflect.ValueOf(changed).Elem().FieldByName("Status"); status.IsValid() &&
		!reflect.DeepEqual(status.Interface(), reflect.ValueOf(before).Elem().FieldByName("Status").Interface()) {
		w.Expect(w.client.Status().Patch(w.ctx, changed, client.MergeFrom(before))).To(Succeed())
	}
}

type (
	controlPlane = infrav1.AzureManagedControlPlane
	managedPool  = infrav1.AzureManagedMachinePool
)

func (w *world) controlPlane() *controlPlane   { return get[controlPlane](w, name) }
func (w *world) pool(name string) *managedPool { return get[managedPool](w, name) }

func (w *world) addIdentity() {
	w.azure.AddPrincipal(azuresim.Principal{TenantID: tenantID, ClientID: clientID, Secret: clientSecret})
	w.create(
		&corev1.Secret{ObjectMeta: w.meta(secretName), Data: map[string][]byte{"clientSecret": []byte(clientSecret)}},
		&infrav1.AzureClusterIdentity{ObjectMeta: w.meta(identityName), Spec: infrav1.AzureClusterIdentitySpec{
			Type: infrav1.ServicePrincipal, TenantID: tenantID, ClientID: clientID, AllowedNamespaces: &infrav1.AllowedNamespaces{},
			ClientSecret: corev1.SecretReference{Namespace: w.namespace, Name: secretName},
		}},
	)
}

// addDemo adds the usual cluster, with the System pool "system" and the User pool "user".
func (w *world) addDemo(changes ...func(*controlPlane)) {
	w.t.Helper()
	w.addCluster(name, changes...)
	w.addPool(name, "system", infrav1.NodePoolModeSystem)
	w.addPool(name, "user", infrav1.NodePoolModeUser)
}

// addCluster adds a Cluster with its control plane, owned and labelled as Cluster API would have them. It has no pools.
func (w *world) addCluster(name string, changes ...func(*controlPlane)) {
	w.t.Helper()
	cp := &controlPlane{ObjectMeta: w.meta(name)}
	cp.Spec.Version, cp.Spec.IdentityRef = startVersion, &corev1.ObjectReference{Name: identityName}
	cp.Spec.SubscriptionID, cp.Spec.Location, cp.Spec.ResourceGroupName = w.subscription, "westeurope", name
	for _, change := range changes {
		change(cp)
	}
	cluster := &clusterv1.Cluster{ObjectMeta: w.meta(name), Spec: clusterv1.ClusterSpec{
		ClusterNetwork:    clusterv1.ClusterNetwork{Services: clusterv1.NetworkRanges{CIDRBlocks: []string{"192.168.0.0/16"}}},
		ControlPlaneRef:   reference(infrav1.AzureManagedControlPlaneKind, cp.Name),
		InfrastructureRef: reference(infrav1.AzureManagedClusterKind, name),
	}}
	cluster.Finalizers = []string{clusterv1.ClusterFinalizer}
	w.create(cluster)
	w.create(ownedBy(cp, cluster, clusterv1.ClusterKind, name), ownedBy(&infrav1.AzureManagedCluster{ObjectMeta: w.meta(name)}, cluster, clusterv1.ClusterKind, name))
}

// addPool adds a MachinePool of two nodes with its AzureManagedMachinePool, both of the given name.
func (w *world) addPool(cluster, name string, mode infrav1.NodePoolMode, changes ...func(*managedPool, *clusterv1.MachinePool)) {
	w.t.Helper()
	pool := &managedPool{ObjectMeta: w.meta(name)}
	pool.Spec.Mode, pool.Spec.SKU = mode, "Standard_D2s_v3"
	machinePool := &clusterv1.MachinePool{ObjectMeta: w.meta(name), Spec: clusterv1.MachinePoolSpec{
		ClusterName: cluster, Replicas: new(int32(2)),
		Template: clusterv1.MachineTemplateSpec{Spec: clusterv1.MachineSpec{
			ClusterName: cluster, Version: startVersion, Bootstrap: clusterv1.Bootstrap{DataSecretName: new("")},
			InfrastructureRef: reference(infrav1.AzureManagedMachinePoolKind, name),
		}},
	}}
	machinePool.Labels, machinePool.Finalizers = map[string]string{clusterv1.ClusterNameLabel: cluster}, []string{clusterv1.MachinePoolFinalizer}
	for _, change := range changes {
		change(pool, machinePool)
	}
	w.create(machinePool)
	w.create(ownedBy(pool, machinePool, kube.MachinePoolKind, cluster))
}

func reference(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: kind, Name: name}
}

func ownedBy(object, owner client.Object, kind, cluster string) client.Object {
	object.SetLabels(kube.WithEntry(object.GetLabels(), clusterv1.ClusterNameLabel, cluster))
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, clusterv1.GroupVersion.WithKind(kind))})
	return object
}

// playClusterAPI does Cluster API's part in a deletion: MachinePools first, then the control plane, then the infrastructure cluster.
func (w *world) playClusterAPI() {
	for before := -1; before != w.changes; {
		before = w.changes
		for _, machinePool := range list[clusterv1.MachinePool](w) {
			if kube.Deleting(machinePool) {
				w.deleteInTurn(machinePool, w.pool(machinePool.Spec.Template.Spec.InfrastructureRef.Name))
			}
		}
		for _, cluster := range list[clusterv1.Cluster](w) {
			if kube.Deleting(cluster) {
				w.deleteCluster(cluster)
			}
		}
	}
}

func (w *world) deleteCluster(cluster *clusterv1.Cluster) {
	poolsLeft := false
	for _, machinePool := range list[clusterv1.MachinePool](w) {
		if machinePool.Spec.ClusterName == cluster.Name {
			if poolsLeft = true; !kube.Deleting(machinePool) {
				w.delete(machinePool)
			}
		}
	}
	if !poolsLeft {
		w.deleteInTurn(cluster, get[controlPlane](w, cluster.Spec.ControlPlaneRef.Name), get[infrav1.AzureManagedCluster](w, cluster.Spec.InfrastructureRef.Name))
	}
}

// deleteInTurn deletes the first dependent that is left, and lets the owner go after the last.
func (w *world) deleteInTurn(owner client.Object, dependents ...client.Object) {
	for _, dependent := range dependents {
		if !reflect.ValueOf(dependent).IsNil() {
			if !kube.Deleting(dependent) {
				w.delete(dependent)
			}
			return
		}
	}
	w.Expect(kube.PatchIfChanged(w.ctx, w.client, owner, func() { owner.SetFinalizers(nil) })).To(Succeed())
}

// deleteDemo deletes the usual Cluster and waits until it has gone.
func (w *world) deleteDemo() {
	w.t.Helper()
	w.delete(get[clusterv1.Cluster](w, name))
	w.until(3*resync, func() bool { return get[clusterv1.Cluster](w, name) == nil })
}

func (w *world) groupID(group string) string {
	return fmt.Sprintf("/subscriptions/%s/resourceGroups/%s", w.subscription, group)
}

func (w *world) clusterID() string {
	return w.groupID(name) + "/providers/Microsoft.ContainerService/managedClusters/" + name
}

func (w *world) poolID(pool string) string { return w.clusterID() + "/agentPools/" + pool }

// inAzure returns the value at a dotted path of a resource, or nil.
func (w *world) inAzure(id, path string) any {
	resource, _ := w.azure.Resource(id)
	return drift.Get(resource, strings.Split(path, ".")...)
}

// setInAzure changes that value from outside.
func (w *world) setInAzure(id, path string, value any) {
	w.t.Helper()
	w.Expect(w.azure.Edit(id, func(body map[string]any) { drift.Set(body, value, strings.Split(path, ".")...) })).To(Succeed())
}

// haveCondition matches conditions that hold one of a type with a reason, and with each of the texts in its message.
func haveCondition(conditionType, reason string, texts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Type", conditionType), HaveField("Reason", reason)}
	for _, text := range texts {
		matchers = append(matchers, HaveField("Message", ContainSubstring(text)))
	}
	return ContainElement(And(matchers...))
}

// haveEvent does the same for events.
func haveEvent(reason string, texts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Reason", reason)}
	for _, text := range texts {
		matchers = append(matchers, HaveField("Note", ContainSubstring(text)))
	}
	return ContainElement(And(matchers...))
}
