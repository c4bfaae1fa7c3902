// Package budget mirrors Azure's token buckets on our side, so that a call which would be throttled is put off instead.
package budget

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// reserve is the part of each shared bucket that background checks leave to users' changes.
const reserve = 0.2

// Limit is one of Azure's buckets.
type Limit struct {
	Name      string
	Size      float64
	PerSecond float64
	// Burst is how many calls a reconcile may need from the bucket. Its first waits until that many are to be had,
	// or it would get halfway and start over, again and again.
	Burst float64
	// Own marks a bucket that each resource has for itself.
	Own bool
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
	// started is the time of the first call, which for a standby manager is long after its start.
	started, swept time.Time
	levels         map[Bucket]*level
}

type level struct {
	tokens float64
	at     time.Time
	// queue is, for background and for urgent callers, when the last one that was turned away comes back.
	queue [2]time.Time
}

// New returns a Budget that takes share of each of Azure's buckets, and leaves the rest to other clients. 0 means no limit.
// It assumes that its predecessor has just emptied them.
func New(clock clock.PassiveClock, share float64) *Budget {
	return &Budget{clock: clock, share: share, levels: map[Bucket]*level{}}
}

// Call describes a call that wants tokens.
type Call struct {
	Buckets []Bucket
	// Urgent calls serve a change; the others only check.
	Urgent bool
	// Begun reports whether the caller's reconcile has drawn on a bucket already.
	Begun func(Bucket) bool
	// Overdraw is for the later pages of a list, which are worthless by themselves.
	Overdraw bool
}

// Take draws a token from each of a call's buckets, or from none and returns an ExhaustedError.
func (b *Budget) Take(call Call) error { return b.draw(call, 1) }

// Check is Take without the drawing.
func (b *Budget) Check(call Call) error { return b.draw(call, 0) }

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
		// The margin keeps rounding from turning away a caller who has come back on time.
		if missing := b.needed(bucket, call) - l.tokens; missing > 1e-6 && !call.Overdraw {
			return b.turnAway(bucket, l, call.Urgent, missing, now)
		}
	}
	for _, bucket := range call.Buckets {
		b.levels[bucket].tokens -= tokens
	}
	return nil
}

func (b *Budget) size(bucket Bucket) float64 { return max(bucket.Burst, bucket.Size*b.share) }

func (b *Budget) needed(bucket Bucket, call Call) float64 {
	if call.Begun != nil && call.Begun(bucket) {
		return 1
	}
	needed := bucket.Burst
	if !call.Urgent && !bucket.Own {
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
		if bucket.Own {
			// Just enough for one reconcile: an empty one would hold each first write for over a minute.
			l.tokens = bucket.Burst
		}
		b.levels[bucket] = l
	}
	l.tokens, l.at = min(b.size(bucket), l.tokens+now.Sub(l.at).Seconds()*bucket.PerSecond*b.share), now
	return l
}

// turnAway gives each caller a later time than the one before, so that they do not all come back at once.
func (b *Budget) turnAway(bucket Bucket, l *level, urgent bool, missing float64, now time.Time) error {
	const longest = 2 * time.Minute
	refill := func(tokens float64) time.Duration {
		return time.Duration(tokens/(bucket.PerSecond*b.share)*float64(time.Second)) + time.Millisecond
	}
	queue, priority := &l.queue[0], "background"
	if urgent {
		queue, priority = &l.queue[1], "urgent"
	}
	after := refill(missing)
	if !bucket.Own {
		after = max(after, min(queue.Sub(now)+refill(1), longest))
		*queue = now.Add(after)
	}
	metrics.BudgetWaits.WithLabelValues(bucket.Name, priority).Inc()
	return &ExhaustedError{Bucket: bucket.Name, After: after}
}

// sweep drops the full buckets, which would be full if they were made anew.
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
