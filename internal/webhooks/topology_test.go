package webhooks_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const topologyDryRun = `{metadata: {annotations: {topology.cluster.x-k8s.io/dry-run: ""}}}`

// fromTemplate builds the object that Cluster API's topology controller applies.
func (u *user) fromTemplate(template *unstructured.Unstructured, name string, patches ...string) *unstructured.Unstructured {
	u.t.Helper()
	fields, _, err := unstructured.NestedMap(template.Object, "spec", "template", "spec")
	u.Expect(err).NotTo(HaveOccurred())
	data, err := json.Marshal(map[string]any{
		"apiVersion": template.GetAPIVersion(),
		"kind":       template.GetKind()[:len(template.GetKind())-len("Template")],
		"metadata":   map[string]any{"name": name, "annotations": map[string]any{"cluster.x-k8s.io/cloned-from-name": template.GetName()}},
		"spec":       fields,
	})
	u.Expect(err).NotTo(HaveOccurred())
	return u.manifest(string(data), append([]string{inCluster}, patches...)...)
}

func (u *user) applyAsTopology(obj *unstructured.Unstructured, opts ...client.ApplyOption) *unstructured.Unstructured {
	u.t.Helper()
	u.Expect(u.apply(obj, append(opts, client.ForceOwnership)...)).To(Succeed())
	return obj
}

func topologyPool(name string) string {
	return `{metadata: {labels: {topology.cluster.x-k8s.io/pool-name: ` + name + `}}}`
}

func TestClustersOfOneClassGetTheirOwnGroupsAndNetworks(t *testing.T) {
	u := newUser(t)
	template := u.create(controlPlaneTemplate)
	for _, name := range []string{"c1", "c2"} {
		cp := u.applyAsTopology(u.fromTemplate(template, name+"-x7k2p", `{metadata: {labels: {cluster.x-k8s.io/cluster-name: `+name+`}}}`))
		u.Expect(specField(cp, "resourceGroupName")).To(Equal(name))
		u.Expect(specField(cp, "nodeResourceGroupName")).To(Equal("MC_" + name + "_" + name + "-x7k2p_westeurope"))
		u.Expect(specField(cp, "virtualNetwork", "name")).To(Equal(name + "-x7k2p"))
		u.Expect(specField(cp, "virtualNetwork", "subnet", "name")).To(Equal("class"))
	}
}

func TestTopologyAppliesAndDryRunsChangeNothing(t *testing.T) {
	for kind, base := range map[string]string{"control plane": controlPlaneTemplate, "pool": poolTemplate} {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			template := u.create(base)
			stored := u.applyAsTopology(u.fromTemplate(template, "c1-x7k2p", topologyPool("mp-0")))

			dryRun := u.applyAsTopology(u.fromTemplate(template, "c1-x7k2p", topologyPool("mp-0"), topologyDryRun), client.DryRunAll)
			u.Expect(dryRun.Object["spec"]).To(Equal(stored.Object["spec"]))
			again := u.applyAsTopology(u.fromTemplate(template, "c1-x7k2p", topologyPool("mp-0")))
			u.Expect(again.GetResourceVersion()).To(Equal(stored.GetResourceVersion()))

			rotated := u.applyAsTopology(u.fromTemplate(u.create(base, named("v2")), "c1-x7k2p", topologyPool("mp-0")))
			u.Expect(rotated.Object["spec"]).To(Equal(stored.Object["spec"]))
		})
	}
}

func TestAClassMayLeaveRequiredFieldsToItsPatches(t *testing.T) {
	u := newUser(t)
	template := u.create(controlPlaneTemplate, templateSpec(`version: null, location: null, identityRef: null`))
	u.Expect(u.tryCreate(u.fromTemplate(template, "c1", spec(`version: v1.34.2, identityRef: {name: id}`)))).To(beRefusedWith("spec.location"))
	u.applyAsTopology(u.fromTemplate(template, "c1", spec(`version: v1.34.2, identityRef: {name: id}, location: westeurope`)))

	template = u.create(poolTemplate, templateSpec(`sku: null, mode: null`))
	u.Expect(u.tryCreate(u.fromTemplate(template, "p", spec(`mode: User`)))).To(beRefusedWith("spec.sku"))
	u.applyAsTopology(u.fromTemplate(template, "p", spec(`mode: User, sku: s`)))
}

func TestOnlyTopologyDryRunsMayChangeATemplatesImmutableFields(t *testing.T) {
	for base, change := range map[string]string{poolTemplate: `sku: other`, controlPlaneTemplate: `location: northeurope`} {
		u := newUser(t)
		template := u.create(base)
		u.Expect(u.patch(template, templateSpec(change), client.DryRunAll)).To(beRefusedWith("immutable"))
		u.Expect(u.patch(template, topologyDryRun)).To(Succeed())
		u.Expect(u.patch(template, templateSpec(change))).To(beRefusedWith("immutable"))
		u.Expect(u.patch(template, templateSpec(change), client.DryRunAll)).To(Succeed())
	}
}

func TestPoolsOfOneClassAreNamedByTheTopologyAlone(t *testing.T) {
	names := func(suffix string) (names []string) {
		u := newUser(t)
		template := u.create(poolTemplate)
		for _, name := range []string{"web", "mp-0", "mp-1"} {
			names = append(names, specField(u.applyAsTopology(u.fromTemplate(template, "c1-"+name+suffix, topologyPool(name))), "name"))
		}
		return names
	}
	g := NewWithT(t)
	first := names("-x7k2p")
	g.Expect(first).To(HaveExactElements("web", HavePrefix("mp0"), HavePrefix("mp1")))
	g.Expect(names("-q9d4m")).To(Equal(first))
}

func TestAPoolNameThatCAPZTookFromItsTemplateIsKept(t *testing.T) {
	u := newUser(t)
	template := u.create(poolTemplate, templateSpec(`name: worker`))
	u.applyAsTopology(u.fromTemplate(template, "p", topologyPool("mp-0")))

	u.Expect(u.patch(template, templateSpec(`name: null`))).To(Succeed())
	u.Expect(specField(template, "template", "spec", "name")).To(Equal("worker"))
	for name, fields := range map[string]string{"v2": `name: v2`, "v3": ``} {
		next := u.create(poolTemplate, named(name), templateSpec(fields))
		u.Expect(specField(u.applyAsTopology(u.fromTemplate(next, "p", topologyPool("mp-0"))), "name")).To(Equal("worker"))
	}
	for range 2 {
		replaced := u.manifest(pool, named("p"))
		u.Expect(u.replace(replaced)).To(Succeed())
		u.Expect(specField(replaced, "name")).To(Equal("worker"))
	}
}
