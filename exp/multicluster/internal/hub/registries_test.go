package hub

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

// setRegistries replaces the registries in the set's spec.
func (r *rig) setRegistries(registries ...setv1.Registry) {
	r.t.Helper()
	set := get(r, r.hub, r.set())
	before := set.DeepCopy()
	set.Spec.Registries = registries
	r.Expect(r.hub.client.Patch(background, set, client.MergeFrom(before))).To(Succeed())
}

// credentials returns a Secret of the set's namespace.
func (r *rig) credentials(name string, data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: r.meta(name), StringData: data}
}

// registryStates describes each registry in the set's status, as in "vms Degraded AccessDenied Consul answers ...".
func (r *rig) registryStates(g Gomega) (lines []string) {
	for _, s := range get(g, r.hub, r.set()).Status.Registries {
		lines = append(lines, strings.Join([]string{s.Name, string(s.State), s.Reason, s.Message}, " "))
	}
	return lines
}

// awaitRegistries takes the start of each registry's description.
func (r *rig) awaitRegistries(states ...string) {
	r.t.Helper()
	var want []OmegaMatcher
	for _, state := range states {
		want = append(want, HavePrefix(state))
	}
	r.Eventually(r.registryStates).Should(HaveExactElements(want))
}

func TestMistakesInARegistryAreNamed(t *testing.T) {
	r, _, _, _ := newRig(t)
	const consul, cloudMap = "consul: {address: 'https://consul.test'}", "secretName: aws, cloudMap: {region: eu-west-1}"
	for registry, want := range map[string]string{
		"secretName: aws":                                                  "set either consul or cloudMap",
		consul + ", " + cloudMap:                                           "set either consul or cloudMap",
		"consul: {address: 'consul.test:8500'}":                            "such as https://consul.example.com:8501",
		"consul: {address: 'https://consul.test/ui'}":                      "such as https://consul.example.com:8501",
		"consul: {address: 'https://me:secret@consul.test'}":               "such as https://consul.example.com:8501",
		"cloudMap: {region: eu-west-1}":                                    "either secretName or cloudMap.podIdentity",
		"secretName: aws, cloudMap: {region: example.test/}":               "must be an AWS region",
		consul + ", imports: [{namespace: a, name: b}]":                    "needs a port",
		consul + ", imports: [{namespace: a, name: b, port: 1, from: ..}]": "imports[0].from",
		cloudMap + ", imports: [{namespace: a, name: b, from: c}]":         "<namespace>/<service>",
		consul + ", importOnly: true":                                      "needs a list of imports",
	} {
		set := get(r, r.hub, r.set())
		r.Expect(yaml.UnmarshalStrict([]byte("[{name: x, "+registry+"}]"), &set.Spec.Registries)).To(Succeed())
		r.Expect(r.hub.client.Update(background, set)).To(MatchError(ContainSubstring(want)), registry)
	}
}

func TestARegistryThatIsNotAllowedHoldsNothingUp(t *testing.T) {
	r, a, b, _ := newRig(t)
	r.setRegistries(
		setv1.Registry{Name: "vms", Consul: &setv1.ConsulRegistry{Address: b.gate.server.URL + "/"}},
		setv1.Registry{Name: "aws", CloudMap: &setv1.CloudMapRegistry{Region: "eu-west-1", PodIdentity: true, Endpoint: b.gate.server.URL}},
	)
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitEverywhere("web", inA)
	r.awaitRegistries("vms Refused AddressNotAllowed", "aws Refused PodIdentityNotAllowed")
	r.Eventually(func(g Gomega) []string { return fixture.Conditions(get(g, r.hub, r.set()).Status.Conditions) }).
		Should(ConsistOf("Ready=False/RegistriesNotReady"))
	r.Expect(b.gate.take()).To(HaveEach(ContainSubstring(" /api")), "only Kubernetes' API was called")

	r.hub.remove(r.set())
	r.hub.awaitGone(r.set())
}
