package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

func (r *reconciler) writeStatus(
	ctx context.Context, set *setv1.ClusterSet, members []setv1.MemberStatus, registries []setv1.RegistryStatus, selectorErr error,
) error {
	before := set.DeepCopy()
	byName := func(a, b setv1.MemberStatus) int { return cmp.Compare(a.Name, b.Name) }
	set.Status.Members, set.Status.Registries = slices.SortedFunc(slices.Values(members), byName), registries
	meta.SetStatusCondition(&set.Status.Conditions, readyCondition(set, selectorErr))
	if equality.Semantic.DeepEqual(before.Status, set.Status) {
		return nil
	}
	return r.client.Status().Patch(ctx, set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// readyCondition sums up the members and the registries in a set's status.
func readyCondition(set *setv1.ClusterSet, selectorErr error) metav1.Condition {
	members, ready := set.Status.Members, 0
	for _, member := range members {
		if member.State == setv1.MemberReady {
			ready++
		}
	}
	condition := metav1.Condition{
		Type: setv1.ReadyCondition, Status: metav1.ConditionFalse, ObservedGeneration: set.Generation,
		Reason: "MembersNotReady", Message: fmt.Sprintf("%d of %d members are ready", ready, len(members)),
	}
	troubled := slices.IndexFunc(set.Status.Registries, func(r setv1.RegistryStatus) bool { return r.State != setv1.MemberReady })
	switch {
	case selectorErr != nil:
		condition.Reason = "InvalidSelector"
		condition.Message = fmt.Sprintf("%.400s. The members stay until it is corrected", selectorErr.Error())
	case len(members) == 0 && (set.DeletionTimestamp.IsZero() || troubled < 0):
		condition.Reason, condition.Message = "NoMembers", "spec.clusterSelector matches no Cluster of this namespace"
	case ready < len(members):
	case troubled >= 0:
		registry := set.Status.Registries[troubled]
		condition.Reason = "RegistriesNotReady"
		condition.Message = fmt.Sprintf("The registry %s is %s: see status.registries", registry.Name, registry.State)
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, "MembersReady"
	}
	return condition
}
