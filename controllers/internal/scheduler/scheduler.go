// Package scheduler decides when a control plane or a pool is reconciled, and how many may work on Azure at once.
// It holds the queue priorities, the limit for each subscription, the limit on upgrades, and the named timings.
package scheduler

import (
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/watch"
)

// listsPerResourcePoll is how many lists of clusters there are for each one of the other resources: 8 minutes by default.
const listsPerResourcePoll = 8

// Kind is one of the kinds that call Azure. Each has its own work queue and its own limit for each subscription.
type Kind string

// The kinds that are scheduled.
const (
	ControlPlane Kind = infrav1.AzureManagedControlPlaneKind
	Pool         Kind = infrav1.AzureManagedMachinePoolKind
)

// KindOf returns an object's kind, and whether that is one which is scheduled.
func KindOf(object client.Object) (Kind, bool) {
	switch object.(type) {
	case *infrav1.AzureManagedControlPlane:
		return ControlPlane, true
	case *infrav1.AzureManagedMachinePool:
		return Pool, true
	}
	return "", false
}

// Key names a control plane or a pool.
type Key struct {
	Kind Kind
	client.ObjectKey
}

// Options configure a Scheduler.
type Options struct {
	Clock   clock.PassiveClock
	Timings Timings
	Watch   watch.Options
	// Concurrency is how many objects of a kind may be reconciled at once in one subscription.
	Concurrency map[Kind]int
	// MaxUpgrades is how many clusters may be upgrading at once, or 0 for any number.
	MaxUpgrades int
}

// Scheduler is shared by all reconciles, and is safe for concurrent use. It keeps nothing that a restart could not rebuild.
type Scheduler struct {
	// Watcher wakes an object when Azure shows something other than what its last reconcile saw.
	Watcher  *watch.Watcher[Key]
	Upgrades *UpgradeLimiter
	Limiters map[Kind]*SubscriptionLimiter
	// Wake puts an object in its work queue. A test that runs without queues replaces it.
	Wake func(Key)

	timings Timings
	queues  map[Kind]*queueSource
}

// New returns a Scheduler. Its caller starts the Watcher.
func New(options Options) *Scheduler {
	s := &Scheduler{timings: options.Timings, Limiters: map[Kind]*SubscriptionLimiter{}, queues: map[Kind]*queueSource{}}
	for _, kind := range []Kind{ControlPlane, Pool} {
		s.Limiters[kind] = newSubscriptionLimiter(options.Concurrency[kind], options.Timings)
		s.queues[kind] = &queueSource{}
	}
	s.Wake = func(key Key) { s.queues[key.Kind].add(key.ObjectKey, priorityOf(s.Watcher.AwaitsOperation(key))) }
	wake := func(key Key) { s.Wake(key) }
	// Two polls in each resync period keep the cached reads confirmed, however the flags are set.
	options.Watch.ResourcePeriod = min(listsPerResourcePoll*options.Watch.Period, options.Timings.Resync/2)
	options.Watch.PollsPerResync = int(options.Timings.Resync / max(options.Watch.ResourcePeriod, 1))
	s.Watcher = watch.New(options.Watch, options.Clock, options.Timings.Poll, wake)
	s.Upgrades = newUpgradeLimiter(options.MaxUpgrades, wake)
	return s
}

// Source returns the source through which Wake reaches the controller of a kind.
func (s *Scheduler) Source(kind Kind) source.Source { return s.queues[kind] }

// Forget is for an object that needs nothing from Azure for now, because it is gone, paused or stalled.
// The object is no longer watched, and gives up its place among the upgrades.
func (s *Scheduler) Forget(key Key) {
	s.Watcher.Unwatch(key)
	s.Upgrades.remove(key)
}
