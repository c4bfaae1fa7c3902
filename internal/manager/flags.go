package manager

import (
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	logsv1 "k8s.io/component-base/logs/api/v1"

	"github.com/capaks/cluster-api-provider-aks/controllers"
	"github.com/capaks/cluster-api-provider-aks/internal/customcloud"
	"github.com/capaks/cluster-api-provider-aks/internal/startup"
)

// settings holds the values of the manager's flags. A flag that CAPZ also has keeps CAPZ's name.
type settings struct {
	controllers controllers.Options
	useLists    bool
	gates       map[string]bool

	startup startup.Flags
	cloud   customcloud.Flags
	logs    *logsv1.LoggingConfiguration

	leaderElect       bool
	leaderNamespace   string
	leaseDuration     time.Duration
	renewDeadline     time.Duration
	leaderRetryPeriod time.Duration

	profilerAddress string
	webhookHost     string
	webhookPort     int
	webhookCertDir  string
}

func (s *settings) register(fs *pflag.FlagSet) {
	s.registerControllers(fs)
	s.registerLeaderElection(fs)
	s.registerServers(fs)
	s.registerLogging(fs)
	s.cloud.Register(fs)
	s.startup.Register(fs)
	registerIgnored(fs)
}

func (s *settings) registerControllers(fs *pflag.FlagSet) {
	c := &s.controllers
	fs.StringVar(&c.Namespace, "namespace", "",
		"The only namespace to watch. All are watched by default.")
	fs.StringVar(&c.WatchFilter, "watch-filter", "",
		"Reconcile only objects whose label cluster.x-k8s.io/watch-filter has this value.")
	fs.IntVar(&c.ControlPlaneConcurrency, "azurecluster-concurrency", 10,
		"How many control planes of one subscription are reconciled at once.")
	fs.IntVar(&c.MachinePoolConcurrency, "azuremachinepool-concurrency", 10,
		"How many pools of one subscription are reconciled at once.")
	fs.DurationVar(&c.ReconcileTimeout, "reconcile-timeout", 90*time.Minute,
		"The deadline of one reconcile.")
	fs.DurationVar(&c.Azure.Resync, "sync-period", time.Hour,
		"How often a settled cluster is reconciled, and what no list shows is read again. Every 24th time, everything is read.")
	fs.DurationVar(&c.Watch.Period, "azure-list-period", 0,
		"How often clusters and pools are checked for changes in Azure. It is four times --reconciler-requeue by default. "+
			"Groups, networks and other resources are checked every eighth time.")
	fs.BoolVar(&s.useLists, "azure-use-lists", true,
		"Check with lists of each subscription. If false, each cluster gets a GET, and the other resources are read at each resync.")
	fs.Float64Var(&c.Azure.BudgetShare, "azure-budget-share", 0.75,
		"The part of Azure's request limits that this manager may use, up to 1. 0 turns the budget off.")
	fs.IntVar(&c.MaxConcurrentUpgrades, "max-concurrent-upgrades", 20,
		"How many clusters may upgrade, reimage, replace a pool or migrate at once. 0 means no limit.")
	fs.DurationVar(&c.Azure.Poll, "reconciler-requeue", 15*time.Second,
		"How often a running Azure operation is looked at. Retries scale with it.")
	fs.DurationVar(&c.Azure.CallTimeout, "api-call-timeout", 30*time.Second,
		"The deadline of one call to Azure.")
	fs.Var(cliflag.NewMapStringBool(&s.gates), "feature-gates",
		"Features as Name=true|false: MachinePool (on; off stops all controllers), AKSResourceHealth (off).")
}

func (s *settings) registerServers(fs *pflag.FlagSet) {
	fs.StringVar(&s.profilerAddress, "profiler-address", "", "Where pprof is served without authentication, such as localhost:6060.")
	fs.StringVar(&s.webhookHost, "webhook-host", "", "The address of the admission webhooks. They listen on all by default.")
	fs.IntVar(&s.webhookPort, "webhook-port", 9443, "The port of the admission webhooks.")
	fs.StringVar(&s.webhookCertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs/",
		"The folder with the webhooks' tls.crt and tls.key.")
}

// registerIgnored accepts those of CAPZ's flags that have no effect here, so that a Deployment written for CAPZ still starts.
func registerIgnored(fs *pflag.FlagSet) {
	for name, why := range map[string]string{
		"debouncing-timer":                    "a pass that finds nothing to do costs nothing",
		"service-reconcile-timeout":           "--api-call-timeout bounds each call",
		"enable-tracing":                      "this provider sends no traces",
		"azuremachine-concurrency":            "this provider serves only AKS",
		"azuremachinepoolmachine-concurrency": "this provider serves only AKS",
		"bootstrap-config-gvk":                "this provider serves only AKS",
		"disable-controllers-or-webhooks":     "this provider does not use Azure Service Operator",
	} {
		fs.String(name, "", "")
		flag := fs.Lookup(name)
		flag.Deprecated = "and has no effect: " + why
		flag.Hidden = true
	}
	// This one is a boolean in CAPZ, so it may come without a value.
	fs.Lookup("enable-tracing").NoOptDefVal = "true"
}
