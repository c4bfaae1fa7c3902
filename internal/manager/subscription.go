package manager

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// subscriptionConfigMap stores each shard's default subscription under the name of the shard's lease. It lacks
	// clusterctl's labels, so an upgrade leaves it alone.
	subscriptionConfigMap = "capaks-default-subscription"
	podNamespaceFile      = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// defaultSubscription returns the subscription that the manager was given, and stores it. If it was given none, it returns the
// stored one. That is needed because `clusterctl upgrade apply` recreates the manager's Secret, which is then blank unless the
// user sets the variable again.
func (s *settings) defaultSubscription(ctx context.Context, reader client.Reader, writer client.Writer) (string, error) {
	given, shard := s.controllers.DefaultSubscription, s.leaseName()
	namespace, err := s.ownNamespace()
	if namespace == "" {
		return given, err
	}
	key := client.ObjectKey{Namespace: namespace, Name: subscriptionConfigMap}
	stored := &corev1.ConfigMap{}
	if err := reader.Get(ctx, key, stored); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading the default subscription from ConfigMap %s: %w", key, err)
	}
	last := stored.Data[shard]
	switch given {
	case last:
		// The ConfigMap is up to date.
	case "":
		klog.InfoS("AZURE_SUBSCRIPTION_ID is empty, so the default subscription stays as it was", "subscription", last, "configMap", key)
		return last, nil
	default:
		update := corev1ac.ConfigMap(key.Name, key.Namespace).WithData(map[string]string{shard: given})
		if err := writer.Apply(ctx, update, client.FieldOwner(shard), client.ForceOwnership); err != nil {
			return "", fmt.Errorf("keeping the default subscription in ConfigMap %s: %w", key, err)
		}
	}
	return given, nil
}

// ownNamespace returns the namespace of the manager's lease. Outside a pod it returns "", unless a flag names the namespace.
func (s *settings) ownNamespace() (string, error) {
	if s.leaderNamespace != "" {
		return s.leaderNamespace, nil
	}
	name, err := os.ReadFile(podNamespaceFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(name), err
}
