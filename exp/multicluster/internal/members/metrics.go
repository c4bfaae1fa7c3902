package members

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	requests = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "capaks_multicluster_requests_total",
		Help: "Requests to a member's API server, apart from probes.",
	}, []string{"set", "cluster", "method"})

	reconciles = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "capaks_multicluster_passes_total",
		Help: "Comparisons of what a member holds for a Service with what it should hold.",
	}, []string{"set", "cluster"})
)

func forgetMetrics(set types.NamespacedName) {
	labels := prometheus.Labels{"set": set.String()}
	requests.DeletePartialMatch(labels)
	reconciles.DeletePartialMatch(labels)
}
