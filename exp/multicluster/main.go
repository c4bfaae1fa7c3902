// The multi-cluster Services add-on of cluster-api-provider-aks. docs/multicluster.md describes it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/hub"
	"github.com/capaks/cluster-api-provider-aks/internal/diagnostics"
	"github.com/capaks/cluster-api-provider-aks/internal/startup"
	"github.com/capaks/cluster-api-provider-aks/internal/version"
)

// The diagnostics endpoint needs these rights to authenticate and authorize its callers.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// name is the add-on's User-Agent, and the name of its lease.
const name = "capaks-multicluster"

// settings holds the values of the add-on's flags.
type settings struct {
	hub             hub.Options
	startup         startup.Flags
	leaderElect     bool
	leaderNamespace string
	verbosity       uint
}

func (s *settings) register(fs *pflag.FlagSet) {
	fs.StringVar(&s.hub.Namespace, "namespace", "", "The only namespace whose ClusterSets are served. All are by default.")
	fs.DurationVar(&s.hub.Resync, "sync-period", 10*time.Minute, "How often every Service is compared again, from the caches.")
	fs.StringSliceVar(&s.hub.Registries.Addresses, "allowed-registry-addresses", nil,
		"The addresses that a ClusterSet's registries may have beside AWS's own, such as https://consul.example.com:8501.")
	fs.StringSliceVar(&s.hub.Registries.PodIdentityNamespaces, "pod-identity-namespaces", nil,
		"The namespaces whose ClusterSets may sign in to AWS as the add-on's pod, or * for all.")
	fs.BoolVar(&s.leaderElect, "leader-elect", false, "Let only one of several replicas be active.")
	fs.StringVar(&s.leaderNamespace, "leader-election-namespace", "", "The namespace of the lease. It is the add-on's own by default.")
	fs.UintVarP(&s.verbosity, "v", "v", 0, "The log level, up to 7. Level 2 shows each write to a member or a registry.")
	s.startup.Register(fs)
}

func main() {
	var s settings
	s.register(pflag.CommandLine)
	pflag.Parse()
	if s.startup.ShowVersion {
		fmt.Println("cluster-api-provider-aks-multicluster", version.Get())
		return
	}
	err := run(ctrl.SetupSignalHandler(), &s)
	klog.Flush()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s *settings) error {
	if s.hub.Resync <= 0 {
		return errors.New("--sync-period must be positive, such as 10m")
	}
	if err := s.hub.Registries.Check(); err != nil {
		return err
	}
	if s.verbosity > diagnostics.MaxVerbosity {
		return fmt.Errorf("--v must be at most %d, since higher levels would log kubeconfigs", diagnostics.MaxVerbosity)
	}
	var level klog.Level
	if err := level.Set(strconv.Itoa(int(s.verbosity))); err != nil {
		return err
	}
	ctrl.SetLogger(klog.Background())

	options, err := s.startup.ManagerOptions()
	if err != nil {
		return err
	}
	options.LeaderElection = s.leaderElect
	options.LeaderElectionNamespace = s.leaderNamespace
	options.LeaderElectionID = name
	if s.hub.Namespace != "" {
		options.LeaderElectionID += "-" + s.hub.Namespace
	}
	config, err := startup.RESTConfig(name)
	if err != nil {
		return err
	}
	mgr, err := hub.NewManager(config, options, s.hub)
	if err != nil {
		return err
	}
	if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	klog.InfoS("Starting the multi-cluster add-on", "version", version.Get())
	return mgr.Start(ctx)
}
