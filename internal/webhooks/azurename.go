package webhooks

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

var azureNamePath = field.NewPath("metadata", "annotations").Key(infrav1.AzureNameAnnotation)

// azureName returns the name of a control plane's AKS cluster.
func azureName(cp metav1.Object) string {
	return cmp.Or(cp.GetAnnotations()[infrav1.AzureNameAnnotation], cp.GetName())
}

// checkAzureNameChange refuses to point a control plane at another AKS cluster, which would leave the old one running
// with nothing to manage or delete it. The name can change until a cluster exists, since the controller or an operator
// may still have to choose it. A name that is on record is always admitted, so that a lost annotation can be put back.
func checkAzureNameChange(old, cp *infrav1.AzureManagedControlPlane) field.ErrorList {
	if strings.EqualFold(azureName(old), azureName(cp)) || !hasOnRecord(old, azureName(old)) || hasOnRecord(old, azureName(cp)) {
		return nil
	}
	return azureNameChanged(old, cp)
}

// checkDeclaredAzureNameChange replaces checkAzureNameChange in capaks plan, which sees no record. It assumes that the
// cluster which a manifest has named exists.
func checkDeclaredAzureNameChange(old, cp *infrav1.AzureManagedControlPlane) field.ErrorList {
	if strings.EqualFold(azureName(old), azureName(cp)) || old.Annotations[infrav1.AzureNameAnnotation] == "" {
		return nil
	}
	return azureNameChanged(old, cp)
}

func azureNameChanged(old, cp *infrav1.AzureManagedControlPlane) field.ErrorList {
	var f findings
	f.invalid(azureNamePath, cp.Annotations[infrav1.AzureNameAnnotation],
		"must stay %s, since this control plane manages the AKS cluster %s. "+
			"To manage another, give that a Cluster and a control plane of its own",
		cmp.Or(old.Annotations[infrav1.AzureNameAnnotation], "unset"), azureName(old))
	return f.list
}

// keepAzureName puts the azure-name annotation back when a replace drops it. The controller could not recover the name,
// because it stops searching for a cluster of another name once anything is on record.
func keepAzureName(obj, old metav1.Object) {
	name := old.GetAnnotations()[infrav1.AzureNameAnnotation]
	if name == "" || obj.GetAnnotations()[infrav1.AzureNameAnnotation] != "" || len(records(old)) == 0 {
		return
	}
	kube.SetAnnotation(obj, infrav1.AzureNameAnnotation, name)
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
