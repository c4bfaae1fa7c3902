package controllers

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

// The tests share one real API server, with the webhooks, and one set of informers. Each has a world of its own.
var (
	server    *apiserver.Server
	informers cache.Cache
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	code, err := runSuite(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runSuite(m *testing.M) (int, error) {
	var err error
	if server, err = apiserver.Start(apiserver.Options{Webhooks: true}); err != nil {
		return 0, err
	}
	defer func() { _ = server.Stop() }()
	options := CacheOptions("")
	options.Scheme = server.Scheme
	if informers, err = cache.New(server.Config, options); err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if err := reconciler.AddIndexes(ctx, informers); err != nil {
		return 0, err
	}
	go func() { _ = informers.Start(ctx) }()
	informers.WaitForCacheSync(ctx)
	return m.Run(), nil
}

// newCachedClient reads from the informers, as the manager's client does. Each write returns only once they show it,
// which makes a test's steps repeatable, and is then reported to wrote.
func newCachedClient(wrote func(client.Object)) (client.Client, error) {
	base, err := client.NewWithWatch(server.Config, client.Options{
		Scheme: server.Scheme, Mapper: server.Client.RESTMapper(),
		Cache: &client.CacheOptions{Reader: informers, DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}},
	})
	if err != nil {
		return nil, err
	}
	after := func(ctx context.Context, object client.Object, err error) error {
		if err != nil {
			return err
		}
		wrote(object)
		return awaitInformers(ctx, object)
	}
	return interceptor.NewClient(base, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, opts ...client.GetOption) error {
			if _, ok := o.(*metav1.PartialObjectMetadata); ok {
				return informers.Get(ctx, key, o, opts...)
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
			if err := server.Client.Get(ctx, client.ObjectKeyFromObject(o), left); apierrors.IsNotFound(err) {
				left = kube.Copy(o)
				left.SetResourceVersion("")
			}
			return after(ctx, left, nil)
		},
	}), nil
}

// awaitInformers waits until they have caught up with an object; one without a resourceVersion is gone.
func awaitInformers(ctx context.Context, written client.Object) error {
	gone := written.GetResourceVersion() == "" || kube.Deleting(written) && len(written.GetFinalizers()) == 0
	want, _ := strconv.Atoi(written.GetResourceVersion())
	return wait.PollUntilContextTimeout(ctx, 500*time.Microsecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		seen := kube.EmptyLike(written)
		switch written.(type) {
		case *corev1.Secret:
			seen = kube.MetadataOf(kube.SecretKind)
		case *corev1.ConfigMap:
			seen = kube.MetadataOf(kube.ConfigMapKind)
		}
		if err := informers.Get(ctx, client.ObjectKeyFromObject(written), seen); err != nil {
			return gone, client.IgnoreNotFound(err)
		}
		have, _ := strconv.Atoi(seen.GetResourceVersion())
		return !gone && have >= want, nil
	})
}
