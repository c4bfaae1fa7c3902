package lifecycle

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

func TestOfTwoObjectsForOnePoolTheStrongerClaimManagesIt(t *testing.T) {
	type pool = infrav1.AzureManagedMachinePool
	target := services.Cluster{Cluster: &clusterv1.Cluster{}, ControlPlane: &infrav1.AzureManagedControlPlane{}, DefaultSubscription: "sub"}
	target.Cluster.Name, target.ControlPlane.Name = "demo", "demo"
	owned := func(p *pool) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: kube.MachinePoolKind, Name: p.Name}}
	}
	finalized := func(p *pool) { p.Finalizers = []string{infrav1.MachinePoolFinalizer} }
	recorded := func(p *pool) {
		NewWithT(t).Expect(lastapplied.NoteAdopted(p, agentpools.Pool{Object: p}.ID(target))).To(Succeed())
	}
	unchanged := func(*pool) {}

	for name, tc := range map[string]struct {
		newer, older func(*pool)
		want         string
	}{
		"the older of two alike":              {newer: owned, older: owned, want: "older"},
		"not one that no MachinePool owns":    {newer: owned, older: unchanged},
		"a finalizer beats age":               {newer: finalized, older: owned},
		"a record beats a finalizer":          {newer: recorded, older: finalized},
		"not one that declares another pool":  {newer: owned, older: func(p *pool) { finalized(p); p.Spec.Name = "other" }},
		"one whose replacement has this name": {newer: owned, older: func(p *pool) { p.Spec.Name, p.Status.AzureName = "other", "USER" }, want: "older"},
	} {
		t.Run(name, func(t *testing.T) {
			object := func(name string, created int64) *pool {
				p := &pool{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.Unix(created, 0)}}
				p.Spec.Name = "user"
				return p
			}
			older, newer := object("older", 1), object("newer", 2)
			tc.older(older)
			tc.newer(newer)

			NewWithT(t).Expect(ManagedByAnother(target, newer, []*pool{newer, older})).To(Equal(tc.want))
		})
	}
}
