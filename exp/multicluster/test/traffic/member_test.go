//go:build e2e && linux

package traffic

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
	"github.com/capaks/cluster-api-provider-aks/test/tools"
)

const (
	nodeName = "node"
	// zone is the same in every member, as it is for clusters in one region. Zones then say nothing about which cluster is near.
	zone        = "westeurope-1"
	kubeletPort = 10250
)

// member is a cluster with one node.
type member struct {
	name string
	// number is the N of its virtual network, 10.N.0.0/16.
	number    int
	proxyMode string
	overlay   bool

	// Client is an administrator's, and no outage affects it.
	client.Client
	config *rest.Config
	// addonPort is the router's port through which the add-on, and nothing else, reaches the API server.
	addonPort int
	frontends atomic.Int32
}

func (m *member) start(ctx context.Context) error {
	server, err := apiserver.Start(apiserver.Options{WithoutCRDs: true})
	if err != nil {
		return err
	}
	m.config = server.Config
	if m.Client, err = newClient(m.config); err != nil {
		return err
	}
	if m.addonPort, err = router.relay(ctx, m.apiAddress()); err != nil {
		return err
	}
	if err := m.connectNode(); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{m.startKubelet, m.startControllers, m.startKubeProxy, m.deployCoreDNS} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("starting %s: %w", m.name, err)
		}
	}
	return nil
}

func (m *member) apiAddress() string { return strings.TrimPrefix(m.config.Host, "https://") }

// configThrough returns the administrator's configuration for the port of a relay.
func (m *member) configThrough(port int) *rest.Config {
	config := rest.CopyConfig(m.config)
	config.Host = fmt.Sprintf("https://127.0.0.1:%d", port)
	return config
}

func (m *member) registerNode(ctx context.Context) error {
	return m.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{corev1.LabelTopologyZone: zone}},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.nodeIP()}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
		},
	})
}

func (m *member) startControllers(ctx context.Context) error {
	return m.startComponent(ctx, router, "kube-controller-manager", m.config, "--leader-elect=false", "--secure-port=0",
		"--controllers=endpointslice-controller,deployment-controller,replicaset-controller,statefulset-controller")
}

func (m *member) startKubeProxy(ctx context.Context) error {
	port, err := m.node().relay(ctx, m.apiAddress())
	if err != nil {
		return err
	}
	return m.startComponent(ctx, m.node(), "kube-proxy", m.configThrough(port),
		"--proxy-mode="+m.proxyMode, "--hostname-override="+nodeName, "--cluster-cidr="+m.podRange().String(),
		// These zeros keep kube-proxy from tuning conntrack, some of whose settings belong to the whole machine.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
}

func (m *member) startComponent(ctx context.Context, n netns, tool string, config *rest.Config, args ...string) error {
	name := m.name + "-" + tool
	kubeconfig, err := saveKubeconfig(name, map[string]*rest.Config{m.name: config})
	program, toolErr := tools.Path(ctx, tool)
	if err := errors.Join(err, toolErr); err != nil {
		return err
	}
	return n.start(ctx, name, nil, append([]string{program, "--kubeconfig=" + kubeconfig}, args...)...)
}

// kubeconfig returns a kubeconfig with a context for each name. Any of them may be the current one.
func kubeconfig(configs map[string]*rest.Config) ([]byte, error) {
	file := clientcmdapi.NewConfig()
	for name, config := range configs {
		file.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
		file.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}
		file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
		file.CurrentContext = name
	}
	return clientcmd.Write(*file)
}

func saveKubeconfig(name string, configs map[string]*rest.Config) (path string, err error) {
	content, err := kubeconfig(configs)
	if err != nil {
		return "", err
	}
	path = filepath.Join(scratch, name+".kubeconfig")
	return path, writeFile(path, content)
}

func createAll(ctx context.Context, c client.Client, objects ...client.Object) error {
	for _, object := range objects {
		if err := c.Create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}
