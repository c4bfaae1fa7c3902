package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

var (
	unready  = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false)}
	draining = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
)

// having returns a copy of the source whose only endpoint has these conditions.
func (s Source) having(conditions discoveryv1.EndpointConditions) Source {
	s.Slices = []*discoveryv1.EndpointSlice{s.Slices[0].DeepCopy()}
	s.Slices[0].Endpoints[0].Conditions = conditions
	return s
}

// routes lists which cluster gets the calls to which port, as in "a http".
func routes(objects Objects) []string {
	var lines []string
	for _, slice := range objects.Slices {
		for _, port := range slice.Ports {
			lines = append(lines, slice.Labels[mcsv1.LabelSourceCluster]+" "+*port.Name)
		}
	}
	return lines
}

func endpointsOf(objects Objects) []string {
	var lines []string
	for _, slice := range objects.Slices {
		lines = append(lines, fixture.Endpoints(*slice)...)
	}
	return lines
}

func TestDrainingPodsAreImportedButDoNotMakeAnExportReady(t *testing.T) {
	g, a := NewWithT(t), source("a", 1).having(draining)
	g.Expect(endpointsOf(importer(Objects{}, a).Want())).To(ConsistOf("a 10.0.0.1 serving terminating"))
	g.Expect(conditionsOf(a)).To(ContainElement("Ready=False/ServiceWithoutEndpoints"))
	gone := discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(true)}
	g.Expect(importer(Objects{}, a.having(gone)).Want().Slices).To(BeEmpty())
}

func TestALostMemberKeepsWhatNobodyElseCanServe(t *testing.T) {
	g, a, b := NewWithT(t), source("a", 1, port("http", 80), port("admin", 90)), source("b", 2)
	have := stored(importer(Objects{}, a, b))
	g.Expect(routes(importer(have, b.having(unready)).with("a", Lost).Want())).To(ConsistOf("a http", "a admin"))
	g.Expect(routes(importer(have, b).with("a", Lost).Want())).To(ConsistOf("b http", "a admin"))
	g.Expect(routes(importer(have, b.having(draining)).with("a", Lost).Want())).To(ConsistOf("b http", "a admin"))
	g.Expect(routes(importer(have).with("a", Lost).with("b", Unknown).Want())).To(ConsistOf("b http", "a admin"))
	g.Expect(routes(importer(have, b.having(unready)).with("a", Stopped, a).Want())).To(BeEmpty())
	g.Expect(routes(have)).To(HaveLen(3), "the present slices are a cache's")
}

func TestAWithdrawnMemberIsTheLastResort(t *testing.T) {
	g, a, b := NewWithT(t), source("a", 1), source("b", 2)
	have := importer(stored(importer(Objects{}, a, b)), b).with("a", Lost, a).Want()
	g.Expect(routes(have)).To(ConsistOf("b http"))
	g.Expect(routes(importer(have).with("a", Lost, a).with("b", Lost, b).Want())).To(ConsistOf("b http"))
	g.Expect(routes(importer(have, b.having(unready)).with("a", Lost, a).Want())).To(ConsistOf("a http"))
}

func TestAWithdrawnPortStaysWithdrawn(t *testing.T) {
	g, a, b := NewWithT(t), source("a", 1, port("http", 80), port("admin", 90)), source("b", 2)
	have := importer(stored(importer(Objects{}, a, b)), b).with("a", Lost, a).Want()
	g.Expect(routes(importer(have).with("a", Lost, a).with("b", Lost, b).Want())).To(ConsistOf("b http", "a admin"))
	g.Expect(routes(importer(have, b.having(unready)).with("a", Lost, a).Want())).To(ConsistOf("a http", "a admin"))
}

func TestDrainingPodsCannotServeAHeadlessName(t *testing.T) {
	g, a, b := NewWithT(t), source("a", 1), source("b", 2)
	a.Service.Spec.ClusterIP = corev1.ClusterIPNone
	have := importer(Objects{}, a, b).Want()
	g.Expect(endpointsOf(importer(have, b).with("a", Lost).Want())).To(ConsistOf("b 10.0.0.1 ready serving"))
	g.Expect(endpointsOf(importer(have, b.having(draining)).with("a", Lost).Want())).To(ContainElement("a 10.0.0.1 ready serving"))
}

func TestLocalPreference(t *testing.T) {
	g, a, b := NewWithT(t), source("a", 1), source("b", 2, port("http", 80), port("admin", 90))
	a.Export.Annotations = map[string]string{setv1.TrafficAnnotation: setv1.PreferLocal}
	in := func(cluster string, in Importer) Objects {
		in.Cluster = cluster
		return in.Want()
	}
	have := in("a", importer(Objects{}, a, b))
	g.Expect(routes(have)).To(ConsistOf("a http", "b admin"))
	g.Expect(routes(in("b", importer(Objects{}, a, b)))).To(ConsistOf("a http", "b http", "b admin"))
	g.Expect(routes(in("a", importer(have, a.having(unready), b)))).To(ConsistOf("b http", "b admin"))
	g.Expect(routes(in("a", importer(have, a.having(unready)).with("b", Lost, b)))).To(ConsistOf("b http", "b admin"))

	a.Service.Spec.ClusterIP = corev1.ClusterIPNone
	g.Expect(routes(in("a", importer(Objects{}, a, b)))).To(ConsistOf("a http", "b http", "b admin"))
}
