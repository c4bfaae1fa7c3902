package kubeconfig

import (
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/reconciler"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/clustertoken"
)

const (
	exchangeTimeout = 30 * time.Second
	// addressLifetime is how long a cluster's address is trusted without Azure confirming it. Its history is kept as long.
	addressLifetime = 24 * time.Hour
	// maxAddresses bounds what is remembered of deleted clusters.
	maxAddresses = 4096
)

// Tokens gets ServiceAccount tokens from the clusters that have no local accounts, and remembers what spares
// any cluster a fetch of its credentials. It lasts as long as the manager.
type Tokens struct {
	broker *clustertoken.Broker
	// addresses holds Azure's user kubeconfig for each such cluster, by the control plane's UID. That kubeconfig holds no secret.
	addresses *utilcache.LRUExpireCache
	// histories holds the history of each cluster's credentials, by the same key.
	histories *utilcache.LRUExpireCache
}

// NewTokens returns a manager's Tokens. Tests set transport to stand in for the clusters' API servers,
// and background to decide when those answer. Both are otherwise nil.
func NewTokens(env *reconciler.Env, transport clustertoken.Transport, background func(func())) *Tokens {
	return &Tokens{
		addresses: utilcache.NewLRUExpireCacheWithClock(maxAddresses, env.Clock),
		histories: utilcache.NewLRUExpireCacheWithClock(maxAddresses, env.Clock),
		broker: clustertoken.NewBroker(clustertoken.Options{
			Clock:      env.Clock,
			Timeout:    exchangeTimeout,
			FirstRetry: env.Timings.FirstTokenRetry,
			LastRetry:  env.Timings.LongestRetry,
			Wake: func(key client.ObjectKey) {
				env.Scheduler.Wake(scheduler.Key{Kind: scheduler.ControlPlane, ObjectKey: key})
			},
			Transport: transport,
			Go:        background,
		}),
	}
}

// remember keeps where Azure says that a cluster is, so that its token can be renewed while ARM is down.
func (t *Tokens) remember(controlPlane *infrav1.AzureManagedControlPlane, configs managedclusters.Kubeconfigs) {
	t.addresses.Add(controlPlane.UID, configs, addressLifetime)
}

func (t *Tokens) recall(controlPlane *infrav1.AzureManagedControlPlane) (managedclusters.Kubeconfigs, bool) {
	value, _ := t.addresses.Get(controlPlane.UID)
	configs, ok := value.(managedclusters.Kubeconfigs)
	return configs, ok
}

func (t *Tokens) historyOf(controlPlane *infrav1.AzureManagedControlPlane) history {
	value, _ := t.histories.Get(controlPlane.UID)
	past, _ := value.(history)
	return past
}

func (t *Tokens) keepHistory(controlPlane *infrav1.AzureManagedControlPlane, past history) {
	t.histories.Add(controlPlane.UID, past, addressLifetime)
}

// Forget stops the renewal of a cluster's token until Azure has confirmed the cluster's address again.
// It also ends an exchange that is under way.
func (t *Tokens) Forget(controlPlane *infrav1.AzureManagedControlPlane) {
	t.addresses.Remove(controlPlane.UID)
	t.broker.Forget(client.ObjectKeyFromObject(controlPlane))
}
