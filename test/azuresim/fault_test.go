package azuresim_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestAFaultHitsOnlyItsTurns(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	a.AddFault(azuresim.Fault{Method: "get", URLRegexp: `/agentpools/user\?`, Skip: 1, Times: 1, Status: 429, Code: "Throttled", Flat: true, RetryAfter: 7})
	a.Expect([]int{a.get(system).status, a.get(user).status}).To(HaveEach(http.StatusOK))
	status, _ := a.Do(http.MethodGet, user, nil)
	a.Expect(status).To(Equal(http.StatusOK))
	hit := a.get(user)
	a.Expect(hit.at("code")).To(Equal("Throttled"))
	a.Expect(hit.header.Get("Retry-After")).To(Equal("7"))
	a.Expect(hit.header.Get("x-ms-correlation-request-id")).NotTo(BeEmpty())
	a.Expect(a.get(user).status).To(Equal(http.StatusOK))
}

func TestALostResponseStillTakesEffect(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	a.AddFault(azuresim.Fault{LoseResponse: true, Times: 2})
	a.Expect(a.try(t.Context(), http.MethodGet, user, "")).Error().To(HaveOccurred())
	a.Expect(a.try(t.Context(), http.MethodPut, user, poolBody(`"count":3`))).Error().To(HaveOccurred())
	a.Expect(a.state(user)).To(Equal("Scaling"))
}

func TestAHangingCallShowsAndEndsWithTheClientOrTheFault(t *testing.T) {
	for hang, state := range map[azuresim.Hang]string{azuresim.HangBefore: "Succeeded", azuresim.HangAfter: "Scaling"} {
		a := withCluster(t, azuresim.Options{})
		a.AddFault(azuresim.Fault{Method: http.MethodPut, Hang: hang})
		ctx, giveUp := context.WithCancel(t.Context())
		ended, before := make(chan error), len(a.Requests())
		go func() {
			_, err := a.try(ctx, http.MethodPut, user, poolBody(`"count":3`))
			ended <- err
		}()
		a.Eventually(a.Requests, time.Minute).Should(HaveLen(before + 1))
		a.Expect(a.Requests()[before]).To(And(HaveField("Status", 0), HaveField("Body", ContainSubstring("count")), HaveField("IsWrite()", true)))
		a.Expect(a.state(user)).To(Equal(state))
		a.Expect(ended).NotTo(Receive())
		if hang == azuresim.HangBefore {
			a.ClearFaults()
		} else {
			giveUp()
		}
		a.Eventually(ended, time.Minute).Should(Receive(HaveOccurred()))
		giveUp()
	}
}

func TestAFailedOperationKeepsItsTargetAndYieldsToAnotherPut(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	a.AddFault(azuresim.Fault{URL: "/agentPools/user", Times: 1, FailOperation: true, Code: "QuotaExceeded"})
	a.get(user)
	a.Expect(a.put(user, poolBody(`"count":-1`)).status).To(Equal(http.StatusBadRequest), "this starts no operation, so it uses no turn")
	scaling := a.put(user, poolBody(`"count":3`))
	a.wait()
	a.Expect(a.poll(scaling).body).To(And(HaveKeyWithValue("status", "Failed"), HaveKeyWithValue("error", HaveKeyWithValue("code", "QuotaExceeded"))))
	a.Expect(a.get(user).at("properties")).To(And(HaveKeyWithValue("provisioningState", "Failed"), HaveKeyWithValue("count", 3.0)))
	a.Expect(a.instances("user")).To(HaveLen(2))
	a.Expect(a.apply(user, poolBody(`"count":3`)).at("properties")).NotTo(HaveKey("status"))
	a.Expect(a.instances("user")).To(HaveLen(3))
}

func TestADisruptionBudgetFailsADeleteUnlessIgnored(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	a.AddFault(azuresim.Fault{DisruptionBudget: true})
	deleting := a.delete(user)
	a.wait()
	a.Expect(a.poll(deleting).at("error.code")).To(Equal("PodDrainFailure"))
	a.delete(user + "?api-version=2025-08-01&ignore-pod-disruption-budget=true")
	a.wait()
	a.Expect(a.get(user).outcome()).To(Equal("404 NotFound"))
}

func TestAHeldOperationEndsWhenFaultsAreCleared(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	a.AddFault(azuresim.Fault{HoldOperation: true})
	a.AddFault(azuresim.Fault{ExpireOperation: true})
	scaling := a.put(user, poolBody(`"count":3`))
	a.wait()
	a.Expect(a.state(user)).To(Equal("Scaling"))
	a.Expect(a.poll(scaling).status).To(Equal(http.StatusNotFound))
	a.ClearFaults()
	a.Expect(a.poll(scaling).at("status")).To(Equal("Succeeded"))
}

func TestFaultsSpoilOnlyTheResponse(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	whole := a.get(cluster).raw
	once := func(f azuresim.Fault, method, id string) response {
		f.Times = 1
		a.AddFault(f)
		return a.call(method, id, "")
	}
	a.Expect(once(azuresim.Fault{Body: azuresim.BodyEmpty}, http.MethodGet, cluster).raw).To(BeEmpty())
	a.Expect(once(azuresim.Fault{Body: azuresim.BodyCutOff}, http.MethodGet, cluster).raw).To(Equal(whole[:len(whole)/2]))
	a.Expect(once(azuresim.Fault{Body: azuresim.BodyWrongShape}, http.MethodGet, cluster).at("properties")).To(BeAssignableToTypeOf([]any{}))
	a.Expect(once(azuresim.Fault{Omit: []string{"properties.fqdn"}}, http.MethodGet, clusters).at("value.0.properties")).NotTo(HaveKey("fqdn"))
	a.Expect(a.get(cluster).raw).To(Equal(whole))

	elsewhere := azuresim.Fault{ForeignHost: "elsewhere.invalid"}
	a.Expect(once(elsewhere, http.MethodGet, cluster+"/agentPools").at("nextLink")).To(HavePrefix("https://elsewhere.invalid/"))
	a.Expect(once(elsewhere, http.MethodDelete, user).header.Get("Azure-AsyncOperation")).To(HavePrefix("https://elsewhere.invalid/"))
}

func TestARewrittenValueIsStored(t *testing.T) {
	a := withCluster(t, azuresim.Options{})
	a.AddFault(azuresim.Fault{Times: 1, Rewrite: map[string]any{"tags.example.com_team": "ODD", "properties.agentPoolProfiles.1.maxPods": 99}})
	a.Expect(a.apply(cluster, `{"location":"westeurope","tags":{"example.com_team":"odd"}}`).at("tags")).To(Equal(map[string]any{"example.com_team": "ODD"}))
	a.Expect(a.get(user).at("properties.maxPods")).To(BeEquivalentTo(99))
}

func TestTokenBucketsEmptyAndRefill(t *testing.T) {
	a := withCluster(t, azuresim.Options{Throttle: true})
	for _, c := range []struct {
		method, id, body string
		size             int
		code, retryAfter string
	}{
		{http.MethodGet, cluster, "", 60, "Throttled", "1"},
		{http.MethodPut, user, poolBody(``), 20, "Throttled", "60"},
		{http.MethodGet, group, "", 250, "SubscriptionRequestsThrottled", "1"},
	} {
		a.wait()
		for range c.size {
			a.Expect(a.call(c.method, c.id, c.body).status).NotTo(Equal(http.StatusTooManyRequests))
		}
		refused := a.call(c.method, c.id, c.body)
		a.Expect(refused.outcome()).To(Equal("429 " + c.code))
		a.Expect(refused.header.Get("Retry-After")).To(Equal(c.retryAfter))
		wait, err := time.ParseDuration(c.retryAfter + "s")
		a.Expect(err).NotTo(HaveOccurred())
		a.clock.SetTime(a.clock.Now().Add(wait))
		a.Expect(a.call(c.method, c.id, c.body).status).To(Equal(http.StatusOK))
	}
}
