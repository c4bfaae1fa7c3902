package controlplane

import (
	"context"
	"errors"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/kubeconfig"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
)

// This file decides what becomes of the kubeconfig's token when a reconcile does not get as far as the kubeconfig.

func (s *scope) publisher() kubeconfig.Publisher {
	return kubeconfig.Publisher{Request: s.Request, Tokens: s.controller.Tokens, Cluster: s.cluster, ControlPlane: s.controlPlane}
}

// keepToken is for a reconcile that has signed in, has got as far as done, and has ended in the error cause, which may be nil.
func (s signedIn) keepToken(ctx context.Context, done progress, cause error) error {
	if done.kubeconfig != kubeconfig.Unchecked {
		return nil
	}
	// After any stall, the cluster may no longer be ours, or the identity no longer ours to use.
	unusable := done.cluster.Absent || done.cluster.Resource != nil && s.unusable(done.cluster) != nil
	if azure.IsStalled(cause) || unusable {
		s.controller.Tokens.Forget(s.controlPlane)
	} else if cause != nil {
		return s.publisher().RenewFromMemory(ctx, s.session.Credential)
	}
	return s.publisher().RemoveEntraToken(ctx)
}

// keepTokenSignedOut is for a reconcile that could not sign in, for the given cause.
func (s *scope) keepTokenSignedOut(ctx context.Context, cause error) error {
	if s.cluster == nil {
		return nil
	}
	if changed, ok := errors.AsType[*reconciler.SubscriptionChangedError](cause); ok {
		return s.publisher().RenewInFormerSubscription(ctx, changed.Former)
	}
	if azure.IsStalled(cause) {
		s.controller.Tokens.Forget(s.controlPlane)
	}
	return s.publisher().RemoveEntraToken(ctx)
}
