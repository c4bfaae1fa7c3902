package registries

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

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
	expected := p.compare(service, offers, own, held)
	if !doubted && len(expected.add)+len(expected.update)+len(expected.remove) == 0 {
		return expected.problem
	}

	// Someone else may have taken an id since we last looked, and a write would replace their entry.
	list, room, err := p.client.Read(ctx, service)
	if err != nil {
		return asProblem(err)
	}
	have := indexed(list)
	c := p.compare(service, offers, own, have)
	// An entry that we have just written may be missing from the answer. It takes up room, and must not be forgotten if it has to go.
	for _, entry := range expected.remove {
		if _, listed := have[entry.ID]; !listed {
			c.remove = append(c.remove, entry)
			have[entry.ID] = entry
			room--
		}
	}
	problem, err := p.apply(ctx, service, c, room, have)

	maps.DeleteFunc(have, func(_ string, entry Entry) bool { return entry.Mark.Set != own.set })
	p.ledger.setEntries(service, have, err != nil)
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
			publication = plan.Publish(p.importsBeside(service), offers, members)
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

// importsBeside returns the registry's name if the Service is imported from where it is registered, and otherwise "".
func (p *publisher) importsBeside(service types.NamespacedName) string {
	if w := (*p.watches.Load())[service]; w != nil && w.listed.From == p.client.Name(service) {
		return p.config.Load().Spec.Name
	}
	return ""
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
