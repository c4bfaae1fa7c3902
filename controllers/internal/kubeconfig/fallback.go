package kubeconfig

import (
	"context"
	"errors"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// This file is for a reconcile that leaves the kubeconfig Unchecked. A token needs only Entra ID and the cluster,
// so trouble with ARM must not let it expire. Whatever else happens, an Entra token is taken out of the Secret.

// RemoveEntraToken is for a reconcile that cannot or must not renew the token.
func (p Publisher) RemoveEntraToken(ctx context.Context) error {
	return p.removeEntraToken(ctx, nil)
}

// RenewFromMemory renews the token at the address that Azure last gave for the cluster.
func (p Publisher) RenewFromMemory(ctx context.Context, credential *credentials.Credential) error {
	configs, ok := p.Tokens.recall(p.ControlPlane)
	if !ok {
		return p.RemoveEntraToken(ctx)
	}
	return p.renew(ctx, credential, configs)
}

// RenewInFormerSubscription finds the cluster where it was before the manager's default subscription changed.
// That change takes a restart, so no address is remembered.
func (p Publisher) RenewInFormerSubscription(ctx context.Context, subscription string) error {
	stored, err := p.stored(ctx)
	if err != nil || stored == nil || stored.Annotations[infrav1.RenewAtAnnotation] == "" {
		return errors.Join(err, p.RemoveEntraToken(ctx))
	}
	target := p.Request.Target(ctx, p.Cluster, p.ControlPlane)
	target.DefaultSubscription = subscription
	session, err := p.Request.SignIn(ctx, scheduler.ControlPlane, target, lifecycle.OwnersOf(p.ControlPlane, nil, p.Cluster))
	if err != nil {
		return errors.Join(err, p.RemoveEntraToken(ctx))
	}
	defer session.Close()
	configs, err := tokenConfigsOfClaimed(ctx, session)
	if configs == nil {
		return errors.Join(err, p.RemoveEntraToken(ctx))
	}
	return p.renew(ctx, session.Credential, *configs)
}

// tokenConfigsOfClaimed returns the kubeconfigs of a running cluster that has no local accounts, or nil.
// The cluster must carry our claim, since its subscription comes from an annotation, which a user can write.
func tokenConfigsOfClaimed(ctx context.Context, session *reconciler.Session) (*managedclusters.Kubeconfigs, error) {
	observed, err := managedclusters.Get(ctx, session.Azure, session.Target, azure.Watched)
	if err != nil || observed.Resource == nil {
		return nil, err
	}
	if observed.Stopped() || services.Tag(observed.Resource.Tags, services.ClaimTag) != session.Target.Claim() {
		return nil, nil
	}
	configs, err := managedclusters.Credentials(ctx, session.Azure, session.Target, observed, managedclusters.Needed)
	if err != nil || configs.Admin != nil {
		return nil, err
	}
	return &configs, nil
}

func (p Publisher) renew(ctx context.Context, credential *credentials.Credential, configs managedclusters.Kubeconfigs) error {
	state, err := p.publishToken(ctx, credential, configs)
	if state == Unchecked {
		return errors.Join(err, p.RemoveEntraToken(ctx))
	}
	return err
}
