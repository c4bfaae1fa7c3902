package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// reconciler decides which clusters are in each ClusterSet. It never waits for a member, so one worker is enough.
type reconciler struct {
	client client.Client
	resync time.Duration
	log    logr.Logger
	// queue is the controller's own queue, through which a running set asks for a reconcile.
	queue workqueue.TypedInterface[ctrl.Request]

	mu sync.Mutex
	// running holds the peers of each set. It is nil once the manager has stopped.
	running map[types.NamespacedName]*runningSet
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running == nil {
		return ctrl.Result{}, nil
	}
	recheck, err := r.reconcile(ctx, request.NamespacedName)
	// The cache was behind, and the event that updates it will cause another reconcile.
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		err = nil
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: recheck}, nil
}

func (r *reconciler) reconcile(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	set := &setv1.ClusterSet{}
	err := r.client.Get(ctx, key, set)
	if apierrors.IsNotFound(err) || err == nil && isReleased(set) {
		r.stop(key)
		return 0, nil
	}
	if err != nil {
		return 0, err
	}

	admission, err := r.admit(ctx, set)
	if err != nil {
		return 0, err
	}
	// A member is recorded before anything is written to it, and stays recorded until it is clean.
	if err := r.recordJoined(ctx, set, admission.Joined); err != nil {
		return 0, err
	}
	report := r.run(ctx, key).members.Update(set.Spec, admission)
	joined := slices.DeleteFunc(admission.Joined, func(name string) bool { return slices.Contains(report.Left, name) })
	if err := r.recordJoined(ctx, set, joined); err != nil || isReleased(set) {
		return 0, err
	}
	return report.Recheck, r.writeStatus(ctx, set, report.Members, admission.SelectorError)
}

// isReleased reports whether we must stop acting on a set, because it is being moved or its deletion has finished.
func isReleased(set *setv1.ClusterSet) bool {
	return metav1.HasAnnotation(set.ObjectMeta, clusterctlv1.DeleteForMoveAnnotation) ||
		!set.DeletionTimestamp.IsZero() && !controllerutil.ContainsFinalizer(set, setv1.Finalizer)
}

// admit reads a set's namespace from the cache, and decides each Cluster's role.
func (r *reconciler) admit(ctx context.Context, set *setv1.ClusterSet) (plan.Admission, error) {
	var sets setv1.ClusterSetList
	var clusters clusterv1.ClusterList
	for _, list := range []client.ObjectList{&sets, &clusters} {
		if err := r.client.List(ctx, list, client.InNamespace(set.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return plan.Admission{}, err
		}
	}
	find := func(name string, object client.Object) error {
		key := client.ObjectKey{Namespace: set.Namespace, Name: name}
		return client.IgnoreNotFound(r.client.Get(ctx, key, object, client.UnsafeDisableDeepCopy))
	}
	candidates := make([]plan.Candidate, len(clusters.Items))
	for i := range clusters.Items {
		cluster, controlPlane, kubeconfig := &clusters.Items[i], &infrav1.AzureManagedControlPlane{}, &corev1.Secret{}
		if err := errors.Join(
			find(cluster.Spec.ControlPlaneRef.Name, controlPlane), find(secret.Name(cluster.Name, secret.Kubeconfig), kubeconfig),
		); err != nil {
			return plan.Admission{}, err
		}
		candidates[i] = plan.Candidate{Cluster: cluster, Kubeconfig: kubeconfig.Data[secret.KubeconfigDataName]}
		if controlPlane.Name != "" {
			candidates[i].ControlPlane = controlPlane
		}
	}
	return plan.Admit(set, sets.Items, candidates), nil
}

// recordJoined stores the names of the clusters that have joined. It keeps the finalizer until a deleted set has no member left.
func (r *reconciler) recordJoined(ctx context.Context, set *setv1.ClusterSet, joined []string) error {
	before := set.DeepCopy()
	delete(set.Annotations, setv1.JoinedAnnotation)
	if len(joined) > 0 {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, setv1.JoinedAnnotation, strings.Join(joined, ","))
	}
	if set.DeletionTimestamp.IsZero() {
		controllerutil.AddFinalizer(set, setv1.Finalizer)
	} else if len(joined) == 0 {
		controllerutil.RemoveFinalizer(set, setv1.Finalizer)
	}
	if equality.Semantic.DeepEqual(before, set) {
		return nil
	}
	return r.client.Patch(ctx, set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (r *reconciler) writeStatus(ctx context.Context, set *setv1.ClusterSet, statuses []setv1.MemberStatus, selectorErr error) error {
	before := set.DeepCopy()
	byName := func(a, b setv1.MemberStatus) int { return cmp.Compare(a.Name, b.Name) }
	set.Status.Members = slices.SortedFunc(slices.Values(statuses), byName)
	ready := 0
	for _, member := range statuses {
		if member.State == setv1.MemberReady {
			ready++
		}
	}
	condition := metav1.Condition{
		Type: setv1.ReadyCondition, Status: metav1.ConditionFalse, ObservedGeneration: set.Generation,
		Reason: "MembersNotReady", Message: fmt.Sprintf("%d of %d members are ready", ready, len(statuses)),
	}
	switch {
	case selectorErr != nil:
		condition.Reason = "InvalidSelector"
		condition.Message = fmt.Sprintf("%.400s. The members stay until it is corrected", selectorErr.Error())
	case len(statuses) == 0:
		condition.Reason, condition.Message = "NoMembers", "spec.clusterSelector matches no Cluster of this namespace"
	case ready == len(statuses):
		condition.Status, condition.Reason = metav1.ConditionTrue, "MembersReady"
	}
	meta.SetStatusCondition(&set.Status.Conditions, condition)
	if equality.Semantic.DeepEqual(before.Status, set.Status) {
		return nil
	}
	return r.client.Status().Patch(ctx, set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
