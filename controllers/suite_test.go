package controllers

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver/inmemory"
)

var allOnRealAPIServer = flag.Bool("real-api-server", false, "run every test on kube-apiserver and etcd, not on the in-memory API")

var (
	// server is the Kubernetes API that the tests share. Each has a world of its own there.
	server *sharedAPI
	// realServer is for the tests that call needRealAPIServer. The first of them starts it.
	realServer = sync.OnceValues(func() (*sharedAPI, error) {
		return startSharedAPI(func() (*apiserver.Server, error) { return apiserver.Start(apiserver.Options{Webhooks: true}) })
	})
	// onRealServer holds the names of those tests.
	onRealServer sync.Map
	// stopAtExit holds a function for each API that has been started.
	stopAtExit []func()
)

func TestMain(m *testing.M) {
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	var err error
	if *allOnRealAPIServer {
		server, err = realServer()
	} else {
		server, err = startSharedAPI(inmemory.Start)
	}
	code := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		code = m.Run()
	}
	for _, stop := range stopAtExit {
		stop()
	}
	os.Exit(code)
}

// needRealAPIServer puts the worlds of a top-level test and of its subtests on kube-apiserver.
// It is for a test of what the in-memory API lacks, such as managedFields.
func needRealAPIServer(t *testing.T) { onRealServer.Store(t.Name(), true) }

// apiFor returns the API on which a test's worlds live.
func apiFor(t testing.TB) (*sharedAPI, error) {
	topLevel, _, _ := strings.Cut(t.Name(), "/")
	if _, needed := onRealServer.Load(topLevel); needed {
		return realServer()
	}
	return server, nil
}

// sharedAPI is a Kubernetes API with the provider's webhooks, and one set of informers.
type sharedAPI struct {
	*apiserver.Server
	informers cache.Cache
	// cached reads from the informers, as the manager's client does.
	cached client.WithWatch

	mu sync.Mutex
	// nextEvent holds, for each informer that someone has waited on, a channel that its next event closes.
	nextEvent map[cache.Informer]chan struct{}
}

func startSharedAPI(start func() (*apiserver.Server, error)) (*sharedAPI, error) {
	started, err := start()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopAtExit = append(stopAtExit, func() {
		cancel()
		_ = started.Stop()
	})

	api := &sharedAPI{Server: started, nextEvent: map[cache.Informer]chan struct{}{}}
	options := CacheOptions("")
	options.Scheme = api.Scheme
	if api.informers, err = cache.New(api.Config, options); err != nil {
		return nil, err
	}
	if err := reconciler.AddIndexes(ctx, api.informers); err != nil {
		return nil, err
	}
	go func() { _ = api.informers.Start(ctx) }()
	api.informers.WaitForCacheSync(ctx)
	api.cached, err = client.NewWithWatch(api.Config, client.Options{
		Scheme: api.Scheme, Mapper: api.Client.RESTMapper(),
		Cache: &client.CacheOptions{Reader: api.informers, DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}},
	})
	return api, err
}

// newCachedClient reads from the informers, as the manager's client does. Each write returns only once they show it,
// which makes a test's steps repeatable, and is then reported to wrote.
func (api *sharedAPI) newCachedClient(wrote func(client.Object)) client.Client {
	after := func(ctx context.Context, object client.Object, err error) error {
		if err != nil {
			return err
		}
		wrote(object)
		return api.awaitInformers(ctx, object)
	}
	return interceptor.NewClient(api.cached, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, opts ...client.GetOption) error {
			if _, ok := o.(*metav1.PartialObjectMetadata); ok {
				return api.informers.Get(ctx, key, o, opts...)
			}
			return c.Get(ctx, key, o, opts...)
		},
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			return after(ctx, o, c.Create(ctx, o, opts...))
		},
		Update: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.UpdateOption) error {
			return after(ctx, o, c.Update(ctx, o, opts...))
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, p client.Patch, opts ...client.PatchOption) error {
			return after(ctx, o, c.Patch(ctx, o, p, opts...))
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, sub string, o client.Object, p client.Patch, opts ...client.SubResourcePatchOption) error {
			return after(ctx, o, c.SubResource(sub).Patch(ctx, o, p, opts...))
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
			if err := c.Delete(ctx, o, opts...); err != nil {
				return err
			}
			left := kube.EmptyLike(o)
			if err := api.Client.Get(ctx, client.ObjectKeyFromObject(o), left); apierrors.IsNotFound(err) {
				left = kube.Copy(o)
				left.SetResourceVersion("")
			}
			return after(ctx, left, nil)
		},
	})
}

// awaitInformers waits until they have caught up with an object; one without a resourceVersion is gone.
func (api *sharedAPI) awaitInformers(ctx context.Context, written client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	gone := written.GetResourceVersion() == "" || kube.Deleting(written) && len(written.GetFinalizers()) == 0
	want, _ := strconv.Atoi(written.GetResourceVersion())
	seen := kube.EmptyLike(written)
	switch written.(type) {
	case *corev1.Secret:
		seen = kube.MetadataOf(kube.SecretKind)
	case *corev1.ConfigMap:
		seen = kube.MetadataOf(kube.ConfigMapKind)
	}
	informer, err := api.informers.GetInformer(ctx, seen)
	if err != nil {
		return err
	}
	for {
		// The channel is taken before the read, so that no event falls between the two.
		event, err := api.nextEventOf(informer)
		if err != nil {
			return err
		}
		err = api.informers.Get(ctx, client.ObjectKeyFromObject(written), seen, client.UnsafeDisableDeepCopy)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		have, _ := strconv.Atoi(seen.GetResourceVersion())
		if exists := err == nil; gone && !exists || !gone && exists && have >= want {
			return nil
		}
		select {
		case <-event:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// nextEventOf returns a channel that is closed once the informer's cache has changed.
func (api *sharedAPI) nextEventOf(informer cache.Informer) (<-chan struct{}, error) {
	api.mu.Lock()
	defer api.mu.Unlock()
	if event, known := api.nextEvent[informer]; known {
		return event, nil
	}
	api.nextEvent[informer] = make(chan struct{})
	announce := func(any) {
		api.mu.Lock()
		defer api.mu.Unlock()
		close(api.nextEvent[informer])
		api.nextEvent[informer] = make(chan struct{})
	}
	_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: announce, UpdateFunc: func(_, object any) { announce(object) }, DeleteFunc: announce,
	})
	return api.nextEvent[informer], err
}
