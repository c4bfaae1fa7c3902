package azure

import (
	"maps"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/capaks/cluster-api-provider-aks/internal/packed"
)

// observations is the cache that all reads go through. Each identity has its own entries, so that the cache never shows
// an identity what Azure would not show it.
type observations struct {
	clock    clock.PassiveClock
	lifetime time.Duration

	mu sync.Mutex
	// groups holds the entries by resource group, so that a write has to search only its own group.
	groups  map[string]map[observationKey]*observation
	sweptAt time.Time
}

type observationKey struct {
	identity, id, variant string
}

type observation struct {
	revision, staleHint string
	body                packed.Bytes
	// digest is that of the body. It is 0 if there is none.
	digest Digest
	err    error
	at     time.Time
	// reader identifies the reconcile that made the read. It is 0 for the answer to a write.
	reader uint64
	// confirmedAt is when a list last showed the same body. It is zero once a list has shown another.
	confirmedAt time.Time
	compared    comparison
	// hintedAt is when the first read under this staleHint began.
	hintedAt time.Time
	// reading is set while the read is in flight, and is closed when it ends.
	reading chan struct{}
}

// comparison is the result of comparing an observation with a list's entry. It is kept so that neither is decoded again
// while both stay the same.
type comparison struct {
	listed Digest
	equal  bool
}

func newObservations(clock clock.PassiveClock, lifetime time.Duration) *observations {
	return &observations{clock: clock, lifetime: lifetime, groups: map[string]map[observationKey]*observation{}}
}

// lookup returns a copy of the cached entry. That is all if usable accepts the entry, or if share is set and another
// caller is reading it.
//
// Otherwise lookup also stores and returns a placeholder, which the caller must fill. A write in the meantime removes
// the placeholder from the cache, so a read that raced with a write is never kept.
func (o *observations) lookup(key observationKey, id ID, share bool, usable func(entry observation) bool) (observation, *observation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sweep()
	group := id.Group().Key()
	var last observation
	if entry := o.groups[group][key]; entry != nil {
		last = *entry
		inFlight := last.reading != nil
		if inFlight && share || !inFlight && usable(last) {
			return last, nil
		}
		last.reading = nil
	}
	if o.groups[group] == nil {
		o.groups[group] = map[observationKey]*observation{}
	}
	placeholder := &observation{reading: make(chan struct{})}
	o.groups[group][key] = placeholder
	return last, placeholder
}

func (o *observations) fill(placeholder *observation, result observation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(placeholder.reading)
	*placeholder = result
}

// peek returns a copy of an entry, or the zero value.
func (o *observations) peek(key observationKey, id ID) observation {
	o.mu.Lock()
	defer o.mu.Unlock()
	if entry := o.groups[id.Group().Key()][key]; entry != nil {
		return *entry
	}
	return observation{}
}

// noteComparison does nothing if the cache no longer holds the body that was compared.
func (o *observations) noteComparison(key observationKey, id ID, body Digest, result comparison) {
	o.mu.Lock()
	defer o.mu.Unlock()
	entry := o.groups[id.Group().Key()][key]
	if entry == nil || entry.digest != body {
		return
	}
	entry.compared, entry.confirmedAt = result, time.Time{}
	if result.equal {
		entry.confirmedAt = o.clock.Now()
	}
}

// forgetOnly drops the entries of one resource.
func (o *observations) forgetOnly(id ID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	own := id.Key()
	maps.DeleteFunc(o.groups[id.Group().Key()], func(key observationKey, _ *observation) bool { return key.id == own })
}

// forget drops the entries of a resource, of what lies below it, and of the resource that embeds it.
func (o *observations) forget(id ID) { o.forgetAround(id, 0) }

// forgetAround is forget, but keeps what one reader has read of the resource itself.
func (o *observations) forgetAround(id ID, reader uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	own, group := id.Key(), id.Group().Key()
	maps.DeleteFunc(o.groups[group], func(key observationKey, entry *observation) bool {
		isChild := strings.HasPrefix(key.id, own+"/")
		isParent := strings.HasPrefix(own, key.id+"/") && key.id != group
		isKept := reader != 0 && entry.reader == reader
		return key.id == own && !isKept || isChild || isParent
	})
}

// sweep drops the entries that nobody reads any more, so that deleted clusters do not use up memory.
func (o *observations) sweep() {
	if o.clock.Since(o.sweptAt) < o.lifetime {
		return
	}
	o.sweptAt = o.clock.Now()
	for group, entries := range o.groups {
		for key, entry := range entries {
			if entry.reading == nil && min(o.clock.Since(entry.at), o.clock.Since(entry.confirmedAt)) > o.lifetime {
				delete(entries, key)
			}
		}
		if len(entries) == 0 {
			delete(o.groups, group)
		}
	}
}
