package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// makeAsCAPZDid sends the requests with which CAPZ creates the usual cluster.
func (w *world) makeAsCAPZDid() {
	const tags = `location: westeurope, tags: {Name: demo, team: blue,
		sigs.k8s.io_cluster-api-provider-azure_cluster_demo: owned, sigs.k8s.io_cluster-api-provider-azure_role: common}`
	network := w.networkResource(name, "virtualNetworks/demo")
	pool := `count: 2, vmSize: Standard_D2s_v3, osType: Linux, osDiskSizeGB: 0, osDiskType: Managed, scaleDownMode: Delete, type: VirtualMachineScaleSets,
		enableAutoScaling: false, orchestratorVersion: 1.33.2, vnetSubnetID: ` + network + `/subnets/demo`
	for _, put := range [][2]string{
		{w.groupID(name), tags},
		{network, tags + `, properties: {addressSpace: {addressPrefixes: [10.0.0.0/8]}}`},
		{network + "/subnets/demo", `properties: {addressPrefix: 10.240.0.0/16, addressPrefixes: [10.240.0.0/16]}`},
		{w.clusterID(), tags + `, sku: {name: Base, tier: Free}, identity: {type: SystemAssigned}, properties: {
			kubernetesVersion: 1.33.2, dnsPrefix: demo, nodeResourceGroup: MC_demo_demo_westeurope, enableRBAC: true, servicePrincipalProfile: {clientId: msi},
			networkProfile: {networkPlugin: azure, loadBalancerSku: standard, serviceCidr: 192.168.0.0/16, dnsServiceIP: 192.168.0.10},
			oidcIssuerProfile: {enabled: false}, agentPoolProfiles: [{name: system, mode: System, ` + pool + `}, {name: user, mode: User, ` + pool + `}]}`},
	} {
		status, answer := w.azure.Do(http.MethodPut, put[0], yamlDocument(w, put[1]))
		w.Expect(status).To(Equal(http.StatusCreated), "%v", answer)
		w.clock.Step(operationTime)
	}
}

func (w *world) asCAPZOwnedIt(object client.Object) client.Object {
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(w.controlPlane(), infrav1.GroupVersion.WithKind(infrav1.AzureManagedControlPlaneKind))})
	return object
}

func TestObjectsAsCAPZStoredThemTakeUpTheClusterThatItLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.makeAsCAPZDid()
	patch := func(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }
	status := func(more, condition string) client.Patch {
		const since = `"lastTransitionTime": "2025-01-02T03:04:05Z"`
		return patch(`{"status": {"ready": true, ` + more + `, "conditions": [
			{"type": "Ready", "status": "True", ` + since + `}, {"type": "SubnetsReady", "status": "True", ` + since + `},
			{"type": "` + condition + `", "status": "False", "severity": "Info", "reason": "Creating", "message": "in progress", ` + since + `}],
			"longRunningOperationStates": [{"type": "PUT", "serviceName": "managedcluster", "resourceGroup": "demo", "name": "demo", "data": "eyJ0eXBlIjoiIn0="}]}}`)
	}
	blockMove := map[string]string{clusterctlv1.BlockMoveAnnotation: "true"}
	w.addCluster(name, withSpec(w, `additionalTags: {team: blue}`), func(cp *controlPlane) {
		cp.Finalizers, cp.Annotations = []string{infrav1.MachinePoolFinalizer, infrav1.ControlPlaneFinalizer}, blockMove
	})
	for _, object := range []client.Object{w.controlPlane(), get[infrav1.AzureManagedCluster](w, name)} {
		w.Expect(w.client.Patch(w.ctx, object, patch(`{"spec": {"controlPlaneEndpoint": {"host": "", "port": 0}}}`))).To(Succeed())
	}
	w.Expect(w.client.Status().Patch(w.ctx, w.controlPlane(), status(`"initialized": true, "version": "v1.33.2"`, infrav1.ManagedClusterRunningCondition))).To(Succeed())
	for pool, mode := range map[string]infrav1.NodePoolMode{"system": infrav1.NodePoolModeSystem, "user": infrav1.NodePoolModeUser} {
		w.addPool(name, pool, mode, func(pool *managedPool, _ *clusterv1.MachinePool) {
			pool.Finalizers, pool.Annotations, pool.Spec.SubnetName = []string{infrav1.MachinePoolFinalizer}, blockMove, name
		})
		w.Expect(w.client.Status().Patch(w.ctx, w.pool(pool), status(`"replicas": 2`, infrav1.AgentPoolsReadyCondition))).To(Succeed())
	}
	edit(w, identityName, func(identity *infrav1.AzureClusterIdentity) {
		identity.Finalizers = []string{infrav1.ControlPlaneFinalizer + "/" + w.namespace + "-demo"}
	})
	w.create(
		w.asCAPZOwnedIt(&corev1.Secret{ObjectMeta: w.meta("demo-kubeconfig"), Data: map[string][]byte{"value": []byte("old")}}),
		w.asCAPZOwnedIt(&corev1.Secret{ObjectMeta: w.meta("demo-ca"), Data: map[string][]byte{"tls.crt": []byte("old"), "tls.key": []byte("foo")}}),
	)
	writes := w.writes()

	w.settle()

	w.Expect(writes()).To(Equal([]string{patchDemoGroup, patchDemoNetwork, patchDemoCluster}))
	w.Expect(w.events).To(HaveEach(HaveField("Note", HaveSuffix("(tags.cluster-api-provider-aks_claim)"))))
	w.Expect(w.logs).NotTo(ContainElement(ContainSubstring("Reconciler error")))
	for object, conditions := range w.allConditions() {
		w.Expect(conditions).To(HaveEach(HaveField("Reason", BeElementOf(infrav1.SucceededReason, infrav1.NotPausedReason))), object)
	}
	cp := w.controlPlane()
	w.Expect(cp.Finalizers).To(ConsistOf(infrav1.ControlPlaneFinalizer))
	w.Expect(cp.Spec.ControlPlaneEndpoint.Host).To(Equal(w.inAzure(w.clusterID(), "properties.fqdn")))
	w.Expect(get[infrav1.AzureManagedCluster](w, name).Spec.ControlPlaneEndpoint).To(Equal(cp.Spec.ControlPlaneEndpoint))
	w.Expect(cp.Status).To(And(HaveField("LongRunningOperationStates", BeEmpty()), HaveField("Initialization.ControlPlaneInitialized", HaveValue(BeTrue()))))
	w.Expect(list[managedPool](w)).To(HaveEach(And(HaveField("Status.LongRunningOperationStates", BeEmpty()), HaveField("Spec.ProviderIDList", HaveLen(2)))))
	w.Expect(get[corev1.Secret](w, "demo-kubeconfig")).To(And(HaveField("Type", corev1.SecretTypeOpaque), HaveField("Data", HaveKeyWithValue("value", ContainSubstring("client-key-data")))))
	w.Expect(get[corev1.Secret](w, "demo-ca").Data).To(HaveKeyWithValue("tls.crt", ContainSubstring("CERTIFICATE")))
	w.expectRest()

	w.changeSpec(`additionalTags: null`, patchDemoGroup, patchDemoNetwork, patchDemoCluster)
	w.changeSpec(`sku: {tier: Standard}`, putDemoCluster)
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
	w.Expect(get[infrav1.AzureClusterIdentity](w, identityName).Finalizers).To(BeEmpty())
}
