package managedclusters

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/client-go/tools/clientcmd"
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
}

// Credentials returns the kubeconfigs that go with the cluster as observed.
func Credentials(ctx context.Context, c async.Client, cluster services.Cluster, observed Observed) (Kubeconfigs, error) {
	var configs Kubeconfigs
	var err error
	properties := observed.Resource.Properties
	// Rotating certificates is an operation, so it shows in the state or the eTag, or else at the next resync.
	revision := fmt.Sprint(ptr.Deref(properties.ResourceUID, ""), observed.Host(), observed.State, ptr.Deref(observed.Resource.ETag, ""))
	query := azure.Query{Method: http.MethodPost, APIVersion: cluster.APIVersion(), Revision: revision}

	localAccounts := !ptr.Deref(properties.DisableLocalAccounts, false)
	if aad := properties.AADProfile; !localAccounts || aad != nil && ptr.Deref(aad.Managed, false) {
		user := query
		user.ID, user.Parameters = cluster.ID().Collection("listClusterUserCredential"), url.Values{"format": {"exec"}}
		if configs.User, configs.CA, err = readKubeconfig(ctx, c, user); err != nil {
			return Kubeconfigs{}, err
		}
	}
	if localAccounts {
		query.ID = cluster.ID().Collection("listClusterAdminCredential")
		configs.Admin, configs.CA, err = readKubeconfig(ctx, c, query)
	}
	return configs, err
}

func readKubeconfig(ctx context.Context, c async.Client, query azure.Query) (kubeconfig, ca []byte, err error) {
	body, err := c.ARM.Read(ctx, query, func(body []byte) (err error) {
		_, _, err = parseKubeconfig(body)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return parseKubeconfig(body)
}

// parseKubeconfig returns the first kubeconfig of an answer, and its certificate authority. It hides the parsers'
// errors, which quote their input.
func parseKubeconfig(body []byte) (kubeconfig, ca []byte, err error) {
	unusable := errors.New("it holds no usable kubeconfig")
	var results acs.CredentialResults
	if json.Unmarshal(body, &results) != nil || len(results.Kubeconfigs) == 0 || results.Kubeconfigs[0] == nil {
		return nil, nil, unusable
	}
	kubeconfig = results.Kubeconfigs[0].Value
	config, err := clientcmd.Load(kubeconfig)
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return nil, nil, unusable
	}
	server := config.Clusters[config.Contexts[config.CurrentContext].Cluster]
	if server == nil {
		return nil, nil, unusable
	}
	return kubeconfig, server.CertificateAuthorityData, nil
}
