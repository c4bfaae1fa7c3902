// Package watch notices changes in Azure as an informer does in Kubernetes: one list of a subscription's clusters serves
// all objects in it, and only those whose part has changed are woken. What a list says is never used for more than that.
package watch

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// Options configure a Watcher.
type Options struct {
	// Period is the time between looks while nothing is going on.
	Period time.Duration
	// NoLists makes it GET each cluster instead, which is what it falls back to by itself where it may not list.
	NoLists bool
}

// Interest is what one object last saw of one cluster.
type Interest struct {
	// Client is signed in as the object's identity. The Watcher makes its calls with copies of it.
	Client     *azure.Client
	Cluster    azure.ID
	APIVersion string
	// Pool narrows the interest to one pool.
	Pool string
	// Seen is the cluster's body, or nil if there was none.
	Seen drift.Document
	// Running is the state of the operation that the object is waiting for, if any.
	Running azure.State
}

// Watcher watches on behalf of objects that are identified by a K.
type Watcher[K comparable] struct {
	options Options
	clock   clock.PassiveClock
	poll    time.Duration
	wake    func(K)

	mu          sync.Mutex
	subscribers map[K]*subscriber
	scopes      map[scopeKey]*scope[K]
}

// scopeKey names what one list covers.
type scopeKey struct{ identity, subscription, apiVersion string }

type scope[K comparable] struct {
	scopeKey
	client  *azure.Client
	members map[K]*subscriber

	looking bool
	// listedAt is when all clusters were last looked at, and lookedAt when any was.
	listedAt, lookedAt time.Time
	// resumes is set when the budget has cut short the round that began at roundAt, which then goes on where it stopped.
	resumes bool
	roundAt time.Time
	// pages is what the last list cost.
	pages int
	// forbidden holds the lists that the identity may not make, and when to try again.
	forbidden map[string]time.Time
}

type subscriber struct {
	scope   scopeKey
	cluster azure.ID
	pool    string
	seen    fingerprint
	// settled is the hash of the last entry that needed no wake-up or has had one. A list that lags,
	// or that shows more or less than a GET does, would otherwise wake the object every time.
	settled  uint64
	lookedAt time.Time
	running  azure.State
	since    time.Time
}

// New returns a Watcher that calls wake when an object should read its cluster again.
// poll is how often a running operation is looked at, give or take how likely it is to have ended.
func New[K comparable](options Options, clock clock.PassiveClock, poll time.Duration, wake func(K)) *Watcher[K] {
	return &Watcher[K]{options: options, clock: clock, poll: poll, wake: wake, subscribers: map[K]*subscriber{}, scopes: map[scopeKey]*scope[K]{}}
}

// Watch starts or renews an object's interest.
func (w *Watcher[K]) Watch(key K, interest Interest) {
	next := &subscriber{
		scope:   scopeKey{interest.Client.Identity(), interest.Cluster.Subscription().Key(), interest.APIVersion},
		cluster: interest.Cluster, pool: interest.Pool, seen: fingerprintOf(interest.Seen, interest.Pool),
		running: interest.Running, since: w.clock.Now(),
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.subscribers[key]; last != nil && last.scope == next.scope {
		if last.seen == next.seen {
			next.settled = last.settled
		}
		if last.running == next.running {
			next.since = last.since
		}
	} else {
		w.remove(key)
	}
	s := w.scopes[next.scope]
	if s == nil {
		s = &scope[K]{scopeKey: next.scope, members: map[K]*subscriber{}, listedAt: next.since, pages: 1, forbidden: map[string]time.Time{}}
		w.scopes[next.scope] = s
	}
	s.client, s.members[key], w.subscribers[key] = interest.Client, next, next
}

// AwaitsOperation reports whether an object is waiting for an operation to end.
func (w *Watcher[K]) AwaitsOperation(key K) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.subscribers[key] != nil && w.subscribers[key].running != ""
}

// Unwatch ends an object's interest, if it has one.
func (w *Watcher[K]) Unwatch(key K) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.remove(key)
}

func (w *Watcher[K]) remove(key K) {
	last := w.subscribers[key]
	if last == nil {
		return
	}
	delete(w.subscribers, key)
	s := w.scopes[last.scope]
	if delete(s.members, key); len(s.members) == 0 {
		delete(w.scopes, last.scope)
	}
}

// Start watches until the context ends. Each scope is looked at in a goroutine of its own, so that none holds up another.
func (w *Watcher[K]) Start(ctx context.Context) error {
	var looks sync.WaitGroup
	defer looks.Wait()
	ticker := time.NewTicker(max(min(w.poll, w.options.Period)/15, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			for _, look := range w.Due() {
				looks.Go(func() { look(ctx) })
			}
		}
	}
}

// Due returns the looks that are due now. Each must be run.
func (w *Watcher[K]) Due() []func(context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var looks []func(context.Context)
	for _, s := range w.scopes {
		if !s.looking && !w.dueAt(s).After(w.clock.Now()) {
			looks = append(looks, w.plan(s).run)
		}
	}
	return looks
}

// Next returns when the next look is due, or the zero time if nothing is watched.
func (w *Watcher[K]) Next() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	var next time.Time
	for _, s := range w.scopes {
		if at := w.dueAt(s); next.IsZero() || at.Before(next) {
			next = at
		}
	}
	return next
}

func (w *Watcher[K]) dueAt(s *scope[K]) time.Time {
	at := s.listedAt.Add(w.options.Period)
	for _, member := range s.members {
		if member.running == "" {
			continue
		}
		from := s.lookedAt
		if member.since.After(from) {
			from = member.since
		}
		if next := from.Add(w.interval(member, from.Sub(member.since))); next.Before(at) {
			at = next
		}
	}
	return at
}

// interval is short while an operation is likely to end. With the default poll of 15 seconds: a cluster is not
// created in under 150 seconds, and what has run for 20 minutes is a long upgrade.
func (w *Watcher[K]) interval(member *subscriber, elapsed time.Duration) time.Duration {
	tooSoon := member.pool == "" && member.running == "Creating" && elapsed < 10*w.poll
	if tooSoon || elapsed > 80*w.poll {
		return w.poll
	}
	return w.poll / 3
}
