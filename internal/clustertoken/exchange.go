// Package clustertoken trades an identity's Entra token, which opens every cluster where the identity has rights, for a
// ServiceAccount token that opens one.
package clustertoken

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/capaks/cluster-api-provider-aks/internal/version"
)

const (
	// Name is the name of the ServiceAccount, which is in kube-system, and of its ClusterRoleBinding.
	Name = "capaks-kubeconfig"
	// username is the name under which the cluster authenticates the ServiceAccount's tokens.
	username = "system:serviceaccount:" + metav1.NamespaceSystem + ":" + Name
	// Lifetime is the validity that we request for a token. A cluster may grant less.
	Lifetime = time.Hour

	// aksScope is the AKS server application, which is the same in every cloud.
	aksScope = "6dae42f8-4368-4678-94ff-3960e28e3630/.default"

	managedByLabel = "app.kubernetes.io/managed-by"
	provider       = "cluster-api-provider-aks"

	// maxResponseBytes limits what is read of a cluster's response, and maxDetailBytes what is quoted from it.
	maxResponseBytes = 1 << 20
	maxDetailBytes   = 500
)

// Cause says what kind of remedy a Failure needs.
type Cause int

// The causes of a Failure.
const (
	// Unreachable says that the cluster gave no usable response.
	Unreachable Cause = iota
	// Unauthenticated says that the cluster does not know the identity.
	Unauthenticated
	// Forbidden says that the identity lacks a right, or that an admission policy has refused.
	Forbidden
	// NameTaken says that the cluster has an object with our name that is not the one that we create.
	NameTaken
)

// Failure is the error for a cluster that gave no token.
type Failure struct {
	Cause Cause
	// Detail holds no credential, and nothing that differs between two attempts that fail alike.
	// For NameTaken it names the object.
	Detail string
}

func (f *Failure) Error() string { return f.Detail }

// Transport returns the round tripper with which to reach an API server.
type Transport func(Endpoint) (http.RoundTripper, error)

// overTLS is the default Transport. It trusts only the cluster's own certificate authority, so a proxy from the environment can
// tunnel the connection but cannot read it.
func overTLS(endpoint Endpoint) (http.RoundTripper, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(endpoint.CA)) {
		return nil, errors.New("the cluster's certificate authority is not in PEM form")
	}
	return &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, ServerName: endpoint.ServerName},
	}, nil
}

// exchange signs in to a cluster with the credential's Entra token, and gets a token for our ServiceAccount. It returns a *Failure
// if the cluster is at fault, and the credential's own error if Entra ID gave no token.
func exchange(ctx context.Context, transport Transport, endpoint Endpoint, credential azcore.TokenCredential) (Token, error) {
	entra, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{aksScope}})
	if err != nil {
		return Token{}, fmt.Errorf("getting a token for the cluster: %w", err)
	}
	next, err := transport(endpoint)
	if err != nil {
		return Token{}, err
	}
	// The next exchange is half an hour away, so the connection is not worth keeping.
	defer (&http.Client{Transport: next}).CloseIdleConnections()
	httpClient := &http.Client{
		Transport: bearerTransport{next, entra.Token},
		// A redirect would take the token to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	config := &rest.Config{
		Host:           endpoint.URL,
		ContentConfig:  rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
		WarningHandler: rest.NoWarnings{},
		QPS:            -1,
	}
	core, coreErr := corev1client.NewForConfigAndClient(config, httpClient)
	rbac, rbacErr := rbacv1client.NewForConfigAndClient(config, httpClient)
	if err := errors.Join(coreErr, rbacErr); err != nil {
		return Token{}, err
	}
	token, err := requestToken(ctx, core.ServiceAccounts(metav1.NamespaceSystem), rbac.ClusterRoleBindings())
	if err != nil {
		return Token{}, failureOf(err, entra.Token)
	}
	return token, nil
}

// requestToken creates the ServiceAccount and its binding if they are missing, and asks for a token. It never changes an object
// that exists.
func requestToken(
	ctx context.Context, accounts corev1client.ServiceAccountInterface, bindings rbacv1client.ClusterRoleBindingInterface,
) (Token, error) {
	meta := metav1.ObjectMeta{Name: Name, Labels: map[string]string{managedByLabel: provider}}
	account, err := getOrCreate(ctx, accounts, &corev1.ServiceAccount{ObjectMeta: meta, AutomountServiceAccountToken: new(false)})
	if err != nil {
		return Token{}, err
	}
	// Binding someone else's ServiceAccount would make its users administrators.
	if account.Labels[managedByLabel] != provider {
		return Token{}, &Failure{NameTaken, "ServiceAccount " + metav1.NamespaceSystem + "/" + Name}
	}

	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: Name}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"}
	wanted := &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: []rbacv1.Subject{subject}}
	binding, err := getOrCreate(ctx, bindings, wanted)
	if err != nil {
		return Token{}, err
	}
	if binding.RoleRef != role || !slices.Contains(binding.Subjects, subject) {
		return Token{}, &Failure{NameTaken, "ClusterRoleBinding " + Name}
	}

	// With no audience named, the token is for this API server alone.
	answer, err := accounts.CreateToken(ctx, Name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(Lifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return Token{}, err
	}
	token, ok := parseOwnToken(answer.Status.Token)
	if !ok {
		return Token{}, &Failure{Unreachable, "its answer holds no token of the ServiceAccount"}
	}
	return token, nil
}

// getCreator is the part of a typed client that getOrCreate needs.
type getCreator[T any] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
}

func getOrCreate[T metav1.Object](ctx context.Context, client getCreator[T], wanted T) (T, error) {
	object, err := client.Get(ctx, wanted.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object, err = client.Create(ctx, wanted, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return client.Get(ctx, wanted.GetName(), metav1.GetOptions{})
	}
	return object, err
}

// bearerTransport adds a token to each request, and limits the size of each response.
type bearerTransport struct {
	next  http.RoundTripper
	token string
}

func (b bearerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+b.token)
	request.Header.Set("User-Agent", provider+"/"+version.Get())
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}

// failureOf classifies an error from a cluster. It quotes the cluster's message only for a refusal, because that message names the
// missing right or the policy.
func failureOf(err error, entraToken string) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := answer.Status()
		switch status.Code {
		case http.StatusUnauthorized:
			return &Failure{Unauthenticated, "it answered HTTP 401"}
		case http.StatusForbidden, http.StatusBadRequest, http.StatusUnprocessableEntity:
			// An admission policy may refuse with any of these codes.
			text := strings.Join(strings.Fields(strings.ReplaceAll(status.Message, entraToken, "(redacted)")), " ")
			return &Failure{Forbidden, strings.ToValidUTF8(text[:min(len(text), maxDetailBytes)], "")}
		default:
			return &Failure{Unreachable, fmt.Sprintf("it answered HTTP %d", status.Code)}
		}
	}
	// The errors' own texts hold ports, addresses and times, which would rewrite the status at each attempt.
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return &Failure{Unreachable, "its name does not resolve"}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Failure{Unreachable, "the server that answers has no certificate from the cluster's authority"}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &Failure{Unreachable, "it did not answer in time"}
	}
	return &Failure{Unreachable, "the connection failed"}
}
