package members

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// A member that falls silent is noticed within probeInterval and probeTimeout together. By default, its
// endpoints are then gone in under 30 seconds.
const (
	probeInterval = 4 * time.Second
	probeTimeout  = 8 * time.Second
)

// probePath is exempt from the API server's rate limits. The check of etcd is left out, since it fails whenever etcd is slow.
const probePath = "/livez"

// keepProbing ends the session once the member stops answering. Watches cannot tell that from a quiet cluster, and HTTP/2 pings take
// up to 45 seconds to.
func (s *session) keepProbing(ctx context.Context) {
	for ticks := time.Tick(probeInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := s.probe(ctx); err != nil {
			s.end(err)
		}
	}
}

func (s *session) probe(ctx context.Context) error {
	// The session is ended with this cause, because the transport would report only a cancelled request.
	deadline := time.AfterFunc(probeTimeout, func() { s.end(fmt.Errorf("the API server did not answer a probe within %s", probeTimeout)) })
	defer deadline.Stop()
	return get(ctx, s.http, strings.TrimSuffix(s.url, "/")+probePath+"?exclude=etcd")
}

// get makes a request and discards the answer. The client's transport judges its status, as it does for every read.
func get(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
