//go:build e2e

package hub

import (
	"encoding/pem"
	"net/http"
	"testing"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/gomega"
)

func TestConsulAtAnotherAddressGetsNothingUnlessItIsAllowed(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	other := consulNewProxy(t, r.consul)
	other.server.Start()
	r.useToken("secret")
	r.list("db")
	a.export("web", "10.1.0.1")

	t.Log("A redirect is not followed")
	r.proxy.fail(func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, other.server.URL+request.URL.RequestURI(), http.StatusTemporaryRedirect)
	})
	r.start()
	r.awaitRegistries("vms Degraded Rejected Consul answers 307")

	r.spec.Consul.Address = other.server.URL
	r.apply()
	r.awaitRegistries("vms Refused AddressNotAllowed")
	r.awaitEverywhere("web", inA)
	r.hub.remove(r.set())
	r.hub.awaitGone(r.set())
	r.Expect(other.seen()).To(BeEmpty())
}

func TestConsulOverTLSIsTrustedOnlyWithItsAuthority(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	secure := consulNewProxy(t, r.consul)
	secure.server.StartTLS()
	r.policy.Addresses, r.spec.Consul.Address = []string{secure.server.URL}, secure.server.URL
	r.useToken("secret")
	a.export("web", "10.1.0.1")
	r.start()
	r.Eventually(r.registryStates).Should(ConsistOf(And(HavePrefix("vms Unreachable"), ContainSubstring("certificate"))))
	r.Expect(secure.seen()).To(BeEmpty())

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.server.Certificate().Raw})
	r.useSecret(map[string]string{"token": "secret", "ca.crt": string(authority)})
	r.awaitEntries("web", consulA)
	r.awaitRegistries("vms Ready")
}

func TestConsulLosesNothingWhenItsAddressIsEdited(t *testing.T) {
	r, a, b := consulNewRig(t, consulOpen)
	r.resync = shortResync
	dead, renamed, forbidden := r.newProxy(), r.newProxy(), consulNewProxy(t, r.consul)
	dead.fail(consulDown)
	forbidden.server.Start()
	source := a.export("web", "10.1.0.1")
	r.register(r.machine("db", "10.9.0.1", api.HealthPassing))
	r.list("db")
	r.start()
	r.awaitEntries("web", consulA)
	r.awaitEverywhere("db", consulVM)
	r.awaitEverywhere("web", inA)
	b.awaitResyncs(2)
	r.settle()
	before := b.made(r)
	moveTo := func(proxy *consulProxy, states ...string) {
		t.Helper()
		r.spec.Consul.Address = proxy.server.URL
		r.apply()
		r.awaitRegistries(states...)
	}

	t.Log("A typing mistake removes nothing, whether the address is allowed or not")
	moveTo(forbidden, "vms Refused AddressNotAllowed", "vms Leaving Replaced")
	r.awaitScans(r.proxy)
	moveTo(dead, "vms Unreachable", "vms Leaving Replaced")
	r.awaitScans(r.proxy)

	t.Log("The same Consul under a new address gets no write")
	moveTo(renamed, "vms Ready")
	r.awaitScans(renamed)
	r.Expect(append(r.proxy.writes(), renamed.writes()...)).To(BeEmpty())
	r.Expect(b.made(r)).To(Equal(before))

	r.proxy.forget()
	consulSetReady(a, source, false)
	r.awaitEntries("web")
	r.Expect(r.proxy.writes()).To(BeEmpty())
}

func TestConsulInTroubleDelaysNoMemberAndShowsInTheStatus(t *testing.T) {
	for name, trouble := range map[string]struct {
		fault http.HandlerFunc
		state string
	}{
		"down":       {consulDown, "vms Unreachable ConnectionFailed"},
		"throttling": {consulThrottling, "vms Degraded Throttled"},
		// The state changes only once a call has timed out, which takes too long to wait for.
		"hanging": {consulHanging, "vms"},
	} {
		t.Run(name, func(t *testing.T) {
			r, a, b := consulNewRig(t, consulOpen)
			source := a.export("web", "10.1.0.1")
			r.register(r.machine("db", "10.9.0.1", api.HealthPassing))
			r.list("db")
			r.start()
			r.awaitEntries("web", consulA)
			r.awaitEverywhere("db", consulVM)

			r.proxy.fail(trouble.fault)
			source.Endpoints[0].Addresses[0] = "10.1.0.2"
			a.update(source)
			r.awaitEverywhere("web", "a 10.1.0.2 ready serving")
			r.awaitRegistries(trouble.state)
			r.awaitStates("a Ready", "b Ready")
			r.Expect(b.endpoints("db")(r)).To(ConsistOf(consulVM))
			r.Expect(r.entries(r, "web")).To(ConsistOf(consulA))
			consulAwaitRegistered(a, "web")

			t.Log("Both directions catch up afterwards")
			r.register(r.machine("db", "10.9.0.2", api.HealthPassing))
			r.proxy.mend()
			r.awaitEntries("web", "a 10.1.0.2:8080 passing")
			r.awaitEverywhere("db", consulVM, "vms 10.9.0.2 ready serving")
			r.awaitRegistries("vms Ready")
		})
	}
}

func TestConsulThatIsReplacedDoesNotGetItsSuccessorsToken(t *testing.T) {
	r, a, _ := consulNewRig(t, consulOpen)
	r.resync = shortResync
	next := r.newProxy()
	next.fail(consulDown)
	r.useToken("old-token")
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)

	r.spec.Consul.Address = next.server.URL
	r.apply()
	r.awaitRegistries("vms Unreachable", "vms Leaving Replaced")
	r.useToken("new-token")
	r.Eventually(next.seen).Should(ContainElement(HaveField("Token", "new-token")))
	r.awaitScans(r.proxy)
	r.Expect(r.proxy.seen()).To(HaveEach(HaveField("Token", "old-token")))
}
