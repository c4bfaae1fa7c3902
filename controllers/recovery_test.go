package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

// loseManagementCluster removes every cluster's objects with no word to Azure.
func (w *world) loseManagementCluster() {
	w.t.Helper()
	for _, pool := range list[managedPool](w) {
		w.forceOut(pool, w.machinePoolOf(pool.Name))
	}
	for _, cluster := range list[clusterv1.Cluster](w) {
		w.forceOut(get[controlPlane](w, cluster.Spec.ControlPlaneRef.Name), get[infrav1.AzureManagedCluster](w, cluster.Name), cluster)
		if kubeconfig := get[corev1.Secret](w, cluster.Name+"-kubeconfig"); kubeconfig != nil {
			w.delete(kubeconfig)
		}
	}
	edit(w, identityName, func(identity *infrav1.AzureClusterIdentity) { identity.Finalizers = nil })
	w.restart()
}

// addGenerated adds the usual cluster as a topology makes it, with a suffix on the names of its objects.
func (w *world) addGenerated(suffix string) {
	w.t.Helper()
	w.addCluster(name, func(cp *controlPlane) { cp.Name = name + "-" + suffix })
	w.addPool(name, "demo-main-"+suffix, infrav1.NodePoolModeSystem, func(pool *managedPool, _ *clusterv1.MachinePool) {
		pool.Labels = map[string]string{clusterv1.ClusterTopologyMachinePoolNameLabel: "main"}
	})
}

// plantAKS makes a cluster in the usual group as someone else would.
func (w *world) plantAKS(id string, tags map[string]string) {
	w.t.Helper()
	if _, exists := w.azure.Resource(w.groupID(name)); !exists {
		w.actInAzure(http.MethodPut, w.groupID(name), drift.Document{"location": "westeurope"})
	}
	pool := drift.Document{"name": "system", "mode": "System", "count": 2, "vmSize": "Standard_D2s_v3"}
	w.actInAzure(http.MethodPut, id, drift.Document{
		"location": "westeurope", "tags": tags, "identity": drift.Document{"type": "SystemAssigned"},
		"properties": drift.Document{
			"dnsPrefix": "theirs", "kubernetesVersion": "1.33.2", "agentPoolProfiles": []any{pool},
			"networkProfile": drift.Document{"networkPlugin": "azure", "serviceCidr": "192.168.0.0/16"},
		},
	})
	w.clock.Step(operationTime)
}

func (w *world) claimOn(id string) any { return w.inAzure(id, "tags."+services.ClaimTag) }

func TestTheSameManifestsFindTheirClusterAgainAndCreateNothing(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.loseManagementCluster()
	writes := w.writes()

	w.addDemo()
	w.settle()

	w.Expect(writes()).To(BeEmpty())
	w.Expect(get[corev1.Secret](w, "demo-kubeconfig")).NotTo(BeNil())
	w.expectSize("user", 2)
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestObjectsWithNewGeneratedNamesFindTheirClusterByItsClaim(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addGenerated("first")
	w.settle()
	w.loseManagementCluster()
	writes := w.writes()

	w.addGenerated("again")
	w.settle()

	w.Expect(writes()).To(BeEmpty())
	cp := get[controlPlane](w, "demo-again")
	w.Expect(cp.Annotations).To(HaveKeyWithValue(infrav1.AzureNameAnnotation, "demo-first"))
	w.Expect(cp.Spec.ControlPlaneEndpoint.Host).To(Equal(w.inAzure(w.clusterID()+"-first", "properties.fqdn")))
	w.Expect(w.pool("demo-main-again").Spec.ProviderIDList).To(HaveLen(2))

	w.addPool(name, "extra", infrav1.NodePoolModeUser)
	w.settle()
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestAnAmbiguousClaimStallsUntilAnAnnotationNamesTheCluster(t *testing.T) {
	t.Parallel()
	claimed := func(w *world) map[string]string { return map[string]string{services.ClaimTag: w.namespace + "/demo"} }
	for what, plant := range map[string]func(*world){
		"two clusters carry the claim": func(w *world) {
			w.plantAKS(w.clusterID()+"-a", claimed(w))
			w.plantAKS(w.clusterID()+"-b", claimed(w))
		},
		"one carries the claim and another the name": func(w *world) {
			w.plantAKS(w.clusterID()+"-a", claimed(w))
			w.plantAKS(w.clusterID(), nil)
		},
		"one carries only CAPZ's tag, which names no namespace": func(w *world) {
			w.plantAKS(w.clusterID()+"-a", map[string]string{"sigs.k8s.io_cluster-api-provider-azure_cluster_demo": "owned"})
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			plant(w)
			w.addCluster(name)
			w.addPool(name, "system", infrav1.NodePoolModeSystem)
			w.expectNoWriteFor(resync)
			w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.AmbiguousClaimReason, "demo-a", infrav1.AzureNameAnnotation))

			mark[controlPlane](w, name, infrav1.AzureNameAnnotation, "demo-a")
			w.settle()
			w.Expect(w.controlPlane().Spec.ControlPlaneEndpoint.Host).To(Equal(w.inAzure(w.clusterID()+"-a", "properties.fqdn")))
		})
	}
}

func TestAClusterClaimedByAnotherGetsNoWriteAndYieldsNoKubeconfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.plantAKS(w.clusterID(), map[string]string{services.ClaimTag: "elsewhere/demo", "sigs.k8s.io_cluster-api-provider-azure_cluster_demo": "owned"})

	w.addDemo()
	mark[controlPlane](w, name, infrav1.TakeClaimAnnotation, "someone/else")
	w.runFor(resync)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.ClaimedByAnotherReason, "elsewhere/demo", infrav1.TakeClaimAnnotation))
	w.Expect(w.controlPlane().Spec.ControlPlaneEndpoint.Host).To(BeEmpty())
	w.Expect(get[corev1.Secret](w, "demo-kubeconfig")).To(BeNil())
	w.deleteDemo()

	w.Expect(w.azure.Requests()).To(HaveEach(HaveField("Method", http.MethodGet)))
}

func TestAClusterWhoseClaimWasTakenElsewhereLeavesAzureAloneAndCanTakeItBack(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	resources := []string{w.groupID(name), w.networkID(name, name), w.clusterID()}
	takeElsewhere := func() {
		for _, id := range resources {
			w.setInAzure(id, "tags."+services.ClaimTag, "elsewhere/heir")
		}
		w.awaitDrift()
	}
	takeElsewhere()
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.ClaimedByAnotherReason))
	w.scaleTo("user", 3)
	w.expectNoWriteFor(resync)

	mark[controlPlane](w, name, infrav1.TakeClaimAnnotation, "elsewhere/heir")
	w.resettle()
	for _, id := range resources {
		w.Expect(w.claimOn(id)).To(Equal(w.namespace+"/demo"), id)
	}

	writes := w.writes()
	takeElsewhere()
	w.deleteDemo()
	w.Expect(writes()).To(BeEmpty())
	w.Expect(w.events).To(haveEvent("LeftStanding", "managedClusters/demo"))
}

func TestOfTwoObjectsThatNameOnePoolTheOneWithTheRecordManagesIt(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()
	addTwin := func() {
		w.addPool(name, "a-twin", infrav1.NodePoolModeUser, func(pool *managedPool, mp *clusterv1.MachinePool) {
			pool.Spec.Name, mp.Spec.Replicas = "user", new(int32(5))
		})
		w.runFor(resync)
		w.Expect(w.pool("a-twin").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.DuplicatePoolReason, "user"))
		w.Expect(w.pool("a-twin").Spec.ProviderIDList).To(BeEmpty())
	}

	addTwin()
	w.delete(w.machinePoolOf("a-twin"))
	w.runFor(0)
	w.Expect(w.pool("a-twin")).To(BeNil())
	addTwin()
	w.Expect(writes()).To(BeEmpty())

	mark[managedPool](w, "user", infrav1.AbandonAnnotation, "true")
	w.delete(w.machinePoolOf("user"))
	w.settle()
	w.Expect(writes()).To(Equal([]string{"PUT agentPools/user"}))
	w.Expect(w.pool("a-twin").Spec.ProviderIDList).To(HaveLen(5))
}

func TestKubernetesNamesNeedNotBeAzuresNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const long = "a-long-hyphenated-pool-name"
	w.addCluster(name, func(cp *controlPlane) { cp.Name = "control" })
	w.addPool(name, long, infrav1.NodePoolModeSystem)
	w.settle()
	w.scaleTo(long, 3)
	w.settle()

	aks := w.groupID(name) + "/providers/Microsoft.ContainerService/managedClusters/control"
	w.Expect(w.inAzure(aks+"/agentPools/"+w.pool(long).Spec.Name, "properties.count")).To(BeEquivalentTo(3))
	w.Expect(w.pool(long).Spec.ProviderIDList).To(HaveLen(3))
	w.Expect(string(get[corev1.Secret](w, "demo-kubeconfig").Data["value"])).To(ContainSubstring("clusterAdmin_demo_control"))
}

func TestAControlPlaneThatItsClusterHasReplacedLeavesAzureToItsSuccessor(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes, old, before := w.writes(), w.controlPlane(), w.theCluster()

	edit(w, name, func(cluster *clusterv1.Cluster) { cluster.Spec.ControlPlaneRef.Name = "successor" })
	w.delete(old)
	w.lagBehind(before)
	w.reconcileAll()
	w.restart()
	w.runFor(resync)
	w.Expect(writes()).To(BeEmpty())

	successor := &controlPlane{ObjectMeta: w.meta("successor"), Spec: old.Spec}
	successor.Spec.VirtualNetwork.Name, successor.Spec.VirtualNetwork.Subnet.Name = "", ""
	w.create(ownedBy(successor, w.theCluster(), clusterv1.ClusterKind, name))
	// The pool is deleted before the successor has found the cluster under its old name.
	w.delete(w.machinePoolOf("user"), w.pool("user"))
	w.reconcile(work{w.manager.pools, "user"})
	w.until(resync, func() bool { return w.controlPlane() == nil && w.pool("user") == nil && w.settled() })

	w.Expect(writes()).To(Equal([]string{"DELETE agentPools/user"}))
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}
