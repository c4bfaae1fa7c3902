package controllers

import (
	"context"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// podSubnetTag is spelt out since it is a stored format.
const podSubnetTag = "cluster-api-provider-aks_pod-subnet_"

// demoWithPodSubnet starts a world with a cluster whose pod subnet, "pods", the provider has made.
func demoWithPodSubnet(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.addCluster(name)
	w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `podSubnetName: pods`))
	w.settle()
	return w
}

// leavePodSubnetUnused has a subnet made for a pool that then goes, and returns its id.
func (w *world) leavePodSubnetUnused() string {
	w.t.Helper()
	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, `podSubnetName: More`))
	w.settle()
	w.Expect(w.inAzure(w.networkID(name, name), "tags")).To(HaveKeyWithValue(podSubnetTag+"more", "10.242.0.0/16"))
	w.delete(w.machinePoolOf("user"))
	w.awaitGone(w.machinePoolOf("user"))
	return w.networkID(name, name) + "/subnets/More"
}

func TestOurPodSubnetWaitsForANeighbourThatIsSlowToGo(t *testing.T) {
	t.Parallel()
	w := demoWithPodSubnet(t)
	w.addCluster("neighbour", func(cp *controlPlane) {
		cp.Spec.ResourceGroupName, cp.Spec.VirtualNetwork.Name, cp.Spec.VirtualNetwork.Subnet.Name = name, name, name
	})
	w.addPool("neighbour", "theirs", infrav1.NodePoolModeSystem, withPoolSpec(w, `podSubnetName: pods`))
	w.settle()

	w.azure.AddFault(azuresim.Fault{Method: http.MethodDelete, URL: "managedClusters/neighbour?", Status: http.StatusInternalServerError})
	w.delete(get[clusterv1.Cluster](w, "neighbour"), w.theCluster())
	w.runFor(resync)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SubnetsReadyCondition, infrav1.DeletingReason, "subnets/pods", "neighbour"))
	w.azure.ClearFaults()
	w.until(4*resync, func() bool { return len(list[controlPlane](w)) == 0 })
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestPodSubnetsGoWithTheClusterAlthoughTheRecordWasLost(t *testing.T) {
	t.Parallel()
	for what, lose := range map[string]func(*world){
		"reset": func(w *world) { mark[controlPlane](w, name, infrav1.LastAppliedAnnotation, "{}") },
		"rebuilt from Git": func(w *world) {
			w.loseManagementCluster()
			w.addCluster(name)
			w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `podSubnetName: pods`))
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := demoWithPodSubnet(t)
			w.leavePodSubnetUnused()
			written := w.writes()
			lose(w)
			w.resettle()
			w.awaitDrift()
			w.Expect(written()).To(BeEmpty())
			w.expectCleanEnd()
		})
	}
}

func TestAUsersSubnetUnderTheNameOfAFormerPodSubnetStays(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		prefix            string
		later, loseRecord bool
	}{
		"later, in the same range": {prefix: "10.242.0.0/16", later: true},
		"with the record lost":     {prefix: "10.242.0.0/16", later: true, loseRecord: true},
		"at once, in another":      {prefix: "10.9.0.0/24"},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := demoWithPodSubnet(t)
			id := w.leavePodSubnetUnused()
			w.azure.Remove(id)
			if c.loseRecord {
				w.restart()
				mark[controlPlane](w, name, infrav1.LastAppliedAnnotation, "{}")
			}
			if c.later {
				w.runFor(3 * resync)
				w.Expect(w.inAzure(w.networkID(name, name), "tags")).NotTo(HaveKey(podSubnetTag + "more"))
			}
			w.actInAzure(http.MethodPut, id, yamlDocument(w, `properties: {addressPrefix: `+c.prefix+`}`))
			w.awaitDrift()
			w.expectRest()
			w.deleteDemo()
			w.Expect(w.azure.ResourceIDs()).To(ConsistOf(w.groupID(name), w.networkID(name, name), id))
			w.Expect(w.inAzure(w.networkID(name, name), "tags")).To(And(Not(HaveKey(podSubnetTag+"pods")), HaveKey("Name")), "ours has gone, and so has its proof")
		})
	}
}

func TestAPodSubnetThatIsMadeAgainInAnotherRangeIsOurs(t *testing.T) {
	t.Parallel()
	w := demoWithPodSubnet(t)
	id, network := w.leavePodSubnetUnused(), w.networkID(name, name)
	w.azure.Remove(id)
	w.actInAzure(http.MethodPut, network+"/subnets/theirs", yamlDocument(w, `properties: {addressPrefix: 10.242.0.0/16}`))
	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, `podSubnetName: More`))
	w.awaitDrift()
	w.settle()
	w.Expect(w.inAzure(network, "tags")).To(HaveKeyWithValue(podSubnetTag+"more", "10.243.0.0/16"))
	w.azure.Remove(network + "/subnets/theirs")
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestAPodSubnetTagThatIsRemovedInAzureIsPutBack(t *testing.T) {
	t.Parallel()
	w := demoWithPodSubnet(t)
	written := w.writes()
	w.setInAzure(w.networkID(name, name), "tags", map[string]any{})
	w.runFor(2 * resync)
	w.Expect(written()).To(ConsistOf("PATCH virtualNetworks/demo"))
	w.Expect(w.inAzure(w.networkID(name, name), "tags")).To(HaveKeyWithValue(podSubnetTag+"pods", "10.241.0.0/16"))
	w.expectRest()
}

func TestAMistypedPodSubnetStallsOnlyItsPool(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	network := w.plantNetwork("networks", "nodes", "pods")
	w.addCluster(name, withSpec(w, `virtualNetwork: {name: theirs, resourceGroup: networks, subnet: {name: nodes}}`))
	w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `podSubnetName: pods`))
	w.settle()

	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, `podSubnetName: podz`))
	w.awaitDrift()
	w.Expect(kube.IsTrue(w.controlPlane().Status.Conditions, infrav1.ReadyCondition)).To(BeTrue(), w.describe)
	w.awaitPoolSynced("user", infrav1.InvalidSpecReason, "subnets/podz", "Create the subnet in Azure")

	w.actInAzure(http.MethodPut, network+"/subnets/podz", yamlDocument(w, `properties: {addressPrefix: 10.9.0.0/16}`))
	w.awaitDrift()
	w.settle()
	w.expectNoWriteRefused()
}

func TestAPodSubnetThatAzureRefusesHoldsBackNeitherTheControlPlaneNorAnother(t *testing.T) {
	t.Parallel()
	w := demoWithPodSubnet(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "subnets/first?", Status: http.StatusForbidden, Code: "RequestDisallowedByPolicy"})
	w.addPool(name, "first", infrav1.NodePoolModeUser, withPoolSpec(w, `podSubnetName: first`))
	w.addPool(name, "second", infrav1.NodePoolModeUser, withPoolSpec(w, `podSubnetName: second`))
	w.awaitDrift()

	conditions := w.controlPlane().Status.Conditions
	w.Expect(kube.IsTrue(conditions, infrav1.ReadyCondition)).To(BeTrue(), w.describe)
	w.Expect(kube.FindCondition(conditions, infrav1.SubnetsReadyCondition).Message).To(ContainSubstring("RequestDisallowedByPolicy"))
	w.awaitPoolSynced("first", infrav1.WaitingForControlPlaneReason, infrav1.SubnetsReadyCondition)
	w.expectInAzure(w.poolID("second"), `properties: {provisioningState: Succeeded}`)

	w.azure.ClearFaults()
	w.runFor(3 * resync)
	w.settle()
}

func TestSubnetsAreNotReadyWhileAPodSubnetsReconcileStopsShort(t *testing.T) {
	t.Parallel()
	w := demoWithPodSubnet(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "subnets/more", Status: http.StatusInternalServerError})
	w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, `podSubnetName: more`))
	w.runFor(10 * time.Second)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SubnetsReadyCondition, infrav1.RetryingReason))

	w.manager.Live = showsClustersPaused{w.manager.Live}
	w.runFor(6 * poll)

	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SubnetsReadyCondition, infrav1.RetryingReason))
}

// showsClustersPaused is an API server that is ahead of the cache, so that no write to Azure is confirmed.
type showsClustersPaused struct{ client.Reader }

func (r showsClustersPaused) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	err := r.Reader.Get(ctx, key, into, options...)
	if cluster, ok := into.(*clusterv1.Cluster); ok {
		cluster.Spec.Paused = new(true)
	}
	return err
}
