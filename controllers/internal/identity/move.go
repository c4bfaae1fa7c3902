package identity

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// WarnBeforeMove records a warning for each part of a control plane's identity that clusterctl move would leave behind,
// or would take away from other clusters. It is called as a pause begins, which is the first thing that a move does.
func WarnBeforeMove(ctx context.Context, request *reconciler.Request, controlPlane *infrav1.AzureManagedControlPlane) error {
	key := credentials.IdentityKey(controlPlane)
	identity, err := kube.Find[infrav1.AzureClusterIdentity](ctx, request.Reader, key.Namespace, key.Name)
	if err != nil || identity == nil {
		return err
	}
	warnLeftBehind := func(what string) {
		request.Event(corev1.EventTypeWarning, "NotMovedWithCluster", "Pause",
			"If this cluster is being moved: clusterctl looks only in its namespace, so copy "+what+" to the target yourself, without finalizers")
	}
	if key.Namespace != controlPlane.Namespace {
		warnLeftBehind("the AzureClusterIdentity " + key.String() + " and any Secret of its")
		return nil
	}
	if secret, ok := credentials.SecretKey(identity); ok && secret.Namespace != controlPlane.Namespace {
		warnLeftBehind("the identity's Secret " + secret.String())
	}

	users, err := request.ControlPlanesUsing(ctx, identity)
	for _, user := range users {
		if user.Namespace != key.Namespace {
			request.Event(corev1.EventTypeWarning, "IdentitySharedWithOthers", "Pause", fmt.Sprintf(
				"If this cluster is being moved: clusterctl takes the AzureClusterIdentity %s and its Secret away from %s too, "+
					"so create them here again afterwards", key, user))
			break
		}
	}
	return err
}
