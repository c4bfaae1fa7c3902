package manager

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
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
	for ticks := time.Tick(time.Second); ; {
		metrics.Read(live)
		debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func gcPercent(live uint64) int {
	return min(max(int(100*heapAllowance/max(live, 1))-100, leastGCPercent), mostGCPercent)
}
