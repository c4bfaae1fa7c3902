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
	// Name is that of the ServiceAccount, which lies in kube-system, and of its ClusterRoleBinding.
	Name = "capaks-kubeconfig"
	// User is who the cluster takes a token's holder for.
	User = "system:serviceaccount:" + metav1.NamespaceSystem + ":" + Name
	// Lifetime is what is asked for. A cluster may grant less.
	Lifetime = time.Hour

	// aksScope is the AKS server application, which is the same in every cloud.
	aksScope = "6dae42f8-4368-4678-94ff-3960e28e3630/.default"

	managedByLabel = "app.kubernetes.io/managed-by"
	provider       = "cluster-api-provider-aks"

	maxAnswerBytes = 1 << 20
	maxDetailBytes = 500
)

// Cause says what kind of remedy a Failure needs.
type Cause int

// The causes of a Failure.
const (
	// Unreachable is any lack of a usable answer.
	Unreachable Cause = iota
	// Unauthenticated says that the cluster does not know the identity.
	Unauthenticated
	// Forbidden says that the identity lacks a right, or that an admission policy has refused.
	Forbidden
	// NameTaken says that an object of our name in the cluster is not what we make.
	NameTaken
)

// Failure is why a cluster gave no token.
type Failure struct {
	Cause Cause
	// Detail holds no credential, and nothing that differs between two attempts that fail alike.
	// For NameTaken it names the object.
	Detail string
}

func (f *Failure) Error() string { return f.Detail }

// Transport returns the way to an API server.
type Transport func(Endpoint) (http.RoundTripper, error)

// overTLS trusts the cluster's own authority and no other. A proxy from the environment only tunnels the connection.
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

// exchange returns a *Failure for whatever is the cluster's doing, and the credential's own error for a failed sign-in.
func exchange(ctx context.Context, transport Transport, endpoint Endpoint, credential azcore.TokenCredential) (Token, error) {
	entra, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{aksScope}})
	if err != nil {
		return Token{}, fmt.Errorf("getting a token for the cluster: %w", err)
	}
	next, err := transport(endpoint)
	if err != nil {
		return Token{}, err
	}
	// The next exchange is half an hour away, which no connection is worth keeping for.
	defer (&http.Client{Transport: next}).CloseIdleConnections()
	httpClient := &http.Client{
		Transport: bearer{next, entra.Token},
		// A redirect would take the token to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	config := &rest.Config{
		Host: endpoint.URL, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}, WarningHandler: rest.NoWarnings{}, QPS: -1,
	}
	core, coreErr := corev1client.NewForConfigAndClient(config, httpClient)
	rbac, rbacErr := rbacv1client.NewForConfigAndClient(config, httpClient)
	if err := errors.Join(coreErr, rbacErr); err != nil {
		return Token{}, err
	}
	token, err := request(ctx, core.ServiceAccounts(metav1.NamespaceSystem), rbac.ClusterRoleBindings())
	if err != nil {
		return Token{}, failureOf(err, entra.Token)
	}
	return token, nil
}

// request creates what is missing and changes nothing that exists.
func request(ctx context.Context, accounts corev1client.ServiceAccountInterface, bindings rbacv1client.ClusterRoleBindingInterface) (Token, error) {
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
	binding, err := getOrCreate(ctx, bindings, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: []rbacv1.Subject{subject}})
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
	token, ok := parse(answer.Status.Token)
	if !ok {
		return Token{}, &Failure{Unreachable, "its answer holds no token of the ServiceAccount"}
	}
	return token, nil
}

type objects[T any] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
}

func getOrCreate[T metav1.Object](ctx context.Context, client objects[T], wanted T) (T, error) {
	object, err := client.Get(ctx, wanted.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object, err = client.Create(ctx, wanted, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		return client.Get(ctx, wanted.GetName(), metav1.GetOptions{})
	}
	return object, err
}

// bearer signs each request, and bounds each answer.
type bearer struct {
	next  http.RoundTripper
	token string
}

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+b.token)
	request.Header.Set("User-Agent", provider+"/"+version.Get())
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

// failureOf passes on the cluster's own words only for a refusal, where they name the missing right or the policy.
func failureOf(err error, entraToken string) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		switch status := answer.Status(); status.Code {
		case http.StatusUnauthorized:
			return &Failure{Unauthenticated, "it answered HTTP 401"}
		case http.StatusForbidden, http.StatusBadRequest, http.StatusUnprocessableEntity: // Admission refuses with any of them.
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
