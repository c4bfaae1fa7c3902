package webhooks_test

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

const (
	hosted       = `hostedSystemProfile: {enabled: false}`
	streaming    = `artifactStreamingProfile: {enabled: true}`
	notAtDefault = `AKS API version 2026-01-01 does not have this field; `
)

func clusterPatch(fields string) string {
	return `asoManagedClusterPatches: ["spec: {` + fields + `}"]`
}

const streamingPatch = `asoManagedClustersAgentPoolPatches: ["spec: {` + streaming + `}"]`

func TestAControlPlanesFreeFormFieldsAreCheckedAgainstItsAPIVersion(t *testing.T) {
	shared := []rule{
		{arm(hosted), ``, `armProperties.properties.hostedSystemProfile: Invalid value: ` + notAtDefault + `set armAPIVersion to "2026-02-01"`},
		{clusterPatch(hosted), ``, `asoManagedClusterPatches[0]: Invalid value: spec.hostedSystemProfile: ` + notAtDefault + `set armAPIVersion to "2026-02-01"`},
		{armSecret("properties.hostedSystemProfile.nodeSubnetID"), ``, `armSecretProperties[0].path: Invalid value: properties.hostedSystemProfile: ` + notAtDefault},
		{arm(hosted) + `, armAPIVersion: "2026-02-01"`, ``, ``},
		{clusterPatch(hosted) + `, enablePreviewFeatures: true`, ``, ``},
		{clusterPatch(hosted) + `, enablePreviewFeatures: true, armAPIVersion: "2026-01-01"`, ``, notAtDefault},
	}
	own := []rule{
		{arm(hosted) + `, armAPIVersion: "2026-02-01"`, `armAPIVersion: null`, notAtDefault},
		{clusterPatch(hosted) + `, enablePreviewFeatures: true`, `enablePreviewFeatures: false`, notAtDefault},
		{clusterPatch(`enablePodSecurityPolicy: false`), ``, `only earlier versions have it, such as 2025-02-01`},
		{clusterPatch(`enablePodSecurityPolicy: false`) + `, armAPIVersion: "2025-02-01"`, ``, ``},
		{arm(`storageProfil: {}`), ``, `did you mean storageProfile?`},
		{arm(`STORAGEPROFILE: {diskCsiDriver: {enabled: true}}, hostedSystemProfile: null`), ``, ``},
		{arm(`hostedSystemProfile: {enabled: 1}`) + `, armAPIVersion: "2026-02-01"`, ``, `hostedSystemProfile.enabled: Invalid value: must be true or false`},
		{`asoManagedClusterPatches: ["spec: {` + hosted + `}", "spec: {hostedSystemProfile: null, networkProfile: {kubeProxyConfig: null}}"]`, ``, ``},
	}
	t.Run("control plane", func(t *testing.T) { checkRules(t, controlPlane, spec, append(own, shared...)) })
	t.Run("template", func(t *testing.T) { checkRules(t, controlPlaneTemplate, templateSpec, admitted(shared)) })
}

func TestAPoolsFreeFormFieldsAreCheckedAgainstItsOwnAPIVersion(t *testing.T) {
	rules := []rule{
		{streamingPatch + `, armAPIVersion: "2026-01-01"`, ``, notAtDefault + `set armAPIVersion to "2026-03-01"`},
		{arm(streaming) + `, armAPIVersion: "2026-02-01"`, ``, `AKS API version 2026-02-01 does not have this field`},
		{arm(streaming) + `, armAPIVersion: "2026-03-01"`, ``, ``},
	}
	t.Run("pool", func(t *testing.T) { checkRules(t, pool, spec, rules) })
	t.Run("template", func(t *testing.T) { checkRules(t, poolTemplate, templateSpec, admitted(rules)) })
}

func TestAPoolIsCheckedAgainstTheAPIVersionOfItsControlPlaneOnceThatIsThere(t *testing.T) {
	u := newUser(t)
	u.create(pool, named("early"), inCluster, spec(streamingPatch))
	u.create(poolTemplate, templateSpec(streamingPatch))
	warning := ContainSubstring("unless the control plane selects another API version: " + notAtDefault)
	u.Expect(u.warnings).To(HaveExactElements(warning, warning))

	u.create(cluster, spec(`controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedControlPlane, name: demo}`))
	cp := u.create(controlPlane)
	u.Expect(u.tryCreate(u.manifest(pool, inCluster, spec(streamingPatch)))).To(beRefusedWith(notAtDefault))
	u.create(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: any}, spec: {clusterName: c1, template: {spec: {clusterName: c1,
  bootstrap: {dataSecretName: ""}, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedMachinePool, name: pool1}}}}}`)
	u.Expect(u.tryCreate(u.manifest(pool, spec(arm(streaming))))).To(beRefusedWith(notAtDefault), "its MachinePool names the Cluster")

	u.Expect(u.patch(cp, spec(`armAPIVersion: "2026-03-01"`))).To(Succeed())
	u.warnings = nil
	u.create(pool, spec(arm(streaming)))
	u.Expect(u.warnings).To(BeEmpty())
}

func TestUnderAnUnknownAPIVersionAdmissionOnlyWarns(t *testing.T) {
	u := newUser(t)
	u.create(controlPlane, spec(unknownVersion+`, `+arm(hosted+`, storageProfil: {}`)+`, `+clusterPatch(`safeguardsProfile: {level: Warning}`)))
	u.Expect(u.warnings).To(ConsistOf(ContainSubstring("did you mean storageProfile?"), ContainSubstring("only earlier versions have it")))
}

func TestAnObjectThatWasStoredWithMissingFieldsCanBeEditedMovedAndDeleted(t *testing.T) {
	u := newUser(t)
	stale := spec(`asoManagedClusterPatches: ["spec: {enableFIPS: true}", "spec: {enablePodSecurityPolicy: false, ` + hosted + `}"]`)
	cp := u.plant(u.manifest(controlPlane, stale))
	u.Expect(u.patch(cp, spec(`version: v1.35.0`))).To(Succeed())
	u.Expect(u.warnings).To(HaveLen(3))
	u.Expect(u.patch(cp, spec(clusterPatch(hosted)))).To(Succeed(), "one fault at a time can go, though the others then move")
	u.Expect(u.patch(cp, spec(clusterPatch(`hostedSystemProfile: {enabled: true}`)))).To(beRefusedWith(notAtDefault))
	u.Expect(u.patch(cp, spec(arm(`enableFIPS: false`)))).To(beRefusedWith(notAtDefault))
	u.Expect(u.client.Delete(t.Context(), cp)).To(Succeed())

	u.create(controlPlane, named("moved"), stale, `{metadata: {annotations: {`+infrav1.LastAppliedAnnotation+`: '{"version": 1}'}}}`)
}
