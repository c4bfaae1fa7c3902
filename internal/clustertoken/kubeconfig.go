package clustertoken

import (
	"errors"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Endpoint is a cluster's API server.
type Endpoint struct {
	URL string
	// ServerName is the name on the server's certificate, where that is not the URL's host.
	ServerName string
	// CA is the only authority that is trusted for the server, in PEM.
	CA string
}

// errUnreadable replaces the parser's errors, which quote their input and so could reveal a credential.
var errUnreadable = errors.New("the kubeconfig cannot be read")

// EndpointIn returns the server of a kubeconfig's current context. It takes nothing that would weaken or divert the
// connection, such as a proxy or insecure-skip-tls-verify.
func EndpointIn(kubeconfig []byte) (Endpoint, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return Endpoint{}, errUnreadable
	}
	server := config.Clusters[config.Contexts[config.CurrentContext].Cluster]
	if server == nil || !strings.HasPrefix(server.Server, "https://") || len(server.CertificateAuthorityData) == 0 {
		return Endpoint{}, errors.New("the kubeconfig names no https server with a certificate authority")
	}
	return Endpoint{URL: server.Server, ServerName: server.TLSServerName, CA: string(server.CertificateAuthorityData)}, nil
}

// WithToken returns the kubeconfig with a token as its only credential.
func WithToken(kubeconfig []byte, token string) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errUnreadable
	}
	for user := range config.AuthInfos {
		config.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: token}
	}
	return clientcmd.Write(*config)
}

// TokenIn returns the kubeconfig's token for our ServiceAccount, or the zero Token if it has none.
func TokenIn(kubeconfig []byte) Token {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return Token{}
	}
	for _, user := range config.AuthInfos {
		if token, ok := parseOwnToken(user.Token); ok {
			return token
		}
	}
	return Token{}
}

// WithoutEntraTokens removes from a kubeconfig each token that could open another cluster. It keeps our ServiceAccount's token,
// and the token that AKS issues together with a client certificate. If there is nothing to remove, it returns the same bytes.
func WithoutEntraTokens(kubeconfig []byte) ([]byte, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return kubeconfig, nil //nolint:nilerr // We never wrote a token into data that is not a kubeconfig.
	}
	found := false
	for _, user := range config.AuthInfos {
		_, ours := parseOwnToken(user.Token)
		if user.Token != "" && !ours && len(user.ClientKeyData) == 0 {
			user.Token = ""
			found = true
		}
	}
	if !found {
		return kubeconfig, nil
	}
	return clientcmd.Write(*config)
}

// SignsInOtherwise reports whether a kubeconfig signs in with a plugin or as another ServiceAccount. A kubeconfig that was
// published for Cluster API never does.
func SignsInOtherwise(kubeconfig []byte) bool {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return false
	}
	for _, user := range config.AuthInfos {
		subject := claimsOf(user.Token).Subject
		otherAccount := strings.HasPrefix(subject, "system:serviceaccount:") && subject != username
		if user.Exec != nil || user.AuthProvider != nil || otherAccount {
			return true
		}
	}
	return false
}

// Token is a token for our ServiceAccount in one cluster.
type Token struct {
	Value   string
	Expires time.Time
}

// parseOwnToken reports whether a token is for our ServiceAccount and has an expiry, and returns it if so.
func parseOwnToken(token string) (Token, bool) {
	claims := claimsOf(token)
	if claims.Subject != username || claims.ExpiresAt == nil {
		return Token{}, false
	}
	return Token{Value: token, Expires: claims.ExpiresAt.Time}, true
}

// claimsOf returns a token's claims without checking its signature. The cluster does that, and we grant nothing on the strength of
// a claim.
func claimsOf(token string) jwt.RegisteredClaims {
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claims); err != nil {
		return jwt.RegisteredClaims{}
	}
	return claims
}
