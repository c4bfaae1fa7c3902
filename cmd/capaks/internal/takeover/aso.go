package takeover

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

const (
	policyAnnotation   = "serviceoperator.azure.com/reconcile-policy"
	prePauseAnnotation = "sigs.k8s.io/cluster-api-provider-azure-pre-pause-reconcile-policy"
	idAnnotation       = "serviceoperator.azure.com/resource-id"
	issuerSuffix       = "-aso-oidc-issuer-profile"
	credentialSuffix   = "-aso-secret"
)

// asoVersion matches ASO's API versions, which are named after a date, as in v1api20231001storage.
var asoVersion = regexp.MustCompile(`^v(1api|1beta|1alpha1api)?\d{8}`)

// asoObject is an object of Azure Service Operator, which stands for one Azure resource.
type asoObject struct {
	*unstructured.Unstructured
	// owner is the control plane or pool that CAPZ made it for, if that still exists.
	owner client.Object
}

// isCAPZs reports whether a control plane or a pool controls the object.
func (o asoObject) isCAPZs() bool {
	owner := metav1.GetControllerOf(o)
	return owner != nil && (owner.Kind == infrav1.AzureManagedControlPlaneKind || owner.Kind == infrav1.AzureManagedMachinePoolKind)
}

// couldDelete reports whether ASO would delete the Azure resource along with the object. To be safe, an unknown policy counts as
// one that deletes.
func (o asoObject) couldDelete() bool {
	policy := o.GetAnnotations()[policyAnnotation]
	return policy != "skip" && policy != "detach-on-delete"
}

// isDetaching reports whether the object is being deleted under a policy that keeps its Azure resource.
func (o asoObject) isDetaching() bool { return isDeleting(o) && !o.couldDelete() }

func (o asoObject) text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}

// id returns the Azure resource's ID. ASO puts it in an annotation before its first write, and in status only afterwards.
func (o asoObject) id() string {
	return cmp.Or(o.text("status", "id"), o.GetAnnotations()[idAnnotation])
}

// withSkipPolicy returns a copy of the object with the policy skip, under which ASO only reads. It saves the earlier policy in the
// annotation that CAPZ restores it from after a pause.
func (o asoObject) withSkipPolicy() *unstructured.Unstructured {
	annotations := map[string]string{prePauseAnnotation: o.GetAnnotations()[policyAnnotation]}
	maps.Copy(annotations, o.GetAnnotations())
	annotations[policyAnnotation] = "skip"
	changed := o.DeepCopy()
	changed.SetAnnotations(annotations)
	return changed
}

// wasManaged reports whether CAPZ would delete the Azure resource with its cluster, if the cluster were not paused.
func (o asoObject) wasManaged() bool {
	return cmp.Or(o.GetAnnotations()[prePauseAnnotation], o.GetAnnotations()[policyAnnotation]) == "manage"
}

// hasLeftTheSpec reports whether the control plane no longer declares the object's resource. CAPZ then stops updating the object's
// policy, but keeps the object until the control plane is deleted.
func (o asoObject) hasLeftTheSpec() bool {
	controlPlane, ok := o.owner.(*infrav1.AzureManagedControlPlane)
	if !ok {
		return false
	}
	named := func(name string) bool {
		return strings.EqualFold(name, cmp.Or(o.text("spec", "azureName"), o.GetName()))
	}
	spec := &controlPlane.Spec
	switch o.GetKind() {
	case "PrivateEndpoint":
		endpoints := spec.VirtualNetwork.Subnet.PrivateEndpoints
		return !slices.ContainsFunc(endpoints, func(e infrav1.PrivateEndpoint) bool { return named(e.Name) })
	case "Extension":
		return !slices.ContainsFunc(spec.Extensions, func(e infrav1.AKSExtension) bool { return named(e.Name) })
	case "FleetsMember":
		return spec.FleetsMember == nil
	}
	return false
}

// isASOKind reports whether a CRD is ASO's. A management cluster on AKS has several other CRDs under azure.com.
func isASOKind(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return crd.Labels["app.kubernetes.io/name"] == "azure-service-operator" ||
		slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return asoVersion.MatchString(v.Name)
		})
}

func isASO(deployment appsv1.Deployment) bool {
	return strings.Contains(deployment.Name, "azureserviceoperator")
}

func (s *snapshot) readASO(ctx context.Context) error {
	owners := map[types.UID]client.Object{}
	for _, owner := range s.owners() {
		owners[owner.GetUID()] = owner
	}
	for _, crd := range s.crds {
		if !strings.HasSuffix(crd.Name, ".azure.com") {
			continue
		}
		definition, err := s.definition(ctx, crd.Name)
		if err != nil {
			return err
		}
		if !isASOKind(definition) {
			continue
		}
		objects, err := s.objectsOf(ctx, crd.Name)
		if err != nil {
			return err
		}
		for i := range objects {
			object := asoObject{Unstructured: &objects[i]}
			if object.isCAPZs() {
				object.owner = owners[metav1.GetControllerOf(object).UID]
			}
			s.aso = append(s.aso, object)
		}
	}
	return nil
}

// readIssuers finds the OIDC issuer ConfigMaps. Users' tools read them, and they would be garbage-collected with their ASO object.
func (s *snapshot) readIssuers(ctx context.Context) error {
	for _, object := range s.aso {
		if object.GetKind() != "ManagedCluster" || object.owner == nil || s.clusterOf(object.owner) == nil {
			continue
		}
		var issuer corev1.ConfigMap
		key := client.ObjectKey{Namespace: object.GetNamespace(), Name: s.clusterOf(object.owner).Name + issuerSuffix}
		if err := s.Client.Get(ctx, key, &issuer); client.IgnoreNotFound(err) != nil {
			return err
		}
		if slices.ContainsFunc(issuer.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == object.GetUID() }) ||
			metav1.IsControlledBy(&issuer, object.owner) {
			s.issuers = append(s.issuers, issuer)
		}
	}
	return nil
}

// readCredentials finds the copy of its identity's secret that CAPZ has made for ASO in each cluster's namespace.
func (s *snapshot) readCredentials(ctx context.Context) error {
	if !s.capzIsPresent() {
		return nil
	}
	for i := range s.controlPlanes {
		controlPlane := &s.controlPlanes[i]
		var secret unstructured.Unstructured
		secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
		name := controlPlane.Labels[clusterv1.ClusterNameLabel] + credentialSuffix
		key := client.ObjectKey{Namespace: controlPlane.Namespace, Name: name}
		if err := s.Client.Get(ctx, key, &secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		if metav1.IsControlledBy(&secret, controlPlane) {
			s.credentials = append(s.credentials, secret)
		}
	}
	return nil
}

// notes says how to record each kind of which only the ASO object shows that it goes with its owner. A subnet, a fleet
// member and a pool have no tag of CAPZ's, and nothing else leads to a private endpoint that has left the spec.
var notes = map[string]func(metav1.Object, azure.ID) error{
	"VirtualNetworksSubnet":    lastapplied.NoteCreated,
	"FleetsMember":             lastapplied.NoteCreated,
	"PrivateEndpoint":          lastapplied.NoteCreated,
	"ManagedClustersAgentPool": lastapplied.NoteAdopted,
}

// inherit notes on a control plane or a pool the resources of those kinds that CAPZ made for it.
func (s *snapshot) inherit(owner client.Object) error {
	for _, object := range s.aso {
		note := notes[object.GetKind()]
		if note == nil || object.owner == nil || object.owner.GetUID() != owner.GetUID() || !object.wasManaged() || object.id() == "" {
			continue
		}
		if err := note(owner, azure.ParseID(object.id())); err != nil {
			return err
		}
	}
	return nil
}
