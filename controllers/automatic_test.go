package controllers

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

func TestAnAutomaticClusterNeedsNoPool(t *testing.T) {
	t.Parallel()
	for _, spec := range []string{
		`sku: {name: Automatic}, sshPublicKey: ""`,
		`sku: {name: Automatic}, hostedSystemProfile: {enabled: true}`,
		`armProperties: {sku: {name: Automatic}}`,
		`aksManagedNetwork: true, sku: {tier: Standard}, armAPIVersion: "2026-02-01", armProperties: {sku: {name: Automatic}, properties: {hostedSystemProfile: {enabled: true}}}`,
	} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			sent := w.bodiesPut(w.clusterID())
			w.addCluster(name, withSpec(w, spec))
			w.settle()

			w.Expect(sent()).To(HaveLen(1))
			w.Expect(sent()[0]["properties"]).NotTo(Or(HaveKey("agentPoolProfiles"), HaveKey("linuxProfile"), HaveKey("oidcIssuerProfile")))
			w.expectInAzure(w.clusterID(), `sku: {name: Automatic, tier: Standard},
				properties: {hostedSystemProfile: {enabled: true}, disableLocalAccounts: true, networkProfile: {networkPluginMode: overlay, networkDataplane: cilium}}`)
			w.Expect(w.kubeconfigToken()).NotTo(BeEmpty())
			w.expectRest()

			w.changeSpec(`version: v1.34.0`, putDemoCluster)
			w.addPool(name, "user", infrav1.NodePoolModeUser)
			w.settle()
			w.delete(w.machinePoolOf("user"))
			w.awaitGone(w.machinePoolOf("user"))
			w.deleteDemo()
			w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
			w.expectNoWriteRefused()
		})
	}
}

func TestAnAutomaticClusterWaitsForAPoolThatMayBeItsSystemPool(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addCluster(name, withSpec(w, `sku: {name: Automatic}`))
	w.addPool(name, "system", infrav1.NodePoolModeSystem, withPoolSpec(w, `managementPolicy: Observe, osDiskType: Ephemeral`))
	w.awaitSynced(infrav1.NoSystemPoolReason, "hostedSystemProfile.enabled")

	edit(w, "system", func(pool *managedPool) { pool.Spec.ManagementPolicy = "" })
	w.settle()
	w.expectInAzure(w.clusterID(), `sku: {name: Automatic}, properties: {hostedSystemProfile: null}`)
	w.expectInAzure(w.poolID("system"), `properties: {mode: System}`)
}

func TestAClusterStaysOfItsKindUnlessTheSpecNamesAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// This leaves the record as the last release stored it for every cluster, with the name among its fields.
	w.addSmallDemo(withSpec(w, `sku: {name: Base}`))
	w.settle()
	record, _ := lastapplied.ReadOrEmpty(w.controlPlane()).Record(azure.ParseID(w.clusterID()))
	w.Expect(record.Fields).To(ContainElement("/sku/name"))

	w.setInAzure(w.clusterID(), "sku", drift.Document{"name": "Automatic", "tier": "Standard"})
	w.changeSpec(`sku: {name: null}`)
	w.awaitDrift()
	w.changeSpec(`apiServerAccessProfile: {authorizedIPRanges: [203.0.113.7/32]}`, putDemoCluster)
	w.expectInAzure(w.clusterID(), `sku: {name: Automatic, tier: Standard}`)

	w.changeSpec(`sku: {name: Base, tier: Standard}`, putDemoCluster)
	w.expectInAzure(w.clusterID(), `sku: {name: Base}`)
	w.changeSpec(`sku: {name: null}`)
	w.expectRest()
}

func TestNodeAutoProvisioningIsTurnedOffOnlyInSoManyWords(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `networkPluginMode: overlay, networkDataplane: cilium, nodeProvisioningProfile: {mode: Auto, defaultNodePools: None}`))
	w.settle()
	w.expectInAzure(w.clusterID(), `properties: {nodeProvisioningProfile: {mode: Auto, defaultNodePools: None}, networkProfile: {networkPolicy: cilium}}`)

	edit(w, name, func(cp *controlPlane) { cp.Spec.NodeProvisioningProfile = nil })
	w.awaitSynced(infrav1.FieldNotAppliedReason, "nodeProvisioningProfile")
	w.expectInAzure(w.clusterID(), `properties: {nodeProvisioningProfile: {mode: Auto, defaultNodePools: None}}`)
}
