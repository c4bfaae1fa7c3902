package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/discovery"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/lab"
)

// addonMetrics holds the values that the benchmark reads from the add-on's metrics.
type addonMetrics struct{ requests, reconciles, residentBytes float64 }

func (b *bench) readAddon(ctx context.Context) (addonMetrics, error) {
	replicas := b.Addon.Replicas()
	if len(replicas) != 1 {
		return addonMetrics{}, errors.New("the add-on is not running")
	}
	text, err := replicas[0].Metrics(ctx)
	if err != nil {
		return addonMetrics{}, err
	}
	families, err := parseMetrics(text)
	return addonMetrics{
		requests:      sum(families["capaks_multicluster_requests_total"], nil),
		reconciles:    sum(families["capaks_multicluster_passes_total"], nil),
		residentBytes: sum(families["process_resident_memory_bytes"], nil),
	}, err
}

// readAround reads the add-on's metrics before and after waiting for a period.
func (b *bench) readAround(ctx context.Context, period time.Duration) (before, after addonMetrics, err error) {
	if before, err = b.readAddon(ctx); err != nil {
		return before, after, err
	}
	select {
	case <-ctx.Done():
	case <-time.After(period):
	}
	after, err = b.readAddon(ctx)
	return before, after, err
}

// awaitQuiet waits for a quietPeriod in which the add-on makes no request.
func (b *bench) awaitQuiet(ctx context.Context) error {
	return lab.Await(ctx, func(ctx context.Context) error {
		before, after, err := b.readAround(ctx, quietPeriod)
		if err == nil && before.requests != after.requests {
			err = errors.New("the add-on is still making requests")
		}
		return err
	})
}

// countWrites returns how many writes an action causes, including failed ones, as the members' API servers count them.
func (b *bench) countWrites(ctx context.Context, action func() error) (float64, error) {
	before, err := b.serverWrites(ctx)
	if err != nil {
		return 0, err
	}
	if err := action(); err != nil {
		return 0, err
	}
	if err := b.awaitQuiet(ctx); err != nil {
		return 0, err
	}
	after, err := b.serverWrites(ctx)
	return after - before, err
}

func (b *bench) serverWrites(ctx context.Context) (writes float64, err error) {
	for _, member := range b.Members {
		server, err := discovery.NewDiscoveryClientForConfig(member.Config)
		if err != nil {
			return 0, err
		}
		text, err := server.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		if err != nil {
			return 0, err
		}
		families, err := parseMetrics(string(text))
		if err != nil {
			return 0, err
		}
		writes += sum(families["apiserver_request_total"], map[string][]string{
			// The benchmark's own changes are patches, which the add-on never sends to a member.
			"verb":     {"POST", "PUT", "DELETE"},
			"resource": {"services", "endpointslices", "serviceimports", "serviceexports"},
		})
	}
	return writes, nil
}

func parseMetrics(text string) (map[string]*dto.MetricFamily, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(strings.NewReader(text))
}

// sum adds up the counters or gauges whose labels have one of the allowed values.
func sum(family *dto.MetricFamily, allowed map[string][]string) (total float64) {
	for _, metric := range family.GetMetric() {
		if !slices.ContainsFunc(metric.GetLabel(), func(label *dto.LabelPair) bool {
			values, limited := allowed[label.GetName()]
			return limited && !slices.Contains(values, label.GetValue())
		}) {
			total += metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return total
}
