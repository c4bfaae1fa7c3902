package registries

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// parallelWrites is how many entries of one Service are written at once. Cloud Map takes seconds for each.
const parallelWrites = 16

// changes is what has to be written for one Service.
type changes struct {
	add, update, remove []Entry
	// problem says why some instances are in none of those.
	problem *Problem
}

// reconcile brings one Service's entries up to date. It makes no call if the ledger says that they are.
func (p *publisher) reconcile(ctx context.Context, service types.NamespacedName, offers []plan.Offer) *Problem {
	own := p.ownership()
	held, doubted := p.ledger.entries(service)
	if c := p.compare(service, offers, own, held); !doubted && len(c.add)+len(c.update)+len(c.remove) == 0 {
		return c.problem
	}

	// Someone else may have taken an id since we last looked, and a write would replace their entry.
	list, room, err := p.client.Read(ctx, service)
	if err != nil {
		return asProblem(err)
	}
	have := indexed(list)
	c := p.compare(service, offers, own, have)
	// An entry that we have just written may be missing from the answer, and must not be forgotten if it has to go.
	for _, entry := range p.compare(service, offers, own, held).remove {
		if _, listed := have[entry.ID]; !listed {
			c.remove, room = append(c.remove, entry), room-1
			have[entry.ID] = entry
		}
	}
	problem, err := p.apply(ctx, service, c, room, have)

	maps.DeleteFunc(have, func(_ string, entry Entry) bool { return entry.Mark.Set != own.set })
	p.ledger.setEntries(service, have, err != nil)
	if asProblem(err).passes() {
		p.scanAfterLateWrites()
	}
	if len(held) > 0 && len(have) == 0 {
		p.enqueueNamesakes(service)
	}
	return cmp.Or(asProblem(err), problem)
}

// compare returns the changes that turn the entries into what the offers ask for.
func (p *publisher) compare(service types.NamespacedName, offers []plan.Offer, own ownership, have entries) changes {
	members := sets.New[string]()
	for _, entry := range have {
		if own.ours(entry.Mark) {
			members.Insert(entry.Mark.Cluster)
		}
	}
	var c changes
	var publication plan.Publication
	var want []Entry
	if own.config.exports() {
		if c.problem = p.nameTaken(service, offers, own, members.Len() > 0); c.problem == nil {
			publication = plan.Publish(own.config.Spec.Name, offers, members)
			want, c.problem = p.client.Entries(service, own.config.Writer, publication.Instances)
		}
	}

	wanted := sets.New[string]()
	for _, entry := range want {
		present, exists := have[entry.ID]
		switch {
		case wanted.Has(entry.ID):
			// Two members claim one address, as they may for a moment when it passes from a pod of one to a pod of the other.
		case !exists:
			c.add = append(c.add, entry)
		case !own.ours(present.Mark):
			c.problem = cmp.Or(c.problem, Problemf(NameTaken,
				"Someone else's entry has the id %s, so that endpoint is not registered. It will be once that entry is removed", entry.ID))
		case !present.equal(entry):
			c.update = append(c.update, entry)
		}
		wanted.Insert(entry.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(have)) {
		if entry := have[id]; own.ours(entry.Mark) && !wanted.Has(id) && !publication.Keep.Has(entry.Mark.Cluster) {
			c.remove = append(c.remove, entry)
		}
	}
	return c
}

// nameTaken says which other Service has this one's name in the registry, if any. Callers would otherwise reach both. The older
// export gets the name, once the younger's entries are gone.
func (p *publisher) nameTaken(service types.NamespacedName, offers []plan.Offer, own ownership, registered bool) *Problem {
	since, exported := plan.ExportedSince(offers)
	if !exported {
		return nil
	}
	for _, namesake := range p.client.Namesakes(service) {
		theirs, competes := plan.ExportedSince(p.group.Offers(namesake))
		taken := competes && cmp.Or(theirs.Compare(since), byName(namesake, service)) < 0
		held, _ := p.ledger.entries(namesake)
		for _, entry := range held {
			taken = taken || !registered && own.ours(entry.Mark)
		}
		if taken {
			return Problemf(NameTaken, "The Service %s has the same name there: export one of the two under another name", namesake)
		}
	}
	return nil
}

// apply writes the changes, and keeps have in step. New entries come before removals so that a replacement leaves no gap, as far as
// the registry has room for them. The Problem says which were left out, and the error that a write failed.
func (p *publisher) apply(ctx context.Context, service types.NamespacedName, c changes, room int, have entries) (*Problem, error) {
	var mu sync.Mutex
	register := func(entry Entry) error {
		log.FromContext(ctx).V(2).Info("Registering", "service", service, "id", entry.ID)
		err := p.client.Register(ctx, service, entry)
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

	before := min(len(c.add), max(room, 0))
	after := min(len(c.add), max(room+len(c.remove), 0))
	// Dead addresses must go even if nothing new can be added.
	err := cmp.Or(p.each(slices.Concat(c.update, c.add[:before]), register), p.each(c.remove, deregister))
	if err == nil {
		err = p.each(c.add[before:after], register)
	}
	if after < len(c.add) {
		return Problemf(LimitExceeded, "The service holds as many instances as the registry allows, so some endpoints are not registered. "+
			"Each port of each pod counts: export fewer of either under this name"), err
	}
	return c.problem, err
}

// each writes entries side by side. It starts no more after a failure, which most likely awaits the others too, or after a pause.
// A name that is taken may concern only one member, whose entries must not keep out the others'.
func (p *publisher) each(list []Entry, write func(Entry) error) error {
	group, failed := errgroup.WithContext(p.ctx)
	group.SetLimit(parallelWrites)
	taken := make([]error, len(list))
	for i, entry := range list {
		group.Go(func() error {
			if failed.Err() != nil || !p.mayWrite() {
				return Problemf(ConnectionFailed, "The writes were interrupted")
			}
			err := write(entry)
			if err != nil && asProblem(err).Reason == NameTaken {
				taken[i], err = err, nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return cmp.Or(taken...)
}
