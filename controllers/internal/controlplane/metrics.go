package controlplane

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// FleetCollector counts the clusters by their state at each scrape.
type FleetCollector struct {
	*reconciler.Env
	// Elected is closed once this manager leads. A standby reports nothing, so that sums over replicas are right.
	Elected <-chan struct{}
}

// Describe implements prometheus.Collector.
func (FleetCollector) Describe(out chan<- *prometheus.Desc) {
	out <- metrics.Clusters
	out <- metrics.Upgrades
}

// Collect implements prometheus.Collector.
func (c FleetCollector) Collect(out chan<- prometheus.Metric) {
	select {
	case <-c.Elected:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Timings.Scrape)
	defer cancel()
	all, err := kube.ControlPlanes(ctx, c.Client, client.InNamespace(c.Namespace))
	if err != nil {
		return
	}
	// Every state is reported, so that a series does not vanish when its count falls to zero.
	states := map[string]float64{"ready": 0, "progressing": 0, "retrying": 0, "stalled": 0, "stopped": 0, "paused": 0, "deleting": 0}
	for _, controlPlane := range all {
		if c.Manages(controlPlane) {
			states[stateOf(controlPlane)]++
		}
	}
	for state, count := range states {
		out <- prometheus.MustNewConstMetric(metrics.Clusters, prometheus.GaugeValue, count, state)
	}
	upgrades := c.Scheduler.Upgrades
	out <- prometheus.MustNewConstMetric(metrics.Upgrades, prometheus.GaugeValue, float64(upgrades.Running()), "running")
	out <- prometheus.MustNewConstMetric(metrics.Upgrades, prometheus.GaugeValue, float64(upgrades.Queued()), "queued")
}

func stateOf(controlPlane *infrav1.AzureManagedControlPlane) string {
	conditions := controlPlane.Status.Conditions
	severity := kube.FindCondition(conditions, infrav1.SyncedCondition).Severity
	switch {
	case kube.IsTrue(conditions, infrav1.PausedCondition):
		return "paused"
	case severity == infrav1.ConditionSeverityError:
		return "stalled"
	case severity == infrav1.ConditionSeverityWarning:
		return "retrying"
	case kube.Deleting(controlPlane):
		return "deleting"
	case kube.FindCondition(conditions, infrav1.AvailableCondition).Reason == infrav1.StoppedReason:
		return "stopped"
	case kube.IsTrue(conditions, infrav1.ReadyCondition):
		return "ready"
	default:
		return "progressing"
	}
}
