package webhooks_test

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

const (
	dailyDefaultWindow = `maintenanceWindows: [{name: default, schedule: {daily: {intervalDays: 1}}, startTime: "02:00", durationHours: 4}]`
	autoscaling        = `scaling: {minSize: 1, maxSize: 3}`
	fromVelero         = `{metadata: {labels: {velero.io/restore-name: r}}}`
)

func ownedByA(kind string) string {
	return `{metadata: {ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, kind: ` + kind + `, name: c1, uid: u1}]}}`
}

func withFinalizer(name string) string { return `{metadata: {finalizers: [` + name + `]}}` }

// withControlPlane creates the Cluster c1 and its control plane.
func (u *user) withControlPlane(fields string) {
	u.t.Helper()
	u.create(cluster, spec(`controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedControlPlane, name: demo}`))
	u.create(controlPlane, spec(fields))
	u.warnings = nil
}

func TestWhatWasStoredCanBeMovedAndRestoredWhereANewObjectIsRefused(t *testing.T) {
	record := annotated(infrav1.LastAppliedAnnotation, `'{"version": 1}'`)
	for kind, c := range map[string]struct {
		base string
		// signs each show that an object was stored, and fresh does not.
		signs []string
		fresh string
		// refused holds manifests by a text of their refusal.
		refused map[string]string
	}{
		"control plane": {
			controlPlane, []string{record, hasEndpoint, fromVelero, ownedByA("Cluster"), withFinalizer(infrav1.ControlPlaneFinalizer)}, ownedByA("Secret"),
			map[string]string{
				"must be weekly":        spec(dailyDefaultWindow),
				"only earlier versions": spec(clusterPatch(`enablePodSecurityPolicy: false`)),
				"did you mean":          spec(clusterPatch(`networkProfile: {netwrokPolicy: azure}`)),
				"is set by Azure":       spec(arm(`fqdn: a`)),
				"must be an IPv4":       `{metadata: {labels: {cluster.x-k8s.io/cluster-name: c1}}, spec: {dnsServiceIP: "::ffff:10.0.0.10"}}`,
			},
		},
		"control plane without a cluster": {
			controlPlane, []string{fromVelero, ownedByA("Cluster")}, withFinalizer("example.com/hold"),
			map[string]string{"no new Basic": spec(`loadBalancerSKU: Basic`)},
		},
		"pool": {
			pool, []string{record, spec(`providerIDList: ["azure:///a"]`), fromVelero, ownedByA("MachinePool"), withFinalizer(infrav1.MachinePoolFinalizer)}, ownedByA("Cluster"),
			map[string]string{
				"spec.scaling":       spec(armVMs + `, ` + autoscaling),
				"spec.scaleDownMode": spec(patchedVMs + `, scaleDownMode: Deallocate`),
				notAtDefault:         spec(streamingPatch + `, armAPIVersion: "2026-01-01"`),
				"must be Linux":      spec(`mode: System, osType: Windows`),
			},
		},
		"template": {
			controlPlaneTemplate, []string{fromVelero, ownedByA("ClusterClass")}, ``,
			map[string]string{"is set by Azure": templateSpec(arm(`fqdn: a`))},
		},
	} {
		for text, invalid := range c.refused {
			t.Run(kind+" "+text, func(t *testing.T) {
				u := newUser(t)
				u.Expect(u.tryCreate(u.manifest(c.base, invalid, c.fresh))).To(beRefusedWith(text))
				for i, sign := range c.signs {
					u.warnings = nil
					u.create(c.base, invalid, sign, named("moved"+string(rune('a'+i))))
					u.Expect(u.warnings).To(ContainElement(ContainSubstring(text)), sign)
				}
			})
		}
	}
}

func TestAMovedObjectGainsNoFaultByAnEdit(t *testing.T) {
	u := newUser(t)
	cp := u.create(controlPlane, hasEndpoint, ownedByA("Cluster"))
	u.Expect(u.patch(cp, spec(dailyDefaultWindow))).To(beRefusedWith("must be weekly"))
}

func TestATemplateIsOnlyWarnedOfWhatEarlierReleasesAdmitted(t *testing.T) {
	for text, manifest := range map[string][2]string{
		notAtDefault:            {controlPlaneTemplate, clusterPatch(`networkProfile: {kubeProxyConfig: {enabled: true}}`)},
		"only earlier versions": {controlPlaneTemplate, clusterPatch(`enablePodSecurityPolicy: false`)},
		"did you mean":          {controlPlaneTemplate, arm(`storageProfil: {}`)},
		"must be weekly":        {controlPlaneTemplate, dailyDefaultWindow},
		"2026-03-01":            {poolTemplate, streamingPatch + `, armAPIVersion: "2026-01-01"`},
		"spec.scaling":          {poolTemplate, armVMs + `, ` + autoscaling},
		"spec.scaleDownMode":    {poolTemplate, patchedVMs + `, scaleDownMode: Deallocate`},
	} {
		u := newUser(t)
		u.create(manifest[0], templateSpec(manifest[1]))
		u.Expect(u.warnings).To(ConsistOf(ContainSubstring(text)))
	}
}

func TestWhatOnlyObservesIsOnlyWarnedOfItsAPIVersion(t *testing.T) {
	u := newUser(t)
	u.withControlPlane(`managementPolicy: Observe, ` + clusterPatch(`enablePodSecurityPolicy: false`))
	u.create(pool, inCluster, spec(streamingPatch))
	u.Expect(u.warnings).To(ConsistOf(ContainSubstring(notAtDefault)))
	u.Expect(u.tryCreate(u.manifest(pool, named("managed"), inCluster, spec(streamingPatch+`, managementPolicy: Manage`)))).To(beRefusedWith(notAtDefault))
}
