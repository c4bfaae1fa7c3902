package workload

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"

	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox/lightapi"
)

// lightServer is a few handlers in this process, for when a kube-apiserver for each cluster is too much.
type lightServer struct {
	api    *lightapi.Server
	server *http.Server
}

func newLightServer(authenticate func(string) (string, bool)) *lightServer {
	return &lightServer{api: lightapi.New(lightapi.Options{IsAdmin: func(token string) bool {
		_, ok := authenticate(token)
		return ok
	}})}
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
	s.api.RotateKey()
	server := &http.Server{
		Handler:   s.api,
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
