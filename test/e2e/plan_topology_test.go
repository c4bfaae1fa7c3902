//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestAPlanOfAClassPredictsExactlyTheWritesThatClusterAPIAndTheControllerMake(t *testing.T) {
	t.Parallel()
	for name, class := range map[string]struct {
		generate func(*testCluster) string
		// editCluster changes a variable, where the class has any.
		editCluster func(topology map[string]any)
	}{
		"ours": {
			func(c *testCluster) string { return c.generate("--flavor", "topology") },
			func(topology map[string]any) {
				workerEntry(topology)["variables"] = map[string]any{"overrides": []any{map[string]any{"name": "vmSize", "value": "Standard_D8s_v3"}}}
			},
		},
		"production": {
			func(c *testCluster) string { return c.generate("--flavor", "production-topology") },
			func(topology map[string]any) {
				for _, variable := range topology["variables"].([]any) {
					if variable := variable.(map[string]any); variable["name"] == "adminGroupObjectIDs" {
						variable["value"] = []any{"ad314500-0000-4000-8000-000000000002"}
					}
				}
			},
		},
		"capz": {
			func(c *testCluster) string {
				class, cluster := c.capzTemplate("v1.26-aks-clusterclass.yaml"), c.capzTemplate("v1.26-aks-topology.yaml")
				return c.generate("--from", class) + "\n---\n" + c.generate("--from", cluster)
			},
			func(topology map[string]any) { workerEntry(topology)["replicas"] = int64(2) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "plan"+name)
			c.variables["KUBERNETES_VERSION"], c.variables["WORKER_MACHINE_COUNT"] = "v1.34.3", "1"
			m := c.parse(class.generate(c))
			topology := func() map[string]any {
				return m.last(clusterv1.ClusterKind).Object["spec"].(map[string]any)["topology"].(map[string]any)
			}

			t.Log("A new cluster")
			base := c.planAndCarryOut(m, "", func() {
				// The identity comes last, so that the cluster is not created before Cluster API has got to its last pool.
				isIdentity := func(object unstructured.Unstructured) bool {
					return object.GetKind() == infrav1.AzureClusterIdentityKind
				}
				(&manifests{c, slices.DeleteFunc(slices.Clone(m.objects), isIdentity)}).apply()
				c.Eventually(func(g Gomega) []infrav1.AzureManagedMachinePool {
					return list(g, c, &infrav1.AzureManagedMachinePoolList{}).Items
				}).
					Should(And(HaveLen(2), HaveEach(HaveField("OwnerReferences", ContainElement(HaveField("Kind", "MachinePool"))))))
				m.apply()
			})

			t.Log("The class moves on to another template")
			m.replaceWorkerTemplate(`spec: {template: {spec: {nodeLabels: {edited: "yes"}, osSKU: AzureLinux, replacementStrategy: BlueGreen}}}`)
			base = c.planAndCarryOut(m, base, m.apply)

			t.Log("The Cluster is edited")
			class.editCluster(topology())
			base = c.planAndCarryOut(m, base, m.apply)

			t.Log("The version is raised")
			topology()["version"] = "v1.35.2"
			c.planAndCarryOut(m, base, func() {
				// Cluster API refuses a new version until it has seen the last change end.
				c.Eventually(func() error {
					_, err := c.sandbox.Kubectl(t.Context(), "apply", "--filename", "-").Input(m.String()).Output()
					return err
				}, patience, "1s").Should(Succeed())
			})
		})
	}
}

// planAndCarryOut expects the writes that the plan of some manifests shows and no other, and then an empty plan.
// It returns the manifests, as the next base.
func (c *testCluster) planAndCarryOut(m *manifests, base string, carryOut func()) string {
	c.t.Helper()
	writes := func() []string { return writesAmong(slices.DeleteFunc(c.azureRequests(), lostRace)) }
	unknown := strings.NewReplacer("xxxxx", "[a-z0-9]{5}", regexp.QuoteMeta("(known after apply)"), ".+")
	next, before := m.String(), len(writes())
	var predicted []OmegaMatcher
	for _, write := range c.writesIn(c.capaks(2, next, "plan", "-f", "-", "--base", c.file(base), "-o", "json")) {
		predicted = append(predicted, MatchRegexp("^"+unknown.Replace(regexp.QuoteMeta(write))+"$"))
	}
	carryOut()
	c.Eventually(func() []string { return writes()[before:] }).Should(ConsistOf(predicted))
	c.awaitReady()
	c.Eventually(func() (string, error) {
		return c.sandbox.Capaks(c.t.Context(), "plan", "-f", "-").Input(next).Output()
	}, patience, "1s").Should(HaveSuffix("No changes.\n"))
	c.Expect(writes()[before:]).To(ConsistOf(predicted))
	return next
}

// workerEntry returns the last pool of a topology.
func workerEntry(topology map[string]any) map[string]any {
	pools := topology["workers"].(map[string]any)["machinePools"].([]any)
	return pools[len(pools)-1].(map[string]any)
}

// last returns the last object of a kind.
func (m *manifests) last(kind string) *unstructured.Unstructured {
	m.c.t.Helper()
	for i, object := range slices.Backward(m.objects) {
		if object.GetKind() == kind {
			return &m.objects[i]
		}
	}
	m.c.t.Fatalf("the manifests hold no %s", kind)
	return nil
}

// replaceWorkerTemplate gives the class's last kind of pool a patched template of another name.
func (m *manifests) replaceWorkerTemplate(patch string) {
	m.c.t.Helper()
	pool := workerEntry(m.last(clusterv1.ClusterClassKind).Object["spec"].(map[string]any))
	path := []string{"infrastructure", "templateRef", "name"}
	if pool["template"] != nil {
		path = []string{"template", "infrastructure", "ref", "name"} // The class is written in v1beta1.
	}
	name, _, err := unstructured.NestedString(pool, path...)
	m.c.Expect(err).NotTo(HaveOccurred())
	m.c.Expect(unstructured.SetNestedField(pool, name+"-v2", path...)).To(Succeed())
	m.patch(name, infrav1.AzureManagedMachinePoolTemplateKind, "metadata: {name: "+name+"-v2}\n"+patch)
}
