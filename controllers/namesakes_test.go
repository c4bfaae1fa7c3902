package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/identity"
)

// namesakeWorlds returns the worlds of <namespace>/a-prod and <namespace>-a/prod, which both use the first one's identity.
func namesakeWorlds(t *testing.T) (w, other *world) {
	t.Helper()
	w, other = newWorld(t), newWorld(t)
	other.namespace = w.namespace + "-a"
	other.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: other.namespace}})
	for cluster, in := range map[string]*world{"a-prod": w, "prod": other} {
		in.addCluster(cluster, func(cp *controlPlane) { cp.Spec.IdentityRef.Namespace = w.namespace })
		in.addPool(cluster, "system", infrav1.NodePoolModeSystem)
		in.settle()
	}
	return w, other
}

func TestAnIdentityIsKeptForTheLastOfTwoControlPlanesWhoseNamesJoinAlike(t *testing.T) {
	t.Parallel()
	for _, form := range []string{"hashed", "plain"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			w, other := namesakeWorlds(t)
			if _, old := identity.FinalizerNames(client.ObjectKey{Namespace: w.namespace, Name: "a-prod"}); form == "plain" {
				edit(w, identityName, func(identity *infrav1.AzureClusterIdentity) { identity.Finalizers = []string{old} })
			}
			first, last := get[clusterv1.Cluster](w, "a-prod"), get[clusterv1.Cluster](other, "prod")

			w.delete(get[infrav1.AzureClusterIdentity](w, identityName), first)
			w.awaitGone(first)
			w.reconcile(work{w.manager.controlPlanes, "a-prod"})
			w.Expect(get[infrav1.AzureClusterIdentity](w, identityName)).NotTo(BeNil())

			other.delete(last)
			other.awaitGone(last)
			w.Expect(other.azure.ResourceIDs()).To(BeEmpty())
			w.Expect(get[infrav1.AzureClusterIdentity](w, identityName)).To(BeNil())
		})
	}
}

func TestTwoControlPlanesWhoseNamesJoinAlikeLeaveEachOthersIdentityAlone(t *testing.T) {
	t.Parallel()
	w, other := namesakeWorlds(t)
	other.addIdentity()

	edit(other, "prod", func(cp *controlPlane) { cp.Spec.IdentityRef.Namespace = other.namespace })
	other.settle()
	w.Expect(get[infrav1.AzureClusterIdentity](w, identityName).Finalizers).To(HaveLen(1))

	w.expectRest()
	w.Expect(get[infrav1.AzureClusterIdentity](other, identityName).Finalizers).To(HaveLen(1))
}
