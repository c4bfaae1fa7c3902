package credentials_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

func TestEachCloudIsAskedOnlyAtItsOwnAuthority(t *testing.T) {
	for _, tc := range []struct{ environment, cloudType, authority, resourceManager string }{
		{"", "Public", "login.microsoftonline.com", "https://management.azure.com"},
		{"AzurePublicCloud", "", "login.microsoftonline.com", "https://management.azure.com"},
		{"AzureUSGovernmentCloud", "USGovernment", "login.microsoftonline.us", "https://management.usgovcloudapi.net"},
		{"azurechinacloud", "china", "login.chinacloudapi.cn", "https://management.chinacloudapi.cn"},
	} {
		t.Run(tc.environment, func(t *testing.T) {
			t.Setenv("AZURE_AUTHORITY_HOST", "https://elsewhere.invalid/")
			f := newFixture(t)
			f.cp.Spec.AzureEnvironment = tc.environment
			f.Expect(f.token()).To(HaveField("Token", "token-1"))
			f.identity.Spec.Type = infrav1.WorkloadIdentity
			f.Expect(f.token()).To(HaveField("Token", "token-2"))
			f.useCredentialsFile(firstPair().credentialsFile())
			f.identity.Spec.UserAssignedIdentityCredentialsCloudType = tc.cloudType
			f.Expect(f.token()).To(HaveField("Token", "token-3"))

			f.Expect(f.entra.hosts).To(HaveEach(tc.authority))
			f.Expect(f.credential().Cloud.Services[cloud.ResourceManager].Endpoint).To(Equal(tc.resourceManager))
		})
	}
}

func TestOtherCloudsNeedTheManagersFlags(t *testing.T) {
	f := newFixture(t)
	for name, want := range map[string]string{"AzureGermanCloud": "Microsoft has closed", "https://elsewhere.invalid": "is not a known cloud; use AzurePublicCloud"} {
		f.cp.Spec.AzureEnvironment = name
		_, err := f.get()
		f.Expect(err).To(stall(infrav1.InvalidSpecReason, want))
	}

	f.cache, f.options.CustomCloud = nil, &cloud.Configuration{
		ActiveDirectoryAuthorityHost: "https://login.custom.invalid/",
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Audience: "https://arm.custom.invalid"}},
	}
	f.Expect(f.token()).To(HaveField("Token", "token-1"))
	f.Expect(f.entra.hosts).To(HaveEach("login.custom.invalid"))
}

func TestACredentialsFileIsNotShownToAnotherCloud(t *testing.T) {
	f := newFixture(t)
	f.useCredentialsFile(firstPair().credentialsFile())
	f.identity.Spec.UserAssignedIdentityCredentialsCloudType = "usgovernment"
	_, err := f.get()
	f.Expect(err).To(stall(infrav1.IdentityInvalidReason, "puts it in AzureUSGovernmentCloud, but the cluster is in AzurePublicCloud"))
}

func refusalBody(code string) string {
	return fmt.Sprintf(`{"error": "invalid_client", "error_description": "%s: Not %s.\r\nTrace ID: 1234\r\nTimestamp: %s"}`, code, marker, time.Now())
}

func TestARefusalIsOneStableSentence(t *testing.T) {
	for code, want := range map[string]string{
		"AADSTS7000222": "(AADSTS7000222): the client secret has expired; create a new one and put it under the Secret's key clientSecret",
		"AADSTS1":       "(AADSTS1): check spec.tenantID, spec.clientID and the client secret in its Secret",
		"":              "(HTTP 401): check spec.tenantID, spec.clientID and the client secret in its Secret",
	} {
		f := newFixture(t)
		f.entra.status, f.entra.body = http.StatusUnauthorized, refusalBody(code)
		_, err := f.token()
		f.Expect(err).To(Equal(azure.Stalled(infrav1.AuthenticationFailedReason, "Entra ID refused AzureClusterIdentity team/id %s", want)))
	}
}

func TestManyClustersOnOneWrongSecretAskEntraOnce(t *testing.T) {
	f := newFixture(t)
	f.entra.status, f.entra.body = http.StatusUnauthorized, refusalBody("AADSTS7000215")
	credential := f.credential()
	errs := make([]error, 1000)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { _, errs[i] = credential.GetToken(t.Context(), armScope(credential)) })
	}
	group.Wait()
	f.Expect(errs).To(HaveEach(stall(infrav1.AuthenticationFailedReason, "AADSTS7000215")))
	f.Expect(f.entra.tokenRequests).To(Equal(1))

	f.entra.status = 0
	f.Expect(credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{"other/.default"}})).To(HaveField("Token", "token-2"))
	f.clock.Step(5 * time.Second)
	f.Expect(f.token()).To(HaveField("Token", "token-3"))
}

func TestAPassingFaultIsAShortPlainErrorAndIsNeitherRetriedNorRemembered(t *testing.T) {
	reset := &net.OpError{Op: "read", Net: "tcp", Source: &net.TCPAddr{Port: 54321}, Err: syscall.ECONNRESET}
	for want, answer := range map[string]*entra{
		"Entra ID answered HTTP 503":                      {status: http.StatusServiceUnavailable, body: refusalBody("AADSTS90033")},
		"Entra ID answered HTTP 429":                      {status: http.StatusTooManyRequests},
		"Entra ID gave no usable answer":                  {status: http.StatusOK, body: `{"access_token": "` + marker},
		"cannot reach Entra ID: connection reset by peer": {err: reset},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.options.Transport = answer
			_, err := f.token()
			f.Expect(err).To(MatchError("signing in as AzureClusterIdentity team/id: " + want))
			f.Expect(err).NotTo(BeAssignableToTypeOf(&azure.StalledError{}))

			answer.status, answer.err = 0, nil
			f.Expect(f.token()).To(HaveField("Token", "token-2"))
		})
	}
}

// hanging tells of each request and never answers.
type hanging chan struct{}

func (h hanging) Do(req *http.Request) (*http.Response, error) {
	h <- struct{}{}
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func TestACallerDoesNotWaitPastItsDeadlineBehindAnother(t *testing.T) {
	f := newFixture(t)
	asked := make(hanging, 10)
	f.options.Transport = asked
	credential := f.credential()
	first, release := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := credential.GetToken(first, armScope(credential))
		done <- err
	}()
	<-asked

	second, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := credential.GetToken(second, armScope(credential))
	f.Expect(err).To(MatchError(context.Canceled))
	f.Expect(done).NotTo(Receive())

	release()
	f.Expect(<-done).To(MatchError(context.Canceled))
}

func TestATokenFileThatVanishesAfterGetStalls(t *testing.T) {
	f := newFixture(t)
	f.identity.Spec.Type = infrav1.WorkloadIdentity
	credential := f.credential()
	f.Expect(os.Remove(f.options.FederatedTokenFile)).To(Succeed())
	_, err := credential.GetToken(t.Context(), armScope(credential))
	f.Expect(err).To(stall(infrav1.IdentityInvalidReason, "service account token"))
}

// The transport answers in process: nothing is sent to the metadata service.
func TestAMetadataServiceThatIsUpdatingIsNoRefusal(t *testing.T) {
	f := newFixture(t)
	f.identity.Spec.Type, f.identity.Spec.ClientID = infrav1.UserAssignedMSI, "never-granted"
	f.entra.status = http.StatusGone
	_, err := f.token()
	f.Expect(err).To(MatchError(HaveSuffix("the managed identity endpoint answered HTTP 410")))
	f.Expect(f.entra.tokenRequests).To(Equal(1))

	f.entra.status = http.StatusBadRequest
	_, err = f.token()
	f.Expect(err).To(stall(infrav1.AuthenticationFailedReason, "assigned to the nodes"))
}
