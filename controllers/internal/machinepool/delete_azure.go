package machinepool

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// deleteAndRelease signs in, runs a deletion, and lets the object go once that has returned nil.
func (s *scope) deleteAndRelease(ctx context.Context, deletion func(signedIn, context.Context) error) error {
	signed, err := s.signIn(ctx)
	if err != nil {
		return lifecycle.SuggestAbandoning(err)
	}
	defer signed.session.Close()
	if err := deletion(signed, ctx); err != nil {
		return lifecycle.SuggestAbandoning(err)
	}
	return s.release(ctx)
}

// deleteIfClusterStays leaves a pool to go with its AKS cluster, unless that outlives the Cluster.
func (s signedIn) deleteIfClusterStays(ctx context.Context) error {
	stays, err := lifecycle.ClusterStays(ctx, s.session.Azure, s.session.Target)
	if err != nil || !stays {
		return err
	}
	return s.deletePool(ctx)
}

func (s signedIn) deleteIfIntended(ctx context.Context) error {
	if err := s.checkIntent(ctx); err != nil {
		return err
	}
	return s.deletePool(ctx)
}

// checkIntent returns an error unless the deletion of a MachinePool, or a replacement that is ready, asks for the pool to go.
func (s signedIn) checkIntent(ctx context.Context) error {
	object, machinePool := s.pool.Object, s.pool.MachinePool
	annotation := lastapplied.ReadOrEmpty(object)
	allDeleting, anyExisted := len(annotation.Resources) > 0, false
	for _, record := range annotation.Resources {
		allDeleting = allDeleting && record.Deleting
		anyExisted = anyExisted || record.Existed
	}
	served := hasServed(object)
	ownerHasGone := machinePool == nil && kube.OwnerName(object, kube.MachinePoolKind) != ""
	switch {
	case allDeleting:
		return nil // Azure has been asked already.
	case !served && (annotation.ServedBy != "" || anyExisted):
		// The garbage collector deletes a restored object whose owner references have the old UIDs.
		return azure.Stalled(infrav1.DeletionHeldReason,
			`This object was deleted before it had taken up its pool, as happens to one that is restored with outdated owner references, `+
				`so nothing is deleted in Azure. Set the annotation %s: "true" on it, and create it and its MachinePool again without `+
				`metadata.ownerReferences. To delete the pool, delete that MachinePool once it is ready`, infrav1.AbandonAnnotation)
	case machinePool != nil && kube.Deleting(machinePool), ownerHasGone && served:
		return nil
	case machinePool != nil:
		return s.awaitOtherObjectsPool(ctx)
	}
	return azure.Stalled(infrav1.DeletionHeldReason,
		`No MachinePool names this object, so nothing is deleted in Azure. `+
			`To delete the pool, create a MachinePool that names this object and then delete it. `+
			`To leave it in Azure, set the annotation %s: "true" on this object`, infrav1.AbandonAnnotation)
}

// deletePool deletes the object's pool under each name that it has. It returns nil once none is left that is ours to delete.
func (s signedIn) deletePool(ctx context.Context) error {
	if other, err := s.managedByAnother(ctx, s.Live); other != "" || err != nil {
		return err
	}
	s, err := s.withParent(ctx)
	switch {
	case lifecycle.NotOurs(err):
		return nil
	case err != nil:
		return err
	case s.parent.Absent:
		return s.confirmGoneWithParent(ctx)
	}
	if err := s.awaitSuccessor(); err != nil {
		return err
	}
	c, target := s.session.Azure, s.session.Target
	for _, pool := range agentpools.Placed(c, target, s.parent, s.pool) {
		if err := agentpools.Delete(ctx, c, target, s.parent, pool); err != nil {
			return err
		}
	}
	return nil
}

// confirmGoneWithParent is for a pool whose AKS cluster Azure does not show. It returns nil once no pool can turn up any more.
func (s signedIn) confirmGoneWithParent(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(s.controlPlane, infrav1.ControlPlaneFinalizer) {
		return azure.Waiting(infrav1.WaitingForControlPlaneReason,
			"The control plane may yet find the cluster under another name; the pool is deleted afterwards")
	}
	// The control plane was read before Azure was. A creation that is not on its record has yet to look at this pool, and will leave it out.
	record, _ := lastapplied.ReadOrEmpty(s.controlPlane).Record(s.session.Target.ID())
	if record.Created && (!record.Existed || lifecycle.AllowsRecreate(s.controlPlane)) {
		return azure.Waiting(infrav1.WaitingForControlPlaneReason, "The request that creates the cluster may hold this pool; it is deleted afterwards")
	}
	// One 404 may come from a read that lags, and to let go on it would leave the pool running.
	var errs []error
	for _, id := range s.session.Records.Recorded() {
		errs = append(errs, s.session.Azure.ReleaseAbsent(ctx, id))
	}
	return errors.Join(errs...)
}
