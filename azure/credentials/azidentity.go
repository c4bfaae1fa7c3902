package credentials

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

const requestTimeout = 30 * time.Second

// tenantPattern limits the tenant to one segment of the authority's URL.
var tenantPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]{0,252}$`)

// credential builds the azidentity credential. Instance discovery is off in every cloud: it exists to vet an authority
// that a stranger named, and for a custom cloud it would call the public one.
func (data *signInData) credential(config cloud.Configuration, opts Options) (azcore.TokenCredential, error) {
	if err := data.checkIDs(); err != nil {
		return nil, err
	}
	options := azcore.ClientOptions{
		Cloud:           config,
		Transport:       opts.Transport,
		Retry:           policy.RetryOptions{MaxRetries: -1, TryTimeout: requestTimeout},
		PerCallPolicies: []policy.Policy{recorder{}},
	}
	var credential azcore.TokenCredential
	var err error
	switch data.kind {
	case infrav1.UserAssignedMSI:
		credential, err = azidentity.NewManagedIdentityCredential(
			&azidentity.ManagedIdentityCredentialOptions{ClientOptions: options, ID: azidentity.ClientID(data.clientID)})
	case infrav1.WorkloadIdentity:
		// azidentity's own WorkloadIdentityCredential would go on sending a replaced token for ten minutes.
		assertion := func(ctx context.Context) (string, error) {
			token, err := data.federatedToken(opts.FederatedTokenFile)
			attemptIn(ctx).tokenFileErr = err
			return token, err
		}
		credential, err = azidentity.NewClientAssertionCredential(data.tenantID, data.clientID, assertion,
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case infrav1.ServicePrincipalCertificate, infrav1.UserAssignedIdentityCredential:
		chain, key, certErr := data.certificate()
		if certErr != nil {
			return nil, certErr
		}
		credential, err = azidentity.NewClientCertificateCredential(data.tenantID, data.clientID, chain, key, &azidentity.ClientCertificateCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: true,
			// Entra knows a managed identity's certificate by its subject and issuer, so it needs the chain.
			SendCertificateChain: data.kind == infrav1.UserAssignedIdentityCredential,
		})
	default:
		credential, err = azidentity.NewClientSecretCredential(data.tenantID, data.clientID, string(data.secret),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	}
	if err != nil {
		return nil, invalid(data.identity, "no credential can be made (%v); check the identity, and the manager's flags and environment", err)
	}
	return credential, nil
}

func (data *signInData) checkIDs() error {
	switch {
	case data.clientID == "":
		return invalid(data.identity, "spec.clientID is empty; set it to the client ID of the application or managed identity")
	case data.kind == infrav1.UserAssignedMSI || tenantPattern.MatchString(data.tenantID):
		return nil
	case data.kind == infrav1.UserAssignedIdentityCredential:
		return invalid(data.identity, "the tenant_id in %s is not a tenant ID; replace the file", data.source)
	default:
		return invalid(data.identity, "spec.tenantID %.100q is not a tenant ID; set it to the tenant's GUID or domain name", data.tenantID)
	}
}

// certificate decodes PEM or PKCS #12. The decoders' errors are dropped because they can quote their input.
func (data *signInData) certificate() ([]*x509.Certificate, *rsa.PrivateKey, error) {
	chain, key, err := azidentity.ParseCertificates(data.secret, nil)
	if err != nil {
		// azidentity cannot read the ciphers that OpenSSL 3 uses by default.
		var leaf *x509.Certificate
		key, leaf, chain, err = pkcs12.DecodeChain(data.secret, data.password)
		chain = slices.Insert(chain, 0, leaf)
	}
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, nil, invalid(data.identity, "the password for the certificate in %s is wrong or missing; "+
			"put it under the Secret's key %s (a file cannot have one)", data.source, passwordKey)
	}
	if err != nil {
		return nil, nil, invalid(data.identity,
			"%s holds no certificate with its private key; supply both, as unencrypted PEM or as PKCS #12", data.source)
	}
	rsaKey, ok := key.(*rsa.PrivateKey)
	if !ok || !slices.ContainsFunc(chain, func(c *x509.Certificate) bool { return rsaKey.PublicKey.Equal(c.PublicKey) }) {
		return nil, nil, invalid(data.identity,
			"the private key in %s is not an RSA key that matches its certificate; supply such a pair", data.source)
	}
	return chain, rsaKey, nil
}
