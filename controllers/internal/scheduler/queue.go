package scheduler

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

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// The priorities in a work queue, from the most urgent to the least.
const (
	// finishingPriority is for an object whose Azure operation may have ended. It goes ahead of those that have yet to begin one.
	finishingPriority = 1
	// ChangePriority is for what a user, or someone in Azure, has changed.
	ChangePriority = 0
	// RecheckPriority is for checking on a running operation, a failure or a stall.
	RecheckPriority = handler.LowPriority / 2
	// ResyncPriority is for the periodic check of a settled object.
	ResyncPriority = handler.LowPriority
)

func priorityOf(awaitsOperation bool) int {
	if awaitsOperation {
		return finishingPriority
	}
	return ChangePriority
}

type workQueue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// queueSource puts objects in a controller's queue for reasons outside Kubernetes.
type queueSource struct {
	queue atomic.Pointer[workQueue]
}

// Start implements source.Source.
func (s *queueSource) Start(_ context.Context, queue workQueue) error {
	s.queue.Store(&queue)
	return nil
}

// String names the source in the controller's log, which would otherwise print the queue while it is being set.
func (*queueSource) String() string { return "wake-ups from the scheduler" }

// add does nothing before the controller has started, since every object is reconciled then anyway.
func (s *queueSource) add(key client.ObjectKey, priority int) {
	if queue := s.queue.Load(); queue != nil {
		enqueue(*queue, key, priority)
	}
}

func enqueue(queue workQueue, key client.ObjectKey, priority int) {
	request := ctrl.Request{NamespacedName: key}
	if ordered, ok := queue.(priorityqueue.PriorityQueue[ctrl.Request]); ok {
		ordered.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, request)
	} else {
		queue.Add(request)
	}
}

// UnfinishedFirst raises the priority of the objects whose work an earlier manager left unfinished. After a restart,
// controller-runtime queues every object as a background check, so that work would wait for all that has come since.
var UnfinishedFirst = handler.Funcs{CreateFunc: func(_ context.Context, e event.CreateEvent, queue workQueue) {
	var conditions infrav1.Conditions
	var operations []infrav1.Future
	switch object := e.Object.(type) {
	case *infrav1.AzureManagedControlPlane:
		conditions, operations = object.Status.Conditions, object.Status.LongRunningOperationStates
	case *infrav1.AzureManagedMachinePool:
		conditions, operations = object.Status.Conditions, object.Status.LongRunningOperationStates
	}
	if Unfinished(e.Object, conditions) {
		enqueue(queue, client.ObjectKeyFromObject(e.Object), priorityOf(len(operations) > 0))
	}
}}

// Unfinished reports whether an object shows a change that has yet to be applied.
func Unfinished(object client.Object, conditions infrav1.Conditions) bool {
	synced := kube.FindCondition(conditions, infrav1.SyncedCondition)
	return synced.Status != metav1.ConditionTrue || synced.ObservedGeneration != object.GetGeneration()
}
