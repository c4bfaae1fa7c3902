package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
)

func (p *machinePoolPass) delete(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.pool.Object, infrav1.MachinePoolFinalizer) {
		return nil
	}
	// Letting go is final, so what it rests on is not taken from a cache.
	if err := p.fetchOwners(ctx, p.live); err != nil {
		return err
	}
	if p.lineage().paused() {
		return errStale
	}
	if p.lineage().abandoned() {
		p.event(corev1.EventTypeWarning, "Abandoned", "Delete", "The pool is left in Azure, as the annotation asks")
		return p.release(ctx)
	}
	switch policy := p.lineage().policy(); {
	case policy.Protects() && p.pool.Object.Spec.DeletionPolicy == "":
		return Protected("spec.deletionPolicy of the control plane")
	case policy.Protects():
		return Protected("spec.deletionPolicy")
	case !policy.Deletes():
		return p.orphan(ctx, p.lineage(), p.release)
	case p.controlPlane == nil, (deleting(p.controlPlane) || deleting(p.cluster)) && services.ControlPlanePolicy(p.controlPlane).Deletes():
		return p.release(ctx) // The pool goes with its cluster.
	}
	return withWayOut(inOrder(ctx, p.connect, p.deletePool, p.release))
}

func (p *machinePoolPass) deletePool(ctx context.Context) error {
	if rival, err := rivalOf(ctx, p.live, p.target, p.pool.Object); rival != "" || err != nil {
		return err
	}
	// Read before Azure is: a create that is not on record here has yet to look at this pool, and will leave it out.
	record, _ := recordOf(p.controlPlane, p.target.ID())
	switch err := p.observeParent(ctx); {
	case hasReason(err, infrav1.ClaimedByAnotherReason):
		return nil
	case err != nil:
		return err
	case p.parent.Absent && !controllerutil.ContainsFinalizer(p.controlPlane, infrav1.ControlPlaneFinalizer):
		return azure.Waiting(infrav1.WaitingForControlPlaneReason, "The control plane may yet find the cluster under another name; the pool is deleted afterwards")
	case p.parent.Absent && record.Created && (!record.Existed || allowsRecreate(p.controlPlane)):
		return azure.Waiting(infrav1.WaitingForControlPlaneReason, "The request that creates the cluster may hold this pool; it is deleted afterwards")
	case p.parent.Absent:
		return nil
	}
	for _, pool := range agentpools.Placed(p.arm, p.target, p.parent, p.pool) {
		if err := agentpools.Delete(ctx, p.arm, p.target, p.parent, pool); err != nil {
			return err
		}
	}
	return nil
}

func (p *machinePoolPass) release(ctx context.Context) error {
	return p.edit(ctx, func(object client.Object) { controllerutil.RemoveFinalizer(object, infrav1.MachinePoolFinalizer) })
}
