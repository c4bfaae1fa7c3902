package manager

import (
	"cmp"
	"crypto/sha256"
	"errors"
	goflag "flag"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"
	"k8s.io/klog/v2"

	"github.com/capaks/cluster-api-provider-aks/controllers"
	"github.com/capaks/cluster-api-provider-aks/internal/diagnostics"
)

const (
	machinePoolGate    = "MachinePool"
	resourceHealthGate = "AKSResourceHealth"
)

// settings are the manager's flags. Their names are CAPZ's.
type settings struct {
	controllers controllers.Options
	diagnostics diagnostics.Flags
	logs        *logsv1.LoggingConfiguration
	gates       map[string]bool

	leaderElect                                     bool
	leaderNamespace                                 string
	leaseDuration, renewDeadline, leaderRetryPeriod time.Duration

	healthAddress, profilerAddress string
	webhookPort                    int
	webhookHost, webhookCertDir    string

	authorityHost, armEndpoint, armAudience, caFile string

	useLists, showVersion bool
}

func (s *settings) register(fs *pflag.FlagSet) {
	c := &s.controllers
	fs.StringVar(&c.Namespace, "namespace", "", "The only namespace to watch. All are watched by default.")
	fs.StringVar(&c.WatchFilter, "watch-filter", "", "Reconcile only objects whose label cluster.x-k8s.io/watch-filter has this value.")
	fs.IntVar(&c.ControlPlaneConcurrency, "azurecluster-concurrency", 10, "How many control planes of one subscription are reconciled at once.")
	fs.IntVar(&c.MachinePoolConcurrency, "azuremachinepool-concurrency", 10, "How many pools of one subscription are reconciled at once.")
	fs.DurationVar(&c.ReconcileTimeout, "reconcile-timeout", 90*time.Minute, "The deadline of one reconcile.")
	fs.DurationVar(&c.Azure.Resync, "sync-period", time.Hour, "How often everything about a settled cluster is read again: group, network, credentials, machines.")
	fs.DurationVar(&c.Watch.Period, "azure-list-period", 0, "How often clusters and pools are checked for changes in Azure. It is four times --reconciler-requeue by default.")
	fs.BoolVar(&s.useLists, "azure-use-lists", true, "Check with one list for each subscription. If false, each cluster gets a GET.")
	fs.Float64Var(&c.Azure.BudgetShare, "azure-budget-share", 0.75, "The part of Azure's request limits that this manager may use, up to 1. 0 turns the budget off.")
	fs.IntVar(&c.MaxConcurrentUpgrades, "max-concurrent-upgrades", 20, "How many clusters may be upgrading at once. 0 means any number.")
	fs.DurationVar(&c.Azure.Poll, "reconciler-requeue", 15*time.Second, "How often a running Azure operation is looked at. Retries scale with it.")
	fs.DurationVar(&c.Azure.CallTimeout, "api-call-timeout", 30*time.Second, "The deadline of one call to Azure.")
	fs.Var(cliflag.NewMapStringBool(&s.gates), "feature-gates", "Features as Name=true|false: MachinePool (on; off stops all controllers), AKSResourceHealth (off).")

	fs.BoolVar(&s.leaderElect, "leader-elect", false, "Let only one of several managers be active.")
	fs.StringVar(&s.leaderNamespace, "leader-election-namespace", "", "The namespace of the lease. It is the manager's own by default.")
	fs.DurationVar(&s.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long the others wait before taking over from a silent leader.")
	fs.DurationVar(&s.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its lease before giving up.")
	fs.DurationVar(&s.leaderRetryPeriod, "leader-elect-retry-period", 2*time.Second, "The time between attempts on the lease.")

	fs.StringVar(&s.healthAddress, "health-addr", ":9440", "Where /healthz and /readyz are served.")
	fs.StringVar(&s.profilerAddress, "profiler-address", "", "Where pprof is served without authentication, such as localhost:6060.")
	fs.StringVar(&s.webhookHost, "webhook-host", "", "The address of the admission webhooks. They listen on all by default.")
	fs.IntVar(&s.webhookPort, "webhook-port", 9443, "The port of the admission webhooks.")
	fs.StringVar(&s.webhookCertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs/", "The folder with the webhooks' tls.crt and tls.key.")

	fs.StringVar(&s.authorityHost, "azure-authority-host", "", "The Entra ID URL of a custom cloud, which then replaces every spec.azureEnvironment.")
	fs.StringVar(&s.armEndpoint, "azure-resource-manager-endpoint", "", "The ARM URL of a custom cloud.")
	fs.StringVar(&s.armAudience, "azure-resource-manager-audience", "", "The token audience of a custom cloud's ARM. It is the endpoint by default.")
	fs.StringVar(&s.caFile, "azure-ca-file", "", "PEM certificates to trust for calls to Azure, beside the system's.")

	fs.BoolVar(&s.showVersion, "version", false, "Print the version and exit.")
	s.diagnostics.Register(fs)
	s.registerLogging(fs)
	registerRetired(fs)
}

func (s *settings) registerLogging(fs *pflag.FlagSet) {
	s.logs = logsv1.NewLoggingConfiguration()
	logsv1.AddFlags(s.logs, fs)
	for _, name := range []string{"v", "vmodule"} {
		fs.Lookup(name).Value = cappedVerbosity{fs.Lookup(name).Value}
	}
	// CAPZ takes all of klog's flags. Those that are registered already are passed over.
	klogFlags := goflag.NewFlagSet("klog", goflag.ContinueOnError)
	klog.InitFlags(klogFlags)
	fs.AddGoFlagSet(klogFlags)
	fs.AddGoFlagSet(goflag.CommandLine) // --kubeconfig
}

// cappedVerbosity is a flag that holds a level, or a list of pattern=level.
type cappedVerbosity struct{ pflag.Value }

func (c cappedVerbosity) Set(text string) error {
	parts := strings.Split(text, ",")
	for i, part := range parts {
		start := strings.LastIndex(part, "=") + 1
		if level, err := strconv.Atoi(part[start:]); err == nil && level > diagnostics.MaxVerbosity {
			klog.InfoS("The verbosity is lowered, since higher levels would log Secrets", "asked", part, "level", diagnostics.MaxVerbosity)
			parts[i] = part[:start] + strconv.Itoa(diagnostics.MaxVerbosity)
		}
	}
	return c.Value.Set(strings.Join(parts, ","))
}

// registerRetired accepts CAPZ's flags that mean nothing here, so that an existing Deployment still starts.
func registerRetired(fs *pflag.FlagSet) {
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
		fs.Lookup(name).Deprecated, fs.Lookup(name).Hidden = "and has no effect: "+why, true
	}
	fs.Lookup("enable-tracing").NoOptDefVal = "true"
}

// complete checks the flags and works out what follows from them.
func (s *settings) complete() error {
	c := &s.controllers
	c.Watch.Period, c.Watch.NoLists = cmp.Or(c.Watch.Period, 4*c.Azure.Poll), !s.useLists
	if share := c.Azure.BudgetShare; !(share >= 0 && share <= 1) {
		return fmt.Errorf("--azure-budget-share is %v: give a number from 0 to 1", share)
	}
	if c.MaxConcurrentUpgrades < 0 {
		return fmt.Errorf("--max-concurrent-upgrades is %d: give a positive number, or 0 for no limit", c.MaxConcurrentUpgrades)
	}
	for name, period := range map[string]time.Duration{
		"azure-list-period": c.Watch.Period,
		"sync-period":       c.Azure.Resync, "reconciler-requeue": c.Azure.Poll, "api-call-timeout": c.Azure.CallTimeout,
	} {
		if period < time.Millisecond {
			return fmt.Errorf("--%s is %s: give a positive duration, such as 30s", name, period)
		}
	}
	for gate := range s.gates {
		if gate != machinePoolGate && gate != resourceHealthGate {
			klog.InfoS("This feature gate is deprecated and has no effect", "gate", gate)
		}
	}
	c.ResourceHealth = s.gates[resourceHealthGate]
	c.DefaultSubscription = os.Getenv("AZURE_SUBSCRIPTION_ID")
	var err error
	c.Credentials.CustomCloud, err = s.customCloud()
	return err
}

// leaseName is CAPZ's for a manager that serves everything, so that the two can never be active at once. Each shard has its own.
func (s *settings) leaseName() string {
	const whole = "controller-leader-election-capz"
	c := s.controllers
	if c.Namespace == "" && c.WatchFilter == "" {
		return whole
	}
	digest := sha256.Sum256([]byte(c.Namespace + "/" + c.WatchFilter))
	return fmt.Sprintf("%s-%x", whole, digest[:5])
}

func (s *settings) controllersEnabled() bool {
	enabled, given := s.gates[machinePoolGate]
	return enabled || !given
}

func (s *settings) customCloud() (*cloud.Configuration, error) {
	if s.authorityHost+s.armEndpoint+s.armAudience == "" {
		return nil, nil
	}
	for _, text := range []string{s.authorityHost, s.armEndpoint} {
		if parsed, err := url.Parse(text); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
			return nil, errors.New("a custom cloud needs https URLs in both --azure-authority-host and --azure-resource-manager-endpoint")
		}
	}
	audience := s.armAudience
	if audience == "" {
		audience = s.armEndpoint
	}
	return &cloud.Configuration{
		ActiveDirectoryAuthorityHost: s.authorityHost,
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: s.armEndpoint, Audience: audience}},
	}, nil
}
