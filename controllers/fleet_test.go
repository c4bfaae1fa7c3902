package controllers

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/fleetmetrics"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const listPeriod = 4 * poll

// addFleet adds the clusters c0, c1 and c2, each with the one pool p0, p1 or p2.
func (w *world) addFleet() {
	for i := range 3 {
		w.addCluster(fmt.Sprint("c", i))
		w.addPool(fmt.Sprint("c", i), fmt.Sprint("p", i), infrav1.NodePoolModeSystem)
	}
}

// fleetWithOneUpgradePlace starts a world in which the fleet is up, and one cluster may upgrade at a time.
func fleetWithOneUpgradePlace(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, func(_ *azuresim.Options, manager *Options) { manager.MaxConcurrentUpgrades = 1 })
	w.options.Namespace = w.namespace // Other worlds' upgrades are not this manager's.
	w.restart()
	w.addFleet()
	w.settle()
	return w
}

func (w *world) fleetID(i int) string {
	return fmt.Sprintf("%s/providers/Microsoft.ContainerService/managedClusters/c%d", w.groupID(fmt.Sprint("c", i)), i)
}

// callCounts returns a function that counts Azure's calls from now on, by method and the end of their path.
func (w *world) callCounts() func() map[string]int {
	from := len(w.azure.Requests())
	return func() map[string]int {
		counts := map[string]int{}
		for _, request := range w.azure.Requests()[from:] {
			counts[request.Method+" "+shortPath(request.URL)]++
		}
		return counts
	}
}

const listCall = "GET Microsoft.ContainerService/managedClusters"

func TestOneListServesAFleetAndWakesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(simulator *azuresim.Options, _ *Options) { simulator.PageSize = 2 })
	w.avoidResyncs("c0", "c1", "c2")
	w.addFleet()
	w.settle()
	w.runFor(2 * listPeriod)
	var woken []string
	wake := w.manager.Scheduler.Wake
	w.manager.Scheduler.Wake = func(who scheduler.Key) { woken = append(woken, who.Name); wake(who) }

	calls := w.callCounts()
	w.runFor(3 * listPeriod)
	w.Expect(calls()).To(Equal(map[string]int{listCall: 3 * 2}))
	w.Expect(woken).To(BeEmpty())

	writes := w.writes()
	w.setInAzure(w.fleetID(2)+"/agentPools/p2", "properties.count", 5)
	w.until(listPeriod, func() bool { return len(writes()) > 0 })
	w.Expect(woken).To(Equal([]string{"p2"}))
	w.settle()
	w.setInAzure(w.fleetID(0), "sku.tier", "Standard")
	w.until(listPeriod, func() bool { return len(writes()) > 1 })
	w.Expect(writes()).To(Equal([]string{"PUT agentPools/p2", "PUT managedClusters/c0"}))
	w.Expect(calls()).NotTo(HaveKey("GET managedClusters/c1"))
}

func TestAListIsOnlyAHint(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes, calls := w.writes(), w.callCounts()

	// Without its id the cluster is not found in the list, as if it were gone.
	for _, missing := range []string{"id", "properties.agentPoolProfiles", "tags"} {
		w.azure.AddFault(azuresim.Fault{URLRegexp: `managedClusters\?`, Omit: []string{missing}})
		w.runFor(2 * listPeriod)
		w.azure.ClearFaults()
		w.Expect(w.settled()).To(BeTrue(), w.describe)
	}

	w.Expect(writes()).To(BeEmpty())
	w.Expect(calls()["GET managedClusters/demo"]).To(Equal(3), "a list that keeps disagreeing is checked once")
}

func TestWithoutTheRightToListChangesAreStillNoticed(t *testing.T) {
	t.Parallel()
	for name, refused := range map[string]string{
		"the group is listed":  `/subscriptions/[^/]+/providers/Microsoft.ContainerService/managedClusters\?`,
		"the cluster gets GET": `/managedClusters\?`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := settledDemo(t)
			w.azure.AddFault(azuresim.Fault{URLRegexp: refused, Status: http.StatusForbidden, Code: "AuthorizationFailed"})
			w.runFor(2 * listPeriod)
			from, writes := len(w.azure.Requests()), w.writes()

			w.setInAzure(w.clusterID(), "sku.tier", "Standard")
			w.until(listPeriod, func() bool { return len(writes()) > 0 })

			w.Expect(w.azure.Requests()[from:]).NotTo(ContainElement(HaveField("Status", http.StatusForbidden)), "a refused list is not repeated")
		})
	}
}

func TestABrokenListDoesNotHideAChange(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{URLRegexp: `/managedClusters\?`, Status: http.StatusInternalServerError, Code: "InternalServerError"})
	writes := w.writes()

	w.setInAzure(w.clusterID(), "sku.tier", "Standard")

	w.Expect(w.run(listPeriod, func() bool { return len(writes()) > 0 })).To(BeTrue())
}

func TestTheEndOfAnOperationIsSeenWithinSecondsAndWithoutItsURL(t *testing.T) {
	t.Parallel()
	const creation = 302 * time.Second
	var ends time.Time
	var w *world
	w = newWorld(t, func(simulator *azuresim.Options, _ *Options) {
		simulator.Duration = func(operation azuresim.Operation) time.Duration {
			if operation.Type != azuresim.TypeManagedCluster {
				return time.Second
			}
			ends = w.clock.Now().Add(creation)
			return creation
		}
	})
	calls := w.callCounts()
	w.addDemo()

	w.until(resync, w.settled)

	w.Expect(w.clock.Since(ends)).To(BeNumerically("<=", poll/3))
	w.Expect(calls()["GET managedClusters/demo"]+calls()[listCall]).To(BeNumerically("<", int(creation/(poll/3))), "it looks less often at first")
	w.Expect(calls()).NotTo(HaveKey(ContainSubstring("operations/")))
}

func TestAManagerStaysInsideAzuresLimitsThroughRestartsAndKeepsQuietAboutIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(simulator *azuresim.Options, manager *Options) {
		simulator.Throttle, manager.Azure.BudgetShare = true, 0.75
	})
	w.addFleet()
	w.settle()
	kubernetesWrites := w.kubernetesWrites

	// Without a budget, these would ask for credentials 90 times in a bucket of 60.
	for range 30 {
		w.restart()
		w.runFor(100 * time.Millisecond)
	}
	w.runFor(2 * listPeriod)

	w.Expect(w.azure.Requests()).NotTo(ContainElement(HaveField("Status", http.StatusTooManyRequests)))
	w.Expect(w.kubernetesWrites).To(Equal(kubernetesWrites))
}

func TestAChangeGoesAheadOfTheChecksAfterARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(_ *azuresim.Options, manager *Options) { manager.Azure.BudgetShare = 0.75 })
	w.addFleet()
	w.settle()
	w.restart()
	writes, calls := w.writes(), w.callCounts()

	edit(w, "c2", func(cp *controlPlane) { cp.Spec.SKU.Tier = infrav1.SKUTierStandard })
	w.until(poll, func() bool { return len(writes()) > 0 })

	w.Expect(calls()).NotTo(Or(HaveKey("GET managedClusters/c0"), HaveKey("GET managedClusters/c1")))

	w.settle()
	w.restart()
	w.runFor(2 * poll)
	writes = w.writes()
	w.setInAzure(w.fleetID(0), "sku.tier", "Standard")
	w.until(listPeriod-poll, func() bool { return len(writes()) > 0 }) // The first list comes on time.
}

func TestResyncsAreSpreadOverThePeriod(t *testing.T) {
	g := NewWithT(t)
	now := time.Now()
	perTenth := make([]int, 10)
	for i := range 1000 {
		age := now.Sub(scheduler.ResyncStart(client.ObjectKey{Namespace: "fleet", Name: fmt.Sprint("cluster-", i)}, now, time.Hour))
		perTenth[age/(time.Hour/10)]++
	}
	g.Expect(perTenth).To(HaveEach(BeNumerically("~", 100, 50)))
}

func TestASubscriptionThatHangsOrIsThrottledDelaysNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(_ *azuresim.Options, manager *Options) { manager.ControlPlaneConcurrency = 1 })
	const hanging, throttled = "0000000a-0000-0000-0000-000000000000", "0000000b-0000-0000-0000-000000000000"
	for cluster, subscription := range map[string]string{"hangs": hanging, "behind": hanging, "throttled": throttled} {
		w.addCluster(cluster, func(cp *controlPlane) { cp.Spec.SubscriptionID = subscription })
	}
	w.addDemo()
	w.azure.AddFault(azuresim.Fault{URL: hanging, Hang: azuresim.HangBefore})
	w.azure.AddFault(azuresim.Fault{URL: throttled, Status: http.StatusTooManyRequests, Code: "Throttled", RetryAfter: 3000})

	// One worker is stuck in a call. It has a client and a log of its own, since the world's are not for concurrent use.
	stuck := make(chan struct{})
	patient := w.options
	patient.Azure.CallTimeout = time.Hour
	other := newReconcilers(patient, w.api.Client, w.api.Client, &world{})
	other.Scheduler.Limiters = w.manager.Scheduler.Limiters
	go func() {
		defer close(stuck)
		_, _ = other.controlPlanes.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKey{Namespace: w.namespace, Name: "hangs"}})
	}()
	w.Eventually(w.azure.Requests, time.Minute).ShouldNot(BeEmpty())

	w.until(resync/2, func() bool { return w.pool("user").Status.Ready })

	perSubscription := map[string]int{}
	for _, request := range w.azure.Requests() {
		perSubscription[strings.Split(request.URL, "/")[2]]++
	}
	w.Expect(perSubscription).To(And(HaveKeyWithValue(hanging, 1), HaveKeyWithValue(throttled, 1)))
	w.azure.ClearFaults()
	<-stuck
}

func TestOnlySoManyClustersUpgradeAtOnceAndTheRestSaySo(t *testing.T) {
	t.Parallel()
	w := fleetWithOneUpgradePlace(t)
	for i := range 3 {
		edit(w, fmt.Sprint("c", 2-i), func(cp *controlPlane) { cp.Spec.Version = "v1.34.1" })
		edit(w, fmt.Sprint("p", 2-i), func(mp *clusterv1.MachinePool) { mp.Spec.Template.Spec.Version = "v1.34.1" })
		w.runFor(0)
	}
	w.Expect(get[controlPlane](w, "c0").Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.UpgradeQueuedReason, "--max-concurrent-upgrades"))
	w.Expect(gathered(w, fleetmetrics.Collector{Env: w.manager.Env, Elected: closed()})).To(And(
		HaveKeyWithValue("capaks_upgrades running", 1.0), HaveKeyWithValue("capaks_upgrades queued", 2.0), HaveKeyWithValue("capaks_clusters progressing", 3.0)))

	w.restart() // c0 now has its pass before c2, which is the one upgrading.
	most := 0
	w.until(resync/2, func() bool {
		upgrading := 0
		for i := range 3 {
			if w.inAzure(w.fleetID(i), "properties.provisioningState") != "Succeeded" ||
				w.inAzure(fmt.Sprint(w.fleetID(i), "/agentPools/p", i), "properties.provisioningState") != "Succeeded" {
				upgrading++
			}
		}
		most = max(most, upgrading)
		return w.settled()
	})

	w.Expect(most).To(Equal(1))
	w.Expect(w.inAzure(w.fleetID(0)+"/agentPools/p0", "properties.currentOrchestratorVersion")).To(Equal("1.34.1"))
}

func closed() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}

// gathered returns each series' value or count, by its name and its labels' values.
func gathered(g Gomega, collectors ...prometheus.Collector) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	g.Expect(err).NotTo(HaveOccurred())
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			key := family.GetName()
			for _, label := range metric.GetLabel() {
				key += " " + label.GetValue()
			}
			series[key] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
		}
	}
	return series
}

// It is not parallel, since it counts what the whole process has.
func TestChurnLeavesNothingBehindInTheManagerAndIsCounted(t *testing.T) {
	w := newWorld(t)
	before := gathered(w, metrics.Collectors()...)
	cycle := func() {
		w.addDemo()
		w.settle()
		w.setInAzure(w.poolID("user"), "properties.count", 5)
		w.runFor(listPeriod)
		w.settle()
		w.deleteDemo()
		for _, gone := range []work{{w.manager.controlPlanes, name}, {w.manager.pools, "system"}, {w.manager.pools, "user"}} {
			w.reconcile(gone)
		}
	}
	cycle()
	goroutines := runtime.NumGoroutine()
	cycle()

	w.Eventually(runtime.NumGoroutine, time.Minute).Should(BeNumerically("<=", goroutines+2))
	w.Expect(w.manager.Scheduler.Watcher.Next()).To(BeZero(), "nothing is watched any more")
	w.Expect(w.manager.PendingWrites.Len()).To(BeZero())
	w.Expect(w.manager.Scheduler.Limiters[scheduler.Pool].InUse()).To(BeEmpty())
	w.Expect(w.manager.Scheduler.Upgrades.Running()).To(BeZero())

	after := gathered(w, metrics.Collectors()...)
	for series, want := range map[string]float64{
		"capaks_drift_corrections_total managedclusters/agentpools":      2,
		"capaks_azure_requests_total PUT managedclusters 201":            2,
		"capaks_azure_operation_duration_seconds Create managedclusters": 2,
	} {
		w.Expect(after[series]-before[series]).To(Equal(want), series)
	}
	w.Expect(after).NotTo(HaveKey(Or(ContainSubstring(name), ContainSubstring(w.subscription))))
}

func TestAfterARestartUnfinishedWorkIsQueuedAheadOfTheChecks(t *testing.T) {
	g := NewWithT(t)
	queue := priorityqueue.New[ctrl.Request](t.Name())
	defer queue.ShutDown()
	synced := infrav1.Conditions{{Type: infrav1.SyncedCondition, Status: metav1.ConditionTrue, ObservedGeneration: 1}}
	for _, cp := range []*controlPlane{
		{ObjectMeta: metav1.ObjectMeta{Name: "settled", Generation: 1}, Status: infrav1.AzureManagedControlPlaneStatus{Conditions: synced}},
		{ObjectMeta: metav1.ObjectMeta{Name: "edited", Generation: 2}, Status: infrav1.AzureManagedControlPlaneStatus{Conditions: synced}},
		{ObjectMeta: metav1.ObjectMeta{Name: "creating"}, Status: infrav1.AzureManagedControlPlaneStatus{LongRunningOperationStates: []infrav1.Future{{}}}},
	} {
		for _, h := range []handler.EventHandler{&handler.EnqueueRequestForObject{}, scheduler.UnfinishedFirst} {
			h.Create(t.Context(), event.CreateEvent{Object: cp, IsInInitialList: true}, queue)
		}
	}

	g.Eventually(queue.Len).Should(Equal(3))
	for _, want := range []string{"creating", "edited", "settled"} {
		next, _ := queue.Get()
		g.Expect(next.Name).To(Equal(want))
	}
}
