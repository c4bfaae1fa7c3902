// Package members keeps the clusters of one ClusterSet in step with each other. Each member has caches, a queue and
// workers of its own. A worker reads every member's caches and writes only to its own, so none waits for another.
package members

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// Set runs the members of one ClusterSet. Its methods must not be called concurrently.
type Set struct {
	key     types.NamespacedName
	changed func()
	ctx     context.Context
	cancel  context.CancelFunc
	view    atomic.Pointer[view]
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

// Start returns a set with no members, which runs until Stop. It calls changed whenever Update has something new to report, and
// reconciles every Service once in each resync period.
func Start(ctx context.Context, key types.NamespacedName, resync time.Duration, changed func()) *Set {
	s := &Set{key: key, changed: changed}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.view.Store(&view{})
	go func() {
		ticks := time.Tick(resync)
		for {
			select {
			case <-ticks:
				s.resync()
			case <-s.ctx.Done():
				return
			}
		}
	}()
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
func (s *Set) Update(spec setv1.ClusterSetSpec, memberships []plan.Membership) Report {
	old := s.view.Load()
	next := &view{memberships: map[string]plan.Membership{}, members: map[string]*member{}, dns: spec.DNS}
	// lost holds the time since which each disconnected member has been unknown.
	lost := map[string]time.Time{}
	stopped := sets.New[string]()
	size := 0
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
		if membership.Role == plan.Member {
			size++
			state := m.state.Load()
			if state.session == nil {
				lost[membership.Name] = state.since
			}
			if membership.Stopped {
				stopped.Insert(membership.Name)
			}
		}
	}
	var report Report
	grace := time.Duration(spec.GracePeriodSeconds) * time.Second
	next.outages, report.Recheck = plan.JudgeOutages(old.outages, lost, stopped, size, grace, time.Now())

	s.view.Store(next)
	for name, m := range old.members {
		if next.members[name] != m {
			m.stop()
		}
	}
	for name, m := range next.members {
		m.configure(next.memberships[name])
	}
	if !next.sameWorkAs(old) {
		s.resync()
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

// sameWorkAs reports whether the workers would do the same under both views.
func (v *view) sameWorkAs(other *view) bool {
	return v.dns == other.dns && maps.Equal(v.outages, other.outages) &&
		maps.EqualFunc(v.memberships, other.memberships, func(a, b plan.Membership) bool {
			return a.Role == b.Role && a.Paused == b.Paused && a.Shared == b.Shared
		})
}

// sessions returns the sessions of the members whose caches have synced.
func (v *view) sessions() []*session {
	var synced []*session
	for _, m := range v.members {
		if session := m.state.Load().session; session != nil {
			synced = append(synced, session)
		}
	}
	return synced
}

// broadcast enqueues one Service in every member.
func (s *Set) broadcast(key types.NamespacedName) {
	for _, session := range s.view.Load().sessions() {
		session.queue.Add(key)
	}
}

// exported returns the names that any synced member has a ServiceExport for.
func (s *Set) exported() sets.Set[types.NamespacedName] {
	keys := sets.New[types.NamespacedName]()
	for _, session := range s.view.Load().sessions() {
		keys.Insert(session.exports.keys()...)
	}
	return keys
}

// resync enqueues every Service, and the cluster-wide work, in every member. Whatever is up to date costs no request.
func (s *Set) resync() {
	exported := s.exported()
	for _, session := range s.view.Load().sessions() {
		session.queue.Add(clusterWide)
		// A Service that could not be imported may have lost its exports while their members were unreachable.
		for key := range exported.Union(session.imported()).Union(session.results.failing()) {
			session.queue.Add(key)
		}
	}
}

// collectSources returns what the members export under a name. It also returns the members whose exports are unknown, and those
// among them whose grace period is over.
func (v *view) collectSources(key types.NamespacedName) (sources []plan.Source, unknown, withdrawn sets.Set[string]) {
	unknown, withdrawn = sets.New[string](), sets.New[string]()
	for name, membership := range v.memberships {
		switch membership.Role {
		case plan.Pending:
			unknown.Insert(name)
		case plan.Member:
			state := v.members[name].state.Load()
			if state.session == nil {
				unknown.Insert(name)
				// The outage in the view may be an earlier one, so its start is compared too.
				outage := v.outages[name]
				if outage.Withdrawn && outage.Since.Equal(state.since) {
					withdrawn.Insert(name)
				}
			} else if source := state.session.source(key); source.Export != nil {
				sources = append(sources, source)
			}
		}
	}
	return sources, unknown, withdrawn
}
