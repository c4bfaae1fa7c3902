package azure_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
)

func TestAnIDKnowsItsTypeAndItsParent(t *testing.T) {
	const (
		inGroup = "/subscriptions/s/resourceGroups/g"
		cluster = inGroup + "/providers/Microsoft.ContainerService/managedClusters/c"
		addOns  = cluster + "/providers/Microsoft.KubernetesConfiguration"
	)
	for _, c := range []struct{ id, short, fullType, parent string }{
		{inGroup, "resourceGroups/g", "/resourcegroups", "/subscriptions/s"},
		{cluster, "managedClusters/c", "microsoft.containerservice/managedclusters", inGroup + "/providers/Microsoft.ContainerService"},
		{cluster + "/agentPools/p", "agentPools/p", "microsoft.containerservice/managedclusters/agentpools", cluster},
		{addOns + "/extensions/e", "extensions/e", "microsoft.kubernetesconfiguration/extensions", addOns},
	} {
		t.Run(c.short, func(t *testing.T) {
			g := NewWithT(t)
			id := azure.ParseID(c.id)
			g.Expect(id.String()).To(Equal(c.id))
			g.Expect(id.Short()).To(Equal(c.short))
			g.Expect(id.FullType()).To(Equal(c.fullType))
			g.Expect(id.Parent().String()).To(Equal(c.parent))
			g.Expect(id.Group().String()).To(Equal(inGroup))
		})
	}
}

func TestAnIDContainsOnlyWhatLiesBelowIt(t *testing.T) {
	for other, want := range map[string]bool{
		"/subscriptions/s/resourceGroups/g/providers/P/things/t":  true,
		"/SUBSCRIPTIONS/S/RESOURCEGROUPS/G/providers/P/things/t":  true,
		"/subscriptions/s/resourceGroups/g2/providers/P/things/t": false,
		"/subscriptions/s/resourceGroups/g":                       false,
		"/subscriptions/s":                                        false,
	} {
		NewWithT(t).Expect(azure.GroupID("s", "g").Contains(azure.ParseID(other))).To(Equal(want), other)
	}
}
