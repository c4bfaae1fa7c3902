package members

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// peer is a cluster as the other peers of its set see it, under one view.
type peer struct {
	membership plan.Membership
	outage     plan.Outage
	// member is nil while the cluster is pending.
	member *member
}

// session returns the cluster's session, or nil unless its caches have synced.
func (p peer) session() *session {
	if p.member == nil {
		return nil
	}
	return p.member.state.Load().session
}

func (p peer) Offered() []types.NamespacedName {
	if session := p.session(); session != nil {
		return session.exports.keys()
	}
	return nil
}

func (p peer) Offer(service types.NamespacedName) (plan.Offer, bool) {
	offer := plan.Offer{Peer: plan.PeerID{Name: p.membership.Name}, Standing: plan.Unknown}
	if p.membership.Role == plan.Leaving {
		return offer, false
	}
	if p.membership.Role == plan.Pending {
		return offer, true
	}
	state := p.member.state.Load()
	session := state.session
	if session != nil {
		offer.Standing = plan.Current
	} else {
		session = p.member.last.Load()
		// The outage in the view may be an earlier one, so its start is compared too.
		if p.outage.Withdrawn && p.outage.Since.Equal(state.since) {
			offer.Standing = plan.Lost
			if p.membership.Stopped {
				offer.Standing = plan.Stopped
			}
		}
	}
	if p.membership.NetworkUnknown {
		offer.Standing, session = max(offer.Standing, plan.Unknown), nil
	}
	if session == nil {
		return offer, true
	}
	offer.Exports = session.source(service, p.membership).Exports()
	offer.LacksNamespace = session.namespaces.get(types.NamespacedName{Name: service.Namespace}) == nil
	// This namespace is as old as its cluster, which makes its UID the customary id of the cluster.
	if system := session.namespaces.get(types.NamespacedName{Name: metav1.NamespaceSystem}); system != nil {
		offer.Identity = string(system.UID)
	}
	return offer, true
}

// Verdict has nothing to report, because a member's failures are in the ClusterSet's status and are no fault of the exporter's.
func (peer) Verdict(types.NamespacedName) plan.Verdict { return plan.Verdict{} }

func (p peer) Enqueue(service types.NamespacedName) {
	if session := p.session(); session != nil {
		session.queue.Add(service)
	}
}

func (p peer) Resync(offered sets.Set[types.NamespacedName]) {
	session := p.session()
	if session == nil {
		return
	}
	session.queue.Add(clusterWide)
	// A Service that could not be imported may have lost its exports while their members were unreachable.
	for service := range offered.Union(session.imported()).Union(session.results.failing()) {
		session.queue.Add(service)
	}
}
