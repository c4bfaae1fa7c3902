package members

import (
	"context"
	"errors"
	"fmt"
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
	workers     = 8
	syncTimeout = 2 * time.Minute
)

// clusterWide is the queue's key for what belongs to no Service: DNS, and the last step of leaving.
var clusterWide = types.NamespacedName{}

// session is one connection to a member. It ends at the first failed read or unreported write, so its caches are never silently stale.
type session struct {
	set      *Set
	name     string
	client   client.WithWatch
	end      context.CancelCauseFunc
	queue    workqueue.TypedRateLimitingInterface[types.NamespacedName]
	findings findings
	running  sync.WaitGroup
	// busy is held for reading by each pass over a Service.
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
	c, err := newClient(m, to, end)
	if err != nil {
		return nil, err
	}
	s := &session{
		set: m.set, name: m.name, client: c, end: end,
		queue:    workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](50*time.Millisecond, time.Minute)),
		findings: findings{changed: m.set.changed, failures: map[types.NamespacedName]error{}},
	}
	s.watchServices()
	s.watchDNS()
	return s, nil
}

// sync returns once every cache has synced.
func (s *session) sync(life context.Context) error {
	timeout := time.AfterFunc(syncTimeout, func() { s.end(fmt.Errorf("the member did not sync within %s", syncTimeout)) })
	defer timeout.Stop()
	if err := s.installCRDs(life); err != nil {
		return err
	}
	var synced []cache.InformerSynced
	for _, informer := range s.informers {
		s.running.Go(func() { informer.RunWithContext(life) })
		synced = append(synced, informer.HasSynced)
	}
	if !cache.WaitForCacheSync(life.Done(), synced...) {
		return life.Err()
	}
	return nil
}

func (s *session) startWorkers(ctx context.Context) {
	for range workers {
		s.running.Go(func() { s.work(ctx) })
	}
}

// stop waits for a session whose context has ended.
func (s *session) stop() {
	s.queue.ShutDown()
	s.running.Wait()
}

// paused also covers a member that the set has dropped.
func (s *session) paused() bool {
	seat, ok := s.set.view.Load().seats[s.name]
	return !ok || seat.Paused
}

func (s *session) shared() bool { return s.set.view.Load().seats[s.name].Shared }

func (s *session) work(ctx context.Context) {
	for {
		key, stopped := s.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		s.settle(ctx, key, s.pass(ctx, key))
		s.queue.Done(key)
	}
}

func (s *session) pass(ctx context.Context, key types.NamespacedName) error {
	if key != clusterWide {
		s.busy.RLock()
		defer s.busy.RUnlock()
	}
	v := s.set.view.Load()
	seat := v.seats[s.name]
	if s.paused() {
		return nil
	}
	passes.WithLabelValues(s.set.key.String(), s.name).Inc()
	switch {
	case key == clusterWide && seat.Role == plan.Leaving:
		return s.leave(ctx)
	case key == clusterWide:
		return s.syncDNS(ctx, v.dns)
	case seat.Role == plan.Leaving:
		return s.cleanService(ctx, key)
	}
	return s.syncService(ctx, v, key)
}

func (s *session) settle(ctx context.Context, key types.NamespacedName, err error) {
	if ctx.Err() != nil {
		return
	}
	if err == nil || errors.Is(err, errNameTaken) {
		s.queue.Forget(key)
	} else {
		s.queue.AddRateLimited(key)
	}
	// Losing a race with another writer is no fault, unless it keeps happening.
	const races = 3
	raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || errors.Is(err, errPaused)
	if raced && s.queue.NumRequeues(key) <= races {
		return
	}
	if s.findings.setFailure(key, err) {
		log.FromContext(ctx).Error(err, "The member cannot be brought up to date", "service", key)
	}
}
