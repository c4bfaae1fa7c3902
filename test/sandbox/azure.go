package sandbox

import (
	"context"
	"crypto/rand"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox/internal/workload"
)

// What the simulated Azure holds from the start.
const (
	SubscriptionID = "5ab5c21b-0000-4000-8000-000000000001"
	tenantID       = "7e4a4700-0000-4000-8000-000000000001"
	// workloadIdentityClientID is a principal that trusts the provider's ServiceAccount.
	workloadIdentityClientID = "c11e4700-0000-4000-8000-000000000001"
	// ServicePrincipalClientID is a principal whose secret is in IdentitySecret.
	ServicePrincipalClientID = "c11e4700-0000-4000-8000-000000000002"
)

// The names that the variables give to the AzureClusterIdentity and to its Secret.
const (
	IdentityName       = "cluster-identity"
	identitySecretName = "cluster-identity-secret"
)

const caFile = "azure-ca.crt"

// Variables are environment variables, which clusterctl puts into templates.
type Variables map[string]string

// AzureOptions configures an Azure. The zero value works.
type AzureOptions struct {
	// Simulator configures the simulator, except for its Workloads.
	Simulator azuresim.Options
	// RealAPIServer picks, by their names in AKS, the clusters that get a kube-apiserver.
	// The others, and all if it is nil, get a light endpoint.
	RealAPIServer func(name string) bool
}

// Azure is the simulator together with the API servers of its clusters. It can serve several sandboxes.
type Azure struct {
	*azuresim.Server

	host      *host
	workloads *workload.Clusters
	secret    string
	throttles bool
}

// startAzure keeps the logs of its clusters' servers in dir.
func startAzure(ctx context.Context, options AzureOptions, dir string) (*Azure, error) {
	h, err := newHost(ctx, dir, nil)
	if err != nil {
		return nil, err
	}
	a := &Azure{host: h, secret: rand.Text(), throttles: options.Simulator.Throttle}
	a.workloads = &workload.Clusters{
		Host:  h.Host,
		Real:  options.RealAPIServer,
		Entra: func(token string) bool { return a.VerifyClusterToken(token) },
	}
	options.Simulator.Workloads = a.workloads
	if a.Server, err = azuresim.Start(options.Simulator); err != nil {
		h.close()
		return nil, err
	}
	if err := kube.WriteFiles(h.Scratch, map[string][]byte{caFile: a.CAPEM()}); err != nil {
		a.stop()
		return nil, err
	}
	a.AddPrincipal(azuresim.Principal{TenantID: tenantID, ClientID: ServicePrincipalClientID, Secret: a.secret})
	a.AddPrincipal(azuresim.Principal{
		TenantID: tenantID, ClientID: workloadIdentityClientID,
		FederatedSubject: "system:serviceaccount:capz-system:capz-manager", ManagedIdentity: true,
	})
	return a, nil
}

// stop ends the simulator and its clusters.
func (a *Azure) stop() {
	a.Close()
	a.workloads.Close()
	a.host.close()
}

// Variables returns a value for every variable that our templates and CAPZ's require.
func (a *Azure) Variables() Variables {
	return Variables{
		"KUBERNETES_VERSION":          "v1.34.3",
		"WORKER_MACHINE_COUNT":        "2",
		"AZURE_SUBSCRIPTION_ID":       SubscriptionID,
		"AZURE_TENANT_ID":             tenantID,
		"AZURE_LOCATION":              "westeurope",
		"AZURE_NODE_MACHINE_TYPE":     "Standard_D2s_v3",
		"AZURE_ADMIN_GROUP_OBJECT_ID": "ad314500-0000-4000-8000-000000000001",
		"CLUSTER_CLASS_NAME":          "aks",
		"CLUSTER_IDENTITY_NAME":       IdentityName,

		"AZURE_CLIENT_ID_USER_ASSIGNED_IDENTITY":  workloadIdentityClientID,
		"AZURE_CLIENT_ID":                         ServicePrincipalClientID,
		"AZURE_CLIENT_SECRET":                     a.secret,
		"AZURE_CLUSTER_IDENTITY_SECRET_NAME":      identitySecretName,
		"AZURE_CLUSTER_IDENTITY_SECRET_NAMESPACE": metav1.NamespaceDefault,

		// CAPZ's CI template turns these into tags.
		"BUILD_PROVENANCE": "sandbox",
		"JOB_NAME":         "sandbox",
		"TIMESTAMP":        "sandbox",
	}
}

// IdentitySecret returns the service principal's Secret, to be created in a namespace. Each sandbox has it in default.
func (a *Azure) IdentitySecret(namespace string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: identitySecretName},
		Data:       map[string][]byte{"clientSecret": []byte(a.secret)},
	}
}

func (a *Azure) managerArgs() []string {
	return []string{
		"--azure-authority-host=" + a.URL(),
		"--azure-resource-manager-endpoint=" + a.URL(),
		"--azure-resource-manager-audience=https://management.core.windows.net/",
		"--azure-ca-file=" + filepath.Join(a.host.Scratch, caFile),
	}
}

// managerEnv keeps the provider from other hosts. Managed identities ask the simulator instead of the metadata
// address, and HTTPS to anywhere but loopback meets a proxy that is none.
func (a *Azure) managerEnv() []string {
	env := []string{"HTTPS_PROXY=" + a.AdminURL()}
	for name, value := range a.ManagedIdentityEnv() {
		env = append(env, name+"="+value)
	}
	return env
}
