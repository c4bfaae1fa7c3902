package drift

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

// sampleRules hold each kind of rule once.
var sampleRules = Rules{
	"location":        {Location: true, Fixed: true},
	"tags":            {Entries: true},
	"labels":          {Entries: true, ExactKeys: true},
	"taints":          {Elements: func(e any) string { return strings.Split(fmt.Sprint(e), "=")[0] }, ExactKeys: true, Text: true},
	"identities":      {Whole: true},
	"identities.*.*":  {ReadOnly: true},
	"key":             {Text: true},
	"service":         {Caseless: true},
	"version":         {AtLeast: "currentVersion"},
	"priority":        {Implied: "Regular"},
	"disk":            {ZeroIsUnset: true},
	"fqdn":            {ReadOnly: true},
	"count":           {Omit: true},
	"password":        {Secret: true},
	"principal":       {Unechoed: true},
	"proxy":           {Sensitive: true},
	"channel":         {Reset: "none"},
	"profile":         {Keep: true},
	"addons.*.config": {Entries: true, When: func(addon Document) bool { return Get(addon, "enabled") != false }},
}

func document(t *testing.T, text string) Document {
	t.Helper()
	var d Document
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{"+text+"}"), &d)).To(Succeed())
	return d
}

func TestWhatAzureMakesOfAValueIsNoDrift(t *testing.T) {
	for why, c := range map[string]struct{ desired, observed string }{
		"absent equals empty":            {`ranges: [], tags: {}, taints: [], access: {ranges: []}, flag: false, size: 0`, ``},
		"null and empty ask for nothing": {`a: null, size: "", disk: 0`, `a: 1, size: large, disk: 128`},
		"an empty list can be a default": {`disk: []`, `disk: [3, 2, 1]`},
		"blank elements are dropped":     {`ranges: [""], taints: [""]`, ``},
		"fields are added":               {`a: {b: 1}`, `a: {b: 1, c: 2}, d: 3`},
		"entries and elements are added": {`tags: {a: b}, taints: [a=b]`, `tags: {a: b, policy: x}, taints: [spot=x, a=b]`},
		"elements gain members":          {`ips: [{id: a}]`, `ips: [{id: a, state: ok}]`},
		"an identity gains its ids":      {`identities: {a: {}, b: {clientId: old}}`, `identities: {a: {clientId: c}, b: {clientId: new}}`},
		"lists are reordered":            {`zones: ["1", "2", "3"]`, `zones: ["3", "2", "1"]`},
		"words are re-cased":             {`sku: standard, size: Standard_D2s_v3, service: microsoft.sql`, `sku: Standard, size: standard_d2s_v3, service: Microsoft.Sql`},
		"keys are re-cased":              {`tags: {Env: a}, loadBalancerSKU: x`, `tags: {env: a}, loadBalancerSku: x`},
		"ids are re-cased, even in text": {`subnet: /subscriptions/s/resourceGroups/G, tags: {a: /subscriptions/S}`, `subnet: /subscriptions/s/resourcegroups/g, tags: {a: /subscriptions/s}`},
		"regions lose their spaces":      {`location: West Europe`, `location: westeurope`},
		"times lose their fraction":      {`until: "2030-01-02T03:04:05.000Z"`, `until: "2030-01-02T03:04:05Z"`},
		"a default is dropped":           {`priority: Regular`, ``},
		"a version is ahead":             {`version: 1.33.2`, `version: 1.33.2, currentVersion: 1.34.1`},
		"an alias has reached the patch": {`version: 1.33.2`, `version: "1.33", currentVersion: 1.33.5`},
		"read-only values are stale":     {`fqdn: a, eTag: a, id: a, properties: {provisioningState: Failed}`, `fqdn: b, eTag: b, id: b, properties: {provisioningState: Succeeded}`},
		"a disabled block is dropped":    {`addons: {a: {enabled: false, config: {k: v}}}`, `addons: {a: {enabled: false, config: null}}`},
	} {
		NewWithT(t).Expect(Compare(sampleRules, document(t, c.desired), document(t, c.observed), nil).Differences).To(BeEmpty(), why)
	}
}

func TestAnUpdatePutsRightJustWhatWasDeclared(t *testing.T) {
	for why, c := range map[string]struct{ before, desired, observed, fields, update string }{
		"a value changes beside unknown ones":  {``, `a: {b: 2}`, `a: {b: 1, newer: x}, fqdn: f`, "a.b", `a: {b: 2, newer: x}, fqdn: f`},
		"false and 0 are sent":                 {``, `flag: false, count: 0`, `flag: true, count: 3`, "count flag", `flag: false, count: 0`},
		"a false that Azure omits is sent too": {``, `flag: false, a: 2`, `a: 1`, "a", `flag: false, a: 2`},
		"letter case counts in text":           {``, `key: Abc, tags: {a: Prod}`, `key: abc, tags: {A: prod}`, "key tags.a", `key: Abc, tags: {A: Prod}`},
		"labels differ by letter case":         {``, `labels: {App: a}`, `labels: {app: a}`, "labels.App", `labels: {App: a, app: a}`},
		"an empty entry is an entry":           {``, `tags: {a: ""}`, ``, "tags.a", `tags: {a: ""}`},
		"a plain list is replaced":             {``, `ranges: [a]`, `ranges: [a, b]`, "ranges", `ranges: [a]`},
		"an element changes by its name":       {``, `taints: [a=2]`, `taints: [a=1, spot=x]`, "taints.a", `taints: [spot=x, a=2]`},
		"the last of one name counts":          {``, `taints: [a=1, a=2]`, `taints: [a=3]`, "taints.a", `taints: [a=2]`},
		"a whole object is replaced":           {``, `identities: {b: {}}`, `identities: {a: {clientId: c}}`, "identities", `identities: {b: {}}`},
		"a version is behind":                  {``, `version: 1.34.1`, `version: "1.33", currentVersion: 1.33.5`, "version", `version: 1.34.1, currentVersion: 1.33.5`},
		"what others change is not echoed":     {``, `a: 2`, `a: 1, count: 7`, "a", `a: 2`},
		"an implied value is no other":         {``, `priority: Spot`, ``, "priority", `priority: Spot`},

		"only our entries are removed":     {`tags: {"a/b~c": x}`, ``, `tags: {"a/b~c": x, policy: p}`, "tags.a/b~c", `tags: {policy: p}`},
		"the last ones leave an empty one": {`tags: {a: x}, taints: [a=1], ranges: [r]`, ``, `tags: {a: x}, taints: [a=1], ranges: [r]`, "ranges tags.a taints.a", `tags: {}, taints: [], ranges: []`},
		"a default is sent again":          {`channel: rapid`, ``, `channel: rapid`, "channel", `channel: none`},
		"anything else is left out":        {`a: 1`, ``, `a: 1, b: 2`, "a", `b: 2`},
		"some fields stay":                 {`profile: {a: 1}, location: x, version: 1.33.2, password: p`, ``, `profile: {a: 1}, location: x, version: 1.33.2`, "", `profile: {a: 1}, location: x, version: 1.33.2`},
		"what is clear needs no write":     {`tags: {a: x}, channel: rapid, ranges: [r]`, ``, `channel: none`, "", `channel: none`},
		"a re-cased key is not removed":    {`tags: {env: x}`, `tags: {Env: x}`, `tags: {env: x}`, "", `tags: {env: x}`},
		"a disabled block may be kept":     {`addons: {a: {config: {k: v}}}`, `addons: {a: {enabled: false}}`, `addons: {a: {enabled: false, config: {k: v}}}`, "", `addons: {a: {enabled: false, config: {k: v}}}`},
	} {
		g := NewWithT(t)
		applied := Compare(sampleRules, document(t, c.before), nil, nil).Declared
		comparison := Compare(sampleRules, document(t, c.desired), document(t, c.observed), applied)
		g.Expect(strings.Join(Fields(comparison.Differences), " ")).To(Equal(c.fields), why)
		g.Expect(comparison.Update(comparison.Differences)).To(Equal(document(t, c.update)), why)
	}
}

func TestADifferenceSaysHowItMustBeTreated(t *testing.T) {
	desired := document(t, `location: eastus, password: hunter2, principal: mine`)
	observed := document(t, `location: westus, a: 1, channel: rapid`)
	NewWithT(t).Expect(Compare(sampleRules, desired, observed, []string{"/a", "/channel"}).Differences).To(HaveExactElements(
		And(HaveField("Pointer", "/location"), HaveField("Fixed", true)),
		And(HaveField("Pointer", "/password"), HaveField("Secret", true)),
		And(HaveField("Pointer", "/principal"), HaveField("Secret", true)),
		And(HaveField("Pointer", "/a"), HaveField("Removed", true), HaveField("Optional", true)),
		And(HaveField("Pointer", "/channel"), HaveField("Removed", true), HaveField("Optional", false)),
	))
}

func TestAnUpdateRepeatsWhatAzureDropsButNoSecret(t *testing.T) {
	comparison := Compare(sampleRules, document(t, `a: 2, password: hunter2, principal: mine`), document(t, `a: 1`), nil)
	NewWithT(t).Expect(comparison.Update(comparison.Differences[:1])).To(Equal(document(t, `a: 2, principal: mine`)))
}

func TestSecretValuesAreNeverShown(t *testing.T) {
	g := NewWithT(t)
	desired := document(t, `a: 2, password: hunter2, principal: mine, proxy: {url: "http://u:new@proxy", mode: "true"}`)
	comparison := Compare(sampleRules, desired, document(t, `a: 1, proxy: {url: "http://u:old@proxy", mode: "true"}`), nil)
	g.Expect(fmt.Sprint(comparison.Differences)).To(Equal(`[a: 1 -> 2 password: (redacted) principal: (none) -> "mine" proxy.url: (redacted)]`))
	g.Expect(comparison.Secrets).To(ConsistOf("hunter2", "http://u:new@proxy"))
}

func TestMergeGoesObjectByObjectAndSharesNothing(t *testing.T) {
	g := NewWithT(t)
	base := document(t, `a: {b: 1, list: [{c: 1}]}, ranges: [x]`)
	merged := Merge(base, document(t, `A: {d: 2}, ranges: [z]`))
	g.Expect(merged).To(Equal(document(t, `a: {b: 1, d: 2, list: [{c: 1}]}, ranges: [z]`)))

	Set(merged, "new", "A", "B")
	Delete(merged, "RANGES")
	Get(merged, "a", "list").([]any)[0].(Document)["c"] = 2.0
	g.Expect(json.Marshal(merged)).To(MatchJSON(`{"a": {"b": "new", "d": 2, "list": [{"c": 2}]}}`))
	g.Expect(base).To(Equal(document(t, `a: {b: 1, list: [{c: 1}]}, ranges: [x]`)))
}
