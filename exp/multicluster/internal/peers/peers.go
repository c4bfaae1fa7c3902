// Package peers connects the members and the registries of one ClusterSet. Each peer has caches, a queue and workers of its own. A
// worker reads every peer's offers and writes only to its own peer, so none waits for another.
package peers

import (
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// Peer is a Kubernetes cluster or a registry, as the others see it. Every method answers from memory, and may be called concurrently.
type Peer interface {
	// Offered returns the names of the Services that the peer may be offering.
	Offered() []types.NamespacedName
	// Offer returns what the peer exports under a name. It returns false if the peer has no part in that Service.
	Offer(service types.NamespacedName) (plan.Offer, bool)
	// Verdict says whether the peer has accepted what the others export under a name.
	Verdict(service types.NamespacedName) plan.Verdict
	// Enqueue asks the peer to bring its copy of a Service up to date.
	Enqueue(service types.NamespacedName)
	// Resync does the same for the offered Services, and for all that the peer still holds a copy of.
	Resync(offered sets.Set[types.NamespacedName])
}

// Group holds the peers of one ClusterSet.
type Group struct {
	// Set is the ClusterSet's name.
	Set types.NamespacedName
	// Changed is called whenever a peer has something new for the ClusterSet's status.
	Changed func()

	members, registries atomic.Pointer[[]Peer]
}

// SetMembers replaces the members. The caller resyncs the group if that changes anybody's work.
func (g *Group) SetMembers(members []Peer) { g.members.Store(&members) }

// SetRegistries replaces the registries, as SetMembers does the members.
func (g *Group) SetRegistries(registries []Peer) { g.registries.Store(&registries) }

// Complete reports whether both kinds of peer have been set. Until then nobody may write, since the Services of a peer that is
// still missing would look withdrawn.
func (g *Group) Complete() bool { return g.members.Load() != nil && g.registries.Load() != nil }

func (g *Group) all() []Peer {
	if !g.Complete() {
		return nil
	}
	return slices.Concat(*g.members.Load(), *g.registries.Load())
}

func (g *Group) onlyMembers() []Peer {
	if !g.Complete() {
		return nil
	}
	return *g.members.Load()
}

// Offers returns every peer's offer of a Service.
func (g *Group) Offers(service types.NamespacedName) []plan.Offer {
	var offers []plan.Offer
	for _, peer := range g.all() {
		if offer, ok := peer.Offer(service); ok {
			offers = append(offers, offer)
		}
	}
	return offers
}

// Identities returns the identity of each member that has one, by name.
func (g *Group) Identities() map[string]string {
	identities := map[string]string{}
	for _, member := range g.onlyMembers() {
		// A member says who it is in its offer of any name, even one that it does not export.
		if offer, _ := member.Offer(types.NamespacedName{}); offer.Identity != "" {
			identities[offer.Peer.Name] = offer.Identity
		}
	}
	return identities
}

// Verdicts returns every peer's verdict on a Service.
func (g *Group) Verdicts(service types.NamespacedName) []plan.Verdict {
	var verdicts []plan.Verdict
	for _, peer := range g.all() {
		verdicts = append(verdicts, peer.Verdict(service))
	}
	return verdicts
}

// Offered returns the names of the Services that any peer may be offering.
func (g *Group) Offered() sets.Set[types.NamespacedName] {
	offered := sets.New[types.NamespacedName]()
	for _, peer := range g.all() {
		offered.Insert(peer.Offered()...)
	}
	return offered
}

// Broadcast enqueues one Service in every peer.
func (g *Group) Broadcast(service types.NamespacedName) {
	for _, peer := range g.all() {
		peer.Enqueue(service)
	}
}

// TellMembers enqueues one Service in the members only. A registry that enqueued it in itself would skip its backoff.
func (g *Group) TellMembers(service types.NamespacedName) {
	for _, member := range g.onlyMembers() {
		member.Enqueue(service)
	}
}

// Resync enqueues every Service in every peer. Whatever is up to date costs no request.
func (g *Group) Resync() {
	offered := g.Offered()
	for _, peer := range g.all() {
		peer.Resync(offered)
	}
}
