package webhooks

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// clusterctl move and a restore create each object again. Such an object may hold anything that CAPZ or an earlier
// release admitted, and a refusal would leave its cluster without it. So admission only warns about it.

// veleroRestoreLabel is on all that Velero restores, which comes without its owner references.
const veleroRestoreLabel = "velero.io/restore-name"

// wasStored reports whether a new object shows signs of having been stored in a management cluster before. This guards
// against mistakes and is not authorization: the controllers must not assume that a spec has been checked.
func wasStored(obj client.Object) bool {
	if obj.GetAnnotations()[infrav1.LastAppliedAnnotation] != "" || obj.GetLabels()[veleroRestoreLabel] != "" ||
		slices.Contains(obj.GetFinalizers(), infrav1.ControlPlaneFinalizer) ||
		slices.Contains(obj.GetFinalizers(), infrav1.MachinePoolFinalizer) {
		return true
	}
	// The kind matters, since a topology gives the objects that it makes other owners from the start.
	ownedBy := func(kind string) bool {
		return slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == kind })
	}
	switch obj := obj.(type) {
	case *infrav1.AzureManagedControlPlane:
		return ownedBy(clusterv1.ClusterKind) || hasCluster(obj)
	case *infrav1.AzureManagedMachinePool:
		return ownedBy("MachinePool") || len(obj.Spec.ProviderIDList) > 0
	default:
		return ownedBy(clusterv1.ClusterClassKind)
	}
}

// asWarnings turns errors into warnings.
func asWarnings(list field.ErrorList) field.ErrorList {
	var f findings
	for _, finding := range list {
		f.list = append(f.list, &field.Error{Type: warningType, Field: finding.Field, Detail: finding.ErrorBody()})
	}
	return f.list
}
