//go:build e2e && linux

package traffic

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// unreadyAnnotation on a pod stands for a failing readiness probe. The pod still answers calls.
	unreadyAnnotation = "traffic.test/unready"
	// kubeletResync is how soon the kubelet tries again after a failed write.
	kubeletResync = 2 * time.Second
)

// kubelet stands in for a member's scheduler and kubelet. A pod gets a network namespace, and its containers are this machine's own
// programs. A deleted pod keeps running until it is deleted with no grace period, so that a test decides how long it drains.
type kubelet struct {
	*member
	// The informer calls one handler at a time, so these fields need no lock.
	running map[types.UID]runningPod
	lastIP  netip.Addr
}

type runningPod struct {
	ip   string
	stop context.CancelFunc
}

func (m *member) podNetns(namespace, name string) netns {
	return netns(m.name + "." + namespace + "." + name)
}

func (m *member) execLog() string { return m.name + "-exec" }

func (m *member) startKubelet(ctx context.Context) error {
	if err := m.registerNode(ctx); err != nil {
		return err
	}
	core, err := corev1client.NewForConfig(m.config)
	if err != nil {
		return err
	}
	k := &kubelet{member: m, running: map[types.UID]runningPod{}, lastIP: m.podRange().Addr()}
	changed := func(object any) {
		pod := object.(*corev1.Pod).DeepCopy()
		// A conflict means that a newer version of the pod is on its way.
		if err := k.sync(ctx, pod); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			fmt.Fprintf(os.Stderr, "Running the pod %s: %v\n", m.podNetns(pod.Namespace, pod.Name), err)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core.RESTClient(), "pods", metav1.NamespaceAll, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		ResyncPeriod:  kubeletResync,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }, DeleteFunc: k.remove,
		},
	})
	go informer.RunWithContext(ctx)
	return m.node().start(ctx, m.execLog(), nil,
		binary("execserver"), net.JoinHostPort(m.nodeIP(), strconv.Itoa(kubeletPort)), m.node().path())
}

func (k *kubelet) sync(ctx context.Context, pod *corev1.Pod) error {
	if pod.Spec.NodeName == "" {
		return k.SubResource("binding").Create(ctx, pod, &corev1.Binding{Target: corev1.ObjectReference{Name: nodeName}})
	}
	if _, started := k.running[pod.UID]; !started {
		if err := k.startPod(ctx, pod); err != nil {
			return err
		}
	}
	ready := corev1.ConditionTrue
	if pod.Annotations[unreadyAnnotation] == "true" {
		ready = corev1.ConditionFalse
	}
	before, ip := pod.Status.DeepCopy(), k.running[pod.UID].ip
	pod.Status.Phase, pod.Status.PodIP, pod.Status.PodIPs = corev1.PodRunning, ip, []corev1.PodIP{{IP: ip}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	if equality.Semantic.DeepEqual(before, &pod.Status) {
		return nil
	}
	return k.Status().Update(ctx, pod)
}

func (k *kubelet) startPod(ctx context.Context, pod *corev1.Pod) error {
	k.lastIP = k.lastIP.Next()
	n := k.podNetns(pod.Namespace, pod.Name)
	if err := k.connectPod(n, k.lastIP); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	for _, container := range pod.Spec.Containers {
		if err := k.startContainer(ctx, n, pod, container); err != nil {
			stop()
			return err
		}
	}
	k.running[pod.UID] = runningPod{ip: k.lastIP.String(), stop: stop}
	return nil
}

func (k *kubelet) startContainer(ctx context.Context, n netns, pod *corev1.Pod, container corev1.Container) error {
	switch container.Image {
	case webImage:
		return serveName(ctx, n, k.name+"/"+pod.Name)
	case coreDNSImage:
		return k.runCoreDNS(ctx, n)
	}
	// The rest are the conformance suite's, whose only variable is the pod's address.
	var env []string
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "status.podIPs" {
			env = append(env, variable.Name+"="+k.lastIP.String())
		}
	}
	return n.start(ctx, k.name+"-pods", env, slices.Concat(container.Command, container.Args)...)
}

// remove stops a pod's containers. Its network namespace stays, because addresses and names are never used twice.
func (k *kubelet) remove(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	uid := object.(*corev1.Pod).UID
	if pod, started := k.running[uid]; started {
		pod.stop()
		delete(k.running, uid)
	}
}
