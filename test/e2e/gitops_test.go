//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestApplyingTheSameManifestsAgainChangesNothing(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		flag string
		// capz is one of CAPZ's templates, whose MachinePools have the older API version.
		capz string
	}{
		"client-side":                  {flag: "--server-side=false"},
		"server-side":                  {flag: "--server-side"},
		"server-side, CAPZ's template": {flag: "--server-side", capz: "v1.26-aks.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "gitops")
			var from []string
			if test.capz != "" {
				from = []string{"--from", c.capzTemplate(test.capz)}
			}
			manifests := c.manifests(from...)
			manifests.set(infrav1.AzureManagedControlPlaneKind, "", "spec", "sshPublicKey")
			manifests.renderAsHelmDoes()
			manifests.autoscale("pool1")
			apply := func() {
				t.Helper()
				c.apply(manifests.String(), test.flag)
			}
			apply()
			c.awaitRunning(2, 2)
			writes, generations := c.azureWrites(), c.specGenerations()
			key := get(c, c, c.controlPlane()).Spec.SSHPublicKey
			c.Expect(key).To(HaveValue(Not(BeEmpty())))

			for range 3 {
				apply()
				c.awaitRunning(2, 2)
			}
			c.Expect(c.specGenerations()).To(Equal(generations))
			c.Expect(c.azureWrites()).To(Equal(writes))

			t.Log("The autoscaler moves on, and the manifests still say 2")
			c.autoscaleTo("pool1", 4)
			c.awaitFollowing("pool1", 4)
			for range 3 {
				apply()
				c.awaitFollowing("pool1", 4)
			}
			c.awaitRunning(2, 4)
			c.Expect(c.agentPool(c, "pool1").Properties.Count).To(Equal(ptr.To[int32](4)))
			c.Expect(c.azureWrites()).To(Equal(writes))

			t.Log("A real change is the next write, and the only one")
			manifests.set(infrav1.AzureManagedControlPlaneKind, map[string]any{"tier": "Standard"}, "spec", "sku")
			apply()
			c.awaitFollowing("pool1", 4)
			c.awaitRunning(2, 4)
			c.Expect(c.aks(c).SKU.Tier).To(HaveValue(BeEquivalentTo("Standard")))
			c.Expect(c.azureWrites()[len(writes):]).To(Equal([]string{"PUT " + c.aksID()}))
			c.Expect(get(c, c, c.controlPlane()).Spec.SSHPublicKey).To(Equal(key))
		})
	}
}

// renderAsHelmDoes adds the nulls that a chart leaves for unset values, both where admission has a default and where it has none.
func (m *manifests) renderAsHelmDoes() {
	m.c.t.Helper()
	for kind, fields := range map[string][]string{
		infrav1.AzureManagedControlPlaneKind: {
			"additionalTags", "addonProfiles", "aadProfile", "apiServerAccessProfile", "autoscalerProfile", "loadBalancerProfile", "networkPolicy",
			"sku", "dnsPrefix", "nodeResourceGroupName", "virtualNetwork", "networkPlugin", "loadBalancerSKU",
		},
		infrav1.AzureManagedMachinePoolKind: {
			"additionalTags", "availabilityZones", "nodeLabels", "taints", "scaling", "maxPods", "kubeletConfig", "osType", "osDiskType", "scaleDownMode",
		},
	} {
		for _, field := range fields {
			m.set(kind, nil, "spec", field)
		}
		m.set(kind, nil, "metadata", "labels")
		m.set(kind, nil, "metadata", "annotations")
	}
	m.set(infrav1.AzureManagedClusterKind, nil, "spec")
}

// autoscale gives one pool a scaling range, and leaves its MachinePool's replicas in.
func (m *manifests) autoscale(pool string) {
	m.c.t.Helper()
	objects := m.take(m.c.name + "-" + pool)
	objects.set(infrav1.AzureManagedMachinePoolKind, map[string]any{"minSize": int64(1), "maxSize": int64(5)}, "spec", "scaling")
	m.objects = append(m.objects, objects.objects...)
}

// autoscaleTo does what the cluster autoscaler does.
func (c *testCluster) autoscaleTo(pool string, count float64) {
	c.t.Helper()
	c.Expect(c.sandbox.Azure.Edit(c.agentPoolID(pool), func(body map[string]any) {
		c.Expect(unstructured.SetNestedField(body, count, "properties", "count")).To(Succeed())
	})).To(Succeed())
}

// awaitFollowing waits until the provider has set a MachinePool's replicas to this count, and has given up owning the field.
// Those are two writes, and a server-side apply between them meets a conflict.
func (c *testCluster) awaitFollowing(pool string, count int32) {
	c.t.Helper()
	c.Eventually(func(g Gomega) {
		machinePool := get(g, c, c.machinePool(pool))
		g.Expect(machinePool.Spec.Replicas).To(Equal(&count))
		g.Expect(machinePool.Annotations).To(HaveKeyWithValue(clusterv1.ReplicasManagedByAnnotation, "true"))
		g.Expect(machinePool.ManagedFields).NotTo(ContainElement(HaveField("Manager", HavePrefix("cluster-api-provider-aks"))))
	}).Should(Succeed())
}

// specGenerations returns the generation of the control plane, of the AzureManagedCluster and of each pool.
func (c *testCluster) specGenerations() []int64 {
	c.t.Helper()
	generations := []int64{get(c, c, c.controlPlane()).Generation, get(c, c, c.infraCluster()).Generation}
	for _, pool := range list(c, c, &infrav1.AzureManagedMachinePoolList{}).Items {
		generations = append(generations, pool.Generation)
	}
	return generations
}
