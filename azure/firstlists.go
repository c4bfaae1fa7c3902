package azure

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/capaks/cluster-api-provider-aks/azure/budget"
)

// This file spares a manager that has just started one read for each group, network and role assignment of its fleet.
// It lists each of those types once, and answers the first background read of a resource from that list.

const (
	// firstListPolls is for how many polling intervals after the first read the lists are used: five minutes by default.
	firstListPolls = 20
	// readsBeforeFirstList keeps a few clusters in a large subscription from paying for its list.
	readsBeforeFirstList = 5
)

// firstLists holds the lists until their time is over.
type firstLists struct {
	mu    sync.Mutex
	since time.Time
	over  bool
	lists map[observationKey]*firstList
	// changed holds the resource groups in which something has been written or seen to change, and which a list may
	// therefore show as they were.
	changed map[string]bool
}

type firstList struct {
	// mu is held while the list is read, so that the other reconciles wait for it.
	mu    sync.Mutex
	reads int
	// done is set once Azure has answered. If it has refused, bodies stays empty.
	done   bool
	bodies map[string][]byte
}

// of returns a list, or nil once the time is over.
func (f *firstLists) of(key observationKey, now time.Time, period time.Duration) *firstList {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.since.IsZero() {
		f.since, f.lists = now, map[observationKey]*firstList{}
	}
	if now.Sub(f.since) > period {
		f.over, f.lists, f.changed = true, nil, nil
		return nil
	}
	if f.lists[key] == nil {
		f.lists[key] = &firstList{}
	}
	return f.lists[key]
}

func (f *firstLists) noteChange(id ID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.over {
		return
	}
	if f.changed == nil {
		f.changed = map[string]bool{}
	}
	f.changed[id.Group().Key()] = true
}

func (f *firstLists) mayServe(id ID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.over && !f.changed[id.Group().Key()]
}

// fromFirstList returns a resource's body, or nil if it has to be read by itself. A list never shows that a resource is
// absent, and it serves each resource once.
func (c *Client) fromFirstList(ctx context.Context, query Query) []byte {
	collection, _, listed := query.ID.ListedIn()
	if !listed || !c.options.FirstLists || !isListedInFull(query.ID) {
		return nil
	}
	listQuery := Query{ID: collection, APIVersion: query.APIVersion}
	list := c.firstLists.of(c.keyOf(listQuery), c.Now(), firstListPolls*c.options.Poll)
	if list == nil {
		return nil
	}
	if query.Freshness != Lasting || c.Urgent || c.FullCheck {
		// What this call reads may be newer than the list.
		c.firstLists.noteChange(query.ID)
		return nil
	}

	list.mu.Lock()
	defer list.mu.Unlock()
	if !c.firstLists.mayServe(query.ID) {
		return nil
	}
	if list.reads++; list.reads > readsBeforeFirstList && !list.done {
		list.fill(ctx, c, listQuery)
	}
	body := list.bodies[query.ID.Key()]
	delete(list.bodies, query.ID.Key())
	// Another reconcile may have written while the list was read.
	if !c.firstLists.mayServe(query.ID) {
		return nil
	}
	return body
}

func (l *firstList) fill(ctx context.Context, c *Client, query Query) {
	bodies := map[string][]byte{}
	_, err := c.Pages(ctx, query, func(entry json.RawMessage) error {
		return VisitListed(entry, func(key string, body []byte) { bodies[key] = body })
	})
	_, putOff := errors.AsType[*budget.ExhaustedError](err)
	l.done = !putOff
	if err == nil {
		l.bodies = bodies
	}
}

// isListedInFull reports whether a list is known to show a resource just as its own GET does.
func isListedInFull(id ID) bool {
	provider, _ := id.providerAndTypes()
	return provider == "" || provider == networkProvider || id.FullType() == roleAssignments
}
