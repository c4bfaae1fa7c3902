// Package cloudmapfake is a proxy in front of moto that corrects where moto's Cloud Map differs from AWS's. It also records calls,
// and lets a test disturb them. Namespaces, services and instances are stored in moto.
package cloudmapfake

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

const targetPrefix = "Route53AutoNaming_v20170314."

// Fake stands for Cloud Map in one account and region.
type Fake struct {
	// URL is for the code under test. OthersURL is for the test's own calls, which are neither recorded nor disturbed.
	URL, OthersURL string

	moto    string
	servers []*httptest.Server

	mu          sync.Mutex
	calls       []Call
	disturbance Disturbance

	// state is held throughout a call, because a correction can take several calls to moto and must look like one.
	state      sync.Mutex
	filler     int
	holding    bool
	operations map[string]*operation
}

// Call is a request that came to Fake.URL.
type Call struct {
	Operation string
	// Instance is the id that the request names, if any.
	Instance string
	Header   http.Header
}

// Disturbance sees each call first, and reports whether it has answered it.
type Disturbance func(w http.ResponseWriter, r *http.Request, call Call) bool

// Start starts a fake on loopback, in front of the moto at a URL.
func Start(moto string) *Fake {
	f := &Fake{moto: moto, operations: map[string]*operation{}}
	f.servers = []*httptest.Server{httptest.NewServer(f.handler(true)), httptest.NewServer(f.handler(false))}
	f.URL, f.OthersURL = f.servers[0].URL, f.servers[1].URL
	return f
}

// Close stops the fake.
func (f *Fake) Close() {
	for _, server := range f.servers {
		server.CloseClientConnections()
		server.Close()
	}
}

// Calls returns the calls since the last Forget. If operations are named, it returns only those.
func (f *Fake) Calls(operations ...string) []Call {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.calls), func(call Call) bool { return !call.isOneOf(operations) })
}

// Forget empties the record of calls.
func (f *Fake) Forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = nil
}

// Disturb replaces the disturbance. With nil, all calls are served again.
func (f *Fake) Disturb(disturbance Disturbance) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disturbance = disturbance
}

// Refusal answers the named operations, or all, with an error. AWS throttles callers and checks their rights, and moto does neither.
func Refusal(code, message string, operations ...string) Disturbance {
	return func(w http.ResponseWriter, _ *http.Request, call Call) bool {
		if call.isOneOf(operations) {
			refusal(code, message).write(w)
		}
		return call.isOneOf(operations)
	}
}

func (c Call) isOneOf(operations []string) bool {
	return len(operations) == 0 || slices.Contains(operations, c.Operation)
}

func (f *Fake) handler(watched bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// A request that is not Cloud Map's has no such body, and is recorded all the same.
		in := object{}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &in)
		call := Call{Operation: strings.TrimPrefix(r.Header.Get("X-Amz-Target"), targetPrefix), Instance: in.text("InstanceId"), Header: r.Header.Clone()}
		if watched {
			f.mu.Lock()
			f.calls = append(f.calls, call)
			disturb := f.disturbance
			f.mu.Unlock()
			if disturb != nil && disturb(w, r, call) {
				return
			}
		}
		f.state.Lock()
		defer f.state.Unlock()
		f.serve(request{Call: call, moto: f.moto, in: in}, watched).write(w)
	}
}

// object is a JSON object.
type object map[string]any

func (o object) text(key string) string {
	text, _ := o[key].(string)
	return text
}

func (o object) child(key string) object {
	child, _ := o[key].(map[string]any)
	return child
}

func (o object) list(key string) []object {
	items, _ := o[key].([]any)
	objects := []object{}
	for _, item := range items {
		objects = append(objects, item.(map[string]any))
	}
	return objects
}

type answer struct {
	status int
	body   object
}

func success(body object) answer { return answer{http.StatusOK, body} }

func refusal(code, message string) answer {
	return answer{http.StatusBadRequest, object{"__type": code, "Message": message}}
}

func (a answer) failed() bool { return a.status != http.StatusOK }

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a.body) // The caller may have gone.
}

type request struct {
	Call
	moto string
	in   object
}

func (r request) forward() answer { return r.ask(r.Operation, r.in) }

// ask calls moto with the request's signature, from which moto takes the region.
func (r request) ask(operation string, in object) answer {
	broken := func(err error) answer {
		return answer{http.StatusBadGateway, object{"__type": "MotoFailed", "Message": err.Error()}}
	}
	body, _ := json.Marshal(in) // It holds only what JSON can express.
	out, err := http.NewRequestWithContext(context.Background(), http.MethodPost, r.moto, bytes.NewReader(body))
	if err != nil {
		return broken(err)
	}
	out.Header = http.Header{
		"Authorization": r.Header["Authorization"], "Content-Type": r.Header["Content-Type"], "X-Amz-Target": {targetPrefix + operation},
	}
	response, err := http.DefaultClient.Do(out)
	if err != nil {
		return broken(err)
	}
	defer response.Body.Close()
	a := answer{status: response.StatusCode}
	if err := json.NewDecoder(response.Body).Decode(&a.body); err != nil {
		return broken(err)
	}
	return a
}
