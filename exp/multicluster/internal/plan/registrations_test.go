package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

func consulAt(name, address string) setv1.Registry {
	return setv1.Registry{Name: name, Consul: &setv1.ConsulRegistry{Address: address}}
}

func setWith(registries ...setv1.Registry) *setv1.ClusterSet {
	set := clusterSet("set", 1)
	set.Namespace, set.UID, set.Spec.Registries = "team", "uid", registries
	return set
}

var bothAllowed = RegistryPolicy{Addresses: []string{"https://old.test", "https://new.test"}}

// recordAll stores every registry of a set, as the hub does once they have answered.
func recordAll(set *setv1.ClusterSet) {
	for _, r := range AdmitRegistries(set, bothAllowed) {
		key, value := r.Record()
		set.Annotations[key] = value
	}
}

func TestTheOperatorDecidesWhereCredentialsGo(t *testing.T) {
	policy := RegistryPolicy{Addresses: []string{"https://Consul.test/", "http://10.0.0.1:8500"}, PodIdentityNamespaces: []string{"other"}}
	cloudMap := func(spec setv1.CloudMapRegistry) setv1.Registry { return setv1.Registry{Name: "x", CloudMap: &spec} }
	for name, c := range map[string]struct {
		registry setv1.Registry
		reason   string
	}{
		"an allowed address":         {consulAt("x", "https://consul.test:443"), ""},
		"another port":               {consulAt("x", "https://consul.test:8501"), "AddressNotAllowed"},
		"another scheme":             {consulAt("x", "http://consul.test:443"), "AddressNotAllowed"},
		"a longer name":              {consulAt("x", "https://consul.test.example.test"), "AddressNotAllowed"},
		"a user name":                {consulAt("x", "https://consul.test@example.test"), "InvalidAddress"},
		"a socket":                   {consulAt("x", "unix:///consul.sock"), "InvalidAddress"},
		"AWS's own":                  {cloudMap(setv1.CloudMapRegistry{Region: "us-gov-west-1"}), ""},
		"a region that names a host": {cloudMap(setv1.CloudMapRegistry{Region: "example.test/"}), "InvalidAddress"},
		"a host under AWS's domain":  {cloudMap(setv1.CloudMapRegistry{Region: "eu-west-1", Endpoint: "https://mine.amazonaws.com"}), "AddressNotAllowed"},
		"the pod's identity":         {cloudMap(setv1.CloudMapRegistry{Region: "eu-west-1", PodIdentity: true}), "PodIdentityNotAllowed"},
	} {
		t.Run(name, func(t *testing.T) {
			g, set := NewWithT(t), setWith(c.registry)
			g.Expect(AdmitRegistries(set, policy)).To(ConsistOf(HaveField("Reason", c.reason)))

			t.Log("An annotation, which the API server does not check, gets no further")
			recordAll(set)
			set.Spec.Registries = nil
			g.Expect(AdmitRegistries(set, policy)).To(ConsistOf(And(HaveField("Phase", Retired), HaveField("Reason", c.reason))))
		})
	}
}

func TestAPolicyThatCouldNeverMatchIsRefused(t *testing.T) {
	g := NewWithT(t)
	g.Expect(RegistryPolicy{Addresses: []string{"https://a.test", " http://b.test:8500/"}, PodIdentityNamespaces: []string{"*"}}.Check()).To(Succeed())
	g.Expect(RegistryPolicy{Addresses: []string{"https://a.test", "https://me:secret@b.test"}}.Check()).
		To(MatchError(And(ContainSubstring("address 2 of --allowed-registry-addresses"), Not(ContainSubstring("secret")))))
	g.Expect(RegistryPolicy{PodIdentityNamespaces: []string{"a b"}}.Check()).To(MatchError(ContainSubstring("--pod-identity-namespaces")))
}

func TestARegistryIsKnownByWhereItIs(t *testing.T) {
	g, set := NewWithT(t), setWith(consulAt("vms", "https://old.test"))
	recordAll(set)
	first := AdmitRegistries(set, bothAllowed)[0]
	same := And(HaveField("Writer", first.Writer), HaveField("Recorded", true))

	t.Log("A move, a new name and new credentials change nothing")
	set.UID, set.Spec.Registries[0].Name, set.Spec.Registries[0].SecretName = "moved", "renamed", "token"
	g.Expect(AdmitRegistries(set, bothAllowed)).To(ConsistOf(And(same, HaveField("Phase", InUse))))

	t.Log("The old address stays in use until the new one has answered")
	set.Spec.Registries = []setv1.Registry{consulAt("machines", "https://new.test")}
	g.Expect(AdmitRegistries(set, bothAllowed)).To(HaveExactElements(HaveField("Recorded", false), And(same, HaveField("Phase", Replaced))))
	recordAll(set)
	g.Expect(AdmitRegistries(set, bothAllowed)).To(HaveExactElements(HaveField("Recorded", true), And(same, HaveField("Phase", Retired))))

	t.Log("A deleted set cleans what it has recorded, and contacts nothing else")
	set.DeletionTimestamp, set.Spec.Registries = new(metav1.Now()), append(set.Spec.Registries, consulAt("unused", "https://third.test"))
	g.Expect(AdmitRegistries(set, bothAllowed)).To(And(HaveLen(2), HaveEach(HaveField("Phase", Retired))))
}

func TestARegistryThatIsListedTwiceIsUsedOnce(t *testing.T) {
	registrations := AdmitRegistries(setWith(consulAt("a", "https://old.test"), consulAt("b", "https://OLD.test:443/")), bothAllowed)
	NewWithT(t).Expect(registrations).To(HaveExactElements(HaveField("Reason", ""), HaveField("Reason", "Duplicate")))
}

func TestAnUnreadableRecordIsNotForgotten(t *testing.T) {
	set := setWith()
	set.Annotations[setv1.RegistryAnnotationPrefix+"abc"] = `{"name": "x", "zookeeper": {}}`
	NewWithT(t).Expect(AdmitRegistries(set, bothAllowed)).To(ConsistOf(And(HaveField("Writer", "abc"), HaveField("Reason", "InvalidAnnotation"))))
}
