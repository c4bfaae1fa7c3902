package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

const (
	// patience is how long a wait may go without any progress before its phase fails.
	patience = 5 * time.Minute
	// tick paces waits. No figure depends on it.
	tick = 250 * time.Millisecond
)

// bench is one run.
type bench struct {
	settings
	*report
	sandbox  *sandbox.Sandbox
	template *template
	tracker  *tracker
	meter    *meter
	random   *rand.Rand

	fleet []*cluster
	// submitted is when the creation of the fleet began.
	submitted time.Time
	// leaving holds the clusters that are being deleted.
	leaving []*cluster
	// production holds the clusters of that flavor, which are not part of the fleet.
	production     []*cluster
	networkChanges []networkChange
}

func run(ctx context.Context, s settings) error {
	b := &bench{settings: s, report: newReport(os.Stdout), tracker: newTracker(), random: rand.New(rand.NewPCG(s.seed, 0))}
	b.set("clusters", float64(s.clusters))
	b.set("cores", float64(runtime.NumCPU()))
	b.describeMethod()
	if err := b.startSandbox(ctx); err != nil {
		return err
	}
	defer b.sandbox.Stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var err error
	if b.template, err = newTemplate(ctx, b.sandbox); err != nil {
		return err
	}
	if err := b.tracker.watch(ctx, b.sandbox); err != nil {
		return err
	}
	if b.meter, err = startMeter(ctx, b.sandbox, filepath.Base(b.manager)); err != nil {
		return err
	}
	go b.showProgress(ctx)

	err = b.runPhases(ctx)
	b.printTable()
	fmt.Printf("\nThe figures are in %s, and the logs in %s.\n", b.output, filepath.Join(b.dir, "logs"))
	return err
}

func (b *bench) describeMethod() {
	b.note("Azure is simulated, with its request limits and lists of %d a page. Each subscription has up to %d clusters of two pools.", pageSize, perSubscription)
	b.note("A cluster's create takes %s to %s, median %s; the slowest hundredth is submitted first. Every other operation takes only %s.",
		scale(shortestCreate, b.createScale), scale(longestCreate, b.createScale), scale(medianCreate, b.createScale), shortOperation)
	b.note("The clusters name an SSH key, so the manager generates none.")
	b.note("Cluster API's manager runs with %s.", strings.Join(b.coreArgs, " "))
	if args := b.productionArgs(); len(args) > 0 {
		b.note("These are not production settings: the manager runs with %s.", strings.Join(args, " "))
	}
}

func (b *bench) productionArgs() []string {
	if b.listPeriod == productionListPeriod {
		return b.managerArgs
	}
	return append([]string{"--reconciler-requeue=" + (b.listPeriod / 4).String()}, b.managerArgs...)
}

func (b *bench) startSandbox(ctx context.Context) error {
	if err := os.RemoveAll(filepath.Join(b.dir, "logs")); err != nil {
		return err
	}
	if err := b.findManager(ctx); err != nil {
		return err
	}
	var err error
	b.sandbox, err = sandbox.Start(ctx, sandbox.Options{
		Dir: b.dir, Manager: b.manager, CoreArgs: b.coreArgs, ProductionSettings: true, AuditProvider: true, Progress: os.Stdout,
		AzureOptions: sandbox.AzureOptions{Simulator: azuresim.Options{Throttle: true, PageSize: pageSize, BriefLog: true, Duration: b.tracker.begin}},
	})
	if err != nil || len(b.productionArgs()) == 0 {
		return err
	}
	// As the Deployment's own arguments, they give way to those of the scaled phases.
	if err = b.sandbox.Provider.Restart(ctx, b.productionArgs()...); err != nil {
		b.sandbox.Stop()
	}
	return err
}

// findManager builds a binary of the run's own, so that a build during the run does not change what a restart runs.
func (b *bench) findManager(ctx context.Context) (err error) {
	if b.manager != "" {
		b.manager, err = filepath.Abs(b.manager)
		return err
	}
	if b.manager, err = filepath.Abs(filepath.Join(b.dir, "manager")); err != nil {
		return err
	}
	b.say("Building the provider")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", b.manager, ".")
	if build.Dir, err = sandbox.Root(); err != nil {
		return err
	}
	build.Stderr = os.Stderr
	return build.Run()
}

// runPhases carries on after a failed phase, unless that leaves no fleet to measure.
func (b *bench) runPhases(ctx context.Context) error {
	var failures error
	for _, phase := range []struct {
		flag, name string
		run        func(context.Context) error
	}{
		{"create", "create", b.create},
		{"edits", "edits", b.measureEdits},
		{"create", "lastCreates", b.finishCreate},
		{"drift", "drift", b.measureDrift},
		{"burst", "burst", b.measureBurst},
		{"soak", "soak", b.soakWithChurn},
		{"restart", "restart", b.measureRestart},
		{"network", "networkChanges", b.changeNetworks},
		{"large", "large", b.checkLarge},
		{"production", "production", b.createProduction},
		{"network", "networkDrift", b.measureNetworkDrift},
		{"idle", "idle", b.measureIdle},
		{"baseline", "baseline", b.measureBaseline},
	} {
		if !b.runs(phase.flag) {
			continue
		}
		b.say("== %s", phase.name)
		before := b.meter.read()
		err := phase.run(ctx)
		if err != nil {
			err = fmt.Errorf("phase %s: %w", phase.name, err)
			b.note("FAILED: %v", err)
		}
		b.account(phase.name, before)
		failures = errors.Join(failures, err, b.write(b.output))
		if ctx.Err() != nil || err != nil && phase.name == "create" {
			break
		}
	}
	return failures
}

// account records what every phase adds to.
func (b *bench) account(phase string, before reading) {
	after := b.meter.read()
	b.setPart("phaseSeconds", phase, after.at.Sub(before.at).Seconds())
	b.setPart("managerCPUSeconds", phase, after.cpu[managerName]-before.cpu[managerName])
	b.setPart("managerPeakRSSMiB", phase, b.meter.peakSince(before.at))
	// The later phases have more than the fleet, or scaled periods.
	if !slices.Contains([]string{"large", "production", "networkDrift", "idle", "baseline"}, phase) {
		b.set("peakRSSMiB", b.meter.peakSince(time.Time{}))
	}
	throttled := 0
	for _, request := range b.sandbox.Azure.Requests() {
		if request.Status == http.StatusTooManyRequests {
			throttled++
		}
	}
	b.set("throttled", float64(throttled))
	b.set("unplannedRestarts", float64(b.meter.unplannedRestarts()))
}

func (b *bench) showProgress(ctx context.Context) {
	const every = 30 * time.Second
	for last := b.meter.read(); sleep(ctx, every) == nil; {
		now := b.meter.read()
		b.say("%s; manager %.0f MiB; CPU%% %s", b.tracker.summary(), now.rss, formatParts(cpuShares(last, now)))
		last = now
	}
}

// await returns once at most spare clusters fail the test, which runs under the tracker's lock.
func (b *bench) await(ctx context.Context, what string, clusters []*cluster, spare int, done func(*cluster) bool) error {
	fewest, progressed := len(clusters), time.Now()
	for {
		pending := b.tracker.filter(clusters, func(c *cluster) bool { return !done(c) })
		switch {
		case len(pending) <= spare:
			return nil
		case len(pending) < fewest, b.tracker.creating():
			fewest, progressed = len(pending), time.Now()
		case time.Since(progressed) > patience:
			return fmt.Errorf("after %s without progress, %d clusters are still not %s, such as %s", patience, len(pending), what, b.tracker.describe(pending[0]))
		}
		if err := sleep(ctx, tick); err != nil {
			return err
		}
	}
}

func (b *bench) awaitRest(ctx context.Context, clusters ...*cluster) error {
	return b.await(ctx, "at rest", clusters, 0, (*cluster).atRest)
}

func (b *bench) awaitGone(ctx context.Context, clusters ...*cluster) error {
	return b.await(ctx, "gone", clusters, 0, (*cluster).gone)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
