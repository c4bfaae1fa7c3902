package main

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestAPlanReplacesAPoolForADroppedValueUnlessItIsProtected(t *testing.T) {
	r := newRig(t)
	r.addShop()
	r.Expect(r.azure.Edit(clusterID+"/agentPools/work", func(body map[string]any) { body["properties"].(map[string]any)["osDiskSizeGB"] = 200 })).To(Succeed())
	base := shopWith("", "osDiskSizeGB: 200")

	dropped := r.plan(2, shopWith("", "replacementStrategy: BlueGreen"), base).Clusters[0]
	r.Expect(changes(dropped.Changes)).To(Equal([]string{"replace agentPools/work; remove properties.osDiskSizeGB: 200 (forces the replacement)"}))

	held := r.plan(1, shopWith("deletionPolicy: Protect", "replacementStrategy: BlueGreen"), base).Clusters[0]
	r.Expect(held.Changes).To(BeEmpty())
	r.Expect(held.Refusals).To(ContainElement(HaveField("Reason", infrav1.DeletionProtectedReason)))
}

func TestAFixedFieldIsReplacedOnlyWithBlueGreen(t *testing.T) {
	r := newRig(t)
	r.addShop()
	r.Expect(r.plan(1, shopWith("", "maxPods: 77")).Clusters[0].Refusals).To(ConsistOf(HaveField("Reason", infrav1.ImmutableFieldReason)))

	r.plan(0, shopWith("", "replacementStrategy: BlueGreen"), shopWith("", "osDiskSizeGB: 128"))

	only := shop("  mode: System\n  sku: Standard_D2s_v3", "  mode: System\n  sku: Standard_D4s_v3\n  replacementStrategy: BlueGreen", "replicas: 1", "replicas: 4")
	replaced := r.plan(2, only, shop()).Clusters[0].Changes
	r.Expect(changes(replaced)).To(Equal([]string{
		`replace agentPools/system; change properties.vmSize: "Standard_D2s_v3" -> "Standard_D4s_v3" (forces the replacement); change properties.count: 1 -> 4`}))

	t.Log("Halfway through, only the deletion is left; afterwards, nothing")
	r.put(replaced[0].By, `{"properties": {"mode": "System", "count": 4, "vmSize": "Standard_D4s_v3", "osDiskType": "Managed",
		"vnetSubnetID": "`+vnetID+`/subnets/shop", "tags": {"cluster-api-provider-aks_pool": "system/any"}}}`)
	r.Expect(changes(r.plan(2, only).Clusters[0].Changes)).To(Equal([]string{"delete agentPools/system"}))
	r.azure.Remove(replaced[0].ID)
	r.plan(0, only)
	r.plan(0, strings.Replace(only, "  replicas: 4\n", "", 1))
}
