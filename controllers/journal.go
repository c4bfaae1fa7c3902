package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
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

// journal keeps an object's records in its annotation and its operations in its status, and reports its writes.
type journal struct {
	pass       *pass
	lineage    lineage
	ledger     ledger
	operations *[]infrav1.Future
	identity   string
}

func (j *journal) Record(id azure.ID) (async.Record, bool) {
	record, ok := j.ledger.Resources[id.Key()]
	return record, ok
}

func (j *journal) Recorded() []azure.ID { return j.ledger.ids() }

func (j *journal) Store(ctx context.Context, id azure.ID, record *async.Record) error {
	next := ledger{Version: ledgerVersion, Revision: j.ledger.Revision, ServedBy: j.ledger.ServedBy, Resources: map[string]async.Record{}}
	maps.Copy(next.Resources, j.ledger.Resources)
	delete(next.Resources, id.Key())
	if record != nil {
		next.Resources[id.Key()] = *record
	}
	return j.save(ctx, next)
}

func (j *journal) noteDeleted(ctx context.Context) error {
	next := j.ledger
	next.DeletedBy = j.pass.object.GetUID()
	return j.save(ctx, next)
}

// claimRecord ties a record to its object if an earlier release stored it, or it has come with a move or a restore.
func (j *journal) claimRecord(ctx context.Context) error {
	unbound := j.ledger.Of == "" && len(j.ledger.Resources) > 0
	if !unbound && (j.ledger.ServedBy == "" || j.ledger.ServedBy == j.pass.object.GetUID()) {
		return nil
	}
	return j.save(ctx, j.ledger)
}

func (j *journal) save(ctx context.Context, next ledger) error {
	if object := j.pass.object; subjectOf(object).isPool && !deleting(object) {
		next.ServedBy = object.GetUID()
	}
	next, text, err := next.nextFor(j.pass.object)
	if err != nil {
		return err
	}
	if err := j.pass.annotate(ctx, infrav1.LastAppliedAnnotation, text); err != nil {
		return fmt.Errorf("storing the last-applied annotation: %w", err)
	}
	j.ledger = next
	return nil
}

func (j *journal) Confirm(ctx context.Context) error {
	return j.lineage.confirm(ctx, j.pass.live, j.pass.clock.Now())
}

func (j *journal) Wrote(ctx context.Context, write async.Write) {
	differences := make([]string, len(write.Differences))
	for i, difference := range write.Differences {
		differences[i] = difference.String()
	}
	result := "accepted"
	if write.Err != nil {
		result = write.Err.Error()
	}
	ctrl.LoggerFrom(ctx).Info("Wrote to Azure",
		"object", j.pass.object.GetNamespace()+"/"+j.pass.object.GetName(), "generation", j.pass.object.GetGeneration(), "identity", j.identity,
		"action", write.Action, "resource", write.ID.String(), "differences", differences, "correlationID", write.CorrelationID, "result", result)
	if write.Err != nil {
		_, refused := errors.AsType[*azure.ResponseError](write.Err)
		j.pass.unanswered = j.pass.unanswered || !refused
		return // The pass's outcome makes the event.
	}

	eventType, note := corev1.EventTypeNormal, "Asked Azure to "+write.String()
	if write.Action == async.Recreate {
		eventType, note = corev1.EventTypeWarning, note+", which had been deleted outside Cluster API"
	}
	j.pass.event(eventType, string(write.Action), write.ID.Short(), note)

	if write.Drift {
		metrics.DriftCorrections.WithLabelValues(write.ID.Type()).Inc()
	}
	j.pass.writtenAt.Set(write.ID.Key(), started{write.Action, j.pass.clock.Now()}, 24*time.Hour)
	j.dropOperation(write.ID)
	if write.Operation != "" {
		future := futureOf(write.ID)
		future.Type, future.Data = http.MethodPut, write.Operation
		if write.Action == async.Delete {
			future.Type = http.MethodDelete
		}
		*j.operations = append(*j.operations, future)
	}
}

func (j *journal) LeftStanding(id azure.ID, why string) {
	j.pass.event(corev1.EventTypeWarning, "LeftStanding", id.Short(), fmt.Sprintf("%s is not deleted, since %s", id.Short(), why))
}

func (j *journal) Operation(id azure.ID) string {
	if i := slices.IndexFunc(*j.operations, isFutureOf(id)); i >= 0 {
		return (*j.operations)[i].Data
	}
	return ""
}

type started struct {
	action async.Action
	at     time.Time
}

func (j *journal) Settled(id azure.ID) {
	value, _ := j.pass.writtenAt.Get(id.Key())
	if write, ok := value.(started); ok {
		j.pass.writtenAt.Delete(id.Key())
		metrics.OperationDuration.WithLabelValues(id.Type(), string(write.action)).Observe(j.pass.clock.Since(write.at).Seconds())
	}
	j.dropOperation(id)
}

func (j *journal) dropOperation(id azure.ID) {
	*j.operations = slices.DeleteFunc(*j.operations, func(future infrav1.Future) bool {
		// CAPZ stored its own pollers here, which are of no use to anyone now.
		return isFutureOf(id)(future) || !strings.HasPrefix(future.Data, "https://")
	})
}

func futureOf(id azure.ID) infrav1.Future {
	collection, name, _ := strings.Cut(id.Short(), "/")
	return infrav1.Future{ServiceName: strings.ToLower(collection), ResourceGroup: id.Group().Name(), Name: name}
}

func isFutureOf(id azure.ID) func(infrav1.Future) bool {
	want := futureOf(id)
	return func(future infrav1.Future) bool {
		return future.ServiceName == want.ServiceName && strings.EqualFold(future.ResourceGroup, want.ResourceGroup) && strings.EqualFold(future.Name, want.Name)
	}
}
