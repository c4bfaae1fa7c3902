package controllers

import (
	"testing"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

func TestAUserPoolThatStaysOutOfTheRequestDoesNotHoldAnAutomaticClusterBack(t *testing.T) {
	t.Parallel()
	for _, spec := range []string{`armAPIVersion: "2026-05-01"`, `managementPolicy: Observe`} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addCluster(name, withSpec(w, `sku: {name: Automatic}`))
			w.addPool(name, "user", infrav1.NodePoolModeUser, withPoolSpec(w, spec))
			w.until(resync, func() bool { return kube.IsTrue(w.controlPlane().Status.Conditions, infrav1.ReadyCondition) })
			w.expectInAzure(w.clusterID(), `properties: {hostedSystemProfile: {enabled: true}}`)

			edit(w, "user", func(pool *managedPool) { pool.Spec.ManagementPolicy = "" })
			w.settle()
			w.expectInAzure(w.poolID("user"), `properties: {mode: User}`)
		})
	}
}
