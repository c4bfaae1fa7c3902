// Package manager turns the command line into a running controller manager, with its webhooks and its diagnostics.
package manager

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	logsv1 "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/controllers"
	"github.com/capaks/cluster-api-provider-aks/internal/version"
	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
)

// The diagnostics endpoint checks its callers.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// Run parses the process's flags, and serves until ctx ends.
func Run(ctx context.Context) error {
	var s settings
	s.register(pflag.CommandLine)
	pflag.Parse()
	if s.showVersion {
		fmt.Println("cluster-api-provider-aks", version.Get())
		return nil
	}
	defer klog.Flush()
	return serve(ctx, &s)
}

func serve(ctx context.Context, s *settings) error {
	if err := logsv1.ValidateAndApply(s.logs, nil); err != nil {
		return err
	}
	ctrl.SetLogger(klog.Background())
	if err := s.complete(); err != nil {
		return err
	}
	mgr, err := newManager(s)
	if err != nil {
		return err
	}
	if err := errors.Join(
		webhooks.Setup(mgr),
		setupControllers(ctx, mgr, s),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()),
	); err != nil {
		return err
	}
	klog.InfoS("Starting the manager", "version", version.Get())
	return mgr.Start(ctx)
}

func newManager(s *settings) (ctrl.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), infrav1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	metrics, err := s.diagnostics.ServerOptions()
	if err != nil {
		return nil, err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the management cluster: %w", err)
	}
	config.UserAgent = "cluster-api-provider-aks/" + version.Get()
	// The API server warns of CAPZ's finalizer names each time that one is added.
	config.WarningHandlerWithContext = log.NewKubeAPIWarningLogger(log.KubeAPIWarningLoggerOptions{Deduplicate: true})
	return ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Cache:                  controllers.CacheOptions(s.controllers.Namespace),
		Metrics:                metrics,
		HealthProbeBindAddress: s.healthAddress,
		PprofBindAddress:       s.profilerAddress,
		WebhookServer:          webhook.NewServer(webhook.Options{Host: s.webhookHost, Port: s.webhookPort, CertDir: s.webhookCertDir, TLSOpts: metrics.TLSOpts}),

		LeaderElection:                s.leaderElect,
		LeaderElectionID:              s.leaseName(),
		LeaderElectionNamespace:       s.leaderNamespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &s.leaseDuration,
		RenewDeadline:                 &s.renewDeadline,
		RetryPeriod:                   &s.leaderRetryPeriod,
	})
}

func setupControllers(ctx context.Context, mgr ctrl.Manager, s *settings) error {
	if !s.controllersEnabled() {
		return nil
	}
	transport, err := azure.NewTransport(s.caFile)
	if err != nil {
		return fmt.Errorf("--azure-ca-file: %w", err)
	}
	options := s.controllers
	if options.DefaultSubscription, err = s.defaultSubscription(ctx, mgr.GetAPIReader(), mgr.GetClient()); err != nil {
		return err
	}
	options.Azure.Transport, options.Azure.Clock, options.Azure.Version = transport, clock.RealClock{}, version.Get()
	options.Credentials.Transport = transport
	return controllers.Setup(ctx, mgr, options)
}
