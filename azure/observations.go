package azure

import (
	"maps"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/capaks/cluster-api-provider-aks/internal/packed"
)

// observations is the one cache that reads go through. Entries are kept per identity,
// so that nobody sees through it what Azure would not show them.
type observations struct {
	clock    clock.PassiveClock
	lifetime time.Duration

	mu      sync.Mutex
	groups  map[string]map[observationKey]*observation
	sweptAt time.Time
}

type observationKey struct {
	identity, id, variant string
}

type observation struct {
	revision, doubt string
	body            packed.Bytes
	err             error
	at              time.Time
	// doubtedAt is when the first read under this doubt began.
	doubtedAt time.Time
	// reading is closed, and then nil, once the read has ended.
	reading chan struct{}
}

func newObservations(clock clock.PassiveClock, lifetime time.Duration) *observations {
	return &observations{clock: clock, lifetime: lifetime, groups: map[string]map[observationKey]*observation{}}
}

// lookup returns a copy of the entry. Unless usable accepts it, or someone is reading it and share is set, it also puts
// a placeholder in its place for the caller to fill: a write in the meantime removes the placeholder, so a read that
// raced with a write is never kept.
func (o *observations) lookup(key observationKey, id ID, share bool, usable func(entry observation) bool) (observation, *observation) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sweep()
	group := id.Group().Key()
	var last observation
	if entry := o.groups[group][key]; entry != nil {
		if last = *entry; last.reading != nil && share || last.reading == nil && usable(last) {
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

// forgetOnly drops the entries of one resource.
func (o *observations) forgetOnly(id ID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	own := id.Key()
	maps.DeleteFunc(o.groups[id.Group().Key()], func(key observationKey, _ *observation) bool { return key.id == own })
}

// forget drops the entries of a resource, of what lies below it, and of the resource that embeds it.
func (o *observations) forget(id ID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	own, group := id.Key(), id.Group().Key()
	maps.DeleteFunc(o.groups[group], func(key observationKey, _ *observation) bool {
		return key.id == own || strings.HasPrefix(key.id, own+"/") || strings.HasPrefix(own, key.id+"/") && key.id != group
	})
}

// sweep drops what nobody reads any more, so that memory follows the number of clusters.
func (o *observations) sweep() {
	if o.clock.Since(o.sweptAt) < o.lifetime {
		return
	}
	o.sweptAt = o.clock.Now()
	for group, entries := range o.groups {
		for key, entry := range entries {
			if entry.reading == nil && o.clock.Since(entry.at) > o.lifetime {
				delete(entries, key)
			}
		}
		if len(entries) == 0 {
			delete(o.groups, group)
		}
	}
}
