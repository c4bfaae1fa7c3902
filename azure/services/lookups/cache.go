// Package lookups reads the facts that a cluster's status shows and that its body in Azure lacks. They change so rarely
// that they have a cache of their own and are kept for a day, so a cluster at rest makes almost no calls for them.
package lookups

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
)

const (
	// answerLife is how long an answer is kept.
	answerLife = 24 * time.Hour
	// refusalLife is how long a refusal is kept, and so how long it can take to notice a newly granted role.
	refusalLife = 6 * time.Hour
	// firstRetry is the delay after a transient error. It doubles with each further one.
	firstRetry = time.Minute
)

// Cache keeps the answers, never the bodies that they came from. Its zero value is ready for use.
type Cache struct {
	mu      sync.Mutex
	entries map[key]entry
	sweptAt time.Time
}

// key is a digest, since a resource id is several times the size of its answer.
type key [16]byte

type entry struct {
	values []string
	err    error
	// at is when Azure was asked, and until when it is asked again at the latest.
	at, until time.Time
	// failures counts the transient errors in a row.
	failures int
}

// Reader looks things up as one identity at one moment.
type Reader struct {
	Cache *Cache
	ARM   *azure.Client
	Now   time.Time
}

// question is one GET, and what is wanted from its answer.
type question[T any] struct {
	id         azure.ID
	apiVersion string
	// about identifies whatever else the values depend on. It is part of the cache key.
	about  string
	values func(T) []string
	// shared is set if about alone decides the answer within a subscription, so that one resource answers for all.
	shared bool
	// life, if set, is the longest that the answer or a refusal is kept.
	life time.Duration
}

// ask answers a question from the cache or from Azure. It returns nil if Azure refuses the call or has no such
// resource. Any error is an azure.DelayedError that says when to ask again.
func ask[T any](ctx context.Context, r Reader, q question[T]) ([]string, error) {
	// Only an answer is shared. A refusal or a failure may concern this resource alone.
	own, shared := r.keyOf(q.id, q.about), r.keyOf(q.id.Subscription(), q.about)
	if answer := r.Cache.get(shared); q.shared && answer.until.After(r.Now) {
		return slices.Clone(answer.values), nil
	}
	known := r.Cache.get(own)
	// A cluster's own values are read in its full check, which spreads a fleet's calls over the day.
	inFullCheck := r.ARM.FullCheck && !q.shared && q.life == 0 && known.values != nil && known.at.Before(r.ARM.ResyncStart)
	if !known.until.After(r.Now) || inFullCheck {
		values, err := q.fetch(ctx, r.ARM)
		if exhausted, ok := errors.AsType[*budget.ExhaustedError](err); ok {
			return nil, &azure.DelayedError{Err: err, After: exhausted.After}
		}
		if err != nil {
			logr.FromContextOrDiscard(ctx).Info("Could not read a detail for the status", "resource", q.id.String(), "cause", err.Error())
		}
		known = known.next(values, err, r.Now)
		known.at = r.Now
		if q.life > 0 && known.until.Sub(r.Now) > q.life {
			known.until = r.Now.Add(q.life)
		}
		if q.shared && err == nil && values != nil {
			r.Cache.put(shared, known, r.Now)
		} else {
			r.Cache.put(own, known, r.Now)
		}
	}
	if known.err != nil {
		return nil, &azure.DelayedError{Err: known.err, After: known.until.Sub(r.Now)}
	}
	return slices.Clone(known.values), nil
}

func (r Reader) keyOf(scope azure.ID, about string) key {
	digest := sha256.Sum256([]byte(r.ARM.Identity() + "\n" + scope.Key() + "\n" + about))
	return key(digest[:len(key{})])
}

func (q question[T]) fetch(ctx context.Context, arm *azure.Client) ([]string, error) {
	body, err := arm.GetListedOrUncached(ctx, q.id, q.apiVersion)
	if err != nil {
		return nil, err
	}
	var answer T
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("reading Azure's answer: %w", err)
	}
	return q.values(answer), nil
}

func (e entry) next(values []string, err error, now time.Time) entry {
	switch {
	case err == nil:
		return entry{values: values, until: now.Add(answerLife)}
	case azure.IsStalled(err) || azure.IsAbsent(err):
		return entry{until: now.Add(refusalLife)}
	default:
		delay := min(firstRetry<<min(e.failures, 10), refusalLife)
		return entry{err: err, failures: e.failures + 1, until: now.Add(delay)}
	}
}

func (c *Cache) get(k key) entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[k]
}

func (c *Cache) put(k key, e entry, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[key]entry{}
	}
	if now.Sub(c.sweptAt) > refusalLife {
		c.sweptAt = now
		maps.DeleteFunc(c.entries, func(_ key, old entry) bool { return now.Sub(old.until) > refusalLife })
	}
	c.entries[k] = e
}
