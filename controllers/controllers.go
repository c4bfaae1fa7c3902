// Package controllers holds one reconciler for each kind.
package controllers

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/lookups"
	"github.com/capaks/cluster-api-provider-aks/azure/watch"
	"github.com/capaks/cluster-api-provider-aks/internal/clustertoken"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// Options configure the controllers.
type Options struct {
	Azure       azure.Options
	Credentials credentials.Options
	Watch       watch.Options
	// MaxConcurrentUpgrades is 0 for no limit.
	MaxConcurrentUpgrades int
	// DefaultSubscription stands in for an empty spec.subscriptionID.
	DefaultSubscription string
	// ResourceHealth turns on the AzureResourceAvailable condition.
	ResourceHealth bool

	// Namespace is the only one watched, if set.
	Namespace string
	// WatchFilter, if set, leaves alone every object whose watch-filter label has another value.
	WatchFilter string

	// Concurrency is counted per subscription.
	ControlPlaneConcurrency int
	MachinePoolConcurrency  int
	ReconcileTimeout        time.Duration

	// clusterTransport and inBackground let tests stand in for the clusters' API servers, and decide when they answer.
	clusterTransport clustertoken.Transport
	inBackground     func(func())
}

// shared is what the reconcilers have in common.
type shared struct {
	Options
	clock clock.PassiveClock
	// client reads from the informers' caches, and live from the API server.
	client client.Client
	live   client.Reader
	// reader is client, extended to Secrets, ConfigMaps and other namespaces.
	reader   *reader
	recorder events.EventRecorder

	azure       *azure.Connector
	credentials *credentials.Cache
	backoff     *async.Backoff
	lookups     lookups.Cache

	// tokens gets tokens from clusters without local accounts, and access holds Azure's user kubeconfig for each, by the control plane's UID.
	tokens *clustertoken.Broker
	access *cache.LRUExpireCache

	watcher  *watch.Watcher[subject]
	upgrades *upgrades
	// wake has an object reconciled.
	wake func(subject)
	// writtenAt holds the writes whose success has yet to be seen, for the metrics.
	writtenAt *cache.Expiring

	controlPlaneLanes, poolLanes *lanes
	controlPlaneAlarm, poolAlarm alarm
	identityEdits                batches[client.ObjectKey, func(*infrav1.AzureClusterIdentity)]
}

func newShared(options Options, cached client.Client, live client.Reader, recorder events.EventRecorder) *shared {
	reader := newReader(cached, live, options.Namespace)
	s := &shared{
		Options: options, clock: options.Azure.Clock, client: cachedClient{cached}, live: live, reader: reader, recorder: recorder,
		azure:       azure.NewConnector(options.Azure),
		credentials: credentials.NewCache(reader, options.Credentials),
		backoff:     async.NewBackoff(options.Azure.Clock, options.Azure.Poll),
		writtenAt:   cache.NewExpiring(),
		access:      cache.NewLRUExpireCacheWithClock(accessEntries, options.Azure.Clock),

		controlPlaneLanes: newLanes(options.ControlPlaneConcurrency, options.Azure.Poll),
		poolLanes:         newLanes(options.MachinePoolConcurrency, options.Azure.Poll),
	}
	s.wake = func(who subject) {
		if who.isPool {
			s.poolAlarm.ring(who.ObjectKey, s.watcher.AwaitsOperation(who))
		} else {
			s.controlPlaneAlarm.ring(who.ObjectKey, s.watcher.AwaitsOperation(who))
		}
	}
	wake := func(who subject) { s.wake(who) }
	s.watcher = watch.New(options.Watch, s.clock, options.Azure.Poll, wake)
	s.tokens = s.newTokenBroker(wake)
	s.upgrades = &upgrades{limit: options.MaxConcurrentUpgrades, wake: wake, running: map[subject]client.ObjectKey{}}
	return s
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=azuremanagedcontrolplanes;azuremanagedclusters;azuremanagedmachinepools;azureclusteridentities,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=azuremanagedcontrolplanes/status;azuremanagedclusters/status;azuremanagedmachinepools/status,verbs=patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machinepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Setup adds the controllers to a manager whose cache was made with CacheOptions.
func Setup(ctx context.Context, mgr ctrl.Manager, options Options) error {
	s := newShared(options, mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("cluster-api-provider-aks"))
	for _, collector := range append(metrics.Collectors(), fleetCollector{s, mgr.Elected()}) {
		if err := ctrlmetrics.Registry.Register(collector); err != nil {
			return err
		}
	}
	return errors.Join(
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			return s.watcher.Start(ctrl.LoggerInto(ctx, mgr.GetLogger().WithName("watch")))
		})),
		addIndexes(ctx, mgr.GetFieldIndexer()),
		s.reader.forgetDeleted(ctx, mgr.GetCache()),
		(&controlPlaneReconciler{s}).setup(mgr),
		(&machinePoolReconciler{s}).setup(mgr),
		(&managedClusterReconciler{s}).setup(mgr),
		(&identitySecretReconciler{s}).setup(mgr),
	)
}

func (s *shared) controllerOptions(concurrency int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workersPerLane * concurrency,
		ReconciliationTimeout:   s.ReconcileTimeout,
		// The ceiling stays below the time that is left to renew a kubeconfig's token.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](s.Azure.Poll/15, 4*s.Azure.Poll),
	}
}

// everywhere lists across all namespaces, which a manager that watches only one cannot do from its cache.
func (s *shared) everywhere() client.Reader {
	if s.Namespace != "" {
		return s.live
	}
	return s.client
}

// watches reports whether an object is this manager's to reconcile.
func (s *shared) watches(object client.Object) bool {
	return s.WatchFilter == "" || object.GetLabels()[clusterv1.WatchLabel] == s.WatchFilter
}
