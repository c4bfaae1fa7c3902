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

// maxPages ends a list whose nextLink goes round in a circle.
const maxPages = 1000

// Freshness says how old an observation may be.
type Freshness int

const (
	// Lasting observations serve until the next resync.
	Lasting Freshness = iota
	// Watched is for a cluster, whose changes are watched for: Lasting for a background check, and Recent when urgent.
	Watched
	// Recent ones only spare Azure the repeats within a burst of passes.
	Recent
	// Fresh always asks Azure.
	Fresh
)

// Query is one read.
type Query struct {
	// Method is GET if empty.
	Method     string
	ID         ID
	APIVersion string
	Parameters url.Values
	Freshness  Freshness
	// Revision stands for whatever the answer depends on: an observation made under another revision is not used.
	Revision string
	// StaleHint, if set, stands for evidence against the last observation. Each new value makes one more read.
	StaleHint string
	// Recheck, if set, has the reads go on at doubling intervals while the doubt lasts, and is told when the next is due.
	// Azure may be slower to show a change than the evidence was.
	Recheck func(time.Time)
}

// Forget makes the next read of a resource, of its parts and of its parent go to Azure.
func (c *Client) Forget(id ID) { c.observations.forget(id) }

// ForgetOnly is Forget for the resource alone.
func (c *Client) ForgetOnly(id ID) { c.observations.forgetOnly(id) }

// GetUncached GETs a resource past the cache, as a background check.
func (c *Client) GetUncached(ctx context.Context, id ID, apiVersion string) ([]byte, error) {
	request := Request{Method: http.MethodGet, ID: id, APIVersion: apiVersion}
	response, err := c.send(ctx, request, c.url(request))
	return response.Body, err
}

// Read returns the body of a resource. check refuses a body that is not what was asked for; nothing refused is kept.
func (c *Client) Read(ctx context.Context, query Query, check func(body []byte) error) ([]byte, error) {
	return c.observe(ctx, query, func(request Request) ([]byte, error) {
		response, err := c.send(ctx, request, c.url(request))
		if err != nil {
			return nil, err
		}
		if err := check(response.Body); err != nil {
			return nil, malformed(query.ID, err)
		}
		return response.Body, nil
	})
}

// List returns every page of a collection, or an error: never a part. Only what T holds is kept in the cache.
func List[T any](ctx context.Context, c *Client, query Query) ([]T, error) {
	body, err := c.observe(ctx, query, func(request Request) ([]byte, error) {
		var items []T
		if _, err := c.pages(ctx, request, func(entry json.RawMessage) error {
			items = append(items, *new(T))
			return json.Unmarshal(entry, &items[len(items)-1])
		}); err != nil {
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

// Pages hands each entry of a collection to visit, past the cache, and returns how many pages there were.
// It does not wait for the budget's reserve to fill: one list stands in for the checks of a whole fleet.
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
		if response, err = c.follow(ctx, Request{ID: request.ID, laterPage: true}, page.NextLink); IsAbsent(err) {
			// A missing page must not pass for a missing collection.
			return n, malformed(request.ID, errors.New("a later page is missing"))
		}
	}
	return maxPages, fmt.Errorf("the list of %s has more than %d pages", request.ID.Short(), maxPages)
}

func (c *Client) observe(ctx context.Context, query Query, fetch func(Request) ([]byte, error)) ([]byte, error) {
	key := observationKey{identity: c.identity, id: query.ID.Key(), variant: query.APIVersion + "?" + query.Parameters.Encode()}
	usable := func(entry observation) bool { return c.usable(query, entry) }
	known, placeholder := c.observations.lookup(key, query.ID, query.Freshness != Fresh, usable)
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

	result := observation{revision: query.Revision, doubt: query.StaleHint, doubtedAt: c.options.Clock.Now()}
	if known.doubt == query.StaleHint && known.revision == query.Revision && !known.doubtedAt.IsZero() {
		result.doubtedAt = known.doubtedAt
	}
	defer func() { c.observations.fill(placeholder, result) }()
	body, err := fetch(Request{
		Method: cmp.Or(query.Method, http.MethodGet), ID: query.ID, APIVersion: query.APIVersion, Query: query.Parameters, urgent: query.Freshness == Fresh,
	})
	result.body, result.err = packed.Pack(body), err
	// A call that was never made is no observation, and its zero time keeps it from being used.
	if _, putOff := errors.AsType[*budget.ExhaustedError](result.err); !putOff {
		result.at = c.options.Clock.Now()
		c.announceRecheck(query, result)
	}
	return body, err
}

func (c *Client) recheckAt(entry observation) time.Time {
	return entry.at.Add(max(4*c.options.Poll, entry.at.Sub(entry.doubtedAt)))
}

func (c *Client) announceRecheck(query Query, entry observation) {
	if query.StaleHint != "" && query.Recheck != nil {
		query.Recheck(c.recheckAt(entry))
	}
}

func (c *Client) usable(query Query, entry observation) bool {
	age := c.options.Clock.Since(entry.at)
	switch {
	case query.Freshness == Fresh, entry.revision != query.Revision, query.StaleHint != "" && entry.doubt != query.StaleHint:
		return false
	case query.StaleHint != "" && query.Recheck != nil && !c.recheckAt(entry).After(c.options.Clock.Now()):
		return false
	// Errors are kept for a moment too, or the status write that reports one would call Azure again.
	case query.Freshness == Recent, query.Freshness == Watched && c.Urgent, entry.err != nil:
		return age < min(c.options.Poll/2, time.Second)
	default:
		return age < c.options.Resync && !entry.at.Before(c.ResyncStart)
	}
}

func malformed(id ID, cause error) error {
	return fmt.Errorf("the answer from Azure about %s cannot be read: %w", id.Short(), cause)
}
