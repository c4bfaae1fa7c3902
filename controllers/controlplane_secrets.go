package controllers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

const (
	// aksScope is the AKS server application, which is the same in every cloud.
	aksScope = "6dae42f8-4368-4678-94ff-3960e28e3630/.default"
	// renewBefore lies within the five minutes before expiry in which the credential stops handing out the old token.
	renewBefore = 4 * time.Minute
	// placeholderKey stands in for the CA's key, which AKS keeps; kubeadm bootstrap refuses a Secret without one.
	placeholderKey = "AKS does not disclose this key\n"
)

func (p *controlPlanePass) publishKubeconfigs(ctx context.Context) error {
	configs, err := managedclusters.Credentials(ctx, p.arm, p.target, p.observed)
	if err != nil {
		return err
	}
	name := secret.Name(p.cluster.Name, secret.Kubeconfig)
	errs := []error{p.writeSecret(ctx, name, func(s *corev1.Secret) error {
		if configs.Admin == nil {
			return p.fillTokenKubeconfig(ctx, s, configs.User)
		}
		s.Data[secret.KubeconfigDataName] = configs.Admin
		delete(s.Annotations, infrav1.RenewAtAnnotation)
		delete(s.Annotations, infrav1.TokenDigestAnnotation)
		return nil
	})}
	if configs.User != nil {
		errs = append(errs, p.writeSecret(ctx, name+"-user", func(s *corev1.Secret) error {
			s.Data[secret.KubeconfigDataName] = configs.User
			return nil
		}))
	}
	return errors.Join(append(errs, p.writeSecret(ctx, secret.Name(p.cluster.Name, secret.ClusterCA), func(s *corev1.Secret) error {
		s.Data[secret.TLSCrtDataName] = configs.CA
		if len(s.Data[secret.TLSKeyDataName]) == 0 {
			s.Data[secret.TLSKeyDataName] = []byte(placeholderKey)
		}
		return nil
	}))...)
}

// renewStoredToken is for a pass that did not get as far as the kubeconfig. A token needs only Entra ID,
// so trouble with ARM must not let it expire.
func (p *controlPlanePass) renewStoredToken(ctx context.Context, passErr error) error {
	if passErr == nil || p.credential == nil || !p.due.IsZero() || hasReason(passErr, infrav1.ClaimedByAnotherReason) {
		return nil
	}
	stored, err := find[corev1.Secret](ctx, p.reader, p.cluster.Namespace, secret.Name(p.cluster.Name, secret.Kubeconfig))
	if err != nil || stored == nil || stored.Annotations[infrav1.RenewAtAnnotation] == "" {
		return err
	}
	return p.writeSecret(ctx, stored.Name, func(s *corev1.Secret) error {
		return p.fillTokenKubeconfig(ctx, s, s.Data[secret.KubeconfigDataName])
	})
}

// fillTokenKubeconfig puts the identity's own token in place of the user kubeconfig's exec plugin. The stored token
// is kept until it is due, so that neither a pass nor a restart rewrites the Secret.
func (p *controlPlanePass) fillTokenKubeconfig(ctx context.Context, s *corev1.Secret, userKubeconfig []byte) error {
	identity := &infrav1.AzureClusterIdentity{}
	if err := p.reader.Get(ctx, credentials.IdentityKey(p.controlPlane), identity); err != nil {
		return err
	}
	digest := func(token string) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, p.controlPlane.UID, identity.Spec.TenantID, identity.Spec.ClientID, token)))[:32]
	}

	now := p.clock.Now()
	token := tokenIn(s.Data[secret.KubeconfigDataName])
	renewAt, err := time.Parse(time.RFC3339, s.Annotations[infrav1.RenewAtAnnotation])
	if err != nil || !renewAt.After(now) || s.Annotations[infrav1.TokenDigestAnnotation] != digest(token) {
		issued, err := p.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{aksScope}})
		if err != nil {
			return fmt.Errorf("getting a token for the kubeconfig: %w", err)
		}
		life := time.Until(issued.ExpiresOn)
		token, renewAt = issued.Token, now.Add(max(life-renewBefore, life/2, 2*time.Second))
		setAnnotation(s, infrav1.RenewAtAnnotation, renewAt.UTC().Format(time.RFC3339))
		setAnnotation(s, infrav1.TokenDigestAnnotation, digest(token))
	}
	p.due = renewAt

	config, err := clientcmd.Load(userKubeconfig)
	if err != nil {
		return errors.New("the user kubeconfig from Azure cannot be read")
	}
	for user := range config.AuthInfos {
		config.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: token}
	}
	s.Data[secret.KubeconfigDataName], err = clientcmd.Write(*config)
	return err
}

func tokenIn(kubeconfig []byte) string {
	if config, err := clientcmd.Load(kubeconfig); err == nil {
		for _, user := range config.AuthInfos {
			return user.Token
		}
	}
	return ""
}

// writeSecret leaves the type of an existing Secret alone: CAPZ's are Opaque, and a type cannot be changed.
func (p *controlPlanePass) writeSecret(ctx context.Context, name string, fill func(*corev1.Secret) error) error {
	s := &corev1.Secret{Type: clusterv1.ClusterSecretType}
	return p.writeOwned(ctx, name, s, func() error {
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		return fill(s)
	})
}

// writeIssuerConfigMap keeps the ConfigMap that CAPZ documents, under its name there.
func (p *controlPlanePass) writeIssuerConfigMap(ctx context.Context, url string) error {
	configMap := &corev1.ConfigMap{}
	return p.writeOwned(ctx, p.cluster.Name+"-aso-oidc-issuer-profile", configMap, func() error {
		configMap.Data = withEntry(configMap.Data, "oidc-issuer-profile-url", url)
		return nil
	})
}

// writeOwned creates an object of the control plane's, or repairs its data, label and owner.
func (p *controlPlanePass) writeOwned(ctx context.Context, name string, object client.Object, fill func() error) error {
	object.SetNamespace(p.cluster.Namespace)
	object.SetName(name)
	getErr := p.reader.Get(ctx, client.ObjectKeyFromObject(object), object)
	if client.IgnoreNotFound(getErr) != nil {
		return getErr
	}
	before := copyOf(object)
	if err := fill(); err != nil {
		return err
	}
	object.SetLabels(withEntry(object.GetLabels(), clusterv1.ClusterNameLabel, p.cluster.Name))
	p.own(object)
	if apierrors.IsNotFound(getErr) {
		return p.client.Create(ctx, object)
	}
	return patchFrom(ctx, p.client, before, object)
}

// own replaces the reference to any earlier control plane, and leaves another controller its place.
func (p *controlPlanePass) own(object client.Object) {
	if metav1.IsControlledBy(object, p.controlPlane) {
		return
	}
	owners := slices.DeleteFunc(slices.Clone(object.GetOwnerReferences()), func(owner metav1.OwnerReference) bool {
		return owner.Kind == infrav1.AzureManagedControlPlaneKind
	})
	object.SetOwnerReferences(owners)
	object.SetOwnerReferences(append(owners, metav1.OwnerReference{
		APIVersion: infrav1.GroupVersion.String(), Kind: infrav1.AzureManagedControlPlaneKind,
		Name: p.controlPlane.Name, UID: p.controlPlane.UID, Controller: new(metav1.GetControllerOf(object) == nil),
	}))
}
