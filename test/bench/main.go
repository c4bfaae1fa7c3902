// Command bench is what `make bench` runs: it measures the real manager with a fleet, on a sandbox whose simulated
// Azure enforces its request limits. It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	maxClusters          = 3000
	productionListPeriod = time.Minute
)

var phaseNames = []string{"create", "edits", "drift", "burst", "soak", "restart", "network", "large", "production", "idle", "baseline"}

type settings struct {
	clusters, samples      int
	seed                   uint64
	phases                 []string
	createScale            float64
	listPeriod, hour, soak time.Duration
	dir, output, manager   string
	managerArgs, coreArgs  []string
}

func main() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	// This process is also the simulator, and shares its cores with what it measures.
	debug.SetGCPercent(400)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	s, err := parse(os.Args[1:])
	if err == nil {
		err = run(ctx, s)
	}
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func parse(args []string) (settings, error) {
	var s settings
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.IntVar(&s.clusters, "clusters", 100, "the size of the fleet")
	flags.IntVar(&s.samples, "samples", 200, "how many edits, and how many drifts, are timed")
	flags.Uint64Var(&s.seed, "seed", 1, "decides how long each create takes and which clusters are sampled")
	flags.StringSliceVar(&s.phases, "phases", phaseNames, "what to run; all but large need create")
	flags.Float64Var(&s.createScale, "create-scale", 1, "multiplies the duration of creates, for a quick trial")
	flags.DurationVar(&s.listPeriod, "list-period", productionListPeriod, "the manager's list period, with its requeues to match, for a quick trial")
	flags.DurationVar(&s.hour, "hour", 0, "the length of a scaled hour; by default 90ms a cluster, and at least 20s")
	flags.DurationVar(&s.soak, "soak", time.Minute, "for how long the soak begins new clusters")
	flags.StringVar(&s.dir, "dir", ".sandbox/bench", "folder for the sandbox's kubeconfig and logs")
	flags.StringVar(&s.output, "output", ".sandbox/bench.json", "file for the figures")
	flags.StringVar(&s.manager, "manager", "", "the manager's binary; by default it is built")
	flags.StringArrayVar(&s.managerArgs, "manager-arg", nil, "an argument for the provider's manager; may be repeated")
	flags.StringArrayVar(&s.coreArgs, "core-arg", []string{"--cluster-concurrency=8", "--machinepool-concurrency=8"},
		"an argument for Cluster API's manager; may be repeated. Its own default of 50 workers a kind would keep the API server to itself")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	if s.hour == 0 {
		s.hour = max(20*time.Second, time.Duration(s.clusters)*90*time.Millisecond)
	}
	for _, phase := range s.phases {
		if !slices.Contains(phaseNames, phase) {
			return s, fmt.Errorf("--phases has %q: choose from %s", phase, strings.Join(phaseNames, ", "))
		}
		if phase != "large" && !s.runs("create") {
			return s, fmt.Errorf("--phases has %s, which needs a fleet: add create", phase)
		}
	}
	switch {
	case flags.NArg() > 0:
		return s, fmt.Errorf("%q is not a flag: see --help", flags.Arg(0))
	case s.clusters < 1 || s.clusters > maxClusters:
		return s, fmt.Errorf("--clusters is %d: give 1 to %d", s.clusters, maxClusters)
	case s.samples < 2:
		return s, fmt.Errorf("--samples is %d: give at least 2, since half are on pools", s.samples)
	case !(s.createScale > 0 && s.createScale <= 1):
		return s, fmt.Errorf("--create-scale is %v: give a factor above 0 and up to 1", s.createScale)
	case min(s.listPeriod, s.hour, s.soak) < time.Second:
		return s, errors.New("--list-period, --hour and --soak must each be at least 1s")
	}
	return s, nil
}

func (s settings) runs(phase string) bool { return slices.Contains(s.phases, phase) }
