package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAnAutomaticClusterWithoutPoolsIsPlannedAndImported(t *testing.T) {
	r := newRig(t)
	manifests := strings.Join(strings.Split(shop(inControlPlane, inControlPlane+"  sku: {name: Automatic}\n"), "---\n")[:3], "---\n")
	r.Expect(changes(r.plan(2, manifests).Clusters[0].Changes)).To(Equal([]string{"create resourceGroups/shop", "create managedClusters/shop"}))
	user := "---\n" + strings.Join(strings.Split(shop(inWorkPool, inWorkPool+"  armAPIVersion: \"2026-05-01\"\n"), "---\n")[5:], "---\n")
	r.Expect(changes(r.plan(2, manifests+user).Clusters[0].Changes)).To(ContainElements("create managedClusters/shop", "create agentPools/work"))

	r.put(groupID, `{"location": "westeurope"}`)
	r.put(clusterID+"?api-version=2026-02-01", `{"location": "westeurope", "sku": {"name": "Automatic", "tier": "Standard"}, "identity": {"type": "SystemAssigned"},
		"properties": {"dnsPrefix": "shop", "hostedSystemProfile": {"enabled": true}}}`)
	imported := r.importShop()
	r.expectEmptyPlan(imported)
	r.Expect(imported.Out).To(And(ContainSubstring("name: Automatic"), Not(ContainSubstring("armProperties"))))
}
