package controllers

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

const (
	secretKind    = "Secret"
	configMapKind = "ConfigMap"
)

// reader reads Secrets and ConfigMaps without holding those that nobody asks for. Only their metadata is watched;
// one that is asked for is fetched, and kept for as long as its resourceVersion stays the same.
type reader struct {
	client.Reader
	live      client.Reader
	namespace string
	kept      sync.Map // keptKey to keptObject
}

type keptKey struct {
	kind string
	client.ObjectKey
}

type keptObject struct {
	resourceVersion string
	protobuf        packed.Bytes
}

type protobufObject interface {
	client.Object
	Reset()
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func newReader(cached, live client.Reader, namespace string) *reader {
	return &reader{Reader: cached, live: live, namespace: namespace}
}

func metadataOf(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

func (r *reader) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if !r.covers(key.Namespace) {
		return r.live.Get(ctx, key, into, options...)
	}
	switch into := into.(type) {
	case *corev1.Secret:
		return r.getKept(ctx, keptKey{secretKind, key}, into)
	case *corev1.ConfigMap:
		return r.getKept(ctx, keptKey{configMapKind, key}, into)
	default:
		return r.Reader.Get(ctx, key, into, options...)
	}
}

// covers reports whether the informers see a namespace.
func (r *reader) covers(namespace string) bool {
	return r.namespace == "" || namespace == "" || namespace == r.namespace
}

func (r *reader) getKept(ctx context.Context, key keptKey, into protobufObject) error {
	metadata := metadataOf(key.kind)
	if err := r.Reader.Get(ctx, key.ObjectKey, metadata); err != nil {
		return err
	}
	value, _ := r.kept.Load(key)
	if kept, ok := value.(keptObject); ok && kept.resourceVersion == metadata.ResourceVersion {
		into.Reset()
		return into.Unmarshal(kept.protobuf.Unpack())
	}
	if err := r.live.Get(ctx, key.ObjectKey, into); err != nil {
		return err
	}
	into.SetManagedFields(nil)
	protobuf, err := into.Marshal()
	if err == nil {
		r.kept.Store(key, keptObject{into.GetResourceVersion(), packed.Pack(protobuf)})
	}
	return err
}

func (r *reader) forgetDeleted(ctx context.Context, informers cache.Informers) error {
	for _, kind := range []string{secretKind, configMapKind} {
		informer, err := informers.GetInformer(ctx, metadataOf(kind))
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
			if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
				r.kept.Delete(keptKey{kind, name.AsNamespacedName()})
			}
		}}); err != nil {
			return err
		}
	}
	return nil
}
