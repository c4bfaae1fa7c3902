package reconciler

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

// RecordStore is the async.RecordStore of an object in Kubernetes. It keeps the records in the last-applied annotation.
type RecordStore struct {
	request    *Request
	owners     lifecycle.Owners
	annotation lastapplied.Annotation
	gate       *Gate
	// identity is the name of the AzureClusterIdentity, for the log.
	identity string
	// unanswered is set after a write that may or may not have reached Azure.
	unanswered bool
	// updates holds the eTag that each update was sent for, by the resource's lower-cased id.
	updates map[string]string
}

// Record implements async.RecordStore.
func (s *RecordStore) Record(id azure.ID) (async.Record, bool) { return s.annotation.Record(id) }

// Recorded implements async.RecordStore.
func (s *RecordStore) Recorded() []azure.ID { return s.annotation.IDs() }

// Store implements async.RecordStore.
func (s *RecordStore) Store(ctx context.Context, id azure.ID, record *async.Record) error {
	next := s.annotation.With(id, record)
	next.DeletedBy = ""
	return s.save(ctx, next)
}

// Note implements async.RecordStore.
func (s *RecordStore) Note(id azure.ID, record async.Record) error {
	next := s.annotation.With(id, &record)
	next.DeletedBy = ""
	next, text, err := s.revise(next)
	if err != nil {
		return err
	}
	s.annotation = next
	s.request.setRecords(text)
	s.request.mustNotCarry = s.request.mustNotCarry || id.IsA("managedClusters")
	return nil
}

// Confirm implements async.RecordStore.
func (s *RecordStore) Confirm(ctx context.Context) error {
	if err := s.request.flush(ctx); err != nil {
		return err
	}
	return s.request.confirm(ctx, s.owners)
}

// NoteDeleted records that the object's deletion has finished in Azure, so that the rest of it needs no credentials.
func (s *RecordStore) NoteDeleted(ctx context.Context) error {
	next := s.annotation
	next.DeletedBy = s.request.object.GetUID()
	return s.save(ctx, next)
}

// Bind ties the annotation to its object if an earlier release stored it, or if it has come with a move or a restore.
func (s *RecordStore) Bind(ctx context.Context) error {
	unbound := s.annotation.Of == "" && len(s.annotation.Resources) > 0
	moved := s.annotation.ServedBy != "" && s.annotation.ServedBy != s.request.object.GetUID()
	if !unbound && !moved {
		return nil
	}
	return s.save(ctx, s.annotation)
}

// Inherit takes over the records that an earlier object left on the owner, and removes them from there.
func (s *RecordStore) Inherit(ctx context.Context, owner client.Object) error {
	if lastapplied.Text(owner) == "" {
		return nil
	}
	if merged, ok := s.annotation.Inherit(s.request.object, owner); ok {
		if err := s.save(ctx, merged); err != nil {
			return err
		}
	}
	return s.request.storeOnOwner(ctx, owner, "")
}

func (s *RecordStore) save(ctx context.Context, next lastapplied.Annotation) error {
	next, text, err := s.revise(next)
	if err != nil {
		return err
	}
	if err := s.request.Annotate(ctx, infrav1.LastAppliedAnnotation, text); err != nil {
		return fmt.Errorf("storing the last-applied annotation: %w", err)
	}
	s.annotation, s.request.needsSecondLook = next, true
	return nil
}

// revise returns the annotation that the next write stores, and its text. Admission takes only the revision after the stored one.
func (s *RecordStore) revise(next lastapplied.Annotation) (lastapplied.Annotation, string, error) {
	object := s.request.object
	if s.request.hasUnsavedRecords() {
		next.Revision = lastapplied.Parse(lastapplied.Text(s.request.stored)).Revision
	}
	return next.WrittenBy(object).Next(object)
}

// setRecords changes the last-applied annotation of the working copy alone.
func (r *Request) setRecords(text string) {
	kube.SetAnnotation(r.object, infrav1.LastAppliedAnnotation, text)
}

// LeaveRecords puts the records of an object that is about to go on its owner, for the successor to inherit.
func (r *Request) LeaveRecords(ctx context.Context, owner, successor client.Object) error {
	own := lastapplied.ReadOrEmpty(r.object)
	if len(own.Resources) == 0 {
		return nil
	}
	text, err := own.LeaveFor(successor)
	if err != nil {
		return err
	}
	return r.storeOnOwner(ctx, owner, text)
}

func (r *Request) storeOnOwner(ctx context.Context, owner client.Object, text string) error {
	change := func() { kube.SetAnnotation(owner, infrav1.LastAppliedAnnotation, text) }
	return kube.PatchIfChanged(ctx, r.Client, owner, change, client.FieldOwner(infrav1.FieldManager))
}
