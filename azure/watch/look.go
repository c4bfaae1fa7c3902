package watch

import (
	"context"
	"encoding/json"
	"errors"
	"hash/maphash"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// retryForbidden is how many periods pass before a list that was refused is tried again.
const retryForbidden = 60

// look is one look at the clusters of a scope.
type look[K comparable] struct {
	*Watcher[K]
	scope  *scope[K]
	client *azure.Client
	lists  bool
	// pending holds the clusters still to be seen, by lower-cased id.
	pending map[string]*target[K]
}

type target[K comparable] struct {
	id      azure.ID
	members map[K]*subscriber
}

// plan covers every cluster once a period. In between it covers those with a running operation,
// by a list or by their own GETs, whichever takes fewer calls.
func (w *Watcher[K]) plan(s *scope[K]) *look[K] {
	now := w.clock.Now()
	l := &look[K]{Watcher: w, scope: s, client: s.client.Fork(), lists: !w.options.NoLists}
	full := !s.listedAt.Add(w.options.Period).After(now)
	if l.choose(full); !full && l.lists {
		if l.lists = len(l.pending) > s.pages && !s.forbidden[s.subscription].After(now); l.lists {
			full = true
			l.choose(full)
		}
	}
	if s.looking, s.lookedAt = true, now; full {
		if s.listedAt = now; !s.resumes {
			s.roundAt = now
		}
	}
	return l
}

func (l *look[K]) choose(all bool) {
	l.pending = map[string]*target[K]{}
	for key, member := range l.scope.members {
		if member.running == "" && (!all || l.scope.resumes && !member.lookedAt.Before(l.scope.roundAt)) {
			continue
		}
		id := member.cluster.Key()
		if l.pending[id] == nil {
			l.pending[id] = &target[K]{id: member.cluster, members: map[K]*subscriber{}}
		}
		l.pending[id].members[key] = member
	}
}

func (l *look[K]) run(ctx context.Context) {
	err := l.seeAll(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scope.looking = false
	exhausted, ok := errors.AsType[*budget.ExhaustedError](err)
	if l.scope.resumes = ok; ok {
		l.scope.listedAt = l.clock.Now().Add(exhausted.After - l.options.Period)
	} else if err != nil && ctx.Err() == nil {
		metrics.WatchFailures.Inc()
		logr.FromContextOrDiscard(ctx).Error(err, "Could not look for changes in Azure", "subscription", l.scope.subscription)
	}
}

// seeAll lists the subscription, or else each resource group, or else GETs each cluster.
func (l *look[K]) seeAll(ctx context.Context) error {
	var failure error
	for _, within := range []func(azure.ID) azure.ID{azure.ID.Subscription, azure.ID.Group} {
		for _, cluster := range l.pending {
			if err := l.list(ctx, within(cluster.id)); mustWait(err) {
				return err
			} else if err != nil {
				failure, l.lists = err, false // A broken list must not hide every change until the next resync.
			}
		}
	}
	for _, cluster := range l.pending {
		body, err := l.client.Fork().GetUncached(ctx, cluster.id, l.scope.apiVersion)
		switch _, refused := errors.AsType[*azure.ResponseError](err); {
		case err == nil || azure.IsAbsent(err):
			l.see(cluster, body)
		case refused && !mustWait(err):
			failure = err // It may concern this cluster alone.
		default:
			return err
		}
	}
	return failure
}

// mustWait reports whether further calls would only add to the throttling.
func mustWait(err error) bool {
	_, exhausted := errors.AsType[*budget.ExhaustedError](err)
	_, waiting := errors.AsType[*azure.WaitingError](err)
	return exhausted || waiting
}

// list sees all pending clusters within a subscription or group, unless the identity may not list it.
func (l *look[K]) list(ctx context.Context, within azure.ID) error {
	if !l.lists || l.isForbidden(within) {
		return nil
	}
	collection := within.Provider("Microsoft.ContainerService").Collection("managedClusters")
	pages, err := l.client.Pages(ctx, azure.Query{ID: collection, APIVersion: l.scope.apiVersion}, func(entry json.RawMessage) error {
		var head struct {
			ID string `json:"id"`
		}
		if err := json.Unmarshal(entry, &head); err != nil {
			return err
		}
		if cluster := l.pending[strings.ToLower(head.ID)]; cluster != nil {
			l.see(cluster, entry)
		}
		return nil
	})
	refusal, refused := errors.AsType[*azure.ResponseError](err)
	if refused && refusal.Status == http.StatusForbidden {
		l.update(func() { l.scope.forbidden[within.Key()] = l.clock.Now().Add(retryForbidden * l.options.Period) })
		return nil
	} else if err != nil && !azure.IsAbsent(err) {
		return err
	}
	if within.Key() == l.scope.subscription {
		l.update(func() { l.scope.pages = max(pages, 1) })
	}
	for _, cluster := range l.pending {
		if within.Contains(cluster.id) {
			l.see(cluster, nil)
		}
	}
	return nil
}

func (l *look[K]) isForbidden(within azure.ID) (forbidden bool) {
	l.update(func() {
		maps.DeleteFunc(l.scope.forbidden, func(_ string, until time.Time) bool { return !until.After(l.clock.Now()) })
		_, forbidden = l.scope.forbidden[within.Key()]
	})
	return forbidden
}

func (l *look[K]) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// see wakes the objects that last saw something else than entry, which is nil for a cluster that was not found.
func (l *look[K]) see(cluster *target[K], entry []byte) {
	delete(l.pending, cluster.id.Key())
	hash := maphash.Bytes(seed, entry)
	var document drift.Document
	for key, member := range cluster.members {
		known := false
		l.update(func() { known, member.settled, member.lookedAt = member.settled == hash, hash, l.clock.Now() })
		if known {
			continue
		}
		if document == nil && entry != nil && json.Unmarshal(entry, &document) != nil {
			continue
		}
		if fingerprintOf(document, member.pool) != member.seen {
			l.client.ForgetOnly(cluster.id)
			l.wake(key)
		}
	}
}
