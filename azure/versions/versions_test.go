package versions

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestEachSideGetsItsOwnSpelling(t *testing.T) {
	g := NewWithT(t)
	for _, version := range []string{"1.33.2", "v1.33.2"} {
		g.Expect(ForAzure(version)).To(Equal("1.33.2"))
		g.Expect(ForKubernetes(version)).To(Equal("v1.33.2"))
	}
	g.Expect(ForAzure("")).To(BeEmpty())
}

func TestOnlyAVersionWithoutAPatchIsAnAlias(t *testing.T) {
	for version, want := range map[string]bool{"1.33": true, "v1.33": true, "1.33.0": false, "1": false, "": false} {
		NewWithT(t).Expect(isAlias(version)).To(Equal(want), version)
	}
}

func TestVersionsCompareByNumberAndAnAliasStandsForAnyPatch(t *testing.T) {
	for _, c := range []struct {
		a, b          string
		reaches, same bool
		ahead         int
	}{
		{"1.33.2", "v1.33.2", true, true, 0},
		{"1.33.10", "1.33.9", true, false, 0},
		{"1.33.9", "1.33.10", false, false, 0},
		{"1.30.100", "1.31.1", false, false, -1},
		{"1.33.0", "1.9.9", true, false, 24},
		{"1.33.2", "1.33", true, true, 0},
		{"1.33", "1.33.2", false, true, 0}, // The alias alone does not show which patch runs.
		{"1.34", "1.33.2", true, false, 1},
		{"1.33", "2.33.0", false, false, 0},
		{"", "1.33", false, false, 0},
		{"1.33", "", false, false, 0},
		{"1.33", "latest", false, false, 0},
	} {
		g := NewWithT(t)
		g.Expect(Reaches(c.a, c.b)).To(Equal(c.reaches), "Reaches(%q, %q)", c.a, c.b)
		g.Expect(Same(c.a, c.b)).To(Equal(c.same), "Same(%q, %q)", c.a, c.b)
		g.Expect(MinorsAhead(c.a, c.b)).To(Equal(c.ahead), "MinorsAhead(%q, %q)", c.a, c.b)
	}
}

func TestAzureIsNeverAskedToGoBack(t *testing.T) {
	for _, c := range []struct{ sent, current, want string }{
		{"1.34.1", "1.33.2", "1.34.1"},
		{"1.33.2", "1.33.2", "1.33.2"},
		{"1.33.2", "1.33.5", "1.33.5"},
		{"1.33", "1.33.5", "1.33"},
		{"1.33", "1.34.1", "1.34.1"},
		{"1.33.2", "", "1.33.2"},
		{"", "1.33.2", "1.33.2"},
	} {
		NewWithT(t).Expect(NoDowngrade(c.sent, c.current)).To(Equal(c.want), "%+v", c)
	}
}
