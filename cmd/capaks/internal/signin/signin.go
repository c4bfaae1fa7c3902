// Package signin connects the command line to Azure, for reading only.
package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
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
	"github.com/capaks/cluster-api-provider-aks/internal/customcloud"
	"github.com/capaks/cluster-api-provider-aks/internal/version"
)

const (
	// callTimeout bounds one call to Azure together with its retries, which may wait out throttling.
	callTimeout = 3 * time.Minute
	// firstRetryDelay is the wait before a failed call is first repeated.
	firstRetryDelay = 200 * time.Millisecond
	// pollInterval and resyncPeriod bound how long the client caches what it has read.
	pollInterval = 15 * time.Second
	resyncPeriod = time.Minute
)

// Azure holds the flags that say where Azure is, and signs in once for each cloud.
type Azure struct {
	subscription string
	customCloud  customcloud.Flags

	mu sync.Mutex
	// clients holds a client for each ARM endpoint.
	clients map[string]*azure.Client
}

// AddFlags adds --subscription and the flags of a custom cloud.
func (a *Azure) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.subscription, "subscription", "", "The subscription's ID, where no manifest names one (or $AZURE_SUBSCRIPTION_ID)")
	a.subscription = os.Getenv("AZURE_SUBSCRIPTION_ID")
	a.customCloud.RegisterWithEnv(flags)
}

// Subscription returns the default subscription, or "" if there is none.
func (a *Azure) Subscription() string { return a.subscription }

// Connect returns a client that can only read. environment is a value of spec.azureEnvironment; a custom cloud overrides it.
func (a *Azure) Connect(ctx context.Context, environment string) (*azure.Client, error) {
	config, err := a.cloud(environment)
	if err != nil {
		return nil, err
	}
	arm := config.Services[cloud.ResourceManager]
	a.mu.Lock()
	defer a.mu.Unlock()
	if client := a.clients[arm.Endpoint]; client != nil {
		return client, nil
	}

	transport, err := a.customCloud.Transport()
	if err != nil {
		return nil, err
	}
	// Instance discovery is off because it would ask the public cloud about a custom one.
	credential, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
		ClientOptions:            azcore.ClientOptions{Cloud: config, Transport: transport},
		DisableInstanceDiscovery: true,
	})
	if err == nil {
		_, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{arm.Audience + "/.default"}})
	}
	if err != nil {
		return nil, fmt.Errorf(
			"cannot sign in to Azure: run 'az login', or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET\n%w", err)
	}
	client, err := azure.NewConnector(azure.Options{
		Transport:   newReadOnlyTransport(transport),
		Clock:       clock.RealClock{},
		Version:     version.Get(),
		CallTimeout: callTimeout,
		Poll:        pollInterval,
		Resync:      resyncPeriod,
	}).Connect(credential, config, arm.Endpoint)
	if err != nil {
		return nil, err
	}
	if a.clients == nil {
		a.clients = map[string]*azure.Client{}
	}
	a.clients[arm.Endpoint] = client
	return client, nil
}

// cloud returns the custom cloud if the flags describe one, and otherwise the named cloud.
func (a *Azure) cloud(environment string) (cloud.Configuration, error) {
	custom, err := a.customCloud.Configuration()
	if err != nil {
		return cloud.Configuration{}, err
	}
	if custom != nil {
		return *custom, nil
	}
	return credentials.NamedCloud(cmp.Or(environment, infrav1.AzurePublicCloud))
}

// readOnlyTransport refuses every request but a GET. It retries and waits out throttling, which the manager cannot afford to do.
type readOnlyTransport struct{ pipeline runtime.Pipeline }

func newReadOnlyTransport(transport policy.Transporter) readOnlyTransport {
	return readOnlyTransport{runtime.NewPipeline("capaks", version.Get(), runtime.PipelineOptions{}, &policy.ClientOptions{
		Transport: transport, Retry: policy.RetryOptions{RetryDelay: firstRetryDelay},
	})}
}

func (r readOnlyTransport) Do(request *http.Request) (*http.Response, error) {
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
