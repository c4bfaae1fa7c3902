package cloudmap

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

var web = types.NamespacedName{Namespace: "shop", Name: "web"}

func dial(t *testing.T, endpoint string) *client {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	spec := setv1.Registry{CloudMap: &setv1.CloudMapRegistry{Region: "eu-west-1", ClusterSetID: "set", Endpoint: endpoint}}
	c, err := Dial(t.Context(), types.NamespacedName{Namespace: "fleet", Name: "set"}, spec, map[string][]byte{idKey: []byte("ID"), secretKey: []byte("dummy")})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(c.Close)
	return c.(*client)
}

// dialAnswering returns a client of a server that gives each operation's answer a status and a body.
func dialAnswering(t *testing.T, answer func(operation string) (int, string)) *client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		status, body := answer(operation)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return dial(t, server.URL)
}

// This client has no endpoint, so the test must make no call with it.
func TestTheEnvironmentCannotReplaceAWSsAddress(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	t.Setenv("AWS_ENDPOINT_URL_SERVICEDISCOVERY", "http://127.0.0.1:1")
	t.Setenv("AWS_REGION", "us-east-1")
	NewWithT(t).Expect(dial(t, "").api.Options()).To(And(HaveField("BaseEndpoint", BeNil()), HaveField("Region", "eu-west-1")))
}

func TestEachErrorHasAReasonAndOnlySomeAreQuoted(t *testing.T) {
	for _, test := range []struct {
		status       int
		code, reason string
		quoted       bool
	}{
		{400, "RequestLimitExceeded", registries.Throttled, false},
		{429, "SlowDown", registries.Throttled, false},
		{400, "DuplicateRequest", registries.Throttled, false},
		{400, "NamespaceAlreadyExists", registries.Throttled, false},
		{400, "ServiceNotFound", registries.Throttled, false},
		{400, "ResourceLimitExceeded", registries.LimitExceeded, true},
		{400, "InvalidInput", registries.Rejected, true},
		{400, "AccessDeniedException", registries.AccessDenied, false},
		{400, "ExpiredTokenException", registries.AccessDenied, false},
		{403, "SignatureDoesNotMatch", registries.AccessDenied, false},
		{503, "ServiceUnavailable", registries.ConnectionFailed, false},
		{400, "SomethingNew", registries.Rejected, false},
	} {
		t.Run(test.code, func(t *testing.T) {
			g := NewWithT(t)
			_, _, err := dialAnswering(t, func(string) (int, string) {
				return test.status, fmt.Sprintf(`{"__type":%q,"Message":"the details"}`, test.code)
			}).Read(t.Context(), web)
			problem, ok := errors.AsType[*registries.Problem](err)
			g.Expect(ok).To(BeTrue(), "%v", err)
			g.Expect(problem.Reason).To(Equal(test.reason))
			g.Expect(strings.Contains(problem.Message, "the details")).To(Equal(test.quoted), problem.Message)
		})
	}
}

const shopNamespace = `{"Namespaces":[{"Id":"ns-1","Name":"shop","Type":"HTTP"}]}`

func TestAMissingServiceIsEmptyButAMissingNamespaceIsAnError(t *testing.T) {
	for code, want := range map[string]OmegaMatcher{
		"ServiceNotFound": Succeed(), "NamespaceNotFound": HaveField("Reason", registries.NotFound),
	} {
		_, _, err := dialAnswering(t, func(operation string) (int, string) {
			if operation == "ListNamespaces" {
				return http.StatusOK, shopNamespace
			}
			return http.StatusBadRequest, fmt.Sprintf(`{"__type":%q}`, code)
		}).Watch(t.Context(), setv1.RegistryImport{From: web.String()}, 0)
		NewWithT(t).Expect(err).To(want, code)
	}
}

func TestACreationThatNamesNoServiceIsAnError(t *testing.T) {
	err := dialAnswering(t, func(operation string) (int, string) {
		if operation == "ListNamespaces" {
			return http.StatusOK, shopNamespace
		}
		return http.StatusOK, "{}"
	}).Register(t.Context(), web, registries.Entry{ID: "id", Fields: map[string]string{}})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("CreateService without")))
}
