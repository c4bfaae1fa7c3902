// Package apiserver gives tests a real Kubernetes API server that knows the provider's kinds
// and Cluster API's Cluster and MachinePool. No controller runs against it.
package apiserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
)

// patience is generous because test packages run side by side on small machines.
const patience = 3 * time.Minute

// Options says what to start beside the API server.
type Options struct {
	// Webhooks serves the provider's admission webhooks from this process.
	Webhooks bool
}

// Server is a running API server.
type Server struct {
	// Config is an administrator's, with no client-side rate limit.
	Config *rest.Config
	// Client reads from the server, not from a cache.
	Client client.Client
	Scheme *runtime.Scheme

	env          *envtest.Environment
	stopWebhooks func() error
}

// Start starts etcd and kube-apiserver on loopback, building or fetching them first if need be.
// The caller must call Stop.
func Start(opts Options) (*Server, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, clusterv1.AddToScheme, infrav1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	// envtest frees its ports before it uses them, and has a wait of five seconds that no option lengthens.
	const attempts = 3
	var failures error
	for range attempts {
		env, err := environment(opts)
		if err != nil {
			return nil, err
		}
		s := &Server{Scheme: scheme, env: env}
		if err = s.start(opts); err == nil {
			return s, nil
		}
		failures = errors.Join(failures, err, s.Stop())
	}
	return nil, failures
}

// Stop ends the server's processes and removes its data.
func (s *Server) Stop() error {
	var err error
	if s.stopWebhooks != nil {
		err = s.stopWebhooks()
		s.stopWebhooks = nil
	}
	return errors.Join(err, s.env.Stop())
}

func (s *Server) start(opts Options) (err error) {
	if s.Config, err = s.env.Start(); err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	s.Config.QPS = -1
	if s.Client, err = client.New(s.Config, client.Options{Scheme: s.Scheme}); err != nil {
		return err
	}
	if opts.Webhooks {
		return s.serveWebhooks()
	}
	return nil
}

func environment(opts Options) (*envtest.Environment, error) {
	modules, err := outputLines("go", "list", "-m", "-f", "{{.Dir}}", "github.com/capaks/cluster-api-provider-aks", "sigs.k8s.io/cluster-api")
	if err != nil {
		return nil, err
	}
	if len(modules) != 2 {
		return nil, errors.New("the module sigs.k8s.io/cluster-api, which holds its CRDs, is not downloaded: run go mod download")
	}
	root, coreCRDs := modules[0], filepath.Join(modules[1], "core/config/crd/bases")
	tools, err := outputLines(filepath.Join(root, "hack/tool.sh"), "etcd", "kube-apiserver", "kubectl")
	if err != nil {
		return nil, err
	}

	env := &envtest.Environment{
		// Never the cluster of whoever runs the tests, whatever USE_EXISTING_CLUSTER says.
		UseExistingCluster: new(false),
		ControlPlane: envtest.ControlPlane{
			Etcd:        &envtest.Etcd{Path: tools[0]},
			APIServer:   &envtest.APIServer{Path: tools[1]},
			KubectlPath: tools[2],
		},
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: patience},
		CRDDirectoryPaths: []string{
			filepath.Join(root, "config/crd/bases"),
			filepath.Join(coreCRDs, "cluster.x-k8s.io_clusters.yaml"),
			filepath.Join(coreCRDs, "cluster.x-k8s.io_machinepools.yaml"),
		},
	}
	env.ControlPlane.Etcd.Configure().Set("unsafe-no-fsync", "true")
	// Without an address to advertise, the server refuses to start on a machine with no default route.
	env.ControlPlane.APIServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("enable-priority-and-fairness", "false")
	// In envtest's small range, one test's new Service may well get the address that another has freed for a moment.
	env.ControlPlane.APIServer.Configure().Set("service-cluster-ip-range", "10.0.0.0/16")
	// The servers inherit this. They are most of a test's CPU time, and collecting garbage is much of theirs.
	if err := os.Setenv("GOGC", "400"); err != nil {
		return nil, err
	}
	if opts.Webhooks {
		env.WebhookInstallOptions = envtest.WebhookInstallOptions{
			Paths:   []string{filepath.Join(root, "config/webhook/manifests.yaml"), filepath.Join(root, "config/webhook/safeguards.yaml")},
			MaxTime: patience,
		}
	}
	return env, nil
}

func (s *Server) serveWebhooks() error {
	local := s.env.WebhookInstallOptions
	mgr, err := ctrl.NewManager(s.Config, ctrl.Options{
		Scheme:        s.Scheme,
		Logger:        logr.Discard(),
		Metrics:       metricsserver.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: local.LocalServingHost, Port: local.LocalServingPort, CertDir: local.LocalServingCertDir}),
	})
	if err != nil {
		return err
	}
	if err := webhooks.Setup(mgr); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		defer cancel()
		done <- mgr.Start(ctx)
	}()
	s.stopWebhooks = func() error {
		cancel()
		return <-done
	}

	// The API server takes a moment to notice its webhook configurations. It has noticed both
	// once it defaults a pool and refuses one that only a webhook can fault.
	var last error
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		pool := &infrav1.AzureManagedMachinePool{}
		pool.Namespace, pool.Name, pool.Spec.Mode, pool.Spec.SKU = "default", "probe", infrav1.NodePoolModeUser, "any"
		invalid := pool.DeepCopy()
		invalid.Spec.Name = "-"
		last = s.Client.Create(ctx, pool, client.DryRunAll)
		return last == nil && pool.Spec.Name != "" && s.Client.Create(ctx, invalid, client.DryRunAll) != nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the webhooks: %w", errors.Join(err, last))
	}
	return nil
}

func outputLines(name string, args ...string) ([]string, error) {
	cmd := exec.CommandContext(context.Background(), name, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("running %s: %w", cmd, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n"), nil
}
