package controllers

import (
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// upgrades caps how many clusters upgrade at once. A control plane and its pools share one place.
type upgrades struct {
	// limit is 0 for none.
	limit int
	wake  func(subject)

	mu sync.Mutex
	// running holds the Cluster of each object that is upgrading, or is about to start.
	running map[subject]client.ObjectKey
	queued  []queuedUpgrade
	// recalled is set once the upgrades that an earlier manager started have been counted.
	recalled bool
}

type queuedUpgrade struct {
	subject
	cluster client.ObjectKey
}

// reserve gives an object a place, or puts it in the queue.
func (u *upgrades) reserve(who subject, cluster client.ObjectKey) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if clusters := u.clusters(); u.limit > 0 && len(clusters) >= u.limit && !clusters[cluster] {
		if entry := (queuedUpgrade{who, cluster}); !slices.Contains(u.queued, entry) {
			u.queued = append(u.queued, entry)
		}
		return false
	}
	u.running[who] = cluster
	return true
}

func (u *upgrades) holds(who subject) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, ok := u.running[who]
	return ok
}

// settle records what an object's pass has found, and wakes the next in the queue if a place is free.
func (u *upgrades) settle(who subject, cluster client.ObjectKey, running, queued bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	_, held := u.running[who]
	waited := len(u.queued)
	if delete(u.running, who); running {
		u.running[who] = cluster
	}
	if !queued {
		u.queued = slices.DeleteFunc(u.queued, func(entry queuedUpgrade) bool { return entry.subject == who })
	}
	if (held || waited != len(u.queued)) && len(u.queued) > 0 && len(u.clusters()) < u.limit {
		u.wake(u.queued[0].subject)
	}
}

func (u *upgrades) clusters() map[client.ObjectKey]bool {
	clusters := map[client.ObjectKey]bool{}
	for _, cluster := range u.running {
		clusters[cluster] = true
	}
	return clusters
}

// counts returns the number of clusters that are upgrading, and of those that wait to.
func (u *upgrades) counts() (running, queued int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	waiting := map[client.ObjectKey]bool{}
	for _, entry := range u.queued {
		waiting[entry.cluster] = true
	}
	return len(u.clusters()), len(waiting)
}

// recallUpgrades counts, once, the upgrades that the objects show: after a restart, a queued object may have its pass before they do.
func (s *shared) recallUpgrades(ctx context.Context) error {
	u := s.upgrades
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.recalled {
		return nil
	}
	var controlPlanes infrav1.AzureManagedControlPlaneList
	var pools infrav1.AzureManagedMachinePoolList
	for _, list := range []client.ObjectList{&controlPlanes, &pools} {
		if err := s.client.List(ctx, list, client.InNamespace(s.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	recall := func(object client.Object, conditions infrav1.Conditions) {
		if s.watches(object) && (findCondition(conditions, infrav1.SyncedCondition).Reason == infrav1.UpgradingReason || replacing(conditions)) {
			u.running[subjectOf(object)] = clusterKey(object)
		}
	}
	for i := range controlPlanes.Items {
		recall(&controlPlanes.Items[i], controlPlanes.Items[i].Status.Conditions)
	}
	for i := range pools.Items {
		recall(&pools.Items[i], pools.Items[i].Status.Conditions)
	}
	u.recalled = true
	return nil
}

// replacing reports whether a pool's replacement is under way and going well. It then counts as an upgrade.
func replacing(conditions infrav1.Conditions) bool {
	return findCondition(conditions, infrav1.SyncedCondition).Reason == infrav1.ReplacingReason
}

// admitUpgrade holds an upgrade back while too many clusters are upgrading.
func (p *pass) admitUpgrade() error {
	if planOnly := p.hold != nil; planOnly {
		return nil //nolint:nilerr // A hold is no failure, and what is only planned needs no place.
	}
	if p.upgradeQueued = !p.upgrades.reserve(subjectOf(p.object), clusterKey(p.object)); !p.upgradeQueued {
		return nil
	}
	return &azure.WaitingError{
		Reason: infrav1.UpgradeQueuedReason, After: 20 * p.Azure.Poll,
		Message: "The upgrade is queued, since as many clusters are upgrading as the manager's --max-concurrent-upgrades allows",
	}
}
