package takeover

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/controllers"
)

const (
	policyAnnotation   = "serviceoperator.azure.com/reconcile-policy"
	prePauseAnnotation = "sigs.k8s.io/cluster-api-provider-azure-pre-pause-reconcile-policy"
	issuerSuffix       = "-aso-oidc-issuer-profile"
)

// asoVersion is a version named after a date, as in v1api20231001storage.
var asoVersion = regexp.MustCompile(`^v(1api|1beta|1alpha1api)?\d{8}`)

// asoObject is an object of Azure Service Operator, which stands for one Azure resource.
type asoObject struct {
	*unstructured.Unstructured
	// owner is the control plane or pool that CAPZ made it for, if that still exists.
	owner client.Object
}

func (o asoObject) isCAPZs() bool {
	owner := metav1.GetControllerOf(o)
	return owner != nil && (owner.Kind == infrav1.AzureManagedControlPlaneKind || owner.Kind == infrav1.AzureManagedMachinePoolKind)
}

// couldDelete reports whether ASO would delete the Azure resource along with the object. A policy that we do not know counts as one that does.
func (o asoObject) couldDelete() bool {
	policy := o.GetAnnotations()[policyAnnotation]
	return policy != "skip" && policy != "detach-on-delete"
}

func (o asoObject) text(path ...string) string {
	text, _, _ := unstructured.NestedString(o.Object, path...)
	return text
}

// isDroppedEndpoint finds the one kind of object that CAPZ overlooks when it pauses.
func (o asoObject) isDroppedEndpoint() bool {
	controlPlane, ok := o.owner.(*infrav1.AzureManagedControlPlane)
	return ok && o.GetKind() == "PrivateEndpoint" &&
		!slices.ContainsFunc(controlPlane.Spec.VirtualNetwork.Subnet.PrivateEndpoints, func(endpoint infrav1.PrivateEndpoint) bool {
			return strings.EqualFold(endpoint.Name, cmp.Or(o.text("spec", "azureName"), o.GetName()))
		})
}

// isASOKind tells ASO's CRDs from the others under azure.com, of which a management cluster on AKS has several.
func isASOKind(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return crd.Labels["app.kubernetes.io/name"] == "azure-service-operator" ||
		slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return asoVersion.MatchString(v.Name) })
}

func isASO(deployment appsv1.Deployment) bool {
	return strings.Contains(deployment.Name, "azureserviceoperator")
}

func (s *survey) readASO(ctx context.Context) error {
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

// readIssuers finds the OIDC ConfigMaps, which users' tools read and which would go with their ASO object.
func (s *survey) readIssuers(ctx context.Context) error {
	for _, object := range s.aso {
		if object.GetKind() != "ManagedCluster" || object.owner == nil || s.clusterOf(object.owner) == nil {
			continue
		}
		var issuer corev1.ConfigMap
		key := client.ObjectKey{Namespace: object.GetNamespace(), Name: s.clusterOf(object.owner).Name + issuerSuffix}
		if err := s.Client.Get(ctx, key, &issuer); client.IgnoreNotFound(err) != nil {
			return err
		}
		if slices.ContainsFunc(issuer.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == object.GetUID() }) {
			s.issuers = append(s.issuers, issuer)
		}
	}
	return nil
}

// inherit notes on a control plane the subnet and the fleet member that CAPZ made for it. Neither has tags,
// so the policy of its ASO object is the only proof.
func (s *survey) inherit(controlPlane *infrav1.AzureManagedControlPlane) error {
	for _, object := range s.aso {
		if object.owner == nil || object.owner.GetUID() != controlPlane.UID || object.GetKind() != "VirtualNetworksSubnet" && object.GetKind() != "FleetsMember" {
			continue
		}
		annotations, id := object.GetAnnotations(), object.text("status", "id")
		if cmp.Or(annotations[prePauseAnnotation], annotations[policyAnnotation]) == "manage" && id != "" {
			if err := controllers.NoteCreated(controlPlane, azure.ParseID(id)); err != nil {
				return err
			}
		}
	}
	return nil
}
