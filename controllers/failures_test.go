package controllers

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// failingPart is a resource of the usual cluster, and a way to make it need a write.
type failingPart struct {
	// readURL is set for a part that is read from its parent's body.
	readURL     string
	url, method string
	// immediate says that Azure makes the change without an operation, so that none can fail.
	immediate  bool
	declare    func(w *world, value string)
	inAzure    func(w *world) any
	conditions func(w *world) infrav1.Conditions
}

// freeTextSetting is a setting of the cluster that takes any text, and that messages do not redact.
const freeTextSetting = "properties.azureMonitorProfile.metrics.kubeStateMetrics.metricLabelsAllowlist"

func controlPlaneConditions(w *world) infrav1.Conditions { return w.controlPlane().Status.Conditions }

func (p failingPart) urlOf(fault azuresim.Fault) string {
	if fault.Method == http.MethodGet {
		return cmp.Or(p.readURL, p.url)
	}
	return p.url
}

var failingParts = map[string]failingPart{
	"cluster": {
		url: `/managedClusters/demo\?`, method: http.MethodPut,
		declare: func(w *world, value string) {
			edit(w, name, withSpec(w, `armProperties: {properties: {azureMonitorProfile: {metrics: {enabled: true, kubeStateMetrics: {metricLabelsAllowlist: `+value+`}}}}}`))
		},
		inAzure:    func(w *world) any { return w.inAzure(w.clusterID(), freeTextSetting) },
		conditions: controlPlaneConditions,
	},
	"cluster tags": {
		url: `/managedClusters/demo\?`, method: http.MethodPatch,
		declare: func(w *world, value string) {
			edit(w, name, func(cp *controlPlane) {
				cp.Spec.ASOManagedClusterPatches = []string{"spec: {tags: {round: " + value + "}}"}
			})
		},
		inAzure:    func(w *world) any { return w.inAzure(w.clusterID(), "tags.round") },
		conditions: controlPlaneConditions,
	},
	"pool": {
		url: `/agentPools/user\?`, readURL: `/managedClusters/demo\?`, method: http.MethodPut,
		declare: func(w *world, value string) {
			edit(w, "user", func(pool *managedPool) { pool.Spec.NodeLabels = map[string]string{"round": value} })
		},
		inAzure:    func(w *world) any { return w.inAzure(w.poolID("user"), "properties.nodeLabels.round") },
		conditions: func(w *world) infrav1.Conditions { return w.pool("user").Status.Conditions },
	},
	"network": {
		url: `/virtualNetworks/demo\?`, method: http.MethodPatch, immediate: true,
		declare:    func(w *world, value string) { w.tagDemo("round", value) },
		inAzure:    func(w *world) any { return w.inAzure(w.networkID(name, name), "tags.round") },
		conditions: controlPlaneConditions,
	},
	"subnet": {
		url: `/subnets/demo\?`, method: http.MethodPut,
		declare: func(w *world, value string) {
			edit(w, name, withSpec(w, `virtualNetwork: {subnet: {serviceEndpoints: [{service: Microsoft.`+value+`, locations: [westeurope]}]}}`))
		},
		inAzure: func(w *world) any {
			endpoints, _ := w.inAzure(w.networkID(name, name)+"/subnets/"+name, "properties.serviceEndpoints").([]any)
			w.Expect(endpoints).To(HaveLen(1))
			return strings.TrimPrefix(drift.Text(endpoints[0].(drift.Document), "service"), "Microsoft.")
		},
		conditions: controlPlaneConditions,
	},
}

// forEachFailingPart runs a subtest for each part, in a world of its own in which the usual cluster is up.
func forEachFailingPart(t *testing.T, test func(w *world, part failingPart)) {
	t.Helper()
	for partName, part := range failingParts {
		t.Run(partName, func(t *testing.T) {
			t.Parallel()
			test(settledDemo(t), part)
		})
	}
}

// untilShown runs until conditions hold Synced with a reason and texts.
func (w *world) untilShown(conditions func(*world) infrav1.Conditions, reason string, texts ...string) {
	w.t.Helper()
	w.until(resync/2, func() bool {
		shown, _ := haveCondition(infrav1.SyncedCondition, reason, texts...).Match(conditions(w))
		return shown
	})
}

// logUpTo sets the manager's verbosity.
func (w *world) logUpTo(verbosity int) {
	w.ctx = logr.NewContext(w.ctx, funcr.New(func(_, args string) { w.logs = append(w.logs, args) }, funcr.Options{Verbosity: verbosity}))
}

// putOrPatch is for callTimes.
const putOrPatch = "PUT|PATCH"

// callTimes returns a function that lists when matching calls were made, from now on.
func (w *world) callTimes(methodRegexp, urlRegexp string) func() []time.Time {
	from, method, pattern := len(w.azure.Requests()), regexp.MustCompile(methodRegexp), regexp.MustCompile(urlRegexp)
	return func() (times []time.Time) {
		for _, request := range w.azure.Requests()[from:] {
			if method.MatchString(request.Method) && pattern.MatchString(request.URL) {
				times = append(times, request.Time)
			}
		}
		return times
	}
}

// wipeEveryStatus does what clusterctl move, or a restore from backup, does.
func (w *world) wipeEveryStatus() {
	w.t.Helper()
	wipe := func(object client.Object) {
		w.Expect(w.client.Status().Patch(w.ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"status": null}`)))).To(Succeed())
	}
	for _, object := range list[controlPlane](w) {
		wipe(object)
	}
	for _, object := range list[managedPool](w) {
		wipe(object)
	}
	for _, object := range list[infrav1.AzureManagedCluster](w) {
		wipe(object)
	}
}

func TestEachFailureIsShownAndMendsItselfOnceItsCauseIsGone(t *testing.T) {
	t.Parallel()
	const get, unreadable = http.MethodGet, "cannot be read"
	// A fault without a method is for the part's write.
	failures := []struct {
		fault        azuresim.Fault
		reason, text string
	}{
		{azuresim.Fault{FailOperation: true, Code: "AllocationFailed"}, infrav1.FailedReason, ""},
		{azuresim.Fault{Status: 409, Code: "OperationNotAllowed", Flat: true}, infrav1.AzureBusyReason, ""},
		{azuresim.Fault{Status: 412, Code: "PreconditionFailed"}, infrav1.AzureBusyReason, ""},
		{azuresim.Fault{Status: 429, Code: "Throttled", RetryAfter: 40}, infrav1.ThrottledReason, ""},
		{azuresim.Fault{Status: 503, Code: "ServiceUnavailable", RetryAfter: 40}, infrav1.RetryingReason, ""},
		{azuresim.Fault{Status: 400, Code: "ErrCode_InsufficientVCPUQuota"}, infrav1.QuotaExceededReason, ""},
		{azuresim.Fault{Method: get, Status: 409, Code: "Conflict"}, infrav1.AzureBusyReason, ""},
		{azuresim.Fault{Method: get, Status: 429, Code: "Throttled", RetryAfter: 40}, infrav1.ThrottledReason, ""},
		{azuresim.Fault{Method: get, Status: 503, Code: "ServiceUnavailable", RetryAfter: 40}, infrav1.RetryingReason, ""},
		{azuresim.Fault{Method: get, Body: azuresim.BodyEmpty}, infrav1.RetryingReason, unreadable},
		{azuresim.Fault{Method: get, Body: azuresim.BodyCutOff}, infrav1.RetryingReason, unreadable},
		{azuresim.Fault{Method: get, Body: azuresim.BodyWrongShape}, infrav1.RetryingReason, unreadable},
	}
	forEachFailingPart(t, func(w *world, part failingPart) {
		for i, failure := range failures {
			fault, value := failure.fault, fmt.Sprint("r", i)
			if fault.FailOperation && part.immediate {
				continue
			}
			fault.Method, fault.URLRegexp, fault.Message = cmp.Or(fault.Method, part.method), part.urlOf(fault), "It went wrong in round "+value
			w.t.Logf("round %d: %s %d %s%s", i, fault.Method, fault.Status, fault.Code, fault.Body)
			if failure.text == "" {
				failure.text = fault.Code + ": " + fault.Message
			}
			w.clock.Step(poll)
			w.azure.AddFault(fault)
			calls := w.callTimes(fault.Method, fault.URLRegexp)
			part.declare(w, value)
			w.untilShown(part.conditions, failure.reason, failure.text)

			if fault.RetryAfter > 0 {
				w.runFor(39 * time.Second)
				w.reconcileAll()
				w.Expect(calls()).To(HaveLen(1), "calls before Retry-After")
				w.Expect(part.conditions(w)).To(haveCondition(infrav1.SyncedCondition, failure.reason, failure.text))
			}
			w.Expect(part.conditions(w)).To(beAvailable())
			w.azure.ClearFaults()
			w.settle()
			w.Expect(part.inAzure(w)).To(Equal(value))
		}

		// The answer to a write is not needed: the next read shows what came of it.
		for _, fault := range []azuresim.Fault{{Body: azuresim.BodyEmpty}, {Body: azuresim.BodyCutOff}, {Body: azuresim.BodyWrongShape}, {ExpireOperation: true}} {
			fault.Method, fault.URLRegexp, fault.Times = part.method, part.url, 1
			w.azure.AddFault(fault)
			writes, value := w.callTimes(putOrPatch, part.url), "answer-"+string(fault.Body)+"x"
			part.declare(w, value)
			w.settle()
			w.Expect(part.inAzure(w)).To(Equal(value))
			w.Expect(writes()).To(HaveLen(1), "%+v", fault)
		}
	})
}

func TestCallsThatHangAreGivenUpAndTheWorkGoesOn(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.options.Azure.CallTimeout = 500 * time.Millisecond
	w.restart()
	for _, part := range failingParts {
		for i, fault := range []azuresim.Fault{{Method: http.MethodGet, Hang: azuresim.HangBefore}, {Method: part.method, Hang: azuresim.HangAfter}} {
			fault.URLRegexp, fault.Times = part.urlOf(fault), 1
			w.azure.AddFault(fault)
			value := fmt.Sprint("r", i)
			part.declare(w, value)
			w.untilShown(part.conditions, infrav1.RetryingReason, "deadline exceeded")
			// On a busy machine healthy calls time out too, and each lengthens the back-off.
			w.until(6*resync, w.settled)
			w.runFor(0)
			w.Expect(part.inAzure(w)).To(Equal(value))
		}
	}
}

func TestRepeatsBackOffButACorrectedSpecIsSentAtOnce(t *testing.T) {
	t.Parallel()
	forEachFailingPart(t, func(w *world, part failingPart) {
		for i, fault := range []azuresim.Fault{{FailOperation: true, ExpireOperation: true}, {Status: 400, Code: "QuotaExceeded"}} {
			if fault.FailOperation && part.immediate {
				continue
			}
			// A PATCH whose operation has failed is repeated as a PUT.
			for _, method := range []string{http.MethodPut, http.MethodPatch} {
				fault.Method, fault.URLRegexp = method, part.url
				w.azure.AddFault(fault)
			}
			writes := w.callTimes(putOrPatch, part.url)
			part.declare(w, fmt.Sprint("wrong", i))
			w.until(resync, func() bool { return len(writes()) == 3 })
			w.runFor(4 * poll)
			times := writes()
			w.Expect(times).To(HaveLen(3))
			w.Expect(times[2].Sub(times[1])).To(BeNumerically(">", times[1].Sub(times[0])))

			w.azure.ClearFaults()
			part.declare(w, fmt.Sprint("right", i))
			w.runFor(0)
			w.Expect(part.inAzure(w)).To(Equal(fmt.Sprint("right", i)))
			w.settle()
		}
	})
}

func TestANetworkThatWasCreatedFailedIsShownAndRepairedWithBackOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	network := failingParts["network"]
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URLRegexp: network.url, FailOperation: true, Code: "InternalServerError", Message: "No network"})
	puts := w.callTimes(http.MethodPut, network.url)
	w.addSmallDemo()

	w.untilShown(network.conditions, infrav1.FailedReason, "InternalServerError: No network")
	w.until(resync, func() bool { return len(puts()) == 3 })
	times := puts()
	w.Expect(times[2].Sub(times[1])).To(BeNumerically(">", times[1].Sub(times[0])))

	w.azure.ClearFaults()
	w.until(resync, w.settled)
	w.Expect(w.stateInAzure(w.networkID(name, name))).To(Equal("Succeeded"))
}

func TestAPoolThatWasCreatedFailedIsNotReadyUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/agentPools/extra", FailOperation: true, Code: "AllocationFailed", Message: "No capacity"})
	w.addPool(name, "extra", infrav1.NodePoolModeUser)
	conditions := func(w *world) infrav1.Conditions { return w.pool("extra").Status.Conditions }
	expectNotReady := func() {
		w.untilShown(conditions, infrav1.FailedReason, "AllocationFailed: No capacity")
		status := w.pool("extra").Status
		w.Expect(status.Ready).To(BeFalse())
		w.Expect(status.Initialization.Provisioned).To(BeNil())
		w.Expect(kube.IsTrue(status.Conditions, infrav1.AvailableCondition)).To(BeFalse())
	}
	expectNotReady()
	w.wipeEveryStatus()
	w.restart()
	expectNotReady()

	w.azure.ClearFaults()
	w.settle()
	w.Expect(w.pool("extra").Status.Ready).To(BeTrue())
	w.Expect(w.pool("extra").Status.LongRunningOperationStates).To(BeEmpty())
	w.Expect(w.pool("extra").Spec.ProviderIDList).To(HaveLen(2))
}

func TestCorrectingAPoolRepairsTheClusterWhoseCreationItFailed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	cluster := failingParts["cluster"]
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/managedClusters/", FailOperation: true, Code: "QuotaExceeded", Message: "Too many cores"})
	puts := w.callTimes(http.MethodPut, cluster.url)
	w.addCluster(name)
	w.addPool(name, "system", infrav1.NodePoolModeSystem)
	w.untilShown(cluster.conditions, infrav1.FailedReason, "QuotaExceeded: Too many cores")
	w.Expect(w.controlPlane().Status.Ready).To(BeFalse())
	w.Expect(w.pool("system").Status.Ready).To(BeFalse())
	w.until(3*resync, func() bool { return len(puts()) == 5 })
	w.runFor(4 * poll)

	w.azure.ClearFaults()
	edit(w, "system", func(mp *clusterv1.MachinePool) { mp.Spec.Replicas = new(int32(1)) })
	w.until(8*poll, w.settled)
	w.Expect(w.pool("system").Spec.ProviderIDList).To(HaveLen(1))
}

func TestNeitherAFailedNorAPendingOperationBlocksADeletion(t *testing.T) {
	t.Parallel()
	for state, fault := range map[string]azuresim.Fault{"failed": {FailOperation: true}, "pending": {HoldOperation: true}} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			w := settledDemo(t)
			fault.Method = http.MethodPut
			w.azure.AddFault(fault)

			failingParts["pool"].declare(w, "stuck")
			w.runFor(2 * poll)
			w.Expect(w.inAzure(w.poolID("user"), "properties.provisioningState")).NotTo(Equal("Succeeded"))
			w.delete(get[clusterv1.MachinePool](w, "user"))
			w.until(3*poll, func() bool { return w.pool("user") == nil })
			w.Expect(w.azure.ResourceIDs()).NotTo(ContainElement(w.poolID("user")))

			failingParts["cluster"].declare(w, "stuck")
			w.runFor(2 * poll)
			w.Expect(w.inAzure(w.clusterID(), "properties.provisioningState")).NotTo(Equal("Succeeded"))
			w.deleteDemo()
			w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
		})
	}
}

func TestADeletionThatIsRefusedOrFailsIsShownAndRepeated(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	for _, deletion := range []struct {
		object client.Object
		parts  []string
	}{{get[clusterv1.MachinePool](w, "user"), []string{"pool"}}, {get[clusterv1.Cluster](w, name), []string{"cluster", "network"}}} {
		for _, partName := range deletion.parts {
			url := failingParts[partName].url
			w.azure.AddFault(azuresim.Fault{Method: http.MethodDelete, URLRegexp: url, Times: 1, Status: 503, RetryAfter: 50, Code: "Unwell", Message: partName})
			w.azure.AddFault(azuresim.Fault{Method: http.MethodDelete, URLRegexp: url, Times: 1, FailOperation: true, Code: "Stuck", Message: partName})
		}
		w.delete(deletion.object)
		for _, partName := range deletion.parts {
			part := failingParts[partName]
			w.untilShown(part.conditions, infrav1.RetryingReason, "Unwell: "+partName)
			deletes := w.callTimes(http.MethodDelete, part.url)
			w.runFor(49 * time.Second)
			w.Expect(deletes()).To(BeEmpty())
			w.untilShown(part.conditions, infrav1.DeletionFailedReason, "Stuck: "+partName)
		}
		w.until(resync, func() bool { return w.pool("user") == nil })
	}
	w.until(resync, func() bool { return w.controlPlane() == nil })
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}
