package plan

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

// source returns an export of web with one ready endpoint, made at this second.
func source(cluster string, second int64, ports ...corev1.ServicePort) Source {
	service := fixture.Service("shop", "web")
	if len(ports) > 0 {
		service.Spec.Ports = ports
	}
	export := fixture.Export(service)
	export.CreationTimestamp = metav1.NewTime(time.Unix(second, 0))
	return Source{Cluster: cluster, Export: export, Service: service, Slices: []*discoveryv1.EndpointSlice{fixture.Slice(service, "10.0.0.1")}}
}

func port(name string, number int32) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Protocol: corev1.ProtocolTCP, Port: number}
}

func importer(have Objects, sources ...Source) Importer {
	in := Importer{Set: "set", Key: types.NamespacedName{Namespace: "shop", Name: "web"}, Have: have}
	for _, s := range sources {
		in.Offers = append(in.Offers, Offer{Peer: PeerID{Name: s.Cluster}, Exports: s.Exports()})
	}
	return in
}

// with returns the importer with a member that is not current, and what was last seen of it.
func (in Importer) with(member string, standing Standing, lastSeen ...Source) Importer {
	offer := Offer{Peer: PeerID{Name: member}, Standing: standing}
	for _, s := range lastSeen {
		offer.Exports = s.Exports()
	}
	in.Offers = append(slices.Clone(in.Offers), offer)
	return in
}

func statusOf(s Source, others ...Source) *mcsv1.ServiceExport {
	return importer(Objects{}, append(others, s)...).ExportStatus(s, nil)
}

// stored returns what a member holds once it has what it should.
func stored(in Importer) Objects {
	objects := in.Want()
	objects.Service.UID, objects.Service.Spec.ClusterIP = "uid", "10.96.0.9"
	return objects
}

func sliceFrom(objects Objects, cluster string) *discoveryv1.EndpointSlice {
	for _, slice := range objects.Slices {
		if slice.Labels[mcsv1.LabelSourceCluster] == cluster {
			return slice
		}
	}
	return nil
}

func conditionsOf(s Source, others ...Source) []string {
	return fixture.Conditions(statusOf(s, others...).Status.Conditions)
}

func TestExportConditions(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*Source)
		want     string
		imported bool
	}{
		"a plain Service":        {func(*Source) {}, "Ready=True/Exported", true},
		"a load balancer":        {func(s *Source) { s.Service.Spec.Type = corev1.ServiceTypeLoadBalancer }, "Ready=True/Exported", true},
		"unset readiness":        {func(s *Source) { s.Slices[0].Endpoints[0].Conditions.Ready = nil }, "Ready=True/Exported", true},
		"no slice":               {func(s *Source) { s.Slices = nil }, "Ready=False/ServiceWithoutEndpoints", true},
		"nothing ready":          {func(s *Source) { *s.Slices[0].Endpoints[0].Conditions.Ready = false }, "Ready=False/ServiceWithoutEndpoints", true},
		"another's import":       {func(s *Source) { s.Slices[0].Labels[mcsv1.LabelSourceCluster] = "far" }, "Ready=False/ServiceWithoutEndpoints", true},
		"an invalid label":       {func(s *Source) { s.Export.Spec.ExportedLabels = map[string]string{"a b": ""} }, "Ready=False/Failed", true},
		"a misspelt preference":  {func(s *Source) { s.Export.Annotations = map[string]string{setv1.TrafficAnnotation: "local"} }, "Ready=False/Failed", true},
		"no Service":             {func(s *Source) { s.Service = nil }, "Valid=False/NoService", false},
		"an external name":       {func(s *Source) { s.Service.Spec.Type = corev1.ServiceTypeExternalName }, "Valid=False/InvalidServiceType", false},
		"a derived Service":      {func(s *Source) { s.Service = importer(Objects{}, *s).Want().Service }, "Valid=False/ImportedService", false},
		"a Service of IPv6 only": {func(s *Source) { s.Service.Spec.IPFamilies[0] = corev1.IPv6Protocol }, "Valid=False/IPFamilyNotSupported", false},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), source("a", 1)
			c.change(&s)
			g.Expect(conditionsOf(s)).To(ContainElement(c.want))
			g.Expect(importer(Objects{}, s).Want().Import != nil).To(Equal(c.imported))

			s.Export = statusOf(s)
			g.Expect(statusOf(s)).To(Equal(s.Export))
			g.Expect(WithoutStatus(s.Export).Status.Conditions).To(BeEmpty())
		})
	}
}

func TestUnusableMetadataIsLeftOutAndNamed(t *testing.T) {
	g := NewWithT(t)
	for want, annotations := range map[string]map[string]string{
		"spec.exportedAnnotations: Invalid value: \"a b\"": {"a b": "", "c d": "", "fine": ""},
		"may hold 65536 bytes":                             {"fine": strings.Repeat("x", maxExportedBytes)},
	} {
		s := source("a", 1)
		s.Export.Spec.ExportedAnnotations = annotations
		g.Expect(statusOf(s).Status.Conditions).To(ContainElement(HaveField("Message", ContainSubstring(want))))
		g.Expect(importer(Objects{}, s).Want().Import.Annotations).NotTo(HaveKey("fine"))
	}
}

func TestEveryExportHearsOfAConflictAndTheOldestWins(t *testing.T) {
	for reason, change := range map[string]func(Source){
		"PortConflict":            func(s Source) { s.Service.Spec.Ports[0].Port++ },
		"TypeConflict":            func(s Source) { s.Service.Spec.ClusterIP = corev1.ClusterIPNone },
		"SessionAffinityConflict": func(s Source) { s.Service.Spec.SessionAffinity = corev1.ServiceAffinityClientIP },
		"SessionAffinityConfigConflict": func(s Source) {
			s.Service.Spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{ClientIP: &corev1.ClientIPConfig{}}
		},
		"LabelsConflict":                func(s Source) { s.Export.Spec.ExportedLabels = map[string]string{"a": "b"} },
		"AnnotationsConflict":           func(s Source) { s.Export.Spec.ExportedAnnotations = map[string]string{"a": "b"} },
		"InternalTrafficPolicyConflict": func(s Source) { s.Service.Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal) },
		"TrafficDistributionConflict":   func(s Source) { s.Service.Spec.TrafficDistribution = new("PreferClose") },
	} {
		t.Run(reason, func(t *testing.T) {
			g, older, younger := NewWithT(t), source("z", 1), source("a", 2)
			change(younger)
			g.Expect(conditionsOf(older, younger)).To(ContainElement("Conflict=True/" + reason))
			g.Expect(conditionsOf(younger, older)).To(ContainElement("Conflict=True/" + reason))
			both, alone := importer(Objects{}, younger, older).Want().Import, importer(Objects{}, older).Want().Import
			g.Expect(both.Spec).To(Equal(alone.Spec))
			g.Expect(both.ObjectMeta).To(Equal(alone.ObjectMeta))
		})
	}
}

func TestOrderOfPortsIsNoConflictAndNamesBreakTies(t *testing.T) {
	g := NewWithT(t)
	g.Expect(conditionsOf(source("a", 1, port("x", 1), port("y", 2)), source("b", 2, port("y", 2), port("x", 1)))).To(ContainElement("Conflict=False/NoConflicts"))
	g.Expect(importer(Objects{}, source("b", 1, port("x", 2)), source("a", 1, port("x", 1))).Want().Import.Spec.Ports).To(ConsistOf(HaveField("Port", int32(1))))
}

func TestAPortReachesOnlyClustersThatExposeIt(t *testing.T) {
	g := NewWithT(t)
	want := importer(Objects{},
		source("a", 1, port("", 80)),
		source("b", 2, port("web", 80), port("unnamed", 90)),
		source("c", 3, port("unnamed", 91)),
	).Want()
	named := func(name string, number int32) OmegaMatcher {
		return And(HaveField("Name", Or(Equal(name), HaveValue(Equal(name)))), HaveField("Port", HaveValue(Equal(number))))
	}
	g.Expect(want.Import.Spec.Ports).To(HaveExactElements(named("", 80), named("unnamed", 90)))
	g.Expect(want.Service.Spec.Ports).To(HaveExactElements(named("unnamed0", 80), named("unnamed", 90)))
	g.Expect(sliceFrom(want, "a").Ports).To(HaveExactElements(named("unnamed0", 8080)))
	g.Expect(sliceFrom(want, "b").Ports).To(HaveExactElements(named("unnamed0", 8080), named("unnamed", 8090)))
	g.Expect(sliceFrom(want, "c")).To(BeNil())
}

func TestWhatAnImportedEndpointKeeps(t *testing.T) {
	g, s := NewWithT(t), source("a", 1)
	s.Service.Spec.ClusterIP, s.Service.Spec.TrafficDistribution = corev1.ClusterIPNone, new("PreferClose")
	s.Service.Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
	endpoint, zones := &s.Slices[0].Endpoints[0], []discoveryv1.ForZone{{Name: "one"}}
	endpoint.Conditions, endpoint.Zone = discoveryv1.EndpointConditions{Terminating: new(true)}, new("one")
	endpoint.Hints = &discoveryv1.EndpointHints{ForZones: zones, ForNodes: []discoveryv1.ForNode{{Name: "node"}}}

	want := importer(Objects{}, s).Want()
	g.Expect(sliceFrom(want, "a").Endpoints).To(Equal([]discoveryv1.Endpoint{{
		Addresses: []string{"10.0.0.1"}, Hostname: new("web-0"), Zone: new("one"), Hints: &discoveryv1.EndpointHints{ForZones: zones},
		Conditions: discoveryv1.EndpointConditions{Ready: new(true), Terminating: new(true)},
	}}))
	g.Expect(sliceFrom(want, "a").Labels).To(And(HaveKey(corev1.IsHeadlessService), HaveKeyWithValue(discoveryv1.LabelServiceName, "web-clusterset")))
	g.Expect(*want.Import.Spec.InternalTrafficPolicy).To(Equal(corev1.ServiceInternalTrafficPolicyLocal))
	g.Expect(*want.Service.Spec.InternalTrafficPolicy).To(Equal(corev1.ServiceInternalTrafficPolicyCluster))
	g.Expect(endpoint.Conditions.Ready).To(BeNil(), "the source is a cache's")
}

func TestADualStackServiceSharesItsIPv4Half(t *testing.T) {
	g, s := NewWithT(t), source("a", 1)
	s.Service.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol, corev1.IPv4Protocol}
	six := fixture.Slice(s.Service, "fd00::1")
	six.Name, six.AddressType = "six", discoveryv1.AddressTypeIPv6
	s.Slices = append(s.Slices, six)
	want := importer(Objects{}, s).Want()
	g.Expect(want.Import.Spec.IPFamilies).To(ConsistOf(corev1.IPv4Protocol))
	g.Expect(want.Slices).To(ConsistOf(HaveField("AddressType", discoveryv1.AddressTypeIPv4)))
}

func TestExportedMetadataGoesAndOthersStays(t *testing.T) {
	g, s := NewWithT(t), source("a", 1)
	s.Export.Spec = mcsv1.ServiceExportSpec{ExportedLabels: map[string]string{"old": ""}, ExportedAnnotations: map[string]string{"old": ""}}
	have := stored(importer(Objects{}, s))
	have.Import.Labels["policy"], have.Import.Annotations["policy"] = "", ""
	g.Expect(importer(have, s).Want()).To(Equal(have))

	s.Export.Spec = mcsv1.ServiceExportSpec{ExportedLabels: map[string]string{"new": "", mcsv1.LabelServiceName: "other"}}
	want := importer(have, s).Want().Import
	g.Expect(want.Labels).To(And(HaveKey("new"), HaveKey("policy"), Not(HaveKey("old")), HaveKeyWithValue(mcsv1.LabelServiceName, "web")))
	g.Expect(want.Annotations).To(And(HaveKey("policy"), Not(HaveKey("old"))))
}

func TestADerivedServiceWithASelectorIsReplacedAtItsAddress(t *testing.T) {
	g, s := NewWithT(t), source("a", 1)
	have := stored(importer(Objects{}, s))
	SetIPs(have.Import, have.Service)
	have.Service.Spec.Selector = map[string]string{"app": "other"}
	g.Expect(importer(have, s).Want().Service).To(And(
		HaveField("UID", BeEmpty()), HaveField("Spec.Selector", BeEmpty()), HaveField("Spec.ClusterIP", have.Service.Spec.ClusterIP)))
}

func TestAnUnknownExporterKeepsItsSay(t *testing.T) {
	g, a, b := NewWithT(t), source("a", 1), source("b", 2, port("http", 81), port("admin", 90))
	a.Export.Spec.ExportedLabels = map[string]string{"team": "blue"}
	have := stored(importer(Objects{}, a, b))
	g.Expect(importer(have, b).with("a", Unknown).with("bystander", Unknown).Want()).To(Equal(have))

	t.Log("Withdrawal takes only its slices")
	g.Expect(importer(have, b).with("a", Stopped).Want()).To(And(HaveField("Import", have.Import), HaveField("Slices", ConsistOf(sliceFrom(have, "b")))))

	t.Log("Its slices and their Service stay even if the import is lost")
	withoutImport := Objects{Service: have.Service, Slices: have.Slices}
	g.Expect(importer(withoutImport).with("a", Unknown).Want()).To(And(HaveField("Service", have.Service), HaveField("Slices", ConsistOf(sliceFrom(have, "a")))))

	t.Log("A member that never exported the Service holds nothing up")
	g.Expect(importer(have).with("bystander", Unknown).Want()).To(And(HaveField("Import", BeNil()), HaveField("Service", BeNil()), HaveField("Slices", BeEmpty())))
}

func TestDerivedNamesAreValidAndDistinct(t *testing.T) {
	g, names := NewWithT(t), map[string]bool{}
	for length := 50; length <= 63; length++ {
		names[DerivedName(strings.Repeat("x", length))] = true
	}
	g.Expect(names).To(HaveLen(14))
	for _, name := range slices.Collect(maps.Keys(names)) {
		g.Expect(validation.IsDNS1035Label(name)).To(BeEmpty())
	}
}
