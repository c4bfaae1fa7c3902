// Package kube starts etcd and kube-apiserver, for the sandbox's clusters and for the API server of other tests alike.
package kube

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/capaks/cluster-api-provider-aks/test/internal/pki"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

// Host is where processes run and keep their files.
type Host struct {
	Group *process.Group
	// Scratch is removed with the group; Logs is kept.
	Scratch, Logs string
	// Tools maps the names that hack/tool.sh knows to paths.
	Tools map[string]string
	// Env is the environment of the tools, beside LessGarbageCollection, which it may override.
	Env []string
}

// Log returns the path of the log with this name.
func (h Host) Log(name string) string { return filepath.Join(h.Logs, name+".log") }

// LessGarbageCollection makes a Go program collect half as often as usual, since CPU is scarcer here than memory.
const LessGarbageCollection = "GOGC=200"

// Run starts a tool.
func (h Host) Run(tool, log string, args ...string) (*process.Process, error) {
	env := append([]string{LessGarbageCollection}, h.Env...)
	return h.Group.Start(process.Spec{Path: h.Tools[tool], Args: args, Env: env, Log: h.Log(log)})
}

// StartEtcd returns the URL of a new etcd.
func (h Host) StartEtcd(ctx context.Context, name string) (string, error) {
	port, err := process.FreePort(ctx)
	if err != nil {
		return "", err
	}
	url := "http://" + process.Address(port)
	etcd, err := h.Run("etcd", name,
		"--data-dir="+filepath.Join(h.Scratch, name),
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls=http://"+process.Address(0),
		"--unsafe-no-fsync", "--quota-backend-bytes=8000000000", "--log-level=error",
	)
	if err != nil {
		return "", err
	}
	return url, etcd.Await(ctx, process.Answers(http.DefaultClient, url+"/health"))
}

// Credentials are an API server's certificates and its administrator's.
type Credentials struct {
	CA             *pki.CA
	Serving, Admin pki.Pair
}

// NewCredentials issues credentials under a new authority.
func NewCredentials() (Credentials, error) {
	var c Credentials
	var err error
	if c.CA, err = pki.NewCA("sandbox"); err != nil {
		return c, err
	}
	if c.Serving, err = c.CA.Server(process.Loopback); err != nil {
		return c, err
	}
	c.Admin, err = c.CA.Admin()
	return c, err
}

// Config returns the administrator's configuration for the server on this port.
func (c Credentials) Config(port int) *rest.Config {
	return &rest.Config{
		Host:            "https://" + process.Address(port),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.CA.Cert, CertData: c.Admin.Cert, KeyData: c.Admin.Key},
		QPS:             -1,
	}
}

// APIServer describes a kube-apiserver.
type APIServer struct {
	// Name names its log, its folder and its part of etcd.
	Name        string
	Etcd        string
	Port        int
	Credentials Credentials
	// ServiceRange is the CIDR from which Services get their addresses. If it is empty, that is kubeadm's usual one.
	ServiceRange string
	Args         []string
}

// StartAPIServer returns once the server is ready.
func (h Host) StartAPIServer(ctx context.Context, s APIServer) (*process.Process, error) {
	dir := filepath.Join(h.Scratch, s.Name)
	c := s.Credentials
	if err := WriteFiles(dir, map[string][]byte{"ca.crt": c.CA.Cert, "sa.key": c.CA.Key, "tls.crt": c.Serving.Cert, "tls.key": c.Serving.Key}); err != nil {
		return nil, err
	}
	config := c.Config(s.Port)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	server, err := h.Run("kube-apiserver", s.Name, append([]string{
		"--etcd-servers=" + s.Etcd, "--etcd-prefix=/" + s.Name,
		"--bind-address=" + process.Loopback, "--secure-port=" + strconv.Itoa(s.Port),
		"--advertise-address=" + process.Loopback, "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + filepath.Join(dir, "tls.crt"), "--tls-private-key-file=" + filepath.Join(dir, "tls.key"),
		"--client-ca-file=" + filepath.Join(dir, "ca.crt"), "--anonymous-auth=false",
		"--service-account-key-file=" + filepath.Join(dir, "sa.key"),
		"--service-account-signing-key-file=" + filepath.Join(dir, "sa.key"),
		"--service-account-issuer=" + config.Host,
		"--service-cluster-ip-range=" + cmp.Or(s.ServiceRange, "10.96.0.0/16"),
		"--enable-priority-and-fairness=false", "--profiling=false",
	}, s.Args...)...)
	if err != nil {
		return nil, err
	}
	if err := server.Await(ctx, process.Answers(client, config.Host+"/readyz")); err != nil {
		server.Kill()
		return nil, err
	}
	return server, nil
}

// WriteFiles writes files that only their owner can read.
func WriteFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// WriteKubeconfig saves a configuration's address and credentials.
func WriteKubeconfig(path string, c *rest.Config) error {
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: c.Host, CertificateAuthorityData: c.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: c.CertData, ClientKeyData: c.KeyData, Token: c.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
