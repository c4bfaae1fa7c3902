package members

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// callTimeout bounds one write to a member.
	callTimeout = 30 * time.Second
	// cacheUpdateTimeout bounds the wait for a write to appear in the cache. After it, the cache counts as stale.
	cacheUpdateTimeout = 30 * time.Second
	// cachePollInterval is how often the cache is checked during that wait.
	cachePollInterval = 2 * time.Millisecond
)

var errPaused = errors.New("the member is paused")

type object interface {
	client.Object
	comparable
}

// store caches one kind of object in one member, and writes objects of that kind. Callers must not modify what it returns.
type store[T object] struct {
	session  *session
	kind     string
	informer cache.SharedIndexInformer
}

// storeOptions say what a store watches, and whom it tells.
type storeOptions[T object] struct {
	list client.ObjectList
	// only limits the watch to one object, if it has a name.
	only types.NamespacedName
	// changed is called with both the old and the new state of an object that changes after the first list.
	changed func(T)
	// indexes map an object to the Service that it belongs to, if any.
	indexes map[string]func(T) (types.NamespacedName, bool)
}

// plainLists turns streaming lists off. A server that cannot stream answers with an error, which would count as a lost member.
type plainLists struct{ *cache.ListWatch }

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

func newStore[T object](s *session, w storeOptions[T]) *store[T] {
	kind := reflect.TypeFor[T]().Elem()
	indexers := cache.Indexers{}
	for name, index := range w.indexes {
		indexers[name] = func(item any) ([]string, error) {
			if key, ok := index(item.(T)); ok {
				return []string{key.String()}, nil
			}
			return nil, nil
		}
	}
	informer := cache.NewSharedIndexInformer(w.listWatch(s), reflect.New(kind).Interface().(T), 0, indexers)
	changed := func(item any) {
		if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		w.changed(item.(T))
	}
	// These two calls fail only on an informer that has started.
	_ = informer.SetTransform(trimForCache)
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(item any, inFirstList bool) {
			if !inFirstList {
				changed(item)
			}
		},
		UpdateFunc: func(before, after any) { changed(before); changed(after) },
		DeleteFunc: changed,
	})
	s.informers = append(s.informers, informer)
	return &store[T]{session: s, kind: kind.Name(), informer: informer}
}

func (w storeOptions[T]) listWatch(s *session) cache.ListerWatcher {
	options := func(raw metav1.ListOptions) *client.ListOptions {
		if w.only.Name != "" {
			raw.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, w.only.Name).String()
		}
		return &client.ListOptions{Namespace: w.only.Namespace, Limit: raw.Limit, Continue: raw.Continue, Raw: &raw}
	}
	// The informer would silently retry any failure, so we end the session instead. Only an expired resource version is routine.
	check := func(err error) error {
		if err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			s.end(fmt.Errorf("reading %T: %w", w.list, err))
		}
		return err
	}
	return plainLists{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			// A list from a lagging server could lack an export, whose import would then be deleted.
			raw.ResourceVersion = ""
			list := w.list.DeepCopyObject().(client.ObjectList)
			return list, check(s.client.List(ctx, list, options(raw)))
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			events, err := s.client.Watch(ctx, w.list, options(raw))
			return events, check(err)
		},
	}}
}

// trimForCache drops the managed fields, which only take memory, and the kind, which differs between encodings. An update that has
// no managed fields leaves the server's as they are.
func trimForCache(item any) (any, error) {
	if o, ok := item.(client.Object); ok {
		o.SetManagedFields(nil)
		o.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return item, nil
}

// get returns the cached object, or nil if it does not exist.
func (s *store[T]) get(key types.NamespacedName) T {
	item, _, _ := s.informer.GetStore().GetByKey(cache.NamespacedNameAsObjectName(key).String()) // A cache's store never fails.
	found, _ := item.(T)
	return found
}

func (s *store[T]) keys() []types.NamespacedName { return parseKeys(s.informer.GetStore().ListKeys()) }

func (s *store[T]) indexKeys(index string) []types.NamespacedName {
	return parseKeys(s.informer.GetIndexer().ListIndexFuncValues(index))
}

func (s *store[T]) byIndex(index string, key types.NamespacedName) []T {
	items, _ := s.informer.GetIndexer().ByIndex(index, key.String()) // It fails only for an index that does not exist.
	found := make([]T, len(items))
	for i, item := range items {
		found[i] = item.(T)
	}
	return found
}

func parseKeys(texts []string) []types.NamespacedName {
	var keys []types.NamespacedName
	for _, text := range texts {
		if name, err := cache.ParseObjectName(text); err == nil {
			keys = append(keys, name.AsNamespacedName())
		}
	}
	return keys
}

// ensure creates, updates or deletes an object to turn have into want, where nil means absent. It returns the object as the server
// then has it, and makes no request if the two are equal. The server refuses the write if have is out of date.
func (s *store[T]) ensure(ctx context.Context, have, want T) (T, error) {
	var none T
	c := s.session.client
	switch {
	case have == want, have != none && want != none && equality.Semantic.DeepEqual(have, want):
		return have, nil
	case have == none:
		return s.write(ctx, "creating", want, func(ctx context.Context, o T) error { return c.Create(ctx, o) })
	case want != none:
		return s.write(ctx, "updating", want, func(ctx context.Context, o T) error { return c.Update(ctx, o) })
	case !have.GetDeletionTimestamp().IsZero():
		return none, nil
	}
	_, err := s.write(ctx, "deleting", have, func(ctx context.Context, o T) error {
		err := c.Delete(ctx, o, client.Preconditions{UID: new(o.GetUID()), ResourceVersion: new(o.GetResourceVersion())})
		o.SetResourceVersion("")
		return client.IgnoreNotFound(err)
	})
	return none, err
}

// ensureStatus updates an object's status if it differs. have and want must be equal in everything else.
func (s *store[T]) ensureStatus(ctx context.Context, have, want T) error {
	if equality.Semantic.DeepEqual(have, want) {
		return nil
	}
	update := func(ctx context.Context, o T) error { return s.session.client.Status().Update(ctx, o) }
	_, err := s.write(ctx, "updating the status of", want, update)
	return err
}

// write makes one call, and returns once the cache shows the change, so that the next reconcile does not repeat it.
func (s *store[T]) write(ctx context.Context, doing string, o T, call func(context.Context, T) error) (T, error) {
	var none T
	if s.session.paused() {
		return none, errPaused
	}
	// The response is decoded into the object, parts of which belong to caches, so we send a copy.
	o = o.DeepCopyObject().(T)
	key, before := client.ObjectKeyFromObject(o), o.GetResourceVersion()
	log.FromContext(ctx).V(2).Info("Writing", "action", doing, "kind", s.kind, "object", key)
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := call(callCtx, o); err != nil {
		return none, fmt.Errorf("%s %s %s: %w", doing, s.kind, key.Name, err)
	}
	cached := func(context.Context) (bool, error) { return s.hasSeenWrite(key, before, o.GetResourceVersion()), nil }
	if wait.PollUntilContextTimeout(ctx, cachePollInterval, cacheUpdateTimeout, true, cached) != nil {
		// Going on would repeat writes, and could leave objects behind in a member that seems clean.
		err := fmt.Errorf("the watch did not report a write to %s %s within %s", s.kind, key, cacheUpdateTimeout)
		s.session.end(err)
		return none, err
	}
	return o, nil
}

// hasSeenWrite reports whether the cache has seen a write that took an object from one resource version to another. An empty
// version means that the object is absent.
func (s *store[T]) hasSeenWrite(key types.NamespacedName, before, after string) bool {
	var none T
	if cached := s.get(key); cached != none {
		return before == after || cached.GetResourceVersion() != before
	}
	// A new object may have come and gone already.
	order, err := resourceversion.CompareResourceVersion(s.informer.GetStore().LastStoreSyncResourceVersion(), after)
	return before != "" || err == nil && order >= 0
}
