//go:build e2e

package hub

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/hashicorp/consul/api"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// exportRights and importRights are what the status message asks for, where web is exported and db imported.
func (r *consulRig) exportRights() string {
	return fmt.Sprintf("node_prefix \"capaks-\" { policy = \"write\" }\nservice %q { policy = \"write\" }\n", r.named("web"))
}

func (r *consulRig) importRights() (service, nodes string) {
	return fmt.Sprintf("service %q { policy = \"read\" }\n", r.named("db")), fmt.Sprintf("node_prefix \"vm-%s-\" { policy = \"read\" }\n", r.name)
}

func (r *consulRig) leastRights() string {
	service, nodes := r.importRights()
	return r.exportRights() + service + nodes
}

// newToken returns a token with a policy of its own.
func (r *consulRig) newToken(rules string) *api.ACLToken {
	r.t.Helper()
	policy, _, err := r.consul.api.ACL().PolicyCreate(&api.ACLPolicy{Name: rand.Text(), Rules: rules}, nil)
	r.Expect(err).NotTo(HaveOccurred())
	token, _, err := r.consul.api.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLLink{{ID: policy.ID}}}, nil)
	r.Expect(err).NotTo(HaveOccurred())
	return token
}

func (r *consulRig) setRights(token *api.ACLToken, rules string) {
	r.t.Helper()
	link := token.Policies[0]
	r.Expect(r.consul.api.ACL().PolicyUpdate(&api.ACLPolicy{ID: link.ID, Name: link.Name, Rules: rules}, nil)).Error().NotTo(HaveOccurred())
}

// useSecret creates or replaces the registry's Secret.
func (r *consulRig) useSecret(data map[string]string) {
	r.t.Helper()
	r.Expect(client.IgnoreAlreadyExists(r.hub.client.Create(background, r.credentials("consul", data)))).To(Succeed())
	r.hub.update(r.credentials("consul", data))
	r.spec.SecretName = "consul"
	r.apply()
}

func (r *consulRig) useToken(token string) {
	r.t.Helper()
	r.useSecret(map[string]string{"token": token})
}

// consulSharing returns a set at rest that exports web and imports db, with a token that may do no more.
func consulSharing(t *testing.T) (r *consulRig, a *cluster, token *api.ACLToken) {
	r, a, _ = consulNewRig(t, consulGuarded)
	r.resync = shortResync
	// A loss of rights need not end a blocking read.
	r.proxy.hurry()
	token = r.newToken(r.leastRights())
	r.useToken(token.SecretID)
	r.register(r.machine("db", "10.9.0.1", api.HealthPassing))
	r.list("db")
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEntries("web", consulA)
	r.awaitEverywhere("db", consulVM)
	r.awaitEverywhere("web", inA)
	a.awaitResyncs(2)
	r.settle()
	return r, a, token
}

func TestConsulAnswersThatLackRightsRemoveNothing(t *testing.T) {
	for name, deny := range map[string]func(*consulRig, *api.ACLToken){
		"the token loses all rights": func(r *consulRig, token *api.ACLToken) { r.setRights(token, "") },
		"the token loses the imported service": func(r *consulRig, token *api.ACLToken) {
			_, nodes := r.importRights()
			r.setRights(token, r.exportRights()+nodes)
		},
		"the token loses the imported nodes": func(r *consulRig, token *api.ACLToken) {
			service, _ := r.importRights()
			r.setRights(token, r.exportRights()+service)
		},
		"the token is deleted": func(r *consulRig, token *api.ACLToken) {
			r.Expect(r.consul.api.ACL().TokenDelete(token.AccessorID, nil)).Error().NotTo(HaveOccurred())
		},
		"there is no token": func(r *consulRig, _ *api.ACLToken) {
			r.spec.SecretName = ""
			r.apply()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, a, token := consulSharing(t)
			before := a.made(r)
			deny(r, token)
			r.awaitRegistries("vms Degraded AccessDenied")
			r.Expect(r.registryStates(r)).NotTo(ContainElement(ContainSubstring(token.SecretID)))
			// The start of a second read shows that the answer to a first has been acted on.
			r.Eventually(r.proxy.reads).WithArguments(r.named("db")).Should(BeNumerically(">=", r.proxy.reads(r.named("db"))+2))
			a.awaitResyncs(2)

			r.useToken(r.newToken(r.leastRights()).SecretID)
			r.awaitRegistries("vms Ready")
			r.awaitScans(r.proxy)
			r.Expect(a.made(r)).To(Equal(before))
			r.Expect(r.proxy.writes()).To(BeEmpty())
		})
	}
}

func TestConsulServiceThatTheTokenLosesFreezesNoOther(t *testing.T) {
	r, a, token := consulSharing(t)
	r.setRights(token, r.leastRights()+fmt.Sprintf("service %q { policy = \"write\" }\n", r.named("other")))
	a.export("other", "10.1.0.1")
	r.awaitEntries("other", consulA)
	r.stop()

	r.setRights(token, r.leastRights())
	a.remove(r.serviceExport("web"))
	r.start()
	r.awaitEntries("web")
	r.awaitRegistries("vms Degraded AccessDenied")
	r.Expect(r.entries(r, "other")).To(ConsistOf(consulA))
}

func TestConsulTokenCanBeRotatedAndSavedByAnyEditor(t *testing.T) {
	r, a, _ := consulSharing(t)
	before := a.made(r)
	for _, format := range []string{"%s\n", "\ufeff%s\r\n"} {
		token := r.newToken(r.leastRights()).SecretID
		r.useToken(fmt.Sprintf(format, token))
		r.Eventually(r.proxy.seen).Should(ContainElement(HaveField("Token", token)))
		r.awaitScans(r.proxy)
		r.awaitRegistries("vms Ready")
	}

	t.Log("What cannot be a token is named, and not sent")
	r.useToken("SecretID: pasted")
	r.awaitRegistries("vms Refused CredentialsUnusable")
	r.useSecret(map[string]string{"Token": "misspelt"})
	r.Eventually(r.registryStates).Should(ConsistOf(ContainSubstring("needs at least one of the keys token")))
	r.Expect(r.proxy.seen()).To(HaveEach(HaveField("Token", HaveLen(len(consulRootToken)))))
	r.Expect(r.proxy.writes()).To(BeEmpty())
	a.awaitResyncs(2)
	r.Expect(a.made(r)).To(Equal(before))
}

func TestConsulRefusalOfOneServiceShowsOnItsExport(t *testing.T) {
	r, a, token := consulSharing(t)
	a.export("other", "10.1.0.1")
	a.awaitExport("other", "Ready=True/Exported", "Registered=False/AccessDenied")
	r.awaitRegistries("vms Degraded AccessDenied")
	consulAwaitRegistered(a, "web")

	r.setRights(token, r.leastRights()+fmt.Sprintf(`service %q { policy = "write" }`, r.named("other")))
	r.awaitEntries("other", consulA)
	consulAwaitRegistered(a, "other")
	r.awaitRegistries("vms Ready")
}

// It is not parallel, because it sets the environment.
func TestConsulNeverGetsCredentialsFromTheEnvironment(t *testing.T) {
	r := consulAttach(newEmptyRig(t), consulGuarded)
	t.Setenv(api.HTTPTokenEnvName, consulRootToken)
	r.list("db")
	r.start()
	r.awaitRegistries("vms Degraded AccessDenied Consul has ACLs on")
	r.Eventually(r.proxy.seen).Should(ContainElement(HaveField("Path", "/v1/health/service/"+r.named("db"))))
	r.Expect(r.proxy.seen()).To(HaveEach(HaveField("Token", "")))
}
