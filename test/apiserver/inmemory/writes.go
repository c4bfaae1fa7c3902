package inmemory

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/watch"
)

var (
	// errOvertaken means that another write came between reading an object and storing its next version.
	errOvertaken = errors.New("the object has been modified; please apply your changes to the latest version and try again")

	metadataPath = field.NewPath("metadata")
)

// write is one request to create, change or delete an object. Its steps come in kube-apiserver's order.
type write struct {
	*api
	store           *store
	namespace, name string
	fieldManager    string
	// toStatus is set for a write to the status subresource.
	toStatus bool
}

func (w *write) create(ctx context.Context, sent document) (*record, error) {
	if w.store.namespaced {
		if _, err := w.namespaces.get("", w.namespace); err != nil {
			return nil, err
		}
	}
	next, err := newObject(w.store.kind, sent)
	if err != nil {
		return nil, err
	}
	if next.meta.ResourceVersion != "" {
		return nil, apierrors.NewBadRequest("resourceVersion should not be set on objects to be created")
	}
	next.meta.Namespace, next.meta.UID, next.meta.CreationTimestamp = w.namespace, "", metav1.Time{}
	next.meta.DeletionTimestamp, next.meta.DeletionGracePeriodSeconds = nil, nil
	if next, err = w.admission.mutate(ctx, w, nil, next); err != nil {
		return nil, err
	}

	next.meta.UID, next.meta.CreationTimestamp = uuid.NewUUID(), metav1.Now().Rfc3339Copy()
	if next.meta.Name == "" && next.meta.GenerateName != "" {
		next.meta.Name = next.meta.GenerateName + rand.String(5)
	}
	if w.store.custom {
		next.meta.Generation = 1
	}
	if w.store.hasStatus {
		delete(next.fields, "status")
	}
	faults := validation.ValidateObjectMeta(&next.meta, w.store.namespaced, validation.NameIsDNSSubdomain, metadataPath)
	for _, name := range []string{"spec", "status"} {
		faults = append(faults, w.store.validate(ctx, name, nil, next.fields)...)
	}
	if len(faults) > 0 {
		return nil, apierrors.NewInvalid(w.store.GroupKind(), next.meta.Name, faults)
	}
	if err := w.admission.validate(ctx, w, nil, next); err != nil {
		return nil, err
	}
	stored, err := w.store.commit(watch.Added, nil, next)
	if errors.Is(err, errOvertaken) {
		return nil, apierrors.NewAlreadyExists(w.store.groupResource(), next.meta.Name)
	}
	return stored, err
}

// onStored makes an attempt on the stored object, and another whenever a different write has overtaken it.
func (w *write) onStored(attempt func(stored *record, parsed document) (*record, error)) (*record, error) {
	for {
		stored, err := w.store.get(w.namespace, w.name)
		if err != nil {
			return nil, err
		}
		parsed, err := parse(stored.json)
		if err != nil {
			return nil, err
		}
		if result, err := attempt(stored, parsed); !errors.Is(err, errOvertaken) {
			return result, err
		}
	}
}

// update serves both PUT and PATCH. change returns what the request makes of the stored object.
func (w *write) update(ctx context.Context, change func(stored document) document) (*record, error) {
	return w.onStored(func(stored *record, parsed document) (*record, error) {
		old := objectOf(stored, parsed)
		next, err := newObject(w.store.kind, change(parsed))
		if err != nil {
			return nil, err
		}
		if w.store.custom && (next.meta.UID == "" || next.meta.CreationTimestamp.IsZero()) {
			return nil, unsupported("a replace")
		}
		if next.meta.ResourceVersion != "" && next.meta.ResourceVersion != old.meta.ResourceVersion {
			return nil, apierrors.NewConflict(w.store.groupResource(), w.name, errOvertaken)
		}
		if next, err = w.admit(ctx, old, next); err != nil {
			return nil, err
		}
		switch {
		case next.meta.DeletionTimestamp != nil && len(next.meta.Finalizers) == 0:
			// kube-apiserver never stores this last change. It shows it to the caller alone.
			if _, err := w.store.commit(watch.Deleted, stored, old); err != nil {
				return nil, err
			}
			data, err := next.encode()
			return &record{meta: next.meta, json: data}, err
		case reflect.DeepEqual(old.fields, next.fields) && equality.Semantic.DeepEqual(old.meta, next.meta):
			return stored, nil
		default:
			return w.store.commit(watch.Modified, stored, next)
		}
	})
}

// admit returns what an update may store.
func (w *write) admit(ctx context.Context, old, sent *object) (*object, error) {
	if w.toStatus {
		next := &object{meta: old.meta, fields: merged(old.fields, nil)}
		next.takeStatus(sent)
		if faults := w.store.validate(ctx, "status", old.fields, next.fields); len(faults) > 0 {
			return nil, apierrors.NewInvalid(w.store.GroupKind(), w.name, faults)
		}
		return next, nil
	}

	next, err := w.admission.mutate(ctx, w, old, sent)
	if err != nil {
		return nil, err
	}
	if w.store.hasStatus {
		next.takeStatus(old)
	}
	next.meta.ResourceVersion, next.meta.Generation = old.meta.ResourceVersion, old.meta.Generation
	next.meta.CreationTimestamp = old.meta.CreationTimestamp
	if next.meta.UID == "" {
		next.meta.UID = old.meta.UID
	}
	if old.meta.DeletionTimestamp != nil {
		next.meta.DeletionTimestamp, next.meta.DeletionGracePeriodSeconds = old.meta.DeletionTimestamp, old.meta.DeletionGracePeriodSeconds
	}
	if w.store.custom && !reflect.DeepEqual(old.fields, next.fields) {
		next.meta.Generation++
	}
	faults := slices.Concat(
		validation.ValidateObjectMeta(&next.meta, w.store.namespaced, validation.NameIsDNSSubdomain, metadataPath),
		validation.ValidateObjectMetaUpdate(&next.meta, &old.meta, metadataPath))
	for _, name := range []string{"spec", "status"} {
		if !reflect.DeepEqual(old.fields[name], next.fields[name]) {
			faults = append(faults, w.store.validate(ctx, name, old.fields, next.fields)...)
		}
	}
	if len(faults) > 0 {
		return nil, apierrors.NewInvalid(w.store.GroupKind(), w.name, faults)
	}
	return next, w.admission.validate(ctx, w, old, next)
}

// delete removes an object, or marks it as being deleted if it has finalizers.
func (w *write) delete(options metav1.DeleteOptions) (*record, error) {
	return w.onStored(func(stored *record, parsed document) (*record, error) {
		if wanted := options.Preconditions; wanted != nil {
			otherObject := wanted.UID != nil && *wanted.UID != stored.meta.UID
			otherVersion := wanted.ResourceVersion != nil && *wanted.ResourceVersion != stored.meta.ResourceVersion
			if otherObject || otherVersion {
				return nil, apierrors.NewConflict(w.store.groupResource(), w.name, errors.New("a precondition failed"))
			}
		}
		next := objectOf(stored, parsed)
		if options.PropagationPolicy != nil {
			next.meta.Finalizers = finalizersFor(*options.PropagationPolicy, next.meta.Finalizers)
		}
		if len(next.meta.Finalizers) == 0 {
			return w.store.commit(watch.Deleted, stored, next)
		}
		if next.meta.DeletionTimestamp == nil {
			next.meta.DeletionTimestamp, next.meta.DeletionGracePeriodSeconds = new(metav1.Now().Rfc3339Copy()), new(int64(0))
			if w.store.custom {
				next.meta.Generation++
			}
		}
		if equality.Semantic.DeepEqual(stored.meta, next.meta) {
			return stored, nil
		}
		return w.store.commit(watch.Modified, stored, next)
	})
}

// finalizersFor leaves, of the garbage collector's two finalizers, only the one that the policy asks for.
func finalizersFor(policy metav1.DeletionPropagation, finalizers []string) []string {
	for asksForIt, finalizer := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	} {
		if policy != asksForIt {
			finalizers = slices.DeleteFunc(finalizers, func(other string) bool { return other == finalizer })
		} else if !slices.Contains(finalizers, finalizer) {
			finalizers = append(finalizers, finalizer)
		}
	}
	return finalizers
}
