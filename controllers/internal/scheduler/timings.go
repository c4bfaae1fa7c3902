package scheduler

import (
	"hash/fnv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Timings names the intervals of the controllers. All follow from two flags, so a test or a sandbox can speed them up together.
// The comments give the values under the default flags.
type Timings struct {
	// Poll is how often a running Azure operation is checked (15 seconds).
	Poll time.Duration
	// Resync is how often a settled cluster is reconciled, and what no list has confirmed is read again (1 hour).
	Resync time.Duration
	// FullCheck is how often everything about it is read again (1 day).
	FullCheck time.Duration

	// AfterConflict is the wait after a write to Kubernetes has lost a race (1 second).
	AfterConflict time.Duration
	// FirstRetry and LongestRetry bound the back-off after an error (1 second to 1 minute).
	// LongestRetry stays below the time that is left to renew a kubeconfig's token.
	FirstRetry, LongestRetry time.Duration
	// Stalled is how often an object that waits for a person is tried again (2 minutes).
	Stalled time.Duration
	// WatchedPoll replaces Poll for an operation whose end the watcher reports. It matters only if Azure's lists lag (1 minute).
	WatchedPoll time.Duration
	// QueuedUpgrade is how often a queued upgrade asks again, in case it has missed its wake-up (5 minutes).
	QueuedUpgrade time.Duration
	// Outage is how long a changed cluster must be unhealthy for its soak to start again, and how long its Nodes may be
	// not Ready before that halts a rollout (5 minutes).
	Outage time.Duration
	// Arrival is how long a rollout gives a change to reach the earlier waves too, before it asks for approval (1 minute).
	Arrival time.Duration
	// LongOperation is how long an operation runs before the conditions say so. They change again each time that doubles (15 minutes).
	LongOperation time.Duration
	// Gather is how long a RolloutPolicy collects its clusters' events before it is reconciled (1 second).
	Gather time.Duration
	// NewObjectSilence is how long a new object may have no status while it waits for its owner or its network (1 minute).
	NewObjectSilence time.Duration
	// KeepDeletedSecret is how long an identity's Secret is held, to see whether its clusters are being deleted too (15 seconds).
	KeepDeletedSecret time.Duration
	// FirstTokenRetry is the wait after a cluster has issued no token. It doubles up to LongestRetry (5 seconds).
	FirstTokenRetry time.Duration
	// TurnedAway is how much longer each further reconcile waits that a busy subscription turns away (100 milliseconds).
	TurnedAway time.Duration
	// Scrape is how long a scrape of the metrics waits for the cache (15 seconds).
	Scrape time.Duration
}

// NewTimings derives the intervals from the flags --reconciler-requeue and --sync-period.
func NewTimings(poll, resync time.Duration) Timings {
	return Timings{
		Poll:              poll,
		Resync:            resync,
		FullCheck:         24 * resync,
		AfterConflict:     poll / 15,
		FirstRetry:        poll / 15,
		LongestRetry:      4 * poll,
		Stalled:           8 * poll,
		WatchedPoll:       4 * poll,
		QueuedUpgrade:     20 * poll,
		Outage:            20 * poll,
		Arrival:           4 * poll,
		LongOperation:     60 * poll,
		Gather:            poll / 15,
		NewObjectSilence:  4 * poll,
		KeepDeletedSecret: poll,
		FirstTokenRetry:   poll / 3,
		TurnedAway:        poll / 150,
		Scrape:            poll,
	}
}

// InFullCheck reports whether a cluster's full check falls in the resync period that begins at start.
func InFullCheck(cluster client.ObjectKey, start time.Time, timings Timings) bool {
	return ResyncStart(cluster, start, timings.FullCheck).Equal(start)
}

// ResyncStart returns when a cluster's present resync period began. Each cluster has its own fixed phase. That spreads
// a fleet evenly, also after a restart, and brings a control plane and its pools together so that they share their reads.
func ResyncStart(cluster client.ObjectKey, now time.Time, period time.Duration) time.Time {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(cluster.String()))
	// The multiplier spreads names that differ only in their last character. The shift keeps the result positive.
	spread := hash.Sum64() * 0x9e3779b97f4a7c15 >> 1
	phase := time.Duration(spread % uint64(period))
	return now.Add(-(time.Duration(now.UnixNano()) - phase) % period)
}
