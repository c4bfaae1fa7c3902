package main

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/cmd/capaks/internal/plan"
)

func TestTypedFieldsAndARMPropertiesAreSetAndRemovedFieldByField(t *testing.T) {
	r := newRig(t)
	r.addShop()
	const window = `maintenanceWindows: [{name: default, schedule: {weekly: {intervalWeeks: 1, dayOfWeek: Monday}}, startTime: 02:30, startDate: 2030-01-31, durationHours: 4}]`
	manifests := shopWith(window+`
autoUpgradeProfile: {nodeOSUpgradeChannel: SecurityPatch}
armAPIVersion: "2026-09-01"
armProperties: {properties: {newerThanUs: {level: 3}}}`, `upgradeSettings: {maxSurge: 33%}`)
	r.Expect(changes(r.plan(2, manifests).Clusters[0].Changes)).To(HaveExactElements(
		And(ContainSubstring(`"SecurityPatch"`), HaveSuffix("add properties.newerThanUs.level: 3")), HaveSuffix(`"33%"`), "create maintenanceConfigurations/default"))

	r.editCluster(drift.Document{"level": 3}, "properties", "newerThanUs")
	r.put(clusterID+"/maintenanceConfigurations/default", `{"properties": {"maintenanceWindow": {"schedule": {"weekly": {"intervalWeeks": 1, "dayOfWeek": "Monday"}}, "startTime": "02:30", "durationHours": 4}}}`)
	r.Expect(changes(r.plan(2, shopWith("armAPIVersion: 2026-09-01", ""), shopWith(window+"\narmAPIVersion: 2026-09-01\narmProperties: {properties: {newerThanUs: {level: 3}}}", "")).Clusters[0].Changes)).To(HaveExactElements(
		HavePrefix("update managedClusters/shop; remove properties.newerThanUs.level"), "delete maintenanceConfigurations/default"))

	r.Expect(r.plan(1, shopWith(`armProperties: {properties: {kubernetesVersion: 1.35.2}}`, "")).Clusters[0].Refusals).
		To(ConsistOf(And(notice(plan.AdmissionReason, "kubernetesVersion"), HaveField("Line", 25))))
}

func TestARMSecretPropertiesAreComparedWithTheBaseAndNeverShown(t *testing.T) {
	r := newRig(t)
	manifests := shopWith("armAPIVersion: 2026-09-01\n"+`armSecretProperties: [{path: properties.newerThanUs.key, secretKeyRef: {name: keys, key: a}}]`,
		`armSecretProperties: [{path: properties.newerThanUs.key, secretKeyRef: {name: keys, key: a}}]`)
	with := func(value string) string {
		return manifests + "---\n{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a: " + value + "}}\n"
	}
	r.Expect(r.run(with("hush-one"), "plan", "-f", "-").Out).To(And(ContainSubstring("newerThanUs.key: (sensitive)"), Not(ContainSubstring("hush"))))

	r.addShop()
	r.editCluster(drift.Document{"key": "hush-one"}, "properties", "newerThanUs")
	r.Expect(r.azure.Edit(clusterID+"/agentPools/work", func(body drift.Document) { drift.Set(body, "hush-one", "properties", "newerThanUs", "key") })).To(Succeed())
	r.plan(0, with("hush-one"), with("hush-one"))
	r.Expect(r.run(manifests, "plan", "-f", "-")).To(And(HaveField("Code", 0), HaveField("Out", Not(ContainSubstring("hush")))))
	r.Expect(changes(r.plan(2, with("hush-two"), with("hush-one")).Clusters[0].Changes)).To(HaveExactElements(HaveSuffix("key: (sensitive)"), HaveSuffix("key: (sensitive)")))
}
