package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

const (
	// shortOperation is the duration of everything but the create of a cluster in the fleet.
	shortOperation = 2 * time.Second
	// unnoticed is how long after an operation an object counts as at rest although its status never showed it.
	unnoticed = 20 * time.Second
)

// cluster is one cluster's plan, and what has been seen of it. Its name is also that of its resource group.
type cluster struct {
	name         string
	subscription int
	createTakes  time.Duration
	// nodes holds the size of each pool.
	nodes []int

	// The tracker's lock guards the rest.
	controlPlane part
	pools        []part
	kubeconfigAt time.Time
}

// part is a control plane or a pool.
type part struct {
	// createdAt is when its create ends in Azure, if it has one of its own, and writtenAt when its last operation began.
	createdAt, writtenAt time.Time
	// usableAt is when it was first seen to be usable. readySince is zero unless it is now as declared.
	usableAt, readySince time.Time
	// running is whether Cluster API has found a pool's Nodes.
	running, exists bool
}

func (p *part) atRest() bool {
	ended := p.writtenAt.Add(shortOperation)
	return !p.readySince.IsZero() && (p.readySince.After(ended) || time.Since(ended) > unnoticed)
}

func (c *cluster) atRest() bool {
	return c.controlPlane.atRest() && !c.kubeconfigAt.IsZero() && !slices.ContainsFunc(c.pools, func(p part) bool { return !p.atRest() || !p.running })
}

func (c *cluster) gone() bool {
	return !c.controlPlane.exists && !slices.ContainsFunc(c.pools, func(p part) bool { return p.exists })
}

// tracker notes when things happen: in Kubernetes as watches deliver them, and in Azure as the simulator begins them.
type tracker struct {
	mu       sync.Mutex
	clusters map[string]*cluster
	// lastCreate is when the last of the creates that have begun ends.
	lastCreate time.Time
}

func newTracker() *tracker { return &tracker{clusters: map[string]*cluster{}} }

func (t *tracker) add(c *cluster) *cluster {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.pools, t.clusters[c.name] = make([]part, len(c.nodes)), c
	return c
}

// part finds the cluster and the part for a name of the form CLUSTER or CLUSTER-poolN. The caller holds the lock.
func (t *tracker) part(name string) (*cluster, *part) {
	name, suffix, isPool := strings.Cut(name, "-pool")
	c := t.clusters[name]
	if c == nil {
		return nil, nil
	}
	if !isPool {
		return c, &c.controlPlane
	}
	var index int
	if _, err := fmt.Sscan(suffix, &index); err != nil || index >= len(c.pools) {
		return nil, nil
	}
	return c, &c.pools[index]
}

// begin tells the simulator how long an operation takes.
func (t *tracker) begin(op azuresim.Operation) time.Duration {
	name := groupOf(op.ID)
	if op.Type == azuresim.TypeAgentPool {
		name += "-" + path.Base(op.ID)
	} else if op.Type != azuresim.TypeManagedCluster {
		return shortOperation
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	c, p := t.part(name)
	if p == nil {
		return shortOperation
	}
	takes := shortOperation
	p.writtenAt = time.Now()
	if op.Verb == azuresim.VerbCreate {
		if p == &c.controlPlane {
			takes = max(c.createTakes, shortOperation)
		}
		p.createdAt = p.writtenAt.Add(takes)
		t.lastCreate = later(t.lastCreate, p.createdAt)
	}
	return takes
}

// watch follows the management cluster until the context ends.
func (t *tracker) watch(ctx context.Context, s *sandbox.Sandbox) error {
	informers, err := cache.New(s.Config, cache.Options{Scheme: s.Client.Scheme(), Mapper: s.Client.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields()})
	if err != nil {
		return err
	}
	secrets := &metav1.PartialObjectMetadata{}
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	for _, kind := range []client.Object{&infrav1.AzureManagedControlPlane{}, &infrav1.AzureManagedMachinePool{}, &clusterv1.MachinePool{}, secrets} {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { t.see(object, false) },
			UpdateFunc: func(_, object any) { t.see(object, false) },
			DeleteFunc: func(object any) { t.see(object, true) },
		}); err != nil {
			return err
		}
	}
	go informers.Start(ctx) //nolint:errcheck // It fails only when it is started twice.
	if !informers.WaitForCacheSync(ctx) {
		return errors.New("the watches on the management cluster did not start")
	}
	return nil
}

func (t *tracker) see(event any, deleted bool) {
	if missed, ok := event.(toolscache.DeletedFinalStateUnknown); ok {
		event = missed.Obj
	}
	object, ok := event.(client.Object)
	if !ok {
		return
	}
	now := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	name, isKubeconfig := strings.CutSuffix(object.GetName(), "-kubeconfig")
	c, p := t.part(name)
	if p == nil {
		return
	}
	observe := func(conditions infrav1.Conditions, complete bool) {
		p.exists = !deleted
		if p.usableAt.IsZero() && complete && holds(conditions, infrav1.AvailableCondition, 0) {
			p.usableAt = now
		}
		if deleted || !complete || !holds(conditions, infrav1.ReadyCondition, object.GetGeneration()) {
			p.readySince = time.Time{}
		} else if p.readySince.IsZero() {
			p.readySince = now
		}
	}
	switch object := object.(type) {
	case *infrav1.AzureManagedControlPlane:
		observe(object.Status.Conditions, true)
	case *infrav1.AzureManagedMachinePool:
		ids := len(object.Spec.ProviderIDList)
		observe(object.Status.Conditions, ids > 0 && ids == int(ptr.Deref(object.Status.Replicas, 0)))
	case *clusterv1.MachinePool:
		p.running = object.Status.GetTypedPhase() == clusterv1.MachinePoolPhaseRunning && len(object.Status.NodeRefs) == int(ptr.Deref(object.Spec.Replicas, 1))
	default:
		if isKubeconfig && c.kubeconfigAt.IsZero() {
			c.kubeconfigAt = now
		}
	}
}

// holds reports whether a condition is true, at this generation or a later one.
func holds(conditions infrav1.Conditions, conditionType string, generation int64) bool {
	return slices.ContainsFunc(conditions, func(c infrav1.Condition) bool {
		return c.Type == conditionType && c.Status == metav1.ConditionTrue && c.ObservedGeneration >= generation
	})
}

// filter returns the clusters that pass a test, which runs under the lock.
func (t *tracker) filter(clusters []*cluster, test func(*cluster) bool) []*cluster {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(clusters), func(c *cluster) bool { return !test(c) })
}

// creating reports whether Azure is still creating something.
func (t *tracker) creating() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Now().Before(t.lastCreate)
}

// lags returns how long after Azure had finished each control plane, and each pool, became usable.
func (t *tracker) lags(clusters []*cluster) (controlPlanes, pools []time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range clusters {
		finished := c.controlPlane.createdAt
		controlPlanes = append(controlPlanes, later(c.controlPlane.usableAt, c.kubeconfigAt).Sub(finished))
		for _, pool := range c.pools {
			pools = append(pools, pool.usableAt.Sub(later(finished, pool.createdAt)))
		}
	}
	return controlPlanes, pools
}

func (t *tracker) summary() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var begun, finished, available, resting int
	for _, c := range t.clusters {
		p := c.controlPlane
		if !p.exists || p.createdAt.IsZero() {
			continue
		}
		begun++
		if p.createdAt.Before(time.Now()) {
			finished++
		}
		if !p.usableAt.IsZero() {
			available++
		}
		if c.atRest() {
			resting++
		}
	}
	return fmt.Sprintf("%d begun, %d finished in Azure, %d available, %d at rest", begun, finished, available, resting)
}

func (t *tracker) describe(c *cluster) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var ready, running int
	for _, pool := range c.pools {
		if !pool.readySince.IsZero() {
			ready++
		}
		if pool.running {
			running++
		}
	}
	return fmt.Sprintf("%s/%s (create sent: %t, control plane ready: %t; of %d pools %d are ready and %d Running)",
		namespace(c.subscription), c.name, !c.controlPlane.createdAt.IsZero(), !c.controlPlane.readySince.IsZero(), len(c.pools), ready, running)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
