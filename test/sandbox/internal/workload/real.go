package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

// realServer is a kube-apiserver that, as in AKS, asks a webhook about bearer tokens.
type realServer struct {
	host         kube.Host
	etcd         func(context.Context) (string, error)
	authenticate func(token string) (string, bool)

	webhook *http.Server
	process *process.Process
}

func (s *realServer) start(ctx context.Context, port int, credentials kube.Credentials) error {
	etcd, err := s.etcd(ctx)
	if err != nil {
		return err
	}
	listener, err := process.Listen(ctx, 0)
	if err != nil {
		return err
	}
	s.webhook = &http.Server{Handler: http.HandlerFunc(s.reviewToken)}
	go s.webhook.Serve(listener) //nolint:errcheck // It returns only when stop closes it.

	// No port is handed out twice, so a cluster that is made again under its old name starts empty.
	name := fmt.Sprintf("workload-%d", port)
	webhookConfig := filepath.Join(s.host.Scratch, name+".webhook")
	if err := kube.WriteKubeconfig(webhookConfig, &rest.Config{Host: "http://" + listener.Addr().String()}); err != nil {
		return err
	}
	s.process, err = s.host.StartAPIServer(ctx, kube.APIServer{
		Name: name, Etcd: etcd, Port: port, Credentials: credentials,
		Args: []string{
			"--authentication-token-webhook-config-file=" + webhookConfig,
			"--authentication-token-webhook-version=v1",
			"--authentication-token-webhook-cache-ttl=0s",
			// A ServiceAccount has only the rights that it is bound to.
			"--authorization-mode=RBAC",
			// No controller is there to lift the not-ready taint, or to give a namespace its default ServiceAccount.
			"--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
		},
	})
	return err
}

func (s *realServer) stop() {
	if s.process != nil {
		s.process.Kill()
	}
	if s.webhook != nil {
		_ = s.webhook.Close()
	}
}

func (s *realServer) reviewToken(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Status.User.Username, review.Status.Authenticated = s.authenticate(review.Spec.Token)
	review.Status.User.Groups = []string{"system:masters"}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The caller may have gone.
}
