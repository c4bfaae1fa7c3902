package webhooks

import (
	"context"
	"errors"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// safeguardsPath serves the safeguard webhook. config/webhook/safeguards.yaml limits it to the few updates that need
// it.
const safeguardsPath = "/mutate-safeguards"

// resetRecord is the value of the last-applied annotation with which a person starts the record afresh.
const resetRecord = "{}"

// safeguard keeps, in an object's metadata, what an update would otherwise erase. It refuses nothing.
func safeguard(_ context.Context, req admission.Request) admission.Response {
	obj, old := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	if err := errors.Join(obj.UnmarshalJSON(req.Object.Raw), old.UnmarshalJSON(req.OldObject.Raw)); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// Our own kinds have their defaulting webhook for this.
	if req.Kind.Group == clusterv1.GroupVersion.Group && isReplace(obj, old) {
		keepMetadata(obj, old)
	}
	if !byController(req) {
		keepRecord(obj, old)
	}
	keepOrphaning(obj, old)
	kept, err := obj.MarshalJSON()
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(req.Object.Raw, kept)
}

// keepRecord lets the last-applied annotation only move on by one revision, as capaks takeover moves it, or be reset.
// kubectl replace drops the annotation, and a manifest that was exported earlier brings an outdated one.
func keepRecord(obj, old *unstructured.Unstructured) {
	sent, stored := lastapplied.Text(obj), lastapplied.Text(old)
	isNext := lastapplied.Parse(sent).Revision == lastapplied.Parse(stored).Revision+1
	if stored != "" && sent != resetRecord && !isNext {
		kube.SetAnnotation(obj, infrav1.LastAppliedAnnotation, stored)
	}
}

// keepOrphaning records a deletion with --cascade=orphan in an annotation. Its only other trace is a finalizer that the
// garbage collector removes within moments, after which Cluster API would delete the object's dependents as usual.
func keepOrphaning(obj, old *unstructured.Unstructured) {
	if old.GetDeletionTimestamp() != nil && slices.Contains(old.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		kube.SetAnnotation(obj, infrav1.AbandonAnnotation, "true")
	}
}
