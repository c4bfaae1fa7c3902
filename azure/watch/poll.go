package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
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

// forbiddenPeriods is how many periods go by before a list that Azure has forbidden is tried again.
const forbiddenPeriods = 60

// poll is one check of some or all clusters in a scope.
type poll[K comparable] struct {
	*Watcher[K]
	scope  *scope[K]
	client *azure.Client
	// useLists is false if the poll GETs each cluster.
	useLists bool
	// pending holds the clusters that the poll has yet to read, by lower-cased id.
	pending map[string]*target[K]
}

// target is a cluster to read, with the objects that are interested in it.
type target[K comparable] struct {
	id          azure.ID
	subscribers map[K]*subscriber
}

// startPoll decides what the next poll of a scope reads. Once a period it reads every cluster. In between it reads
// those with a running operation, by a list or by one GET each, whichever takes fewer calls. The caller holds the lock.
func (w *Watcher[K]) startPoll(s *scope[K]) *poll[K] {
	now := w.clock.Now()
	p := &poll[K]{Watcher: w, scope: s, client: s.client.Fork(), useLists: !w.options.NoLists}
	full := !s.lastFullPoll.Add(w.options.Period).After(now)
	p.pending = s.targets(full)
	if !full && p.useLists {
		mayList := !s.forbidden[s.subscription].After(now)
		p.useLists = mayList && len(p.pending) > s.pages
		if p.useLists {
			// The list shows every cluster anyway, so it serves as the full poll too.
			full = true
			p.pending = s.targets(full)
		}
	}

	s.polling, s.lastPoll = true, now
	if full {
		s.lastFullPoll = now
		if !s.interrupted {
			s.roundStart = now
		}
	}
	return p
}

// targets returns the clusters with a running operation. For a full poll it adds those at rest, except any that an
// interrupted round has read already.
func (s *scope[K]) targets(full bool) map[string]*target[K] {
	targets := map[string]*target[K]{}
	for key, sub := range s.subscribers {
		readInThisRound := s.interrupted && !sub.lastPoll.Before(s.roundStart)
		if sub.running == "" && (!full || readInThisRound) {
			continue
		}
		id := sub.cluster.Key()
		if targets[id] == nil {
			targets[id] = &target[K]{id: sub.cluster, subscribers: map[K]*subscriber{}}
		}
		targets[id].subscribers[key] = sub
	}
	return targets
}

func (p *poll[K]) run(ctx context.Context) {
	err := p.readAll(ctx)
	exhausted, outOfBudget := errors.AsType[*budget.ExhaustedError](err)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.scope.polling = false
	p.scope.interrupted = outOfBudget
	if outOfBudget {
		// This makes the next full poll due as soon as the budget has room.
		p.scope.lastFullPoll = p.clock.Now().Add(exhausted.After - p.options.Period)
	} else if err != nil && ctx.Err() == nil {
		metrics.WatchFailures.Inc()
		logr.FromContextOrDiscard(ctx).Error(err, "Could not look for changes in Azure", "subscription", p.scope.subscription)
	}
}

// readAll lists the subscription. If that is forbidden it lists each resource group, and it GETs any cluster that is left.
func (p *poll[K]) readAll(ctx context.Context) error {
	var failure error
	for _, containerOf := range []func(azure.ID) azure.ID{azure.ID.Subscription, azure.ID.Group} {
		for _, cluster := range p.pending {
			err := p.list(ctx, containerOf(cluster.id))
			if mustWait(err) {
				return err
			}
			if err != nil {
				// The poll falls back to GETs, or a broken list would hide every change until the next resync.
				failure, p.useLists = err, false
			}
		}
	}
	for _, cluster := range p.pending {
		// Each GET has a client of its own, so that each leaves the budget's reserve alone.
		body, err := p.client.Fork().GetUncached(ctx, cluster.id, p.scope.apiVersion)
		_, refused := errors.AsType[*azure.ResponseError](err)
		switch {
		case err == nil || azure.IsAbsent(err):
			p.wakeIfChanged(cluster, body)
		case refused && !mustWait(err):
			failure = err // The refusal may concern this cluster alone, so the others are still read.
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

// list reads all pending clusters in a subscription or a resource group. If the identity may not list it, they stay pending.
func (p *poll[K]) list(ctx context.Context, container azure.ID) error {
	if !p.useLists || p.isForbidden(container) {
		return nil
	}
	collection := container.Provider("Microsoft.ContainerService").Collection("managedClusters")
	pages, err := p.client.Pages(ctx, azure.Query{ID: collection, APIVersion: p.scope.apiVersion}, func(entry json.RawMessage) error {
		id, err := idOf(entry)
		if cluster := p.pending[strings.ToLower(id)]; cluster != nil {
			p.wakeIfChanged(cluster, entry)
		}
		return err
	})
	refusal, refused := errors.AsType[*azure.ResponseError](err)
	if refused && refusal.Status == http.StatusForbidden {
		p.withLock(func() { p.scope.forbidden[container.Key()] = p.clock.Now().Add(forbiddenPeriods * p.options.Period) })
		return nil
	}
	if err != nil && !azure.IsAbsent(err) {
		return err
	}
	if container.Key() == p.scope.subscription {
		p.withLock(func() { p.scope.pages = max(pages, 1) })
	}
	// A cluster that the list should have shown, and that is still pending, does not exist.
	for _, cluster := range p.pending {
		if container.Contains(cluster.id) {
			p.wakeIfChanged(cluster, nil)
		}
	}
	return nil
}

// idOf reads a list's entry only as far as its id, which comes early. Most entries are unchanged, and are never decoded.
func idOf(entry json.RawMessage) (id string, err error) {
	decoder := json.NewDecoder(bytes.NewReader(entry))
	for _, err = decoder.Token(); err == nil && decoder.More(); {
		var name json.Token
		if name, err = decoder.Token(); name == "id" {
			err = decoder.Decode(&id)
			break
		} else if err == nil {
			err = decoder.Decode(&json.RawMessage{})
		}
	}
	return id, err
}

func (p *poll[K]) isForbidden(container azure.ID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.scope.forbidden, func(_ string, until time.Time) bool { return !until.After(p.clock.Now()) })
	_, forbidden := p.scope.forbidden[container.Key()]
	return forbidden
}

func (p *poll[K]) withLock(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// wakeIfChanged marks a cluster as read, and wakes each object whose part of it differs from what the object last saw.
// body is nil for a cluster that was not found.
func (p *poll[K]) wakeIfChanged(cluster *target[K], body []byte) {
	delete(p.pending, cluster.id.Key())
	p.client.Confirm(cluster.id, p.scope.apiVersion, body)
	hash := azure.DigestOf(body)
	// The body is decoded only if some object has not been checked against it yet.
	var document drift.Document
	for key, sub := range cluster.subscribers {
		var handled bool
		p.withLock(func() {
			handled = sub.handled == hash
			sub.handled, sub.lastPoll = hash, p.clock.Now()
		})
		if handled {
			continue
		}
		if document == nil && body != nil && json.Unmarshal(body, &document) != nil {
			continue
		}
		if fingerprintOf(document, sub.pool, sub.awaitsPools) != sub.seen {
			p.client.ForgetOnly(cluster.id)
			p.wake(key)
		}
	}
}
