package credentials_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
	. "github.com/onsi/gomega"
	"software.sslmate.com/src/go-pkcs12"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const managerSubject = "system:serviceaccount:capz-system:capz-manager"

// simulated is a fixture whose cloud is the simulator, where the principal may sign in by any means.
type simulated struct {
	*fixture
	sim       *azuresim.Server
	principal azuresim.Principal
}

func newSimulated(t *testing.T) *simulated {
	s := &simulated{fixture: newFixture(t), sim: must(azuresim.Start(azuresim.Options{})), principal: azuresim.Principal{
		TenantID: tenantID, ClientID: clientID, Secret: marker, Certificate: firstPair().certificate, FederatedSubject: managerSubject, ManagedIdentity: true,
	}}
	t.Cleanup(s.sim.Close)
	s.sim.AddPrincipal(s.principal)
	for name, value := range s.sim.ManagedIdentityEnv() {
		t.Setenv(name, value)
	}
	s.options.Transport = s.sim.Client()
	s.options.CustomCloud = &cloud.Configuration{
		ActiveDirectoryAuthorityHost: s.sim.URL(),
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: s.sim.URL(), Audience: s.sim.URL()}},
	}
	s.projectToken(managerSubject)
	return s
}

func (s *simulated) projectToken(subject string) {
	claims := jwt.RegisteredClaims{Subject: subject, Audience: jwt.ClaimStrings{"api://AzureADTokenExchange"}}
	s.write(s.options.FederatedTokenFile, []byte(must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("unchecked")))))
}

// callARM reads a resource group that does not exist, through azcore's pipeline. Only a signed-in caller gets 404.
func (s *simulated) callARM() error {
	credential := s.credential()
	client := must(arm.NewClient("test", "v0.0.0", credential, &arm.ClientOptions{
		ClientOptions: azcore.ClientOptions{Cloud: credential.Cloud, Transport: s.sim.Client(), Retry: policy.RetryOptions{MaxRetries: -1}},
	}))
	url := client.Endpoint() + "/subscriptions/" + subscription + "/resourceGroups/absent?api-version=2021-04-01"
	resp, err := client.Pipeline().Do(must(runtime.NewRequest(s.t.Context(), http.MethodGet, url)))
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusNotFound {
		return errors.New(resp.Status)
	}
	return nil
}

func (s *simulated) useCertificate(data map[string][]byte) {
	s.identity.Spec.Type, s.secret.Data = infrav1.ServicePrincipalCertificate, data
}

func (s *simulated) useCertPath(content []byte) {
	s.identity.Spec.Type, s.identity.Spec.CertPath = infrav1.ServicePrincipalCertificate, s.file(content)
}

// useManagedIdentity takes a new client ID, because MSAL keeps these tokens for the life of the process.
func (s *simulated) useManagedIdentity() {
	s.identity.Spec.Type, s.identity.Spec.ClientID = infrav1.UserAssignedMSI, uuid.NewString()
}

func TestEveryTypeGetsTokensForARMAndForTheCluster(t *testing.T) {
	pair := firstPair()
	for name, use := range map[string]func(*simulated){
		"ServicePrincipal":         func(*simulated) {},
		"ManualServicePrincipal":   func(s *simulated) { s.identity.Spec.Type = infrav1.ManualServicePrincipal },
		"a secret with a line end": func(s *simulated) { s.secret.Data["clientSecret"] = []byte(marker + "\n") },
		"WorkloadIdentity":         func(s *simulated) { s.identity.Spec.Type = infrav1.WorkloadIdentity },
		"PEM":                      func(s *simulated) { s.useCertificate(map[string][]byte{"certificate": pair.pem()}) },
		"PEM under clientSecret":   func(s *simulated) { s.useCertificate(map[string][]byte{"clientSecret": pair.pem()}) },
		"PEM with a stray password": func(s *simulated) {
			s.useCertificate(map[string][]byte{"certificate": pair.pem(), "password": []byte("x")})
		},
		"modern PKCS12": func(s *simulated) {
			s.useCertificate(map[string][]byte{"certificate": must(pkcs12.Modern.Encode(pair.key, pair.certificate, nil, marker)), "password": []byte(marker)})
		},
		"legacy PKCS12": func(s *simulated) {
			s.useCertificate(map[string][]byte{"certificate": must(pkcs12.LegacyDES.Encode(pair.key, pair.certificate, nil, marker)), "password": []byte(marker)})
		},
		"certPath, which wins over the Secret": func(s *simulated) { s.useCertPath(must(pkcs12.Modern.Encode(pair.key, pair.certificate, nil, ""))) },
		"UserAssignedIdentityCredential":       func(s *simulated) { s.useCredentialsFile(pair.credentialsFile()) },
		"UserAssignedMSI": func(s *simulated) {
			s.useManagedIdentity()
			s.sim.AddPrincipal(azuresim.Principal{TenantID: tenantID, ClientID: s.identity.Spec.ClientID, ManagedIdentity: true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulated(t)
			use(s)
			s.Expect(s.callARM()).To(Succeed())

			aks := policy.TokenRequestOptions{Scopes: []string{"6dae42f8-4368-4678-94ff-3960e28e3630/.default"}}
			token, err := s.credential().GetToken(t.Context(), aks)
			s.Expect(err).NotTo(HaveOccurred())
			s.Expect(s.sim.VerifyClusterToken(token.Token)).To(BeTrue())
			s.Expect(s.credential().GetToken(t.Context(), aks)).To(HaveField("Token", token.Token), "a kubeconfig must not change on every reconcile")
		})
	}
}

func TestEntrasRefusalsStallWithTheCodeAndTheRemedy(t *testing.T) {
	for want, breakIt := range map[string]func(*simulated){
		"(AADSTS7000215): the client secret is wrong":   func(s *simulated) { s.secret.Data["clientSecret"] = []byte(marker + "!") },
		"(AADSTS700016): the tenant has no application": func(s *simulated) { s.identity.Spec.ClientID = "other" },
		"(AADSTS90002): the tenant is not known":        func(s *simulated) { s.identity.Spec.TenantID = "other" },
		"(AADSTS700027): the certificate is expired":    func(s *simulated) { s.useCertPath(secondPair().pem()) },
		"(HTTP 400): check spec.clientID":               (*simulated).useManagedIdentity,
		"(AADSTS700213): no federated credential": func(s *simulated) {
			s.identity.Spec.Type = infrav1.WorkloadIdentity
			s.projectToken("someone else")
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newSimulated(t)
			breakIt(s)
			err := s.callARM()
			s.Expect(err).To(stall(infrav1.AuthenticationFailedReason, want))
			s.clock.Step(time.Minute)
			s.Expect(s.callARM()).To(MatchError(err.Error()), "a message that changed would rewrite the condition")
			s.Expect(s.sim.Requests()).To(BeEmpty())
		})
	}
}

func TestRotationTakesEffectAtOnce(t *testing.T) {
	for name, tc := range map[string]struct{ use, rotate func(*simulated) }{
		"client secret": {
			func(*simulated) {},
			func(s *simulated) { s.secret.Data["clientSecret"] = []byte("next") },
		},
		"certificate in a Secret": {
			func(s *simulated) { s.useCertificate(map[string][]byte{"certificate": firstPair().pem()}) },
			func(s *simulated) { s.secret.Data["certificate"] = secondPair().pem() },
		},
		"certificate file": {
			func(s *simulated) { s.useCertPath(firstPair().pem()) },
			func(s *simulated) { s.write(s.identity.Spec.CertPath, secondPair().pem()) },
		},
		"credentials file": {
			func(s *simulated) { s.useCredentialsFile(firstPair().credentialsFile()) },
			func(s *simulated) {
				s.write(s.identity.Spec.UserAssignedIdentityCredentialsPath, secondPair().credentialsFile())
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulated(t)
			s.principal.Secret, s.principal.Certificate = "next", secondPair().certificate
			s.sim.AddPrincipal(s.principal)
			tc.use(s)
			s.Expect(s.callARM()).To(stall(infrav1.AuthenticationFailedReason, "AADSTS"))
			tc.rotate(s)
			s.Expect(s.callARM()).To(Succeed(), "neither the old credential nor its refusal may linger")
		})
	}
}

func TestAReplacedFederatedTokenIsSentByTheSameCredential(t *testing.T) {
	s := newSimulated(t)
	s.identity.Spec.Type = infrav1.WorkloadIdentity
	s.projectToken("someone else")
	before := s.credential()
	s.Expect(s.callARM()).To(stall(infrav1.AuthenticationFailedReason, managerSubject))

	s.projectToken(managerSubject)
	s.clock.Step(time.Minute)
	s.Expect(s.callARM()).To(Succeed())
	s.Expect(s.credential()).To(BeIdenticalTo(before))
}
