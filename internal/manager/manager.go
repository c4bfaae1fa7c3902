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

	rolloutv1 "github.com/capaks/cluster-api-provider-aks/api/rollout/v1alpha1"
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers"
	"github.com/capaks/cluster-api-provider-aks/internal/startup"
	"github.com/capaks/cluster-api-provider-aks/internal/version"
	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
)

// The diagnostics endpoint needs these rights to authenticate and authorize its callers.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// Run parses the process's flags, and serves until ctx ends.
func Run(ctx context.Context) error {
	var s settings
	s.register(pflag.CommandLine)
	pflag.Parse()
	if s.startup.ShowVersion {
		fmt.Println("cluster-api-provider-aks", version.Get())
		return nil
	}
	defer klog.Flush()
	go paceCollector(ctx)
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
	options, err := s.startup.ManagerOptions()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, clusterv1.AddToScheme, infrav1.AddToScheme, rolloutv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	options.Scheme = scheme
	options.Cache = controllers.CacheOptions(s.controllers.Namespace)
	options.PprofBindAddress = s.profilerAddress
	options.WebhookServer = webhook.NewServer(webhook.Options{
		Host:    s.webhookHost,
		Port:    s.webhookPort,
		CertDir: s.webhookCertDir,
		TLSOpts: options.Metrics.TLSOpts,
	})

	options.LeaderElection = s.leaderElect
	options.LeaderElectionID = s.leaseName()
	options.LeaderElectionNamespace = s.leaderNamespace
	options.LeaseDuration = &s.leaseDuration
	options.RenewDeadline = &s.renewDeadline
	options.RetryPeriod = &s.leaderRetryPeriod

	config, err := startup.RESTConfig("cluster-api-provider-aks")
	if err != nil {
		return nil, err
	}
	// The API server warns about CAPZ's finalizer names each time that one is added, so we log each warning only once.
	config.WarningHandlerWithContext = log.NewKubeAPIWarningLogger(log.KubeAPIWarningLoggerOptions{Deduplicate: true})
	return ctrl.NewManager(config, options)
}

func setupControllers(ctx context.Context, mgr ctrl.Manager, s *settings) error {
	if !s.controllersEnabled() {
		return nil
	}
	transport, err := s.cloud.Transport()
	if err != nil {
		return err
	}
	options := s.controllers
	options.DefaultSubscription, err = s.defaultSubscription(ctx, mgr.GetAPIReader(), mgr.GetClient())
	if err != nil {
		return err
	}
	options.Azure.Transport = transport
	options.Azure.Clock = clock.RealClock{}
	options.Azure.Version = version.Get()
	options.Credentials.Transport = transport
	return controllers.Setup(ctx, mgr, options)
}
