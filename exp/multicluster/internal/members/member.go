package members

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// The delay between attempts to connect doubles from firstRetry to longestRetry, and is lengthened at random by up to
// retryJitter of itself. Until a silent member is withdrawn it is at most urgentRetry, so that one which comes back within its grace
// period is seen to.
const (
	firstRetry   = 250 * time.Millisecond
	urgentRetry  = 2 * time.Second
	longestRetry = 15 * time.Second
	retryJitter  = 0.2
)

// reasonConnectionFailed is the reason of every failure that has no other.
const reasonConnectionFailed = "ConnectionFailed"

// These errors end a session without anything being wrong.
var (
	errRotated = errors.New("the kubeconfig has changed")
	errClean   = errors.New("the member is clean")
)

// member keeps one cluster connected, by starting a new session whenever one ends.
type member struct {
	set   *Set
	name  string
	state atomic.Pointer[state]
	// last is the session that was lost, if there is none now. Its caches hold what the member last exported.
	last atomic.Pointer[session]
	// syncing is true while the member has answered, and a session's caches are filling.
	syncing atomic.Bool
	// wake ends the pause between two sessions.
	wake    chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	membership plan.Membership
	access     access
	accessErr  error
	// interrupt ends the current session.
	interrupt context.CancelCauseFunc
}

// state is a snapshot of a member's connection. It is replaced as a whole and never modified.
type state struct {
	// session is nil unless every cache has synced. Without one, what the member exports is unknown.
	session *session
	// since is when the member became unknown.
	since time.Time
	// reason and message say why, once an attempt to connect has failed.
	reason, message string
	// left is true once a leaving member is clean.
	left bool
}

func newMember(set *Set, name string) *member {
	m := &member{set: set, name: name, wake: make(chan struct{}, 1), interrupt: func(error) {}}
	m.state.Store(&state{since: time.Now()})
	return m
}

// configure starts the member, or tells it of a change. A kubeconfig in which only the token has changed needs no new session.
func (m *member) configure(membership plan.Membership) {
	m.mu.Lock()
	defer m.mu.Unlock()
	starting, old := m.cancel == nil, m.membership
	m.membership = membership
	rotated := starting || !bytes.Equal(old.Kubeconfig, membership.Kubeconfig)
	if rotated {
		before := m.access.server
		m.access, m.accessErr = readKubeconfig(membership.Name, membership.Kubeconfig)
		if m.access.server != before {
			m.interrupt(errRotated)
		}
	}
	switch {
	case starting:
		var ctx context.Context
		ctx, m.cancel = context.WithCancel(log.IntoContext(m.set.ctx, log.FromContext(m.set.ctx, "cluster", m.name)))
		m.running.Go(func() { m.run(ctx) })
	case rotated || old.Paused != membership.Paused:
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}

func (m *member) stop() {
	m.cancel()
	m.running.Wait()
}

func (m *member) token() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.access.token
}

// run starts one session after another, until the member has left the set or ctx ends.
func (m *member) run(ctx context.Context) {
	for delay := firstRetry; ; delay = min(2*delay, longestRetry) {
		started := time.Now()
		err := m.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			m.setState(&state{since: time.Now(), left: true})
			return
		}
		// An attempt that got as far as the lists is costly for the member, and is not hurried.
		answered := m.syncing.Swap(false)
		m.recordFailure(ctx, err)
		m.set.group.Changed()
		if time.Since(started) > longestRetry {
			delay = firstRetry
		}
		if outage, lost := m.set.view.Load().outages[m.name]; lost && !outage.Withdrawn && !answered {
			delay = min(delay, urgentRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
			delay = firstRetry
		case <-time.After(wait.Jitter(delay, retryJitter)):
		}
	}
}

// serve runs one session. It returns nil once the member has left the set.
func (m *member) serve(memberCtx context.Context) error {
	ctx, end := context.WithCancelCause(memberCtx)
	defer end(nil)
	m.mu.Lock()
	server, err := m.access.server, m.accessErr
	m.interrupt = end
	m.mu.Unlock()
	if err != nil {
		return err
	}

	s, err := newSession(m, server, end)
	if err != nil {
		return err
	}
	if err := s.sync(ctx, func() { m.syncing.Store(true) }); err != nil {
		end(err)
	} else {
		log.FromContext(ctx).Info("The member has synced")
		m.setState(&state{session: s})
		m.syncing.Store(false)
		m.last.Store(nil)
		m.set.group.Resync()
		s.startWorkers(ctx)
		<-ctx.Done()
		m.last.Store(s)
		m.setState(&state{since: time.Now()})
	}
	s.stop()
	defer utilnet.CloseIdleConnectionsFor(s.http.Transport)
	if err := context.Cause(ctx); !errors.Is(err, errClean) {
		return err
	}
	if s.shared() {
		return nil
	}
	return s.removeCRDs(memberCtx)
}

// recordFailure stores why a session ended. It keeps the first message for each reason, because details that vary would rewrite
// the status at each attempt.
func (m *member) recordFailure(ctx context.Context, err error) {
	if errors.Is(err, errRotated) {
		return
	}
	reason := reasonConnectionFailed
	if known, ok := errors.AsType[*failure](err); ok {
		reason = known.reason
	}
	old := m.state.Load()
	if old.reason != reason {
		log.FromContext(ctx).Error(err, "The member cannot be read")
		m.setState(&state{since: old.since, reason: reason, message: truncate(err)})
	}
}

func (m *member) setState(next *state) {
	m.state.Store(next)
	m.set.group.Changed()
}

// failure is an error with a reason for the member's status.
type failure struct{ reason, message string }

func (f *failure) Error() string { return f.message }
