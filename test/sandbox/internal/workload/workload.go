// Package workload gives each simulated AKS cluster an API server that holds its Nodes.
package workload

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

// Clusters implements azuresim.Workloads.
type Clusters struct {
	Host kube.Host
	// Real picks the clusters that get a kube-apiserver; the others, and all if it is nil, get a light endpoint.
	Real func(name string) bool
	// Entra reports whether Entra ID issued a token for AKS.
	Entra func(token string) bool

	mu       sync.Mutex
	clusters map[string]*cluster

	etcdMu sync.Mutex
	etcd   string
}

// server is an API server in either form. It keeps its objects when it is started again.
type server interface {
	start(ctx context.Context, port int, credentials kube.Credentials) error
	stop()
}

type cluster struct {
	server server
	port   int
	entra  func(string) bool

	// mu is held across a Sync. The token has a lock of its own, because a starting server may ask for it.
	mu          sync.Mutex
	generation  int
	credentials kube.Credentials
	client      corev1client.NodeInterface
	nodes       map[string]azuresim.Node

	tokenMu sync.Mutex
	token   string
}

// Sync starts the cluster's server, replaces its certificates after a rotation, and registers its Nodes.
func (cs *Clusters) Sync(ctx context.Context, w azuresim.Workload) (azuresim.Access, error) {
	c, err := cs.cluster(ctx, w)
	if err != nil {
		return azuresim.Access{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client == nil || c.generation != w.CertificateGeneration {
		if err := c.restart(ctx); err != nil {
			return azuresim.Access{}, cs.failed(w, err)
		}
		c.generation = w.CertificateGeneration
	}
	if err := c.registerNodes(ctx, w.Nodes); err != nil {
		return azuresim.Access{}, cs.failed(w, err)
	}
	config := c.credentials.Config(c.port)
	return azuresim.Access{Server: config.Host, CA: config.CAData, ClientCert: config.CertData, ClientKey: config.KeyData, Token: c.token}, nil
}

// failed logs an error, since the simulator retries in silence.
func (cs *Clusters) failed(w azuresim.Workload, err error) error {
	if log, openErr := os.OpenFile(cs.Host.Log("workloads"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); openErr == nil {
		defer log.Close()
		fmt.Fprintln(log, time.Now().Format(time.TimeOnly), w.ID, err)
	}
	return err
}

// Remove stops the cluster's server.
func (cs *Clusters) Remove(_ context.Context, id string) error {
	cs.mu.Lock()
	c := cs.clusters[strings.ToLower(id)]
	delete(cs.clusters, strings.ToLower(id))
	cs.mu.Unlock()
	if c != nil {
		c.stop()
	}
	return nil
}

// Close stops every server.
func (cs *Clusters) Close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.clusters {
		c.stop()
	}
	clear(cs.clusters)
}

func (cs *Clusters) cluster(ctx context.Context, w azuresim.Workload) (*cluster, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	id := strings.ToLower(w.ID)
	if c, ok := cs.clusters[id]; ok {
		return c, nil
	}
	port, err := process.FreePort(ctx)
	if err != nil {
		return nil, err
	}
	c := &cluster{port: port, entra: cs.Entra, nodes: map[string]azuresim.Node{}}
	if cs.Real != nil && cs.Real(w.Name) {
		c.server = &realServer{host: cs.Host, etcd: cs.sharedEtcd, authenticate: c.authenticate}
	} else {
		c.server = newLightServer(c.authenticate)
	}
	if cs.clusters == nil {
		cs.clusters = map[string]*cluster{}
	}
	cs.clusters[id] = c
	return c, nil
}

// sharedEtcd starts, on first use, the one etcd behind all real servers.
func (cs *Clusters) sharedEtcd(ctx context.Context) (string, error) {
	cs.etcdMu.Lock()
	defer cs.etcdMu.Unlock()
	if cs.etcd == "" {
		url, err := cs.Host.StartEtcd(ctx, "workload-etcd")
		if err != nil {
			return "", err
		}
		cs.etcd = url
	}
	return cs.etcd, nil
}

func (c *cluster) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.server.stop()
}

// restart serves under a new authority and a new token, so that every earlier credential stops working.
func (c *cluster) restart(ctx context.Context) error {
	c.server.stop()
	c.client = nil
	c.tokenMu.Lock()
	c.token = rand.Text()
	c.tokenMu.Unlock()

	var err error
	if c.credentials, err = kube.NewCredentials(); err != nil {
		return err
	}
	client, err := corev1client.NewForConfig(c.credentials.Config(c.port))
	if err != nil {
		return err
	}
	if err := c.server.start(ctx, c.port, c.credentials); err != nil {
		return err
	}
	c.client = client.Nodes()
	return nil
}

// authenticate returns the user behind a bearer token.
func (c *cluster) authenticate(token string) (string, bool) {
	c.tokenMu.Lock()
	local := token == c.token
	c.tokenMu.Unlock()
	if local {
		return "clusterAdmin", true
	}
	return "entraUser", c.entra(token)
}
