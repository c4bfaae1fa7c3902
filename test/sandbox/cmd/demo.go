package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

const (
	demoCluster = "demo"
	nextVersion = "v1.35.2"
	stepTimeout = 3 * time.Minute

	planHasChanges = 2
)

// tour is a run of the demo.
type tour struct {
	*sandbox.Sandbox
	started time.Time
	// shown holds the last line printed about each object.
	shown map[string]string
	// requests counts the calls to Azure that have been looked at.
	requests int
}

func demo(ctx context.Context, options sandbox.Options) error {
	started := time.Now()
	fmt.Println("Azure is SIMULATED in this demo: it needs no subscription and reaches none.")
	fmt.Println("Kubernetes, Cluster API, clusterctl and the provider are the real programs, run as local processes.")
	lock, err := claim(options.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()

	heading("Start a management cluster and install the provider")
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return err
	}
	defer s.Stop()
	t := &tour{Sandbox: s, started: started, shown: map[string]string{}}
	for _, step := range []func(context.Context) error{t.create, t.inspect, t.plan, t.scale, t.remove} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("%w\nThe logs are in %s", err, filepath.Join(options.Dir, "logs"))
		}
	}
	s.Stop()
	fmt.Printf("\nDone in %s, against a simulated Azure. Everything has stopped. To try it yourself: make sandbox\n", time.Since(started).Round(time.Second))
	return nil
}

func (t *tour) create(ctx context.Context) error {
	heading("Create a cluster")
	fmt.Printf("$ clusterctl generate cluster %s | kubectl apply -f -\n", demoCluster)
	manifests, err := t.Clusterctl(ctx, "generate", "cluster", demoCluster).Output()
	if err != nil {
		return err
	}
	out, err := t.Kubectl(ctx, "apply", "-f", "-").Input(manifests).Output()
	if err != nil {
		return err
	}
	fmt.Println(out)
	return t.follow(ctx, func(s snapshot) bool { return s.runs(4) })
}

func (t *tour) inspect(ctx context.Context) error {
	heading("Look at it")
	if err := show(t.Clusterctl(ctx, "describe", "cluster", demoCluster)); err != nil {
		return err
	}
	fmt.Printf("$ clusterctl get kubeconfig %s > %s\n", demoCluster, t.workloadKubeconfig())
	kubeconfig, err := t.Clusterctl(ctx, "get", "kubeconfig", demoCluster).Output()
	if err != nil {
		return err
	}
	if err := os.WriteFile(t.workloadKubeconfig(), []byte(kubeconfig), 0o600); err != nil {
		return err
	}
	return t.showNodes(ctx)
}

func (t *tour) plan(ctx context.Context) error {
	heading("Plan a change before making it")
	fmt.Printf("$ clusterctl generate cluster %s --kubernetes-version %s --worker-machine-count 3 | capaks plan -f -\n", demoCluster, nextVersion)
	manifests, err := t.Clusterctl(ctx, "generate", "cluster", demoCluster, "--kubernetes-version", nextVersion, "--worker-machine-count", "3").Output()
	if err != nil {
		return err
	}
	out, err := t.Capaks(ctx, "plan", "-f", "-").Input(manifests).Output()
	fmt.Print(out)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != planHasChanges {
		return errors.Join(errors.New("capaks plan did not end with the exit code for changes"), err)
	}
	return nil
}

func (t *tour) scale(ctx context.Context) error {
	heading("Scale a pool")
	if err := show(t.Kubectl(ctx, "scale", "machinepool", demoCluster+"-pool1", "--replicas=4")); err != nil {
		return err
	}
	if err := t.follow(ctx, func(s snapshot) bool { return s.runs(6) }); err != nil {
		return err
	}
	return t.showNodes(ctx)
}

func (t *tour) remove(ctx context.Context) error {
	heading("Delete the cluster")
	if err := show(t.Kubectl(ctx, "delete", "cluster", demoCluster, "--wait=false")); err != nil {
		return err
	}
	if err := t.follow(ctx, func(s snapshot) bool { return len(s.clusters.Items) == 0 }); err != nil {
		return err
	}
	if left := t.Azure.ResourceIDs(); len(left) > 0 {
		return fmt.Errorf("the cluster is gone, but the simulated Azure still holds %s", strings.Join(left, ", "))
	}
	fmt.Println("Nothing is left in the simulated Azure.")
	return os.Remove(t.workloadKubeconfig())
}

func (t *tour) workloadKubeconfig() string {
	return filepath.Join(filepath.Dir(t.Kubeconfig), demoCluster+".kubeconfig")
}

func (t *tour) showNodes(ctx context.Context) error {
	return show(t.Kubectl(ctx, "--kubeconfig", t.workloadKubeconfig(), "get", "nodes"))
}

// snapshot is what the management cluster holds at one moment.
type snapshot struct {
	clusters      clusterv1.ClusterList
	controlPlanes infrav1.AzureManagedControlPlaneList
	pools         clusterv1.MachinePoolList
}

// runs reports whether the cluster is available with this many ready nodes.
func (s snapshot) runs(nodes int32) bool {
	for _, pool := range s.pools.Items {
		if pool.Status.GetTypedPhase() != clusterv1.MachinePoolPhaseRunning {
			return false
		}
		nodes -= ptr.Deref(pool.Status.ReadyReplicas, 0)
	}
	return nodes == 0 && len(s.clusters.Items) == 1 && meta.IsStatusConditionTrue(s.clusters.Items[0].Status.Conditions, clusterv1.AvailableCondition)
}

// follow prints each write to Azure and each change of state until done.
func (t *tour) follow(ctx context.Context, done func(snapshot) bool) error {
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, stepTimeout, true, func(ctx context.Context) (bool, error) {
		var s snapshot
		for _, list := range []client.ObjectList{&s.clusters, &s.controlPlanes, &s.pools} {
			if err := t.Client.List(ctx, list); err != nil {
				return false, err
			}
		}
		t.reportWrites()
		t.reportState(s)
		return done(s), nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("this step did not finish in %s", stepTimeout)
	}
	return err
}

func (t *tour) reportWrites() {
	requests := t.Azure.Requests()
	for _, request := range requests[t.requests:] {
		if request.IsWrite() {
			resource, _, _ := strings.Cut(request.URL, "?")
			t.print("simulated Azure", fmt.Sprintf("%s %s/%s", request.Method, path.Base(path.Dir(resource)), path.Base(resource)))
		}
	}
	t.requests = len(requests)
}

func (t *tour) reportState(s snapshot) {
	for _, controlPlane := range s.controlPlanes.Items {
		for _, condition := range controlPlane.Status.Conditions {
			if condition.Type == infrav1.ReadyCondition {
				t.reportChange("control plane", strings.TrimSpace(condition.Reason+"  "+controlPlane.Spec.ControlPlaneEndpoint.Host))
			}
		}
	}
	for _, pool := range s.pools.Items {
		if pool.Status.Phase != "" {
			t.reportChange(pool.Name, fmt.Sprintf("%s, %d of %d nodes ready", pool.Status.Phase, ptr.Deref(pool.Status.ReadyReplicas, 0), ptr.Deref(pool.Spec.Replicas, 0)))
		}
	}
	for _, cluster := range s.clusters.Items {
		state := cluster.Status.Phase
		if meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.AvailableCondition) {
			state += ", Available"
		}
		t.reportChange("cluster", state)
	}
}

func (t *tour) reportChange(subject, state string) {
	if t.shown[subject] != state {
		t.shown[subject] = state
		t.print(subject, state)
	}
}

func (t *tour) print(subject, text string) {
	fmt.Printf("%4.0fs  %-16s %s\n", time.Since(t.started).Seconds(), subject, text)
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

// show prints a command, runs it and prints its output.
func show(cmd sandbox.Command) error {
	fmt.Printf("$ %s %s\n", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "))
	out, err := cmd.Output()
	fmt.Print(out)
	return err
}
