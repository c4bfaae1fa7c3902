package kubeconfig

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	capisecret "sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/clustertoken"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// This file keeps a ServiceAccount token in the kubeconfig of a cluster without local accounts. Observe and holds do not
// stop that: they are about Azure, and both promise a kubeconfig that works.

// soonestRenewal keeps a wrong clock from causing a loop of renewals.
const soonestRenewal = time.Minute

// renewableToken is a token that the cluster takes. The zero value means that there is none.
type renewableToken struct {
	clustertoken.Token
	renewAt time.Time
}

// publishToken writes the kubeconfig with a valid token. The Secret stays Usable while a renewal fails, until the old token expires.
// The configs must come from Azure and never from a Secret, since the server that they name is sent the identity's Entra token.
func (p Publisher) publishToken(ctx context.Context, credential *credentials.Credential, configs managedclusters.Kubeconfigs) (State, error) {
	endpoint, err := clustertoken.EndpointIn(configs.User)
	if err != nil {
		return Unchecked, fmt.Errorf("reading the user kubeconfig from Azure: %w", err)
	}
	stored, err := p.stored(ctx)
	if err != nil {
		return Unusable, err
	}
	if stored != nil && !p.isOurs(stored, clusterValues{ca: configs.CA}) {
		return Unusable, p.leaveAlone(ctx, stored)
	}

	token, renewalErr := p.renewIfDue(ctx, credential, endpoint, validToken(stored, endpoint, p.Request.Clock.Now()))
	if token.Value == "" {
		return Unusable, errors.Join(p.Request.Report(infrav1.AvailableCondition, renewalErr), p.removeEntraToken(ctx, configs.CA))
	}
	kubeconfig, err := clustertoken.WithToken(configs.User, token.Value)
	if err == nil {
		err = p.writeSecret(ctx, p.kubeconfigName(), configs.CA, func(secret *corev1.Secret) {
			secret.Data[capisecret.KubeconfigDataName] = kubeconfig
			kube.SetAnnotation(secret, infrav1.TokenDigestAnnotation, tokenDigest(endpoint, token.Token))
			if renewalErr == nil {
				kube.SetAnnotation(secret, infrav1.RenewAtAnnotation, token.renewAt.UTC().Format(time.RFC3339))
			}
		})
	}
	if err != nil {
		return Unusable, errors.Join(renewalErr, err)
	}
	return Usable, renewalErr
}

// validToken returns the token in a Secret, which may be nil, if it has not expired and is for this cluster.
func validToken(stored *corev1.Secret, endpoint clustertoken.Endpoint, now time.Time) renewableToken {
	if stored == nil {
		return renewableToken{}
	}
	token := clustertoken.TokenIn(stored.Data[capisecret.KubeconfigDataName])
	if !token.Expires.After(now) || stored.Annotations[infrav1.TokenDigestAnnotation] != tokenDigest(endpoint, token) {
		return renewableToken{}
	}
	renewAt, _ := time.Parse(time.RFC3339, stored.Annotations[infrav1.RenewAtAnnotation]) // A time that cannot be read is due.
	return renewableToken{token, renewAt}
}

// renewIfDue keeps the current token until it is due, so that neither a reconcile nor a restart rewrites the Secret.
// If the cluster issues no new token, it returns the current one with the error.
func (p Publisher) renewIfDue(ctx context.Context, credential *credentials.Credential, endpoint clustertoken.Endpoint, current renewableToken) (renewableToken, error) {
	now, key := p.Request.Clock.Now(), client.ObjectKeyFromObject(p.ControlPlane)
	if current.renewAt.After(now) && current.renewAt.Before(current.Expires) {
		p.Tokens.broker.Forget(key)
		p.Request.RequeueBy(current.renewAt)
		return current, nil
	}
	retryRequest := lifecycle.OwnersOf(p.ControlPlane, nil, p.Cluster).Retry()
	issued, retryAt, err := p.Tokens.broker.Token(ctx, key, clustertoken.Request{
		Endpoint: endpoint, Credential: credential, Revision: fmt.Sprint(p.ControlPlane.UID, credential.Key, retryRequest),
	})
	if err != nil {
		p.Request.RequeueBy(retryAt)
		return current, explainTokenError(err, credential.Name, endpoint, retryAt.Sub(now))
	}
	// Half of the token's life is left for trying again.
	lifetime := min(issued.Expires.Sub(now), clustertoken.Lifetime)
	renewAt := now.Add(max(lifetime/2, soonestRenewal)).Truncate(time.Second)
	p.Request.RequeueBy(renewAt)
	return renewableToken{issued, renewAt}, nil
}

// tokenDigest ties a token to its cluster's certificate authority. A new authority, after a rotation or for a new cluster, voids the token.
func tokenDigest(endpoint clustertoken.Endpoint, token clustertoken.Token) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(endpoint.CA+token.Value)))[:32]
}

// explainTokenError gives the remedy for a cluster that has issued no token to the named identity.
func explainTokenError(err error, identityName string, endpoint clustertoken.Endpoint, retryAfter time.Duration) error {
	if errors.Is(err, clustertoken.ErrPending) {
		return &scheduler.DeferredError{After: retryAfter}
	}
	failure, ok := errors.AsType[*clustertoken.Failure](err)
	if !ok {
		return &azure.DelayedError{Err: err, After: retryAfter}
	}
	const prefix = "The kubeconfig gets no new token, since "
	switch failure.Cause {
	case clustertoken.Unauthenticated:
		return azure.Stalled(infrav1.ClusterAccessDeniedReason,
			prefix+"the cluster does not accept the sign-in of the AzureClusterIdentity %s. "+
				"Set spec.identityRef to an identity of the Entra tenant that the cluster trusts", identityName)
	case clustertoken.Forbidden:
		return azure.Stalled(infrav1.ClusterAccessDeniedReason,
			prefix+"the cluster refused the AzureClusterIdentity %s (%s). Make the identity an administrator of the cluster: "+
				"with aadProfile.enableAzureRBAC, give it the role Azure Kubernetes Service RBAC Cluster Admin; "+
				"without, add it to a group in aadProfile.adminGroupObjectIDs, which counts once its Entra token is renewed. "+
				"If an admission policy refused, have it admit the ServiceAccount and the ClusterRoleBinding %s",
			identityName, failure.Detail, clustertoken.Name)
	case clustertoken.NameTaken:
		return azure.Stalled(infrav1.NameTakenReason,
			prefix+"the %s in the cluster is not as the provider makes it, and is left as it is. "+
				"Delete it there, and the provider makes its own", failure.Detail)
	default:
		return azure.Stalled(infrav1.ClusterUnreachableReason,
			prefix+"the manager cannot reach %s (%s). Give the management cluster DNS and a route to it and, "+
				"if apiServerAccessProfile.authorizedIPRanges is set, add the management cluster's outbound address", endpoint.URL, failure.Detail)
	}
}

// removeEntraToken takes the identity's own token out of the kubeconfig. Earlier releases and CAPZ published that token.
func (p Publisher) removeEntraToken(ctx context.Context, ca []byte) error {
	stored, err := p.stored(ctx)
	if err != nil || stored == nil {
		return err
	}
	published := stored.Data[capisecret.KubeconfigDataName]
	if len(published) == 0 || !p.isOurs(stored, clusterValues{ca: ca}) {
		return nil
	}
	cleaned, err := clustertoken.WithoutEntraTokens(published)
	if err != nil {
		return err
	}
	return kube.PatchIfChanged(ctx, p.Request.Client, stored, func() { stored.Data[capisecret.KubeconfigDataName] = cleaned })
}
