package members

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/capaks/cluster-api-provider-aks/internal/version"
)

// access holds the parts of a kubeconfig that the add-on uses.
type access struct {
	server server
	token  string
}

// server holds the address and the TLS settings of a connection. A change to any of them needs a new session.
type server struct{ url, name, ca, cert, key string }

// readKubeconfig parses a member's kubeconfig. It accepts only inline credentials, so that whoever can write the Secret cannot
// make the add-on run a program or send one of its own files.
func readKubeconfig(cluster string, data []byte) (access, error) {
	unusable := func(why string) (access, error) {
		return access{}, &failure{"KubeconfigUnusable", fmt.Sprintf("The Secret %s %s", secret.Name(cluster, secret.Kubeconfig), why)}
	}
	if data == nil {
		return unusable("does not exist, or lacks the cluster's label or the key " + secret.KubeconfigDataName)
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		// The parser's message may quote a credential.
		return unusable("does not hold a kubeconfig")
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil || config.AuthInfos[current.AuthInfo] == nil {
		return unusable("needs a current-context with a cluster and a user")
	}
	endpoint, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if !strings.HasPrefix(endpoint.Server, "https://") {
		return unusable("needs a server that starts with https://")
	}
	if user.Token == "" && len(user.ClientKeyData) == 0 {
		return unusable("needs a token or client-key-data, since plugins are not run and files are not read")
	}
	return access{token: user.Token, server: server{
		url: endpoint.Server, name: endpoint.TLSServerName,
		ca: string(endpoint.CertificateAuthorityData), cert: string(user.ClientCertificateData), key: string(user.ClientKeyData),
	}}, nil
}

// newClient returns a client of a member, which calls lost whenever a read fails, and the HTTP client beneath it.
func newClient(m *member, to server, lost func(error)) (client.WithWatch, *http.Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(
		corev1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), appsv1.AddToScheme(scheme),
		rbacv1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), mcsv1.Install(scheme),
	); err != nil {
		return nil, nil, err
	}
	counter := requests.MustCurryWith(prometheus.Labels{"set": m.set.key.String(), "cluster": m.name})
	config := &rest.Config{
		Host: to.url,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: to.name,
			CAData:     []byte(to.ca),
			CertData:   []byte(to.cert),
			KeyData:    []byte(to.key),
		},
		UserAgent: "capaks-multicluster/" + version.Get(),
		// This is the default. Naming it keeps client-go from sharing the connection with the next session, for which a dead
		// connection would hide a member that is well.
		Proxy: utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment),
		// The number of workers bounds the load.
		QPS:            -1,
		WarningHandler: rest.NoWarnings{},
		WrapTransport: func(next http.RoundTripper) http.RoundTripper {
			return &transport{next: next, token: m.token, lost: lost, requests: counter}
		},
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, nil, &failure{"KubeconfigUnusable", "The kubeconfig's certificates cannot be used: " + err.Error()}
	}
	// A redirect would take the token to another host.
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c, err := client.NewWithWatch(config, client.Options{HTTPClient: httpClient, Scheme: scheme, Mapper: knownKinds()})
	return c, httpClient, err
}

// knownKinds returns a fixed RESTMapper. It avoids discovery, which partly fails whenever one of the member's aggregated APIs is
// down.
func knownKinds() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for scope, kinds := range map[meta.RESTScope][]schema.GroupVersionKind{
		meta.RESTScopeRoot: {
			corev1.SchemeGroupVersion.WithKind("Namespace"), apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"),
			rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
		},
		meta.RESTScopeNamespace: {
			corev1.SchemeGroupVersion.WithKind("Service"), corev1.SchemeGroupVersion.WithKind("ConfigMap"),
			discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"), appsv1.SchemeGroupVersion.WithKind("Deployment"),
			mcsv1.SchemeGroupVersion.WithKind(mcsv1.ServiceExportKindName), mcsv1.SchemeGroupVersion.WithKind(mcsv1.ServiceImportKindName),
		},
	} {
		for _, kind := range kinds {
			mapper.Add(kind, scope)
		}
	}
	return mapper
}

// transport adds the member's current token to each request, and calls lost when a read fails. Informers alone would silently
// retry, and keep serving what they last saw.
type transport struct {
	next     http.RoundTripper
	token    func() string
	lost     func(error)
	requests *prometheus.CounterVec
}

func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if token := t.token(); token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if !strings.HasSuffix(request.URL.Path, probePath) {
		t.requests.WithLabelValues(request.Method).Inc()
	}
	response, err := t.next.RoundTrip(request)
	switch {
	case request.Method != http.MethodGet:
		// The worker that made a write handles its failure.
	case err != nil:
		t.lost(err)
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden:
		message := fmt.Sprintf("GET %s: %s. The kubeconfig must be a current administrator's", request.URL.Path, response.Status)
		t.lost(&failure{"AccessDenied", message})
	case response.StatusCode >= http.StatusInternalServerError:
		t.lost(fmt.Errorf("GET %s: %s", request.URL.Path, response.Status))
	}
	return response, err
}
