package webhooks

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

var azureNamePath = field.NewPath("metadata", "annotations").Key(infrav1.AzureNameAnnotation)

// azureName returns the name of a control plane's AKS cluster.
func azureName(cp metav1.Object) string {
	return cmp.Or(cp.GetAnnotations()[infrav1.AzureNameAnnotation], cp.GetName())
}

// checkAzureNameChange keeps a control plane with its AKS cluster, which would otherwise run on with nothing to manage or delete it.
// Until there is one the name is open, since the controller's search or an operator has yet to settle it.
// A name that is on record is always admitted, so that a control plane that has lost its annotation can get it back.
func checkAzureNameChange(old, cp *infrav1.AzureManagedControlPlane) field.ErrorList {
	if strings.EqualFold(azureName(old), azureName(cp)) || !hasOnRecord(old, azureName(old)) || hasOnRecord(old, azureName(cp)) {
		return nil
	}
	return azureNameChanged(old, cp)
}

// checkDeclaredAzureNameChange is for a plan, which sees no record. It takes the cluster that a manifest has named to exist.
func checkDeclaredAzureNameChange(old, cp *infrav1.AzureManagedControlPlane) field.ErrorList {
	if strings.EqualFold(azureName(old), azureName(cp)) || old.Annotations[infrav1.AzureNameAnnotation] == "" {
		return nil
	}
	return azureNameChanged(old, cp)
}

func azureNameChanged(old, cp *infrav1.AzureManagedControlPlane) field.ErrorList {
	var f faults
	f.invalid(azureNamePath, cp.Annotations[infrav1.AzureNameAnnotation],
		"must stay %s, since this control plane manages the AKS cluster %s. To manage another, give that a Cluster and a control plane of its own",
		cmp.Or(old.Annotations[infrav1.AzureNameAnnotation], "unset"), azureName(old))
	return f.list
}

// keepAzureName is for a replace. Once anything is on record, the controller no longer searches for a cluster of another name.
func keepAzureName(obj, old metav1.Object) {
	name, annotations := old.GetAnnotations()[infrav1.AzureNameAnnotation], obj.GetAnnotations()
	if name == "" || annotations[infrav1.AzureNameAnnotation] != "" || len(records(old)) == 0 {
		return
	}
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[infrav1.AzureNameAnnotation] = name
	obj.SetAnnotations(annotations)
}

// hasOnRecord reports whether a control plane has created or taken up the AKS cluster of a name. A refused create does not count.
func hasOnRecord(cp *infrav1.AzureManagedControlPlane, name string) bool {
	suffix := strings.ToLower("/resourceGroups/" + cp.Spec.ResourceGroupName + "/providers/Microsoft.ContainerService/managedClusters/" + name)
	for id, record := range records(cp) {
		if strings.HasSuffix(id, suffix) && (record.Created || record.Existed || cp.Spec.ControlPlaneEndpoint.Host != "") {
			return true
		}
	}
	return false
}

// records returns what the last-applied annotation holds, by lower-cased ARM id.
func records(obj metav1.Object) map[string]async.Record {
	return lastapplied.Parse(lastapplied.Text(obj)).Resources
}
