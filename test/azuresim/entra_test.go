package azuresim_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/golang-jwt/jwt/v5"
	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestEachProofSignsInOnlyWhenRight(t *testing.T) {
	a := start(t, azuresim.Options{})
	certificate := func() (*x509.Certificate, azcore.TokenCredential) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		a.Expect(err).NotTo(HaveOccurred())
		template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		a.Expect(err).NotTo(HaveOccurred())
		parsed, err := x509.ParseCertificate(der)
		a.Expect(err).NotTo(HaveOccurred())
		credential, err := azidentity.NewClientCertificateCredential(tenant, "app", []*x509.Certificate{parsed}, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: a.options(), DisableInstanceDiscovery: true})
		a.Expect(err).NotTo(HaveOccurred())
		return parsed, credential
	}
	federated := func(subject, audience string) azcore.TokenCredential {
		credential, err := azidentity.NewClientAssertionCredential(tenant, "app", func(context.Context) (string, error) {
			return jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": subject, "aud": audience}).SignedString([]byte("key"))
		}, &azidentity.ClientAssertionCredentialOptions{ClientOptions: a.options(), DisableInstanceDiscovery: true})
		a.Expect(err).NotTo(HaveOccurred())
		return credential
	}
	for name, value := range a.ManagedIdentityEnv() {
		t.Setenv(name, value)
	}
	managed := func(client string) azcore.TokenCredential {
		credential, err := azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ClientOptions: a.options(), ID: azidentity.ClientID(client)})
		a.Expect(err).NotTo(HaveOccurred())
		return credential
	}
	registered, withRegistered := certificate()
	_, withOther := certificate()
	a.AddPrincipal(azuresim.Principal{TenantID: tenant, ClientID: "app", Secret: "old"})
	a.AddPrincipal(azuresim.Principal{TenantID: tenant, ClientID: "app", Secret: "new", Certificate: registered, FederatedSubject: "me", ManagedIdentity: true})

	for _, credential := range []azcore.TokenCredential{
		a.secretCredential(tenant, "app", "new"), withRegistered, federated("me", "api://AzureADTokenExchange"), managed("app"),
	} {
		a.use(credential)
		a.Expect(a.get(group).status).To(Equal(http.StatusOK), "%T", credential)
	}
	for want, credential := range map[string]azcore.TokenCredential{
		"AADSTS7000215":    a.secretCredential(tenant, "app", "old"),
		"AADSTS700016":     a.secretCredential(tenant, "nobody", "new"),
		"AADSTS90002":      a.secretCredential("elsewhere", "app", "new"),
		"AADSTS700027":     withOther,
		"AADSTS700213":     federated("you", "api://AzureADTokenExchange"),
		"AADSTS700212":     federated("me", "kubernetes"),
		"Managed Identity": managed("client"),
	} {
		a.use(credential)
		_, err := a.try(t.Context(), http.MethodGet, group, "")
		a.Expect(err).To(MatchError(ContainSubstring(want)))
	}
}

func (a *azure) token(audience string) string {
	token, err := a.credential.GetToken(a.t.Context(), policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}})
	a.Expect(err).NotTo(HaveOccurred())
	return token.Token
}

type fixedToken string

func (f fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(f), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestTokensAreGoodOnlyForTheirAudience(t *testing.T) {
	a := start(t, azuresim.Options{})
	forCluster, forARM := a.token("6dae42f8-4368-4678-94ff-3960e28e3630"), a.token(a.URL())
	a.Expect(a.VerifyClusterToken(forCluster)).To(BeTrue())
	a.Expect(a.VerifyClusterToken(forARM)).To(BeFalse())
	for token, want := range map[string]string{forARM: "200", forCluster: "401 InvalidAuthenticationTokenAudience", "made-up": "401 InvalidAuthenticationToken"} {
		a.use(fixedToken(token))
		a.Expect(a.get(group).outcome()).To(Equal(want))
	}
}

func TestTokensExpire(t *testing.T) {
	a := start(t, azuresim.Options{TokenLifetime: time.Second})
	forCluster := a.token("6dae42f8-4368-4678-94ff-3960e28e3630")
	a.use(fixedToken(a.token(a.URL())))
	a.Eventually(func() string { return a.get(group).outcome() }, 10*time.Second, 100*time.Millisecond).Should(Equal("401 ExpiredAuthenticationToken"))
	a.Expect(a.VerifyClusterToken(forCluster)).To(BeFalse())
}

func TestScopesConfineAPrincipalButLetItPoll(t *testing.T) {
	a := start(t, azuresim.Options{})
	a.AddPrincipal(azuresim.Principal{TenantID: tenant, ClientID: "client", Secret: "secret", Scopes: []string{sub + "/resourcegroups/group"}})
	a.Expect(a.poll(a.put(network, networkBody)).outcome()).To(Equal("200"))
	a.Expect(a.get(group + "2").outcome()).To(Equal("403 AuthorizationFailed"))
}

func TestClientRefusesAnyOtherServer(t *testing.T) {
	a, other := start(t, azuresim.Options{}), start(t, azuresim.Options{})
	_, err := a.try(t.Context(), http.MethodGet, other.URL()+group, "")
	a.Expect(err).To(MatchError(ContainSubstring("not the simulator")))
}
