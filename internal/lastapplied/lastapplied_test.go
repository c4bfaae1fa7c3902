package lastapplied

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

var group = azure.GroupID("sub", "group")

func poolNamed(name, text string) *infrav1.AzureManagedMachinePool {
	pool := &infrav1.AzureManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: "space", Name: name}}
	kube.SetAnnotation(pool, infrav1.LastAppliedAnnotation, text)
	return pool
}

func TestRecordsAreReadOnlyOnTheObjectThatTheyWereWrittenFor(t *testing.T) {
	_, written, err := Annotation{}.With(group, &async.Record{Created: true}).Next(poolNamed("first", ""))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())

	for name, tc := range map[string]struct {
		object, text      string
		recorded, refused bool
	}{
		"its own":                 {object: "first", text: written, recorded: true},
		"a copy":                  {object: "second", text: written},
		"none":                    {object: "first"},
		"a reset":                 {object: "first", text: "{}"},
		"one that names no owner": {object: "second", text: `{"version":1,"resources":{"` + group.Key() + `":{}}}`, recorded: true},
		"a newer version":         {object: "first", text: `{"version":2}`, refused: true},
		"no JSON":                 {object: "first", text: "oops", refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			annotation, err := Read(poolNamed(tc.object, tc.text))
			_, recorded := annotation.Record(group)

			g.Expect(recorded).To(Equal(tc.recorded))
			g.Expect(azure.IsStalledFor(err, infrav1.InvalidAnnotationReason)).To(Equal(tc.refused))
		})
	}
}

func TestOnlyTheSuccessorInheritsAndItKeepsItsOwnDigests(t *testing.T) {
	g := NewWithT(t)
	successor := poolNamed("successor", "")
	left, err := Annotation{}.With(group, &async.Record{Created: true, Fields: []string{"/old"}, Salt: "old"}).LeaveFor(successor)
	g.Expect(err).NotTo(HaveOccurred())
	owner := poolNamed("owner", left)
	own := Annotation{}.With(group, &async.Record{Fields: []string{"/new"}, Salt: "new"})

	_, inherited := own.Inherit(poolNamed("stranger", ""), owner)
	g.Expect(inherited).To(BeFalse())

	merged, inherited := own.Inherit(successor, owner)
	g.Expect(inherited).To(BeTrue())
	g.Expect(merged.Resources).To(ConsistOf(async.Record{Created: true, Fields: []string{"/new", "/old"}, Salt: "new"}))
}
