// Package watch notices changes in Azure, as an informer does in Kubernetes. One list of a subscription's clusters
// serves all objects in it, and an object is woken only if its part of a cluster has changed. The other resources that
// an object has read are watched in the same way, with one list for each type.
//
// A list is only a hint. A woken object reads the resource itself, and a list that shows just what was read keeps that
// read in the cache.
package watch

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// These timings are relative to the polling interval, which is 15 seconds by default.
const (
	// shortestCreationPolls is the least time that AKS takes to create a cluster: 150 seconds by default.
	shortestCreationPolls = 10
	// longOperationPolls is the age from which an operation is taken for a long upgrade: 20 minutes by default.
	longOperationPolls = 80
	// fastPollsPerInterval is how often an operation is polled while it is likely to end.
	fastPollsPerInterval = 3
	// ticksPerInterval is how often Start checks whether a poll is due.
	ticksPerInterval = 15
)

// Options configure a Watcher.
type Options struct {
	// Period is the time between polls while no operation runs.
	Period time.Duration
	// ResourcePeriod is the time between polls of the resources other than clusters. They are not watched if it is 0.
	ResourcePeriod time.Duration
	// PollsPerResync is how many of those polls there are in the time between two reads of an unwatched resource.
	PollsPerResync int
	// NoLists makes the Watcher GET each cluster, which it does anyway where an identity may not list clusters.
	// It then watches no other resource.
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
	// AwaitsPools is set if a change to the cluster waits for the operations of its pools.
	AwaitsPools bool
}

// Watcher watches on behalf of objects that are identified by a K.
type Watcher[K comparable] struct {
	options      Options
	clock        clock.PassiveClock
	pollInterval time.Duration
	wake         func(K)

	mu          sync.Mutex
	subscribers map[K]*subscriber
	scopes      map[scopeKey]*scope[K]
	collections map[collectionKey]*collection[K]
}

// scopeKey selects the objects that one list can serve.
type scopeKey struct{ identity, subscription, apiVersion string }

// scope holds the objects that are polled together, and the state of their polls.
type scope[K comparable] struct {
	scopeKey
	client      *azure.Client
	subscribers map[K]*subscriber

	polling bool
	// lastFullPoll is when a poll of all clusters last began, and lastPoll is when any poll did.
	lastFullPoll, lastPoll time.Time
	// interrupted is set if the request budget ran out during the round of all clusters that began at roundStart. The
	// next full poll then skips the clusters that the round has read.
	interrupted bool
	roundStart  time.Time
	// pages is how many calls the last list of the subscription took.
	pages int
	// forbidden holds the subscription and groups that the identity may not list, each with the time of the next try.
	forbidden map[string]time.Time
}

// subscriber is what the Watcher keeps of one object's Interest.
type subscriber struct {
	scope   scopeKey
	cluster azure.ID
	pool    string
	seen    fingerprint
	// awaitsPools widens the fingerprint to the pools.
	awaitsPools bool
	// handled is the hash of the last body that this object was checked against. Without it, a list that lags, or that
	// shows other fields than a GET does, would wake the object at every poll.
	handled      azure.Digest
	lastPoll     time.Time
	running      azure.State
	runningSince time.Time
	// resources are what the object has read besides its cluster.
	resources []*resource
}

// New returns a Watcher that calls wake when an object should read its cluster again. A running operation is polled
// every pollInterval, and more often while it is likely to end.
func New[K comparable](options Options, clock clock.PassiveClock, pollInterval time.Duration, wake func(K)) *Watcher[K] {
	return &Watcher[K]{
		options: options, clock: clock, pollInterval: pollInterval, wake: wake,
		subscribers: map[K]*subscriber{}, scopes: map[scopeKey]*scope[K]{}, collections: map[collectionKey]*collection[K]{},
	}
}

// Watch starts or renews an object's interest.
func (w *Watcher[K]) Watch(key K, interest Interest) {
	now := w.clock.Now()
	next := &subscriber{
		scope:   scopeKey{interest.Client.Identity(), interest.Cluster.Subscription().Key(), interest.APIVersion},
		cluster: interest.Cluster, pool: interest.Pool, seen: fingerprintOf(interest.Seen, interest.Pool, interest.AwaitsPools),
		running: interest.Running, runningSince: now, awaitsPools: interest.AwaitsPools,
	}
	if next.awaitsPools {
		next.running = azure.Updating
	}
	readings, wrote := interest.Client.TakeReadings()
	w.mu.Lock()
	defer w.mu.Unlock()
	last := w.subscribers[key]
	if last != nil && last.scope == next.scope {
		if last.seen == next.seen {
			next.handled = last.handled
		}
		if last.running == next.running {
			next.runningSince = last.runningSince
		}
	} else {
		w.remove(key)
		last = &subscriber{}
	}
	next.resources = w.watchResources(key, interest.Client, readings, wrote, last.resources)
	s := w.scopes[next.scope]
	if s == nil {
		// The object has just read its cluster, so the first full poll can wait for a period.
		s = &scope[K]{
			scopeKey: next.scope, subscribers: map[K]*subscriber{}, forbidden: map[string]time.Time{},
			lastFullPoll: now, pages: 1,
		}
		w.scopes[next.scope] = s
	}
	s.client = interest.Client
	s.subscribers[key] = next
	w.subscribers[key] = next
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
	w.unwatchResources(last.resources)
	s := w.scopes[last.scope]
	delete(s.subscribers, key)
	if len(s.subscribers) == 0 {
		delete(w.scopes, last.scope)
	}
}

// Start polls until the context ends. Each scope is polled in a goroutine of its own, so that none holds up another.
func (w *Watcher[K]) Start(ctx context.Context) error {
	var polls sync.WaitGroup
	defer polls.Wait()
	ticker := time.NewTicker(max(min(w.pollInterval, w.options.Period)/ticksPerInterval, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			for _, run := range w.Due() {
				polls.Go(func() { run(ctx) })
			}
		}
	}
}

// Due returns the polls that are due now. The caller must run each one, or its scope is never polled again.
func (w *Watcher[K]) Due() []func(context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var polls []func(context.Context)
	for _, s := range w.scopes {
		if !s.polling && !w.dueAt(s).After(w.clock.Now()) {
			polls = append(polls, w.startPoll(s).run)
		}
	}
	for _, c := range w.collections {
		if !c.polling && !c.dueAt.After(w.clock.Now()) {
			polls = append(polls, w.startResourcePoll(c).run)
		}
	}
	return polls
}

// Next returns when the next poll is due, or the zero time if nothing is watched.
func (w *Watcher[K]) Next() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	var next time.Time
	for _, s := range w.scopes {
		if at := w.dueAt(s); next.IsZero() || at.Before(next) {
			next = at
		}
	}
	for _, c := range w.collections {
		if c.dueAt.Before(next) {
			next = c.dueAt
		}
	}
	return next
}

// dueAt returns the time of a scope's next full poll, or of an earlier poll for one of its running operations.
func (w *Watcher[K]) dueAt(s *scope[K]) time.Time {
	at := s.lastFullPoll.Add(w.options.Period)
	for _, sub := range s.subscribers {
		if sub.running == "" {
			continue
		}
		from := s.lastPoll
		if sub.runningSince.After(from) {
			from = sub.runningSince
		}
		next := from.Add(w.interval(sub, from.Sub(sub.runningSince)))
		if next.Before(at) {
			at = next
		}
	}
	return at
}

// interval returns the time between the polls of a running operation. It is short while the operation is likely to end.
func (w *Watcher[K]) interval(sub *subscriber, elapsed time.Duration) time.Duration {
	tooSoon := sub.pool == "" && sub.running == "Creating" && elapsed < shortestCreationPolls*w.pollInterval
	if tooSoon || elapsed > longOperationPolls*w.pollInterval {
		return w.pollInterval
	}
	return w.pollInterval / fastPollsPerInterval
}
