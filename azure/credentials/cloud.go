package credentials

import (
	"cmp"
	"strings"

	_ "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm/runtime" // Fills in each cloud's Resource Manager endpoint.
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

const (
	germanCloud = "AzureGermanCloud"

	cloudChoices = infrav1.AzurePublicCloud + ", " + infrav1.AzureUSGovernmentCloud + " or " + infrav1.AzureChinaCloud
)

// cloudTypes maps userAssignedIdentityCredentialsCloudType to azureEnvironment.
var cloudTypes = map[string]string{
	"public":       infrav1.AzurePublicCloud,
	"usgovernment": infrav1.AzureUSGovernmentCloud,
	"china":        infrav1.AzureChinaCloud,
}

func (c *Cache) cloudFor(cp *infrav1.AzureManagedControlPlane, identity *infrav1.AzureClusterIdentity) (cloud.Configuration, error) {
	if c.opts.CustomCloud != nil {
		return *c.opts.CustomCloud, nil
	}
	name := cmp.Or(cp.Spec.AzureEnvironment, infrav1.AzurePublicCloud)
	config, err := NamedCloud(name)
	if err != nil {
		return cloud.Configuration{}, err
	}
	// A credential that is declared to be of one cloud is not shown to another.
	own := cloudTypes[strings.ToLower(identity.Spec.UserAssignedIdentityCredentialsCloudType)]
	if own != "" && !strings.EqualFold(own, name) {
		return cloud.Configuration{}, invalid(client.ObjectKeyFromObject(identity),
			"spec.userAssignedIdentityCredentialsCloudType puts it in %s, but the cluster is in %s; "+
				"correct that field, or use an identity of the cluster's cloud", own, name)
	}
	return config, nil
}

// NamedCloud returns the endpoints of a value of spec.azureEnvironment.
func NamedCloud(name string) (cloud.Configuration, error) {
	switch {
	case strings.EqualFold(name, infrav1.AzurePublicCloud):
		return cloud.AzurePublic, nil
	case strings.EqualFold(name, infrav1.AzureUSGovernmentCloud):
		return cloud.AzureGovernment, nil
	case strings.EqualFold(name, infrav1.AzureChinaCloud):
		return cloud.AzureChina, nil
	case strings.EqualFold(name, germanCloud):
		return cloud.Configuration{}, azure.Stalled(infrav1.InvalidSpecReason,
			"spec.azureEnvironment is %s, which Microsoft has closed; create the cluster in a German region of %s",
			germanCloud, infrav1.AzurePublicCloud)
	default:
		return cloud.Configuration{}, azure.Stalled(infrav1.InvalidSpecReason,
			"spec.azureEnvironment %.100q is not a known cloud; "+
				"use %s in a new control plane, since the field cannot be changed, "+
				"or give the manager the endpoints with --azure-authority-host and --azure-resource-manager-endpoint",
			name, cloudChoices)
	}
}
