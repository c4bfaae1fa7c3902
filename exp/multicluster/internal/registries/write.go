package registries

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// parallelWrites is how many entries of one Service are written at once. Cloud Map takes seconds for each.
const parallelWrites = 16

// apply writes the changes, and keeps have in step. New entries come before removals so that a replacement leaves no gap, as far as
// the registry has room for them. The Problem says which were left out, and the error that a write failed.
func (p *publisher) apply(ctx context.Context, service types.NamespacedName, c changes, room int, have entries) (*Problem, error) {
	var mu sync.Mutex
	register := func(entry Entry) error {
		log.FromContext(ctx).V(2).Info("Registering", "service", service, "id", entry.ID)
		err := p.client.Register(ctx, service, entry)
		if errors.Is(err, ErrUnfinished) {
			p.writesSettle.Store(new(time.Now().Add(lateWrite)))
			p.scanAfterLateWrites()
		}
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			have[entry.ID] = entry
		}
		return err
	}
	deregister := func(entry Entry) error {
		log.FromContext(ctx).V(2).Info("Deregistering", "service", service, "id", entry.ID)
		err := p.client.Deregister(ctx, service, entry)
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			delete(have, entry.ID)
		}
		return err
	}

	fitNow, rest := split(c.add, room)
	fitAfterRemovals, leftOut := split(rest, room-len(fitNow)+len(c.remove))
	// Dead addresses must go even if nothing new can be added.
	err := cmp.Or(p.each(slices.Concat(c.update, fitNow), register), p.each(c.remove, deregister))
	if err == nil {
		err = p.each(fitAfterRemovals, register)
	}
	if len(leftOut) > 0 {
		return Problemf(LimitExceeded, "The service holds as many instances as the registry allows, so some endpoints are not registered. "+
			"Each port of each pod counts: export fewer of either under this name"), err
	}
	return c.problem, err
}

// split returns as many entries as there is room for, and the others.
func split(list []Entry, room int) (fit, rest []Entry) {
	count := min(len(list), max(room, 0))
	return list[:count], list[count:]
}

// each writes entries side by side. It starts no more after a pause, or after a failure, which most likely awaits the others too.
// A name that is taken is the exception: it may concern only one member, whose entries must not keep out the others'. Of several
// errors it returns that of the first entry, so that the status does not depend on which write was faster.
func (p *publisher) each(list []Entry, write func(Entry) error) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	var failed atomic.Bool
	errs, skipped := make([]error, len(list)), error(nil)
	for i, entry := range list {
		if failed.Load() || !p.mayWrite() {
			skipped = Problemf(ConnectionFailed, "The writes were interrupted")
			break
		}
		group.Go(func() error {
			if errs[i] = write(entry); errs[i] != nil && asProblem(errs[i]).Reason != NameTaken {
				failed.Store(true)
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return cmp.Or(cmp.Or(errs...), skipped)
}
