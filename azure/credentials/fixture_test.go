package credentials_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

const (
	tenantID     = "11111111-1111-1111-1111-111111111111"
	clientID     = "22222222-2222-2222-2222-222222222222"
	subscription = "aaaaaaaa-3333-3333-3333-333333333333"
	// marker is in every secret input, and must be in no error.
	marker = "hunter2-marker"
)

// With these set, the SDK would look for a region or a managed identity endpoint outside the tests' transports.
func TestMain(m *testing.M) {
	for _, name := range []string{"AZURE_REGIONAL_AUTHORITY_NAME", "MSAL_FORCE_REGION", "IDENTITY_ENDPOINT", "IDENTITY_HEADER", "MSI_ENDPOINT", "IMDS_ENDPOINT"} {
		_ = os.Unsetenv(name)
	}
	m.Run()
}

// fixture starts as a service principal that works. Tests edit its objects, and get stores them.
type fixture struct {
	*WithT
	t        *testing.T
	client   client.Client
	clock    *clocktesting.FakeClock
	entra    *entra
	options  credentials.Options
	cache    *credentials.Cache
	identity *infrav1.AzureClusterIdentity
	secret   *corev1.Secret
	cp       *infrav1.AzureManagedControlPlane
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t, clock: clocktesting.NewFakeClock(time.Now()), entra: &entra{}}
	scheme := runtime.NewScheme()
	f.Expect(errors.Join(corev1.AddToScheme(scheme), infrav1.AddToScheme(scheme))).To(Succeed())
	f.identity = &infrav1.AzureClusterIdentity{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "id"},
		Spec: infrav1.AzureClusterIdentitySpec{
			Type: infrav1.ServicePrincipal, TenantID: tenantID, ClientID: clientID,
			ClientSecret: corev1.SecretReference{Name: "proof"}, AllowedNamespaces: &infrav1.AllowedNamespaces{},
		},
	}
	f.secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "proof"}, Data: map[string][]byte{"clientSecret": []byte(marker)}}
	f.cp = &infrav1.AzureManagedControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "aks"}}
	f.cp.Spec.IdentityRef = &corev1.ObjectReference{Name: "id"}
	f.cp.Spec.ResourceGroupName, f.cp.Spec.Location = "own", "westeurope"
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{"tier": "gold"}}}
	f.client = fake.NewClientBuilder().WithScheme(scheme).WithObjects(f.identity, f.secret, namespace).Build()
	f.options = credentials.Options{Transport: f.entra, Clock: f.clock, FederatedTokenFile: f.file([]byte(marker))}
	return f
}

func (f *fixture) get() (*credentials.Credential, error) {
	f.Expect(f.client.Update(f.t.Context(), f.identity)).To(Succeed())
	f.Expect(f.client.Update(f.t.Context(), f.secret)).To(Succeed())
	if f.cache == nil {
		f.cache = credentials.NewCache(f.client, f.options)
	}
	return f.cache.Get(f.t.Context(), f.cp, subscription, lifecycle.Scopes(f.cp))
}

func (f *fixture) credential() *credentials.Credential {
	f.t.Helper()
	credential, err := f.get()
	f.Expect(err).NotTo(HaveOccurred())
	return credential
}

// token signs in for Resource Manager.
func (f *fixture) token() (azcore.AccessToken, error) {
	credential := f.credential()
	return credential.GetToken(f.t.Context(), armScope(credential))
}

func armScope(credential *credentials.Credential) policy.TokenRequestOptions {
	return policy.TokenRequestOptions{Scopes: []string{credential.Cloud.Services[cloud.ResourceManager].Audience + "/.default"}}
}

func (f *fixture) file(content []byte) string {
	path := filepath.Join(f.t.TempDir(), "file")
	f.write(path, content)
	return path
}

func (f *fixture) write(path string, content []byte) {
	f.Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
}

// useCredentialsFile makes the identity a UserAssignedIdentityCredential whose IDs are in the file alone.
func (f *fixture) useCredentialsFile(content []byte) {
	spec := &f.identity.Spec
	spec.Type, spec.TenantID, spec.ClientID = infrav1.UserAssignedIdentityCredential, "", ""
	spec.UserAssignedIdentityCredentialsPath = f.file(content)
}

// stall matches a StalledError whose message is one line, holds text and holds no secret.
func stall(reason, text string) types.GomegaMatcher {
	return WithTransform(func(err error) *azure.StalledError {
		stalled := &azure.StalledError{Message: fmt.Sprint("no stall: ", err)}
		errors.As(err, &stalled)
		return stalled
	}, And(HaveField("Reason", reason), HaveField("Message", And(ContainSubstring(text), Not(ContainSubstring(marker)), Not(ContainSubstring("\n"))))))
}

type keyPair struct {
	certificate *x509.Certificate
	key         *rsa.PrivateKey
}

var firstPair, secondPair = sync.OnceValue(newKeyPair), sync.OnceValue(newKeyPair)

func newKeyPair() keyPair {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	return keyPair{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))), key}
}

func (p keyPair) pem() []byte {
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.certificate.Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(p.key))})...)
}

func (p keyPair) credentialsFile() []byte {
	return must(json.Marshal(map[string]string{
		"tenant_id": tenantID, "client_id": clientID, "client_secret": base64.StdEncoding.EncodeToString(p.pem()),
		"authentication_endpoint": "https://elsewhere.invalid/", "not_before": "2020-01-01T00:00:00Z",
	}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// entra answers for any authority, in process. It grants every request unless it is told how to answer.
type entra struct {
	mu            sync.Mutex
	hosts         []string
	tokenRequests int
	// status, body and err are the answer to a token request, if set.
	status int
	body   string
	err    error
}

func (e *entra) Do(req *http.Request) (*http.Response, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.hosts = append(e.hosts, req.URL.Host)
	status := http.StatusOK
	var body string
	if strings.HasSuffix(req.URL.Path, "/openid-configuration") {
		base := "https://" + req.URL.Host + "/" + tenantID
		body = fmt.Sprintf(`{"issuer": %q, "authorization_endpoint": %q, "token_endpoint": %q}`, base+"/v2.0", base+"/oauth2/v2.0/authorize", base+"/oauth2/v2.0/token")
	} else {
		e.tokenRequests++
		body = fmt.Sprintf(`{"access_token": "token-%d", "token_type": "Bearer", "expires_in": 3600}`, e.tokenRequests)
		if e.err != nil {
			return nil, e.err
		}
		if e.status != 0 {
			status, body = e.status, e.body
		}
	}
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	recorder.WriteHeader(status)
	_, _ = recorder.WriteString(body)
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}
