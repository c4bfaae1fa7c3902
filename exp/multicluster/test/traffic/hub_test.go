//go:build e2e && linux

package traffic

import (
	"context"
	"errors"
	"path/filepath"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

const setName = "traffic"

// hub is a client of the management cluster.
var hub client.Client

func newClient(config *rest.Config) (client.Client, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme, clusterv1.AddToScheme, infrav1.AddToScheme, setv1.AddToScheme, mcsv1.Install)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}

// startHub starts the management cluster's API server, and the add-on's own binary against it.
func startHub(ctx context.Context) error {
	server, err := apiserver.Start(apiserver.Options{})
	if err != nil {
		return err
	}
	crds := envtest.CRDInstallOptions{Paths: []string{filepath.Join(repository, "exp/multicluster/config/default")}, MaxTime: patience}
	if _, err := envtest.InstallCRDs(server.Config, crds); err != nil {
		return err
	}
	if hub, err = newClient(server.Config); err != nil {
		return err
	}
	path, err := saveKubeconfig("hub", map[string]*rest.Config{"hub": server.Config})
	if err != nil {
		return err
	}
	return router.start(ctx, "add-on", nil, binary("multicluster"), "--kubeconfig="+path, "--v=2")
}

func hubMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

// createSet creates a ClusterSet of all members. It keeps the default grace period, because that is what the outages measure.
func createSet(ctx context.Context) error {
	set := &setv1.ClusterSet{ObjectMeta: hubMeta(setName)}
	set.Spec.ClusterSelector.MatchLabels = map[string]string{"set": setName}
	set.Spec.DNS = true
	var err error
	for _, m := range members {
		err = errors.Join(err, m.register(ctx, set.Spec.ClusterSelector.MatchLabels))
	}
	return errors.Join(err, hub.Create(ctx, set))
}

// register creates the objects that the management cluster would hold for an AKS cluster.
func (m *member) register(ctx context.Context, labels map[string]string) error {
	controlPlane := &infrav1.AzureManagedControlPlane{ObjectMeta: hubMeta(m.name)}
	spec := &controlPlane.Spec
	spec.Version, spec.Location, spec.ResourceGroupName = "v1.34.3", "westeurope", m.name
	spec.IdentityRef = &corev1.ObjectReference{Kind: infrav1.AzureClusterIdentityKind, Name: "identity"}
	spec.VirtualNetwork.Name, spec.VirtualNetwork.CIDRBlock = m.name, m.address("0.0/16")
	if m.overlay {
		spec.NetworkPluginMode = infrav1.NetworkPluginModeOverlay
	}

	cluster := &clusterv1.Cluster{ObjectMeta: hubMeta(m.name)}
	cluster.Labels = labels
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{
		APIGroup: infrav1.GroupVersion.Group, Kind: infrav1.AzureManagedControlPlaneKind, Name: m.name,
	}

	value, err := kubeconfig(map[string]*rest.Config{m.name: m.configThrough(m.addonPort)})
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: hubMeta(m.name + "-kubeconfig"), Data: map[string][]byte{"value": value}}
	secret.Labels = map[string]string{clusterv1.ClusterNameLabel: m.name}
	return createAll(ctx, hub, controlPlane, cluster, secret)
}

// status returns the member's entry in the ClusterSet's status.
func (m *member) status(g Gomega) (status setv1.MemberStatus) {
	set := &setv1.ClusterSet{ObjectMeta: hubMeta(setName)}
	g.Expect(hub.Get(context.Background(), client.ObjectKeyFromObject(set), set)).To(Succeed())
	g.Expect(set.Status.Members).To(ContainElement(HaveField("Name", m.name), &status))
	return status
}
