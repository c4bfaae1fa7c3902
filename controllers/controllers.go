// Package controllers adds the provider's controllers to a manager. Each kind has its own package under internal/.
// The tests here run them together, against a simulated Azure.
package controllers

import (
	"context"
	"errors"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/watch"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/controlplane"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/fleetmetrics"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/identity"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/kubeconfig"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/machinepool"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/managedcluster"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/rolloutpolicy"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/clustertoken"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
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

	// These say how many objects of one subscription are reconciled at once.
	ControlPlaneConcurrency int
	MachinePoolConcurrency  int
	ReconcileTimeout        time.Duration

	// clusterTransport and inBackground let tests stand in for the clusters' API servers, and decide when they answer.
	clusterTransport clustertoken.Transport
	inBackground     func(func())
}

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=azuremanagedcontrolplanes;azuremanagedclusters;azuremanagedmachinepools;azureclusteridentities,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=azuremanagedcontrolplanes/status;azuremanagedclusters/status;azuremanagedmachinepools/status,verbs=patch
// +kubebuilder:rbac:groups=aks.cluster.x-k8s.io,resources=rolloutpolicies,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=aks.cluster.x-k8s.io,resources=rolloutpolicies/status,verbs=patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machinepools,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=secrets;configmaps,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Setup adds the controllers to a manager whose cache was made with CacheOptions.
func Setup(ctx context.Context, mgr ctrl.Manager, options Options) error {
	r := newReconcilers(options, mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("cluster-api-provider-aks"))
	for _, collector := range append(metrics.Collectors(), fleetmetrics.Collector{Env: r.Env, Elected: mgr.Elected()}) {
		if err := ctrlmetrics.Registry.Register(collector); err != nil {
			return err
		}
	}
	watchAzure := manager.RunnableFunc(func(ctx context.Context) error {
		return r.Scheduler.Watcher.Start(ctrl.LoggerInto(ctx, mgr.GetLogger().WithName("watch")))
	})
	return errors.Join(
		mgr.Add(watchAzure),
		reconciler.AddIndexes(ctx, mgr.GetFieldIndexer()),
		r.Reader.ForgetDeleted(ctx, mgr.GetCache()),
		r.controlPlanes.Setup(mgr, options.ControlPlaneConcurrency),
		r.pools.Setup(mgr, options.MachinePoolConcurrency),
		r.managedClusters.Setup(mgr, options.ControlPlaneConcurrency),
		r.identitySecrets.Setup(mgr),
		r.rollouts.Setup(mgr),
	)
}

// reconcilers holds one reconciler for each kind, and what they share.
type reconcilers struct {
	*reconciler.Env
	controlPlanes   *controlplane.Reconciler
	pools           *machinepool.Reconciler
	managedClusters *managedcluster.Reconciler
	identitySecrets *identity.SecretReconciler
	rollouts        *rolloutpolicy.Reconciler
}

func newReconcilers(options Options, cached client.Client, live client.Reader, recorder events.EventRecorder) *reconcilers {
	env := newEnv(options, cached, live, recorder)
	return &reconcilers{
		Env: env,
		controlPlanes: &controlplane.Reconciler{
			Env:            env,
			ResourceHealth: options.ResourceHealth,
			Identities:     identity.NewFinalizers(env),
			Tokens:         kubeconfig.NewTokens(env, options.clusterTransport, options.inBackground),
		},
		pools:           &machinepool.Reconciler{Env: env},
		managedClusters: &managedcluster.Reconciler{Env: env},
		identitySecrets: &identity.SecretReconciler{Env: env},
		rollouts:        &rolloutpolicy.Reconciler{Env: env},
	}
}

func newEnv(options Options, cached client.Client, live client.Reader, recorder events.EventRecorder) *reconciler.Env {
	timings := scheduler.NewTimings(options.Azure.Poll, options.Azure.Resync)
	options.Azure.FirstLists = !options.Watch.NoLists
	reader := kube.NewReader(cached, live, options.Namespace)
	return &reconciler.Env{
		Namespace:           options.Namespace,
		WatchFilter:         options.WatchFilter,
		DefaultSubscription: options.DefaultSubscription,
		ReconcileTimeout:    options.ReconcileTimeout,
		Timings:             timings,
		Clock:               options.Azure.Clock,

		Client:   kube.IndexedClient{Client: cached},
		Live:     live,
		Reader:   reader,
		Recorder: recorder,

		Connector:     azure.NewConnector(options.Azure),
		Credentials:   credentials.NewCache(reader, options.Credentials),
		Backoff:       async.NewBackoff(options.Azure.Clock, timings.Poll),
		PendingWrites: utilcache.NewExpiring(),
		Echoes:        reconciler.NewEchoes(),
		Carried:       utilcache.NewExpiring(),
		ListedOnce:    utilcache.NewExpiring(),
		Scheduler: scheduler.New(scheduler.Options{
			Clock:       options.Azure.Clock,
			Timings:     timings,
			Watch:       options.Watch,
			MaxUpgrades: options.MaxConcurrentUpgrades,
			Concurrency: map[scheduler.Kind]int{
				scheduler.ControlPlane: options.ControlPlaneConcurrency,
				scheduler.Pool:         options.MachinePoolConcurrency,
			},
		}),
	}
}
