package manager

import (
	goflag "flag"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // This import enables --logging-format=json.
	"k8s.io/klog/v2"

	"github.com/capaks/cluster-api-provider-aks/internal/diagnostics"
)

func (s *settings) registerLogging(fs *pflag.FlagSet) {
	s.logs = logsv1.NewLoggingConfiguration()
	logsv1.AddFlags(s.logs, fs)
	for _, name := range []string{"v", "vmodule"} {
		flag := fs.Lookup(name)
		flag.Value = cappedVerbosity{flag.Value}
	}
	// CAPZ accepts all of klog's flags, so we do too. AddGoFlagSet skips those that are already registered.
	klogFlags := goflag.NewFlagSet("klog", goflag.ContinueOnError)
	klog.InitFlags(klogFlags)
	fs.AddGoFlagSet(klogFlags)
}

// cappedVerbosity wraps --v or --vmodule, and lowers any level that is high enough to log Secrets.
type cappedVerbosity struct{ pflag.Value }

// Set takes a level, or a comma-separated list of pattern=level.
func (c cappedVerbosity) Set(text string) error {
	parts := strings.Split(text, ",")
	for i, part := range parts {
		start := strings.LastIndex(part, "=") + 1
		level, err := strconv.Atoi(part[start:])
		if err == nil && level > diagnostics.MaxVerbosity {
			klog.InfoS("The verbosity is lowered, since higher levels would log Secrets", "asked", part, "level", diagnostics.MaxVerbosity)
			parts[i] = part[:start] + strconv.Itoa(diagnostics.MaxVerbosity)
		}
	}
	return c.Value.Set(strings.Join(parts, ","))
}
