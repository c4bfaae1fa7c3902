package takeover

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// sharedServiceAccount is not removed, because this provider runs as it too and users annotate it.
const sharedServiceAccount = "capz-manager"

// These are the kinds that an installation consists of. CRDs and the namespace are left out, because deleting either could
// delete clusters.
var (
	componentCRDs  = []string{"certificates.cert-manager.io", "issuers.cert-manager.io", inventoryCRD}
	componentKinds = []schema.GroupVersionKind{
		admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"),
		admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
		// CAPZ's roles are bound to the ServiceAccount that we share, and clusterctl delete would leave them.
		rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
		rbacv1.SchemeGroupVersion.WithKind("ClusterRole"),
		rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
		rbacv1.SchemeGroupVersion.WithKind("Role"),
		policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
		corev1.SchemeGroupVersion.WithKind("Service"),
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
		corev1.SchemeGroupVersion.WithKind("ConfigMap"),
		corev1.SchemeGroupVersion.WithKind("Secret"),
		// Deployments come last, because they are what shows that CAPZ is still present.
		appsv1.SchemeGroupVersion.WithKind("Deployment"),
	}
)

// readComponents lists what CAPZ, and the ASO that comes with it, have installed, in the order of their removal.
func (s *snapshot) readComponents(ctx context.Context) error {
	deployments := s.deploymentsOf(capzLabel)
	if len(deployments) == 0 {
		return nil
	}
	labelled := client.MatchingLabels{clusterv1.ProviderNameLabel: capzLabel}
	var all []unstructured.Unstructured
	for _, crd := range componentCRDs {
		objects, err := s.objectsOf(ctx, crd, labelled)
		if err != nil {
			return err
		}
		all = append(all, objects...)
	}
	for _, kind := range componentKinds {
		objects, err := s.list(ctx, kind, labelled)
		if err != nil {
			return err
		}
		all = append(all, objects...)
	}
	s.components = filter(all, func(object unstructured.Unstructured) bool {
		inItsNamespace := slices.ContainsFunc(deployments, func(d appsv1.Deployment) bool { return d.Namespace == object.GetNamespace() })
		isShared := object.GetKind() == "ServiceAccount" && object.GetName() == sharedServiceAccount
		return (object.GetNamespace() == "" || inItsNamespace) && !isShared
	})
	return nil
}

func isWebhook(object unstructured.Unstructured) bool {
	return strings.HasSuffix(object.GetKind(), "WebhookConfiguration")
}

// managers returns CAPZ's own Deployments, without ASO's. There is one for each shard.
func (s *snapshot) managers() []appsv1.Deployment {
	return slices.DeleteFunc(s.deploymentsOf(capzLabel), isASO)
}

func isAvailable(deployment appsv1.Deployment) bool {
	return ptr.Deref(deployment.Spec.Replicas, 1) > 0 && deployment.Status.AvailableReplicas > 0
}

// readManager reads CAPZ's default subscription and its pods. The pods are needed because a Deployment stops counting a pod that
// is terminating, although it still runs.
func (s *snapshot) readManager(ctx context.Context) error {
	for _, manager := range s.managers() {
		selector, err := metav1.LabelSelectorAsSelector(manager.Spec.Selector)
		if err != nil {
			return err
		}
		var pods corev1.PodList
		err = s.Client.List(ctx, &pods, client.InNamespace(manager.Namespace), client.MatchingLabelsSelector{Selector: selector})
		if err != nil {
			return err
		}
		s.capzPods = append(s.capzPods, filter(pods.Items, func(pod corev1.Pod) bool {
			return pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
		})...)
		if s.subscription == "" {
			s.subscription, err = s.variable(ctx, manager, "AZURE_SUBSCRIPTION_ID")
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// variable returns the value of an environment variable in a Deployment, following a reference to a Secret.
func (s *snapshot) variable(ctx context.Context, deployment appsv1.Deployment, name string) (string, error) {
	for _, container := range deployment.Spec.Template.Spec.Containers {
		for _, variable := range container.Env {
			switch {
			case variable.Name != name:
			case variable.ValueFrom == nil || variable.ValueFrom.SecretKeyRef == nil:
				return variable.Value, nil
			default:
				var secret corev1.Secret
				ref := variable.ValueFrom.SecretKeyRef
				err := s.Client.Get(ctx, client.ObjectKey{Namespace: deployment.Namespace, Name: ref.Name}, &secret)
				return strings.TrimSpace(string(secret.Data[ref.Key])), client.IgnoreNotFound(err)
			}
		}
	}
	return "", nil
}

// versionOf returns a provider's version from clusterctl's inventory, or else from the tag of its image. It returns "" if neither
// has it.
func (s *snapshot) versionOf(provider string) string {
	for _, entry := range s.inventory {
		version, _, _ := unstructured.NestedString(entry.Object, "version")
		if entry.GetName() == provider && version != "" {
			return version
		}
	}
	for _, deployment := range slices.DeleteFunc(s.deploymentsOf(provider), isASO) {
		for _, container := range deployment.Spec.Template.Spec.Containers {
			image, _, _ := strings.Cut(container.Image, "@")
			if i := strings.LastIndex(image, ":v"); i >= 0 && container.Name == "manager" {
				return image[i+1:]
			}
		}
	}
	return ""
}
