package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var certManager = schema.GroupVersion{Group: "cert-manager.io", Version: "v1"}

const injectAnnotation = "cert-manager.io/inject-ca-from"

// CertManagerCRDs returns as much of cert-manager as makes clusterctl take it for installed.
func CertManagerCRDs() []*apiextensionsv1.CustomResourceDefinition {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, kind := range []string{"Certificate", "Issuer"} {
		plural := strings.ToLower(kind) + "s"
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + "." + certManager.Group},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: certManager.Group,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Scope: apiextensionsv1.NamespaceScoped,
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: certManager.Version, Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{
						OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)},
					},
				}},
			},
		})
	}
	return crds
}

// issueCertificate returns what cert-manager would put in a Secret, or nil if no Certificate names it.
func (n *Node) issueCertificate(ctx context.Context, namespace, secret string) (map[string][]byte, error) {
	certificates := &unstructured.UnstructuredList{}
	certificates.SetGroupVersionKind(certManager.WithKind("CertificateList"))
	if err := n.Client.List(ctx, certificates, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	for _, certificate := range certificates.Items {
		if name, _, _ := unstructured.NestedString(certificate.Object, "spec", "secretName"); name != secret {
			continue
		}
		hosts, _, err := unstructured.NestedStringSlice(certificate.Object, "spec", "dnsNames")
		if err != nil {
			return nil, err
		}
		pair, err := n.CA.Server(hosts...)
		return map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key}, err
	}
	return nil, nil
}

// injectCA fills the caBundle of every webhook that asks for one.
func (n *Node) injectCA(ctx context.Context) error {
	var (
		mutating   admissionv1.MutatingWebhookConfigurationList
		validating admissionv1.ValidatingWebhookConfigurationList
		crds       apiextensionsv1.CustomResourceDefinitionList
	)
	err := errors.Join(n.cache.List(ctx, &mutating), n.cache.List(ctx, &validating), n.cache.List(ctx, &crds))
	for _, configuration := range mutating.Items {
		var bundles []*[]byte
		for i := range configuration.Webhooks {
			bundles = append(bundles, &configuration.Webhooks[i].ClientConfig.CABundle)
		}
		err = errors.Join(err, n.inject(ctx, &configuration, bundles...))
	}
	for _, configuration := range validating.Items {
		var bundles []*[]byte
		for i := range configuration.Webhooks {
			bundles = append(bundles, &configuration.Webhooks[i].ClientConfig.CABundle)
		}
		err = errors.Join(err, n.inject(ctx, &configuration, bundles...))
	}
	for _, crd := range crds.Items {
		if c := crd.Spec.Conversion; c != nil && c.Webhook != nil && c.Webhook.ClientConfig != nil {
			err = errors.Join(err, n.inject(ctx, &crd, &c.Webhook.ClientConfig.CABundle))
		}
	}
	return err
}

// inject sets the bundles, which point into the object, if its annotation names a Certificate that exists.
func (n *Node) inject(ctx context.Context, object client.Object, bundles ...*[]byte) error {
	namespace, name, asked := strings.Cut(object.GetAnnotations()[injectAnnotation], "/")
	changed := false
	for _, bundle := range bundles {
		changed = changed || !bytes.Equal(*bundle, n.CA.Cert)
		*bundle = n.CA.Cert
	}
	if !asked || !changed {
		return nil
	}
	certificate := &unstructured.Unstructured{}
	certificate.SetGroupVersionKind(certManager.WithKind("Certificate"))
	if err := n.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, certificate); err != nil {
		return fmt.Errorf("annotation %s of %s: %w", injectAnnotation, object.GetName(), err)
	}
	return n.Client.Update(ctx, object)
}
