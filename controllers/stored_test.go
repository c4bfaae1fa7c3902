package controllers

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// These are forms that releases have stored. They must go on being read, so never change one: add another.
const (
	storedPool = "/subscriptions/SUBSCRIPTION/resourcegroups/demo/providers/microsoft.containerservice/managedclusters/demo/agentpools/user"

	// The label tier was declared as "web", and Azure made "other" of it.
	storedPoolLedger = `{"version":1,"resources":{"` + storedPool + `":{
		"fields":["/properties/mode","/properties/nodeLabels/example.com~1old","/properties/nodeLabels/tier","/properties/nodeTaints/old:NoSchedule"],
		"existed":true,"salt":"Z3NVZGM4WCERDKCT","intent":"I573xSwk_DLdlRUX","ignored":{"/properties/nodeLabels/tier":"LKh3TsF8TsX2Le7Y"}}}}`

	storedControlPlaneLedger = `{"version":1,"resources":{
		"/subscriptions/SUBSCRIPTION/resourcegroups/demo/providers/microsoft.containerservice/managedclusters/demo":
			{"fields":["/sku/tier","/tags/old"],"created":true,"existed":true,"salt":"MQFX45XCTFSAQ2LP","intent":"COv8hrFytP-XNPiu"},
		"/subscriptions/SUBSCRIPTION/resourcegroups/networks/providers/microsoft.network/virtualnetworks/theirs/subnets/demo":
			{"created":true,"existed":true,"salt":"LBL5EXZWOVEOTLGV","intent":"98NZWEutOLmIz1F2"}}}`

	storedLedgerWithEveryMember = `{"version":1,"deletedBy":"uid","resources":{"` + storedPool + `":{
		"fields":["/tags/a"],"created":true,"existed":true,"aborted":"a","deleting":true,"upgrading":true,"joined":true,"fixed":["h"],"salt":"s","intent":"i","retry":"r","secrets":{"/b":"c"},
		"sent":{"create":true,"fields":{"/d":"e"}},"ignored":{"/f":"g"}}}}`

	// It was written for the pool "user" of the object team/demo-user.
	storedLedgerWithLaterMembers = `{"version":1,"revision":7,"servedBy":"uid","of":"86d6075d901a960c","resources":{"` + storedPool + `":{
		"vmSize":"s","sshKey":"k","missed":{"/a":"b"},"resendAt":"2027-01-02T03:04:05Z","resends":2,"before":{"/c":"d"},"kept":{"/e":"f"}}}}`
)

func TestStoredAnnotationsAndClaimTagsKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stored := func(text string) map[string]string {
		return map[string]string{"aks.infrastructure.cluster.x-k8s.io/last-applied": strings.ReplaceAll(text, "SUBSCRIPTION", w.subscription)}
	}
	inTheirNetwork := func(cp *controlPlane) {
		cp.Spec.VirtualNetwork.ResourceGroup, cp.Spec.VirtualNetwork.Name = "networks", "theirs"
	}
	network := w.plantNetwork("networks")
	w.addDemo(inTheirNetwork)
	w.settle()
	w.Expect(w.inAzure(w.clusterID(), "tags")).To(HaveKeyWithValue("cluster-api-provider-aks_claim", w.namespace+"/demo"))
	w.loseManagementCluster()
	w.setInAzure(w.groupID(name), "tags", drift.Document{"cluster-api-provider-aks_claim": w.namespace + "/demo"})
	w.setInAzure(w.clusterID(), "tags.old", "x")
	w.setInAzure(w.poolID("user"), "properties.nodeLabels", drift.Document{"example.com/old": "x", "tier": "other"})
	w.setInAzure(w.poolID("user"), "properties.nodeTaints", []any{"old=x:NoSchedule"})

	w.addCluster(name, inTheirNetwork, func(cp *controlPlane) { cp.Annotations = stored(storedControlPlaneLedger) })
	w.addPool(name, "user", infrav1.NodePoolModeUser, func(pool *managedPool, _ *clusterv1.MachinePool) {
		pool.Annotations, pool.Spec.NodeLabels = stored(storedPoolLedger), map[string]string{"tier": "web"}
	})
	w.runFor(resync / 2)

	w.Expect(w.inAzure(w.clusterID(), "tags")).NotTo(HaveKey("old"))
	w.Expect(w.inAzure(w.poolID("user"), "properties.nodeLabels")).To(Equal(drift.Document{"tier": "other"}))
	w.Expect(w.inAzure(w.poolID("user"), "properties.nodeTaints")).To(BeNil())
	w.Expect(w.pool("user").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.FieldNotAppliedReason, "tier"))
	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(ConsistOf(w.groupID("networks"), network))
}

func TestEveryStoredMemberOfTheAnnotationSurvivesAReadAndAWrite(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)

	pool := &managedPool{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "demo-user"}}
	pool.Spec.Name = "user"

	for _, stored := range []string{storedLedgerWithEveryMember, storedLedgerWithLaterMembers} {
		kube.SetAnnotation(pool, infrav1.LastAppliedAnnotation, stored)
		read, err := lastapplied.Read(pool)

		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Marshal(read)).To(MatchJSON(stored))
	}
}

func TestAnAnnotationFromANewerReleaseIsNeitherActedOnNorOverwritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const newer = `{"version":2,"resources":{}}`
	w.addDemo(func(cp *controlPlane) { cp.Annotations = map[string]string{infrav1.LastAppliedAnnotation: newer} })

	w.expectNoWriteFor(resync)

	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.InvalidAnnotationReason, "newer release"))
	w.Expect(lastapplied.Text(w.controlPlane())).To(Equal(newer))
}
