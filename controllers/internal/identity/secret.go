package identity

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// secretFinalizer keeps an identity's Secret for the clusters that are deleted together with it.
const secretFinalizer = "aks.infrastructure.cluster.x-k8s.io/identity-in-use"

// SecretReconciler reconciles the Secrets of identities that are in use.
type SecretReconciler struct{ *reconciler.Env }

// Setup adds the controller and its watches to a manager.
func (r *SecretReconciler) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		Named("identitysecret").
		WithOptions(r.ControllerOptions(1)).
		Watches(&infrav1.AzureClusterIdentity{}, reconciler.Enqueue(secretOfIdentity)).
		WatchesMetadata(kube.MetadataOf(kube.SecretKind), reconciler.Enqueue(r.secretIfRelevant)).
		Complete(r)
}

func secretOfIdentity(_ context.Context, object client.Object) ([]client.ObjectKey, error) {
	key, _ := credentials.SecretKey(object.(*infrav1.AzureClusterIdentity))
	return []client.ObjectKey{key}, nil
}

// secretIfRelevant drops the events on a Secret that no identity names and that has no finalizer of ours.
func (r *SecretReconciler) secretIfRelevant(ctx context.Context, secret client.Object) ([]client.ObjectKey, error) {
	identities, err := r.IdentitiesUsing(ctx, secret)
	if len(identities) == 0 && !controllerutil.ContainsFinalizer(secret, secretFinalizer) {
		return nil, err
	}
	return []client.ObjectKey{client.ObjectKeyFromObject(secret)}, err
}

// Reconcile implements reconcile.Reconciler.
func (r *SecretReconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	if !r.Reader.Covers(key.Namespace) {
		return ctrl.Result{}, nil
	}
	secret, err := kube.Find[corev1.Secret](ctx, r.Reader, key.Namespace, key.Name)
	if err != nil || secret == nil {
		return ctrl.Result{}, err
	}
	users, err := r.identitiesInUse(ctx, key.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}

	if len(users) > 0 && !kube.Deleting(secret) {
		return r.RetryQuietly(kube.PatchIfChanged(ctx, r.Client, secret, func() { retainSecret(secret, users) }))
	}
	if len(users) > 0 {
		// Deleting a Secret and creating it again is a common way to rotate it. So it is held only for a moment,
		// which is long enough to see whether its clusters are being deleted too.
		needed, err := r.neededForDeletion(ctx, users)
		if needed || err != nil || r.Clock.Since(secret.DeletionTimestamp.Time) < r.Timings.KeepDeletedSecret {
			return ctrl.Result{RequeueAfter: r.Timings.KeepDeletedSecret}, err
		}
	}
	return r.RetryQuietly(kube.PatchIfChanged(ctx, r.Client, secret, func() { controllerutil.RemoveFinalizer(secret, secretFinalizer) }))
}

func retainSecret(secret *corev1.Secret, users []*infrav1.AzureClusterIdentity) {
	controllerutil.AddFinalizer(secret, secretFinalizer)
	// clusterctl deletes what it moves, so a Secret that another namespace depends on gets no label.
	usedElsewhere := slices.ContainsFunc(users, func(user *infrav1.AzureClusterIdentity) bool { return user.Namespace != secret.Namespace })
	if !usedElsewhere && !metav1.HasLabel(secret.ObjectMeta, clusterctlv1.ClusterctlMoveLabel) {
		kube.SetLabel(secret, clusterctlv1.ClusterctlMoveLabel, "true")
	}
}

// identitiesInUse lists the identities that name a Secret, and on which a control plane has its finalizer.
func (r *SecretReconciler) identitiesInUse(ctx context.Context, secret client.ObjectKey) ([]*infrav1.AzureClusterIdentity, error) {
	var identities infrav1.AzureClusterIdentityList
	if err := r.Client.List(ctx, &identities, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var users []*infrav1.AzureClusterIdentity
	for _, identity := range kube.Pointers(identities.Items) {
		key, hasSecret := credentials.SecretKey(identity)
		if hasSecret && key == secret && slices.ContainsFunc(identity.Finalizers, isControlPlaneFinalizer) {
			users = append(users, identity)
		}
	}
	return users, nil
}

func isControlPlaneFinalizer(finalizer string) bool {
	return strings.HasPrefix(finalizer, infrav1.ControlPlaneFinalizer+"/")
}

// neededForDeletion reports whether a cluster that signs in with one of the identities is being deleted, and can still use it.
// An identity that is being deleted counts too: that is no rotation, and its clusters are bound to follow.
func (r *SecretReconciler) neededForDeletion(ctx context.Context, identities []*infrav1.AzureClusterIdentity) (bool, error) {
	controlPlanes, err := kube.ControlPlanes(ctx, r.Client)
	if err != nil {
		return false, err
	}
	keys := kube.Keys(identities)
	for _, controlPlane := range controlPlanes {
		used := slices.Index(keys, credentials.IdentityKey(controlPlane))
		// A Secret that Entra ID refuses must be free to be replaced, or the deletion could never go on.
		refused := kube.FindCondition(controlPlane.Status.Conditions, infrav1.SyncedCondition).Reason == infrav1.AuthenticationFailedReason
		if used < 0 || refused {
			continue
		}
		cluster, err := kube.ClusterOf(ctx, r.Client, controlPlane)
		if err != nil {
			return false, err
		}
		if kube.Deleting(identities[used]) || kube.Deleting(controlPlane) || cluster != nil && kube.Deleting(cluster) {
			return true, nil
		}
	}
	return false, nil
}
