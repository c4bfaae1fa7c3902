//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

// The controllers' tests look at what the production flavor makes in Azure. These add clusterctl, Cluster API and capaks.

// moveProduction is a part of TestClusterctlMove, which has the second sandbox.
func moveProduction(t *testing.T, target *sandbox.Sandbox) {
	source := newCluster(t, "production")
	manifest := source.generate("--flavor", "production")
	planned := source.capaks(2, manifest, "plan", "-f", "-")
	source.Expect(planned).To(ContainSubstring("known after apply"))
	source.apply(manifest)
	source.awaitRunning(3, 3)
	source.Expect(source.capaks(0, manifest, "plan", "-f", "-")).To(HaveSuffix("\nNo changes.\n"))
	source.expectNoWriteRefused()
	writes, outputs := source.azureWrites(), source.outputs(source.name)

	c := source.moveTo(target)
	c.awaitRunning(3, 3)
	source.awaitEmptyNamespace()
	c.Expect(c.outputs(c.name)).To(Equal(outputs))
	c.Expect(strings.Fields(c.workloadKubectl("get", "nodes", "--output=name"))).To(HaveLen(6))
	c.Expect(c.azureWrites()).To(Equal(writes))

	c.deleteTo(c.keptByProduction(outputs)...)
}

// This test runs alone, so that it can count the provider's reconciles.
func TestTwoProductionClustersOfOneClassRestAndOneIsDeleted(t *testing.T) {
	const version = "v1.34.3"
	c := newCluster(t, "prodclass")
	// They share c's namespace, so only the methods about Azure apply to them.
	west, north := *c, *c
	west.name, north.name = c.name+"-west", c.name+"-north"
	generate := func(of *testCluster, flavor string, variables sandbox.Variables) string {
		args := []string{"generate", "cluster", of.name, "--target-namespace", c.name, "--flavor", flavor, "--kubernetes-version", version}
		return c.output(c.sandbox.Clusterctl(t.Context(), args...).With(variables))
	}
	// North sets every optional variable, so that the comparison below shows each to reach the class's patches.
	northern := sandbox.Variables{
		"AZURE_LOCATION": "northeurope", "AZURE_VNET_NAME": "spoke", "AZURE_VNET_RESOURCE_GROUP": north.name + "-network",
		"AZURE_VNET_CIDR": "10.8.0.0/16", "AZURE_NODE_SUBNET_CIDR": "10.8.0.0/23", "AZURE_INGRESS_SUBNET_CIDR": "10.8.2.0/26",
		"POD_CIDR": "100.64.0.0/16", "SERVICE_CIDR": "172.20.0.0/16", "WORKLOAD_NAMESPACE": "shop", "WORKLOAD_SERVICE_ACCOUNT": "cart",
	}

	t.Log("clusterctl adds the class to the first cluster, which leaves the class's optional variables out")
	first := c.parse(generate(&west, "production-topology", nil))
	first.dropTopologyVariables("resourceGroup", "network", "workloadServiceAccount")
	first.apply()
	c.apply(generate(&north, "production-topology", northern))
	c.awaitVersions(map[string]string{west.name: version, north.name: version})
	c.expectNoWriteRefused()
	c.Expect(list(c, c, &clusterv1.ClusterClassList{}).Items).To(ConsistOf(HaveField("Name", "aks-production")))
	c.expectSameAsFlavor(c.parse(generate(&west, "production", nil)))
	c.expectSameAsFlavor(c.parse(generate(&north, "production", northern)))
	westOutputs, northOutputs := c.outputs(west.name), c.outputs(north.name)
	for key, value := range westOutputs {
		c.Expect(northOutputs).To(HaveKeyWithValue(key, Not(Equal(value))))
	}
	expectRest(2, c)

	t.Log("Deleting one leaves the other alone")
	northWrites, northResources := north.azureWrites(), north.azureResources()
	c.remove(&clusterv1.Cluster{ObjectMeta: c.meta(west.name)})
	c.awaitVersions(map[string]string{north.name: version})
	c.Expect(west.azureResources()).To(ConsistOf(west.keptByProduction(westOutputs)))
	c.Expect(north.azureWrites()).To(Equal(northWrites))
	c.Expect(north.azureResources()).To(Equal(northResources))
	c.Expect(c.outputs(north.name)).To(Equal(northOutputs))
}

// expectSameAsFlavor expects a cluster of the class to have the specs that the flavor's objects would be stored with.
func (c *testCluster) expectSameAsFlavor(flavor *manifests) {
	c.t.Helper()
	for _, object := range flavor.objects {
		name := object.GetName()
		admitted := func(into client.Object) {
			// A dry run cannot take the name of an object that exists.
			object.SetName(name + "-dry")
			c.Expect(c.sandbox.Client.Create(c.t.Context(), &object, client.DryRunAll)).To(Succeed())
			c.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into)).To(Succeed())
		}
		switch object.GetKind() {
		case infrav1.AzureClusterIdentityKind:
			var want infrav1.AzureClusterIdentity
			admitted(&want)
			c.Expect(get(c, c, &infrav1.AzureClusterIdentity{ObjectMeta: c.meta(name)}).Spec).To(BeComparableTo(want.Spec))
		case infrav1.AzureManagedControlPlaneKind:
			var want infrav1.AzureManagedControlPlane
			admitted(&want)
			got := get(c, c, &infrav1.AzureManagedControlPlane{ObjectMeta: c.meta(name)})
			c.Expect(got.Spec.AzureManagedControlPlaneClassSpec).To(BeComparableTo(want.Spec.AzureManagedControlPlaneClassSpec))
		case infrav1.AzureManagedMachinePoolKind:
			var want infrav1.AzureManagedMachinePool
			admitted(&want)
			poolName := get(c, c, &clusterv1.MachinePool{ObjectMeta: c.meta(name)}).Spec.Template.Spec.InfrastructureRef.Name
			got := get(c, c, &infrav1.AzureManagedMachinePool{ObjectMeta: c.meta(poolName)})
			c.Expect(got.Spec.AzureManagedMachinePoolClassSpec).To(BeComparableTo(want.Spec.AzureManagedMachinePoolClassSpec))
		}
	}
}

// dropTopologyVariables removes these variables from the Cluster.
func (m *manifests) dropTopologyVariables(names ...string) {
	for _, object := range m.objects {
		if object.GetKind() == clusterv1.ClusterKind {
			topology := object.Object["spec"].(map[string]any)["topology"].(map[string]any)
			topology["variables"] = slices.DeleteFunc(topology["variables"].([]any), func(variable any) bool {
				return slices.Contains(names, variable.(map[string]any)["name"].(string))
			})
		}
	}
}

// outputs returns the outputs of a Cluster in c's namespace.
func (c *testCluster) outputs(cluster string) map[string]string {
	c.t.Helper()
	outputs := get(c, c, &corev1.ConfigMap{ObjectMeta: c.meta(cluster + "-outputs")}).Data
	c.Expect(outputs).To(HaveKeyWithValue("APP_CLIENT_ID", HaveLen(36)))
	return outputs
}

// keptByProduction lists what the flavor says that it keeps.
func (c *testCluster) keptByProduction(outputs map[string]string) []string {
	registry := c.groupID() + "/providers/" + azuresim.TypeRegistry + "/" + strings.TrimSuffix(outputs["REGISTRY"], ".azurecr.io")
	return []string{c.groupID(), registry, outputs["WORKSPACE_ID"]}
}

// expectNoWriteRefused lets a lost race pass, since a pool that kubectl applies late may be written while its cluster is.
func (c *testCluster) expectNoWriteRefused() {
	c.t.Helper()
	for _, request := range c.azureRequests() {
		if lost := lostRace(request) && strings.Contains(request.URL, "/managedClusters/"); request.IsWrite() && !lost {
			c.Expect(request.Status).To(BeNumerically("<", http.StatusMultipleChoices), "%s %s", request.Method, request.URL)
		}
	}
}
