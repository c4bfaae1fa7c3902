package registries

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

const (
	// workers is how many Services one registry reconciles at once.
	workers = 4
	// refusedRetry is how long a Service that the registry refuses may wait for the next attempt, if nothing changes.
	refusedRetry = time.Minute
	// lateWrite is how long a write may take effect after it has failed, or after the add-on that made it has stopped.
	lateWrite = 2 * time.Minute
	// toleratedFailures is how often in a row a Service may meet a passing problem before the status shows it.
	toleratedFailures = 2
)

// publisher keeps the set's entries in one registry up to date. It writes when an event says so, and scans now and then for what
// others have removed or a restart has left behind.
type publisher struct {
	*registry
	ledger *ledger
	queue  workqueue.TypedRateLimitingInterface[types.NamespacedName]
	// backoff is the queue's, and counts each Service's failures in a row.
	backoff    workqueue.TypedRateLimiter[types.NamespacedName]
	scanPeriod time.Duration
	wake       chan struct{}
	// rescanning is true while a scan for late writes is due.
	rescanning atomic.Bool
	// writesSettle is the time until which a registration whose outcome is unknown may still take effect.
	writesSettle atomic.Pointer[time.Time]
	// busy is read-locked by each reconcile, so that the scan that ends a cleaning can wait for all of them.
	busy sync.RWMutex
	left atomic.Bool
}

func newPublisher(r *registry, scanPeriod time.Duration) *publisher {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstRetry, refusedRetry)
	p := &publisher{
		registry: r, ledger: newLedger(), queue: workqueue.NewTypedRateLimitingQueue(backoff), backoff: backoff,
		scanPeriod: scanPeriod, wake: make(chan struct{}, 1),
	}
	p.writesSettle.Store(&time.Time{})
	return p
}

func (p *publisher) start() {
	p.running.Go(func() { p.keepScanning(p.ctx) })
	for range workers {
		p.running.Go(func() { p.work(p.ctx) })
	}
}

func (p *publisher) scanSoon() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// scanAfterLateWrites asks for an early scan. An entry that appears late, for a pod that is gone by then, would otherwise stay for a
// whole period.
func (p *publisher) scanAfterLateWrites() {
	if p.scanPeriod > lateWrite && p.rescanning.CompareAndSwap(false, true) {
		p.running.Go(func() {
			Pause(p.ctx, lateWrite, nil)
			p.rescanning.Store(false)
			p.scanSoon()
		})
	}
}

// keepScanning scans the registry until ctx ends, or the set has left it.
func (p *publisher) keepScanning(ctx context.Context) {
	for retry := firstRetry; !p.left.Load(); {
		var err error
		delay := p.scanPeriod
		switch config := p.config.Load(); {
		case config.cleans() && p.ledger.isScanned():
			err, delay = p.leave(ctx), firstRetry
		case config.mayHoldEntries():
			err = p.scan(ctx)
			if config.cleans() {
				delay = firstRetry
			}
		}
		if ctx.Err() != nil {
			return
		}
		if problem := asProblem(err); p.ledger.setScanProblem(problem) {
			if problem != nil {
				log.FromContext(ctx).Error(problem, "The registry cannot be read")
			}
			p.group.Changed()
		}
		if err != nil {
			delay, retry = retry, min(2*retry, longestRetry)
		} else {
			retry = firstRetry
		}
		if !Pause(ctx, delay, p.wake) {
			return
		}
	}
}

func (p *publisher) scan(ctx context.Context) error {
	found, err := p.client.Scan(ctx)
	// One Service that the credentials may no longer read must not freeze the others.
	if err != nil && found == nil {
		return err
	}
	differing, first := p.ledger.takeScan(found, err == nil)
	for _, service := range differing {
		p.queue.Add(service)
	}
	if first {
		p.Resync(p.group.Offered())
		p.group.Changed()
		p.scanAfterLateWrites()
	}
	if err != nil || !p.mayWrite() {
		return err
	}
	return p.client.Tidy(ctx, p.ownership().ours)
}

// leave notes that the registry is clean, once a scan confirms it. The workers do the cleaning.
func (p *publisher) leave(ctx context.Context) error {
	ours := p.ownership().ours
	if !p.mayWrite() || p.ledger.holdsAny(ours) || time.Now().Before(*p.writesSettle.Load()) {
		return nil
	}
	// A reconcile that began before the cleaning may still be registering something.
	p.busy.Lock()
	defer p.busy.Unlock()
	if err := p.scan(ctx); err != nil || p.ledger.holdsAny(ours) {
		return err
	}
	p.left.Store(true)
	p.group.Changed()
	return nil
}

func (p *publisher) mayWrite() bool {
	config := p.config.Load()
	return config.Recorded && !config.Paused && p.group.Complete() && p.ledger.isScanned() && !p.left.Load()
}

func (p *publisher) work(ctx context.Context) {
	for {
		service, stopped := p.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		p.busy.RLock()
		// Whatever lets the publisher write again also enqueues every Service.
		if p.mayWrite() {
			offers := p.group.Offers(service)
			_, exported := plan.ExportedSince(offers)
			p.handleResult(ctx, service, p.reconcile(ctx, service, offers), exported)
		}
		p.busy.RUnlock()
		p.queue.Done(service)
	}
}

// handleResult schedules a retry if one is needed, and records the result for the statuses of the set and of the exports.
func (p *publisher) handleResult(ctx context.Context, service types.NamespacedName, problem *Problem, exported bool) {
	switch {
	case ctx.Err() != nil:
		return
	case problem == nil:
		p.queue.Forget(service)
	case problem.passes():
		p.queue.AddAfter(service, min(p.backoff.When(service), longestRetry))
		if p.backoff.NumRequeues(service) <= toleratedFailures {
			return
		}
	default:
		p.queue.AddRateLimited(service)
	}
	if p.ledger.setResult(service, problem, exported) {
		if problem != nil {
			log.FromContext(ctx).Error(problem, "The registry cannot be brought up to date", "service", service)
		}
		p.group.TellMembers(service)
		p.group.Changed()
	}
}

// enqueueNamesakes enqueues the Services that compete with one for its name in the registry.
func (p *publisher) enqueueNamesakes(service types.NamespacedName) {
	for _, namesake := range p.client.Namesakes(service) {
		if _, known := p.ledger.result(namesake); known {
			p.queue.Add(namesake)
		}
	}
}
