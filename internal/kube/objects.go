// Package kube holds helpers for reading and patching Kubernetes objects. The controllers and the command line share them.
package kube

import (
	"context"
	"errors"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrStale says that a decision rested on an outdated copy of an object, so the work must start again.
var ErrStale = errors.New("the object has changed since it was read")

// Find returns an object, or nil if there is none of that name.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Deleting reports whether an object's deletion has been requested.
func Deleting(object metav1.Object) bool { return !object.GetDeletionTimestamp().IsZero() }

// SetAnnotation sets an annotation. An empty value removes it.
func SetAnnotation(object metav1.Object, key, value string) {
	object.SetAnnotations(WithEntry(object.GetAnnotations(), key, value))
}

// SetLabel sets a label. An empty value removes it.
func SetLabel(object metav1.Object, key, value string) {
	object.SetLabels(WithEntry(object.GetLabels(), key, value))
}

// WithEntry sets a key in a map that may be nil, and returns the map. An empty value removes the key.
func WithEntry(entries map[string]string, key, value string) map[string]string {
	if value == "" {
		delete(entries, key)
		return entries
	}
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

// Copy returns a deep copy of an object.
func Copy(object client.Object) client.Object {
	return object.DeepCopyObject().(client.Object)
}

// EmptyLike returns an empty object of the same type, to read an object into again.
// Decoding into the filled one would keep the fields that have since been removed.
func EmptyLike(object client.Object) client.Object {
	return reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
}

// Same reports whether two objects are equal. It tries the plain comparison first, which is far cheaper and nearly always enough.
func Same(a, b client.Object) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}

// PatchIfChanged calls change, which edits the object, and patches the object if that made a difference.
func PatchIfChanged(ctx context.Context, c client.Client, object client.Object, change func(), options ...client.PatchOption) error {
	before := Copy(object)
	change()
	return PatchFrom(ctx, c, before, object, options...)
}

// PatchFrom patches an object if it differs from before. The patch fails if someone else has changed the object since.
func PatchFrom(ctx context.Context, c client.Client, before, object client.Object, options ...client.PatchOption) error {
	if Same(before, object) {
		return nil
	}
	err := c.Patch(ctx, object, LockedPatch(before), options...)
	if apierrors.IsNotFound(err) {
		return ErrStale
	}
	return err
}

// LockedPatch is a merge patch that the API server takes only while the object has the resourceVersion of before.
func LockedPatch(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

// Truncate shortens text to a number of bytes, since the API server limits the size of messages and events.
func Truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("...")], "") + "..."
}
