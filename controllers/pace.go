package controllers

import (
	"hash/fnv"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/watch"
)

// subject names a control plane or a pool.
type subject struct {
	client.ObjectKey
	isPool bool
}

func subjectOf(object client.Object) subject {
	_, isPool := object.(*infrav1.AzureManagedMachinePool)
	return subject{client.ObjectKeyFromObject(object), isPool}
}

func clusterKey(object client.Object) client.ObjectKey {
	return client.ObjectKey{Namespace: object.GetNamespace(), Name: clusterName(object)}
}

// epoch returns when a cluster's present resync period began. Each cluster has its own fixed phase, which spreads
// a fleet evenly, restarts included, and brings a control plane and its pools together so that they share their reads.
func epoch(cluster client.ObjectKey, now time.Time, period time.Duration) time.Time {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(cluster.String()))
	// The multiplier spreads names that differ only in their last character.
	phase := time.Duration(hash.Sum64() * 0x9e3779b97f4a7c15 >> 1 % uint64(period)) // Both are below 2^63.
	return now.Add(-(time.Duration(now.UnixNano()) - phase) % period)
}

func (p *pass) enterLane(target services.Cluster) (err error) {
	lanes := p.controlPlaneLanes
	if subjectOf(p.object).isPool {
		lanes = p.poolLanes
	}
	p.leaveLane, err = lanes.enter(target.ID().Subscription().Key(), p.azure.LastCallTimedOut(target.ID()))
	p.putOff = err != nil
	return err
}

// follow has the object woken when Azure shows something else than this pass saw. state is that of its own resource.
func (p *pass) follow(c connection, cluster managedclusters.Observed, pool string, state azure.State) {
	if cluster.Resource == nil && !cluster.Absent {
		return
	}
	p.following, p.state = true, state
	interest := watch.Interest{Client: c.arm.ARM, Cluster: c.target.ID(), APIVersion: c.target.APIVersion(), Pool: pool, Seen: cluster.Document}
	if p.operationRuns() {
		interest.Running = state
	}
	p.watcher.Watch(subjectOf(p.object), interest)
}

func (p *pass) operationRuns() bool { return p.state != "" && p.state.Running() }

// end gives back what a pass holds. It runs however the pass went.
func (p *pass) end() {
	who := subjectOf(p.object)
	switch {
	case p.leaveLane == nil && p.putOff:
		return
	case p.leaveLane == nil || deleting(p.object):
		p.drop(who) // It is paused, leaving, or can no longer sign in.
	case p.following:
		upgrading := p.state == "Upgrading" || p.upgrades.holds(who) && (p.operationRuns() || p.unanswered) || replacing(*p.conditions)
		p.upgrades.settle(who, clusterKey(p.object), upgrading, p.upgradeQueued)
	case !p.interrupted:
		p.drop(who) // It is stalled or its cluster is gone, and must not keep a place from other upgrades.
	default:
		// It comes back by itself, and its earlier interest may hold a credential that has been replaced.
		p.watcher.Unwatch(who)
	}
	if p.leaveLane != nil {
		p.leaveLane()
	}
}

// drop forgets an object that needs nothing from Azure for now.
func (s *shared) drop(who subject) {
	s.watcher.Unwatch(who)
	s.upgrades.settle(who, client.ObjectKey{}, false, false)
}
