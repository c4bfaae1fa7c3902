package reconciler

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// This file changes an object's metadata and spec. A change may be applied to several copies of the object.

// Edit applies a change both on the API server and in the working copy. It writes nothing if the change makes no
// difference. Otherwise the changes that were put off go in the same write.
func (r *Request) Edit(ctx context.Context, change func(client.Object)) error {
	if !changes(r.stored, change) {
		change(r.object)
		return nil
	}
	return r.patch(ctx, change)
}

// EditLater applies a change to the working copy now, and on the API server with the next write. That comes before any
// write to Azure. A reconcile that stops short may drop the change, so each one must ask for it again.
func (r *Request) EditLater(change func(client.Object)) {
	if changes(r.object, change) {
		change(r.object)
		r.later = append(r.later, change)
	}
}

// Annotate sets an annotation on the object. An empty value removes it.
func (r *Request) Annotate(ctx context.Context, key, value string) error {
	if stored, present := r.stored.GetAnnotations()[key]; stored == value && present == (value != "") {
		return nil
	}
	return r.patch(ctx, func(object client.Object) { kube.SetAnnotation(object, key, value) })
}

func changes(object client.Object, change func(client.Object)) bool {
	changed := kube.Copy(object)
	change(changed)
	return !kube.Same(object, changed)
}

// hasUnsavedRecords reports whether the working copy has a last-applied annotation that the API server lacks.
func (r *Request) hasUnsavedRecords() bool {
	return lastapplied.Text(r.object) != lastapplied.Text(r.stored)
}

// OnceSaved runs work now if no change has been put off. Otherwise it runs once they are written, before any write to Azure.
func (r *Request) OnceSaved(ctx context.Context, work func(context.Context) error) error {
	if len(r.later) == 0 {
		return work(ctx)
	}
	r.onceSaved = append(r.onceSaved, work)
	return nil
}

// flush writes the changes that were put off, if there are any, and does the work that has waited for them.
func (r *Request) flush(ctx context.Context) error {
	if len(r.later) > 0 || r.hasUnsavedRecords() {
		if err := r.patch(ctx, func(client.Object) {}); err != nil {
			return err
		}
	}
	for ; len(r.onceSaved) > 0; r.onceSaved = r.onceSaved[1:] {
		if err := r.onceSaved[0](ctx); err != nil {
			return err
		}
	}
	return nil
}

// dropUnsaved takes the unsaved records and finalizers out of the working copy, so that they cause no write of the status.
func (r *Request) dropUnsaved() {
	r.later = nil
	r.object.SetAnnotations(maps.Clone(r.stored.GetAnnotations()))
	r.object.SetFinalizers(slices.Clone(r.stored.GetFinalizers()))
}

func (r *Request) patch(ctx context.Context, change func(client.Object)) error {
	records, unsaved := lastapplied.Text(r.object), r.hasUnsavedRecords()
	changeAll := func(object client.Object) {
		for _, earlier := range r.later {
			earlier(object)
		}
		if unsaved {
			kube.SetAnnotation(object, infrav1.LastAppliedAnnotation, records)
		}
		change(object)
	}
	base := r.stored
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		changed := kube.Copy(base)
		changeAll(changed)
		if kube.Same(base, changed) {
			return nil
		}
		err := r.write(base, changed, func() error {
			return r.Client.Patch(ctx, changed, kube.LockedPatch(base), client.FieldOwner(infrav1.FieldManager))
		})
		if err == nil {
			r.catchUp(base, changed)
		}
		if !apierrors.IsConflict(err) {
			return err
		}
		// Others write to the object often. That is harmless unless they have changed the records that this reconcile builds on.
		base = kube.EmptyLike(base)
		if err := r.Live.Get(ctx, client.ObjectKeyFromObject(r.stored), base); err != nil {
			return err
		}
		if base.GetUID() != r.stored.GetUID() || lastapplied.Text(base) != lastapplied.Text(r.stored) {
			return kube.ErrStale
		}
		return err
	})
	if apierrors.IsNotFound(err) {
		return kube.ErrStale
	} else if err != nil {
		return err
	}
	changeAll(r.stored)
	change(r.object)
	r.later, r.mustNotCarry = nil, false
	return nil
}

// catchUp gives the working copy the resourceVersion and the generation that our own edit has produced.
// It keeps the old ones if someone else's change came first, since this reconcile has not seen that change.
func (r *Request) catchUp(before, after client.Object) {
	if before == r.stored {
		r.stored.SetResourceVersion(after.GetResourceVersion())
		r.object.SetResourceVersion(after.GetResourceVersion())
	}
	if before.GetGeneration() == r.object.GetGeneration() {
		r.stored.SetGeneration(after.GetGeneration())
		r.object.SetGeneration(after.GetGeneration())
	}
}
