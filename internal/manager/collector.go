package manager

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Nearly all of the manager's heap is caches that stay. One setting of GOGC therefore either wastes a large fleet's memory,
// or has a small fleet collect all the time. GOMEMLIMIT would stall a fleet that outgrows it.
const (
	// heapAllowance is how far the heap may grow between two collections, if that keeps within these percentages.
	heapAllowance                 = 64 << 20
	leastGCPercent, mostGCPercent = 10, 200
)

// paceCollector keeps GOGC in step with the live heap until the context ends, unless the operator has set that variable.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	// While the caches fill, the heap doubles within a second, and a setting that is one collection old wastes tens of MiB.
	afterEachCollection(ctx, func() {
		metrics.Read(live)
		debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	})
}

// afterEachCollection calls do at once, and then whenever garbage has been collected, until the context ends.
func afterEachCollection(ctx context.Context, do func()) {
	for {
		collected := make(chan struct{})
		// The bait is a pointer, since the runtime would pack a small number together with objects that may live on.
		runtime.AddCleanup(new(*byte), func(c chan struct{}) { close(c) }, collected)
		do()
		select {
		case <-ctx.Done():
			return
		case <-collected:
		}
	}
}

func gcPercent(live uint64) int {
	return min(max(int(100*heapAllowance/max(live, 1))-100, leastGCPercent), mostGCPercent)
}
