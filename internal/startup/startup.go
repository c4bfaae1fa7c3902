// Package startup holds the flags and the set-up that the provider's manager and the multi-cluster add-on's have in common.
package startup

import (
	goflag "flag"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capaks/cluster-api-provider-aks/internal/diagnostics"
	"github.com/capaks/cluster-api-provider-aks/internal/version"
)

// Flags are the flags that every manager has.
type Flags struct {
	// ShowVersion tells the program to print its version and exit.
	ShowVersion bool

	healthAddress string
	diagnostics   diagnostics.Flags
}

// Register adds the flags to a set.
func (f *Flags) Register(fs *pflag.FlagSet) {
	fs.BoolVar(&f.ShowVersion, "version", false, "Print the version and exit.")
	fs.StringVar(&f.healthAddress, "health-addr", ":9440", "Where /healthz and /readyz are served.")
	f.diagnostics.Register(fs)
	// controller-runtime declares --kubeconfig in the standard library's set.
	fs.AddGoFlagSet(goflag.CommandLine)
}

// ManagerOptions returns the options that follow from the flags. The caller adds its own.
func (f *Flags) ManagerOptions() (ctrl.Options, error) {
	metrics, err := f.diagnostics.ServerOptions()
	if err != nil {
		return ctrl.Options{}, err
	}
	return ctrl.Options{
		Metrics:                metrics,
		HealthProbeBindAddress: f.healthAddress,
		// The process exits as soon as its manager stops, so the next leader need not wait for the lease to expire.
		LeaderElectionReleaseOnCancel: true,
	}, nil
}

// RESTConfig returns the connection to the management cluster, with the program's name and version as its User-Agent.
func RESTConfig(program string) (*rest.Config, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the management cluster: %w", err)
	}
	config.UserAgent = program + "/" + version.Get()
	return config, nil
}
