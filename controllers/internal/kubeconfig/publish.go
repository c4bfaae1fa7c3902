// Package kubeconfig publishes what others need to reach a cluster: its kubeconfig Secrets, the Secret with its
// certificate authority, and the ConfigMaps with its OIDC issuer and its outputs.
package kubeconfig

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	capisecret "sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

const (
	// placeholderKey stands in for the CA's key, which AKS keeps. Cluster API's kubeadm bootstrap refuses a Secret without one.
	placeholderKey     = "AKS does not disclose this key\n"
	capzPlaceholderKey = "foo"

	// IssuerKey is the key of the issuer's URL in the ConfigMap. It and the ConfigMap's name are the ones that CAPZ documents.
	IssuerKey             = "oidc-issuer-profile-url"
	issuerConfigMapSuffix = "-aso-oidc-issuer-profile"

	outputsConfigMapSuffix = "-outputs"
)

// State is what a reconcile has found out about the Secret <cluster>-kubeconfig.
type State int

const (
	// Unchecked means that the reconcile did not get the cluster's credentials, and so has not looked at the Secret.
	Unchecked State = iota
	// Unusable means that the Secret does not open the cluster.
	Unusable
	// Usable means that it does.
	Usable
)

// Publisher writes one cluster's Secrets and ConfigMaps during one reconcile of its control plane.
type Publisher struct {
	Request      *reconciler.Request
	Tokens       *Tokens
	Cluster      *clusterv1.Cluster
	ControlPlane *infrav1.AzureManagedControlPlane
}

// Publish writes the cluster's credentials to its Secrets. Trouble with one Secret does not keep the others back.
func (p Publisher) Publish(ctx context.Context, session *reconciler.Session, observed managedclusters.Observed) (State, error) {
	lastFetch := p.ControlPlane.Status.Kubeconfigs
	configs, err := p.current(ctx, session, observed)
	if err != nil {
		return Unchecked, err
	}
	var state State
	if !observed.HasLocalAccounts() {
		p.Tokens.remember(p.ControlPlane, configs)
		state, err = p.publishToken(ctx, session.Credential, configs)
	} else {
		p.Tokens.Forget(p.ControlPlane)
		state, err = p.publishAdmin(ctx, configs)
	}
	if state != Usable && azure.IsStalledFor(err, infrav1.NameTakenReason) {
		p.Request.SetCondition(infrav1.AvailableCondition, err)
	}
	err = errors.Join(err, p.publishUser(ctx, configs), p.publishCA(ctx, configs.CA))
	if fetched := p.ControlPlane.Status.Kubeconfigs != lastFetch; fetched && err == nil {
		managedclusters.EvictCredentials(session.Azure, session.Target)
	}
	return state, err
}

func (p Publisher) publishAdmin(ctx context.Context, configs managedclusters.Kubeconfigs) (State, error) {
	err := p.writeSecret(ctx, p.kubeconfigName(), configs.CA, func(secret *corev1.Secret) {
		secret.Data[capisecret.KubeconfigDataName] = configs.Admin
		delete(secret.Annotations, infrav1.RenewAtAnnotation)
		delete(secret.Annotations, infrav1.TokenDigestAnnotation)
	})
	if err != nil {
		return Unusable, err
	}
	return Usable, nil
}

func (p Publisher) publishUser(ctx context.Context, configs managedclusters.Kubeconfigs) error {
	if configs.User == nil {
		return nil
	}
	return p.writeSecret(ctx, p.userKubeconfigName(), configs.CA, func(secret *corev1.Secret) {
		secret.Data[capisecret.KubeconfigDataName] = configs.User
	})
}

func (p Publisher) publishCA(ctx context.Context, ca []byte) error {
	return p.writeSecret(ctx, p.caName(), ca, func(secret *corev1.Secret) {
		secret.Data[capisecret.TLSCrtDataName] = ca
		if len(secret.Data[capisecret.TLSKeyDataName]) == 0 {
			secret.Data[capisecret.TLSKeyDataName] = []byte(placeholderKey)
		}
	})
}

// PublishIssuer writes the ConfigMap with the cluster's OIDC issuer.
func (p Publisher) PublishIssuer(ctx context.Context, url string) error {
	configMap := &corev1.ConfigMap{}
	return p.write(ctx, p.Cluster.Name+issuerConfigMapSuffix, configMap, clusterValues{issuerURL: url}, func() {
		configMap.Data = kube.WithEntry(configMap.Data, IssuerKey, url)
	})
}

// PublishOutputs writes the ConfigMap with the values of spec.outputs. A declared key that has no value now keeps the
// one that it had, so that a failed read takes nothing from a workload.
func (p Publisher) PublishOutputs(ctx context.Context, values map[string]string) error {
	name, declared := p.Cluster.Name+outputsConfigMapSuffix, p.ControlPlane.Spec.Outputs
	if len(declared) == 0 {
		// One that was published is emptied, since the manager may delete no ConfigMap. It goes with the control plane.
		existing, err := kube.Find[corev1.ConfigMap](ctx, p.Request.Reader, p.Cluster.Namespace, name)
		if existing == nil || !p.isOurs(existing, clusterValues{}) {
			return err
		}
	}
	configMap := &corev1.ConfigMap{}
	return p.write(ctx, name, configMap, clusterValues{}, func() {
		maps.DeleteFunc(configMap.Data, func(key, _ string) bool {
			_, isDeclared := declared[key]
			return !isDeclared
		})
		for key, value := range values {
			configMap.Data = kube.WithEntry(configMap.Data, key, value)
		}
	})
}

// writeSecret leaves the type of an existing Secret alone, since CAPZ's are Opaque and a type cannot be changed.
func (p Publisher) writeSecret(ctx context.Context, name string, ca []byte, fill func(*corev1.Secret)) error {
	secret := &corev1.Secret{Type: clusterv1.ClusterSecretType}
	return p.write(ctx, name, secret, clusterValues{ca: ca}, func() {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		fill(secret)
	})
}

// write creates an object, or repairs its data, label, annotation and owner. It leaves anyone else's object as it is.
func (p Publisher) write(ctx context.Context, name string, object client.Object, values clusterValues, fill func()) error {
	object.SetNamespace(p.Cluster.Namespace)
	object.SetName(name)
	err := p.Request.Reader.Get(ctx, client.ObjectKeyFromObject(object), object)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	exists := err == nil
	if exists && !p.isOurs(object, values) {
		return p.leaveAlone(ctx, object)
	}
	before := kube.Copy(object)
	fill()
	kube.SetLabel(object, clusterv1.ClusterNameLabel, p.Cluster.Name)
	kube.SetAnnotation(object, infrav1.PublishedAsAnnotation, name)
	p.own(object)
	if !exists {
		return p.Request.Client.Create(ctx, object)
	}
	return kube.PatchFrom(ctx, p.Request.Client, before, object)
}

func (p Publisher) kubeconfigName() string {
	return capisecret.Name(p.Cluster.Name, capisecret.Kubeconfig)
}

func (p Publisher) userKubeconfigName() string { return p.kubeconfigName() + "-user" }

func (p Publisher) caName() string { return capisecret.Name(p.Cluster.Name, capisecret.ClusterCA) }

// stored returns the Secret <cluster>-kubeconfig, or nil.
func (p Publisher) stored(ctx context.Context) (*corev1.Secret, error) {
	return kube.Find[corev1.Secret](ctx, p.Request.Reader, p.Cluster.Namespace, p.kubeconfigName())
}
