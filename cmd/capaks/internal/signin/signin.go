// Package signin connects the command line to Azure, for reading only.
package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/spf13/pflag"
	"k8s.io/utils/clock"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/internal/version"
)

// Azure holds the flags that say where Azure is, and signs in once for each cloud.
type Azure struct {
	subscription, authorityHost, endpoint, audience, caFile string

	mu      sync.Mutex
	clients map[string]*azure.Client
}

// AddFlags adds the flags. Those of a custom cloud are named like the manager's.
func (a *Azure) AddFlags(flags *pflag.FlagSet) {
	add := func(value *string, name, variable, usage string) {
		flags.StringVar(value, name, "", usage+" (or $"+variable+")")
		*value = os.Getenv(variable)
	}
	add(&a.subscription, "subscription", "AZURE_SUBSCRIPTION_ID", "The subscription's ID, where no manifest names one")
	add(&a.authorityHost, "azure-authority-host", "CAPAKS_AUTHORITY_HOST", "The Entra ID URL of a custom cloud")
	add(&a.endpoint, "azure-resource-manager-endpoint", "CAPAKS_RESOURCE_MANAGER_ENDPOINT", "The ARM URL of a custom cloud")
	add(&a.audience, "azure-resource-manager-audience", "CAPAKS_RESOURCE_MANAGER_AUDIENCE", "Its token audience, if not that URL")
	add(&a.caFile, "azure-ca-file", "CAPAKS_CA_FILE", "PEM certificates to trust beside the system's")
}

// Subscription is the default subscription, or "".
func (a *Azure) Subscription() string { return a.subscription }

// Connect returns a client that can only read. environment is a value of spec.azureEnvironment; a custom cloud overrides it.
func (a *Azure) Connect(ctx context.Context, environment string) (*azure.Client, error) {
	in, err := a.cloud(environment)
	if err != nil {
		return nil, err
	}
	arm := in.Services[cloud.ResourceManager]
	a.mu.Lock()
	defer a.mu.Unlock()
	if client := a.clients[arm.Endpoint]; client != nil {
		return client, nil
	}

	transport, err := azure.NewTransport(a.caFile)
	if err != nil {
		return nil, fmt.Errorf("--azure-ca-file: %w", err)
	}
	// Instance discovery would ask the public cloud about a custom one.
	credential, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
		ClientOptions: azcore.ClientOptions{Cloud: in, Transport: transport}, DisableInstanceDiscovery: true,
	})
	if err == nil {
		_, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{arm.Audience + "/.default"}})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot sign in to Azure: run 'az login', or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET\n%w", err)
	}
	client, err := azure.NewConnector(azure.Options{
		Transport: newReader(transport), Clock: clock.RealClock{}, Version: version.Get(),
		CallTimeout: 3 * time.Minute, Poll: 15 * time.Second, Resync: time.Minute,
	}).Connect(credential, in, arm.Endpoint)
	if err != nil {
		return nil, err
	}
	if a.clients == nil {
		a.clients = map[string]*azure.Client{}
	}
	a.clients[arm.Endpoint] = client
	return client, nil
}

func (a *Azure) cloud(environment string) (cloud.Configuration, error) {
	if a.authorityHost+a.endpoint+a.audience == "" {
		return credentials.NamedCloud(cmp.Or(environment, infrav1.AzurePublicCloud))
	}
	for _, text := range []string{a.authorityHost, a.endpoint} {
		if parsed, err := url.Parse(text); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
			return cloud.Configuration{}, errors.New("a custom cloud needs https URLs in both --azure-authority-host and --azure-resource-manager-endpoint")
		}
	}
	return cloud.Configuration{
		ActiveDirectoryAuthorityHost: a.authorityHost,
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: a.endpoint, Audience: cmp.Or(a.audience, a.endpoint)},
		},
	}, nil
}

// reader lets nothing but a GET through. Unlike the manager, it can afford to wait out throttling and to try again.
type reader struct{ pipeline runtime.Pipeline }

func newReader(transport policy.Transporter) reader {
	return reader{runtime.NewPipeline("capaks", version.Get(), runtime.PipelineOptions{}, &policy.ClientOptions{
		Transport: transport, Retry: policy.RetryOptions{RetryDelay: 200 * time.Millisecond},
	})}
}

func (r reader) Do(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, errors.New("capaks only reads from Azure")
	}
	call, err := runtime.NewRequestFromRequest(request)
	if err != nil {
		return nil, err
	}
	runtime.SkipBodyDownload(call)
	return r.pipeline.Do(call)
}
