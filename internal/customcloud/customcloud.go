// Package customcloud holds the flags that point the manager or capaks at a cloud other than the named Azure clouds,
// such as a sovereign cloud or the simulator.
package customcloud

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/spf13/pflag"

	"github.com/capaks/cluster-api-provider-aks/azure"
)

const (
	authorityHostFlag = "azure-authority-host"
	endpointFlag      = "azure-resource-manager-endpoint"
	audienceFlag      = "azure-resource-manager-audience"
	caFileFlag        = "azure-ca-file"
)

// Flags describe a custom cloud. The zero value describes none.
type Flags struct {
	authorityHost string
	endpoint      string
	audience      string
	caFile        string
}

// Register adds the flags for the manager, which reads no environment variable for them.
func (f *Flags) Register(fs *pflag.FlagSet) {
	fs.StringVar(&f.authorityHost, authorityHostFlag, "",
		"The Entra ID URL of a custom cloud, which then replaces every spec.azureEnvironment.")
	fs.StringVar(&f.endpoint, endpointFlag, "", "The ARM URL of a custom cloud.")
	fs.StringVar(&f.audience, audienceFlag, "", "The token audience of a custom cloud's ARM. It is the endpoint by default.")
	fs.StringVar(&f.caFile, caFileFlag, "", "PEM certificates to trust for calls to Azure, beside the system's.")
}

// RegisterWithEnv adds the flags for capaks, where an environment variable supplies each flag that is not given.
func (f *Flags) RegisterWithEnv(fs *pflag.FlagSet) {
	add := func(value *string, name, variable, usage string) {
		fs.StringVar(value, name, "", usage+" (or $"+variable+")")
		// The value is set after the flag is declared, so that --help does not show it as the default.
		*value = os.Getenv(variable)
	}
	add(&f.authorityHost, authorityHostFlag, "CAPAKS_AUTHORITY_HOST", "The Entra ID URL of a custom cloud")
	add(&f.endpoint, endpointFlag, "CAPAKS_RESOURCE_MANAGER_ENDPOINT", "The ARM URL of a custom cloud")
	add(&f.audience, audienceFlag, "CAPAKS_RESOURCE_MANAGER_AUDIENCE", "Its token audience, if not that URL")
	add(&f.caFile, caFileFlag, "CAPAKS_CA_FILE", "PEM certificates to trust beside the system's")
}

// Configuration checks the flags and returns the custom cloud. It returns nil if the flags name none.
func (f *Flags) Configuration() (*cloud.Configuration, error) {
	if f.authorityHost == "" && f.endpoint == "" && f.audience == "" {
		return nil, nil
	}
	if !isHTTPS(f.authorityHost) || !isHTTPS(f.endpoint) {
		return nil, errors.New("a custom cloud needs https URLs in both --" + authorityHostFlag + " and --" + endpointFlag)
	}
	return &cloud.Configuration{
		ActiveDirectoryAuthorityHost: f.authorityHost,
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: f.endpoint, Audience: cmp.Or(f.audience, f.endpoint)},
		},
	}, nil
}

// Transport returns the HTTP client for calls to Azure. It trusts --azure-ca-file, whether or not the cloud is a custom one.
func (f *Flags) Transport() (*http.Client, error) {
	transport, err := azure.NewTransport(f.caFile)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", caFileFlag, err)
	}
	return transport, nil
}

func isHTTPS(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Scheme == "https" && parsed.Host != ""
}
