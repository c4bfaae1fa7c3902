package scheduler

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// BusySubscriptions is how many subscriptions can each use their full concurrency at once.
// A controller has that many times its concurrency in workers.
const BusySubscriptions = 3

// Subscription is the one in which a reconcile is about to work.
type Subscription struct {
	Key string
	// Unresponsive is set while calls to it get no answer. It then gets one reconcile at a time.
	Unresponsive bool
}

// SubscriptionLimiter keeps the reconciles of one subscription from taking every worker, as they would if its calls hung.
type SubscriptionLimiter struct {
	limit   int
	timings Timings

	mu    sync.Mutex
	inUse map[string]*usage
}

type usage struct {
	running int
	// turnedAway counts the refusals, and is halved whenever a reconcile ends. The more there are, the longer each waits.
	turnedAway int
}

func newSubscriptionLimiter(limit int, timings Timings) *SubscriptionLimiter {
	return &SubscriptionLimiter{limit: max(limit, 1), timings: timings, inUse: map[string]*usage{}}
}

// acquire admits a reconcile, and returns the function that ends it.
func (l *SubscriptionLimiter) acquire(subscription Subscription) (release func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	used := l.inUse[subscription.Key]
	if used == nil {
		used = &usage{}
		l.inUse[subscription.Key] = used
	}
	limit := l.limit
	if subscription.Unresponsive {
		limit = 1
	}
	if used.running >= limit {
		used.turnedAway++
		after := min(time.Duration(used.turnedAway)*l.timings.TurnedAway, l.timings.Poll)
		return nil, &BusyError{DeferredError{After: after}}
	}
	used.running++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		used.running--
		used.turnedAway /= 2
		if used.running == 0 {
			delete(l.inUse, subscription.Key)
		}
	}, nil
}

// InUse lists the subscriptions in which a reconcile is running.
func (l *SubscriptionLimiter) InUse() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.inUse))
}
