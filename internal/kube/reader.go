package kube

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/internal/packed"
)

// The kinds of which the informers hold only the metadata.
const (
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
)

// Reader extends the informers' cache to Secrets, ConfigMaps and the namespaces that the manager does not watch.
//
// A management cluster holds many Secrets and ConfigMaps that are not ours, so the informers watch only their metadata.
// The Reader fetches one when it is first asked for, and keeps it for as long as its resourceVersion stays the same.
type Reader struct {
	client.Reader
	live      client.Reader
	namespace string
	fetched   sync.Map // It maps a fetchedKey to a fetchedObject.
}

type fetchedKey struct {
	kind string
	client.ObjectKey
}

type fetchedObject struct {
	resourceVersion string
	protobuf        packed.Bytes
}

type protobufObject interface {
	client.Object
	Reset()
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// NewReader returns a Reader. The namespace is the only one that cached covers, or "" if it covers all.
func NewReader(cached, live client.Reader, namespace string) *Reader {
	return &Reader{Reader: cached, live: live, namespace: namespace}
}

// MetadataOf returns the object with which to watch or read only the metadata of a core kind.
func MetadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// Get reads an object, and calls the API server only if no current copy is at hand.
func (r *Reader) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if !r.Covers(key.Namespace) {
		return r.live.Get(ctx, key, into, options...)
	}
	switch into := into.(type) {
	case *corev1.Secret:
		return r.fetch(ctx, fetchedKey{SecretKind, key}, into)
	case *corev1.ConfigMap:
		return r.fetch(ctx, fetchedKey{ConfigMapKind, key}, into)
	default:
		return r.Reader.Get(ctx, key, into, options...)
	}
}

// Covers reports whether the informers see a namespace.
func (r *Reader) Covers(namespace string) bool {
	return r.namespace == "" || namespace == "" || namespace == r.namespace
}

func (r *Reader) fetch(ctx context.Context, key fetchedKey, into protobufObject) error {
	metadata := MetadataOf(key.kind)
	if err := r.Reader.Get(ctx, key.ObjectKey, metadata); err != nil {
		return err
	}
	value, _ := r.fetched.Load(key)
	if fetched, ok := value.(fetchedObject); ok && fetched.resourceVersion == metadata.ResourceVersion {
		into.Reset()
		return into.Unmarshal(fetched.protobuf.Unpack())
	}
	if err := r.live.Get(ctx, key.ObjectKey, into); err != nil {
		return err
	}
	into.SetManagedFields(nil)
	protobuf, err := into.Marshal()
	if err == nil {
		r.fetched.Store(key, fetchedObject{into.GetResourceVersion(), packed.Pack(protobuf)})
	}
	return err
}

// ForgetDeleted makes the Reader drop its copy of each Secret and ConfigMap that the informers see deleted.
func (r *Reader) ForgetDeleted(ctx context.Context, informers cache.Informers) error {
	for _, kind := range []string{SecretKind, ConfigMapKind} {
		informer, err := informers.GetInformer(ctx, MetadataOf(kind))
		if err != nil {
			return err
		}
		forget := func(object any) {
			if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
				r.fetched.Delete(fetchedKey{kind, name.AsNamespacedName()})
			}
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: forget}); err != nil {
			return err
		}
	}
	return nil
}
