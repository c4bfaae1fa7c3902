package controllers

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// fleetCollector reports on all clusters at each scrape.
type fleetCollector struct {
	*shared
	// elected is closed once this manager leads. A standby reports nothing, so that sums over replicas are right.
	elected <-chan struct{}
}

func (fleetCollector) Describe(out chan<- *prometheus.Desc) {
	out <- metrics.Clusters
	out <- metrics.Upgrades
}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	select {
	case <-c.elected:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Azure.Poll)
	defer cancel()
	var all infrav1.AzureManagedControlPlaneList
	if c.client.List(ctx, &all, client.InNamespace(c.Namespace), client.UnsafeDisableDeepCopy) != nil {
		return
	}
	states := map[string]float64{"ready": 0, "progressing": 0, "retrying": 0, "stalled": 0, "stopped": 0, "paused": 0, "deleting": 0}
	for i := range all.Items {
		if c.watches(&all.Items[i]) {
			states[stateOf(&all.Items[i])]++
		}
	}
	for state, count := range states {
		out <- prometheus.MustNewConstMetric(metrics.Clusters, prometheus.GaugeValue, count, state)
	}
	running, queued := c.upgrades.counts()
	out <- prometheus.MustNewConstMetric(metrics.Upgrades, prometheus.GaugeValue, float64(running), "running")
	out <- prometheus.MustNewConstMetric(metrics.Upgrades, prometheus.GaugeValue, float64(queued), "queued")
}

func stateOf(controlPlane *infrav1.AzureManagedControlPlane) string {
	conditions := controlPlane.Status.Conditions
	switch severity := findCondition(conditions, infrav1.SyncedCondition).Severity; {
	case isTrue(conditions, infrav1.PausedCondition):
		return "paused"
	case severity == infrav1.ConditionSeverityError:
		return "stalled"
	case severity == infrav1.ConditionSeverityWarning:
		return "retrying"
	case deleting(controlPlane):
		return "deleting"
	case findCondition(conditions, infrav1.AvailableCondition).Reason == infrav1.StoppedReason:
		return "stopped"
	case isTrue(conditions, infrav1.ReadyCondition):
		return "ready"
	default:
		return "progressing"
	}
}
