package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/internal/packed"
)

// maxPages ends a list whose nextLinks form a cycle.
const maxPages = 1000

// firstRecheckPolls is the shortest wait, in polling intervals, before a read under a StaleHint is repeated.
const firstRecheckPolls = 4

// These say what an urgent client accepts of a watched cluster: a read of the last 5 seconds by default, or for a new edit
// one that a list has confirmed in the last minute.
const watchedReadsPerPoll, confirmedPolls = 3, 4

// Freshness says how old a cached read may be.
type Freshness int

const (
	// Lasting accepts any read of the current resync period. Except in a full check, it also accepts an older one that a
	// list has confirmed lately.
	Lasting Freshness = iota
	// Watched is for a cluster, whose changes the watcher notices. It means Lasting, but an urgent client accepts only a
	// read that is as new as the watcher's polls of an operation, unless it is taking its first look at an edit.
	Watched
	// Recent accepts a read of the last second at most, which spares Azure the repeats in a burst of reconciles.
	Recent
	// Fresh always asks Azure.
	Fresh
	// Seldom also accepts a read of the resync period before the current one. It is for what hardly ever changes.
	Seldom
	// JustRead accepts only a read that this very reconcile has made within the last second, and asks Azure otherwise.
	// It is for an update, which thus follows a fresh read without repeating the one that found it due.
	JustRead
)

// IsFresh reports whether the answer comes from a call that this reconcile has just made.
func (f Freshness) IsFresh() bool { return f == Fresh || f == JustRead }

// Query is one read.
type Query struct {
	// Method is GET if empty.
	Method     string
	ID         ID
	APIVersion string
	Parameters url.Values
	Freshness  Freshness
	// Revision identifies whatever else the answer depends on. A read that was cached under another revision is not
	// used.
	Revision string
	// StaleHint, if set, describes a sign that the cached read is out of date. Each new value causes one more read.
	StaleHint string
	// Recheck, if set, makes the reads go on at doubling intervals for as long as the StaleHint stays, because Azure
	// may be slow to show the change. It is called with the time at which the next read is due.
	Recheck func(time.Time)
	// Background keeps the call out of the budget's reserve even if the client is urgent.
	Background bool
}

// Forget makes the next read of a resource, of its parts and of its parent go to Azure.
func (c *Client) Forget(id ID) {
	c.firstLists.noteChange(id)
	c.observations.forget(id)
}

// ForgetOnly makes the next read of a resource go to Azure, and leaves its parts and its parent in the cache.
func (c *Client) ForgetOnly(id ID) {
	c.firstLists.noteChange(id)
	c.observations.forgetOnly(id)
}

// ForgetAround is Forget for a resource that has just been read afresh, and keeps that read.
func (c *Client) ForgetAround(id ID) {
	c.firstLists.noteChange(id)
	c.observations.forgetAround(id, c.trail.serial)
}

// Remember caches the body with which Azure has answered a write. For a few seconds, it serves the reads that need not be fresh.
func (c *Client) Remember(id ID, apiVersion string, body []byte) {
	never := func(observation) bool { return false }
	_, placeholder := c.observations.lookup(c.keyOf(Query{ID: id, APIVersion: apiVersion}), id, false, never)
	c.observations.fill(placeholder, observation{body: packed.Pack(body), digest: DigestOf(body), at: c.Now()})
}

// Evict frees the cached reads of a resource that has not changed, and that nobody needs any more.
func (c *Client) Evict(id ID) { c.observations.forgetOnly(id) }

// GetUncached GETs a resource without reading or filling the cache.
func (c *Client) GetUncached(ctx context.Context, id ID, apiVersion string) ([]byte, error) {
	request := Request{Method: http.MethodGet, ID: id, APIVersion: apiVersion}
	response, err := c.send(ctx, request, c.url(request))
	return response.Body, err
}

// Read returns the body of a resource. check returns an error for a body that is not what was asked for, and such a
// body is not cached.
func (c *Client) Read(ctx context.Context, query Query, check func(body []byte) error) ([]byte, error) {
	isPlainGet := query.Method == "" && len(query.Parameters) == 0
	body, err := c.observe(ctx, query, func(request Request) ([]byte, error) {
		if isPlainGet {
			if body := c.fromFirstList(ctx, query); body != nil && check(body) == nil {
				return body, nil
			}
		}
		response, err := c.send(ctx, request, c.url(request))
		if err != nil {
			return nil, err
		}
		if err := check(response.Body); err != nil {
			return nil, malformed(query.ID, err)
		}
		return response.Body, nil
	})
	if isPlainGet && err == nil {
		c.noteReading(query, body)
	}
	return body, err
}

// List returns all entries of a collection or an error, and never a partial list. The cache keeps only the fields that
// T has.
func List[T any](ctx context.Context, c *Client, query Query) ([]T, error) {
	body, err := c.observe(ctx, query, func(request Request) ([]byte, error) {
		var items []T
		_, err := c.pages(ctx, request, func(entry json.RawMessage) error {
			items = append(items, *new(T))
			return json.Unmarshal(entry, &items[len(items)-1])
		})
		if err != nil {
			return nil, err
		}
		return json.Marshal(items)
	})
	if err != nil {
		return nil, err
	}
	var items []T
	err = json.Unmarshal(body, &items)
	return items, err
}

// Pages calls visit for each entry of a collection, bypassing the cache, and returns the number of pages. It may use
// the budget's reserve, because one list replaces the background reads of a whole fleet.
func (c *Client) Pages(ctx context.Context, query Query, visit func(entry json.RawMessage) error) (int, error) {
	return c.pages(ctx, Request{Method: http.MethodGet, ID: query.ID, APIVersion: query.APIVersion, urgent: true}, visit)
}

func (c *Client) pages(ctx context.Context, request Request, visit func(json.RawMessage) error) (int, error) {
	response, err := c.send(ctx, request, c.url(request))
	for n := 1; n <= maxPages; n++ {
		if err != nil {
			return n, err
		}
		var page struct {
			Value    []json.RawMessage `json:"value"`
			NextLink string            `json:"nextLink"`
		}
		if err := json.Unmarshal(response.Body, &page); err != nil || page.Value == nil {
			return n, malformed(request.ID, cmp.Or(err, errors.New("it holds no list")))
		}
		for _, entry := range page.Value {
			if err := visit(entry); err != nil {
				return n, malformed(request.ID, err)
			}
		}
		if page.NextLink == "" {
			return n, nil
		}
		response, err = c.follow(ctx, Request{ID: request.ID, laterPage: true}, page.NextLink)
		if IsAbsent(err) {
			// A missing page must not be mistaken for a missing collection.
			return n, malformed(request.ID, errors.New("a later page is missing"))
		}
	}
	return maxPages, fmt.Errorf("the list of %s has more than %d pages", request.ID.Short(), maxPages)
}

// observe answers a query from the cache if it can. Otherwise it calls fetch and caches the result.
func (c *Client) observe(ctx context.Context, query Query, fetch func(Request) ([]byte, error)) ([]byte, error) {
	key := c.keyOf(query)
	usable := func(entry observation) bool { return c.usable(query, entry) }
	known, placeholder := c.observations.lookup(key, query.ID, !query.Freshness.IsFresh(), usable)
	if known.reading != nil {
		// A control plane and its pools are often woken together, and one call serves them all.
		select {
		case <-known.reading:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		known, placeholder = c.observations.lookup(key, query.ID, false, usable)
	}
	if placeholder == nil {
		c.announceRecheck(query, known)
		return known.body.Unpack(), known.err
	}

	result := observation{revision: query.Revision, staleHint: query.StaleHint, hintedAt: c.options.Clock.Now(), reader: c.trail.serial}
	if known.staleHint == query.StaleHint && known.revision == query.Revision && !known.hintedAt.IsZero() {
		result.hintedAt = known.hintedAt
	}
	defer func() { c.observations.fill(placeholder, result) }()
	body, err := fetch(Request{
		Method: cmp.Or(query.Method, http.MethodGet), ID: query.ID, APIVersion: query.APIVersion, Query: query.Parameters,
		urgent: query.Freshness.IsFresh(), background: query.Background,
	})
	result.body, result.err = packed.Pack(body), err
	if err == nil {
		result.digest = DigestOf(body)
	}
	// A call that the budget put off says nothing about Azure. Its entry keeps the zero time, so it is never used.
	if _, putOff := errors.AsType[*budget.ExhaustedError](result.err); !putOff {
		result.at = c.options.Clock.Now()
		c.announceRecheck(query, result)
	}
	return body, err
}

func (c *Client) keyOf(query Query) observationKey {
	key := observationKey{identity: c.identity, id: query.ID.Key(), variant: query.APIVersion}
	if len(query.Parameters) > 0 {
		key.variant += "?" + query.Parameters.Encode()
	}
	return key
}

// recheckAt returns when a read under a StaleHint is repeated. Each wait is as long as the hint has lasted, so the
// waits double.
func (c *Client) recheckAt(entry observation) time.Time {
	return entry.at.Add(max(firstRecheckPolls*c.options.Poll, entry.at.Sub(entry.hintedAt)))
}

func (c *Client) announceRecheck(query Query, entry observation) {
	if query.StaleHint != "" && query.Recheck != nil {
		query.Recheck(c.recheckAt(entry))
	}
}

func (c *Client) usable(query Query, entry observation) bool {
	age := c.options.Clock.Since(entry.at)
	switch {
	case query.Freshness == Fresh, entry.revision != query.Revision, query.StaleHint != "" && entry.staleHint != query.StaleHint:
		return false
	case query.StaleHint != "" && query.Recheck != nil && !c.recheckAt(entry).After(c.options.Clock.Now()):
		return false
	case query.Freshness == JustRead && (entry.reader != c.trail.serial || entry.err != nil):
		return false
	// Errors are cached for a moment too. Otherwise the status update that reports one would trigger another call.
	case query.Freshness == Recent, query.Freshness == JustRead, entry.err != nil:
		return age < min(c.options.Poll/2, time.Second)
	case entry.reader == 0:
		return age < c.options.Poll/watchedReadsPerPoll
	case query.Freshness == Watched && c.Urgent:
		// The write that the edit calls for has its own fresh read.
		justConfirmed := c.options.Clock.Since(entry.confirmedAt) <= confirmedPolls*c.options.Poll
		return age < c.options.Poll/watchedReadsPerPoll || c.NewEdit && justConfirmed
	case query.Freshness == Seldom:
		return age < 2*c.options.Resync && !entry.at.Before(c.ResyncStart.Add(-c.options.Resync))
	default:
		readInThisResync := age < c.options.Resync && !entry.at.Before(c.ResyncStart)
		return readInThisResync || !c.FullCheck && c.isConfirmed(query.ID, entry)
	}
}

// isConfirmed reports whether a list has confirmed a read lately, or the read is so new that none has had its turn.
func (c *Client) isConfirmed(id ID, entry observation) bool {
	const newForPartOfResync = 6
	if c.options.Clock.Since(entry.confirmedAt) < c.options.Resync {
		return true
	}
	_, _, listed := id.ListedIn()
	return listed && entry.compared.listed == 0 && c.options.Clock.Since(entry.at) < c.options.Resync/newForPartOfResync
}

func malformed(id ID, cause error) error {
	return fmt.Errorf("the answer from Azure about %s cannot be read: %w", id.Short(), cause)
}
