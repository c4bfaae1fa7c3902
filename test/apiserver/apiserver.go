// Package apiserver gives tests a real Kubernetes API server that knows the provider's kinds
// and Cluster API's Cluster and MachinePool. No controller runs against it.
package apiserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver/internal/manifests"
	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

// patience is generous because test packages run side by side on small machines.
const patience = 3 * time.Minute

// Options says what to start beside the API server.
type Options struct {
	// Webhooks serves the provider's admission webhooks from this process, under the match conditions of an installation.
	Webhooks bool
	// WithoutCRDs leaves out the provider's and Cluster API's kinds. A workload cluster has none of them, and starts sooner.
	WithoutCRDs bool
}

// Server is a running API server.
type Server struct {
	// Config is an administrator's, with no client-side rate limit.
	Config *rest.Config
	// Client reads from the server, not from a cache.
	Client client.Client
	Scheme *runtime.Scheme

	// cleanups are what Stop has to do, last first.
	cleanups []func() error
}

// Start starts etcd and kube-apiserver on loopback, building or fetching them first if need be.
// They run until Stop, or until this process ends, even if it is killed.
func Start(opts Options) (*Server, error) {
	ctx := context.Background()
	scheme, err := manifests.NewScheme()
	if err != nil {
		return nil, err
	}
	// A port is chosen before it is used, so another process may take it first. And envtest, which installs the manifests,
	// has a wait of five seconds that no option lengthens.
	const attempts = 3
	var failures error
	for range attempts {
		// Installing changes the manifests, so each attempt reads its own.
		set, err := manifests.Read(ctx)
		if err != nil {
			return nil, err
		}
		if opts.WithoutCRDs {
			set.CRDs = nil
		}
		s := &Server{Scheme: scheme}
		if err = s.start(ctx, set, opts); err == nil {
			return s, nil
		}
		failures = errors.Join(failures, err, s.Stop())
	}
	return nil, failures
}

// Stop ends the server's processes and removes its data.
func (s *Server) Stop() error {
	var err error
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}

func (s *Server) start(ctx context.Context, set *manifests.Set, opts Options) error {
	host, err := s.newHost(ctx, set.Root)
	if err != nil {
		return err
	}
	if err := s.startProcesses(ctx, host); err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}

	// To envtest, the server is an existing cluster. Servers that envtest starts itself outlive a killed test.
	env := &envtest.Environment{
		UseExistingCluster: new(true), Config: s.Config, CRDs: set.CRDs, CRDInstallOptions: envtest.CRDInstallOptions{MaxTime: patience},
	}
	if opts.Webhooks {
		env.WebhookInstallOptions = envtest.WebhookInstallOptions{
			MutatingWebhooks: set.Mutating, ValidatingWebhooks: set.Validating, MaxTime: patience,
		}
	}
	s.cleanups = append(s.cleanups, env.Stop)
	if _, err := env.Start(); err != nil {
		return fmt.Errorf("installing the manifests: %w", err)
	}
	if s.Client, err = client.New(s.Config, client.Options{Scheme: s.Scheme}); err != nil {
		return err
	}
	if opts.Webhooks {
		return s.serveWebhooks(env.WebhookInstallOptions)
	}
	return nil
}

// newHost returns a process group that ends with this process, and the tools to run in it.
func (s *Server) newHost(ctx context.Context, root string) (kube.Host, error) {
	scratch, err := os.MkdirTemp("", "capaks-apiserver-")
	if err != nil {
		return kube.Host{}, err
	}
	s.cleanups = append(s.cleanups, func() error { return os.RemoveAll(scratch) })
	group, err := process.NewGroup(scratch)
	if err != nil {
		return kube.Host{}, err
	}
	s.cleanups = append(s.cleanups, func() error {
		group.Close()
		return nil
	})

	fetch := group.Command(ctx, filepath.Join(root, "hack/tool.sh"), "etcd", "kube-apiserver")
	fetch.Stderr = os.Stderr
	paths, err := fetch.Output()
	if err != nil {
		return kube.Host{}, fmt.Errorf("running %s: %w", fetch, err)
	}
	// The servers are most of a test's CPU time, and collecting garbage is much of theirs.
	host := kube.Host{Group: group, Scratch: scratch, Logs: scratch, Tools: map[string]string{}, Env: []string{"GOGC=400"}}
	for path := range strings.SplitSeq(strings.TrimSpace(string(paths)), "\n") {
		host.Tools[filepath.Base(path)] = path
	}
	return host, nil
}

func (s *Server) startProcesses(ctx context.Context, host kube.Host) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	etcd, err := host.StartEtcd(ctx, "etcd")
	if err != nil {
		return err
	}
	port, err := process.FreePort(ctx)
	if err != nil {
		return err
	}
	credentials, err := kube.NewCredentials()
	if err != nil {
		return err
	}
	s.Config = credentials.Config(port)
	_, err = host.StartAPIServer(ctx, kube.APIServer{
		Name: "kube-apiserver", Etcd: etcd, Port: port, Credentials: credentials, ServiceRange: "10.0.0.0/16",
		Args: []string{
			"--authorization-mode=RBAC",
			// No controller creates the default ServiceAccount, which this plugin demands of a Pod's namespace.
			"--disable-admission-plugins=ServiceAccount",
		},
	})
	return err
}

func (s *Server) serveWebhooks(local envtest.WebhookInstallOptions) error {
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
	s.cleanups = append(s.cleanups, func() error {
		cancel()
		return <-done
	})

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
