package webhooks_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

const (
	typedVMs   = `type: VirtualMachines`
	armVMs     = `armProperties: {properties: {type: VirtualMachines}}`
	patchedVMs = `asoManagedClustersAgentPoolPatches: ['{"spec": {"type": "VirtualMachines"}}']`
)

func TestAVirtualMachinesPoolIsRefusedWhatItCannotHaveHoweverItsTypeIsDeclared(t *testing.T) {
	u := newUser(t)
	for i, kind := range []string{typedVMs, armVMs, patchedVMs} {
		name := named(fmt.Sprint("p", i))
		for fields, refusal := range map[string]string{
			`scaling: {minSize: 1, maxSize: 2}`:                                                       "scaling",
			`scaleDownMode: Deallocate`:                                                               "scaleDownMode",
			`additionalSizes: [{sku: standard_d2s_v3, count: 1}]`:                                     "must differ from sku",
			`additionalSizes: [{sku: Standard_D4ps_v5, count: 1}]`:                                    "must be an x86 size without a GPU",
			`additionalSizes: [{sku: Standard_NC6s_v3, count: 1}]`:                                    "must be an x86 size without a GPU",
			`additionalSizes: [{sku: Standard_D4s_v3, count: -1}]`:                                    "count",
			`armProperties: {properties: {creationData: {sourceResourceId: ` + providers + `a/b/c}}}`: "snapshot",
			`additionalSizes: [{sku: Standard_D4s_v3, count: 1}], armProperties: {properties: {virtualMachinesProfile: {scale: {manual: [{size: a, count: 1}]}}}}`: "in one place",
			`armProperties: {properties: {virtualMachinesProfile: {scale: {manual: [{size: Standard_D4s_v3, count: 1}, {size: Standard_NC6s_v3, count: 1}]}}}}`:    "cannot mix",
		} {
			u.Expect(u.tryCreate(u.manifest(pool, name, spec(kind), spec(fields)))).To(beRefusedWith(refusal), "%s, %s", kind, fields)
			if kind == typedVMs {
				u.Expect(u.tryCreate(u.manifest(poolTemplate, name, templateSpec(kind), templateSpec(fields)))).To(beRefusedWith(refusal), fields)
			}
		}
		const sizes = `additionalSizes: [{sku: Standard_D4s_v3, count: 1}, {sku: Standard_DS2_v2, count: 0}]`
		u.create(pool, name, spec(kind), spec(sizes))
		u.create(poolTemplate, name, templateSpec(kind), templateSpec(sizes+`, sku: ""`))
	}
	u.Expect(u.tryCreate(u.manifest(pool, spec(`additionalSizes: [{sku: Standard_D4s_v3, count: 1}]`)))).To(beRefusedWith("only when type is VirtualMachines"))
}

func TestAPoolsTypeIsFixedButNotTheWayItIsDeclared(t *testing.T) {
	u := newUser(t)
	obj := u.create(pool, spec(armVMs))
	u.Expect(u.patch(obj, spec(`armProperties: null`))).To(beRefusedWith("spec.type"))
	u.Expect(u.patch(obj, spec(typedVMs+`, armProperties: null`))).To(Succeed())

	scaleSet := u.create(pool, named("other"))
	u.Expect(u.patch(scaleSet, spec(`type: VirtualMachineScaleSets`))).To(Succeed())
	u.Expect(u.patch(scaleSet, spec(armVMs))).To(beRefusedWith("unless replacementStrategy is BlueGreen"))

	template := u.create(poolTemplate)
	u.Expect(u.patch(template, templateSpec(typedVMs))).To(beRefusedWith("spec.template.spec.type"))
}

func TestASizeWithNodesLeavesAVirtualMachinesPoolOnlyByItsCountOrByBlueGreen(t *testing.T) {
	const (
		withD8   = typedVMs + `, additionalSizes: [{sku: Standard_D8s_v3, count: 1}]`
		retireD2 = `additionalSizes: [{sku: Standard_D2s_v3, count: 0}]`
		losesD2  = `nodes of the size Standard_D2s_v3. To have them deleted, list that size in additionalSizes with count: 0`
	)
	written := func(scale string) string { return arm(`virtualMachinesProfile: {scale: {` + scale + `}}`) }
	manual := func(size string) string { return written(`manual: [{size: ` + size + `, count: 1}]`) }
	autoscaled := func(size string) string {
		return `armAPIVersion: "2026-05-01", ` + written(`autoscale: [{size: `+size+`, minCount: 1, maxCount: 2}]`)
	}
	rules := []rule{
		{typedVMs, `sku: Standard_E8-4ds_v5`, losesD2},
		{typedVMs, `sku: standard_d2s_v3`, ``},
		{typedVMs, `sku: Standard_E8-4ds_v5, ` + retireD2, ``},
		{typedVMs, `sku: Standard_E8-4ds_v5, replacementStrategy: BlueGreen`, ``},
		{typedVMs, `sku: Standard_D4pds_v5`, `must stay an x86 size without a GPU, unless replacementStrategy is BlueGreen`},
		{typedVMs, `sku: Standard_D4pds_v5, replacementStrategy: BlueGreen`, ``},
		{withD8, `additionalSizes: null`, `nodes of the size Standard_D8s_v3`},
		{withD8, `additionalSizes: [{sku: Standard_D8s_v3, count: 0}]`, ``},
		{typedVMs + `, sku: Standard_D4s_v3, ` + retireD2, `additionalSizes: null`, ``},
		{typedVMs, manual("Standard_D2s_v3"), ``},
		{typedVMs, manual("Standard_D4s_v3"), losesD2},
		{typedVMs + `, ` + manual("Standard_D2s_v3"), `sku: Standard_D4s_v3`, ``},
		{typedVMs + `, ` + manual("Standard_D4s_v3"), `armProperties: null`, `nodes of the size Standard_D4s_v3`},
		{typedVMs + `, ` + autoscaled("Standard_D2s_v3"), autoscaled("Standard_D4s_v3"), losesD2},
		{typedVMs + `, ` + autoscaled("Standard_D2s_v3"), autoscaled("Standard_D4s_v3") + `, ` + retireD2, ``},
		{typedVMs + `, ` + autoscaled("Standard_D2s_v3"), autoscaled("Standard_NC6s_v3") + `, ` + retireD2, `must stay an x86 size without a GPU`},
	}
	t.Run("pool", func(t *testing.T) { checkRules(t, pool, spec, rules) })
	t.Run("template", func(t *testing.T) { checkRules(t, poolTemplate, templateSpec, rules) })
}

func TestAVirtualMachinesPoolInOnesOwnNetworkIsWarnedOfTheIdentityThatItNeeds(t *testing.T) {
	warned := ConsistOf(ContainSubstring("user-assigned identity"))
	for fields, warnings := range map[string]OmegaMatcher{
		``:                                 warned,
		`identity: {type: SystemAssigned}`: warned,
		ownIdentity:                        BeEmpty(),
		`armProperties: {identity: {type: UserAssigned}}`: BeEmpty(),
		`aksManagedNetwork: true`:                         BeEmpty(),
		`managementPolicy: Observe`:                       BeEmpty(),
	} {
		u := newUser(t)
		u.withControlPlane(fields)
		u.create(pool, inCluster)
		u.Expect(u.warnings).To(BeEmpty())
		for i, kind := range []string{typedVMs, armVMs, patchedVMs} {
			u.warnings = nil
			u.create(pool, named(fmt.Sprint("p", i)), inCluster, spec(kind))
			u.Expect(u.warnings).To(warnings, "%s, %s", fields, kind)
		}
	}
}
