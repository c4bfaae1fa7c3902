package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

var listedAt80 = setv1.RegistryImport{Port: 80, Protocol: corev1.ProtocolTCP}

func machine(address string) Instance { return Instance{Address: address, Port: 8080, Ready: true} }

func eksPod(address string) Instance {
	return Instance{
		Cluster: "eks", Created: time.Unix(0, 0), Address: address, Ready: true,
		Port: 8080, PortName: "http", Protocol: corev1.ProtocolTCP, ServicePort: 80,
	}
}

// withRegistry returns the importer with a registry that lists the Service.
func (in Importer) withRegistry(standing Standing, listed setv1.RegistryImport, instances ...Instance) Importer {
	offer := Offer{Peer: PeerID{Name: "aws", Registry: true}, Standing: standing}
	if standing == Current {
		offer.Exports, _ = RegistryExports("aws", listed, instances)
	}
	in.Offers = append(slices.Clone(in.Offers), offer)
	return in
}

func TestOneBadInstanceHoldsUpNoOther(t *testing.T) {
	badPort := eksPod("10.9.0.3")
	badPort.PortName = "Not a name"
	for want, bad := range map[string]Instance{
		"only IPv4": machine("db.example.test"), "loopback": machine("127.0.0.1"), "link-local": machine("169.254.0.1"), "not valid": badPort,
	} {
		g, instances := NewWithT(t), []Instance{bad, machine("10.9.0.1"), machine("10.9.0.1")}
		_, leftOut := RegistryExports("aws", listedAt80, instances)
		g.Expect(leftOut).To(ContainSubstring(want))
		g.Expect(endpointsOf(importer(Objects{}).withRegistry(Current, listedAt80, instances...).Want())).To(ConsistOf("aws 10.9.0.1 ready serving"))
	}
}

func TestTheOrderOfInstancesChangesNothing(t *testing.T) {
	g, instances := NewWithT(t), []Instance{eksPod("10.8.0.1"), eksPod("10.8.0.2")}
	for i := range maxSliceEndpoints + 1 {
		instances = append(instances, machine(fmt.Sprintf("10.9.%d.%d", i/250, 1+i%250)))
	}
	have := stored(importer(Objects{}).withRegistry(Current, listedAt80, instances...))
	g.Expect(have.Slices).To(And(HaveLen(3), HaveEach(HaveField("Endpoints", WithTransform(count, BeNumerically("<=", maxSliceEndpoints))))))
	slices.Reverse(instances)
	g.Expect(importer(have).withRegistry(Current, listedAt80, instances...).Want()).To(Equal(have))
}

func count(endpoints []discoveryv1.Endpoint) int { return len(endpoints) }

func TestAListedImportOutlastsItsInstancesAndItsRegistry(t *testing.T) {
	g, a, listed := NewWithT(t), source("a", 1), setv1.RegistryImport{}
	have := stored(importer(Objects{}, a).withRegistry(Current, listed, eksPod("10.8.0.1")))
	g.Expect(have.Import.Status.Clusters).To(ConsistOf(HaveField("Cluster", "a"), HaveField("Cluster", "eks")))
	g.Expect(importer(have, a).withRegistry(Unknown, listed).Want()).To(Equal(have))
	g.Expect(importer(have).withRegistry(Current, listed).Want()).To(And(HaveField("Service", have.Service), HaveField("Slices", BeEmpty())))
	g.Expect(importer(have).Want().Import).To(BeNil(), "it is no longer listed")
}

func TestRenamingARegistryThatIsDownRemovesNothing(t *testing.T) {
	have := stored(importer(Objects{}).withRegistry(Current, listedAt80, machine("10.9.0.1")))
	renamed := importer(have).withRegistry(Unknown, listedAt80)
	renamed.Offers[0].Peer.Name = "renamed"
	NewWithT(t).Expect(renamed.Want()).To(And(HaveField("Slices", have.Slices), HaveField("Service", have.Service)))
}

func TestARegistryConflictsOnlyInWhatItCarries(t *testing.T) {
	g, a, eks := NewWithT(t), source("a", 1), eksPod("10.8.0.1")
	a.Service.Spec.SessionAffinity, a.Service.Spec.Ports[0].AppProtocol = corev1.ServiceAffinityClientIP, new("http")
	conditions := func(in Importer) []string { return fixture.Conditions(in.ExportStatus(a, nil).Status.Conditions) }
	in := importer(Objects{}, a).withRegistry(Current, listedAt80, eks, machine("10.9.0.1"))
	g.Expect(conditions(in)).To(ContainElement("Conflict=False/NoConflicts"))
	g.Expect(in.Want().Import.Spec.SessionAffinity).To(Equal(corev1.ServiceAffinityClientIP))
	g.Expect(routes(in.Want())).To(ConsistOf("a http", "eks http", "aws http"))

	eks.Headless = true
	in = importer(Objects{}, a).withRegistry(Current, listedAt80, eks)
	g.Expect(conditions(in)).To(ContainElement("Conflict=True/TypeConflict"))
	g.Expect(in.Want().Import.Spec.Type).To(Equal(mcsv1.Headless), "its export is the older")
}

func TestAnOverlayLeavesOutAddressesThatItsPodsHave(t *testing.T) {
	g, in := NewWithT(t), importer(Objects{}, source("a", 1), source("b", 2)).withRegistry(Current, listedAt80, machine("10.0.0.2"), machine("10.9.0.1"))
	in.Cluster, in.PodRanges = "a", []netip.Prefix{netip.MustParsePrefix("10.0.0.0/16")}
	g.Expect(endpointsOf(in.Want())).To(ConsistOf("a 10.0.0.1 ready serving", "aws 10.9.0.1 ready serving"))
	g.Expect(in.Want().Import.Status.Conditions).To(ConsistOf(HaveField("Message", ContainSubstring("10.0.0.0/16"))))
}

func TestWhatARegistryIsGiven(t *testing.T) {
	a, b, none := source("a", 1), source("b", 2), Objects{}
	vm := machine("10.9.0.1")
	for name, c := range map[string]struct {
		in              Importer
		registry        string
		held            []string
		published, kept []string
	}{
		"members, and no import":                   {in: importer(none, a).withRegistry(Current, listedAt80, vm), registry: "vms", published: []string{"a"}},
		"no member with nothing ready":             {in: importer(none, a.having(draining), b), held: []string{"a"}, published: []string{"b"}},
		"an unknown member as it is":               {in: importer(none, b).with("a", Unknown), held: []string{"a"}, published: []string{"b"}, kept: []string{"a"}},
		"no lost member beside a live one":         {in: importer(none, b).with("a", Lost, a), held: []string{"a"}, published: []string{"b"}},
		"nor beside the registry's own":            {in: importer(none).with("a", Lost, a).withRegistry(Current, listedAt80, vm), registry: "aws", held: []string{"a"}},
		"a lost member that is alone there":        {in: importer(none).with("a", Lost, a).withRegistry(Current, listedAt80, vm), registry: "vms", held: []string{"a"}, kept: []string{"a"}},
		"a withdrawn member as a last resort":      {in: importer(none, b.having(unready)).with("a", Lost, a), held: []string{"b"}, published: []string{"a"}},
		"but not before the registry has answered": {in: importer(none).with("a", Lost, a).withRegistry(Unknown, listedAt80), registry: "aws"},
		"never a stopped member":                   {in: importer(none).with("a", Stopped, a), held: []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			g, p := NewWithT(t), Publish(c.registry, c.in.Offers, sets.New(c.held...))
			var published []string
			for _, instance := range p.Instances {
				published = append(published, instance.Cluster)
			}
			g.Expect(published).To(Equal(c.published))
			g.Expect(sets.List(p.Keep)).To(ConsistOf(c.kept))
		})
	}
}

func TestARefusalByARegistrySurvivesARestart(t *testing.T) {
	g, a := NewWithT(t), source("a", 1)
	step := func(verdicts ...Verdict) []string {
		a.Export = importer(Objects{}, a).ExportStatus(a, verdicts)
		return fixture.Conditions(a.Export.Status.Conditions)
	}
	const refused = "Registered=False/LimitExceeded"
	down := Verdict{Registry: "down", Pending: true}
	g.Expect(step(down)).To(HaveLen(3))
	g.Expect(step(down, Verdict{Registry: "aws", Reason: "LimitExceeded"})).To(ContainElement(refused))
	g.Expect(step(down, Verdict{Registry: "aws", Pending: true})).To(ContainElement(refused))
	g.Expect(step(down, Verdict{Registry: "aws"})).To(HaveLen(3))
}
