package hub

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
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

// reconciler decides which clusters and registries are in each ClusterSet. It never waits for any of them, so one worker is enough.
type reconciler struct {
	client client.Client
	// secrets watches the Secrets of registries.
	secrets rest.Interface
	options Options
	log     logr.Logger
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
	// A member or a registry is recorded before anything is written to it, and stays recorded until it is clean.
	running := r.run(ctx, set)
	if err := r.writeMetadata(ctx, set, admission, running.restoreRecords); err != nil {
		return 0, err
	}
	members, registries := running.members.Update(set.Spec, admission), r.updateRegistries(running, set)
	admission.Joined = slices.DeleteFunc(admission.Joined, func(name string) bool { return slices.Contains(members.Left, name) })
	record := func(set *setv1.ClusterSet) { recordRegistries(set, registries.Record) }
	if err := r.writeMetadata(ctx, set, admission, record); err != nil || isReleased(set) {
		return 0, err
	}
	return members.Recheck, r.writeStatus(ctx, set, members.Members, registries.Registries, admission.SelectorError)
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

// writeMetadata stores which clusters have joined, and what change does to the set. It keeps the finalizer until a
// deleted set has no member or registry left.
func (r *reconciler) writeMetadata(
	ctx context.Context, set *setv1.ClusterSet, admission plan.Admission, change func(*setv1.ClusterSet),
) error {
	before := set.DeepCopy()
	change(set)
	for annotation, names := range map[string][]string{setv1.JoinedAnnotation: admission.Joined, setv1.OverlaysAnnotation: admission.Overlays} {
		delete(set.Annotations, annotation)
		if len(names) > 0 {
			metav1.SetMetaDataAnnotation(&set.ObjectMeta, annotation, strings.Join(names, ","))
		}
	}
	if set.DeletionTimestamp.IsZero() {
		controllerutil.AddFinalizer(set, setv1.Finalizer)
	} else if len(admission.Joined) == 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(set.Annotations)), isRegistryRecord) {
		controllerutil.RemoveFinalizer(set, setv1.Finalizer)
	}
	if equality.Semantic.DeepEqual(before, set) {
		return nil
	}
	return r.client.Patch(ctx, set, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
