package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

// Where a manager listens and looks for its certificate unless its flags say otherwise.
const (
	healthPort      = 9440
	DiagnosticsPort = 8443
	webhookPort     = 9443
	webhookCertDir  = "/tmp/k8s-webhook-server/serving-certs"
)

const restartDelay = time.Second

// Pod is one replica of a Deployment. Its process is started again whenever it ends.
type Pod struct {
	node       *Node
	deployment *appsv1.Deployment
	name       string
	stopping   context.Context
	stop       context.CancelFunc
	gone       atomic.Bool
	ready      atomic.Pointer[Container]
	// attempts counts the starts since it was last ready.
	attempts atomic.Int32
}

// Container is one run of a Pod's process.
type Container struct {
	*process.Process
	spec  corev1.Container
	ports map[int32]int
}

// Ready returns the running container once its readiness probe has passed, and otherwise nil.
func (p *Pod) Ready() *Container {
	c := p.ready.Load()
	if c == nil {
		return nil
	}
	select {
	case <-c.Exited():
		return nil
	default:
		return c
	}
}

// CrashLooping reports whether several starts in a row have failed.
func (p *Pod) CrashLooping() bool { return p.attempts.Load() > 4 }

// Address returns the loopback address that stands for a port of the container, or "" if nothing listens there.
func (c *Container) Address(port intstr.IntOrString) string {
	number := port.IntVal
	for _, declared := range c.spec.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = declared.ContainerPort
		}
	}
	if local, ok := c.ports[number]; ok {
		return process.Address(local)
	}
	return ""
}

// CheckLiveness runs the container's liveness probe once.
func (c *Container) CheckLiveness(ctx context.Context) error {
	return c.check(ctx, c.spec.LivenessProbe)
}

func (c *Container) check(ctx context.Context, probe *corev1.Probe) error {
	if probe == nil || probe.HTTPGet == nil {
		return errors.New("the container lacks an httpGet probe")
	}
	address := c.Address(probe.HTTPGet.Port)
	if address == "" {
		return fmt.Errorf("the manager does not listen on the probe's port %s", probe.HTTPGet.Port.String())
	}
	_, err := process.Get(ctx, http.DefaultClient, "http://"+address+probe.HTTPGet.Path)
	return err
}

func (n *Node) startPod(ctx context.Context, deployment *appsv1.Deployment, index int) *Pod {
	p := &Pod{node: n, deployment: deployment, name: fmt.Sprintf("%s-%d", deployment.Name, index)}
	p.stopping, p.stop = context.WithCancel(ctx)
	n.running.Go(func() {
		defer n.wake()
		defer p.gone.Store(true)
		for p.stopping.Err() == nil {
			n.report(p.stopping, p.name, p.runOnce(ctx))
			n.wake()
			select {
			case <-p.stopping.Done():
			case <-time.After(restartDelay):
			}
		}
	})
	return p
}

// runOnce returns when the process has ended. The end of ctx kills it, whereas stopping the pod gives it its grace period.
func (p *Pod) runOnce(ctx context.Context) error {
	p.attempts.Add(1)
	c, err := p.launch(p.stopping)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.Kill)()
	defer c.Stop(time.Duration(ptr.Deref(p.deployment.Spec.Template.Spec.TerminationGracePeriodSeconds, 0)) * time.Second)

	if err := c.Await(p.stopping, func(ctx context.Context) error { return c.check(ctx, c.spec.ReadinessProbe) }); err != nil {
		return err
	}
	p.attempts.Store(0)
	p.ready.Store(c)
	defer p.ready.Store(nil)
	p.node.wake()
	select {
	case <-c.Exited():
		return fmt.Errorf("process %d ended, and will be started again", c.PID())
	case <-p.stopping.Done():
		return nil
	}
}

func (p *Pod) launch(ctx context.Context) (*Container, error) {
	spec := p.deployment.Spec.Template.Spec
	i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == "manager" })
	if i < 0 {
		return nil, errors.New("the Deployment has no container named manager")
	}
	c := &Container{spec: spec.Containers[i], ports: map[int32]int{}}
	for _, port := range []int32{webhookPort, healthPort, DiagnosticsPort} {
		local, err := process.FreePort(ctx)
		if err != nil {
			return nil, err
		}
		c.ports[port] = local
	}

	root := filepath.Join(p.node.Host.Scratch, "pods", p.name)
	if err := os.RemoveAll(root); err != nil {
		return nil, err
	}
	if err := p.mountVolumes(ctx, root, c.spec); err != nil {
		return nil, err
	}
	env, err := p.environment(ctx, root, c.spec)
	if err != nil {
		return nil, err
	}
	token, err := p.token(ctx)
	if err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(p.node.Config)
	config.BearerToken = token
	kubeconfig := filepath.Join(root, "kubeconfig")
	if err := kube.WriteKubeconfig(kubeconfig, config); err != nil {
		return nil, err
	}

	program, _ := p.node.program(p.deployment)
	path, dir := program.Path, ""
	if program.Images != nil {
		if path, dir = program.Images[c.spec.Image], root; path == "" {
			return nil, fmt.Errorf("there is no image %s", c.spec.Image)
		}
	}
	var webhookArgs []string
	if !program.NoWebhooks {
		webhookArgs = []string{"--webhook-port=" + strconv.Itoa(c.ports[webhookPort]), "--webhook-cert-dir=" + filepath.Join(root, webhookCertDir)}
	}
	c.Process, err = p.node.Host.Group.Start(process.Spec{
		Path: path,
		Dir:  dir,
		Args: slices.Concat(program.Defaults, c.spec.Args, []string{
			"--kubeconfig=" + kubeconfig,
			"--health-addr=" + process.Address(c.ports[healthPort]),
			"--diagnostics-address=" + process.Address(c.ports[DiagnosticsPort]),
		}, webhookArgs, program.Args),
		Env: slices.Concat(env, program.Env),
		Log: p.node.Host.Log(p.deployment.Name),
	})
	return c, err
}
