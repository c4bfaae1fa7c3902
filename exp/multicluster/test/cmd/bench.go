package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/lab"
)

const (
	// endpointsEach is how many endpoints each Service has.
	endpointsEach = 10
	// restResync is the add-on's resync period while requests at rest are counted.
	restResync = 5 * time.Second
	// quietPeriod is how long the add-on must make no request before it counts as finished.
	quietPeriod = 2 * time.Second
)

// bench is a run of the benchmark. The members take turns to export the Services.
type bench struct {
	*lab.Lab
	services, samples int
	rest              time.Duration
	figures           figures
}

// figures holds the benchmark's results, which docs/performance.md describes.
type figures struct {
	Members             int     `json:"members"`
	Services            int     `json:"services"`
	Endpoints           int     `json:"endpoints"`
	LoadSeconds         float64 `json:"loadSeconds"`
	Samples             int     `json:"samples"`
	ReadinessP50Seconds float64 `json:"readinessP50Seconds"`
	ReadinessP99Seconds float64 `json:"readinessP99Seconds"`
	ReadinessMaxSeconds float64 `json:"readinessMaxSeconds"`
	WritesPerImporter   float64 `json:"writesPerImporter"`
	RestartWrites       float64 `json:"restartWrites"`
	IdlePasses          float64 `json:"idlePasses"`
	IdleRequests        float64 `json:"idleRequests"`
	RSSMiB              float64 `json:"rssMiB"`
}

func (b *bench) register(flags *pflag.FlagSet) {
	flags.IntVar(&b.services, "services", 1000, "for bench: how many Services are exported, with ten endpoints each")
	flags.IntVar(&b.samples, "samples", 1000, "for bench: how many changes of readiness are timed")
	flags.DurationVar(&b.rest, "rest", time.Minute, "for bench: how long requests at rest are counted")
}

func (b *bench) check() error {
	if b.services < 1 || b.services > 6000 || b.samples < 1 || b.rest < 2*restResync {
		return fmt.Errorf("--services must be 1 to 6000, --samples at least 1, and --rest at least %s", 2*restResync)
	}
	return nil
}

func (b *bench) run(ctx context.Context, l *lab.Lab) error {
	b.Lab = l
	b.figures = figures{Members: len(l.Members), Services: b.services, Endpoints: b.services * endpointsEach, Samples: b.samples}
	for _, phase := range []func(context.Context) error{b.load, b.timeReadiness, b.idle} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	report, err := json.MarshalIndent(b.figures, "", "  ")
	if err != nil {
		return err
	}
	fmt.Printf("%s\n", report)
	if err := os.WriteFile(outputPath(l, "bench.json"), report, 0o600); err != nil {
		return err
	}
	if f := b.figures; f.ReadinessP99Seconds > 1 || f.WritesPerImporter != 1 || f.IdleRequests != 0 || f.IdlePasses == 0 {
		return errors.New("a target was missed: p99 within 1 second, one write for each importer, and resyncs without a request")
	}
	return nil
}

func (b *bench) exporter(i int) lab.Member { return b.Members[i%len(b.Members)] }

func serviceName(i int) string { return fmt.Sprint("web-", i) }

func (b *bench) load(ctx context.Context) error {
	fmt.Printf("Exporting %d Services\n", b.services)
	started := time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(6)
	for i := range b.services {
		group.Go(func() error {
			var addresses []string
			for n := i * endpointsEach; n < (i+1)*endpointsEach; n++ {
				addresses = append(addresses, fmt.Sprintf("10.%d.%d.%d", i%len(b.Members)+1, n/256, n%256))
			}
			service := fixture.Service(metav1.NamespaceDefault, serviceName(i))
			return b.exporter(i).CreateAll(groupCtx, service, fixture.Slice(service, addresses...), fixture.Export(service))
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := b.awaitQuiet(ctx); err != nil {
		return err
	}
	for _, member := range b.Members {
		if err := lab.Await(ctx, func(ctx context.Context) error {
			imported, err := member.Imported(ctx)
			if count := len(fixture.Endpoints(imported...)); err == nil && count != b.figures.Endpoints {
				err = fmt.Errorf("%s has imported %d endpoints", member.Name, count)
			}
			return err
		}); err != nil {
			return err
		}
	}
	b.figures.LoadSeconds = time.Since(started).Round(time.Second).Seconds()
	return nil
}

// timeReadiness times changes of readiness, each from just before it is sent to the exporter until every member's watch has shown
// it.
func (b *bench) timeReadiness(ctx context.Context) error {
	fmt.Printf("Timing %d changes of readiness\n", b.samples)
	var watches []watch.Interface
	for _, member := range b.Members {
		var list discoveryv1.EndpointSliceList
		if err := member.List(ctx, &list, client.Limit(1)); err != nil {
			return err
		}
		fromNow := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}
		w, err := member.Watch(ctx, &list, client.HasLabels{mcsv1.LabelSourceCluster}, fromNow)
		if err != nil {
			return err
		}
		defer w.Stop()
		watches = append(watches, w)
	}

	var seconds []float64
	writes, err := b.countWrites(ctx, func() error {
		notReady := map[int]bool{}
		for sample := range b.samples {
			// Each Service goes down and then up, and the stride spreads the samples over all of them.
			i := sample / 2 * 7 % b.services
			notReady[i] = !notReady[i]
			slice := fixture.Slice(fixture.Service(metav1.NamespaceDefault, serviceName(i)))
			patch := fmt.Appendf(nil, `[{"op":"replace","path":"/endpoints/0/conditions/ready","value":%t}]`, !notReady[i])
			started := time.Now()
			if err := b.exporter(i).Patch(ctx, slice, client.RawPatch(types.JSONPatchType, patch)); err != nil {
				return err
			}
			for _, w := range watches {
				if err := awaitReadiness(w, serviceName(i), !notReady[i]); err != nil {
					return err
				}
			}
			seconds = append(seconds, time.Since(started).Round(100*time.Microsecond).Seconds())
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.Sort(seconds)
	percentile := func(p int) float64 { return seconds[(len(seconds)*p+99)/100-1] }
	b.figures.ReadinessP50Seconds = percentile(50)
	b.figures.ReadinessP99Seconds = percentile(99)
	b.figures.ReadinessMaxSeconds = percentile(100)
	b.figures.WritesPerImporter = writes / float64(b.samples*len(b.Members))
	return nil
}

func awaitReadiness(w watch.Interface, service string, ready bool) error {
	timeout := time.After(time.Minute)
	for {
		select {
		case event := <-w.ResultChan():
			slice, ok := event.Object.(*discoveryv1.EndpointSlice)
			if !ok {
				return fmt.Errorf("a watch ended: %v", event.Object)
			}
			if slice.Labels[mcsv1.LabelServiceName] == service && *slice.Endpoints[0].Conditions.Ready == ready {
				return nil
			}
		case <-timeout:
			return fmt.Errorf("a change to %s did not arrive within a minute", service)
		}
	}
}

// idle restarts the add-on with a short resync period, so that the time at rest holds many resyncs.
func (b *bench) idle(ctx context.Context) (err error) {
	fmt.Printf("Restarting the add-on, and counting its requests for %s at rest\n", b.rest)
	b.figures.RestartWrites, err = b.countWrites(ctx, func() error {
		if err := b.Addon.Restart(ctx, "--sync-period="+restResync.String()); err != nil {
			return err
		}
		return lab.Await(ctx, func(ctx context.Context) error {
			now, err := b.readAddon(ctx)
			if err == nil && now.reconciles < float64(2*b.services*len(b.Members)) {
				err = errors.New("the add-on has not gone over everything yet")
			}
			return errors.Join(err, b.AwaitReady(ctx, len(b.Members)))
		})
	})
	if err != nil {
		return err
	}
	before, after, err := b.readAround(ctx, b.rest)
	b.figures.IdlePasses, b.figures.IdleRequests = after.reconciles-before.reconciles, after.requests-before.requests
	b.figures.RSSMiB = float64(int(after.residentBytes) >> 20)
	return err
}
