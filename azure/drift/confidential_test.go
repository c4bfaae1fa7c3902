package drift

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAConfidentialValueIsComparedWhereAzureShowsIt(t *testing.T) {
	rules := sampleRules.WithConfidential("a.key")
	desired := document(t, `a: {key: Hunter2}`)
	for observed, want := range map[string]OmegaMatcher{
		`a: {key: Hunter2}`: BeEmpty(),
		`a: {key: hunter2}`: ConsistOf(HaveField("Secret", false)),
		`a: {}`:             ConsistOf(HaveField("Secret", true)),
		`a: {key: Hunter2}, properties: {provisioningState: Updating}`: ConsistOf(HaveField("Secret", true)),
	} {
		comparison := Compare(rules, desired, document(t, observed), nil)
		NewWithT(t).Expect(comparison.Differences).To(want, observed)
		NewWithT(t).Expect(comparison.Secrets).To(ConsistOf("Hunter2"))
	}
}

func TestAConfidentialValueStaysHiddenWhateverTakesItsPlace(t *testing.T) {
	for path, before := range map[string]string{
		"a.key":             `a: {key: hunter2}`,
		"TAGS.key":          `tags: {key: hunter2}`,
		"tags.key.below":    `tags: {key: {below: hunter2}}`,
		"identities.a":      `identities: {a: hunter2}`,
		"Channel":           `channel: hunter2`,
		"profile.keptKey":   `profile: {keptKey: hunter2}`,
		"addons.a.config.k": `addons: {a: {config: {k: hunter2}}}`,
	} {
		g := NewWithT(t)
		observed := document(t, before)
		first := Compare(sampleRules.WithConfidential(path), observed, nil, nil)
		g.Expect(fmt.Sprint(first.Differences)).To(And(ContainSubstring("(redacted)"), Not(ContainSubstring("hunter2"))), path)

		for _, next := range []string{``, `a: 1, tags: {key: x}, identities: {b: {}}, channel: x, profile: {keptKey: x}, addons: {a: {config: {k: x}}}`} {
			applied := first.Declared
			// A write that fails is compared again, with the record that it left.
			for range 2 {
				comparison := Compare(sampleRules, document(t, next), observed, applied)
				g.Expect(fmt.Sprint(comparison.Differences)).NotTo(ContainSubstring("hunter2"), path)
				applied = comparison.Declared
				for _, difference := range comparison.Differences {
					if difference.Removed {
						applied = append(applied, difference.Pointer)
					}
				}
			}
		}
	}
}
