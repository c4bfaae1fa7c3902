package diagnostics

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

func parse(g Gomega, line string) (metricsserver.Options, error) {
	var flags Flags
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags.Register(set)
	g.Expect(set.Parse(strings.Fields(line))).To(Succeed())
	return flags.ServerOptions()
}

func TestOnlyACallerWhomRBACAllowsThePathIsServed(t *testing.T) {
	g := NewWithT(t)
	server, err := apiserver.Start(apiserver.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = server.Stop() }()
	tokenOf := func(name string) string {
		account, request := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}, &authenticationv1.TokenRequest{}
		g.Expect(server.Client.Create(t.Context(), account)).To(Succeed())
		g.Expect(server.Client.SubResource("token").Create(t.Context(), account, request)).To(Succeed())
		return "Bearer " + request.Status.Token
	}
	scraper, stranger, named := tokenOf("scraper"), tokenOf("stranger"), metav1.ObjectMeta{Name: "scraper"}
	g.Expect(server.Client.Create(t.Context(), &rbacv1.ClusterRole{
		ObjectMeta: named, Rules: []rbacv1.PolicyRule{{Verbs: []string{"get"}, NonResourceURLs: []string{"/metrics"}}},
	})).To(Succeed())
	g.Expect(server.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "scraper"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "default", Name: "scraper"}},
	})).To(Succeed())

	options, err := parse(g, "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(options.SecureServing).To(BeTrue())
	httpClient, err := rest.HTTPClientFor(server.Config)
	g.Expect(err).NotTo(HaveOccurred())
	filter, err := options.FilterProvider(server.Config, httpClient)
	g.Expect(err).NotTo(HaveOccurred())
	handler, err := filter(logr.Discard(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	g.Expect(err).NotTo(HaveOccurred())
	status := func(method, path, authorization string) int {
		request, answer := httptest.NewRequestWithContext(t.Context(), method, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", authorization)
		handler.ServeHTTP(answer, request)
		return answer.Code
	}

	g.Eventually(status, time.Minute).WithArguments(http.MethodGet, "/metrics", scraper).Should(Equal(http.StatusNoContent))
	g.Expect(status(http.MethodGet, "/debug/pprof/heap", scraper)).To(Equal(http.StatusForbidden))
	g.Expect(status(http.MethodPut, "/metrics", scraper)).To(Equal(http.StatusForbidden))
	g.Expect(status(http.MethodGet, "/metrics", stranger)).To(Equal(http.StatusForbidden))
	for _, nobody := range []string{"", "Bearer ", "Bearer wrong", strings.Replace(scraper, "Bearer", "Basic", 1)} {
		g.Expect(status(http.MethodGet, "/metrics", nobody)).To(Equal(http.StatusUnauthorized))
	}
	g.Expect(server.Stop()).To(Succeed())
	g.Expect(status(http.MethodGet, "/metrics", scraper)).To(Equal(http.StatusInternalServerError), "with no API server to ask")
}

func TestTheInsecureEndpointServesOnlyMetrics(t *testing.T) {
	g := NewWithT(t)
	g.Expect(parse(g, "--insecure-diagnostics")).To(And(HaveField("SecureServing", false), HaveField("ExtraHandlers", BeEmpty())))
}

func TestTheTLSFlagsTakeEffect(t *testing.T) {
	g := NewWithT(t)
	options, err := parse(g, "--tls-min-version=VersionTLS13 --tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 --tls-curve-preferences=29")
	g.Expect(err).NotTo(HaveOccurred())
	config := &tls.Config{}
	options.TLSOpts[0](config)
	g.Expect(config.MinVersion).To(BeEquivalentTo(tls.VersionTLS13))
	g.Expect(config.CipherSuites).To(ConsistOf(tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256))
	g.Expect(config.CurvePreferences).To(ConsistOf(tls.X25519))

	_, err = parse(g, "--tls-min-version=1.3")
	g.Expect(err).To(MatchError(And(ContainSubstring("--tls"), ContainSubstring("1.3"))))
}

func TestTheLogLevelCanBeRaisedButNeverToOneThatLogsSecrets(t *testing.T) {
	g := NewWithT(t)
	for level, want := range map[string]int{"4": http.StatusOK, "8": http.StatusBadRequest, "high": http.StatusBadRequest} {
		answer := httptest.NewRecorder()
		setVerbosity(answer, httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/debug/flags/v", strings.NewReader(level)))
		g.Expect(answer.Code).To(Equal(want), level)
	}
	g.Expect(klog.V(4).Enabled()).To(BeTrue())
	g.Expect(klog.V(5).Enabled()).To(BeFalse())
}
