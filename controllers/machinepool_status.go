package controllers

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
)

// publish copies what Azure shows into Kubernetes, on every pass. During a replacement there is a pool beside the one that serves.
func (p *machinePoolPass) publish(ctx context.Context, serving placed, beside ...placed) error {
	observed := serving.Observed
	record, _ := p.journal.Record(serving.ID(p.target))
	status := &p.pool.Object.Status
	switch {
	case observed.Resource == nil && !observed.Absent:
		return nil
	case observed.Absent, observed.State == "Creating", observed.State != azure.Succeeded && !record.Existed && !status.Ready:
		_ = p.report(infrav1.AvailableCondition, azure.Waiting(infrav1.CreatingReason, "The pool has not been provisioned yet"))
		return nil
	}
	status.AzureName = serving.Name()
	err := errors.Join(p.publishMachines(ctx, append(beside, serving)), p.followAzure(ctx, observed))
	_ = p.report(infrav1.AvailableCondition, p.unavailable(observed))
	return err
}

// unavailable returns why a pool that has been provisioned does not serve, if so.
func (p *machinePoolPass) unavailable(observed agentpools.Observed) error {
	switch {
	case observed.Stopped() || p.parent.Stopped():
		return azure.Waiting(infrav1.StoppedReason, "The pool or its cluster is stopped")
	case observed.State.Deleting():
		return azure.Waiting(infrav1.DeletingReason, "The pool is being deleted in Azure")
	case observed.State != azure.Succeeded && ptr.Deref(observed.Count(), 0) > 0 && len(p.pool.Object.Spec.ProviderIDList) == 0:
		return azure.Waiting(infrav1.CreatingReason, "The pool has no machine yet")
	default:
		return nil
	}
}

// forgetLostMachines drops the machines of a pool that was deleted in Azure. It comes before the pool is made again,
// since the new machines may get the same provider IDs, and the old Nodes would then stay.
func (p *machinePoolPass) forgetLostMachines(ctx context.Context, pool agentpools.Pool) error {
	if len(p.pool.Object.Spec.ProviderIDList) == 0 {
		return nil
	}
	if gone, err := agentpools.Gone(ctx, p.arm, p.target, p.parent, pool); !gone {
		return err
	}
	return p.amendMachines(ctx, nil, azure.Recent)
}

// dropGoneMachines ends a pass that has failed before it could list the pool's machines. It passes the failure on.
func (p *machinePoolPass) dropGoneMachines(ctx context.Context, failure error) error {
	listed := isTrue(p.reported, infrav1.AvailableCondition)
	// A pass that is put off comes back at once, and a subscription that does not answer would only hold the worker longer.
	if failure == nil || listed || p.arm.ARM == nil || p.outcomeOf(failure, p.hold).stale || p.azure.LastCallTimedOut(p.target.ID()) {
		return failure
	}
	return errors.Join(failure, p.amendMachines(ctx, nil, azure.Lasting))
}

// publishMachines takes the replicas and the provider IDs from one list, so that they always agree.
func (p *machinePoolPass) publishMachines(ctx context.Context, pools []placed) error {
	pools, err := p.withFormerPools(ctx, pools)
	if err != nil {
		return err
	}
	var ids []string
	var listErr error
	unread := false
	for _, pool := range pools {
		if pool.Resource == nil {
			unread = unread || !pool.Absent
			continue
		}
		own, err := agentpools.ProviderIDs(ctx, p.arm, p.target, p.parent, pool.Pool, pool.Observed, p.dueBy)
		ids, listErr = append(ids, own...), errors.Join(listErr, err)
	}
	if listErr != nil || unread {
		if err := p.inheritMachines(ctx); err != nil {
			return err
		}
		if err := p.amendMachines(ctx, ids, azure.Recent); err != nil || len(p.pool.Object.Spec.ProviderIDList) == 0 {
			return errors.Join(listErr, err)
		}
	} else if err := p.editMachines(ctx, func([]string) []string { return ids }); err != nil {
		return err
	}
	// These never revert: Cluster API would stop reading the provider IDs.
	status := &p.pool.Object.Status
	status.Ready, status.Initialization.Provisioned = true, new(true)
	return listErr
}

// inheritMachines starts a new object's list from the Nodes that its MachinePool has from an earlier object.
// What the object came with counts for nothing, since it may have been copied from another pool.
func (p *machinePoolPass) inheritMachines(ctx context.Context) error {
	if p.pool.Object.Status.Ready {
		return nil
	}
	// The cache does not keep a MachinePool's provider IDs.
	machinePool, err := find[clusterv1.MachinePool](ctx, p.live, p.pool.MachinePool.Namespace, p.pool.MachinePool.Name)
	if err != nil || machinePool == nil {
		return err
	}
	var inherited []string
	if len(machinePool.Status.NodeRefs) > 0 {
		inherited = machinePool.Spec.ProviderIDList
	}
	if len(inherited)+len(p.pool.Object.Spec.ProviderIDList) == 0 {
		return nil
	}
	return p.editMachines(ctx, func([]string) []string { return inherited })
}

// amendMachines is for when there is no complete list. Cluster API deletes the Node of each provider ID that leaves,
// so those that were found are added, and of the others only those leave that Compute confirms to be gone.
func (p *machinePoolPass) amendMachines(ctx context.Context, found []string, freshness azure.Freshness) error {
	known := p.pool.Object.Spec.ProviderIDList
	if len(known)+len(found) == 0 && p.pool.Object.Status.Replicas == nil {
		return nil
	}
	missing := sets.List(sets.New(known...).Delete(found...))
	gone, err := agentpools.GoneMachines(ctx, p.arm, p.target, p.parent, p.pool, agentpools.Search{ProviderIDs: missing, Freshness: freshness, Recheck: p.dueBy})
	// The API server may hold more than the cache did when the list was made.
	return errors.Join(err, p.editMachines(ctx, func(stored []string) []string {
		return sets.New(stored...).Insert(found...).Delete(gone...).UnsortedList()
	}))
}

// editMachines changes the provider IDs, and the replicas with them.
func (p *machinePoolPass) editMachines(ctx context.Context, change func(stored []string) []string) error {
	// After a conflict the change is made to the API server's copy too, which may be the longer one.
	count := 0
	if err := p.edit(ctx, func(object client.Object) {
		if pool, ok := object.(*infrav1.AzureManagedMachinePool); ok {
			pool.Spec.ProviderIDList = slices.Compact(slices.Sorted(slices.Values(change(pool.Spec.ProviderIDList))))
			count = max(count, len(pool.Spec.ProviderIDList))
		}
	}); err != nil {
		return err
	}
	p.pool.Object.Status.Replicas = new(int32(count))
	return nil
}
