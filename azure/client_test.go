package azure_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestOddNamesStayTextInURLs(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a?api-version=1", "a#b", "a b", "%2e%2e", "a%2Fb", "a&b=c;d", "grüppe(1)", "a\nb", "@host:1"} {
		id := azure.GroupID(subscription, name)
		_, _ = f.read(f.client, id, azure.Fresh)
		requests := f.sim.Requests()
		sent, err := url.Parse(requests[len(requests)-1].URL)
		f.Expect(err).NotTo(HaveOccurred())
		f.Expect(sent.Path).To(Equal("/subscriptions/" + subscription + "/resourceGroups/" + name))
		f.Expect(sent.RawQuery).To(Equal("api-version=" + apiVersion))
	}
}

func TestAnIDThatWouldAddressSomethingElseIsNeverSent(t *testing.T) {
	f := newFixture(t)
	ids := []azure.ID{azure.ParseID(group.String() + "/../other"), azure.ParseID(group.String() + "//other"), azure.ParseID("")}
	for _, name := range []string{"", " ", ".", "..", "a/b", `a\b`, "../../other"} {
		ids = append(ids, network.Child("subnets", name), azure.GroupID(subscription, name).Collection("resources"), azure.GroupID(name, "demo"))
	}
	for _, id := range ids {
		_, err := f.client.Write(t.Context(), azure.Request{Method: http.MethodDelete, ID: id, APIVersion: apiVersion})
		f.Expect(classOf(err)).To(Equal("stalls: InvalidSpec"), id.String())
	}
	f.Expect(f.sim.Requests()).To(BeEmpty())
}

func TestNeitherALinkNorARedirectTakesATokenToAnotherHost(t *testing.T) {
	var calls atomic.Int64
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer elsewhere.Close()
	// The transport trusts that server, so that only the client's own checks keep it away.
	f := newFixture(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: elsewhere.Certificate().Raw})...)
	f.plant(group.Provider("Microsoft.Network").Child("virtualNetworks", "second"), "second")
	f.Expect(f.listGroup()).To(HaveLen(2))

	simulator, other := strings.TrimPrefix(f.sim.URL(), "https://"), strings.TrimPrefix(elsewhere.URL, "https://")
	for _, host := range []string{elsewhere.URL, "https://" + simulator + "@" + other, "http://" + simulator} {
		f.sim.AddFault(azuresim.Fault{ForeignHost: host})
		_, err := f.listGroup()
		f.Expect(err).To(MatchError(ContainSubstring("is not followed")))

		f.sim.AddFault(azuresim.Fault{FailOperation: true})
		response, err := f.put(network, "put")
		f.Expect(err).NotTo(HaveOccurred())
		f.Expect(response.Operation).To(HavePrefix(host))
		f.clock.Step(time.Minute)
		f.Expect(f.client.FailureOf(t.Context(), network, response.Operation)).To(BeEmpty())
		f.sim.ClearFaults()
	}

	redirecting := httptest.NewTLSServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	status := func(target string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, target, strings.NewReader("client_secret=secret"))
		f.Expect(err).NotTo(HaveOccurred())
		response, err := f.transport.Do(request)
		f.Expect(err).NotTo(HaveOccurred())
		f.Expect(response.Body.Close()).To(Succeed())
		return response.StatusCode
	}
	f.Expect(status(redirecting.URL)).To(Equal(http.StatusTemporaryRedirect))
	f.intercept = func(response *http.Response) {
		response.StatusCode = http.StatusTemporaryRedirect
		response.Header.Set("Location", elsewhere.URL)
	}
	f.Expect(f.call(http.MethodPut)).To(MatchError(ContainSubstring("with 307")))
	f.Expect(calls.Load()).To(BeZero())

	f.Expect(status(elsewhere.URL)).To(Equal(http.StatusOK), "the other host was within reach all along")
}

func TestAListIsWholeOrAnError(t *testing.T) {
	f := newFixture(t)
	f.plant(group.Provider("Microsoft.Network").Child("virtualNetworks", "second"), "second")
	for _, fault := range []azuresim.Fault{{Status: 404}, {Status: 500}, {LoseResponse: true}, {Body: azuresim.BodyEmpty}, {Body: azuresim.BodyCutOff}, {Body: azuresim.BodyWrongShape}} {
		fault.Skip, fault.Times = 1, 1
		f.sim.AddFault(fault)
		items, err := f.listGroup()
		f.Expect(err).To(HaveOccurred(), "%+v", fault)
		f.Expect(azure.IsAbsent(err)).To(BeFalse())
		f.Expect(items).To(BeEmpty())
	}
	f.Expect(f.listGroup()).To(ConsistOf(named{"demo"}, named{"second"}))
}

func TestAWriteOutdatesWhatWasObservedEvenIfItsAnswerIsLost(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.read(f.client, network, azure.Lasting)).To(ContainSubstring("first"))
	f.plant(network, "outside")
	f.Expect(f.read(f.client, network, azure.Lasting)).To(ContainSubstring("first"))

	f.sim.AddFault(azuresim.Fault{Times: 1, LoseResponse: true})
	f.Expect(f.put(network, "written")).Error().To(HaveOccurred())
	f.Expect(f.read(f.client, network, azure.Lasting)).To(ContainSubstring("written"))
}

func TestAReadThatRacesWithAWriteIsNotKept(t *testing.T) {
	f := newFixture(t)
	f.intercept = func(*http.Response) { f.Expect(f.put(network, "written")).Error().NotTo(HaveOccurred()) }
	f.Expect(f.read(f.client, network, azure.Lasting)).To(ContainSubstring("first"))
	f.Expect(f.read(f.client, network, azure.Lasting)).To(ContainSubstring("written"))
}

func TestOneIdentityNeverSeesAnothersObservations(t *testing.T) {
	f := newFixture(t)
	stranger := f.connect("stranger", azure.GroupID(subscription, "other").String())
	f.Expect(f.read(f.client, network, azure.Lasting)).To(ContainSubstring("first"))
	_, err := f.read(stranger, network, azure.Lasting)
	f.Expect(classOf(err)).To(Equal("stalls: AuthorizationFailed"))
	f.Expect(f.read(f.client, network, azure.Lasting)).To(ContainSubstring("first"))
}
