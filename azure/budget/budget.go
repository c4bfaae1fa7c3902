// Package budget mirrors Azure's token buckets on our side, so that a call which would be throttled is put off instead.
package budget

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// reserve is the part of each shared bucket that is kept for users' changes. Background reads stop when only this much
// remains.
const reserve = 0.2

// Limit is one of Azure's buckets.
type Limit struct {
	Name      string
	Size      float64
	PerSecond float64
	// Burst is how many tokens one reconcile may need. Its first call waits until that many are available. Otherwise it
	// could run out halfway and start over, again and again.
	Burst float64
	// PerResource is set if each resource has a bucket of its own. The other buckets are shared by a subscription.
	PerResource bool
}

// Bucket is a Limit within one scope, such as a subscription.
type Bucket struct {
	*Limit
	Scope string
}

// ExhaustedError says that a call was not made because the budget has no room for it yet.
type ExhaustedError struct {
	Bucket string
	After  time.Duration
}

func (e *ExhaustedError) Error() string {
	return fmt.Sprintf("the manager's budget for Azure's %s is used up for the moment", e.Bucket)
}

// Budget holds the buckets of all subscriptions.
type Budget struct {
	clock clock.PassiveClock
	share float64

	mu sync.Mutex
	// started is the time of the first call, which for a standby manager is long after its start. swept is the time of
	// the last sweep.
	started, swept time.Time
	levels         map[Bucket]*level
}

// level is how many tokens a bucket held at some time.
type level struct {
	tokens float64
	at     time.Time
	// backgroundQueue and urgentQueue are when the last caller of each kind that was put off is due to come back.
	backgroundQueue, urgentQueue time.Time
}

// New returns a Budget that uses the given share of each of Azure's buckets, and leaves the rest to other clients. A
// share of 0 means no limit. The shared buckets start empty, because the previous manager may just have used them up.
func New(clock clock.PassiveClock, share float64) *Budget {
	return &Budget{clock: clock, share: share, levels: map[Bucket]*level{}}
}

// Call describes a call that wants tokens.
type Call struct {
	Buckets []Bucket
	// Urgent is set for a call that serves a change, and not for a background check.
	Urgent bool
	// Begun reports whether the caller's reconcile has drawn on a bucket already.
	Begun func(Bucket) bool
	// Overdraw lets the call take a token from an empty bucket. It is for the later pages of a list, without which the
	// earlier pages would be wasted.
	Overdraw bool
}

// Take draws a token from each of a call's buckets, or from none and returns an ExhaustedError.
func (b *Budget) Take(call Call) error { return b.draw(call, 1) }

// Check returns the error that Take would return, but takes no token.
func (b *Budget) Check(call Call) error { return b.draw(call, 0) }

// CanSpare reports whether a bucket has room for a background call. Asking changes nothing.
func (b *Budget) CanSpare(bucket Bucket) bool { return b.holds(bucket, b.needed(bucket, Call{})) }

// IsQuiet reports whether a bucket is nearly full, which says that no burst of calls is under way.
func (b *Budget) IsQuiet(bucket Bucket) bool { return b.holds(bucket, (1-reserve)*b.size(bucket)) }

func (b *Budget) holds(bucket Bucket, tokens float64) bool {
	if b.share == 0 {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.refilled(bucket, b.clock.Now()).tokens >= tokens
}

func (b *Budget) draw(call Call, tokens float64) error {
	if b.share == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.clock.Now()
	b.sweep(now)
	for _, bucket := range call.Buckets {
		l := b.refilled(bucket, now)
		missing := b.needed(bucket, call) - l.tokens
		// The margin keeps a rounding error from putting off a caller who has come back on time.
		if missing > 1e-6 && !call.Overdraw {
			return b.putOff(bucket, l, call.Urgent, missing, now)
		}
	}
	for _, bucket := range call.Buckets {
		b.levels[bucket].tokens -= tokens
	}
	return nil
}

func (b *Budget) size(bucket Bucket) float64 { return max(bucket.Burst, bucket.Size*b.share) }

// needed returns how many tokens a bucket must hold for a call to go ahead.
func (b *Budget) needed(bucket Bucket, call Call) float64 {
	if call.Begun != nil && call.Begun(bucket) {
		return 1
	}
	needed := bucket.Burst
	if !call.Urgent && !bucket.PerResource {
		needed += reserve * b.size(bucket)
	}
	return min(needed, b.size(bucket))
}

func (b *Budget) refilled(bucket Bucket, now time.Time) *level {
	if b.started.IsZero() {
		b.started = now
	}
	l := b.levels[bucket]
	if l == nil {
		l = &level{at: b.started}
		if bucket.PerResource {
			// The bucket starts with enough for one reconcile. An empty one would delay each first write by over a
			// minute.
			l.tokens = bucket.Burst
		}
		b.levels[bucket] = l
	}
	gained := now.Sub(l.at).Seconds() * bucket.PerSecond * b.share
	l.tokens = min(b.size(bucket), l.tokens+gained)
	l.at = now
	return l
}

// putOff returns the error for a call that has to wait. Each caller of a shared bucket gets a later time than the one
// before, so that they do not all come back at once.
func (b *Budget) putOff(bucket Bucket, l *level, urgent bool, missing float64, now time.Time) error {
	const longest = 2 * time.Minute
	refill := func(tokens float64) time.Duration {
		return time.Duration(tokens/(bucket.PerSecond*b.share)*float64(time.Second)) + time.Millisecond
	}
	queue, priority := &l.backgroundQueue, "background"
	if urgent {
		queue, priority = &l.urgentQueue, "urgent"
	}
	after := refill(missing)
	if !bucket.PerResource {
		after = max(after, min(queue.Sub(now)+refill(1), longest))
		*queue = now.Add(after)
	}
	metrics.BudgetWaits.WithLabelValues(bucket.Name, priority).Inc()
	return &ExhaustedError{Bucket: bucket.Name, After: after}
}

// sweep drops the full buckets to save memory. That loses nothing, because a bucket that is added again refills from
// the Budget's start.
func (b *Budget) sweep(now time.Time) {
	if now.Sub(b.swept) < time.Minute {
		return
	}
	b.swept = now
	for bucket := range b.levels {
		if b.refilled(bucket, now).tokens >= b.size(bucket) {
			delete(b.levels, bucket)
		}
	}
}
