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

// status describes one cluster for the ClusterSet's status.
func (v *view) status(membership plan.Membership) setv1.MemberStatus {
	status := setv1.MemberStatus{Name: membership.Name, Reason: membership.Reason, Message: membership.Message}
	switch membership.Role {
	case plan.Refused:
		status.State = setv1.MemberRefused
	case plan.Pending:
		status.State = setv1.MemberPending
	case plan.Leaving:
		status.State = setv1.MemberLeaving
		if obstacle := v.health(membership).Message; obstacle != "" {
			status.Message += ". Its cleaning waits: " + obstacle
		}
	case plan.Member:
		status = v.health(membership)
	}
	return status
}

// health describes a cluster that we connect to, by the state of its session.
func (v *view) health(membership plan.Membership) setv1.MemberStatus {
	state, outage := v.members[membership.Name].state.Load(), v.outages[membership.Name]
	status := setv1.MemberStatus{Name: membership.Name, Reason: state.reason, Message: state.message}
	switch {
	case state.session == nil && outage.Withdrawn:
		status.State = setv1.MemberWithdrawn
		if !membership.Stopped {
			status.Message = strings.TrimPrefix(status.Message+". Its endpoints stay only where nobody else can serve", ". ")
		}
	case state.session == nil && state.reason == "":
		status.State = setv1.MemberConnecting
	case state.session == nil:
		status.State = setv1.MemberUnreachable
		if outage.HubSuspected {
			status.Message += ". Most members were lost at once, which points to the management cluster, so its endpoints stay"
		}
	case membership.Paused:
		status.State, status.Message = setv1.MemberPaused, pausedMessage
	case membership.NetworkUnknown:
		status.State, status.Reason = setv1.MemberDegraded, "NoControlPlane"
		status.Message = "Its AzureManagedControlPlane does not exist, so its network is unknown and its exports stay as they were"
	case membership.Reason != "":
		status.State, status.Reason, status.Message = setv1.MemberDegraded, membership.Reason, membership.Message
		_, status.DNS = state.session.results.summary()
	default:
		status.State = setv1.MemberReady
		status.Message, status.DNS = state.session.results.summary()
		if status.Message != "" {
			status.State, status.Reason = setv1.MemberDegraded, "WriteFailed"
		}
	}
	return status
}

// workerResults collects the failures and the DNS state that a member's workers report. It calls changed once for each change.
type workerResults struct {
	changed func()

	mu       sync.Mutex
	failures map[types.NamespacedName]error
	dns      string
}

// setFailure records the result of a Service's reconcile, and reports whether it is a new failure. Of several failures of one kind
// in a row it keeps the first, because details that vary would rewrite the status each time.
func (r *workerResults) setFailure(key types.NamespacedName, err error) (isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.failures[key]
	sameKind := (old == nil) == (err == nil) && errors.Is(old, errNameTaken) == errors.Is(err, errNameTaken)
	switch {
	case sameKind:
		return false
	case err == nil:
		delete(r.failures, key)
	default:
		r.failures[key] = err
	}
	r.changed()
	return err != nil
}

func (r *workerResults) failing() sets.Set[types.NamespacedName] {
	r.mu.Lock()
	defer r.mu.Unlock()
	return sets.KeySet(r.failures)
}

func (r *workerResults) setDNS(state string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dns != state {
		r.dns = state
		r.changed()
	}
}

// summary returns a message about the failures, which quotes the first by name and counts the rest, and the DNS state.
func (r *workerResults) summary() (failures, dns string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.failures) == 0 {
		return "", r.dns
	}
	byName := func(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) }
	first := slices.MinFunc(slices.Collect(maps.Keys(r.failures)), byName)
	subject := first.String()
	if first == clusterWide {
		subject = "DNS"
	}
	failures = subject + ": " + truncate(r.failures[first])
	if len(r.failures) > 1 {
		failures += fmt.Sprintf(" (and %d more, which the add-on's log names)", len(r.failures)-1)
	}
	return failures, r.dns
}

// truncate limits how much text a member's API server can put into the status.
func truncate(err error) string { return fmt.Sprintf("%.400s", err.Error()) }
