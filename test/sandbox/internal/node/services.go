package node

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// EgressConfig returns the kube-apiserver configuration that sends its calls to Services through the socket.
// Webhook and conversion configurations thus reach loopback with no rewriting, which an upgrade would trip over.
func EgressConfig(socket string) []byte {
	return fmt.Appendf(nil, `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection:
      proxyProtocol: HTTPConnect
      transport:
        uds:
          udsName: %q
`, socket)
}

func (n *Node) serveServices(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", n.Socket)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(n.tunnel), ErrorLog: n.Log}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	n.running.Go(func() { n.report(ctx, "serving Services", server.Serve(listener)) })
	return nil
}

// tunnel answers a CONNECT to a Service's address.
func (n *Node) tunnel(w http.ResponseWriter, r *http.Request) {
	backend, err := n.dialService(r.Context(), r.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer backend.Close()
	caller, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	if _, err := io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		defer backend.Close()
		_, _ = io.Copy(backend, buffered.Reader)
	}()
	_, _ = io.Copy(caller, backend)
}

func (n *Node) dialService(ctx context.Context, address string) (net.Conn, error) {
	var services corev1.ServiceList
	if err := n.cache.List(ctx, &services); err != nil {
		return nil, err
	}
	for _, service := range services.Items {
		for _, port := range service.Spec.Ports {
			if net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port))) != address {
				continue
			}
			if c := n.backend(&service); c != nil {
				return new(net.Dialer).DialContext(ctx, "tcp", c.Address(port.TargetPort))
			}
		}
	}
	return nil, fmt.Errorf("no ready pod serves %s", address)
}

func (n *Node) backend(service *corev1.Service) *Container {
	selector := labels.SelectorFromSet(service.Spec.Selector)
	for _, key := range n.Deployments() {
		for _, pod := range n.Pods(key) {
			if c := pod.Ready(); c != nil && key.Namespace == service.Namespace && selector.Matches(labels.Set(pod.deployment.Spec.Template.Labels)) {
				return c
			}
		}
	}
	return nil
}
