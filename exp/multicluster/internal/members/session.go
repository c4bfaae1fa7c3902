package members

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

const (
	// workers is how many Services one member reconciles at once.
	workers = 8
	// syncTimeout bounds the installation of the CRDs and the first lists.
	syncTimeout = 2 * time.Minute
	// The delay before a failed reconcile is retried doubles from firstRequeue to longestRequeue.
	firstRequeue   = 50 * time.Millisecond
	longestRequeue = time.Minute
	// toleratedRaces is how often a reconcile may lose a race with another writer before that is reported as a failure.
	toleratedRaces = 3
)

// clusterWide is the queue's key for work that belongs to no Service: DNS, and the last step of leaving.
var clusterWide = types.NamespacedName{}

// session is one connection to a member. It ends at the first read or probe that fails, and at the first write that its watch
// does not report, so its caches are never silently stale.
type session struct {
	set     *Set
	name    string
	url     string
	http    *http.Client
	client  client.WithWatch
	end     context.CancelCauseFunc
	queue   workqueue.TypedRateLimitingInterface[types.NamespacedName]
	results workerResults
	running sync.WaitGroup
	// busy is read-locked by each reconcile of a Service, so that leave can wait for all of them.
	busy sync.RWMutex

	informers  []cache.SharedIndexInformer
	namespaces *store[*corev1.Namespace]
	services   *store[*corev1.Service]
	slices     *store[*discoveryv1.EndpointSlice]
	exports    *store[*mcsv1.ServiceExport]
	imports    *store[*mcsv1.ServiceImport]

	coreDNS    *store[*appsv1.Deployment]
	dnsConfig  *store[*corev1.ConfigMap]
	dnsRole    *store[*rbacv1.ClusterRole]
	dnsBinding *store[*rbacv1.ClusterRoleBinding]
}

func newSession(m *member, to server, end context.CancelCauseFunc) (*session, error) {
	c, httpClient, err := newClient(m, to, end)
	if err != nil {
		return nil, err
	}
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstRequeue, longestRequeue)
	s := &session{
		set:     m.set,
		name:    m.name,
		url:     to.url,
		http:    httpClient,
		client:  c,
		end:     end,
		queue:   workqueue.NewTypedRateLimitingQueue(backoff),
		results: workerResults{changed: m.set.group.Changed, failures: map[types.NamespacedName]error{}},
	}
	s.watchServices()
	s.watchDNS()
	return s, nil
}

// sync installs the CRDs and starts the caches. It calls answered once the member has proved usable, and returns once every cache
// has synced.
func (s *session) sync(ctx context.Context, answered func()) error {
	if err := s.probe(ctx); err != nil {
		return err
	}
	s.running.Go(func() { s.keepProbing(ctx) })
	timeout := time.AfterFunc(syncTimeout, func() { s.end(fmt.Errorf("the member did not sync within %s", syncTimeout)) })
	defer timeout.Stop()
	if err := s.installCRDs(ctx); err != nil {
		return err
	}
	answered()
	var synced []cache.InformerSynced
	for _, informer := range s.informers {
		s.running.Go(func() { informer.RunWithContext(ctx) })
		synced = append(synced, informer.HasSynced)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return ctx.Err()
	}
	return nil
}

func (s *session) startWorkers(ctx context.Context) {
	for range workers {
		s.running.Go(func() { s.work(ctx) })
	}
}

// stop waits for the workers and the caches to finish. The session's context must have ended.
func (s *session) stop() {
	s.queue.ShutDown()
	s.running.Wait()
}

// paused reports whether writes to the member are forbidden, because it is paused or no longer in the set.
func (s *session) paused() bool {
	membership, ok := s.set.view.Load().memberships[s.name]
	return !ok || membership.Paused
}

// shared reports whether another set has this cluster too, and takes precedence.
func (s *session) shared() bool { return s.set.view.Load().memberships[s.name].Shared }

func (s *session) work(ctx context.Context) {
	for {
		key, stopped := s.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		s.handleResult(ctx, key, s.reconcile(ctx, key))
		s.queue.Done(key)
	}
}

// reconcile brings one Service, or the cluster-wide objects, up to date in this member.
func (s *session) reconcile(ctx context.Context, key types.NamespacedName) error {
	if key != clusterWide {
		s.busy.RLock()
		defer s.busy.RUnlock()
	}
	v := s.set.view.Load()
	membership := v.memberships[s.name]
	if s.paused() || !s.set.group.Complete() {
		return nil
	}
	reconciles.WithLabelValues(s.set.key.String(), s.name).Inc()
	switch {
	case key == clusterWide && membership.Role == plan.Leaving:
		return s.leave(ctx)
	case key == clusterWide:
		return s.syncDNS(ctx, v.dns)
	case membership.Role == plan.Leaving:
		return s.cleanService(ctx, key)
	}
	return s.syncService(ctx, membership, key)
}

// handleResult schedules a retry if one is needed, and records the result for the member's status.
func (s *session) handleResult(ctx context.Context, key types.NamespacedName, err error) {
	if ctx.Err() != nil {
		return
	}
	if err == nil || errors.Is(err, errNameTaken) {
		s.queue.Forget(key)
	} else {
		s.queue.AddRateLimited(key)
	}
	raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || errors.Is(err, errPaused)
	if raced && s.queue.NumRequeues(key) <= toleratedRaces {
		return
	}
	if s.results.setFailure(key, err) {
		log.FromContext(ctx).Error(err, "The member cannot be brought up to date", "service", key)
	}
}
