package lookups

import (
	"encoding/json"
	"testing"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	. "github.com/onsi/gomega"
)

func TestARegionOffersTheUpgradesOfTheClustersSupportPlan(t *testing.T) {
	g := NewWithT(t)
	var list regionVersions
	g.Expect(json.Unmarshal([]byte(`{"values": [
		{"capabilities": {"supportPlan": ["KubernetesOfficial", "AKSLongTermSupport"]},
		 "patchVersions": {"1.33.1": {"upgrades": ["1.34.0", "1.33.10", "1.33.9"]}, "1.33.9": {}, "1.33.10": {}}},
		{"capabilities": {"supportPlan": ["KubernetesOfficial"]}, "patchVersions": {"1.34.0": {"upgrades": ["1.35.0"]}}},
		{"capabilities": {"supportPlan": ["KubernetesOfficial"]}, "isPreview": true, "patchVersions": {"1.35.0": {}}}
	]}`), &list)).To(Succeed())
	const official, longTerm = acs.KubernetesSupportPlanKubernetesOfficial, acs.KubernetesSupportPlanAKSLongTermSupport
	for _, c := range []struct {
		name, from string
		plan       acs.KubernetesSupportPlan
		want       []string
	}{
		{"the oldest comes first", "1.33.1", official, []string{"v1.33.9", "v1.33.10", "v1.34.0"}},
		{"a minor outside the plan is left out", "1.33.1", longTerm, []string{"v1.33.9", "v1.33.10"}},
		{"a preview is left out", "1.34.0", official, []string{}},
		{"an unlisted version has no answer", "1.30.0", official, nil},
	} {
		g.Expect(list.upgrades(c.from, c.plan)).To(Equal(c.want), c.name)
	}
}
