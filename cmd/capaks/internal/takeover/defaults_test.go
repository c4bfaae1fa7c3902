package takeover

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAFalseThatMayNotBeAzuresDefaultRefusesTheTakeover(t *testing.T) {
	r := newRig(t)
	r.patch(controlPlane("shop"), `spec: {asoManagedClusterPatches: ["spec: {networkProfile: {kubeProxyConfig: {enabled: false}}}"]}`)
	s, err := r.takeover().takeSnapshot(r.ctx)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(problems(s.report())).To(ConsistOf(ContainSubstring("kubeProxyConfig: AKS API version 2026-01-01 does not have this field")))
}
