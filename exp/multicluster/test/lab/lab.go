// Package lab runs the add-on as it is shipped: installed by clusterctl on a sandbox, with simulated AKS clusters as members.
package lab

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

// Namespace holds the Clusters and the ClusterSet, which has the same name.
const Namespace = "fleet"

// awaitTimeout is generous because a busy machine is no failure.
const (
	// awaitTimeout is long, so that a busy machine does not cause a failure.
	awaitTimeout  = 10 * time.Minute
	awaitInterval = 250 * time.Millisecond
)

// Lab is a management cluster with the add-on.
type Lab struct {
	*sandbox.Sandbox
	// Hub is a client of the management cluster that knows ClusterSets.
	Hub     client.Client
	Addon   sandbox.Provider
	Members []Member
	// MemberKubeconfig is a file with a context for each member.
	MemberKubeconfig string
}

// Member is a simulated AKS cluster, as its administrator sees it.
type Member struct {
	client.WithWatch
	Name   string
	Config *rest.Config
}

// Start returns a management cluster with no members yet. The caller must call Stop.
func Start(ctx context.Context, options sandbox.Options) (*Lab, error) {
	options.AzureOptions.RealAPIServer = func(string) bool { return true }
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	l := &Lab{Sandbox: s, MemberKubeconfig: filepath.Join(filepath.Dir(s.Kubeconfig), "members.kubeconfig")}
	scheme := runtime.NewScheme()
	err = errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), setv1.AddToScheme(scheme))
	if err == nil {
		l.Hub, err = client.New(s.Config, client.Options{Scheme: scheme})
	}
	if err == nil {
		l.Addon, err = s.InstallAddon(ctx, sandbox.Addon{
			Name: "aks-multicluster", Package: "./exp/multicluster",
			Deployment: types.NamespacedName{Namespace: "capaks-multicluster-system", Name: "capaks-multicluster-manager"},
		})
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return l, nil
}

// CreateSet creates clusters and a ClusterSet of them, and waits until the set is ready.
func (l *Lab) CreateSet(ctx context.Context, names ...string) error {
	if err := l.Hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}); err != nil {
		return err
	}
	labels := map[string]string{"cluster-set": Namespace}
	for i, name := range names {
		if err := l.createCluster(ctx, name, labels, i+1); err != nil {
			return err
		}
	}
	set := &setv1.ClusterSet{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: Namespace}}
	set.Spec.ClusterSelector.MatchLabels = labels
	if err := l.Hub.Create(ctx, set); err != nil {
		return err
	}
	if err := l.AwaitReady(ctx, len(names)); err != nil {
		return err
	}
	merged := clientcmdapi.NewConfig()
	for _, name := range names {
		if err := l.connect(ctx, name, merged); err != nil {
			return err
		}
	}
	return clientcmd.WriteToFile(*merged, l.MemberKubeconfig)
}

// createCluster applies the default template, with the network 10.N.0.0/16.
func (l *Lab) createCluster(ctx context.Context, name string, labels map[string]string, n int) error {
	manifests, err := l.Clusterctl(ctx, "generate", "cluster", name, "--target-namespace", Namespace, "--worker-machine-count=1").Output()
	if err != nil {
		return err
	}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return err
		}
		switch object.GetKind() {
		case clusterv1.ClusterKind:
			object.SetLabels(labels)
		case infrav1.AzureManagedControlPlaneKind:
			cidr := fmt.Sprintf("10.%d.0.0/16", n)
			network := map[string]any{"name": name, "cidrBlock": cidr, "subnet": map[string]any{"name": name, "cidrBlock": cidr}}
			if err := unstructured.SetNestedMap(object.Object, network, "spec", "virtualNetwork"); err != nil {
				return err
			}
		}
		// The clusters share an identity, so it exists from the second cluster on.
		if err := l.Hub.Create(ctx, &object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// AwaitReady waits until this many clusters are available, and the ClusterSet is ready with all of them.
func (l *Lab) AwaitReady(ctx context.Context, members int) error {
	return Await(ctx, func(ctx context.Context) error {
		var set setv1.ClusterSet
		var clusters clusterv1.ClusterList
		key := client.ObjectKey{Namespace: Namespace, Name: Namespace}
		if err := errors.Join(l.Hub.Get(ctx, key, &set), l.Hub.List(ctx, &clusters)); err != nil {
			return err
		}
		if len(set.Status.Members) != members || !meta.IsStatusConditionTrue(set.Status.Conditions, setv1.ReadyCondition) {
			return fmt.Errorf("the ClusterSet has the members %+v", set.Status.Members)
		}
		for _, cluster := range clusters.Items {
			if !meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.AvailableCondition) {
				return fmt.Errorf("the cluster %s is not available", cluster.Name)
			}
		}
		return nil
	})
}

// connect adds a client of one cluster to Members, and its context to the merged kubeconfig.
func (l *Lab) connect(ctx context.Context, name string, merged *clientcmdapi.Config) error {
	text, err := l.Clusterctl(ctx, "get", "kubeconfig", name, "--namespace", Namespace).Output()
	if err != nil {
		return err
	}
	kubeconfig, err := clientcmd.Load([]byte(text))
	if err != nil {
		return err
	}
	current := kubeconfig.Contexts[kubeconfig.CurrentContext]
	merged.Clusters[name], merged.AuthInfos[name] = kubeconfig.Clusters[current.Cluster], kubeconfig.AuthInfos[current.AuthInfo]
	merged.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}

	member, scheme := Member{Name: name}, runtime.NewScheme()
	member.Config, err = clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err := errors.Join(err, corev1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), mcsv1.Install(scheme)); err != nil {
		return err
	}
	member.Config.QPS = -1
	member.WithWatch, err = client.NewWithWatch(member.Config, client.Options{Scheme: scheme})
	l.Members = append(l.Members, member)
	return err
}

// CreateAll creates objects in order.
func (m Member) CreateAll(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := m.Create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// Imported returns the member's imported slices.
func (m Member) Imported(ctx context.Context) ([]discoveryv1.EndpointSlice, error) {
	var list discoveryv1.EndpointSliceList
	err := m.List(ctx, &list, client.HasLabels{mcsv1.LabelSourceCluster})
	return list.Items, err
}

// Await repeats a check until it passes. If it never does, the error says what was last wrong.
func Await(ctx context.Context, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, awaitInterval, awaitTimeout, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return errors.Join(err, last)
	}
	return nil
}
