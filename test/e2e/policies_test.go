//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestAPoolIsReplacedAndItsClusterThenObservedProtectedAndOrphaned(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "policies")
	manifests := c.manifests()
	manifests.take(c.name + "-pool1")
	manifests.apply()
	c.awaitRunning(2)
	synced := func(g Gomega) infrav1.Conditions { return get(g, c, c.infraPool("pool0")).Status.Conditions }

	t.Log("The only System pool gets another VM size, and Cluster API follows it to its new Nodes")
	before := len(c.azureWrites())
	c.patch(c.infraPool("pool0"), `{"spec":{"replacementStrategy":"BlueGreen","sku":"Standard_D4s_v3"}}`)
	c.awaitRunning(2)
	replacement := get(c, c, c.infraPool("pool0")).Status.AzureName
	c.Expect(c.azureWrites()[before:]).To(Equal([]string{http.MethodPut + " " + c.agentPoolID(replacement), http.MethodDelete + " " + c.agentPoolID("pool0")}))
	c.Expect(c.agentPool(c, replacement).Properties.VMSize).To(HaveValue(Equal("Standard_D4s_v3")))
	c.Eventually(func(g Gomega) {
		g.Expect(get(g, c, c.machinePool("pool0")).Status.NodeRefs).To(And(HaveLen(2), HaveEach(HaveField("Name", ContainSubstring(replacement)))))
	}).Should(Succeed())

	t.Log("Observed, it shows a change and does not make it")
	writes, resources := c.azureWrites(), c.azureResources()
	c.patch(c.controlPlane(), `{"spec":{"managementPolicy":"Observe","deletionPolicy":"Protect"}}`)
	c.patch(c.machinePool("pool0"), `{"spec":{"replicas":3}}`)
	c.Eventually(synced).Should(haveCondition(infrav1.SyncedCondition, metav1.ConditionFalse,
		HaveField("Reason", infrav1.ObservedReason), HaveField("Message", ContainSubstring("count"))))

	t.Log("Protected, its deletion is held until it is orphaned")
	c.remove(c.cluster())
	c.Eventually(synced).Should(haveCondition(infrav1.SyncedCondition, metav1.ConditionFalse, HaveField("Reason", infrav1.DeletionProtectedReason)))
	c.patch(c.controlPlane(), `{"spec":{"managementPolicy":"Manage","deletionPolicy":"Orphan"}}`)
	c.Eventually(func(g Gomega) []clusterv1.Cluster { return list(g, c, &clusterv1.ClusterList{}).Items }).Should(BeEmpty())
	c.Expect(c.azureWrites()).To(Equal(writes))
	c.Expect(c.azureResources()).To(Equal(resources))
}
