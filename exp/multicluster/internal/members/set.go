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
	life    context.Context
	cancel  context.CancelFunc
	view    atomic.Pointer[view]
}

// view is the set at one moment. It is replaced, never changed, so a worker never sees half of the members.
type view struct {
	// seats leaves out refused clusters, and members those that are pending too.
	seats   map[string]plan.Seat
	members map[string]*member
	outages map[string]plan.Outage
	dns     bool
}

// Start returns a set with no members, which runs until Stop. It calls changed whenever Update has something new to
// report, and goes over every Service each resync period.
func Start(ctx context.Context, key types.NamespacedName, resync time.Duration, changed func()) *Set {
	s := &Set{key: key, changed: changed}
	s.life, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.view.Store(&view{})
	go func() {
		for ticks := time.Tick(resync); ; {
			select {
			case <-ticks:
				s.resync()
			case <-s.life.Done():
				return
			}
		}
	}()
	return s
}

// Stop disconnects from every member and waits for the workers. It removes nothing.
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
	// Recheck is how soon Update must be called again, or zero.
	Recheck time.Duration
}

// Update gives the set its members and settings.
func (s *Set) Update(spec setv1.ClusterSetSpec, seats []plan.Seat) Report {
	old := s.view.Load()
	next := &view{seats: map[string]plan.Seat{}, members: map[string]*member{}, dns: spec.DNS}
	lost, stopped, size := map[string]time.Time{}, sets.New[string](), 0
	for _, seat := range seats {
		if seat.Role != plan.Refused {
			next.seats[seat.Name] = seat
		}
		if seat.Role != plan.Member && seat.Role != plan.Leaving {
			continue
		}
		m := old.members[seat.Name]
		if m == nil || seat.Role == plan.Member && m.state.Load().left {
			m = newMember(s, seat.Name)
		}
		next.members[seat.Name] = m
		if seat.Role == plan.Member {
			size++
			if state := m.state.Load(); state.session == nil {
				lost[seat.Name] = state.since
			}
			if seat.Stopped {
				stopped.Insert(seat.Name)
			}
		}
	}
	var report Report
	next.outages, report.Recheck = plan.JudgeOutages(old.outages, lost, stopped, size, time.Duration(spec.GracePeriodSeconds)*time.Second, time.Now())

	s.view.Store(next)
	for name, m := range old.members {
		if next.members[name] != m {
			m.stop()
		}
	}
	for name, m := range next.members {
		m.configure(next.seats[name])
	}
	if !next.worksLike(old) {
		s.resync()
	}

	for _, seat := range seats {
		if m := next.members[seat.Name]; seat.Role == plan.Leaving && m.state.Load().left {
			report.Left = append(report.Left, seat.Name)
		} else {
			report.Members = append(report.Members, next.status(seat))
		}
	}
	return report
}

// worksLike reports whether workers would do the same under both views.
func (v *view) worksLike(other *view) bool {
	return v.dns == other.dns && maps.Equal(v.outages, other.outages) &&
		maps.EqualFunc(v.seats, other.seats, func(a, b plan.Seat) bool {
			return a.Role == b.Role && a.Paused == b.Paused && a.Shared == b.Shared
		})
}

func (v *view) sessions() []*session {
	var synced []*session
	for _, m := range v.members {
		if session := m.state.Load().session; session != nil {
			synced = append(synced, session)
		}
	}
	return synced
}

// broadcast has every member look at one Service.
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

// resync has every member look at everything. What is unchanged costs no request.
func (s *Set) resync() {
	exported := s.exported()
	for _, session := range s.view.Load().sessions() {
		session.queue.Add(clusterWide)
		// A Service that could not be imported may have lost its exports while their members were unreachable.
		for key := range exported.Union(session.imported()).Union(session.findings.failing()) {
			session.queue.Add(key)
		}
	}
}

// survey returns what the members export under a name, and which of them cannot tell.
func (v *view) survey(key types.NamespacedName) (sources []plan.Source, unknown, withdrawn sets.Set[string]) {
	unknown, withdrawn = sets.New[string](), sets.New[string]()
	for name, seat := range v.seats {
		switch seat.Role {
		case plan.Pending:
			unknown.Insert(name)
		case plan.Member:
			state := v.members[name].state.Load()
			if state.session == nil {
				unknown.Insert(name)
				// The verdict may be about an earlier outage.
				if outage := v.outages[name]; outage.Withdrawn && outage.Since.Equal(state.since) {
					withdrawn.Insert(name)
				}
			} else if source := state.session.source(key); source.Export != nil {
				sources = append(sources, source)
			}
		}
	}
	return sources, unknown, withdrawn
}
