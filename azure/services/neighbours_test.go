package services_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

func TestANeighbourHoldsBackOnlyWhatItUses(t *testing.T) {
	const inUse = "the control plane space/other uses it too"
	other := namedCluster("other")
	cluster, subnet, network, group := other.ID(), other.SubnetID(""), other.VNetID(), other.GroupID()
	for _, c := range []struct {
		name     string
		id       azure.ID
		deleting bool
		holds    []azure.ID
		why      string
		waits    bool
	}{
		{name: "a group that it does not use", id: namedCluster("ours").GroupID()},
		{name: "its group", id: group, why: inUse},
		{name: "its subnet", id: subnet, why: inUse},
		{name: "a subnet that its cluster has yet to leave", id: subnet, deleting: true, holds: []azure.ID{cluster}, waits: true},
		{name: "a subnet that it is deleting too", id: subnet, deleting: true, holds: []azure.ID{subnet, network, group}},
		{name: "a network that still has its subnet", id: network, deleting: true, holds: []azure.ID{subnet}, waits: true},
		{name: "a group that still has its network", id: group, deleting: true, holds: []azure.ID{network}, waits: true},
		{name: "a group that it has left", id: group, deleting: true, holds: []azure.ID{cluster.Child("extensions", "stale")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			why, err := services.Neighbours{{Cluster: other, Deleting: c.deleting, Holds: c.holds}}.Needing(c.id)
			g.Expect(why).To(Equal(c.why))
			if c.waits {
				g.Expect(err).To(BeAssignableToTypeOf(&azure.WaitingError{}))
			} else {
				g.Expect(err).NotTo(HaveOccurred())
			}
		})
	}
}
