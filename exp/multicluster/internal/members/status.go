package members

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

const pausedMessage = "The Cluster or the ClusterSet is paused, so nothing in it is changed"

func (v *view) status(seat plan.Seat) setv1.MemberStatus {
	status := setv1.MemberStatus{Name: seat.Name, Reason: seat.Reason, Message: seat.Message}
	switch seat.Role {
	case plan.Refused:
		status.State = setv1.MemberRefused
	case plan.Pending:
		status.State = setv1.MemberPending
	case plan.Leaving:
		status.State = setv1.MemberLeaving
		if obstacle := v.health(seat).Message; obstacle != "" {
			status.Message += ". Its cleaning waits: " + obstacle
		}
	case plan.Member:
		status = v.health(seat)
	}
	return status
}

func (v *view) health(seat plan.Seat) setv1.MemberStatus {
	state, outage := v.members[seat.Name].state.Load(), v.outages[seat.Name]
	status := setv1.MemberStatus{Name: seat.Name, Reason: state.reason, Message: state.message}
	switch {
	case state.session == nil && outage.Withdrawn:
		status.State = setv1.MemberWithdrawn
	case state.session == nil && state.reason == "":
		status.State = setv1.MemberConnecting
	case state.session == nil:
		status.State = setv1.MemberUnreachable
		if outage.HubSuspected {
			status.Message += ". Most members were lost at once, which points to the management cluster, so its endpoints stay"
		}
	case seat.Paused:
		status.State, status.Message = setv1.MemberPaused, pausedMessage
	case seat.Reason != "":
		status.State, status.Reason, status.Message = setv1.MemberDegraded, seat.Reason, seat.Message
		_, status.DNS = state.session.findings.summary()
	default:
		status.State = setv1.MemberReady
		if status.Message, status.DNS = state.session.findings.summary(); status.Message != "" {
			status.State, status.Reason = setv1.MemberDegraded, "WriteFailed"
		}
	}
	return status
}

// findings are what a member's workers have to tell. Each change is reported once.
type findings struct {
	changed func()

	mu       sync.Mutex
	failures map[types.NamespacedName]error
	dns      string
}

// setFailure keeps the first of a run of failures of one kind, since details that vary would rewrite the status each time.
func (f *findings) setFailure(key types.NamespacedName, err error) (isNew bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch old := f.failures[key]; {
	case (old == nil) == (err == nil) && errors.Is(old, errNameTaken) == errors.Is(err, errNameTaken):
		return false
	case err == nil:
		delete(f.failures, key)
	default:
		f.failures[key] = err
	}
	f.changed()
	return err != nil
}

func (f *findings) failing() sets.Set[types.NamespacedName] {
	f.mu.Lock()
	defer f.mu.Unlock()
	return sets.KeySet(f.failures)
}

func (f *findings) setDNS(state string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dns != state {
		f.dns = state
		f.changed()
	}
}

func (f *findings) summary() (failures, dns string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.failures) == 0 {
		return "", f.dns
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(f.failures)), func(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) })
	subject := first.String()
	if first == clusterWide {
		subject = "DNS"
	}
	failures = subject + ": " + clip(f.failures[first])
	if len(f.failures) > 1 {
		failures += fmt.Sprintf(" (and %d more, which the add-on's log names)", len(f.failures)-1)
	}
	return failures, f.dns
}

// clip bounds what a member's API server can put in the status.
func clip(err error) string { return fmt.Sprintf("%.400s", err.Error()) }
