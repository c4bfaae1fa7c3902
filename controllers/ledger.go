package controllers

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

const ledgerVersion = 1

// ledger is the stored format of the last-applied annotation.
type ledger struct {
	Version int `json:"version"`
	// Resources is keyed by lower-cased ARM id.
	Resources map[string]async.Record `json:"resources"`
	// DeletedBy is the object whose deletion has finished in Azure, and so needs no credentials any more.
	DeletedBy types.UID `json:"deletedBy,omitempty"`
}

func lastApplied(object metav1.Object) string {
	return object.GetAnnotations()[infrav1.LastAppliedAnnotation]
}

func readLedger(object metav1.Object) (ledger, error) {
	l := ledger{Version: ledgerVersion}
	if text := lastApplied(object); text != "" && (json.Unmarshal([]byte(text), &l) != nil || l.Version != ledgerVersion) {
		return ledger{}, azure.Stalled(infrav1.InvalidAnnotationReason,
			"The annotation %s was edited, or written by a newer release. Restore it, or remove it to start from what Azure has now", infrav1.LastAppliedAnnotation)
	}
	return l, nil
}

// recordOf returns what another object has on record about a resource.
func recordOf(object metav1.Object, id azure.ID) (async.Record, bool) {
	l, _ := readLedger(object)
	record, ok := l.Resources[id.Key()]
	return record, ok
}

func (l ledger) ids() []azure.ID {
	var ids []azure.ID
	for _, key := range slices.Sorted(maps.Keys(l.Resources)) {
		ids = append(ids, azure.ParseID(key))
	}
	return ids
}
