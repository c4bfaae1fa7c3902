package reconciler

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// This file reports an object's writes to Azure: in the log, as events, in the metrics, and as operations in its status.

// pendingWriteMemory is how long the start of a write is kept for the metrics, in case its success is never seen.
const pendingWriteMemory = 24 * time.Hour

type pendingWrite struct {
	action async.Action
	start  time.Time
}

// pendingKey is a digest, since the cache keeps even a deleted key until that would have expired.
func pendingKey(id azure.ID) azure.Digest { return azure.DigestOf([]byte(id.Key())) }

// Wrote implements async.RecordStore.
func (s *RecordStore) Wrote(ctx context.Context, write async.Write) {
	r := s.request
	s.log(ctx, write)
	s.gate.wrote(write)
	if write.Err != nil {
		if _, refused := errors.AsType[*azure.ResponseError](write.Err); !refused {
			s.unanswered = true
		}
		return // The outcome of the reconcile makes the event.
	}

	eventType, note := corev1.EventTypeNormal, "Asked Azure to "+write.String()
	if write.Action == async.Recreate {
		eventType = corev1.EventTypeWarning
		note += ", which had been deleted outside Cluster API"
	}
	if s.isPartOfFirstCreate(write) {
		r.partCreatedAt = r.Clock.Now()
	} else {
		r.partCreatedAt = time.Time{}
		r.Event(eventType, string(write.Action), write.ID.Short(), note)
	}
	if write.Action == async.Update {
		s.updates[write.ID.Key()] = write.ETag
	}

	if write.Drift {
		metrics.DriftCorrections.WithLabelValues(write.ID.Type()).Inc()
	}
	r.PendingWrites.Set(pendingKey(write.ID), pendingWrite{write.Action, r.Clock.Now()}, pendingWriteMemory)

	s.dropOperation(write.ID)
	if write.Operation != "" {
		future := futureOf(write.ID)
		future.Type, future.Data = http.MethodPut, write.Operation
		if write.Action == async.Delete {
			future.Type = http.MethodDelete
		}
		*r.status.Operations = append(*r.status.Operations, future)
	}
}

// isPartOfFirstCreate reports whether a write makes one of the resources that a new cluster starts with, such as its
// network. The event for the cluster stands for them all.
func (s *RecordStore) isPartOfFirstCreate(write async.Write) bool {
	controlPlane, isControlPlane := s.request.object.(*infrav1.AzureManagedControlPlane)
	if !isControlPlane || controlPlane.Status.Initialized || write.Action != async.Create || write.ID.IsA("managedClusters") {
		return false
	}
	// A move leaves an old cluster without a status.
	return !slices.ContainsFunc(s.Recorded(), func(id azure.ID) bool {
		record, _ := s.Record(id)
		return id.IsA("managedClusters") && record.Existed
	})
}

// ETagBeforeUpdate returns the eTag that a resource had when Azure took this reconcile's update of it, or "".
func (s *RecordStore) ETagBeforeUpdate(id azure.ID) string { return s.updates[id.Key()] }

func (s *RecordStore) log(ctx context.Context, write async.Write) {
	differences := make([]string, len(write.Differences))
	for i, difference := range write.Differences {
		differences[i] = difference.String()
	}
	result := "accepted"
	if write.Err != nil {
		result = write.Err.Error()
	}
	object := s.request.object
	ctrl.LoggerFrom(ctx).Info("Wrote to Azure",
		"object", object.GetNamespace()+"/"+object.GetName(), "generation", object.GetGeneration(), "identity", s.identity,
		"action", write.Action, "resource", write.ID.String(), "differences", differences,
		"correlationID", write.CorrelationID, "result", result)
}

// LeftStanding implements async.RecordStore.
func (s *RecordStore) LeftStanding(id azure.ID, why string) {
	s.request.Event(corev1.EventTypeWarning, "LeftStanding", id.Short(), fmt.Sprintf("%s is not deleted, since %s", id.Short(), why))
}

// Operation implements async.RecordStore.
func (s *RecordStore) Operation(id azure.ID) string {
	for _, future := range *s.request.status.Operations {
		if isFutureOf(future, id) {
			return future.Data
		}
	}
	return ""
}

// Settled implements async.RecordStore.
func (s *RecordStore) Settled(id azure.ID) {
	r := s.request
	value, _ := r.PendingWrites.Get(pendingKey(id))
	if write, ok := value.(pendingWrite); ok {
		r.PendingWrites.Delete(pendingKey(id))
		metrics.OperationDuration.WithLabelValues(id.Type(), string(write.action)).Observe(r.Clock.Since(write.start).Seconds())
	}
	s.dropOperation(id)
}

func (s *RecordStore) dropOperation(id azure.ID) {
	s.request.forgetRunning(id)
	operations := s.request.status.Operations
	*operations = slices.DeleteFunc(*operations, func(future infrav1.Future) bool {
		// CAPZ stored its own pollers here, which are of no use to anyone now.
		return isFutureOf(future, id) || !strings.HasPrefix(future.Data, "https://")
	})
}

func futureOf(id azure.ID) infrav1.Future {
	collection, name, _ := strings.Cut(id.Short(), "/")
	return infrav1.Future{ServiceName: strings.ToLower(collection), ResourceGroup: id.Group().Name(), Name: name}
}

func isFutureOf(future infrav1.Future, id azure.ID) bool {
	want := futureOf(id)
	return future.ServiceName == want.ServiceName &&
		strings.EqualFold(future.ResourceGroup, want.ResourceGroup) &&
		strings.EqualFold(future.Name, want.Name)
}
