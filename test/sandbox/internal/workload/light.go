package workload

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/capaks/cluster-api-provider-aks/test/sandbox/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox/internal/process"
)

// lightResources are what Cluster API uses in a managed cluster: Nodes for MachinePools,
// and Secrets and ConfigMaps for kubeadm's bootstrap tokens and cluster-info.
var lightResources = []metav1.APIResource{
	{Name: "nodes", Kind: "Node", Verbs: lightVerbs},
	{Name: "secrets", Kind: "Secret", Namespaced: true, Verbs: lightVerbs},
	{Name: "configmaps", Kind: "ConfigMap", Namespaced: true, Verbs: lightVerbs},
}

var lightVerbs = metav1.Verbs{"get", "list", "watch", "create", "update", "patch", "delete"}

// lightServer is a few handlers in this process, for when a kube-apiserver for each cluster is too much.
type lightServer struct {
	authenticate func(token string) (string, bool)
	mux          *http.ServeMux
	server       *http.Server
}

func newLightServer(authenticate func(string) (string, bool)) *lightServer {
	mux := http.NewServeMux()
	for path, body := range map[string]any{
		"/{$}":    metav1.RootPaths{Paths: []string{"/api", "/api/v1", "/apis"}},
		"/api":    metav1.APIVersions{Versions: []string{"v1"}},
		"/apis":   metav1.APIGroupList{},
		"/api/v1": metav1.APIResourceList{GroupVersion: "v1", APIResources: lightResources},
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { respond(w, http.StatusOK, body) })
	}
	for _, resource := range lightResources {
		newStore(resource).route(mux)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, apierrors.NewGenericServerResponse(http.StatusNotFound, r.Method, schema.GroupResource{}, "", "", 0, false))
	})
	return &lightServer{authenticate: authenticate, mux: mux}
}

func (s *lightServer) start(ctx context.Context, port int, credentials kube.Credentials) error {
	certificate, err := tls.X509KeyPair(credentials.Serving.Cert, credentials.Serving.Key)
	if err != nil {
		return err
	}
	listener, err := process.Listen(ctx, port)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:   s,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: credentials.CA.Pool(), ClientAuth: tls.VerifyClientCertIfGiven},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	s.server = server
	go server.ServeTLS(listener, "", "") //nolint:errcheck // It returns only when stop closes it.
	return nil
}

func (s *lightServer) stop() {
	if s.server != nil {
		_ = s.server.Close()
	}
}

func (s *lightServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if len(r.TLS.VerifiedChains) == 0 {
		if _, ok := s.authenticate(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); !ok {
			fail(w, apierrors.NewUnauthorized("Unauthorized"))
			return
		}
	}
	s.mux.ServeHTTP(w, r)
}

func respond(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The caller may have gone.
}

// fail answers with a Status. An error that is not one is the request's fault.
func fail(w http.ResponseWriter, err error) {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		failure = apierrors.NewBadRequest(err.Error())
	}
	status := failure.Status()
	status.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Status"))
	respond(w, int(status.Code), status)
}
