package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "sigs.k8s.io/cluster-api/util/yaml"

	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

const productionClusters = 20

// productionSubscription comes after those of the fleet and of the large clusters.
func (b *bench) productionSubscription() int { return b.subscriptions() + 1 }

// createProduction brings up clusters of the production flavor in a subscription of their own, for the idle hour to count.
func (b *bench) createProduction(ctx context.Context) error {
	subscription := b.productionSubscription()
	if err := b.sandbox.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace(subscription)}}); err != nil {
		return err
	}
	for i := range productionClusters {
		c := b.tracker.add(&cluster{name: fmt.Sprintf("production-%02d", i), subscription: subscription, nodes: make([]int, 2)})
		yaml, err := b.sandbox.Clusterctl(ctx, "generate", "cluster", c.name, "--flavor", "production", "--target-namespace", namespace(subscription)).
			With(sandbox.Variables{"AZURE_SUBSCRIPTION_ID": subscriptionID(subscription)}).Output()
		if err != nil {
			return err
		}
		objects, err := utilyaml.ToUnstructured([]byte(yaml))
		if err != nil {
			return err
		}
		for _, object := range objects {
			if err := persist(ctx, func() error { return b.sandbox.Client.Create(ctx, &object) }); err != nil {
				return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
			}
		}
		b.production = append(b.production, c)
	}
	return b.awaitRest(ctx, b.production...)
}
