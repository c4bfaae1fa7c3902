package webhooks_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
)

func annotated(key, value string) string {
	return `{metadata: {annotations: {` + key + `: ` + value + `}}}`
}

func azureName(name string) string { return annotated(infrav1.AzureNameAnnotation, name) }

// onRecord sets one flag in the record of an AKS cluster in the group rg.
func onRecord(name, flag string) string {
	id := strings.ToLower("/subscriptions/s/resourceGroups/rg/providers/Microsoft.ContainerService/managedClusters/" + name)
	return annotated(infrav1.LastAppliedAnnotation, fmt.Sprintf(`'{"version": 1, "resources": {%q: {%q: true}}}'`, id, flag))
}

func TestAControlPlaneKeepsTheNameOfItsCluster(t *testing.T) {
	for name, c := range map[string]struct{ stored, record, edit, refusal string }{
		"dropped":                     {"Shop", onRecord("Shop", "existed"), "null", "must stay Shop"},
		"blanked":                     {"Shop", onRecord("Shop", "existed"), `""`, "must stay Shop"},
		"changed during creation":     {"Shop", onRecord("Shop", "created"), "other", "must stay Shop"},
		"added":                       {"null", onRecord("demo", "existed"), "other", "must stay unset"},
		"respelt":                     {"Shop", onRecord("Shop", "existed"), "shop", ""},
		"spelt out":                   {"null", onRecord("demo", "existed"), "demo", ""},
		"put back":                    {"null", onRecord("Shop", "existed"), "Shop", ""},
		"set before any record":       {"null", ``, "Shop", ""},
		"dropped before any record":   {"typo", ``, "null", ""},
		"changed after a refusal":     {"typo", onRecord("typo", "upgrading"), "Shop", ""},
		"beside an unreadable record": {"null", annotated(infrav1.LastAppliedAnnotation, "garbled"), "Shop", ""},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			cp := u.create(controlPlane, azureName(c.stored), c.record)
			if c.refusal == "" {
				u.Expect(u.patch(cp, azureName(c.edit))).To(Succeed())
				return
			}
			u.Expect(u.patch(cp, azureName(c.edit))).To(beRefusedWith(c.refusal))
			u.Expect(u.patch(cp, annotated(infrav1.RetryAnnotation, "again"))).To(Succeed())
		})
	}
}

func TestStrippingAllAnnotationsDoesNotLoseTheName(t *testing.T) {
	u := newUser(t)
	cp := u.create(controlPlane, azureName("shop"), onRecord("shop", "existed"))
	u.Expect(u.patch(cp, `{metadata: {annotations: null}}`)).To(beRefusedWith("must stay shop"))
}

func TestAPlanRefusesToDropADeclaredName(t *testing.T) {
	g := NewWithT(t)
	plain := &infrav1.AzureManagedControlPlane{ObjectMeta: metav1.ObjectMeta{Name: "demo"}}
	renamed := plain.DeepCopy()
	renamed.Annotations = map[string]string{infrav1.AzureNameAnnotation: "shop"}
	_, err := webhooks.OfflineFor(infrav1.AzureManagedControlPlaneKind, nil).Validate(t.Context(), renamed, plain)
	g.Expect(err).To(beRefusedWith("must stay shop"))
}
