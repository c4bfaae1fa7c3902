package controllers

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// These tests count calls to Azure and writes to Kubernetes. What depends on time is left to the benchmark.

// restingDemo is settledDemo with Nodes, and with Cluster API connected to the cluster.
func restingDemo(t *testing.T, changes ...func(*controlPlane)) *world {
	t.Helper()
	w := newWorld(t)
	w.addDemo(changes...)
	w.settleWithNodes("system", "user")
	w.showConnection(metav1.ConditionTrue)
	w.runFor(resync)
	return w
}

// showConnection does Cluster API's part: it says whether the kubeconfig opens the cluster.
func (w *world) showConnection(status metav1.ConditionStatus) {
	edit(w, name, func(cluster *clusterv1.Cluster) {
		meta.SetStatusCondition(&cluster.Status.Conditions, metav1.Condition{
			Type: clusterv1.ClusterRemoteConnectionProbeCondition, Status: status, Reason: "Probed", LastTransitionTime: metav1.NewTime(w.clock.Now()),
		})
	})
}

// callsWhere returns a function that lists the calls from now on that pass a test, each as in "GET managedClusters/demo".
func (w *world) callsWhere(test func(azuresim.Request) bool) func() []string {
	from := len(w.azure.Requests())
	return func() (calls []string) {
		for _, request := range w.azure.RequestsAfter(from) {
			if test(request) {
				calls = append(calls, request.Method+" "+shortPath(request.URL))
			}
		}
		return calls
	}
}

// isOfOneCluster is false for the calls that serve a whole subscription.
func isOfOneCluster(request azuresim.Request) bool {
	return strings.Contains(strings.ToLower(request.URL), "/resourcegroups/")
}

var belowCluster = regexp.MustCompile(`/managedClusters/[^/?]+/`)

// isOnSharedBucket reports whether a call counts against AKS's limit of one a second for the subscription.
func isOnSharedBucket(request azuresim.Request) bool {
	patchesCluster := request.Method == http.MethodPatch && strings.Contains(request.URL, "/managedClusters/")
	return patchesCluster || request.Method != http.MethodPut && belowCluster.MatchString(request.URL)
}

func TestARestingClusterIsReadOnceADayAndOtherwiseOnlyListed(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	calls := w.callsWhere(isOfOneCluster)
	// One cluster's role alone is not worth a list.
	withoutRole := func() []string {
		return slices.DeleteFunc(calls(), func(call string) bool { return strings.Contains(call, "roleAssignments") })
	}

	w.runFor(day - 3*resync)
	w.reconcileAll()
	w.Expect(withoutRole()).To(BeEmpty())

	w.runFor(3 * resync)
	w.Expect(withoutRole()).To(ConsistOf(
		"GET managedClusters/demo", "GET resourceGroups/demo", "GET virtualNetworks/demo", "GET subnets/demo", HavePrefix("GET publicIPAddresses/"),
		"GET Microsoft.Compute/virtualMachineScaleSets", HaveSuffix("/virtualMachines"), HaveSuffix("/virtualMachines")))
}

func TestWhatNoListShowsTrulyIsStillReadAtEachResync(t *testing.T) {
	t.Parallel()
	for what, fault := range map[string]azuresim.Fault{
		"the list is forbidden": {Status: http.StatusForbidden, Code: "AuthorizationFailed"},
		"the list is broken":    {Status: http.StatusInternalServerError},
		"the list is cut off":   {Body: azuresim.BodyCutOff},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := restingDemo(t)
			fault.URLRegexp = `/subscriptions/[^/]+/providers/Microsoft.Network/virtualNetworks\?`
			w.azure.AddFault(fault)
			w.runFor(resync)
			writes := w.writes()

			w.setInAzure(w.networkID(name, name), "tags.Name", "drifted")
			w.awaitDrift()

			w.Expect(writes()).To(ConsistOf(patchDemoNetwork))
		})
	}
}

func TestAListFindsAChangeToAGroupANetworkOrASubnetEachTime(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	failingParts["subnet"].declare(w, "Storage")
	w.settle()
	w.avoidResyncs(name)
	w.runFor(0)

	for _, change := range []struct {
		id, path string
		value    any
		write    string
	}{
		{w.groupID(name), "tags.Name", "drifted", patchDemoGroup},
		{w.groupID(name), "tags.Name", "drifted", patchDemoGroup},
		{w.networkID(name, name), "tags.Name", "drifted", patchDemoNetwork},
		{w.demoSubnetID(), "properties.serviceEndpoints", []any{}, "PUT subnets/demo"},
	} {
		writes := w.writes()
		w.setInAzure(change.id, change.path, change.value)
		w.until(10*time.Minute, func() bool { return len(writes()) > 0 })
		w.settle()
		w.Expect(writes()).To(ConsistOf(change.write))
	}
}

func TestAnEditTakesNothingFromTheSharedBucket(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	writes, shared := w.writes(), w.callsWhere(isOnSharedBucket)
	machineLists := w.callsWhere(func(request azuresim.Request) bool { return strings.Contains(request.URL, "/virtualMachines?") })

	w.raiseTier()
	edit(w, "user", func(pool *managedPool) { pool.Spec.NodeLabels = map[string]string{"a": "b"} })
	w.settle()
	w.runFor(listPeriod)

	w.Expect(writes()).To(ConsistOf(putDemoCluster, "PUT agentPools/user"))
	w.Expect(shared()).To(BeEmpty())
	w.Expect(len(machineLists())).To(BeNumerically("<=", 3), "once after each operation on a pool")
}

func TestAPoolsUpdateFollowsAFreshReadOfItsClusterAndCarriesItsETag(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	// The cache still holds the pool as it was.
	w.setInAzure(w.poolID("user"), "properties.nodeLabels", drift.Document{"theirs": "kept"})
	eTag, from := w.inAzure(w.poolID("user"), "properties.eTag"), len(w.azure.Requests())
	calls := w.callsWhere(isOfOneCluster)

	w.scaleTo("user", 3)
	w.reconcile(work{w.manager.pools, "user"})

	w.Expect(calls()[:2]).To(HaveExactElements("GET managedClusters/demo", "PUT agentPools/user"))
	put := w.azure.RequestsAfter(from)[1]
	w.Expect(put.Header.Get("If-Match")).To(Equal(eTag))
	w.Expect(put.Body).To(And(ContainSubstring("theirs"), Not(ContainSubstring(`"name"`))))
}

func TestTagsGoInAPutOnlyWhileTheSharedBucketIsShortAndTheClusterIsOneWeMade(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	tagWithEmptyBucket := func(value string) []string {
		w.options.Azure.BudgetShare = 0.75
		w.restart()
		writes := w.writes()
		edit(w, name, func(cp *controlPlane) {
			cp.Spec.ASOManagedClusterPatches = []string{"spec: {tags: {a: " + value + "}}"}
		})
		w.until(resync, func() bool { return w.inAzure(w.clusterID(), "tags.a") == value })
		w.settle()
		return writes()
	}

	w.Expect(tagWithEmptyBucket("one")).To(ConsistOf(putDemoCluster))
	mark[controlPlane](w, name, infrav1.LastAppliedAnnotation, "{}")
	w.settle()
	w.Expect(tagWithEmptyBucket("two")).To(ConsistOf(patchDemoCluster))
}

func TestARestartReadsEachClusterOnceAndListsTheRest(t *testing.T) {
	t.Parallel()
	const clusters = 12
	w := newWorld(t)
	var names, pools []string
	for i := range clusters {
		names, pools = append(names, fmt.Sprint("c", i)), append(pools, fmt.Sprint("p", i))
		w.addCluster(names[i])
		w.addPool(names[i], pools[i], infrav1.NodePoolModeSystem)
	}
	w.settleWithNodes(pools...)
	w.avoidResyncs(names...)
	calls, kubernetesWrites := w.callsWhere(isOfOneCluster), w.kubernetesWrites

	w.runFor(20 * time.Minute)

	// Each of the four lists is made only after five reads of its kind. One call each says which versions and images are on offer.
	w.Expect(len(calls())).To(BeNumerically("<=", clusters+4*5+2), "%v", calls())
	w.Expect(calls()).NotTo(ContainElement(Or(HavePrefix("POST"), ContainSubstring("virtualMachine"))))
	w.Expect(w.kubernetesWrites).To(Equal(kubernetesWrites))

	t.Log("A change that was made while the manager was down shows in those lists")
	last, writes := names[clusters-1], w.writes()
	w.setInAzure(w.networkID("c9", "c9"), "tags.Name", "drifted")
	w.setInAzure(w.groupID(last), "tags.Name", "drifted")
	w.restart()
	w.runFor(0)
	w.Expect(writes()).To(ConsistOf("PATCH virtualNetworks/c9", "PATCH resourceGroups/"+last))
}

func TestIdentitiesOfOnePrincipalShareTheirLists(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	identity, _ := w.identityAndSecret()
	w.create(&infrav1.AzureClusterIdentity{ObjectMeta: w.meta("twin"), Spec: identity.Spec})
	w.addDemo()
	w.addCluster("other", func(cp *controlPlane) {
		cp.Spec.IdentityRef = &corev1.ObjectReference{Kind: cp.Spec.IdentityRef.Kind, Name: "twin"}
	})
	w.addPool("other", "p0", infrav1.NodePoolModeSystem)
	w.settle()
	calls := w.callCounts()

	w.runFor(10 * listPeriod)

	w.Expect(calls()).To(HaveKeyWithValue(listCall, 10))
}

func TestMachinesAreListedWhenTheNodesCannotVouchForThem(t *testing.T) {
	t.Parallel()
	for what, change := range map[string]func(*world){
		"the pool has one machine": func(w *world) { w.scaleTo("user", 1); w.settleWithNodes("user") },
		"the pool's machines can be evicted": func(w *world) {
			w.addPool(name, "spot", infrav1.NodePoolModeUser, withPoolSpec(w, `scaleSetPriority: Spot`))
			w.settleWithNodes("spot")
		},
		"Cluster API has lost the cluster": func(w *world) { w.showConnection(metav1.ConditionFalse) },
		"Cluster API has found no Nodes":   func(w *world) { w.showNodes("user") },
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := restingDemo(t)
			w.Expect(w.machineListsIn(resync)).To(BeZero())
			change(w)
			w.runFor(resync)

			w.Expect(w.machineListsIn(resync)).To(BeNumerically(">", 0))
		})
	}
}

func TestMachinesThatAreAllReplacedWhileTheManagerIsDownAreNoticedAtOnce(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	before := w.pool("user").Spec.ProviderIDList
	for _, action := range []string{"/stop", "/start"} {
		w.actInAzure(http.MethodPost, w.clusterID()+action, nil)
		w.clock.Step(2 * operationTime)
	}

	w.restart()
	w.runFor(0)

	w.Expect(w.pool("user").Spec.ProviderIDList).To(And(HaveLen(2), Not(ContainElement(BeElementOf(before)))))
}

func TestAResourceIsReadAgainIfItsFirstReadAfterTheListLags(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	w.avoidResyncs(name)
	w.runFor(0)
	writes := w.writes()
	w.setInAzure(w.groupID(name), "tags.theirs", "new")
	w.azure.AddFault(azuresim.Fault{Method: http.MethodGet, URLRegexp: `/resourceGroups/demo\?`, Times: 1, Omit: []string{"tags.theirs"}})
	reads := w.callsWhere(func(request azuresim.Request) bool { return shortPath(request.URL) == "resourceGroups/demo" })

	w.runFor(time.Hour)

	w.Expect(reads()).To(HaveLen(2), "the second read shows what the list does, and ends the wake-ups")
	w.Expect(writes()).To(BeEmpty())
}

func TestARefusedLookUpHidesNothingFromAnotherCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.azure.AddFault(azuresim.Fault{URLRegexp: "kubernetesVersions|managedClusters/demo/upgradeProfiles", Status: http.StatusForbidden, Code: "AuthorizationFailed"})
	w.addDemo()
	w.settle()

	w.addCluster("other")
	w.addPool("other", "p0", infrav1.NodePoolModeSystem)
	w.settle()

	w.Expect(get[controlPlane](w, "other").Status.AvailableUpgrades).NotTo(BeEmpty())
}

func TestAListThatFindsTheSameMachinesAfterAnOperationIsRepeatedOnce(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	w.setInAzure(w.poolID("user"), "properties.nodeLabels", drift.Document{"theirs": "new"})

	w.Expect([]int{w.machineListsIn(listPeriod), w.machineListsIn(resync), w.machineListsIn(resync)}).To(HaveExactElements(1, 1, 0))
}

func TestAnEditThatTheCachedClusterMatchesIsStillComparedWithAzure(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	w.setInAzure(w.clusterID(), "tags.a", "b")
	w.runFor(2 * listPeriod)
	w.setInAzure(w.clusterID(), "tags.a", "other")
	writes := w.writes()

	edit(w, name, func(cp *controlPlane) { cp.Spec.ASOManagedClusterPatches = []string{"spec: {tags: {a: b}}"} })
	w.reconcile(work{w.manager.controlPlanes, name})

	w.Expect(writes()).To(ConsistOf(patchDemoCluster))
}

func TestAnEditThatWaitsForAPoolGoesOutSoonAfterThatPoolsOperation(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	// No object declares this pool, so only the watcher can tell that it has finished.
	w.actInAzure(http.MethodPut, w.poolID("theirs"), drift.Document{"properties": drift.Document{
		"vmSize": smallSize, "count": 1, "mode": "User", "vnetSubnetID": w.demoSubnetID(),
	}})
	writes := w.writes()

	w.raiseTier()

	w.until(operationTime+poll/3, func() bool { return slices.Contains(writes(), putDemoCluster) })
}
