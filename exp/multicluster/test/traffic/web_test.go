//go:build e2e && linux

package traffic

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	// webImage is the image of the tests' own pods, which serveName runs.
	webImage = "web"
	// A pod listens on podPort with TCP and UDP. Services have another port, so that a call succeeds only if that is mapped.
	podPort     = 8080
	servicePort = 80
)

// serveName answers every HTTP request and UDP datagram in a pod's namespace with the name, until ctx ends.
func serveName(ctx context.Context, n netns, name string) error {
	address := fmt.Sprintf(":%d", podPort)
	listener, err := n.listen(ctx, address)
	if err != nil {
		return err
	}
	datagrams, err := within(n, func() (net.PacketConn, error) { return new(net.ListenConfig).ListenPacket(ctx, "udp4", address) })
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { datagrams.Close() })
	// The servers end when their sockets are closed. A failed answer is the caller's to notice.
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
	}()
	go func() {
		for {
			_, caller, err := datagrams.ReadFrom(make([]byte, 1))
			if err != nil {
				return
			}
			_, _ = datagrams.WriteTo([]byte(name), caller)
		}
	}()
	return nil
}

// call makes one call from the pod on a new connection, and returns the answer. The scheme of the URL is http or udp.
func (p *pod) call(url string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if address, ok := strings.CutPrefix(url, "udp://"); ok {
		return p.callUDP(ctx, address)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	// The transport would let a dial outlive its request, so the dial gets the request's deadline.
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		return p.dial(ctx, network, address)
	}
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (p *pod) callUDP(ctx context.Context, address string) (string, error) {
	connection, err := p.dial(ctx, "udp", address)
	if err != nil {
		return "", err
	}
	defer connection.Close()
	context.AfterFunc(ctx, func() { connection.Close() })
	if _, err := connection.Write([]byte("?")); err != nil {
		return "", err
	}
	answer := make([]byte, 512)
	size, err := connection.Read(answer)
	return string(answer[:size]), err
}

// dial looks the host up in the pod's cluster, and connects to its first address.
func (p *pod) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	resolver := &net.Resolver{PreferGo: true, Dial: p.netns.dial}
	ips, err := resolver.LookupIP(ctx, "ip4", host)
	if err != nil {
		return nil, err
	}
	return p.netns.dial(ctx, network, net.JoinHostPort(ips[0].String(), port))
}
