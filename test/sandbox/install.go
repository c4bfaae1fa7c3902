package sandbox

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox/internal/node"
)

// providerVersion is the version under which the working tree is installed. It must lie in a series of metadata.yaml.
const providerVersion = "v0.1.0"

var (
	coreDeployment      = types.NamespacedName{Namespace: "capi-system", Name: "capi-controller-manager"}
	bootstrapDeployment = types.NamespacedName{Namespace: "capi-kubeadm-bootstrap-system", Name: "capi-kubeadm-bootstrap-controller-manager"}
	providerDeployment  = types.NamespacedName{Namespace: "capz-system", Name: "capz-controller-manager"}
)

// Repository returns the provider's clusterctl repository, which holds a folder for each version.
func (s *Sandbox) Repository() string { return s.release().Repository }

// writeRepository writes the release files, and a clusterctl that knows only local repositories.
func (s *Sandbox) writeRepository(ctx context.Context) error {
	h := s.host
	if err := s.writeManifests(ctx); err != nil {
		return err
	}
	clusterAPI := h.Tools["cluster-api-repository"]
	config := fmt.Appendf(nil, `providers:
  - {name: aks, type: InfrastructureProvider, url: %q}
  - {name: cluster-api, type: CoreProvider, url: %q}
  - {name: kubeadm, type: BootstrapProvider, url: %q}
# The sandbox plays cert-manager. This keeps clusterctl from ever downloading it.
cert-manager:
  url: %q
`,
		filepath.Join(s.Repository(), "latest", "infrastructure-components.yaml"),
		filepath.Join(clusterAPI, "cluster-api", "latest", "core-components.yaml"),
		filepath.Join(clusterAPI, "bootstrap-kubeadm", "latest", "bootstrap-components.yaml"),
		filepath.Join(h.Scratch, "cert-manager", "latest", "cert-manager.yaml"),
	)
	if err := errors.Join(kube.WriteFiles(h.Scratch, map[string][]byte{"cluster-api/clusterctl.yaml": config}), os.MkdirAll(s.bin(), 0o700)); err != nil {
		return err
	}
	for tool, env := range map[string]string{
		// A proxy that is none keeps it from looking for a provider on GitHub.
		"clusterctl": "NO_PROXY= no_proxy= HTTPS_PROXY=" + quote(s.Azure.AdminURL()) +
			" CLUSTERCTL_DISABLE_VERSIONCHECK=true XDG_CONFIG_HOME=" + quote(h.Scratch),
		"kubectl": "KUBECACHEDIR=" + quote(filepath.Join(h.Scratch, "kubectl")),
	} {
		script := fmt.Appendf(nil, "#!/bin/sh\n%s exec %s \"$@\"\n", env, quote(h.Tools[tool]))
		if err := writeScript(filepath.Join(s.bin(), tool), script); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) install(ctx context.Context) error {
	if _, err := envtest.InstallCRDs(s.Config, envtest.CRDInstallOptions{CRDs: node.CertManagerCRDs(), MaxTime: startTimeout}); err != nil {
		return err
	}
	if err := s.Client.Create(ctx, s.Azure.IdentitySecret(metav1.NamespaceDefault)); err != nil {
		return err
	}
	bootstrap := "-"
	if s.options.KubeadmBootstrap {
		bootstrap = "kubeadm"
	}
	cmd := s.Clusterctl(ctx, "init", "--infrastructure=aks:"+s.release().Version, "--bootstrap="+bootstrap, "--control-plane=-")
	_, err := cmd.With(Variables{
		"CLUSTER_TOPOLOGY":          "true",
		"AZURE_SUBSCRIPTION_ID_B64": base64.StdEncoding.EncodeToString([]byte(SubscriptionID)),
	}).Output()
	return err
}

func (s *Sandbox) startManagers(ctx context.Context) error {
	s.host.say("Starting the managers of Cluster API and of the provider")
	// Cluster API's managers cannot be told in which namespace to keep a lease.
	noElection := []string{"--leader-elect=false"}
	programs := map[string]node.Program{
		"cluster-api":       {Path: s.host.Tools["cluster-api-manager"], Args: slices.Concat(noElection, s.options.CoreArgs), Env: []string{kube.LessGarbageCollection}},
		"bootstrap-kubeadm": {Path: s.host.Tools["kubeadm-bootstrap-manager"], Args: noElection},
		"infrastructure-aks": {
			Path:     s.options.Manager,
			Images:   s.release().Images,
			Defaults: s.managerDefaults(),
			Args: slices.Concat(s.cloudArgs(), []string{
				"--webhook-host=" + process.Loopback, "--leader-election-namespace=" + providerDeployment.Namespace,
			}, s.options.ManagerArgs),
			Env: s.cloudEnv(),
		},
	}
	logFile, err := os.Create(s.host.Log("sandbox"))
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = logFile.Close() })
	s.node, err = node.Start(ctx, node.Options{
		Host: s.host.Host, Config: s.Config, Client: s.Client, CA: s.ca,
		Programs: programs, Socket: s.socket(), Log: log.New(logFile, "", log.LstdFlags),
	})
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.node.Stop)

	installed := []types.NamespacedName{coreDeployment, providerDeployment}
	if s.options.KubeadmBootstrap {
		installed = append(installed, bootstrapDeployment)
	}
	for _, key := range installed {
		if err := s.awaitRollout(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// managerDefaults suit a simulator whose operations take a second.
func (s *Sandbox) managerDefaults() []string {
	if s.options.ProductionSettings {
		return nil
	}
	args := []string{"--reconciler-requeue=1s", "--sync-period=20s"}
	if !s.Azure.throttles && !s.options.RealAzure {
		args = append(args, "--azure-budget-share=0")
	}
	return args
}

// awaitRollout waits until a Deployment has exactly its replicas, all ready.
func (s *Sandbox) awaitRollout(ctx context.Context, key types.NamespacedName) error {
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var d appsv1.Deployment
		if err := s.Client.Get(ctx, key, &d); err != nil {
			return false, err
		}
		if d.Status.ObservedGeneration != d.Generation {
			return false, nil
		}
		if slices.ContainsFunc(s.node.Pods(key), (*node.Pod).CrashLooping) {
			return false, errors.New("its process does not start")
		}
		want := ptr.Deref(d.Spec.Replicas, 1)
		// The status lags behind a process that has just died.
		return d.Status.Replicas == want && d.Status.ReadyReplicas == want && len(s.containers(key)) == int(want), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for Deployment %s: %w\n%s", key, err, process.Tail(s.host.Log("sandbox")))
	}
	return nil
}

// containers returns a Deployment's ready processes.
func (s *Sandbox) containers(key types.NamespacedName) []*node.Container {
	var ready []*node.Container
	for _, pod := range s.node.Pods(key) {
		if c := pod.Ready(); c != nil {
			ready = append(ready, c)
		}
	}
	return ready
}
