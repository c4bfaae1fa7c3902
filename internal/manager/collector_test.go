package manager

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheHeapMayGrowToItsAllowanceAndALargerOneKeepsAMargin(t *testing.T) {
	for liveMiB, percent := range map[uint64]int{0: 200, 10: 200, 32: 100, 40: 60, 64: 10, 1000: 10} {
		NewWithT(t).Expect(gcPercent(liveMiB<<20)).To(Equal(percent), "with %d MiB", liveMiB)
	}
}
