package controllers

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

func TestARemovalReachesAzureHoweverTheManifestIsSent(t *testing.T) {
	t.Parallel()
	needRealAPIServer(t)
	for what, send := range map[string]func(*management, *managedPool){
		"a replace": func(m *management, earlier *managedPool) { m.replace(manifestOf(earlier)) },
		"a replace with an earlier export, record and all": func(m *management, earlier *managedPool) { m.replace(earlier) },
		"an edit that strips the annotations": func(m *management, _ *managedPool) {
			edit(m.world, "user", func(pool *managedPool) { pool.Annotations, pool.Spec.NodeLabels = nil, nil })
		},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			m := managedDemo(t)
			earlier := m.pool("user")
			m.changeSpecOf(earlier.DeepCopy(), `nodeLabels: {tier: web}`, "PUT agentPools/user")

			send(m, earlier)
			m.settle()

			m.Expect(m.inAzure(m.poolID("user"), "properties.nodeLabels.tier")).To(BeNil())
		})
	}
}

func TestTheRecordCanBeReset(t *testing.T) {
	t.Parallel()
	m := managedDemo(t, func(cp *controlPlane) { cp.Spec.AdditionalTags = map[string]string{"temporary": "x"} })
	writes := m.writes()

	edit(m.world, name, func(cp *controlPlane) {
		cp.Annotations[infrav1.LastAppliedAnnotation], cp.Spec.AdditionalTags = "{}", nil
	})
	m.settle()

	m.Expect(writes()).To(BeEmpty(), "the tag is no longer known to have been declared")
	m.deleteDemo()
	m.Expect(m.azure.ResourceIDs()).To(BeEmpty())
}

// copyAs returns an object as kubectl get -o yaml | sed s/from/to/g makes it, less what the API server put there.
func (m *management) copyAs(object client.Object, replacements ...string) client.Object {
	text, err := json.Marshal(object)
	m.Expect(err).NotTo(HaveOccurred())
	copied := kube.EmptyLike(object)
	m.Expect(json.Unmarshal([]byte(strings.NewReplacer(replacements...).Replace(string(text))), copied)).To(Succeed())
	copied.SetUID("")
	copied.SetResourceVersion("")
	copied.SetOwnerReferences(nil)
	copied.SetManagedFields(nil)
	copied.SetCreationTimestamp(metav1.Time{})
	return copied
}

func TestACopiedRecordIsNotBelieved(t *testing.T) {
	t.Parallel()
	m := newManagement(t)
	m.addCluster(name)
	m.addPool(name, "demopool", infrav1.NodePoolModeSystem)
	m.settle()
	// This is how the first release stored it, with nothing to say whose it is.
	first := regexp.MustCompile(`"revision":\d+,"of":"\w+",`).ReplaceAllString(lastapplied.Text(m.controlPlane()), "")
	restored := m.copyAs(m.controlPlane())
	kube.SetAnnotation(restored, infrav1.LastAppliedAnnotation, first)
	m.forceOut(m.controlPlane())
	m.create(restored)
	m.settle()

	for _, object := range m.objects() {
		m.create(m.copyAs(object, name, "copy"))
	}
	m.settle()

	copied := strings.ReplaceAll(m.clusterID(), name, "copy")
	m.Expect(get[controlPlane](m.world, "copy").Spec.ControlPlaneEndpoint.Host).To(Equal(m.inAzure(copied, "properties.fqdn")))
	m.Expect(m.pool("copypool").Spec.ProviderIDList).To(HaveLen(2))
}

func TestACopiedRecordProvesNothingAboutSomeoneElsesPool(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	m.plantPool("gpu", "Standard_D2s_v3", 8, nil)
	writes := m.writes()

	m.create(m.copyAs(m.machinePoolOf("user"), "user", "gpu"), m.copyAs(m.pool("user"), "user", "gpu"))
	m.awaitReason("pool gpu", infrav1.NotAdoptedReason)
	m.delete(get[clusterv1.MachinePool](m.world, "gpu"))
	m.awaitGone(m.pool("gpu"))

	m.Expect(writes()).To(BeEmpty())
}

func TestAStatusFromAnOutdatedCopyIsNotWritten(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	outdated := w.pool("user")
	edit(w, "user", func(pool *managedPool) {
		pool.Status.Conditions = append(pool.Status.Conditions, infrav1.Condition{
			Type: "Newer", Status: metav1.ConditionTrue, Reason: "Newer", LastTransitionTime: metav1.Now(),
		})
	})
	w.lagBehind(outdated)

	mark[clusterv1.Cluster](w, name, infrav1.HoldUntilAnnotation, "2100-01-01T00:00:00Z")
	w.scaleTo("user", 3)
	w.reconcile(work{w.manager.pools, "user"})

	w.Expect(w.pool("user").Status.Conditions).To(haveCondition("Newer", "Newer"))
	w.restart()
	w.runFor(0)
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.OnHoldReason))
}
