package controllers

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// showNodes does Cluster API's part: it lists the Nodes that it has found on a MachinePool, all of them Ready.
func (w *world) showNodes(pool string, names ...string) {
	edit(w, pool, func(mp *clusterv1.MachinePool) {
		mp.Status.NodeRefs = nil
		for _, name := range names {
			mp.Status.NodeRefs = append(mp.Status.NodeRefs, corev1.ObjectReference{Name: name})
		}
		countReady(mp, len(names))
	})
}

// countReady says how many of the Nodes are Ready. As in Cluster API, status.readyReplicas takes no notice of that.
func countReady(mp *clusterv1.MachinePool, ready int) {
	mp.Status.ReadyReplicas = new(int32(len(mp.Status.NodeRefs)))
	mp.Status.Deprecated = &clusterv1.MachinePoolDeprecatedStatus{V1Beta1: &clusterv1.MachinePoolV1Beta1DeprecatedStatus{ReadyReplicas: int32(ready)}}
}

// joinListedMachines gives each of a pool's provider IDs a Ready Node, unless it has one.
func (w *world) joinListedMachines(pool string) {
	var names []string
	for _, id := range w.pool(pool).Spec.ProviderIDList {
		names = append(names, nodeNameOf(id))
	}
	if !slices.EqualFunc(w.machinePoolOf(pool).Status.NodeRefs, names, func(node corev1.ObjectReference, name string) bool { return node.Name == name }) {
		w.showNodes(pool, names...)
	}
}

// settleWithNodes is settle for when these pools' machines must become Nodes, as a replacement needs.
func (w *world) settleWithNodes(pools ...string) {
	w.t.Helper()
	w.runFor(0)
	w.until(resync, func() bool {
		for _, pool := range pools {
			w.joinListedMachines(pool)
		}
		return w.settled()
	})
	w.runFor(0)
}

// machineListsIn lets time pass, and counts the lists of a scale set's machines.
func (w *world) machineListsIn(duration time.Duration) (lists int) {
	calls := w.callCounts()
	w.runFor(duration)
	w.reconcileAll()
	for call, count := range calls() {
		if strings.HasSuffix(call, "/virtualMachines") {
			lists += count
		}
	}
	return lists
}

func TestMachinesAreListedAgainWhileTheNodesDisagreeAndEverLessOften(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.avoidResyncs(name)
	w.addDemo()
	w.settle()
	const node = "aks-user-12345678-vmss00000"

	w.showNodes("user", node+"0", node+"1")
	w.Expect(w.machineListsIn(listPeriod)).To(BeZero())
	w.showNodes("user", node+"0")
	w.Expect(w.machineListsIn(poll)).To(Equal(1))
	w.showNodes("user", node+"0", node+"a")
	w.Expect(w.machineListsIn(poll)).To(Equal(1))

	w.Expect(w.machineListsIn(8*listPeriod)).To(Equal(4), "after 1, 2, 4 and 8 periods")
	w.showNodes("user", node+"0", node+"1")
	w.Expect(w.machineListsIn(16 * listPeriod)).To(BeZero())
}

// laggingList answers each list of the pool user's machines as the first was answered, until it has caught up.
type laggingList struct {
	policy.Transporter
	first    []byte
	caughtUp bool
}

func (l *laggingList) Do(request *http.Request) (*http.Response, error) {
	response, err := l.Transporter.Do(request)
	if path := request.URL.Path; err != nil || l.caughtUp || !strings.Contains(path, "/aks-user-") || !strings.HasSuffix(path, "/virtualMachines") {
		return response, err
	}
	defer response.Body.Close()
	if l.first == nil {
		l.first, err = io.ReadAll(response.Body)
	}
	response.Body = io.NopCloser(bytes.NewReader(l.first))
	return response, err
}

func TestAListWithMoreMachinesThanThePoolCountsIsNotKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.avoidResyncs(name)
	w.addDemo()
	w.settle()
	w.scaleTo("user", 3)
	w.settle()
	stale := w.pool("user").Spec.ProviderIDList
	w.Expect(stale).To(HaveLen(3))

	// Compute goes on listing the third machine for a while after AKS has finished with it.
	lagging := &laggingList{Transporter: w.options.Azure.Transport}
	w.options.Azure.Transport = lagging
	w.restart()
	w.runFor(poll)
	w.scaleTo("user", 2)
	w.settle()
	w.Expect(w.pool("user").Spec.ProviderIDList).To(Equal(stale))
	lagging.caughtUp = true

	w.until(2*listPeriod, func() bool { return len(w.pool("user").Spec.ProviderIDList) == 2 })
}

func TestTheRetryOfAFailedUpgradeWaitsForAPlaceToo(t *testing.T) {
	t.Parallel()
	w := fleetWithOneUpgradePlace(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: w.fleetID(0), FailOperation: true, Times: 1})
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: w.fleetID(1), HoldOperation: true})
	writes := w.writes()

	for _, cluster := range []string{"c0", "c1"} {
		edit(w, cluster, func(cp *controlPlane) { cp.Spec.Version = "v1.34.1" })
		w.runFor(0)
	}
	w.runFor(resync / 2)

	w.Expect(writes()).To(Equal([]string{"PUT managedClusters/c0", "PUT managedClusters/c1"}))
	w.Expect(get[controlPlane](w, "c0").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.UpgradeQueuedReason))
	w.azure.ClearFaults()
	w.settle()
}

func TestAnEarlierExportDropsNoProviderID(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	export := m.pool("user")
	m.scaleTo("user", 4)
	m.settle()

	m.replace(export)

	m.Expect(m.pool("user").Spec.ProviderIDList).To(HaveLen(4))
}

func TestACopiedListOfProviderIDsDoesNotStick(t *testing.T) {
	t.Parallel()
	m := managedDemo(t)
	machinePool, pool := manifestOf(m.machinePoolOf("user")), manifestOf(m.pool("user"))
	machinePool.Name, machinePool.Spec.Template.Spec.InfrastructureRef.Name, pool.Name, pool.Spec.Name = "copy", "copy", "copy", "copy"
	pool.Spec.ProviderIDList = m.pool("user").Spec.ProviderIDList
	m.azure.AddFault(azuresim.Fault{URLRegexp: `/aks-copy-.*/virtualMachines\?`, Status: http.StatusInternalServerError, Times: 1})

	m.create(machinePool, pool)
	m.settle()

	m.Expect(m.pool("copy").Spec.ProviderIDList).To(And(HaveLen(2), HaveEach(ContainSubstring("aks-copy-"))))
}
