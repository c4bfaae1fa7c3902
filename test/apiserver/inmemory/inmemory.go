// Package inmemory is a Kubernetes API for the controllers' tests that lives in the test's own process. A write costs a
// fraction of what it costs on kube-apiserver and etcd, and ordinary clients and informers work against it.
//
// It serves the provider's kinds, Cluster API's Cluster and MachinePool, and the few built-in kinds that the controllers use.
// It prunes, defaults and validates by the CRDs with kube-apiserver's own code, and calls the provider's webhooks under their
// match conditions. It keeps generations, the status subresource, optimistic locks and finalizers.
//
// It keeps no managedFields, so it refuses server-side apply and a replace, which depend on them. It has no authorization and
// no dry run, and it checks only the metadata of built-in kinds. A test that needs any of those uses package apiserver.
package inmemory

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver/internal/manifests"
)

// api answers the requests of clients that have it as their transport.
type api struct {
	mux        *http.ServeMux
	admission  *admissionChain
	namespaces *store
}

// Start returns an API that holds only the namespace "default". Its Config works in this process alone.
func Start() (*apiserver.Server, error) {
	ctx := context.Background()
	scheme, err := manifests.NewScheme()
	if err != nil {
		return nil, err
	}
	set, err := manifests.Read(ctx)
	if err != nil {
		return nil, err
	}
	kinds := builtInKinds(scheme)
	for _, definition := range set.CRDs {
		custom, err := customKind(definition)
		if err != nil {
			return nil, fmt.Errorf("reading the CRD %s: %w", definition.Name, err)
		}
		kinds = append(kinds, custom)
	}

	a := &api{mux: http.NewServeMux()}
	a.serveDiscovery(kinds)
	for _, k := range kinds {
		objects := newStore(k)
		a.serveResource(objects)
		if k.Kind == namespaceKind {
			a.namespaces = objects
		}
	}

	// Nothing dials the host, since the transport answers by itself.
	config := &rest.Config{Host: "http://in-memory.invalid", Transport: a, QPS: -1}
	config.ContentType = runtime.ContentTypeJSON
	if a.admission, err = newAdmissionChain(set, config, scheme); err != nil {
		return nil, err
	}
	c, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}); err != nil {
		return nil, err
	}
	return &apiserver.Server{Config: config, Client: c, Scheme: scheme}, nil
}

// RoundTrip implements http.RoundTripper.
func (a *api) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	// As on a network, a request whose context has ended never arrives.
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	writer := &responseWriter{ResponseRecorder: httptest.NewRecorder()}
	// The mux notes the path's values in the request, which a transport must not change.
	a.mux.ServeHTTP(writer, request.WithContext(request.Context()))
	response := writer.Result()
	if writer.stream != nil {
		response.Body = writer.stream
	}
	return response, nil
}

// responseWriter lets the handler of a watch return at once, and leave behind a body that goes on.
type responseWriter struct {
	*httptest.ResponseRecorder
	stream *watcher
}
