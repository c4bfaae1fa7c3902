package managedcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// This file puts the provider's two conditions on Cluster API's objects. Cluster API keeps them, and acts on neither.

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters/status;machinepools/status,verbs=patch

// maxMessage keeps a condition's message well inside its schema.
const maxMessage = 8192

// conditioned is a Cluster or a MachinePool.
type conditioned interface {
	client.Object
	GetConditions() []metav1.Condition
	SetConditions(conditions []metav1.Condition)
}

// NeededConditions returns those conditions of a Cluster or a MachinePool that the cache must keep.
func NeededConditions(conditions []metav1.Condition) []metav1.Condition {
	var needed []metav1.Condition
	for _, condition := range conditions {
		switch condition.Type {
		case infrav1.AzureSyncedCondition, infrav1.UpToDateCondition:
			needed = append(needed, condition)
		case clusterv1.ClusterTopologyReconciledCondition, clusterv1.ClusterRemoteConnectionProbeCondition:
			condition.Message = ""
			needed = append(needed, condition)
		}
	}
	return needed
}

var conditionsChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return !equality.Semantic.DeepEqual(e.ObjectOld.(conditioned).GetConditions(), e.ObjectNew.(conditioned).GetConditions())
}}

// reportOnCluster sets AzureSynced on a Cluster with a topology, whose other objects a GitOps tool does not see.
func (r *Reconciler) reportOnCluster(ctx context.Context, p parts) error {
	if !p.cluster.Spec.Topology.IsDefined() || kube.Deleting(p.cluster) {
		return nil
	}
	condition := p.azureSynced()
	if condition.Status == metav1.ConditionTrue && !shows(p.cluster, condition) {
		// The cache can show the topology as reconciled before it shows what Cluster API has written to the other objects.
		controlPlane, err := kube.ControlPlaneOf(ctx, r.Live, p.cluster)
		if controlPlane == nil {
			return err
		}
		if p, err = partsOf(ctx, r.Live, p.cluster, controlPlane); err != nil {
			return err
		}
		if p.azureSynced().Status != metav1.ConditionTrue {
			return kube.ErrStale
		}
	}
	return r.setCondition(ctx, p.cluster, condition)
}

func (p parts) azureSynced() metav1.Condition {
	condition := metav1.Condition{
		Type: infrav1.AzureSyncedCondition, Status: metav1.ConditionFalse, Reason: infrav1.InProgressReason, ObservedGeneration: p.cluster.Generation,
	}
	topology := meta.FindStatusCondition(p.cluster.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition)
	switch gaps := p.gaps(); {
	case len(gaps) > 0:
		if gaps[0].stalled {
			condition.Reason = infrav1.NeedsAttentionReason
		}
		condition.Message = listed(gaps, "\n", func(gap gap) string { return fmt.Sprintf("* %s (%s): %s", gap.part, gap.reason, gap.message) })
	case topology == nil || topology.Status != metav1.ConditionTrue || topology.ObservedGeneration != p.cluster.Generation:
		condition.Message = "Cluster API has yet to pass the topology on to the control plane and the pools"
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, infrav1.SucceededReason
	}
	return condition
}

// reportOnMachinePools sets UpToDate. Cluster API itself counts every replica of a MachinePool as up to date, whatever its pool shows.
// A MachinePool gets the condition only once it has been false, so that a new cluster costs no write.
func (r *Reconciler) reportOnMachinePools(ctx context.Context, p parts) error {
	var errs []error
	for _, pool := range p.pools {
		if pool.machinePool == nil || kube.Deleting(pool.machinePool) {
			continue
		}
		condition := pool.upToDate()
		if condition.Status == metav1.ConditionFalse || meta.FindStatusCondition(pool.machinePool.Status.Conditions, condition.Type) != nil {
			errs = append(errs, r.setCondition(ctx, pool.machinePool, condition))
		}
	}
	return errors.Join(errs...)
}

// upToDate has no observedGeneration, since every scaling raises a MachinePool's generation and would then cost a write.
func (p pool) upToDate() metav1.Condition {
	synced := kube.FindCondition(p.Status.Conditions, infrav1.SyncedCondition)
	condition := metav1.Condition{Type: infrav1.UpToDateCondition, Status: metav1.ConditionFalse, Reason: synced.Reason, Message: synced.Message}
	switch {
	case len(p.Status.DisruptiveChanges) == 0 && !p.lacksVersion() && synced.Reason != infrav1.UpgradingReason:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, infrav1.SucceededReason, ""
	case synced.Status != metav1.ConditionFalse:
		unseen := unseenGap("")
		condition.Reason, condition.Message = unseen.reason, unseen.message
	}
	return condition
}

func shows(object conditioned, condition metav1.Condition) bool {
	conditions := slices.Clone(object.GetConditions())
	return !meta.SetStatusCondition(&conditions, condition)
}

// setCondition writes a condition if it has changed.
func (r *Reconciler) setCondition(ctx context.Context, object conditioned, condition metav1.Condition) error {
	condition.Message = kube.Truncate(condition.Message, maxMessage)
	if shows(object, condition) {
		return nil
	}
	condition.LastTransitionTime = metav1.NewTime(r.Clock.Now().Truncate(time.Second))
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		// The patch replaces the whole list, of which the cache holds only a part.
		current := kube.EmptyLike(object).(conditioned)
		if err := r.Live.Get(ctx, client.ObjectKeyFromObject(object), current); err != nil {
			return err
		}
		if current.GetUID() != object.GetUID() || current.GetGeneration() != object.GetGeneration() {
			return kube.ErrStale
		}
		before, conditions := kube.Copy(current), current.GetConditions()
		if !meta.SetStatusCondition(&conditions, condition) {
			return nil
		}
		current.SetConditions(conditions)
		return r.Client.Status().Patch(ctx, current, kube.LockedPatch(before), client.FieldOwner(infrav1.FieldManager))
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("setting the condition %s on %s: %w", condition.Type, object.GetName(), err)
	}
	return nil
}
