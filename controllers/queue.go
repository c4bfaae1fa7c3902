package controllers

import (
	"context"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// alarm puts objects in a controller's queue from outside Kubernetes.
type alarm struct {
	queue atomic.Pointer[workqueue.TypedRateLimitingInterface[ctrl.Request]]
}

func (a *alarm) source() source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		a.queue.Store(&queue)
		return nil
	})
}

func (a *alarm) ring(key client.ObjectKey, finishing bool) {
	if queue := a.queue.Load(); queue != nil {
		enqueue(*queue, key, finishing)
	}
}

// enqueue puts an object that has an operation to finish ahead of those that have yet to begin one.
func enqueue(queue workqueue.TypedRateLimitingInterface[ctrl.Request], key client.ObjectKey, finishing bool) {
	priority := 0
	if finishing {
		priority = 1
	}
	if ordered, ok := queue.(priorityqueue.PriorityQueue[ctrl.Request]); ok {
		ordered.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, ctrl.Request{NamespacedName: key})
	} else {
		queue.Add(ctrl.Request{NamespacedName: key})
	}
}

// unfinishedFirst makes up for a restart, after which every object is queued as a background check:
// the work that the last manager left would wait for all that has come since.
var unfinishedFirst = handler.Funcs{CreateFunc: func(_ context.Context, e event.CreateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	var conditions infrav1.Conditions
	var operations []infrav1.Future
	switch object := e.Object.(type) {
	case *infrav1.AzureManagedControlPlane:
		conditions, operations = object.Status.Conditions, object.Status.LongRunningOperationStates
	case *infrav1.AzureManagedMachinePool:
		conditions, operations = object.Status.Conditions, object.Status.LongRunningOperationStates
	}
	if unfinished(e.Object, conditions) {
		enqueue(queue, client.ObjectKeyFromObject(e.Object), len(operations) > 0)
	}
}}

// unfinished reports whether there is a change to work on, as far as an object shows.
func unfinished(object client.Object, conditions infrav1.Conditions) bool {
	synced := findCondition(conditions, infrav1.SyncedCondition)
	return synced.Status != metav1.ConditionTrue || synced.ObservedGeneration != object.GetGeneration()
}
