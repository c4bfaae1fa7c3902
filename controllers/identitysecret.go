package controllers

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
)

// identitySecretFinalizer keeps an identity's Secret for the clusters that are deleted together with it.
const identitySecretFinalizer = "aks.infrastructure.cluster.x-k8s.io/identity-in-use"

// identitySecretReconciler looks after the Secrets of identities that are in use.
type identitySecretReconciler struct{ *shared }

func (r *identitySecretReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	if !r.reader.covers(request.Namespace) {
		return ctrl.Result{}, nil
	}
	secret, err := find[corev1.Secret](ctx, r.reader, request.Namespace, request.Name)
	if err != nil || secret == nil {
		return ctrl.Result{}, err
	}
	users, err := r.identitiesInUse(ctx, request.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}

	if len(users) > 0 && !deleting(secret) {
		return r.quietly(patchIfChanged(ctx, r.client, secret, func() { retainSecret(secret, users) }))
	}
	if len(users) > 0 {
		// Deleting a Secret to create it anew is a common way to rotate it, so it is held only for a moment:
		// long enough to see whether its clusters are being deleted too.
		needed, err := r.neededForDeletion(ctx, users)
		if needed || err != nil || r.clock.Since(secret.DeletionTimestamp.Time) < r.Azure.Poll {
			return ctrl.Result{RequeueAfter: r.Azure.Poll}, err
		}
	}
	return r.quietly(patchIfChanged(ctx, r.client, secret, func() { controllerutil.RemoveFinalizer(secret, identitySecretFinalizer) }))
}

func retainSecret(secret *corev1.Secret, users []*infrav1.AzureClusterIdentity) {
	controllerutil.AddFinalizer(secret, identitySecretFinalizer)
	_, labelled := secret.Labels[clusterctlv1.ClusterctlMoveLabel]
	// clusterctl deletes what it moves, so a Secret that another namespace depends on is left unlabelled.
	if !labelled && !slices.ContainsFunc(users, func(user *infrav1.AzureClusterIdentity) bool { return user.Namespace != secret.Namespace }) {
		secret.Labels = withEntry(secret.Labels, clusterctlv1.ClusterctlMoveLabel, "true")
	}
}

func (r *identitySecretReconciler) identitiesInUse(ctx context.Context, secret client.ObjectKey) ([]*infrav1.AzureClusterIdentity, error) {
	var identities infrav1.AzureClusterIdentityList
	if err := r.client.List(ctx, &identities, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var users []*infrav1.AzureClusterIdentity
	for i := range identities.Items {
		identity := &identities.Items[i]
		if key, ok := credentials.SecretKey(identity); ok && key == secret && slices.ContainsFunc(identity.Finalizers, isControlPlaneFinalizer) {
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
func (r *identitySecretReconciler) neededForDeletion(ctx context.Context, users []*infrav1.AzureClusterIdentity) (bool, error) {
	var controlPlanes infrav1.AzureManagedControlPlaneList
	if err := r.client.List(ctx, &controlPlanes, client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	for i := range controlPlanes.Items {
		controlPlane := &controlPlanes.Items[i]
		uses := func(user *infrav1.AzureClusterIdentity) bool {
			return client.ObjectKeyFromObject(user) == credentials.IdentityKey(controlPlane)
		}
		user := slices.IndexFunc(users, uses)
		// A Secret that Entra ID refuses must be free to be replaced, or the deletion could never go on.
		if user < 0 || findCondition(controlPlane.Status.Conditions, infrav1.SyncedCondition).Reason == infrav1.AuthenticationFailedReason {
			continue
		}
		cluster, err := find[clusterv1.Cluster](ctx, r.client, controlPlane.Namespace, clusterName(controlPlane))
		if err != nil || deleting(users[user]) || deleting(controlPlane) || cluster != nil && deleting(cluster) {
			return err == nil, err
		}
	}
	return false, nil
}
