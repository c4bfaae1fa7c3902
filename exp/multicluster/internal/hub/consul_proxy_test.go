//go:build e2e

package hub

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"
)

// consulRequest is a request of the add-on's.
type consulRequest struct {
	Method, Path, Token string
	Query               url.Values
}

// isScan reports whether the request lists the set's nodes, as each scan does.
func (r consulRequest) isScan() bool {
	return r.Path == "/v1/catalog/nodes" && r.Query.Has("node-meta")
}

// consulProxy stands between one add-on and a Consul. It records requests, and can answer them in Consul's place.
type consulProxy struct {
	server *httptest.Server

	mu       sync.Mutex
	requests []consulRequest
	fault    http.HandlerFunc
	noScans  bool
	hurried  bool
}

// consulNewProxy returns a proxy whose server has not been started.
func consulNewProxy(t *testing.T, consul *consulServer) *consulProxy {
	quiet, transport := log.New(io.Discard, "", 0), &http.Transport{}
	forward := &httputil.ReverseProxy{Transport: transport, ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: consul.address})
	}}
	p := &consulProxy{}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		request := consulRequest{r.Method, r.URL.Path, r.Header.Get("X-Consul-Token"), r.URL.Query()}
		p.requests = append(p.requests, request)
		fault := p.fault
		if p.noScans && request.isScan() {
			fault = consulThrottling
		}
		if query := r.URL.Query(); p.hurried && query.Has("wait") {
			query.Set("wait", "100ms")
			r.URL.RawQuery = query.Encode()
		}
		p.mu.Unlock()
		if fault != nil {
			fault(w, r)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	p.server.Config.ErrorLog = quiet
	t.Cleanup(func() {
		p.fail(consulDown)
		p.server.Close()
		transport.CloseIdleConnections()
	})
	return p
}

// fail drops every connection, and lets fault answer until mend.
func (p *consulProxy) fail(fault http.HandlerFunc) {
	p.mu.Lock()
	p.fault = fault
	p.mu.Unlock()
	p.server.CloseClientConnections()
}

func (p *consulProxy) mend() { p.fail(nil) }

func (p *consulProxy) failScans() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noScans = true
}

// hurry makes blocking reads run out at once, as they otherwise do after a minute.
func (p *consulProxy) hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hurried = true
}

func consulDown(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func consulThrottling(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "rate limit exceeded", http.StatusTooManyRequests)
}

func consulHanging(_ http.ResponseWriter, r *http.Request) {
	// A server notices that its client has gone only after it has read the body.
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// seen returns the requests since the last call of forget.
func (p *consulProxy) seen() []consulRequest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *consulProxy) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = nil
}

// writes returns the paths of the requests that could change something.
func (p *consulProxy) writes() (paths []string) {
	for _, request := range p.seen() {
		if request.Method != http.MethodGet {
			paths = append(paths, request.Path)
		}
	}
	return paths
}

// reads counts the reads of a service that do not block.
func (p *consulProxy) reads(service string) (count int) {
	for _, request := range p.seen() {
		if request.Path == "/v1/health/service/"+service && !request.Query.Has("index") {
			count++
		}
	}
	return count
}

func (p *consulProxy) scans() (count int) {
	for _, request := range p.seen() {
		if request.isScan() {
			count++
		}
	}
	return count
}
