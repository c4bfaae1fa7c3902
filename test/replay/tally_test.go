package replay

import (
	"maps"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

// tally is the result of one check over all recordings.
type tally struct {
	checked    int
	exceptions []string
	skipped    map[string]int
}

func (c *tally) skip(rule string) {
	if c.skipped == nil {
		c.skipped = map[string]int{}
	}
	c.skipped[rule]++
}

// report prints the counts and each exception, and fails if over 5% are exceptions or nothing was checked.
func (c *tally) report(t *testing.T, what string) {
	t.Helper()
	t.Logf("%s: %d checked, %d exceptions", what, c.checked, len(c.exceptions))
	for _, rule := range slices.Sorted(maps.Keys(c.skipped)) {
		t.Logf("skipped %d: %s", c.skipped[rule], rule)
	}
	for _, exception := range c.exceptions {
		t.Logf("exception: %s", exception)
	}
	g := NewWithT(t)
	g.Expect(c.checked).To(BeNumerically(">", 0), "nothing was checked")
	g.Expect(len(c.exceptions)*20).To(BeNumerically("<=", c.checked), "over 5% are exceptions")
}
