package inmemory

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
)

// record is one version of an object. It is never changed once it is stored.
type record struct {
	meta metav1.ObjectMeta
	json []byte
}

// view is what a request wants to see: which objects, and in which form.
type view struct {
	selects      func(*record) bool
	metadataOnly bool
}

func (v view) encode(r *record) []byte {
	if !v.metadataOnly {
		return r.json
	}
	partial := metav1.PartialObjectMetadata{ObjectMeta: r.meta}
	partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
	data, _ := json.Marshal(partial) // Metadata always encodes.
	return data
}

// store holds the objects of one kind, and tells watchers of their changes.
type store struct {
	*kind

	mu       sync.Mutex
	version  int
	records  map[string]*record
	watchers map[*watcher]view
}

func newStore(k *kind) *store {
	return &store{kind: k, version: 1, records: map[string]*record{}, watchers: map[*watcher]view{}}
}

func (s *store) get(namespace, name string) (*record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.records[namespace+"/"+name]; found != nil {
		return found, nil
	}
	return nil, apierrors.NewNotFound(s.groupResource(), name)
}

// list returns the selected objects in the order of their names, and the store's version.
func (s *store) list(v view) ([]*record, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.selected(v), s.version
}

func (s *store) selected(v view) []*record {
	found := map[string]*record{}
	for key, r := range s.records {
		if v.selects(r) {
			found[key] = r
		}
	}
	var sorted []*record
	for _, key := range slices.Sorted(maps.Keys(found)) {
		sorted = append(sorted, found[key])
	}
	return sorted
}

// commit puts an object in the place of old, which is nil for a new one. With watch.Deleted it removes old instead.
// It returns errOvertaken if old is no longer what is stored.
func (s *store) commit(event watch.EventType, old *record, next *object) (*record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := next.meta.Namespace + "/" + next.meta.Name
	if s.records[key] != old {
		return nil, errOvertaken
	}
	next.meta.ResourceVersion = strconv.Itoa(s.version + 1)
	data, err := next.encode()
	if err != nil {
		return nil, err
	}
	s.version++
	stored := &record{meta: next.meta, json: data}
	if event == watch.Deleted {
		delete(s.records, key)
	} else {
		s.records[key] = stored
	}
	for w, v := range s.watchers {
		// An object that enters or leaves a selection is, to that watcher, added or deleted.
		was, is := old != nil && v.selects(old), event != watch.Deleted && v.selects(stored)
		switch {
		case was && is:
			w.send(watch.Modified, v.encode(stored))
		case was:
			w.send(watch.Deleted, v.encode(stored))
		case is:
			w.send(watch.Added, v.encode(stored))
		}
	}
	return stored, nil
}

// watch starts with the objects that exist, unless it is to continue from a version.
func (s *store) watch(ctx context.Context, v view, options metav1.ListOptions) (*watcher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := strconv.Itoa(s.version)
	wantsBookmark := options.SendInitialEvents != nil && *options.SendInitialEvents
	continues := !wantsBookmark && options.ResourceVersion != "" && options.ResourceVersion != "0"
	if continues && options.ResourceVersion != version {
		// No history is kept. A client answers this error by listing again.
		return nil, apierrors.NewResourceExpired("too old resource version")
	}

	w := &watcher{arrived: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithCancel(ctx)
	s.watchers[w] = v
	context.AfterFunc(w.ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
	})
	if !continues {
		for _, r := range s.selected(v) {
			w.send(watch.Added, v.encode(r))
		}
	}
	if wantsBookmark {
		bookmark := &object{
			meta:   metav1.ObjectMeta{ResourceVersion: version, Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}},
			fields: document{"apiVersion": s.GroupVersion().String(), "kind": s.Kind},
		}
		data, _ := bookmark.encode() // It holds only text.
		w.send(watch.Bookmark, v.encode(&record{meta: bookmark.meta, json: data}))
	}
	return w, nil
}

// watcher is the body of the response to a watch. Its buffer has no limit, so a slow reader holds up no write.
type watcher struct {
	ctx     context.Context
	cancel  context.CancelFunc
	arrived chan struct{}

	mu     sync.Mutex
	unread bytes.Buffer
}

func (w *watcher) send(event watch.EventType, object []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fmt.Fprintf(&w.unread, `{"type":%q,"object":%s}`+"\n", event, object)
	select {
	case w.arrived <- struct{}{}:
	default:
	}
}

// Read implements io.Reader.
func (w *watcher) Read(into []byte) (int, error) {
	for {
		w.mu.Lock()
		n, err := w.unread.Read(into)
		w.mu.Unlock()
		if err == nil {
			return n, nil
		}
		select {
		case <-w.arrived:
		case <-w.ctx.Done():
			return 0, io.EOF
		}
	}
}

// Close implements io.Closer.
func (w *watcher) Close() error {
	w.cancel()
	return nil
}
