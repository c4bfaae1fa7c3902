package fields

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/capaks/cluster-api-provider-aks/azure/apiversions"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// checkedElsewhere lists the fields that cannot change and have no Compare, because admission has its own check for them.
var checkedElsewhere = []string{"type", "sku", "extensions"}

func TestEachPoolRowAgreesWithTheCRDAndWithAzure(t *testing.T) {
	// Some comparisons apply only to such a pool.
	const base = `{scaleSetPriority: Spot, subnetName: a}`
	checkRows(t, Pool, "azuremanagedmachinepools", apiversions.Pool(), base)
}

func TestEachControlPlaneRowAgreesWithTheCRDAndWithAzure(t *testing.T) {
	const base = `{resourceGroupName: a, windowsProfile: {}}`
	checkRows(t, ControlPlane, "azuremanagedcontrolplanes", apiversions.Cluster(), base)
}

func checkRows[S any](t *testing.T, table Table[S], plural string, body *apiversions.Field, base string) {
	t.Helper()
	spec := specSchema(t, plural)
	seen := map[string]bool{}
	for _, row := range table {
		t.Run(row.Spec, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(seen).NotTo(HaveKey(row.Spec), "the field has two rows")
			seen[row.Spec] = true

			schema := spec
			for name := range strings.SplitSeq(row.Spec, ".") {
				var found bool
				schema, found = schema.Properties[name]
				g.Expect(found).To(BeTrue(), "the CRD has no such field: correct Spec, or run make generate")
			}
			// A pool's name is a property only in its cluster's request.
			if row.ARM != "" && row.Spec != "name" {
				g.Expect(hasProperty(body, row.ARM)).To(BeTrue(), "no AKS API version has %s, spelled exactly so", row.ARM)
			}
			if row.ImportIf != "" {
				g.Expect(hasProperty(body, row.ImportIf)).To(BeTrue(), "no AKS API version has %s", row.ImportIf)
			}
			checkDefaults(g, row, schema)
			checkComparison(g, row, schema, base)
		})
	}
}

func checkDefaults[S any](g Gomega, row Field[S], schema apiextensionsv1.JSONSchemaProps) {
	if row.OnRemoval == Reset || row.HidesDefault {
		g.Expect(row.Default).NotTo(BeNil(), "Reset and HidesDefault need a Default")
	}
	if row.Default != nil {
		g.Expect(row.Default).To(Or(BeAssignableToTypeOf(""), BeAssignableToTypeOf(0.0), BeAssignableToTypeOf(false)),
			"Default must be a string, a float64 or a bool")
	}
	if schema.Default != nil && row.ARM != "" {
		// A flag that is unset counts as false.
		value := row.ValueIfUnset()
		if value == nil {
			value = false
		}
		g.Expect(json.Marshal(value)).To(MatchJSON(schema.Default.Raw), "the row must have the CRD's default")
	}
	if row.SpecDefault.apply != nil {
		var spec S
		row.SpecDefault.apply(&spec)
		values, err := drift.From(spec)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(drift.Get(values, strings.Split(row.Spec, ".")...)).To(Equal(row.ValueIfUnset()), "SpecDefault sets another field")
	}
}

func checkComparison[S any](g Gomega, row Field[S], schema apiextensionsv1.JSONSchemaProps, base string) {
	if row.Mutability == Mutable || row.Mutability == Migrated || slices.Contains(checkedElsewhere, row.Spec) {
		g.Expect(row.Compare).To(BeNil(), "admission does not use Compare for this field")
		return
	}
	g.Expect(row.Compare).NotTo(BeNil(), "admission needs Compare to refuse an edit")

	var old, edited S
	g.Expect(yaml.Unmarshal([]byte(base), &old)).To(Succeed())
	g.Expect(yaml.Unmarshal([]byte(base), &edited)).To(Succeed())
	_, _, changed := row.Compare(&old, &edited)
	g.Expect(changed).To(BeFalse(), "Compare finds a change between equal specs")

	samples := map[string]any{"string": "1", "integer": 1, "boolean": true, "array": []string{"1"}, "object": drift.Document{}, "": "1"}
	edit := drift.Document{}
	drift.Set(edit, samples[schema.Type], strings.Split(row.Spec, ".")...)
	g.Expect(drift.Convert(edit, &edited)).To(Succeed())
	_, _, changed = row.Compare(&old, &edited)
	g.Expect(changed).To(BeTrue(), "Compare reads another field")
}

func specSchema(t *testing.T, plural string) apiextensionsv1.JSONSchemaProps {
	t.Helper()
	g := NewWithT(t)
	data, err := os.ReadFile("../../config/crd/bases/infrastructure.cluster.x-k8s.io_" + plural + ".yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal(data, &crd)).To(Succeed())
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
}

func hasProperty(body *apiversions.Field, dotted string) bool {
	for name := range strings.SplitSeq(dotted, ".") {
		if body = body.Members[name]; body == nil {
			return false
		}
	}
	return true
}

func TestARowBecomesARuleBesideTheServicesOwn(t *testing.T) {
	type row = Field[struct{}]
	for name, c := range map[string]struct {
		row       row
		own, want drift.Rules
	}{
		"a plain field needs no rule":     {row{}, drift.Rules{}, drift.Rules{}},
		"only admission guards Immutable": {row{Mutability: Immutable}, drift.Rules{}, drift.Rules{}},
		"Azure cannot change Fixed":       {row{Mutability: Fixed}, drift.Rules{"a": {Text: true}}, drift.Rules{"a": {Text: true, Fixed: true}}},
		"Reset sends the default":         {row{Default: 1.0, OnRemoval: Reset}, drift.Rules{}, drift.Rules{"a": {Reset: 1.0}}},
		"Keep never sends it":             {row{Default: 1.0, OnRemoval: Keep}, drift.Rules{}, drift.Rules{"a": {Keep: true, Default: 1.0}}},
		"a hidden default is implied":     {row{Default: 1.0, HidesDefault: true}, drift.Rules{}, drift.Rules{"a": {Default: 1.0, Implied: 1.0}}},
	} {
		c.row.ARM = "a"
		NewWithT(t).Expect(Table[struct{}]{c.row}.AddTo(c.own)).To(Equal(c.want), name)
	}
}

func TestAServiceCannotRepeatWhatTheTableSays(t *testing.T) {
	repeat := func() { Pool.AddTo(drift.Rules{"properties.maxPods": {Fixed: true}}) }
	NewWithT(t).Expect(repeat).To(PanicWith(ContainSubstring("maxPods")))
}

func TestTheDefaultNodeGroupIsRecognisedHoweverItsRegionIsSpelled(t *testing.T) {
	g := NewWithT(t)
	g.Expect(DefaultNodeGroup("rg", "shop", "westeurope")).To(Equal("MC_rg_shop_westeurope"))
	g.Expect(IsDefaultNodeGroup("mc_rg_shop_West Europe", "rg", "shop", "westeurope")).To(BeTrue())
	g.Expect(IsDefaultNodeGroup("MC_rg_other_westeurope", "rg", "shop", "westeurope")).To(BeFalse())
}
