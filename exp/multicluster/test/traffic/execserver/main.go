// Command execserver is the part of the traffic tests' kubelet that serves the conformance suite's execs. It runs each command in the
// pod's network namespace, and prints a line of JSON about it. It checks no credentials, so it must only ever listen inside the
// tests' namespaces.
//
// It is a module of its own, which keeps the SPDY libraries out of the provider's go.mod.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// streamTimeout is how long a client may take to open its streams, or to hang up.
const streamTimeout = 30 * time.Second

// record describes a command that has run, and whose output was sent to the client.
type record struct {
	Namespace string
	Command   []string
	Output    string
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("Usage: execserver ADDRESS PREFIX, where a pod's network namespace is the file PREFIX.<namespace>.<pod>")
	}
	address, prefix := os.Args[1], os.Args[2]
	listener, err := net.Listen("tcp", address) //nolint:noctx // It listens for as long as the process lives.
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/exec/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		if err := serveExec(w, r, prefix+"."+r.PathValue("namespace")+"."+r.PathValue("pod")); err != nil {
			log.Printf("Serving %s: %v", r.URL, err)
		}
	})
	// The API server does not verify a kubelet's certificate unless it is told to, so httptest's will do.
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	server.StartTLS()
	select {}
}

// serveExec gives a command no input, and sends both its outputs as one, as a terminal would. It does not report the exit code.
func serveExec(w http.ResponseWriter, r *http.Request, network string) error {
	if _, err := httpstream.Handshake(r, w, []string{"v4.channel.k8s.io"}); err != nil {
		return err
	}
	// A client opens at most the streams error, stdin, stdout, stderr and resize.
	opened := make(chan httpstream.Stream, 5)
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			opened <- stream
		}()
		return nil
	})
	if connection == nil {
		return errors.New("the connection was not upgraded")
	}
	defer connection.Close()

	// The conformance suite opens error, stdout and stderr.
	streams := map[string]httpstream.Stream{}
	for streams["error"] == nil || streams["stdout"] == nil || streams["stderr"] == nil {
		select {
		case stream := <-opened:
			streams[stream.Headers().Get("streamType")] = stream
		case <-time.After(streamTimeout):
			return errors.New("the client did not open its streams")
		}
	}

	command := r.URL.Query()["command"]
	output, err := exec.CommandContext(r.Context(), "nsenter", append([]string{"--net=" + network, "--"}, command...)...).CombinedOutput()
	if exited := new(exec.ExitError); err != nil && !errors.As(err, &exited) {
		return err
	}
	if _, err := streams["stdout"].Write(output); err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(record{r.PathValue("namespace"), command, string(output)}); err != nil {
		return err
	}
	for _, stream := range streams {
		_ = stream.Close() // The client may have hung up already.
	}
	// Hanging up first could discard output that the client has not read yet.
	select {
	case <-connection.CloseChan():
	case <-time.After(streamTimeout):
	}
	return nil
}
