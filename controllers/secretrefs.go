package controllers

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services/overrides"
)

// secretRefIndex finds the control planes and pools whose spec names a Secret.
const secretRefIndex = "secretRef"

func secretNames(object client.Object) []string {
	var refs []infrav1.SecretKeyReference
	switch object := object.(type) {
	case *infrav1.AzureManagedControlPlane:
		refs = object.Spec.SecretRefs()
	case *infrav1.AzureManagedMachinePool:
		refs = object.Spec.SecretRefs()
	}
	var names []string
	for _, ref := range refs {
		names = append(names, ref.Name)
	}
	return names
}

func (s *shared) controlPlanesReferringTo(ctx context.Context, secret client.Object) ([]client.ObjectKey, error) {
	keys, err := s.controlPlanes(ctx, client.InNamespace(secret.GetNamespace()), client.MatchingFields{secretRefIndex: secret.GetName()})
	// A cluster that has yet to be created needs its pools' Secrets too.
	pools, poolsErr := s.referringPools(ctx, secret)
	for i := range pools {
		waiting, findErr := s.unsyncedControlPlane(ctx, &pools[i])
		keys, err = append(keys, waiting...), errors.Join(err, findErr)
	}
	return keys, errors.Join(err, poolsErr)
}

func (s *shared) poolsReferringTo(ctx context.Context, secret client.Object) ([]client.ObjectKey, error) {
	pools, err := s.referringPools(ctx, secret)
	var keys []client.ObjectKey
	for i := range pools {
		keys = append(keys, client.ObjectKeyFromObject(&pools[i]))
	}
	return keys, err
}

func (s *shared) referringPools(ctx context.Context, secret client.Object) ([]infrav1.AzureManagedMachinePool, error) {
	var pools infrav1.AzureManagedMachinePoolList
	err := s.client.List(ctx, &pools, client.InNamespace(secret.GetNamespace()), client.MatchingFields{secretRefIndex: secret.GetName()}, client.UnsafeDisableDeepCopy)
	return pools.Items, err
}

// labelSecretsForMove has clusterctl move take along the Secrets that the spec names. They get no owner, with which
// they would also be deleted. One that is missing is reported by whatever needs its value.
func (p *pass) labelSecretsForMove(ctx context.Context) error {
	for _, name := range secretNames(p.object) {
		secret, err := find[corev1.Secret](ctx, p.reader, p.object.GetNamespace(), name)
		if err != nil {
			return err
		}
		if secret == nil || deleting(secret) {
			continue
		}
		if _, labelled := secret.Labels[clusterctlv1.ClusterctlMoveLabel]; labelled {
			continue
		}
		if err := patchIfChanged(ctx, p.client, secret, func() { secret.Labels = withEntry(secret.Labels, clusterctlv1.ClusterctlMoveLabel, "true") }); err != nil {
			return err
		}
	}
	return nil
}

// poolSecrets lists the pools' values from Secrets. A request for the cluster can carry them, and Azure may quote it.
func (p *controlPlanePass) poolSecrets(ctx context.Context) []string {
	pools, _ := poolsOf(ctx, p.client, p.cluster.Namespace, p.cluster.Name) // The cache does not fail once it has synced.
	var values []string
	for i := range pools {
		values = append(values, overrides.SecretValues(p.target.Values, pools[i].Spec.SecretRefs())...)
	}
	return values
}
