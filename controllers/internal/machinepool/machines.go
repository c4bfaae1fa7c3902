package machinepool

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// This file keeps spec.providerIDList. Cluster API deletes the Node of each provider ID that leaves the list,
// so an ID leaves only when its machine is known to be gone.

// keepMachinesCurrent lists the machines of a pool that serves, unless nothing says that they have changed.
func (s signedIn) keepMachinesCurrent(ctx context.Context, serving azurePool, beside []azurePool) error {
	status := &s.pool.Object.Status
	if len(beside) == 0 && status.Ready && s.machinesAreKnown(serving) {
		status.Replicas, status.Initialization.Provisioned = serving.Count(), new(true)
		agentpools.EvictMachines(s.session.Azure, serving.Pool)
		return nil
	}
	before := s.pool.Object.Spec.ProviderIDList
	if err := s.publishMachines(ctx, append(beside, serving)); err != nil || serving.State.Running() {
		return err
	}
	if status.MachinesETag != serving.ETag() && slices.Equal(before, s.pool.Object.Spec.ProviderIDList) {
		// The list may lag behind the operation, and no Node would show that.
		s.ListedOnce.Set(s.pool.Object.UID, s.Clock.Now(), s.Timings.FullCheck)
	} else if s.secondListIsDue() {
		s.ListedOnce.Delete(s.pool.Object.UID)
	}
	status.MachinesETag = serving.ETag()
	return nil
}

// secondListIsDue reports whether a list in an earlier resync period has found the machines unchanged after an operation.
func (s signedIn) secondListIsDue() bool {
	value, _ := s.ListedOnce.Get(s.pool.Object.UID)
	listedAt, ok := value.(time.Time)
	return ok && listedAt.Before(s.session.Azure.ARM.ResyncStart)
}

// machinesAreKnown reports whether the provider IDs can be taken for true for now. The Nodes show any change but one
// that replaces all machines at once, and that takes an operation on the pool.
func (s signedIn) machinesAreKnown(pool azurePool) bool {
	arm := s.session.Azure.ARM
	switch {
	case arm.FullCheck || s.secondListIsDue():
		return false
	case pool.ETag() == "" || !kube.DisconnectedAt(s.cluster).IsZero() || !agentpools.NodesAccountFor(pool.Pool, pool.Observed):
		return false
	case pool.State == azure.Updating || pool.ETag() == s.pool.Object.Status.MachinesETag:
		return true
	case !arm.IsQuiet(s.session.Target.ID()):
		// Nearly every such operation was an edit that left the machines alone, so the list yields to other edits.
		s.RequeueBy(s.Clock.Now().Add(s.Timings.Poll))
		return true
	}
	return false
}

// publishMachines lists the pools' machines. It takes the replicas and the provider IDs from one list, so that they always agree.
func (s signedIn) publishMachines(ctx context.Context, own []azurePool) error {
	pools, err := s.withFormerPools(ctx, own)
	if err != nil {
		return err
	}
	ids, complete, listErr := s.listMachines(ctx, pools)
	if complete {
		if err := s.editMachines(ctx, func([]string) []string { return ids }); err != nil {
			return err
		}
	} else {
		if err := s.inheritMachines(ctx); err != nil {
			return err
		}
		err := s.amendMachines(ctx, ids, azure.Recent)
		if err != nil || len(s.pool.Object.Spec.ProviderIDList) == 0 {
			return errors.Join(listErr, err)
		}
	}
	// These never revert, since Cluster API would stop reading the provider IDs.
	status := &s.pool.Object.Status
	status.Ready = true
	status.Initialization.Provisioned = new(true)
	return listErr
}

// listMachines returns the provider IDs that it could find, and whether those are all.
func (s signedIn) listMachines(ctx context.Context, pools []azurePool) (ids []string, complete bool, err error) {
	unread := false
	for _, pool := range pools {
		if pool.Resource == nil {
			unread = unread || !pool.Absent
			continue
		}
		found, listErr := agentpools.ProviderIDs(ctx, s.session.Azure, s.session.Target, s.parent, pool.Pool, pool.Observed, s.RequeueBy)
		ids = append(ids, found...)
		err = errors.Join(err, listErr)
	}
	return ids, err == nil && !unread, err
}

// withFormerPools adds the pools of which the MachinePool still has Nodes although they are not this object's.
func (s signedIn) withFormerPools(ctx context.Context, pools []azurePool) ([]azurePool, error) {
	if s.parent.Resource == nil {
		return pools, nil
	}
	ownNames := []string{s.pool.Name()}
	for _, pool := range pools {
		ownNames = append(ownNames, pool.Name())
	}
	former, err := agentpools.Former(ctx, s.session.Azure, s.session.Target, s.parent, s.pool, ownNames)
	for _, pool := range former {
		pools = append(pools, azurePool{pool.Pool, pool.Observed})
	}
	return pools, err
}

// refreshMachines keeps the provider IDs true on an object that makes no more changes, since Cluster API may go back to them.
// It returns the pool to watch.
func (s signedIn) refreshMachines(ctx context.Context) (reconciler.Observation, error) {
	if s.parent.Resource == nil || !s.pool.Object.Status.Ready {
		return reconciler.Observation{}, nil
	}
	existing, err := agentpools.Examine(ctx, s.session.Azure, s.session.Target, s.parent, s.pool)
	var own []azurePool
	for _, pool := range existing {
		if pool.Owned {
			own = append(own, azurePool{pool.Pool, pool.Observed})
		}
	}
	if err != nil || len(own) == 0 {
		return reconciler.Observation{}, err
	}
	return s.watch(own[0].Name(), ""), s.publishMachines(ctx, own)
}

// forgetLostMachines drops the machines of a pool that was deleted in Azure. It comes before the pool is made again,
// since the new machines may get the same provider IDs, and the old Nodes would then stay.
func (s signedIn) forgetLostMachines(ctx context.Context, pool agentpools.Pool) error {
	if len(s.pool.Object.Spec.ProviderIDList) == 0 {
		return nil
	}
	gone, err := agentpools.Gone(ctx, s.session.Azure, s.session.Target, s.parent, pool)
	if !gone {
		return err
	}
	return s.amendMachines(ctx, nil, azure.Recent)
}

// dropGoneMachines is for a reconcile that has failed before it could list the pool's machines. It passes the failure on.
func (s signedIn) dropGoneMachines(ctx context.Context, failure error) error {
	// Inconclusive work starts again at once, and a subscription that does not answer would only hold the worker longer.
	if failure == nil || s.Inconclusive(failure) || s.Connector.LastCallTimedOut(s.session.Target.ID()) {
		return failure
	}
	return errors.Join(failure, s.amendMachines(ctx, nil, azure.Lasting))
}

// inheritMachines starts a new object's list from the Nodes that its MachinePool has from an earlier object.
// The list that the object came with counts for nothing, since it may have been copied from another pool.
func (s *scope) inheritMachines(ctx context.Context) error {
	if s.pool.Object.Status.Ready {
		return nil
	}
	// The cache does not keep a MachinePool's provider IDs.
	machinePool, err := kube.Find[clusterv1.MachinePool](ctx, s.Live, s.pool.MachinePool.Namespace, s.pool.MachinePool.Name)
	if err != nil || machinePool == nil {
		return err
	}
	var inherited []string
	if len(machinePool.Status.NodeRefs) > 0 {
		inherited = machinePool.Spec.ProviderIDList
	}
	if len(inherited) == 0 && len(s.pool.Object.Spec.ProviderIDList) == 0 {
		return nil
	}
	return s.editMachines(ctx, func([]string) []string { return inherited })
}

// amendMachines is for when there is no complete list. It adds the machines that were found.
// Of the others, it removes only those that Azure Compute confirms to be gone.
func (s signedIn) amendMachines(ctx context.Context, found []string, freshness azure.Freshness) error {
	known := s.pool.Object.Spec.ProviderIDList
	if len(known) == 0 && len(found) == 0 && s.pool.Object.Status.Replicas == nil {
		return nil
	}
	search := agentpools.Search{ProviderIDs: sets.List(sets.New(known...).Delete(found...)), Freshness: freshness, Recheck: s.RequeueBy}
	gone, searchErr := agentpools.GoneMachines(ctx, s.session.Azure, s.session.Target, s.parent, s.pool, search)
	// The API server may hold more IDs than the cache showed, and those must stay.
	editErr := s.editMachines(ctx, func(stored []string) []string {
		return sets.New(stored...).Insert(found...).Delete(gone...).UnsortedList()
	})
	return errors.Join(searchErr, editErr)
}

// editMachines changes the provider IDs, and the replicas with them.
func (s *scope) editMachines(ctx context.Context, change func(stored []string) []string) error {
	// After a conflict the change is made to the API server's copy too, whose list may be the longer one.
	count := 0
	if err := s.Edit(ctx, func(object client.Object) {
		spec := &object.(*infrav1.AzureManagedMachinePool).Spec
		spec.ProviderIDList = slices.Compact(slices.Sorted(slices.Values(change(spec.ProviderIDList))))
		count = max(count, len(spec.ProviderIDList))
	}); err != nil {
		return err
	}
	s.pool.Object.Status.Replicas = new(int32(count))
	return nil
}
