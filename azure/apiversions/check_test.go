package apiversions

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func properties(g Gomega, members string) (body map[string]any) {
	g.Expect(yaml.UnmarshalStrict([]byte("properties: {"+members+"}"), &body)).To(Succeed())
	return body
}

func TestBodiesAreCheckedAgainstTheirVersion(t *testing.T) {
	const (
		gateway = `serviceMeshProfile: {istio: {components: {egressGateways: [{enabled: true}, {name: a}]}}}`
		later   = "2099-01-01"
	)
	for _, tc := range []struct {
		fields           *Field
		version, members string
		// violations has a part of the text of each.
		violations []string
	}{
		{Cluster(), Stable, `ENABLErbac: true, supportPlan: NewPlan, addonProfiles: {any: {config: {key: v}}}, networkProfile: null`, nil},
		{Pool(), Stable, `spotMaxPrice: 0.5, maxPods: 30, nodeTaints: [a, null], localDNSProfile: {vnetDNSOverrides: {.: {maxConcurrent: 5}}}`, nil},
		{Cluster(), Stable, `hostedSystemProfile: {enabled: false}`, []string{
			`properties.hostedSystemProfile: AKS API version 2026-01-01 does not have this field; set armAPIVersion to "2026-02-01", which has it`,
		}},
		{Cluster(), "2026-02-01", `hostedSystemProfile: {enabled: true}`, nil},
		{Cluster(), Stable, `hostedSystemProfile: {}, schedulerProfile: {}`, []string{`"2026-05-01"`, `"2026-05-01"`}},
		{Cluster(), Stable, `azureMonitorProfile: {appMonitoring: {openTelemetryMetrics: {enabled: true}}}`, []string{`"2026-05-02-preview"`}},
		{Pool(), Stable, `gpuProfile: {nvidia: {driverMode: a}}`, []string{`"2026-08-02-preview"`}},
		{Cluster(), "2025-08-01", gateway, []string{"egressGateways[1].name: AKS API version 2025-08-01"}},
		{Cluster(), Stable, `enablePodSecurityPolicy: false`, []string{"only earlier versions have it, such as 2025-02-01"}},
		{Cluster(), "2025-02-01", `enablePodSecurityPolicy: false`, nil},
		{Cluster(), Preview, `safeguardsProfile: {level: "Off"}, enableNodeHardening: true`, []string{"such as 2023-11-02-preview"}},
		{Cluster(), Stable, `azureMonitorProfile: {appMonitoring: {openTelemetryLogs: {port: 1}}}`, []string{"appMonitoring: ", "openTelemetryLogs: "}},
		{Cluster(), Stable, `networkProfile: {netwrokPolicy: a}`, []string{"nor any other known one has this field; did you mean networkPolicy?"}},
		{Cluster(), Stable, `addonProfiles: {a.b: {enable: true}}`, []string{`addonProfiles["a.b"].enable: neither`}},
		{Pool(), Stable, `novel: {a: b}`, []string{"set armAPIVersion to a version after 2026-05-02-preview"}},
		{Pool(), later, `novel: {a: b}`, []string{"the fields of 2099-01-01 are not known"}},
		{Pool(), Stable, `maxPods: 1.5, nodeLabels: {a: 1}, nodeTaints: a, enableFIPS: "true"`, []string{
			"enableFIPS: must be true or false", "maxPods: must be a whole number", "nodeLabels.a: must be a string; put it in quotes", "nodeTaints: must be a list",
		}},
	} {
		t.Run(tc.members, func(t *testing.T) {
			g := NewWithT(t)
			violations := tc.fields.Check(tc.version, properties(g, tc.members))
			g.Expect(violations).To(HaveLen(len(tc.violations)))
			for i, violation := range violations {
				g.Expect(violation.Path + ": " + violation.Detail()).To(ContainSubstring(tc.violations[i]))
				g.Expect(violation.Uncertain).To(Equal(tc.version == later))
			}
		})
	}
}

// bodyWith returns a body that has just the field at a path of the table.
func bodyWith(path string) map[string]any {
	var content any
	for strings.Contains(path, ".") {
		dot := strings.LastIndexByte(path, '.')
		if key := path[dot+1:]; loaded().fields[path[:dot]].Type == List {
			content = []any{content}
		} else {
			content = map[string]any{key: content}
		}
		path = path[:dot]
	}
	body, _ := content.(map[string]any)
	return body
}

func TestTheVersionThatARemedyNamesTakesTheField(t *testing.T) {
	g := NewWithT(t)
	followed := 0
	for path, f := range loaded().fields {
		root, _, _ := strings.Cut(path, ".")
		fields, body := loaded().fields[root], bodyWith(path)
		for _, version := range loaded().versions {
			violations := fields.Check(version, body)
			fits := len(violations) == 0
			g.Expect(fits).To(Equal(f.mayBeIn(version)), "%s at %s", path, version)
			if len(violations) > 0 && !f.retired() {
				named := strings.Split(violations[0].Remedy, `"`)[1]
				g.Expect(Known(named) || named == f.elsewhere).To(BeTrue(), "%s at %s", path, named)
				g.Expect(fields.Check(named, body)).To(BeEmpty(), "%s at %s", path, named)
				followed++
			}
		}
	}
	g.Expect(followed).NotTo(BeZero())
}
