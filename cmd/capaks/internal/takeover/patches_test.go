package takeover

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestPatchedFieldsThatWouldStallAClusterRefuseTheTakeover(t *testing.T) {
	r := newRig(t)
	found := func() []string {
		s, err := r.takeover().takeSnapshot(r.ctx)
		r.Expect(err).NotTo(HaveOccurred())
		return problems(s.report())
	}
	pool := &infrav1.AzureManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop-pool1"}}
	r.patch(controlPlane("shop"), `spec: {asoManagedClusterPatches: ["spec: {enablePodSecurityPolicy: false}", "spec: {enableRBCA: true}"]}`)
	r.patch(pool, `spec: {asoManagedClustersAgentPoolPatches: ["spec: {artifactStreamingProfile: {enabled: true}}"]}`)
	r.Expect(found()).To(ConsistOf(
		And(ContainSubstring("asoManagedClusterPatches[1]"), ContainSubstring("did you mean enableRBAC?")),
		And(ContainSubstring("shop-pool1"), ContainSubstring("spec.artifactStreamingProfile: AKS API version 2026-01-01 does not have this field"))))

	r.patch(controlPlane("shop"), `spec: {enablePreviewFeatures: true, asoManagedClusterPatches: ["spec: {enablePodSecurityPolicy: false}"]}`)
	r.Expect(found()).To(BeEmpty())
}

func TestAFalseThatMayNotBeAzuresDefaultRefusesTheTakeover(t *testing.T) {
	r := newRig(t)
	r.patch(controlPlane("shop"), `spec: {asoManagedClusterPatches: ["spec: {networkProfile: {kubeProxyConfig: {enabled: false}}}"]}`)
	s, err := r.takeover().takeSnapshot(r.ctx)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(problems(s.report())).To(ConsistOf(ContainSubstring("kubeProxyConfig: AKS API version 2026-01-01 does not have this field")))
}
