package webhooks

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// kubectl replace and Argo CD's Replace send a manifest in place of the whole object. This file puts back
// what others had added to the object, which an apply of the same manifest would have left alone.

// nonManifestManagers are the field managers that write to an object without holding its manifest.
var nonManifestManagers = []string{
	infrav1.FieldManager, "cluster-api-provider-azure-manager", "capaks-takeover", "cluster-api-manager", "capi-topology",
	"kubectl-annotate", "kubectl-label", "kubectl-patch", "kubectl-edit",
}

// controllersKeys are labels and annotations that are kept whoever is on record as their manager,
// since a move or a restore makes itself the manager of everything.
var controllersKeys = []string{
	clusterv1.ClusterNameLabel, clusterv1.MachinePoolNameLabel,
	clusterv1.ClusterTopologyOwnedLabel, clusterv1.ClusterTopologyMachinePoolNameLabel,
	clusterv1.TemplateClonedFromNameAnnotation, clusterv1.TemplateClonedFromGroupKindAnnotation, clusterctlv1.BlockMoveAnnotation,
}

// setOutsideManifest lists the fields of a spec that are often set outside the manifest: the policies by an operator or
// by capaks takeover, and a pool's subnet by CAPZ. Any other field that a replace leaves out is removed, as its user
// expects.
var setOutsideManifest = []string{
	"managementPolicy", "deletionPolicy", "virtualNetwork.managementPolicy", "virtualNetwork.deletionPolicy", "subnetName",
}

// isReplace reports whether an update sends a manifest in place of the stored object. Such an object lacks the UID or
// the creation time, which the API server fills in only after the mutating webhooks. A patch or an edit has both.
func isReplace(obj, old *unstructured.Unstructured) bool {
	return old.GetUID() != "" && (obj.GetUID() == "" || obj.GetCreationTimestamp().Time.IsZero())
}

// keepWhatOthersAdded copies the values that the replacement lacks and that did not come from the manifest.
func keepWhatOthersAdded(obj, old *unstructured.Unstructured) {
	keepMetadata(obj, old)
	keepAzureName(obj, old)

	// A manifest that was written from Go types has this empty, not absent.
	if lookUp(obj.Object, "spec", "controlPlaneEndpoint", "host") == "" {
		unstructured.RemoveNestedField(obj.Object, "spec", "controlPlaneEndpoint")
	}
	keep(obj, old, "spec", "controlPlaneEndpoint")
	declared := declaredBy(old.GetManagedFields())
	for _, name := range setOutsideManifest {
		if path := strings.Split("spec."+name, "."); !declared(path...) {
			keep(obj, old, path...)
		}
	}
}

// keep copies a field that the replacement lacks.
func keep(obj, old *unstructured.Unstructured, path ...string) {
	if value := lookUp(old.Object, path...); value != nil && lookUp(obj.Object, path...) == nil {
		// This fails only where the manifest has something other than a block, which the schema then refuses.
		_ = unstructured.SetNestedField(obj.Object, value, path...)
	}
}

// keepMetadata copies the labels, annotations, owners and finalizers that others added. It also serves Clusters and
// MachinePools.
func keepMetadata(obj, old *unstructured.Unstructured) {
	declared := declaredBy(old.GetManagedFields())
	for block, entries := range map[string]map[string]string{"labels": old.GetLabels(), "annotations": old.GetAnnotations()} {
		for key := range entries {
			if slices.Contains(controllersKeys, key) || !declared("metadata", block, key) {
				keep(obj, old, "metadata", block, key)
			}
		}
	}
	keep(obj, old, "metadata", "ownerReferences")
	for _, finalizer := range old.GetFinalizers() {
		if !slices.Contains(obj.GetFinalizers(), finalizer) {
			obj.SetFinalizers(append(obj.GetFinalizers(), finalizer))
		}
	}
}

// keepProviderIDs lets only the controller change a pool's provider IDs. An export that is applied later has an outdated
// list, and Cluster API would delete the Nodes that are missing from it.
func keepProviderIDs(obj, old *unstructured.Unstructured, req admission.Request) {
	if stored := lookUp(old.Object, "spec", "providerIDList"); stored != nil && !byController(req) {
		_ = unstructured.SetNestedField(obj.Object, stored, "spec", "providerIDList") // The schema refuses a spec that is no block.
	}
}

// byController reports whether the request names the controller as its field manager. This guards against mistakes and
// is not authorization.
func byController(req admission.Request) bool {
	var options struct {
		FieldManager string `json:"fieldManager"`
	}
	return json.Unmarshal(req.Options.Raw, &options) == nil && options.FieldManager == infrav1.FieldManager
}

// declaredBy returns a test for whether a field came from a manifest. A field without a manager did not: it is a
// default, or an earlier replace kept it. If the object has no managers at all, the test is true for every field.
func declaredBy(managers []metav1.ManagedFieldsEntry) func(path ...string) bool {
	var manifests []map[string]any
	for _, manager := range managers {
		if slices.Contains(nonManifestManagers, manager.Manager) || manager.FieldsV1 == nil {
			continue
		}
		var fields map[string]any
		if json.Unmarshal(manager.FieldsV1.GetRawBytes(), &fields) == nil {
			manifests = append(manifests, fields)
		}
	}
	return func(path ...string) bool {
		keys := make([]string, len(path))
		for i, name := range path {
			keys[i] = "f:" + name
		}
		hasField := func(fields map[string]any) bool { return lookUp(fields, keys...) != nil }
		return len(managers) == 0 || slices.ContainsFunc(manifests, hasField)
	}
}
