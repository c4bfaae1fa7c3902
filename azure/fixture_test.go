package azure_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	. "github.com/onsi/gomega"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	subscription = "00000000-0000-0000-0000-000000000001"
	tenant       = "11111111-1111-1111-1111-111111111111"
	apiVersion   = "2024-05-01"
)

var (
	group   = azure.GroupID(subscription, "demo")
	network = group.Provider("Microsoft.Network").Child("virtualNetworks", "demo")
)

// fixture is a simulator that holds network, reached through the manager's own transport.
type fixture struct {
	*WithT
	t         *testing.T
	clock     *testingclock.FakeClock
	sim       *azuresim.Server
	transport *http.Client
	connector *azure.Connector
	client    *azure.Client
	// intercept, if set, sees each answer before the client does.
	intercept func(*http.Response)
}

// newFixture also trusts the certificates in alsoTrusted.
func newFixture(t *testing.T, alsoTrusted ...byte) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t, clock: testingclock.NewFakeClock(time.Now().Truncate(time.Second))}
	var err error
	f.sim, err = azuresim.Start(azuresim.Options{Clock: f.clock, PageSize: 1})
	f.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(f.sim.Close)
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	f.Expect(os.WriteFile(caFile, append(alsoTrusted, f.sim.CAPEM()...), 0o600)).To(Succeed())
	f.transport, err = azure.NewTransport(caFile)
	f.Expect(err).NotTo(HaveOccurred())
	f.connector = azure.NewConnector(azure.Options{
		Transport: f, Clock: f.clock, Version: "v0.0.0-test", CallTimeout: time.Minute, Poll: 15 * time.Second, Resync: 10 * time.Minute,
	})
	f.client = f.connect("owner")
	f.plant(network, "first")
	return f
}

// Do implements policy.Transporter.
func (f *fixture) Do(request *http.Request) (*http.Response, error) {
	response, err := f.transport.Do(request)
	if intercept := f.intercept; err == nil && intercept != nil {
		f.intercept = nil
		intercept(response)
	}
	return response, err
}

func (f *fixture) connect(identity string, scopes ...string) *azure.Client {
	f.sim.AddPrincipal(azuresim.Principal{TenantID: tenant, ClientID: identity, Secret: "secret", Scopes: scopes})
	config := cloud.Configuration{
		ActiveDirectoryAuthorityHost: f.sim.URL(),
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: f.sim.URL(), Audience: f.sim.URL()}},
	}
	credential, err := azidentity.NewClientSecretCredential(tenant, identity, "secret", &azidentity.ClientSecretCredentialOptions{
		ClientOptions: azcore.ClientOptions{Cloud: config, Transport: f.sim.Client()}, DisableInstanceDiscovery: true,
	})
	f.Expect(err).NotTo(HaveOccurred())
	client, err := f.connector.Connect(credential, config, identity)
	f.Expect(err).NotTo(HaveOccurred())
	return client
}

func networkBody(tag string) map[string]any {
	return map[string]any{
		"location": "westeurope", "tags": map[string]any{"tag": tag},
		"properties": map[string]any{"addressSpace": map[string]any{"addressPrefixes": []any{"10.0.0.0/8"}}},
	}
}

func (f *fixture) plant(id azure.ID, tag string) {
	f.Expect(f.sim.Plant(id.String(), networkBody(tag))).To(Succeed())
}

func (f *fixture) read(client *azure.Client, id azure.ID, freshness azure.Freshness) (string, error) {
	body, err := client.Read(f.t.Context(), azure.Query{ID: id, APIVersion: apiVersion, Freshness: freshness}, func(body []byte) error {
		if !json.Valid(body) {
			return errors.New("it is not JSON")
		}
		return nil
	})
	return string(body), err
}

func (f *fixture) put(id azure.ID, tag string) (azure.Response, error) {
	body, err := json.Marshal(networkBody(tag))
	f.Expect(err).NotTo(HaveOccurred())
	return f.client.Write(f.t.Context(), azure.Request{Method: http.MethodPut, ID: id, APIVersion: apiVersion, Body: body})
}

// call makes a call on the network that no cache answers.
func (f *fixture) call(method string) (err error) {
	switch method {
	case http.MethodGet, http.MethodPost:
		query := azure.Query{Method: method, ID: network, APIVersion: apiVersion, Freshness: azure.Fresh}
		f.client.Forget(network)
		_, err = f.client.Read(f.t.Context(), query, func([]byte) error { return nil })
	case http.MethodPut:
		_, err = f.put(network, "put")
	default:
		_, err = f.client.Write(f.t.Context(), azure.Request{Method: method, ID: network, APIVersion: apiVersion})
	}
	return err
}

type named struct {
	Name string `json:"name"`
}

// listGroup lists the group's contents, which takes a page for each.
func (f *fixture) listGroup() ([]named, error) {
	f.client.Forget(group)
	return azure.List[named](f.t.Context(), f.client, azure.Query{ID: group.Collection("resources"), APIVersion: apiVersion})
}
