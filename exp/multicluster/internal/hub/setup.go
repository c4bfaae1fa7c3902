// Package hub reconciles ClusterSets in the management cluster.
package hub

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// +kubebuilder:rbac:groups=aks.addons.cluster.x-k8s.io,resources=clustersets,verbs=list;watch;patch
// +kubebuilder:rbac:groups=aks.addons.cluster.x-k8s.io,resources=clustersets/status,verbs=patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=list;watch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=azuremanagedcontrolplanes,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;watch

// Options configures the controller.
type Options struct {
	// Namespace is the only namespace to watch. If it is empty, all are watched.
	Namespace string
	// Resync is how often everything is compared again, from the caches.
	Resync time.Duration
	// Registries is what the authors of ClusterSets may do with registries.
	Registries plan.RegistryPolicy
}

// NewManager returns a manager that runs the ClusterSet controller. It sets the scheme and the cache options in base.
func NewManager(config *rest.Config, base ctrl.Options, options Options) (ctrl.Manager, error) {
	base.Scheme = runtime.NewScheme()
	ofClusters, err := labels.Parse(clusterv1.ClusterNameLabel)
	if err = errors.Join(err,
		corev1.AddToScheme(base.Scheme), clusterv1.AddToScheme(base.Scheme), infrav1.AddToScheme(base.Scheme), setv1.AddToScheme(base.Scheme),
	); err != nil {
		return nil, err
	}
	base.Cache = cache.Options{
		DefaultTransform: trimForCache,
		ByObject:         map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: ofClusters}},
	}
	if options.Namespace != "" {
		base.Cache.DefaultNamespaces = map[string]cache.Config{options.Namespace: {}}
	}
	mgr, err := ctrl.NewManager(config, base)
	if err != nil {
		return nil, err
	}

	core, err := corev1client.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}

	r := &reconciler{
		client:  mgr.GetClient(),
		secrets: core.RESTClient(),
		options: options,
		log:     mgr.GetLogger(),
		running: map[types.NamespacedName]*runningSet{},
	}
	enqueueSets := handler.EnqueueRequestsFromMapFunc(r.setsInNamespace)
	return mgr, errors.Join(
		ctrl.NewControllerManagedBy(mgr).
			For(&setv1.ClusterSet{}).
			Watches(&setv1.ClusterSet{}, enqueueSets).
			Watches(&clusterv1.Cluster{}, enqueueSets).
			Watches(&infrav1.AzureManagedControlPlane{}, enqueueSets).
			Watches(&corev1.Secret{}, enqueueSets).
			WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
				r.queue = queue
				return nil
			})).
			Complete(r),
		mgr.Add(manager.RunnableFunc(r.stopOnShutdown)),
	)
}

// setsInNamespace returns a request for every set in an object's namespace, because any of them may select a Cluster or compete
// for it.
func (r *reconciler) setsInNamespace(ctx context.Context, object client.Object) []ctrl.Request {
	var sets setv1.ClusterSetList
	if err := r.client.List(ctx, &sets, client.InNamespace(object.GetNamespace())); err != nil {
		log.FromContext(ctx).Error(err, "ClusterSets cannot be listed")
	}
	var requests []ctrl.Request
	for _, set := range sets.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&set)})
	}
	return requests
}

// trimForCache drops the parts of an object that the controller does not read, above all the data of Secrets that are not
// kubeconfigs.
func trimForCache(item any) (any, error) {
	switch object := item.(type) {
	case *corev1.Secret:
		object.Annotations = nil
		if !strings.HasSuffix(object.Name, secret.Name("", secret.Kubeconfig)) {
			object.Data = nil
		}
	case *clusterv1.Cluster:
		object.Status = clusterv1.ClusterStatus{}
	case *infrav1.AzureManagedControlPlane:
		object.Annotations = nil
		object.Status = infrav1.AzureManagedControlPlaneStatus{
			PowerState: object.Status.PowerState, SubscriptionID: object.Status.SubscriptionID, Settings: object.Status.Settings,
		}
	}
	return cache.TransformStripManagedFields()(item)
}
