package azure_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func classOf(err error) string {
	if waiting, ok := errors.AsType[*azure.WaitingError](err); ok {
		return "waits: " + waiting.Reason
	} else if stalled, ok := errors.AsType[*azure.StalledError](err); ok {
		return "stalls: " + stalled.Reason
	} else if azure.IsAbsent(err) {
		return "absent"
	}
	return "retries"
}

func TestEachRefusalHasItsClassAndKeepsAzuresWords(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		status      int
		code, class string
	}{
		{400, "InvalidParameter", "stalls: RejectedByAzure"},
		{400, "OperationNotAllowed", "stalls: RejectedByAzure"},
		{400, "ErrCode_InsufficientVCPUQuota", "stalls: QuotaExceeded"},
		{400, "NodePoolMcVersionIncompatible", "stalls: VersionSkew"},
		{400, "ReferencedResourceNotProvisioned", "waits: AzureBusy"},
		{401, "InvalidAuthenticationToken", "stalls: AuthenticationFailed"},
		{403, "AuthorizationFailed", "stalls: AuthorizationFailed"},
		{403, "RequestDisallowedByPolicy", "stalls: RejectedByAzure"},
		{404, "ResourceNotFound", "absent"},
		{404, "AgentPoolNotFound", "absent"},
		{404, "SubscriptionNotFound", "stalls: AuthorizationFailed"},
		{404, "InvalidResourceType", "stalls: RejectedByAzure"},
		{404, "InvalidApiVersionParameter", "stalls: RejectedByAzure"},
		{404, "NoRegisteredProviderFound", "stalls: RejectedByAzure"},
		{408, "RequestTimeout", "retries"},
		{409, "OperationNotAllowed", "waits: AzureBusy"},
		{409, "EtagMismatch", "waits: AzureBusy"},
		{409, "ManagedClusterCountExceedsQuotaLimit", "stalls: QuotaExceeded"},
		{409, "MissingSubscriptionRegistration", "stalls: RejectedByAzure"},
		{409, "ScopeLocked", "stalls: RejectedByAzure"},
		{412, "PreconditionFailed", "waits: AzureBusy"},
		{429, "Throttled", "waits: Throttled"},
		{429, "RetryableErrorDueToAnotherOperation", "waits: AzureBusy"},
		{500, "InternalServerError", "retries"},
		{503, "ServiceUnavailable", "retries"},
	} {
		for _, flat := range []bool{false, true} {
			f.sim.AddFault(azuresim.Fault{Times: 1, Status: c.status, Code: c.code, Message: "Two\n lines.", Flat: flat})
			before := len(f.sim.Requests())
			err := f.call(http.MethodPut)
			f.Expect(err).To(MatchError(ContainSubstring("virtualNetworks/demo with %d %s: Two lines", c.status, c.code)))
			f.Expect(classOf(err)).To(Equal(c.class), c.code)
			f.Expect(f.sim.Requests()).To(HaveLen(before+1), "nothing is repeated inside the call")
		}
	}
}

func TestA404ThatIsNotAzuresDoesNotMeanAbsent(t *testing.T) {
	f := newFixture(t)
	for _, body := range []azuresim.BodyFault{azuresim.BodyEmpty, azuresim.BodyCutOff, azuresim.BodyWrongShape} {
		f.sim.AddFault(azuresim.Fault{Times: 1, Status: http.StatusNotFound, Body: body})
		err := f.call(http.MethodGet)
		f.Expect(err).To(MatchError(ContainSubstring("404 Not Found")))
		f.Expect(classOf(err)).To(Equal("retries"))
	}
}

func TestRetryAfterIsObeyedForEveryVerbAndStatus(t *testing.T) {
	f := newFixture(t)
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		for _, status := range []int{409, 429, 500, 503} {
			f.sim.ClearFaults()
			f.sim.AddFault(azuresim.Fault{Status: status, Code: "Later", RetryAfter: 90})
			before := len(f.sim.Requests())
			for _, left := range []time.Duration{90 * time.Second, 45 * time.Second} {
				err := f.call(method)
				f.Expect(err).To(And(MatchError(ContainSubstring("%d Later", status)), WithTransform(delayOf, Equal(left))))
				f.Expect(f.sim.Requests()).To(HaveLen(before + 1))
				f.clock.Step(45 * time.Second)
			}
			f.Expect(azure.IsUnsent(f.call(method))).To(BeFalse())
			f.Expect(f.sim.Requests()).To(HaveLen(before + 2))
			f.clock.Step(90 * time.Second)
		}
	}
}

func delayOf(err error) time.Duration {
	if delayed, ok := errors.AsType[*azure.DelayedError](err); ok {
		return delayed.After
	}
	return 0
}

func TestRetryAfterMayBeADateAndIsCapped(t *testing.T) {
	f := newFixture(t)
	f.sim.AddFault(azuresim.Fault{Status: http.StatusServiceUnavailable})
	for _, c := range []struct {
		header string
		want   time.Duration
	}{{f.clock.Now().Add(time.Minute).UTC().Format(http.TimeFormat), time.Minute}, {"999999999999", time.Hour}, {"-5", 0}, {"soon", 0}} {
		f.intercept = func(response *http.Response) { response.Header.Set("Retry-After", c.header) }
		f.Expect(delayOf(f.call(http.MethodGet))).To(Equal(c.want), c.header)
		f.clock.Step(time.Hour)
	}
}

func TestThrottlingPausesOthersWithoutTellingThemAboutTheCall(t *testing.T) {
	f := newFixture(t)
	f.sim.AddFault(azuresim.Fault{Times: 1, Status: 429, Code: "SubscriptionRequestsThrottled", RetryAfter: 30})
	f.Expect(f.call(http.MethodPut)).NotTo(Succeed())
	_, err := f.read(f.connect("other"), group, azure.Fresh)
	f.Expect(classOf(err)).To(Equal("waits: Throttled"))
	f.Expect(err).NotTo(MatchError(ContainSubstring("virtualNetworks")))
	f.Expect(f.sim.Requests()).To(HaveLen(1))
}

func TestSecretsAreConcealedHoweverAzureSpellsThem(t *testing.T) {
	f := newFixture(t)
	const password, proxy = "a \"<b>\"\n  c/SECRET", "http://me:p%40ssSECRET@proxy.example"
	client := f.client.Concealing(func() []string { return []string{"prefix-1", "prefix-1SECRET", password, proxy} })
	for _, quoted := range []string{
		password, fmt.Sprintf("%q", password), `a \"\u003cb\u003e\"\n  c/SECRET`, url.QueryEscape(password), "prefix-1SECRET", "p@ssSECRET", "p%40ssSECRET",
		base64.StdEncoding.EncodeToString([]byte(password)),
		// These are not known to the client.
		"https://you:SECRET@other.example", "eyJhbGciOiJub25lIn0.e30.SECRET", "-----BEGIN RSA PRIVATE KEY-----\nSECRET\n-----END RSA PRIVATE KEY-----",
	} {
		fault := azuresim.Fault{Times: 1, Status: http.StatusBadRequest, Message: "Before " + quoted + " after"}
		f.sim.AddFault(fault)
		client.Forget(network)
		_, err := f.read(client, network, azure.Fresh)
		concealed := And(MatchRegexp(`Before .*\(redacted\).* after`), Not(ContainSubstring("SECRET")))
		f.Expect(err).To(MatchError(concealed))

		fault.Status, fault.FailOperation = 0, true
		f.sim.AddFault(fault)
		response, err := f.put(network, "put")
		f.Expect(err).NotTo(HaveOccurred())
		f.clock.Step(time.Minute)
		f.Expect(client.FailureOf(t.Context(), network, response.Operation)).To(concealed)
	}
	const harmless = "See https://aka.ms:443/help or write to help@example.com"
	f.Expect(client.Conceal(azure.ErrorBody{Message: harmless}).Message).To(Equal(harmless))
}
