package azuresim

import "context"

// Workloads gives simulated clusters an API server. It is called outside the simulator's lock, in order per cluster.
type Workloads interface {
	// Sync is called whenever a cluster appears or its version, nodes or certificates change. A failed call is retried.
	Sync(ctx context.Context, w Workload) (Access, error)
	// Remove is called once the cluster with this Workload.ID is gone.
	Remove(ctx context.Context, id string) error
}

// Workload is what runs in a cluster.
type Workload struct {
	// ID is the cluster's ARM id, and Version its full Kubernetes version without a leading v.
	ID, Name, Version string
	// CertificateGeneration starts at 0 and grows with each rotation, which replaces the CA.
	CertificateGeneration int
	Nodes                 []Node
}

// Node is one VM of an agent pool.
type Node struct {
	// Version has no leading v.
	Name, ProviderID, Version string
	Labels                    map[string]string
	// Taints have the form key=value:Effect.
	Taints []string
}

// Access is what a cluster's kubeconfigs are made from. Certificates and keys are PEM.
type Access struct {
	Server                    string
	CA, ClientCert, ClientKey []byte
	Token                     string
}
