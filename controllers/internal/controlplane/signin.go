package controlplane

import (
	"context"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/overrides"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

func (s *scope) awaitClusterAndSignIn(ctx context.Context) (signedIn, error) {
	s.controlPlane.Status.ExternalManagedControlPlane = new(true)
	if s.cluster == nil || kube.ControlPlaneNamedBy(s.cluster) != s.controlPlane.Name {
		return signedIn{}, s.AwaitOwner(ctx, "No Cluster names this object in spec.controlPlaneRef yet")
	}
	return s.signIn(ctx)
}

// signIn opens a session, which the caller must close.
func (s *scope) signIn(ctx context.Context) (signedIn, error) {
	target, err := s.CheckedTarget(ctx, s.cluster, s.controlPlane)
	if err != nil {
		return signedIn{}, err
	}
	session, err := s.SignIn(ctx, scheduler.ControlPlane, target, s.owners())
	// CAPZ reports this one cause under a condition of its own.
	if azure.IsStalledFor(err, infrav1.NamespaceNotAllowedByIdentityReason) {
		return signedIn{}, s.Report(infrav1.NetworkInfrastructureReadyCondition, err)
	}
	s.RemoveCondition(infrav1.NetworkInfrastructureReadyCondition)
	if err != nil {
		return signedIn{}, err
	}
	session.Azure.ARM = session.Azure.ARM.Concealing(func() []string { return s.poolSecrets(ctx, target) })
	return signedIn{s, session}, nil
}

// poolSecrets lists the values that the pools take from Secrets. A request for the cluster can carry them, and Azure may quote it.
func (s *scope) poolSecrets(ctx context.Context, target services.Cluster) []string {
	pools, _ := s.pools(ctx) // The cache does not fail once it has synced.
	var values []string
	for _, pool := range pools {
		values = append(values, overrides.SecretValues(target.Values, pool.Spec.SecretRefs())...)
	}
	return values
}
