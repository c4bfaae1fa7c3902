package webhooks_test

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestBlueGreenLetsFixedFieldsChange(t *testing.T) {
	const (
		blueGreen = `replacementStrategy: BlueGreen`
		remedy    = `unless replacementStrategy is BlueGreen`
		changes   = `sku: other, osDiskSizeGB: 64, osDiskType: Ephemeral, maxPods: 50, availabilityZones: ["1"], podSubnetName: pods, ` +
			`scaleSetPriority: Spot, kubeletConfig: {podMaxPids: 1}, subnetName: s2, enableFIPS: false, enableEncryptionAtHost: false`
		fixed = `subnetName: s1, enableFIPS: true, enableEncryptionAtHost: true`
	)
	rules := []rule{
		{``, `sku: other`, `must stay "Standard_D2s_v3", ` + remedy},
		{``, `podSubnetName: pods`, remedy},
		{`osType: Windows, osSKU: Windows2019`, `osSKU: Windows2022`, remedy},
		{`osSKU: Ubuntu`, `osSKU: AzureLinux`, ``},
		{fixed, blueGreen + `, ` + changes, ``},
		{blueGreen, `replacementStrategy: null, sku: other`, ``},
		{blueGreen + `, name: web`, `name: other`, `must stay "web"`},
		{blueGreen, `osType: Windows`, `osType`},
	}
	t.Run("pool", func(t *testing.T) {
		checkRules(t, pool, spec, append(rules, rule{blueGreen, `maxPods: 251`, `must be from 10 to 250`}))
	})
	t.Run("template", func(t *testing.T) { checkRules(t, poolTemplate, templateSpec, rules) })
}

func TestPoliciesStayEditableDuringDeletion(t *testing.T) {
	const policies = `managementPolicy: Observe, deletionPolicy: Orphan`
	for base, change := range map[string]string{controlPlane: policies + `, virtualNetwork: {` + policies + `}`, pool: policies} {
		u := newUser(t)
		obj := u.create(base, spec(`deletionPolicy: Protect`), `{metadata: {finalizers: [example.com/hold]}}`)
		u.Expect(specField(obj, "managementPolicy")).To(BeEmpty(), "empty means inherit, so it has no default")
		u.Expect(u.client.Delete(t.Context(), obj)).To(Succeed())
		u.Expect(u.patch(obj, spec(change))).To(Succeed())
		u.Expect(specField(obj, "deletionPolicy")).To(Equal("Orphan"))
	}
}
