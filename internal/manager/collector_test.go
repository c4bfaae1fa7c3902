package manager

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestTheHeapMayGrowToItsAllowanceAndALargerOneKeepsAMargin(t *testing.T) {
	for liveMiB, percent := range map[uint64]int{0: 200, 10: 200, 40: 100, 64: 25, 80: 15, 1000: 15} {
		NewWithT(t).Expect(gcPercent(liveMiB<<20)).To(Equal(percent), "with %d MiB", liveMiB)
	}
}
