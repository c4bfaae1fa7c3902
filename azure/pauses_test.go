package azure_test

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestA429PausesOnlyWhatItSpeaksFor(t *testing.T) {
	clusters := group.Provider("Microsoft.ContainerService")
	one, other := clusters.Child("managedClusters", "one"), clusters.Child("managedClusters", "other")
	get := func(id azure.ID) azure.Request { return azure.Request{Method: http.MethodGet, ID: id} }
	put := func(id azure.ID) azure.Request {
		return azure.Request{Method: http.MethodPut, ID: id, Body: []byte("{}")}
	}
	scaleSets := func(name string) azure.Request {
		return get(azure.GroupID(subscription, name).Provider("Microsoft.Compute").Collection("virtualMachineScaleSets"))
	}
	calls := map[string]azure.Request{
		"read one": get(one), "write one": put(one), "read other": get(other), "write other": put(other),
		"write pool": put(one.Child("agentPools", "a")), "read pool": get(one.Child("agentPools", "a")), "read other's pool": get(other.Child("agentPools", "a")),
		"machines": scaleSets("nodes"), "other machines": scaleSets("other-nodes"),
		"read network": get(network), "write network": put(network), "group": get(group),
	}
	var everything []string
	for name := range calls {
		everything = append(everything, name)
	}

	f := newFixture(t)
	stranger := f.connect("stranger")
	send := func(client *azure.Client, request azure.Request) error {
		request.APIVersion = apiVersion
		_, err := client.Write(t.Context(), request)
		return err
	}
	for _, c := range []struct {
		call, code, cause string
		paused            []string
	}{
		{"write one", "Throttled", "", []string{"write one"}},
		{"read one", "Throttled", "", []string{"read one"}},
		{"write pool", "Throttled", "", []string{"write pool"}},
		{"read pool", "Throttled", "", []string{"read pool", "read other's pool"}},
		{"machines", "OperationNotAllowed", "", []string{"machines", "other machines"}},
		{"write pool", "OperationNotAllowed", "", []string{"write pool"}},
		{"write one", "FailedIdentityOperation", "", []string{"write one"}},
		{"write network", "RetryableError", "service", nil},
		{"read network", "Unheard", "", []string{"read network", "write network"}},
		{"group", "Unheard", "", everything},
		{"read one", "Unheard", "gateway", everything},
		{"read one", "SubscriptionRequestsThrottled", "", everything},
		{"machines", "TenantRequestsThrottled", "", everything},
	} {
		f.sim.AddFault(azuresim.Fault{Times: 1, Status: http.StatusTooManyRequests, Code: c.code, RetryAfter: 30})
		f.intercept = func(response *http.Response) { response.Header.Set("x-ms-failure-cause", c.cause) }
		f.Expect(delayOf(send(f.client, calls[c.call]))).To(Equal(30 * time.Second))
		f.Expect(azure.IsUnsent(send(f.client, calls[c.call]))).To(BeTrue(), "%+v", c)

		for _, client := range []*azure.Client{f.client, stranger} {
			var paused []string
			for name, request := range calls {
				// Whoever got the answer waits for its Retry-After even if it was no throttling.
				if azure.IsUnsent(send(client, request)) && (c.paused != nil || client == stranger || name != c.call) {
					paused = append(paused, name)
				}
			}
			f.Expect(paused).To(ConsistOf(c.paused), "%+v", c)
		}
		f.Expect(azure.IsUnsent(send(stranger, get(azure.GroupID("another", "demo"))))).To(BeFalse())
		f.clock.Step(30 * time.Second)
		f.Expect(azure.IsUnsent(send(f.client, calls[c.call]))).To(BeFalse())
	}
}
