package overrides

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

func apply(desired drift.Document, properties string) (drift.Document, error) {
	body := Body{
		Top:   []string{"properties", "tags"},
		Owned: map[string]string{"properties.nodeResourceGroup": "set spec.nodeResourceGroupName"},
		Model: func() any { return &struct{}{} },
	}
	return body.Apply(desired, infrav1.ARMOverrides{ARMProperties: &runtime.RawExtension{Raw: []byte(properties)}}, nil)
}

func TestANullLeavesWhatTheOtherFieldsDeclare(t *testing.T) {
	desired := drift.Document{
		"tags":       drift.Document{"team": "web"},
		"properties": drift.Document{"apiServerAccessProfile": drift.Document{"authorizedIPRanges": []any{"192.0.2.0/24"}}},
	}
	for _, properties := range []string{
		`{"tags": null, "properties": {"apiServerAccessProfile": null, "novel": null}}`,
		`{"tags": {"team": null}, "properties": {"apiServerAccessProfile": {"authorizedIPRanges": null}}}`,
	} {
		NewWithT(t).Expect(apply(desired, properties)).To(Equal(desired), properties)
	}
}

func TestAnOwnedFieldIsRefusedInEverySpellingThatWouldReachIt(t *testing.T) {
	for _, key := range []string{"nodeResourceGroup", "NODERESOURCEGROUP", "nodeRe\u017fourceGroup"} {
		NewWithT(t).Expect(apply(nil, `{"properties": {"`+key+`": "other"}}`)).Error().To(MatchError(ContainSubstring("is owned by the controller")), key)
	}
}
