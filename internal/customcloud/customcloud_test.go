package customcloud

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
)

const (
	login = "https://login.invalid"
	arm   = "https://arm.invalid"

	withLogin    = "--azure-authority-host=" + login
	withARM      = "--azure-resource-manager-endpoint=" + arm
	withAudience = "--azure-resource-manager-audience=api://arm"
)

func parse(t *testing.T, register func(*Flags, *pflag.FlagSet), args ...string) *Flags {
	t.Helper()
	flags := &Flags{}
	fs := pflag.NewFlagSet("test", pflag.ContinueOnError)
	register(flags, fs)
	NewWithT(t).Expect(fs.Parse(args)).To(Succeed())
	return flags
}

func cloudAt(endpoint, audience string) *cloud.Configuration {
	return &cloud.Configuration{
		ActiveDirectoryAuthorityHost: login,
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: endpoint, Audience: audience}},
	}
}

func TestTheFlagsDescribeACloud(t *testing.T) {
	for name, c := range map[string]struct {
		args []string
		want *cloud.Configuration
	}{
		"no flag means no custom cloud":         {nil, nil},
		"a CA file alone means no custom cloud": {[]string{"--azure-ca-file=ca.crt"}, nil},
		"the audience defaults to the endpoint": {[]string{withLogin, withARM}, cloudAt(arm, arm)},
		"the audience need not be an https URL": {[]string{withLogin, withARM, withAudience}, cloudAt(arm, "api://arm")},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(parse(t, (*Flags).Register, c.args...).Configuration()).To(Equal(c.want))
		})
	}
}

func TestACloudWithoutTwoHTTPSURLsIsRefused(t *testing.T) {
	for name, args := range map[string][]string{
		"only the authority":     {withLogin},
		"only the endpoint":      {withARM},
		"only the audience":      {withAudience},
		"a plain HTTP authority": {"--azure-authority-host=http://login.invalid", withARM},
		"a plain HTTP endpoint":  {withLogin, "--azure-resource-manager-endpoint=http://arm.invalid"},
		"no scheme":              {withLogin, "--azure-resource-manager-endpoint=arm.invalid"},
		"no host":                {withLogin, "--azure-resource-manager-endpoint=https:///path"},
		"no URL at all":          {withLogin, "--azure-resource-manager-endpoint=https://a b"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := parse(t, (*Flags).Register, args...).Configuration()
			NewWithT(t).Expect(err).To(MatchError(
				"a custom cloud needs https URLs in both --azure-authority-host and --azure-resource-manager-endpoint"))
		})
	}
}

func TestOnlyTheCommandLineFallsBackOnTheEnvironment(t *testing.T) {
	const other = "https://other.invalid"
	t.Setenv("CAPAKS_AUTHORITY_HOST", login)
	t.Setenv("CAPAKS_RESOURCE_MANAGER_ENDPOINT", other)
	t.Setenv("CAPAKS_RESOURCE_MANAGER_AUDIENCE", "api://other")
	t.Setenv("CAPAKS_CA_FILE", "other.crt")
	for name, c := range map[string]struct {
		register func(*Flags, *pflag.FlagSet)
		args     []string
		want     Flags
	}{
		"the manager ignores the variables": {(*Flags).Register, nil, Flags{}},
		"capaks reads them":                 {(*Flags).RegisterWithEnv, nil, Flags{login, other, "api://other", "other.crt"}},
		"a flag overrides its variable":     {(*Flags).RegisterWithEnv, []string{withARM}, Flags{login, arm, "api://other", "other.crt"}},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(*parse(t, c.register, c.args...)).To(Equal(c.want))
		})
	}
}

func TestTheTransportTrustsTheCAFile(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	flags := parse(t, (*Flags).Register, "--azure-ca-file="+caFile)

	_, err := flags.Transport()
	g.Expect(err).To(MatchError(HavePrefix("--azure-ca-file: ")), "the file does not exist yet")

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	g.Expect(os.WriteFile(caFile, certificate, 0o600)).To(Succeed())
	transport, err := flags.Transport()
	g.Expect(err).NotTo(HaveOccurred())
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	g.Expect(err).NotTo(HaveOccurred())
	response, err := transport.Do(request)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(response.Body.Close()).To(Succeed())
}
