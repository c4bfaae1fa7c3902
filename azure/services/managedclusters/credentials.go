package managedclusters

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// Kubeconfigs are a cluster's credentials as Azure hands them out.
type Kubeconfigs struct {
	// Admin is nil where local accounts are disabled.
	Admin []byte
	// User is nil where the cluster does not use Entra ID.
	User []byte
	// CA is the API server's certificate authority, in PEM.
	CA []byte
	// Expires is when the client certificate in Admin does, if there is one.
	Expires time.Time
}

// Need says why credentials are asked for.
type Need int

const (
	// Needed is for a caller that has none.
	Needed Need = iota
	// InDoubt is for a caller that has some which may be out of date. Its call yields to users' changes.
	InDoubt
)

const (
	adminCredential = "listClusterAdminCredential"
	userCredential  = "listClusterUserCredential"
)

// HasLocalAccounts reports whether Azure hands out an admin kubeconfig.
func (o Observed) HasLocalAccounts() bool {
	return !ptr.Deref(o.Resource.Properties.DisableLocalAccounts, false)
}

// HasUserKubeconfig reports whether Azure hands out a kubeconfig that signs in with Entra ID.
func (o Observed) HasUserKubeconfig() bool {
	aad := o.Resource.Properties.AADProfile
	return !o.HasLocalAccounts() || aad != nil && ptr.Deref(aad.Managed, false)
}

// Rotating reports whether the cluster is getting a new certificate authority.
func (o Observed) Rotating() bool { return o.State == "RotatingClusterCertificates" }

// AccessRevision identifies what the cluster's body says about the content of its kubeconfigs.
func (o Observed) AccessRevision() string {
	properties := o.Resource.Properties
	tenant := ptr.Deref(properties.AADProfile, acs.ManagedClusterAADProfile{}).TenantID
	return fmt.Sprintln(ptr.Deref(properties.ResourceUID, ""), o.Host(), ptr.Deref(properties.PrivateFQDN, ""),
		o.HasLocalAccounts(), o.HasUserKubeconfig(), ptr.Deref(tenant, ""))
}

// Credentials returns the kubeconfigs that go with the cluster as observed.
func Credentials(ctx context.Context, c async.Client, cluster services.Cluster, observed Observed, need Need) (Kubeconfigs, error) {
	// Rotating certificates is an operation, so it shows in the state or the eTag.
	revision := fmt.Sprint(observed.AccessRevision(), observed.State, observed.ETag())
	query := azure.Query{Method: http.MethodPost, APIVersion: cluster.APIVersion(), Revision: revision, Background: need == InDoubt}

	var user, admin kubeconfig
	var err error
	if observed.HasUserKubeconfig() {
		query := query
		query.ID, query.Parameters = cluster.ID().Collection(userCredential), url.Values{"format": {"exec"}}
		user, err = readKubeconfig(ctx, c, query)
	}
	if observed.HasLocalAccounts() && err == nil {
		query.ID = cluster.ID().Collection(adminCredential)
		admin, err = readKubeconfig(ctx, c, query)
		user.ca = admin.ca
	}
	if err != nil {
		return Kubeconfigs{}, err
	}
	return Kubeconfigs{Admin: admin.text, User: user.text, CA: user.ca, Expires: admin.expires}, nil
}

// EvictCredentials takes a cluster's credentials out of the cache, once they are kept elsewhere.
func EvictCredentials(c async.Client, cluster services.Cluster) {
	c.ARM.Evict(cluster.ID().Collection(adminCredential))
	c.ARM.Evict(cluster.ID().Collection(userCredential))
}

// kubeconfig is one of Azure's answers.
type kubeconfig struct {
	text, ca []byte
	expires  time.Time
}

func readKubeconfig(ctx context.Context, c async.Client, query azure.Query) (found kubeconfig, err error) {
	body, err := c.ARM.Read(ctx, query, func(body []byte) (err error) {
		found, err = parseKubeconfig(body)
		return err
	})
	if err != nil || found.text != nil {
		return found, err
	}
	return parseKubeconfig(body)
}

// parseKubeconfig returns the first kubeconfig of an answer. It hides the parsers' errors, which quote their input.
func parseKubeconfig(body []byte) (kubeconfig, error) {
	unusable := errors.New("it holds no usable kubeconfig")
	var results acs.CredentialResults
	if json.Unmarshal(body, &results) != nil || len(results.Kubeconfigs) == 0 || results.Kubeconfigs[0] == nil {
		return kubeconfig{}, unusable
	}
	text := results.Kubeconfigs[0].Value
	config, err := clientcmd.Load(text)
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return kubeconfig{}, unusable
	}
	current := config.Contexts[config.CurrentContext]
	server := config.Clusters[current.Cluster]
	if server == nil {
		return kubeconfig{}, unusable
	}
	found := kubeconfig{text: text, ca: server.CertificateAuthorityData}
	if user := config.AuthInfos[current.AuthInfo]; user != nil {
		if certificates, err := cert.ParseCertsPEM(user.ClientCertificateData); err == nil {
			found.expires = certificates[0].NotAfter
		}
	}
	return found, nil
}
