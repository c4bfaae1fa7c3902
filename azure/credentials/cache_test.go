package credentials_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"software.sslmate.com/src/go-pkcs12"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
)

func TestClustersShareOneCredentialAndTokenWhileNothingChanges(t *testing.T) {
	f := newFixture(t)
	f.cache = credentials.NewCache(f.client, f.options)
	got := make([]*credentials.Credential, 20)
	var group sync.WaitGroup
	for i := range got {
		group.Go(func() { got[i], _ = f.cache.Get(t.Context(), f.cp, subscription, nil) })
	}
	group.Wait()
	f.Expect(f.token()).To(HaveField("Token", "token-1"))

	f.cp.Name, f.identity.Labels, f.secret.Data["unrelated"] = "second", map[string]string{"a": "b"}, []byte("x")
	f.Expect(got).To(HaveEach(BeIdenticalTo(f.credential())))
	f.Expect(f.token()).To(HaveField("Token", "token-1"))
}

func TestAnyChangeToWhatSignsInYieldsANewCredential(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"type, with the same client ID": func(f *fixture) { f.identity.Spec.Type = infrav1.WorkloadIdentity },
		"type, with the same secret":    func(f *fixture) { f.identity.Spec.Type = infrav1.ManualServicePrincipal },
		"cloud":                         func(f *fixture) { f.cp.Spec.AzureEnvironment = "AzureChinaCloud" },
		"tenant":                        func(f *fixture) { f.identity.Spec.TenantID = "example.onmicrosoft.com" },
		"client":                        func(f *fixture) { f.identity.Spec.ClientID = "other" },
		"secret":                        func(f *fixture) { f.secret.Data["clientSecret"] = []byte("other") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			before := f.credential()
			f.Expect(f.token()).To(HaveField("Token", "token-1"))
			change(f)
			f.Expect(f.credential().Key).NotTo(Equal(before.Key))
			f.Expect(f.token()).To(HaveField("Token", "token-2"))
		})
	}
}

func TestKeysAreSalted(t *testing.T) {
	NewWithT(t).Expect(newFixture(t).credential().Key).NotTo(Equal(newFixture(t).credential().Key))
}

func TestSupersededAndIdleCredentialsAreEvicted(t *testing.T) {
	f := newFixture(t)
	first := f.credential()
	f.secret.Data["clientSecret"] = []byte("other")
	f.credential()
	f.secret.Data["clientSecret"] = []byte(marker)
	public := f.credential()
	f.Expect(public).To(And(HaveField("Key", first.Key), Not(BeIdenticalTo(first))))

	f.cp.Spec.AzureEnvironment = "AzureChinaCloud"
	china := f.credential()
	for range 3 {
		f.clock.Step(time.Hour)
		f.Expect(f.credential()).To(BeIdenticalTo(china), "one in use is kept")
	}
	f.cp.Spec.AzureEnvironment = ""
	f.Expect(f.credential()).NotTo(BeIdenticalTo(public))
}

func TestAnIdentityServesUntilItIsReallyGone(t *testing.T) {
	f := newFixture(t)
	f.identity.Finalizers = []string{"example.com/in-use"}
	before := f.credential()
	f.Expect(f.client.Delete(t.Context(), f.identity)).To(Succeed())
	f.Expect(f.cache.Get(t.Context(), f.cp, subscription, nil)).To(BeIdenticalTo(before))

	f.Expect(f.client.Get(t.Context(), client.ObjectKeyFromObject(f.identity), f.identity)).To(Succeed())
	f.identity.Finalizers = nil
	_, err := f.get()
	f.Expect(err).To(stall(infrav1.IdentityNotFoundReason, "team/id does not exist; create it"))

	f.identity.ObjectMeta = metav1.ObjectMeta{Namespace: "team", Name: "id"}
	f.Expect(f.client.Create(t.Context(), f.identity)).To(Succeed())
	f.Expect(f.credential()).NotTo(BeIdenticalTo(before))

	f.cp.Spec.IdentityRef = nil
	_, err = f.get()
	f.Expect(err).To(stall(infrav1.IdentityNotFoundReason, "spec.identityRef.name is empty"))
}

func TestABrokenIdentityStallsWithItsCauseAndNoContent(t *testing.T) {
	certificate := func(f *fixture, content []byte) {
		f.identity.Spec.Type, f.secret.Data["certificate"] = infrav1.ServicePrincipalCertificate, content
	}
	certPath := func(f *fixture, path string) {
		f.identity.Spec.Type, f.identity.Spec.CertPath = infrav1.ServicePrincipalCertificate, path
	}
	for want, breakIt := range map[string]func(*fixture){
		"spec.clientSecret.name is empty":        func(f *fixture) { f.identity.Spec.ClientSecret.Name = "" },
		"Secret other/proof does not exist":      func(f *fixture) { f.identity.Spec.ClientSecret.Namespace = "other" },
		"has nothing under the key clientSecret": func(f *fixture) { f.secret.Data["clientSecret"] = []byte("\n") },
		"spec.clientID is empty":                 func(f *fixture) { f.identity.Spec.ClientID = "" },
		`spec.tenantID "../x" is not a tenant`:   func(f *fixture) { f.identity.Spec.TenantID = "../x" },
		`spec.type "" is not known`:              func(f *fixture) { f.identity.Spec.Type = "" },
		"not a valid label selector": func(f *fixture) {
			f.identity.Spec.AllowedNamespaces.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"a b": "c"}}
		},
		"key certificate of Secret team/proof holds no certificate": func(f *fixture) { certificate(f, []byte(marker)) },
		"not an RSA key that matches":                               func(f *fixture) { certificate(f, keyPair{firstPair().certificate, secondPair().key}.pem()) },
		"is wrong or missing": func(f *fixture) {
			certificate(f, must(pkcs12.Modern.Encode(firstPair().key, firstPair().certificate, nil, "right")))
			f.secret.Data["password"] = []byte(marker)
		},
		"(spec.certPath) holds no certificate":  func(f *fixture) { certPath(f, f.file([]byte(marker))) },
		"(spec.certPath) does not exist":        func(f *fixture) { certPath(f, f.t.TempDir()+"/absent") },
		"(spec.certPath) is not a regular file": func(f *fixture) { certPath(f, f.t.TempDir()) },
		"(spec.certPath) is empty":              func(f *fixture) { certPath(f, f.file(nil)) },
		"(spec.certPath) is larger than 1 MiB":  func(f *fixture) { certPath(f, f.file(make([]byte, 1<<20+1))) },
		"CredentialsPath is empty":              func(f *fixture) { f.identity.Spec.Type = infrav1.UserAssignedIdentityCredential },
		"is not a credentials file":             func(f *fixture) { f.useCredentialsFile([]byte(marker)) },
		"a base64 certificate": func(f *fixture) {
			f.useCredentialsFile([]byte(`{"tenant_id": "a", "client_id": "b", "client_secret": "` + marker + `"}`))
		},
		"the tenant_id in": func(f *fixture) {
			f.useCredentialsFile([]byte(`{"tenant_id": "/` + marker + `", "client_id": "b", "client_secret": "YQ=="}`))
		},
		"service account token": func(f *fixture) {
			f.identity.Spec.Type = infrav1.WorkloadIdentity
			f.Expect(os.Remove(f.options.FederatedTokenFile)).To(Succeed())
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.credential()
			breakIt(f)
			_, err := f.get()
			f.Expect(err).To(stall(infrav1.IdentityInvalidReason, want))
		})
	}
}

// failingReader fails to read the object of one name.
type failingReader struct {
	client.Reader
	name string
}

var errAPIServer = errors.New("the API server is away")

func (r failingReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	if key.Name == r.name {
		return errAPIServer
	}
	return r.Reader.Get(ctx, key, object, opts...)
}

func TestAFailedReadIsNoStall(t *testing.T) {
	for _, name := range []string{"id", "proof", "team"} {
		f := newFixture(t)
		f.identity.Spec.AllowedNamespaces.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "gold"}}
		f.cache = credentials.NewCache(failingReader{f.client, name}, f.options)
		_, err := f.get()
		f.Expect(err).To(And(MatchError(errAPIServer), Not(BeAssignableToTypeOf(&azure.StalledError{}))))
	}
}

func TestTheTokenFileComesFromTheOptionThenTheEnvironment(t *testing.T) {
	f := newFixture(t)
	f.identity.Spec.Type = infrav1.WorkloadIdentity
	absent := t.TempDir() + "/absent"
	t.Setenv("AZURE_FEDERATED_TOKEN_FILE", absent)
	f.credential()

	f.cache, f.options.FederatedTokenFile = nil, ""
	_, err := f.get()
	f.Expect(err).To(stall(infrav1.IdentityInvalidReason, absent))
}

func TestSecretKeyNamesOnlyASecretInUse(t *testing.T) {
	named := corev1.SecretReference{Name: "s"}
	for _, tc := range []struct {
		spec infrav1.AzureClusterIdentitySpec
		want client.ObjectKey
	}{
		{infrav1.AzureClusterIdentitySpec{Type: infrav1.ServicePrincipal, ClientSecret: named}, client.ObjectKey{Namespace: "own", Name: "s"}},
		{infrav1.AzureClusterIdentitySpec{Type: infrav1.ManualServicePrincipal, ClientSecret: corev1.SecretReference{Namespace: "n", Name: "s"}}, client.ObjectKey{Namespace: "n", Name: "s"}},
		{infrav1.AzureClusterIdentitySpec{Type: infrav1.ServicePrincipalCertificate, ClientSecret: named}, client.ObjectKey{Namespace: "own", Name: "s"}},
		{spec: infrav1.AzureClusterIdentitySpec{Type: infrav1.ServicePrincipalCertificate, ClientSecret: named, CertPath: "/a"}},
		{spec: infrav1.AzureClusterIdentitySpec{Type: infrav1.WorkloadIdentity, ClientSecret: named}},
		{spec: infrav1.AzureClusterIdentitySpec{Type: infrav1.ServicePrincipal}},
	} {
		key, ok := credentials.SecretKey(&infrav1.AzureClusterIdentity{ObjectMeta: metav1.ObjectMeta{Namespace: "own"}, Spec: tc.spec})
		NewWithT(t).Expect(key).To(Equal(tc.want))
		NewWithT(t).Expect(ok).To(Equal(tc.want.Name != ""))
	}
}
