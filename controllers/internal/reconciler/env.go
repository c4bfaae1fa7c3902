// Package reconciler holds what the reconcilers of all kinds share.
//
// An Env lasts as long as the manager. A Request lasts for one reconcile: it holds the working copy of the object, collects
// its conditions, and turns the final error into status, an event and a requeue. Request.SignIn opens a Session, through
// which the services call Azure.
package reconciler

import (
	"context"
	"strings"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// Env holds the manager's settings, clients and caches.
type Env struct {
	// Namespace is the only one that the manager watches, if it is set.
	Namespace string
	// WatchFilter, if set, leaves alone every object whose watch-filter label has another value.
	WatchFilter string
	// DefaultSubscription stands in for an empty spec.subscriptionID.
	DefaultSubscription string
	ReconcileTimeout    time.Duration
	Timings             scheduler.Timings
	Clock               clock.PassiveClock

	// Client reads from the informers' caches, and writes to the API server.
	Client client.Client
	// Live reads from the API server. It is for decisions that are final, since a cache may lag.
	Live client.Reader
	// Reader reads as Client does, and also Secrets, ConfigMaps and the namespaces that are not watched.
	Reader   *kube.Reader
	Recorder events.EventRecorder

	Connector   *azure.Connector
	Credentials *credentials.Cache
	Backoff     *async.Backoff
	Scheduler   *scheduler.Scheduler
	// PendingWrites holds the start of each write to Azure whose success has yet to be seen, for the metrics.
	PendingWrites *utilcache.Expiring
	Echoes        *Echoes
	// Carried holds, by UID, the records that a new control plane has yet to store.
	Carried *utilcache.Expiring
	// ListedOnce holds, by UID, when a pool's machines were listed, if a second list is to confirm that one.
	ListedOnce *utilcache.Expiring
}

// AllNamespaces returns a reader that lists across namespaces, which a manager that watches only one cannot do from its cache.
func (e *Env) AllNamespaces() client.Reader {
	if e.Namespace != "" {
		return e.Live
	}
	return e.Client
}

// Manages reports whether an object is this manager's to reconcile.
func (e *Env) Manages(object client.Object) bool {
	return e.WatchFilter == "" || object.GetLabels()[clusterv1.WatchLabel] == e.WatchFilter
}

// ControllerOptions returns the options of a controller that reconciles that many objects of each subscription at once.
func (e *Env) ControllerOptions(concurrency int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: scheduler.BusySubscriptions * concurrency,
		ReconciliationTimeout:   e.ReconcileTimeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](e.Timings.FirstRetry, e.Timings.LongestRetry),
	}
}

// Target returns the description of an AKS cluster that the services take.
func (e *Env) Target(ctx context.Context, cluster *clusterv1.Cluster, controlPlane *infrav1.AzureManagedControlPlane) services.Cluster {
	return services.Cluster{
		Cluster:             cluster,
		ControlPlane:        controlPlane,
		DefaultSubscription: e.DefaultSubscription,
		Values:              e.Reader.Values(ctx, controlPlane.Namespace),
	}
}

// CheckedTarget is Target for a reconcile that may act on a request to take another Cluster's claim. It checks whether that
// Cluster still exists, and reads it uncached, since it may be in another manager's namespace.
func (e *Env) CheckedTarget(ctx context.Context, cluster *clusterv1.Cluster, controlPlane *infrav1.AzureManagedControlPlane) (services.Cluster, error) {
	target := e.Target(ctx, cluster, controlPlane)
	namespace, name, _ := strings.Cut(controlPlane.Annotations[infrav1.TakeClaimAnnotation], "/")
	if name == "" || len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return target, nil
	}
	holder, err := kube.Find[clusterv1.Cluster](ctx, e.Live, namespace, name)
	target.ClaimHolderLives = holder != nil
	return target, err
}
