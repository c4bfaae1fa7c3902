// Package members is the adapter for Kubernetes clusters. It makes each cluster of a ClusterSet a peer of the others.
package members

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/peers"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// Set runs the members of one ClusterSet. Its methods must not be called concurrently.
type Set struct {
	key    types.NamespacedName
	group  *peers.Group
	ctx    context.Context
	cancel context.CancelFunc
	view   atomic.Pointer[view]
}

// view is a snapshot of the set. It is replaced as a whole and never modified, so a worker always sees a consistent list of
// members.
type view struct {
	// memberships holds every cluster that is not refused.
	memberships map[string]plan.Membership
	// members holds the clusters that we connect to, which excludes the pending ones.
	members map[string]*member
	outages map[string]plan.Outage
	dns     bool
}

// Start returns a set with no members, which runs until Stop.
func Start(ctx context.Context, group *peers.Group) *Set {
	s := &Set{key: group.Set, group: group}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.view.Store(&view{})
	return s
}

// Stop disconnects from every member and waits for the workers. It deletes nothing from the members.
func (s *Set) Stop() {
	s.cancel()
	for _, m := range s.view.Load().members {
		m.stop()
	}
	forgetMetrics(s.key)
}

// Report is the state of a set.
type Report struct {
	Members []setv1.MemberStatus
	// Left names the leaving members that are now clean.
	Left []string
	// Recheck is how soon Update must be called again. Zero means that there is no deadline.
	Recheck time.Duration
}

// Update gives the set its members and settings.
func (s *Set) Update(spec setv1.ClusterSetSpec, admission plan.Admission) Report {
	old, memberships := s.view.Load(), admission.Memberships
	next := &view{memberships: map[string]plan.Membership{}, members: map[string]*member{}, dns: spec.DNS}
	for _, name := range admission.Awaited {
		next.memberships[name] = plan.Membership{Name: name, Role: plan.Pending}
	}
	for _, membership := range memberships {
		if membership.Role != plan.Refused {
			next.memberships[membership.Name] = membership
		}
		if membership.Role != plan.Member && membership.Role != plan.Leaving {
			continue
		}
		m := old.members[membership.Name]
		if m == nil || membership.Role == plan.Member && m.state.Load().left {
			m = newMember(s, membership.Name)
		}
		next.members[membership.Name] = m
	}
	var report Report
	next.outages, report.Recheck = next.judgeOutages(old, spec)

	s.view.Store(next)
	s.group.SetMembers(next.peers())
	for name, m := range old.members {
		if next.members[name] != m {
			m.stop()
		}
	}
	for name, m := range next.members {
		m.configure(next.memberships[name])
	}
	if !next.sameWorkAs(old) {
		s.group.Resync()
	}

	for _, membership := range memberships {
		if membership.Role == plan.Leaving && next.members[membership.Name].state.Load().left {
			report.Left = append(report.Left, membership.Name)
		} else {
			report.Members = append(report.Members, next.status(membership))
		}
	}
	return report
}

// judgeOutages returns the outages of the members that are disconnected, and the time until the next grace period ends.
func (v *view) judgeOutages(old *view, spec setv1.ClusterSetSpec) (map[string]plan.Outage, time.Duration) {
	lost, size := map[string]plan.Loss{}, 0
	for name, m := range v.members {
		membership, state := v.memberships[name], m.state.Load()
		if membership.Role != plan.Member {
			continue
		}
		size++
		if state.session != nil {
			continue
		}
		alive := state.reason != "" && state.reason != reasonConnectionFailed
		lost[name] = plan.Loss{Since: state.since, Stopped: membership.Stopped, Alive: alive, Syncing: m.syncing.Load()}
		if membership.Stopped {
			// Its pods will have other addresses once it is started, so the old ones must never come back.
			m.last.Store(nil)
		}
	}
	return plan.JudgeOutages(old.outages, lost, size, spec, time.Now())
}

func (v *view) peers() []peers.Peer {
	var all []peers.Peer
	for name, membership := range v.memberships {
		all = append(all, peer{membership: membership, outage: v.outages[name], member: v.members[name]})
	}
	return all
}

// sameWorkAs reports whether the workers would do the same under both views.
func (v *view) sameWorkAs(other *view) bool {
	return v.dns == other.dns && maps.Equal(v.outages, other.outages) &&
		maps.EqualFunc(v.memberships, other.memberships, func(a, b plan.Membership) bool {
			return a.Role == b.Role && a.Paused == b.Paused && a.Shared == b.Shared && a.Stopped == b.Stopped &&
				a.Overlay == b.Overlay && a.NetworkUnknown == b.NetworkUnknown && slices.Equal(a.PodRanges, b.PodRanges)
		})
}
