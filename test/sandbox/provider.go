package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox/internal/node"
)

// argsAnnotation keeps the number of arguments with which a Deployment was installed.
const argsAnnotation = "sandbox.capaks/installed-arguments"

// Provider controls the processes of one Deployment of the provider.
type Provider struct {
	sandbox    *Sandbox
	deployment types.NamespacedName
}

// Replica is one ready process of the provider.
type Replica struct {
	container *node.Container
	token     string
}

// Replicas returns the processes whose readiness probe has passed.
func (p Provider) Replicas() []Replica {
	var replicas []Replica
	for _, c := range p.sandbox.containers(p.deployment) {
		replicas = append(replicas, Replica{c, p.sandbox.Config.BearerToken})
	}
	return replicas
}

// Kill ends every replica with SIGKILL. Like a crashed pod each comes back, and must wait for the old lease to run out.
func (p Provider) Kill() {
	for _, replica := range p.Replicas() {
		replica.Kill()
	}
}

// Stop scales the Deployment to zero and waits for the processes to end.
func (p Provider) Stop(ctx context.Context) error { return p.Scale(ctx, 0) }

// Start scales the Deployment to one and waits until that is ready.
func (p Provider) Start(ctx context.Context) error { return p.Scale(ctx, 1) }

// Scale sets the Deployment's replicas and waits for them.
func (p Provider) Scale(ctx context.Context, replicas int) error {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: p.deployment.Namespace, Name: p.deployment.Name}}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	if err := p.sandbox.Client.Patch(ctx, deployment, patch); err != nil {
		return err
	}
	return p.AwaitReady(ctx)
}

// Restart rolls the Deployment out with these arguments after those it was installed with, and waits until it is ready.
func (p Provider) Restart(ctx context.Context, args ...string) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var deployment appsv1.Deployment
		if err := p.sandbox.Client.Get(ctx, p.deployment, &deployment); err != nil {
			return err
		}
		setArgs(&deployment, args)
		metav1.SetMetaDataAnnotation(&deployment.Spec.Template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
		return p.sandbox.Client.Update(ctx, &deployment)
	})
	if err != nil {
		return err
	}
	return p.AwaitReady(ctx)
}

// Clone adds a Deployment like this one, with arguments as for Restart, and waits until it is ready.
func (p Provider) Clone(ctx context.Context, name string, args ...string) (Provider, error) {
	clone := Provider{p.sandbox, types.NamespacedName{Namespace: p.deployment.Namespace, Name: name}}
	var deployment appsv1.Deployment
	if err := p.sandbox.Client.Get(ctx, p.deployment, &deployment); err != nil {
		return clone, err
	}
	deployment.ObjectMeta = metav1.ObjectMeta{Namespace: deployment.Namespace, Name: name, Labels: deployment.Labels, Annotations: deployment.Annotations}
	deployment.Spec.Selector.MatchLabels["control-plane"], deployment.Spec.Template.Labels["control-plane"] = name, name
	setArgs(&deployment, args)
	if err := p.sandbox.Client.Create(ctx, &deployment); err != nil {
		return clone, err
	}
	return clone, clone.AwaitReady(ctx)
}

func setArgs(deployment *appsv1.Deployment, args []string) {
	manager := &deployment.Spec.Template.Spec.Containers[0]
	installed, err := strconv.Atoi(deployment.Annotations[argsAnnotation])
	if err != nil {
		installed = len(manager.Args)
	}
	metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, argsAnnotation, strconv.Itoa(installed))
	manager.Args = append(manager.Args[:installed], args...)
}

// AwaitReady waits until every replica is ready, and so serves webhooks. None need be the leader yet.
func (p Provider) AwaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return p.sandbox.awaitRollout(ctx, p.deployment)
}

// Log returns all that the provider's processes have written.
func (p Provider) Log() (string, error) {
	data, err := os.ReadFile(p.sandbox.host.Log(p.deployment.Name))
	return string(data), err
}

// PID is the process's id.
func (r Replica) PID() int { return r.container.PID() }

// Kill ends the process with SIGKILL and waits for it.
func (r Replica) Kill() { r.container.Kill() }

// ExitCode waits for the process to end. It is -1 if a signal ended it.
func (r Replica) ExitCode() int { return r.container.ExitCode() }

// WithToken returns the replica as seen by the bearer of another token, or by nobody if that is empty.
func (r Replica) WithToken(token string) Replica { return Replica{r.container, token} }

// CheckLiveness runs the Deployment's liveness probe.
func (r Replica) CheckLiveness(ctx context.Context) error { return r.container.CheckLiveness(ctx) }

// Metrics returns the process's Prometheus metrics, fetched as the cluster's administrator.
func (r Replica) Metrics(ctx context.Context) (metrics string, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// A manager is ready before it has made its certificate, and so before it listens.
	if gone := r.container.Await(ctx, func(ctx context.Context) error {
		if metrics, err = r.scrape(ctx); errors.Is(err, syscall.ECONNREFUSED) {
			return err
		}
		return nil
	}); gone != nil {
		return "", gone
	}
	return metrics, err
}

func (r Replica) scrape(ctx context.Context) (string, error) {
	// The manager makes up a certificate for its metrics.
	base := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	httpClient := &http.Client{Transport: transport.NewBearerAuthRoundTripper(r.token, base)}
	url := r.container.Address(intstr.FromInt32(node.DiagnosticsPort)) + "/metrics"
	body, err := process.Get(ctx, httpClient, "https://"+url)
	if errors.Is(err, http.ErrSchemeMismatch) {
		body, err = process.Get(ctx, http.DefaultClient, "http://"+url)
	}
	return string(body), err
}
