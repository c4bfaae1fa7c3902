package watch

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// This file watches the resources other than clusters that a reconcile has read, such as groups, networks and subnets.
// What no list shows stays unconfirmed in the cache, and is therefore read at each resync.

// refusedPeriods is how many periods go by before a list that Azure has refused is tried again.
const refusedPeriods = 8

// wakesPerEntry allows for one GET that lags behind the list. Without a limit, a list that lags, or that shows other
// fields than a GET does, would wake the object at every poll.
const wakesPerEntry = 2

// collectionKey selects the resources that one list can serve.
type collectionKey struct{ identity, path, apiVersion string }

// collection is one type of resource in one subscription, and the state of its polls.
type collection[K comparable] struct {
	collectionKey
	id     azure.ID
	client *azure.Client
	// readers holds, for each watched resource, the object that has read it.
	readers map[*resource]K

	polling bool
	dueAt   time.Time
	// pages is how many calls the last list took.
	pages int
}

// resource is what one object last saw of one resource.
type resource struct {
	azure.Reading
	collection *collectionKey
	// listed is the last entry that a list showed, and wakes is how often the object has been woken for it.
	listed azure.Digest
	wakes  int
}

// watchResources replaces the resources that an object watches. The caller holds the lock.
func (w *Watcher[K]) watchResources(key K, client *azure.Client, readings []azure.Reading, wrote bool, former []*resource) []*resource {
	if w.options.NoLists || w.options.ResourcePeriod == 0 {
		return nil
	}
	var watched []*resource
	for _, reading := range readings {
		c := w.collectionOf(client, reading)
		next := &resource{Reading: reading, collection: &c.collectionKey}
		i := slices.IndexFunc(former, func(r *resource) bool { return r.collection == next.collection && r.Digest == reading.Digest })
		// After a write, the same entry as before means that the change which was undone has been made again.
		if i >= 0 && !wrote {
			next.listed, next.wakes = former[i].listed, former[i].wakes
		}
		c.readers[next] = key
		watched = append(watched, next)
	}
	w.unwatchResources(former)
	return watched
}

func (w *Watcher[K]) collectionOf(client *azure.Client, reading azure.Reading) *collection[K] {
	id, _, _ := reading.ID.ListedIn()
	key := collectionKey{client.Identity(), id.Key(), reading.APIVersion}
	c := w.collections[key]
	if c == nil {
		c = &collection[K]{collectionKey: key, id: id, readers: map[*resource]K{}, dueAt: w.clock.Now().Add(w.options.ResourcePeriod)}
		w.collections[key] = c
	}
	c.client = client
	return c
}

func (w *Watcher[K]) unwatchResources(resources []*resource) {
	for _, r := range resources {
		c := w.collections[*r.collection]
		delete(c.readers, r)
		if len(c.readers) == 0 {
			delete(w.collections, c.collectionKey)
		}
	}
}

// resourcePoll is one check of a collection.
type resourcePoll[K comparable] struct {
	*Watcher[K]
	collection *collection[K]
	client     *azure.Client
	readers    map[*resource]K
	// pages is that of the collection. The poll sets it anew if it lists.
	pages int
	// pending holds the resources that the poll has yet to see, by lower-cased id.
	pending map[string][]*resource
}

// startResourcePoll is called with the lock held.
func (w *Watcher[K]) startResourcePoll(c *collection[K]) *resourcePoll[K] {
	c.polling, c.dueAt = true, w.clock.Now().Add(w.options.ResourcePeriod)
	return &resourcePoll[K]{Watcher: w, collection: c, client: c.client.Fork(), readers: maps.Clone(c.readers), pages: c.pages}
}

func (p *resourcePoll[K]) run(ctx context.Context) {
	err := p.readAll(ctx)
	exhausted, outOfBudget := errors.AsType[*budget.ExhaustedError](err)

	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.collection
	c.polling, c.pages = false, p.pages
	switch {
	case outOfBudget:
		c.dueAt = p.clock.Now().Add(exhausted.After)
	case isRefusal(err):
		// The identity may not list the subscription, or the type has no such list.
		c.dueAt = p.clock.Now().Add(refusedPeriods * p.options.ResourcePeriod)
	case err != nil && ctx.Err() == nil:
		c.dueAt = p.clock.Now().Add(min(p.options.Period, p.options.ResourcePeriod))
		metrics.WatchFailures.Inc()
		logr.FromContextOrDiscard(ctx).Error(err, "Could not look for changes in Azure", "list", c.id.String())
	}
}

func isRefusal(err error) bool {
	refusal, refused := errors.AsType[*azure.ResponseError](err)
	return refused && !mustWait(err) && refusal.Status < http.StatusInternalServerError
}

// readAll lists the collection, or GETs its watched entries if that takes fewer calls than the last list did.
func (p *resourcePoll[K]) readAll(ctx context.Context) (err error) {
	p.pending = map[string][]*resource{}
	entries := map[string]azure.ID{}
	for r := range p.readers {
		p.pending[r.ID.Key()] = append(p.pending[r.ID.Key()], r)
		_, entry, _ := r.ID.ListedIn()
		entries[entry.Key()] = entry
	}
	visit := func(entry json.RawMessage) error { return azure.VisitListed(entry, p.wakeIfChanged) }
	switch {
	case !p.isWorthPolling(len(entries)):
		return nil
	case p.pages > len(entries):
		err = p.getEach(ctx, entries, visit)
	default:
		var pages int
		if pages, err = p.client.Pages(ctx, azure.Query{ID: p.collection.id, APIVersion: p.collection.apiVersion}, visit); err == nil {
			p.pages = pages
		}
	}
	if err != nil {
		return err
	}
	for key := range p.pending {
		p.wakeIfChanged(key, nil)
	}
	return nil
}

// isWorthPolling is always true of groups and networks. Any other type is left to the resync where so few of it are
// watched that its lists would cost more than reading each does.
func (p *resourcePoll[K]) isWorthPolling(watched int) bool {
	types := p.collection.id.Type()
	return types == "resourcegroups" || types == "virtualnetworks" || watched >= max(p.pages, 1)*p.options.PollsPerResync
}

func (p *resourcePoll[K]) getEach(ctx context.Context, entries map[string]azure.ID, visit func(json.RawMessage) error) error {
	for _, id := range entries {
		body, err := p.client.GetUncached(ctx, id, p.collection.apiVersion)
		if err == nil {
			err = visit(body)
		}
		// A list would leave out a resource that has gone, or that the identity may not read.
		if err != nil && !isRefusal(err) {
			return err
		}
	}
	return nil
}

// wakeIfChanged wakes each object that last saw something else of a resource. body is nil for one that was not found.
func (p *resourcePoll[K]) wakeIfChanged(key string, body []byte) {
	listed := azure.DigestOf(body)
	for _, r := range p.pending[key] {
		cached := p.client.Confirm(r.ID, r.APIVersion, body)
		p.mu.Lock()
		if r.listed != listed {
			r.listed, r.wakes = listed, 0
		}
		changed := cached != r.Digest && r.wakes < wakesPerEntry
		if changed {
			r.wakes++
		}
		p.mu.Unlock()
		if !changed {
			continue
		}
		// Another object may have read the new state already.
		if cached == 0 {
			p.client.ForgetOnly(r.ID)
		}
		p.wake(p.readers[r])
	}
	delete(p.pending, key)
}
