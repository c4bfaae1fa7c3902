package sandbox

import (
	"context"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/capaks/cluster-api-provider-aks/test/sandbox/internal/node"
)

// Addon is a clusterctl add-on provider of this repository. It serves no webhooks.
type Addon struct {
	// Name is its name for clusterctl and for hack/manifests.sh.
	Name string
	// Package is its main package, from the top of the repository.
	Package    string
	Deployment types.NamespacedName
}

// InstallAddon builds an add-on, installs it with clusterctl init and waits until it is ready.
func (s *Sandbox) InstallAddon(ctx context.Context, addon Addon) (Provider, error) {
	h, label := s.host, "addon-"+addon.Name
	provider := Provider{s, addon.Deployment}
	binary, repository := filepath.Join(h.root, "bin", addon.Name), filepath.Join(h.dir, "repository", label, providerVersion)
	h.say("Building the add-on " + addon.Name)
	if _, err := h.build(ctx, "go", "build", "-buildvcs=false", "-o", binary, addon.Package); err != nil {
		return provider, err
	}
	if _, err := h.build(ctx, "env", "PROVIDER="+addon.Name, filepath.Join(h.root, "hack", "manifests.sh"), repository); err != nil {
		return provider, err
	}
	if err := s.addToClusterctl(map[string]string{"name": addon.Name, "type": "AddonProvider", "url": filepath.Join(repository, "addon-components.yaml")}); err != nil {
		return provider, err
	}
	s.node.AddProgram(label, node.Program{Path: binary, NoWebhooks: true, Args: []string{"--leader-election-namespace=" + addon.Deployment.Namespace}})

	if err := s.awaitLastInit(ctx); err != nil {
		return provider, err
	}
	h.say("Running clusterctl init --addon " + addon.Name)
	if _, err := s.Clusterctl(ctx, "init", "--addon="+addon.Name+":"+providerVersion).Output(); err != nil {
		return provider, err
	}
	return provider, provider.AwaitReady(ctx)
}

// awaitLastInit waits out the namespace in which clusterctl tested cert-manager. While that is terminating,
// the next test fails, and clusterctl takes cert-manager to be missing.
func (s *Sandbox) awaitLastInit(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		err := s.Client.Get(ctx, client.ObjectKey{Name: "cert-manager-test"}, &corev1.Namespace{})
		return err != nil, client.IgnoreNotFound(err)
	})
}

func (s *Sandbox) addToClusterctl(provider map[string]string) error {
	var config struct {
		Providers   []map[string]string `json:"providers"`
		CertManager map[string]string   `json:"cert-manager"`
	}
	path := filepath.Join(s.host.Scratch, "cluster-api", "clusterctl.yaml")
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := yaml.UnmarshalStrict(data, &config); err != nil {
		return err
	}
	config.Providers = append(config.Providers, provider)
	if data, err = yaml.Marshal(config); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
