// Package node stands in for what a cluster of plain processes lacks: the Deployment controller, the kubelet,
// kube-proxy and cert-manager. It takes the installed manifests as they are, so a mistake in them shows.
package node

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/pki"
)

// Program is what runs in place of a Deployment's image. It must take the flags of a Cluster API manager.
type Program struct {
	Path string
	// Images, unless nil, takes the place of Path: it maps each image that exists to its entrypoint.
	Images map[string]string
	// Defaults precede the container's arguments, which so override them.
	Defaults []string
	// Args and Env follow the container's, and so override them.
	Args, Env []string
	// NoWebhooks leaves out the flags of a webhook server.
	NoWebhooks bool
}

// Options configures a Node.
type Options struct {
	Host   kube.Host
	Config *rest.Config
	Client client.Client
	// CA issues every Certificate.
	CA *pki.CA
	// Programs says what to run for a Deployment, by its label cluster.x-k8s.io/provider. Others are ignored.
	Programs map[string]Program
	// Socket is where the API server connects to reach Services.
	Socket string
	Log    *log.Logger
}

// Node runs Deployments as processes.
type Node struct {
	Options
	cache   cache.Cache
	queue   workqueue.TypedRateLimitingInterface[struct{}]
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu   sync.Mutex
	pods map[types.NamespacedName][]*Pod
}

// Start follows the cluster until Stop. The context only limits the start.
func Start(ctx context.Context, options Options) (*Node, error) {
	informers, err := cache.New(options.Config, cache.Options{Scheme: options.Client.Scheme(), Mapper: options.Client.RESTMapper()})
	if err != nil {
		return nil, err
	}
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	n := &Node{
		Options: options,
		cache:   informers,
		queue:   workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[struct{}](50*time.Millisecond, 2*time.Second)),
		cancel:  cancel,
		pods:    map[types.NamespacedName][]*Pod{},
	}
	n.running.Go(func() { n.report(life, "watching the cluster", informers.Start(life)) })
	if err := errors.Join(n.watch(ctx), n.serveServices(life)); err != nil {
		n.Stop()
		return nil, err
	}
	n.running.Go(func() { n.work(life) })
	return n, nil
}

// Stop kills the processes.
func (n *Node) Stop() {
	n.cancel()
	n.queue.ShutDown()
	n.running.Wait()
}

// Pods returns the replicas of a Deployment, those that are stopping included.
func (n *Node) Pods(deployment types.NamespacedName) []*Pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pods[deployment]
}

// Deployments names those that have been followed so far.
func (n *Node) Deployments() []types.NamespacedName {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Keys(n.pods))
}

// AddProgram adds to Options.Programs.
func (n *Node) AddProgram(label string, program Program) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.Programs[label] = program
	n.wake()
}

func (n *Node) program(deployment *appsv1.Deployment) (Program, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	program, known := n.Programs[deployment.Labels[clusterv1.ProviderNameLabel]]
	return program, known
}

func (n *Node) wake() { n.queue.Add(struct{}{}) }

func (n *Node) report(ctx context.Context, doing string, err error) {
	if err != nil && ctx.Err() == nil {
		n.Log.Printf("%s: %v", doing, err)
	}
}

func (n *Node) watch(ctx context.Context) error {
	for _, kind := range []client.Object{
		&appsv1.Deployment{}, &corev1.Service{}, &apiextensionsv1.CustomResourceDefinition{},
		&admissionv1.MutatingWebhookConfiguration{}, &admissionv1.ValidatingWebhookConfiguration{},
	} {
		informer, err := n.cache.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { n.wake() },
			UpdateFunc: func(_, _ any) { n.wake() },
			DeleteFunc: func(any) { n.wake() },
		}); err != nil {
			return err
		}
	}
	if !n.cache.WaitForCacheSync(ctx) {
		return fmt.Errorf("reading the cluster: %w", ctx.Err())
	}
	return nil
}

// work goes over everything after any change, since there are only a few Deployments.
func (n *Node) work(ctx context.Context) {
	for {
		item, stopped := n.queue.Get()
		if stopped {
			return
		}
		// A Deployment is reported available only once the API server trusts its webhooks.
		err := n.injectCA(ctx)
		if err == nil {
			err = n.followAll(ctx)
		}
		if err != nil {
			n.report(ctx, "following the cluster", err)
			n.queue.AddRateLimited(item)
		} else {
			n.queue.Forget(item)
		}
		n.queue.Done(item)
	}
}

// followAll covers the Deployments that have a Program, and those that are gone but had one.
func (n *Node) followAll(ctx context.Context) error {
	var deployments appsv1.DeploymentList
	err := n.cache.List(ctx, &deployments)
	keys := n.Deployments()
	for _, deployment := range deployments.Items {
		key := client.ObjectKeyFromObject(&deployment)
		if _, known := n.program(&deployment); known && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		err = errors.Join(err, n.follow(ctx, key))
	}
	return err
}

// follow makes the pods match a Deployment. Old ones end before new ones start, as under the Recreate strategy.
func (n *Node) follow(ctx context.Context, key types.NamespacedName) error {
	deployment := &appsv1.Deployment{}
	err := n.cache.Get(ctx, key, deployment)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	exists, replicas := err == nil, 0
	if exists {
		replicas = int(ptr.Deref(deployment.Spec.Replicas, 1))
	}

	var current, stopping []*Pod
	for _, pod := range n.Pods(key) {
		switch {
		case pod.gone.Load():
		case pod.stopping.Err() == nil && len(current) < replicas && pod.deployment.UID == deployment.UID &&
			equality.Semantic.DeepEqual(pod.deployment.Spec.Template, deployment.Spec.Template):
			current = append(current, pod)
		default:
			pod.stop()
			stopping = append(stopping, pod)
		}
	}
	for len(stopping) == 0 && len(current) < replicas {
		current = append(current, n.startPod(ctx, deployment.DeepCopy(), len(current)))
	}
	n.mu.Lock()
	n.pods[key] = append(current, stopping...)
	n.mu.Unlock()

	if !exists {
		return nil
	}
	return n.writeStatus(ctx, deployment, current, len(stopping))
}

// writeStatus writes what `kubectl rollout status` and clusterctl wait for.
func (n *Node) writeStatus(ctx context.Context, deployment *appsv1.Deployment, current []*Pod, stopping int) error {
	status := appsv1.DeploymentStatus{
		ObservedGeneration: deployment.Generation,
		Replicas:           int32(len(current) + stopping),
		UpdatedReplicas:    int32(len(current)),
		Conditions:         []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse}},
	}
	for _, pod := range current {
		if pod.Ready() != nil {
			status.ReadyReplicas++
			status.AvailableReplicas++
			status.Conditions[0].Status = corev1.ConditionTrue
		}
	}
	if equality.Semantic.DeepEqual(status, deployment.Status) {
		return nil
	}
	deployment.Status = status
	return n.Client.Status().Update(ctx, deployment)
}
