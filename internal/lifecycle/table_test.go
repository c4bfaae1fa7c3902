package lifecycle

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func namesOf(resources []Resource) []string {
	var names []string
	for _, resource := range resources {
		names = append(names, resource.Name)
	}
	return names
}

func TestTheTableIsInTheOrderOfItsStagesAndEachRowIsComplete(t *testing.T) {
	g := NewWithT(t)
	staged := slices.Concat(Resources(BeforeCluster), []Resource{Cluster()}, Resources(AfterCluster))

	g.Expect(namesOf(staged)).To(Equal(namesOf(table)))
	g.Expect(table).To(HaveEach(And(HaveField("Name", Not(BeEmpty())), HaveField("Reconcile", Not(BeNil())))))
}

func TestWhatHoldsAResourceIsDeletedAfterIt(t *testing.T) {
	g := NewWithT(t)
	order := namesOf(ToDelete(BeforeCluster))
	for _, pair := range [][2]string{{"node subnet", "virtual network"}, {"virtual network", "resource groups"}} {
		g.Expect(order).To(ContainElements(pair[:]))
		g.Expect(slices.Index(order, pair[0])).To(BeNumerically("<", slices.Index(order, pair[1])), "%v", order)
	}
}
