package registries

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/peers"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// The delay after a failure doubles from firstRetry to longestRetry.
const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 15 * time.Second
	retryJitter  = 0.2
)

// registry is the peer that stands for one registry, for as long as its address and credentials stay the same.
type registry struct {
	group  *peers.Group
	access access
	// client and publisher are nil while the registry must not or cannot be contacted. refusal then says why.
	client    Client
	publisher *publisher
	refusal   *Problem

	config  atomic.Pointer[config]
	watches atomic.Pointer[map[types.NamespacedName]*watch]

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// config is replaced as a whole and never modified.
type config struct {
	plan.Registration
	// writers holds the writers of all the set's registries.
	writers sets.Set[string]
}

// exports reports whether the set's Services belong in the registry.
func (c *config) exports() bool { return c.Phase != plan.Retired && !c.Spec.ImportOnly }

// mayHoldEntries reports whether the registry has to be scanned.
func (c *config) mayHoldEntries() bool { return c.exports() || c.Recorded }

// cleans reports whether the set's entries are being removed for good.
func (c *config) cleans() bool { return !c.exports() && c.Recorded }

func (s *Set) newRegistry(registration plan.Registration, access access) *registry {
	r := &registry{group: s.group, access: access, refusal: access.refusal}
	r.ctx, r.cancel = context.WithCancel(log.IntoContext(s.ctx, log.FromContext(s.ctx, "registry", registration.Spec.Name)))
	r.watches.Store(&map[types.NamespacedName]*watch{})
	if access.waiting || access.refusal != nil {
		return r
	}
	client, err := s.dial(r.ctx, s.group.Set, access.spec, access.secret)
	if r.refusal = asProblem(err); err == nil {
		r.client = client
		r.publisher = newPublisher(r, min(s.resync, client.ScanPeriod()))
	}
	return r
}

// configure starts the registry, or tells it of a change. It reports whether there was one.
func (r *registry) configure(next *config) bool {
	old := r.config.Swap(next)
	if reflect.DeepEqual(old, next) {
		return false
	}
	r.watchImports(next.Spec.Imports)
	switch {
	case r.publisher == nil:
	case old == nil:
		r.publisher.start()
	case old.cleans() != next.cleans() || old.mayHoldEntries() != next.mayHoldEntries():
		r.publisher.scanSoon()
	}
	return true
}

func (r *registry) stop() {
	r.cancel()
	if r.publisher != nil {
		r.publisher.queue.ShutDown()
	}
	r.running.Wait()
	if r.client != nil {
		r.client.Close()
	}
}

// left reports whether the set no longer exports to the registry, and has removed its entries.
func (r *registry) left() bool { return r.publisher != nil && r.publisher.left.Load() }

// writersSeen returns the writers of the entries that bear the set's name, and whether the registry has ever been read in full.
func (r *registry) writersSeen() (sets.Set[string], bool) {
	if r.publisher == nil || !r.config.Load().mayHoldEntries() {
		return nil, false
	}
	return r.publisher.ledger.writers()
}

// ownership tells the set's entries from all others.
type ownership struct {
	set    string
	config *config
	// identities holds the members' identities by name.
	identities map[string]string
}

func (r *registry) ownership() ownership {
	return ownership{set: r.group.Set.String(), config: r.config.Load(), identities: r.group.Identities()}
}

// fromSet reports whether the set wrote an entry, through any of its registries. A member's identity is proof too, which lets a set
// that was created again from its manifest recognize the entries of its predecessor.
func (o ownership) fromSet(mark Mark) bool {
	return mark.Set == o.set && (o.config.writers.Has(mark.Writer) || mark.Identity != "" && o.identities[mark.Cluster] == mark.Identity)
}

// ours reports whether this registry may change an entry. If two of a set's registries are in fact one, each leaves the other's alone.
func (o ownership) ours(mark Mark) bool {
	return o.fromSet(mark) && (mark.Writer == o.config.Writer || !o.config.writers.Has(mark.Writer))
}

func (r *registry) Offered() []types.NamespacedName {
	return slices.Collect(maps.Keys(*r.watches.Load()))
}

func (r *registry) Offer(service types.NamespacedName) (plan.Offer, bool) {
	w := (*r.watches.Load())[service]
	if w == nil {
		return plan.Offer{}, false
	}
	// A registry's outage says nothing about its instances, so it never counts as lost.
	offer := plan.Offer{Peer: plan.PeerID{Name: r.config.Load().Spec.Name, Registry: true}, Standing: plan.Unknown}
	seen := w.seen.Load()
	if seen.answered {
		offer.Exports, _ = r.exportsOf(w.listed, seen.found)
		if seen.problem == nil {
			offer.Standing = plan.Current
		}
	}
	return offer, true
}

func (r *registry) Verdict(service types.NamespacedName) plan.Verdict {
	config := r.config.Load()
	verdict := plan.Verdict{Registry: config.Spec.Name, Pending: config.exports()}
	if !config.exports() || r.publisher == nil {
		return verdict
	}
	if problem, known := r.publisher.ledger.result(service); known && !problem.passes() {
		verdict.Pending = false
		if problem != nil {
			verdict.Reason, verdict.Message = problem.Reason, problem.Message
		}
	}
	return verdict
}

func (r *registry) Enqueue(service types.NamespacedName) {
	if r.publisher != nil {
		r.publisher.queue.Add(service)
		r.publisher.enqueueNamesakes(service)
	}
}

func (r *registry) Resync(offered sets.Set[types.NamespacedName]) {
	if r.publisher != nil {
		for service := range offered.Union(r.publisher.ledger.services()) {
			r.publisher.queue.Add(service)
		}
	}
}

// Pause waits for about a delay, or until something arrives on wake. It returns false if ctx ends first.
func Pause(ctx context.Context, delay time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(wait.Jitter(delay, retryJitter)):
	}
	return ctx.Err() == nil
}
