package reconciler

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// Mapper returns the objects to reconcile after an event on another object.
type Mapper func(context.Context, client.Object) ([]client.ObjectKey, error)

// Enqueue turns a Mapper into an event handler. It skips a key without a name, so a Mapper may return an empty reference.
func Enqueue(mapper Mapper) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		keys, err := mapper(ctx, object)
		if err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not find what a change concerns; the next resync covers it")
		}
		var requests []ctrl.Request
		for _, key := range keys {
			if key.Name != "" {
				requests = append(requests, ctrl.Request{NamespacedName: key})
			}
		}
		return requests
	})
}

// InNamespaceOf returns, as a Mapper does, the key of a name in an object's namespace.
func InNamespaceOf(object client.Object, name string) []client.ObjectKey {
	return []client.ObjectKey{{Namespace: object.GetNamespace(), Name: name}}
}

// IntentChanged lets through what a person changes on an object, and not what its controller reports.
var IntentChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || MetadataChanged(e.ObjectOld, e.ObjectNew)
}}

// MetadataChanged reports whether an object's annotations or labels have changed, or its deletion has been requested.
func MetadataChanged(before, after client.Object) bool {
	return !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) ||
		!equality.Semantic.DeepEqual(before.GetDeletionTimestamp(), after.GetDeletionTimestamp())
}

// ConnectionLost lets through the updates of a Cluster in which Cluster API loses its connection to it.
var ConnectionLost = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, wasCluster := e.ObjectOld.(*clusterv1.Cluster)
	after, isCluster := e.ObjectNew.(*clusterv1.Cluster)
	return wasCluster && isCluster && !kube.DisconnectedAt(after).IsZero() && !kube.DisconnectedAt(before).Equal(kube.DisconnectedAt(after))
}}

// MoreThanRecordsChanged drops the updates that change only an object's last-applied annotation. They are most of the
// updates of a control plane or a pool, and concern no other object. Those of a new pool do, since its cluster may wait for them.
var MoreThanRecordsChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := lastapplied.Text(e.ObjectOld), lastapplied.Text(e.ObjectNew)
	pool, isPool := e.ObjectNew.(*infrav1.AzureManagedMachinePool)
	if before == after || isPool && !kube.IsTrue(pool.Status.Conditions, infrav1.AvailableCondition) {
		return true
	}
	expected := kube.Copy(e.ObjectOld)
	expected.SetResourceVersion(e.ObjectNew.GetResourceVersion())
	kube.SetAnnotation(expected, infrav1.LastAppliedAnnotation, after)
	return !kube.Same(expected, e.ObjectNew)
}}
