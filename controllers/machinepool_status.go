package controllers

import (
	"context"
	"errors"
	"slices"

	"k8s.io/utils/ptr"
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
	case observed.State != azure.Succeeded && ptr.Deref(observed.Resource.Properties.Count, 0) > 0 && len(p.pool.Object.Spec.ProviderIDList) == 0:
		return azure.Waiting(infrav1.CreatingReason, "The pool has no machine yet")
	default:
		return nil
	}
}

// forgetLostMachines empties the list of a pool that was deleted in Azure. It comes before the pool is made again,
// since nothing is taken from the list while the new pool is short of machines.
func (p *machinePoolPass) forgetLostMachines(ctx context.Context, pool agentpools.Pool) error {
	object := p.pool.Object
	if len(object.Spec.ProviderIDList) == 0 || !slices.Contains([]string{"", pool.Name()}, object.Status.AzureName) {
		return nil
	}
	if gone, err := agentpools.Gone(ctx, p.arm, p.target, p.parent, pool); !gone {
		return err
	}
	return p.publishMachines(ctx, nil)
}

// publishMachines takes the replicas and the provider IDs from one list, so that they always agree.
func (p *machinePoolPass) publishMachines(ctx context.Context, pools []placed) error {
	var ids []string
	var listErr error
	for _, pool := range pools {
		if pool.Resource == nil && !pool.Absent {
			return nil // It could not be read, so its machines could not be told from those that have gone.
		} else if pool.Resource != nil {
			own, err := agentpools.ProviderIDs(ctx, p.arm, p.target, p.parent, pool.Pool, pool.Observed, p.dueBy)
			ids, listErr = append(ids, own...), errors.Join(listErr, err)
		}
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	if listErr != nil && len(ids) == 0 {
		return listErr
	}
	if err := p.edit(ctx, func(object client.Object) {
		if pool, ok := object.(*infrav1.AzureManagedMachinePool); ok {
			if listErr != nil {
				// The API server may hold more than the cache did when the list was made.
				ids = slices.Compact(slices.Sorted(slices.Values(slices.Concat(ids, pool.Spec.ProviderIDList))))
			}
			pool.Spec.ProviderIDList = ids
		}
	}); err != nil {
		return err
	}
	status := &p.pool.Object.Status
	status.Replicas = new(int32(len(ids)))
	// These never revert: Cluster API would stop reading the provider IDs.
	status.Ready, status.Initialization.Provisioned = true, new(true)
	return listErr
}
