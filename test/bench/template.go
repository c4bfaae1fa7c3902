package main

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	utilyaml "sigs.k8s.io/cluster-api/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

const (
	perSubscription = 100
	pageSize        = 50
	// tag is on every cluster and pool. It is what edits and drifts change.
	tag = "bench"

	placeholderName, placeholderNamespace, placeholderNodes = "placeholder-cluster", "placeholder-namespace", "987654"
)

// Each subscription has a namespace, with an identity in it.
func namespace(subscription int) string { return fmt.Sprintf("subscription-%02d", subscription) }

func subscriptionID(subscription int) string {
	return fmt.Sprintf("be4c0000-0000-4000-8000-%012d", subscription)
}

func (c *cluster) id() string {
	return fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.ContainerService/managedClusters/%[2]s", subscriptionID(c.subscription), c.name)
}

func (c *cluster) meta(suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace(c.subscription), Name: c.name + suffix}
}

// template makes clusters from the default flavor, which clusterctl renders once. It adds a tag and a service endpoint,
// for edits and drifts to change. It holds the objects as JSON.
type template struct {
	client                                  client.Client
	identity, cluster, systemPool, userPool []string
}

func newTemplate(ctx context.Context, s *sandbox.Sandbox) (*template, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	public, err := ssh.NewPublicKey(&key.PublicKey)
	if err != nil {
		return nil, err
	}
	yaml, err := s.Clusterctl(ctx, "generate", "cluster", placeholderName, "--target-namespace", placeholderNamespace).With(sandbox.Variables{
		"WORKER_MACHINE_COUNT": placeholderNodes, "AZURE_SSH_PUBLIC_KEY_B64": base64.StdEncoding.EncodeToString(ssh.MarshalAuthorizedKey(public)),
	}).Output()
	if err != nil {
		return nil, err
	}
	objects, err := utilyaml.ToUnstructured([]byte(yaml))
	if err != nil {
		return nil, err
	}
	t := &template{client: s.Client}
	for _, object := range objects {
		if kind := object.GetKind(); kind == infrav1.AzureManagedControlPlaneKind || kind == infrav1.AzureManagedMachinePoolKind {
			if err := unstructured.SetNestedField(object.Object, "declared", "spec", "additionalTags", tag); err != nil {
				return nil, err
			}
		}
		if object.GetKind() == infrav1.AzureManagedControlPlaneKind {
			endpoints := []any{map[string]any{"service": "Microsoft.Storage", "locations": []any{"westeurope"}}}
			if err := unstructured.SetNestedField(object.Object, endpoints, "spec", "virtualNetwork", "subnet", "serviceEndpoints"); err != nil {
				return nil, err
			}
		}
		text, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		group := map[string]*[]string{
			sandbox.IdentityName: &t.identity, placeholderName: &t.cluster, placeholderName + "-pool0": &t.systemPool, placeholderName + "-pool1": &t.userPool,
		}[object.GetName()]
		if group == nil {
			return nil, fmt.Errorf("the default flavor has a %s named %s, which the benchmark does not expect", object.GetKind(), object.GetName())
		}
		*group = append(*group, string(text))
	}
	return t, nil
}

func (t *template) addSubscription(ctx context.Context, subscription int) error {
	if err := t.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace(subscription)}}); err != nil {
		return err
	}
	return t.create(ctx, t.identity, placeholderNamespace, namespace(subscription))
}

// submit creates a cluster's objects in the order in which kubectl would.
func (t *template) submit(ctx context.Context, c *cluster) error {
	names := []string{placeholderName, c.name, placeholderNamespace, namespace(c.subscription), sandbox.SubscriptionID, subscriptionID(c.subscription)}
	if err := t.create(ctx, t.cluster, names...); err != nil {
		return err
	}
	for i, nodes := range c.nodes {
		pool := t.userPool
		if i == 0 {
			pool = t.systemPool
		}
		if err := t.create(ctx, pool, append(names, `pool1"`, fmt.Sprintf(`pool%d"`, i), ":"+placeholderNodes, ":"+strconv.Itoa(nodes))...); err != nil {
			return err
		}
	}
	return nil
}

func (t *template) create(ctx context.Context, texts []string, replacements ...string) error {
	replacer := strings.NewReplacer(replacements...)
	for _, text := range texts {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON([]byte(replacer.Replace(text))); err != nil {
			return err
		}
		if err := persist(ctx, func() error { return client.IgnoreAlreadyExists(t.client.Create(ctx, &object)) }); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (t *template) remove(ctx context.Context, c *cluster) error {
	return persist(ctx, func() error {
		return client.IgnoreNotFound(t.client.Delete(ctx, &clusterv1.Cluster{ObjectMeta: c.meta("")}))
	})
}

// persist repeats a write while a webhook is down or the API server is overloaded.
func persist(ctx context.Context, write func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := write()
		passing := apierrors.IsInternalError(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err)
		if !passing || time.Now().After(deadline) || sleep(ctx, time.Second) != nil {
			return err
		}
	}
}
