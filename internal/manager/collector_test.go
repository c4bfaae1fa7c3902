package manager

import (
	"runtime"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheHeapMayGrowToItsAllowanceAndALargerOneKeepsAMargin(t *testing.T) {
	for liveMiB, percent := range map[uint64]int{0: 200, 10: 200, 32: 100, 40: 60, 64: 10, 1000: 10} {
		NewWithT(t).Expect(gcPercent(liveMiB<<20)).To(Equal(percent), "with %d MiB", liveMiB)
	}
}

func TestEachCollectionIsFollowedByACall(t *testing.T) {
	calls := make(chan struct{})
	go afterEachCollection(t.Context(), func() {
		select {
		case calls <- struct{}{}:
		case <-t.Context().Done():
		}
	})

	for range 5 {
		NewWithT(t).Eventually(calls).WithTimeout(time.Minute).Should(Receive())
		runtime.GC()
	}
}
