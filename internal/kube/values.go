package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/azure/asopatch"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

// Values returns the way by which services read the Secrets and ConfigMaps that a spec names. It lasts as long as ctx.
func Values(ctx context.Context, reader client.Reader, namespace string) asopatch.Values {
	return values{func(name string, into client.Object) error {
		return reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
	}}
}

// Values is like the function of that name, but marks a failed read as one that is worth trying again.
// The services would otherwise take it for a mistake in the spec.
func (r *Reader) Values(ctx context.Context, namespace string) asopatch.Values {
	return values{func(name string, into client.Object) error {
		err := r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("%w: %v", services.ErrUnreadable, err.Error())
		}
		return err
	}}
}

type values struct {
	get func(name string, into client.Object) error
}

func (v values) Secret(name, key string) (string, error) {
	var secret corev1.Secret
	if err := v.get(name, &secret); err != nil {
		return "", err
	}
	return valueOf(secret.Data, SecretKind, name, key)
}

func (v values) ConfigMap(name, key string) (string, error) {
	var configMap corev1.ConfigMap
	if err := v.get(name, &configMap); err != nil {
		return "", err
	}
	return valueOf(configMap.Data, ConfigMapKind, name, key)
}

func valueOf[T string | []byte](data map[string]T, kind, name, key string) (string, error) {
	value, ok := data[key]
	if !ok {
		return "", fmt.Errorf("the %s %q has no key %q: add it, or name another", kind, name, key)
	}
	return string(value), nil
}
