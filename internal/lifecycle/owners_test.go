package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestWhatStopsAnOwnerStopsItsPool(t *testing.T) {
	now := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	annotated := func(key, value string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Annotations: map[string]string{key: value}}
	}
	deleting := metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{Time: now}}
	orphaning := metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{Time: now}, Finalizers: []string{metav1.FinalizerOrphanDependents}}

	for name, tc := range map[string]struct {
		pool, controlPlane, cluster metav1.ObjectMeta
		// reason is that of the pause or the hold.
		reason    string
		abandoned bool
	}{
		"nothing":                      {},
		"a paused control plane":       {controlPlane: annotated(clusterv1.PausedAnnotation, ""), reason: infrav1.PausedReason},
		"a move":                       {pool: annotated(clusterctlv1.DeleteForMoveAnnotation, ""), reason: infrav1.PausedReason},
		"a hold":                       {cluster: annotated(infrav1.HoldUntilAnnotation, "2030-01-03T00:00:00Z"), reason: infrav1.OnHoldReason},
		"a hold that has run out":      {cluster: annotated(infrav1.HoldUntilAnnotation, "2030-01-01T00:00:00Z")},
		"a hold that cannot be read":   {cluster: annotated(infrav1.HoldUntilAnnotation, "tomorrow"), reason: infrav1.InvalidAnnotationReason},
		"a Cluster that goes":          {cluster: deleting, reason: infrav1.DeletingReason},
		"a pool that goes with it":     {pool: deleting, cluster: deleting},
		"an abandoned Cluster":         {cluster: annotated(infrav1.AbandonAnnotation, "true"), abandoned: true},
		"a deletion with no cascading": {pool: deleting, cluster: orphaning, abandoned: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			owners := OwnersOf(
				&infrav1.AzureManagedMachinePool{ObjectMeta: tc.pool},
				&infrav1.AzureManagedControlPlane{ObjectMeta: tc.controlPlane},
				&clusterv1.Cluster{ObjectMeta: tc.cluster},
			)
			if tc.reason == "" {
				g.Expect(owners.PauseOrHold(now)).To(Succeed())
			} else {
				g.Expect(owners.PauseOrHold(now)).To(HaveField("Reason", tc.reason))
			}
			g.Expect(owners.Abandoned()).To(Equal(tc.abandoned))
		})
	}
}
