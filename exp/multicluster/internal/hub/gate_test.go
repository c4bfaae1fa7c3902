package hub

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// probePath is where the add-on probes a member, also at rest.
const probePath = "/livez"

// gate stands between the add-on and an API server. It records requests, can fail or stall them, and shows only one
// namespace's Services, so that tests can share the servers.
type gate struct {
	server *httptest.Server
	probes atomic.Int32

	mu       sync.Mutex
	token    string
	requests []string
	isCut    bool
	noWatch  bool
	stalled  string
	released chan struct{}
	// deafened counts, by resource, the calls of deafen.
	deafened map[string]int
}

func newGate(t *testing.T, config *rest.Config, namespace string) *gate {
	g := NewWithT(t)
	target, err := url.Parse(config.Host)
	g.Expect(err).NotTo(HaveOccurred())
	transport, err := rest.TransportFor(config)
	g.Expect(err).NotTo(HaveOccurred())
	quiet := log.New(io.Discard, "", 0)
	proxy := &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Authorization")
		if r.In.Method == http.MethodGet && slices.Contains([]string{"services", "endpointslices", "serviceexports", "serviceimports"}, path.Base(r.In.URL.Path)) {
			query := r.Out.URL.Query()
			query.Set("fieldSelector", "metadata.namespace="+namespace)
			r.Out.URL.RawQuery = query.Encode()
		}
	}}

	gt := &gate{token: rand.Text(), deafened: map[string]int{}}
	gt.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gt.admit(w, r) {
			proxy.ServeHTTP(gt.answer(w, r), r)
		}
	}))
	gt.server.EnableHTTP2, gt.server.Config.ErrorLog = true, quiet
	gt.server.StartTLS()
	t.Cleanup(func() {
		gt.cut()
		gt.server.Close()
	})
	return gt
}

func (gt *gate) admit(w http.ResponseWriter, r *http.Request) bool {
	gt.mu.Lock()
	if r.URL.Path == probePath {
		gt.probes.Add(1)
	} else {
		gt.requests = append(gt.requests, r.Method+" "+r.URL.Path)
	}
	token, isCut, noWatch, stalled, released := gt.token, gt.isCut, gt.noWatch, gt.stalled, gt.released
	gt.mu.Unlock()
	switch {
	case isCut:
		panic(http.ErrAbortHandler)
	// A probe may fall between the rotation of a token and its publication, and must not make a test lose its session.
	case r.Header.Get("Authorization") != "Bearer "+token && r.URL.Path != probePath:
		w.WriteHeader(http.StatusUnauthorized)
		return false
	case noWatch && r.URL.Query().Has("watch"):
		w.WriteHeader(http.StatusTooManyRequests)
		return false
	case path.Base(r.URL.Path) == stalled:
		select {
		case <-released:
		case <-r.Context().Done():
			return false
		}
	}
	return true
}

// watchWriter drops the events of a watch that has gone deaf.
type watchWriter struct {
	http.ResponseWriter
	deaf func() bool
}

func (w watchWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w watchWriter) Write(data []byte) (int, error) {
	if w.deaf() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func (gt *gate) answer(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	if !r.URL.Query().Has("watch") {
		return w
	}
	deafened := func() (count int) {
		gt.locked(func() { count = gt.deafened[path.Base(r.URL.Path)] })
		return count
	}
	atStart := deafened()
	return watchWriter{w, func() bool { return deafened() != atStart }}
}

// deafen leaves the present watches of a resource open, but without events. New ones work.
func (gt *gate) deafen(resource string) { gt.locked(func() { gt.deafened[resource]++ }) }

func (gt *gate) locked(change func()) {
	gt.mu.Lock()
	defer gt.mu.Unlock()
	change()
}

// cut drops every connection, and every request until mend.
func (gt *gate) cut() {
	gt.locked(func() { gt.isCut = true })
	gt.server.CloseClientConnections()
}

func (gt *gate) mend() { gt.locked(func() { gt.isCut = false }) }

// refuseWatches answers new watches as an overloaded server does.
func (gt *gate) refuseWatches(refuse bool) { gt.locked(func() { gt.noWatch = refuse }) }

// stall leaves requests whose path ends in the resource unanswered until release is called.
func (gt *gate) stall(resource string) (release func()) {
	released := make(chan struct{})
	gt.locked(func() { gt.stalled, gt.released = resource, released })
	return func() { close(released) }
}

// take returns the requests since the last call, as "METHOD path". It leaves out probes.
func (gt *gate) take() (requests []string) {
	gt.locked(func() { requests, gt.requests = gt.requests, nil })
	return requests
}

func (gt *gate) rotateToken() { gt.locked(func() { gt.token = rand.Text() }) }

func (gt *gate) config() *rest.Config {
	config := &rest.Config{Host: gt.server.URL, QPS: -1}
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gt.server.Certificate().Raw})
	gt.locked(func() { config.BearerToken = gt.token })
	return config
}

func (gt *gate) kubeconfig(g Gomega) []byte {
	config := gt.config()
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"x": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"x": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"x": {Cluster: "x", AuthInfo: "x"}},
		CurrentContext: "x",
	})
	g.Expect(err).NotTo(HaveOccurred())
	return data
}
