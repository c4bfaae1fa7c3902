package manager

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
)

// parseFlags returns the settings, and what parsing printed.
func parseFlags(line string) (*settings, string, error) {
	var s settings
	var notices strings.Builder
	fs := pflag.NewFlagSet("manager", pflag.ContinueOnError)
	fs.SetOutput(&notices)
	s.register(fs)
	err := fs.Parse(strings.Fields(line))
	if err == nil {
		err = s.complete()
	}
	return &s, notices.String(), err
}

func TestCAPZsFlagsAreAcceptedAndTakeEffect(t *testing.T) {
	g := NewWithT(t)
	s, notices, err := parseFlags(`
		--namespace=team --watch-filter=shard --health-addr=127.0.0.1:1 --profiler-address=127.0.0.1:2 --webhook-port=3 --webhook-cert-dir=/certs
		--leader-elect --leader-election-namespace=capz-system --leader-elect-lease-duration=30s --leader-elect-renew-deadline=20s --leader-elect-retry-period=4s
		--diagnostics-address=127.0.0.1:4 --insecure-diagnostics=true --tls-min-version=VersionTLS12 --tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
		--sync-period=5m --reconcile-timeout=1h --api-call-timeout=2s --reconciler-requeue=20s --azurecluster-concurrency=7 --azuremachinepool-concurrency=8
		--v=0 -v 0 --vmodule= --logtostderr=true --alsologtostderr=false --stderrthreshold=2 --skip_headers=false --add_dir_header=false --one_output=false
		--log_dir= --log_file= --log_file_max_size=1800 --skip_log_headers=false --log_backtrace_at= --kubeconfig=`)

	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(notices).To(BeEmpty())
	g.Expect(s.controllers).To(And(
		HaveField("Namespace", "team"), HaveField("WatchFilter", "shard"), HaveField("ReconcileTimeout", time.Hour),
		HaveField("ControlPlaneConcurrency", 7), HaveField("MachinePoolConcurrency", 8),
		HaveField("Azure.Resync", 5*time.Minute), HaveField("Azure.Poll", 20*time.Second), HaveField("Azure.CallTimeout", 2*time.Second),
	))
	g.Expect([]any{s.leaderElect, s.leaderNamespace, s.leaseDuration, s.renewDeadline, s.leaderRetryPeriod}).
		To(HaveExactElements(true, "capz-system", 30*time.Second, 20*time.Second, 4*time.Second))
	options, err := s.startup.ManagerOptions()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect([]any{options.HealthProbeBindAddress, s.profilerAddress, s.webhookPort, s.webhookCertDir}).
		To(HaveExactElements("127.0.0.1:1", "127.0.0.1:2", 3, "/certs"))
	g.Expect(options.Metrics).To(And(HaveField("BindAddress", "127.0.0.1:4"), HaveField("SecureServing", false)))
}

func TestAFlagThatMeansNothingHereIsAcceptedWithANotice(t *testing.T) {
	for _, flag := range []string{
		"--debouncing-timer=10s", "--service-reconcile-timeout 12s", "--enable-tracing", "--enable-tracing=false", "--azuremachine-concurrency=10",
		"--azuremachinepoolmachine-concurrency=10", "--bootstrap-config-gvk=KubeadmConfig.v1beta1.bootstrap.cluster.x-k8s.io",
		"--disable-controllers-or-webhooks=DisableASOSecretController",
	} {
		g := NewWithT(t)
		s, notices, err := parseFlags(flag + " --namespace=next")
		g.Expect(err).NotTo(HaveOccurred(), flag)
		name := strings.FieldsFunc(flag, func(r rune) bool { return r == '=' || r == ' ' })[0]
		g.Expect(notices).To(And(ContainSubstring(name), ContainSubstring("has no effect")))
		g.Expect(s.controllers.Namespace).To(Equal("next"), flag)
	}
}

func TestCAPZsFeatureGatesAreAccepted(t *testing.T) {
	const unrelated = "AKS=true,EdgeZone=false,ASOAPI=true,APIServerILB=false,SkipMachinePoolModelReconciliation=false"
	for line, want := range map[string]struct{ controllers, health bool }{
		"":                             {true, false},
		"--feature-gates=" + unrelated: {true, false},
		"--feature-gates=MachinePool=true,AKSResourceHealth=true," + unrelated:     {true, true},
		"--feature-gates=MachinePool=false --feature-gates=AKSResourceHealth=true": {false, true},
	} {
		g := NewWithT(t)
		s, _, err := parseFlags(line)
		g.Expect(err).NotTo(HaveOccurred(), line)
		g.Expect(s.controllersEnabled()).To(Equal(want.controllers), line)
		g.Expect(s.controllers.ResourceHealth).To(Equal(want.health), line)
	}
}

func TestABadFlagIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"--sync-period=0":                              "--sync-period",
		"--feature-gates=MachinePool=maybe":            "MachinePool",
		"--azure-authority-host=https://login.invalid": "--azure-resource-manager-endpoint",
		"--azure-authority-host=https://login.invalid --azure-resource-manager-endpoint=http://arm.invalid": "https",
	} {
		_, _, err := parseFlags(line)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), line)
	}
}

func TestNoVerbosityIsHighEnoughToLogSecrets(t *testing.T) {
	g := NewWithT(t)
	s, _, err := parseFlags("-v 10 --vmodule=request=9,pass=4")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(s.logs.Verbosity).To(BeEquivalentTo(7))
	g.Expect(s.logs.VModule).To(HaveExactElements(HaveField("Verbosity", BeEquivalentTo(7)), HaveField("Verbosity", BeEquivalentTo(4))))
}
