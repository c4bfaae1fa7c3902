package hub

import (
	"context"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

// secretWatch follows one Secret that a registry names. The manager's cache holds only Clusters' Secrets, and a watch for each of
// these keeps all other Secrets out of the add-on's memory.
type secretWatch struct {
	cancel context.CancelFunc

	mu     sync.Mutex
	secret registries.Secret
}

func watchSecret(ctx context.Context, client cache.Getter, key types.NamespacedName, changed func()) *secretWatch {
	w := &secretWatch{}
	ctx, w.cancel = context.WithCancel(ctx)
	update := func(change func(*registries.Secret)) {
		w.mu.Lock()
		defer w.mu.Unlock()
		change(&w.secret)
		changed()
	}
	seen := func(item any) {
		update(func(secret *registries.Secret) {
			secret.Exists, secret.Data = true, map[string][]byte{}
			maps.Copy(secret.Data, item.(*corev1.Secret).Data)
		})
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client, "secrets", key.Namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, key.Name)),
		ObjectType:    &corev1.Secret{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    seen,
			UpdateFunc: func(_, item any) { seen(item) },
			DeleteFunc: func(any) { update(func(secret *registries.Secret) { secret.Exists = false }) },
		},
	})
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			update(func(secret *registries.Secret) { secret.Synced = true })
		}
	}()
	return w
}

func (w *secretWatch) read() registries.Secret {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.secret
}
