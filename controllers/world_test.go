package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	testingclock "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rolloutv1 "github.com/capaks/cluster-api-provider-aks/api/rollout/v1alpha1"
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/credentials"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	poll   = 15 * time.Second
	resync = 10 * time.Minute
	// day is the time between a cluster's full checks.
	day = 24 * resync
	// operationTime is how long each of Azure's operations takes: long enough to be seen running.
	operationTime = 20 * time.Second
)

var worlds atomic.Int64

// world is a namespace, a simulated Azure and the controllers between them, under one fake clock. It stands in for the
// work queues: an object is reconciled when the time that it asked for has come, or when anything in the namespace has changed,
// apart from what its own reconcile has written to it.
type world struct {
	*WithT
	t            testing.TB
	ctx          context.Context
	namespace    string
	subscription string
	clock        *testingclock.FakeClock
	azure        *azuresim.Server
	api          *sharedAPI
	client       client.Client
	options      Options
	manager      *reconcilers
	workloads    workloads

	events []recordedEvent
	logs   []string
	// kubernetesWrites counts the controllers' writes, and changes everyone's.
	kubernetesWrites, changes int
	queue                     map[string]queued
	// written lists the objects that the running reconcile has written.
	written []client.Object
}

type queued struct {
	due     time.Time
	changes int
	// failures counts the errors in a row.
	failures int
}

type recordedEvent struct{ Object, Type, Reason, Note string }

// newWorld starts a world with an identity and no cluster. configure may change the simulator's and the manager's options.
func newWorld(t testing.TB, configure ...func(*azuresim.Options, *Options)) *world {
	t.Helper()
	n, start := nextWorld()
	w := &world{
		WithT: NewWithT(t), t: t, namespace: namespaceOf(n), subscription: fmt.Sprintf("00000000-0000-0000-0000-%012d", n),
	}
	w.clock = testingclock.NewFakeClock(start)
	w.ctx = logr.NewContext(t.Context(), funcr.New(func(_, args string) { w.logs = append(w.logs, args) }, funcr.Options{Verbosity: 4}))
	simulator := azuresim.Options{Clock: w.clock, Duration: func(azuresim.Operation) time.Duration { return operationTime }}
	w.options.Azure = azure.Options{Clock: w.clock, Version: "v0.0.0-test", CallTimeout: time.Minute, Poll: poll, Resync: resync}
	w.options.Watch.Period = 4 * poll
	for _, change := range configure {
		change(&simulator, &w.options)
	}
	var err error
	w.azure, err = azuresim.Start(simulator)
	w.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(w.azure.Close)
	w.api, err = apiFor(t)
	w.Expect(err).NotTo(HaveOccurred())
	w.client = w.api.newCachedClient(func(client.Object) { w.changes++ })

	w.options.Azure.Transport = w.azure.Client()
	w.options.Credentials = credentials.Options{Transport: w.azure.Client(), Clock: w.clock, CustomCloud: &cloud.Configuration{
		ActiveDirectoryAuthorityHost: w.azure.URL(),
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: w.azure.URL(), Audience: w.azure.URL()}},
	}}
	w.serveWorkloads(simulator.TokenLifetime)
	w.restart()
	w.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.namespace}})
	w.addIdentity()
	return w
}

func namespaceOf(world int64) string { return fmt.Sprintf("world-%d", world) }

// nextWorld returns a new world's number and the time at which it begins. The usual cluster's full check has just ended
// then, and a resync period has begun, so that every run of a test makes the same calls.
func nextWorld() (int64, time.Time) {
	for {
		n := worlds.Add(1)
		cluster := client.ObjectKey{Namespace: namespaceOf(n), Name: name}
		start := scheduler.ResyncStart(cluster, time.Now(), resync)
		if scheduler.InFullCheck(cluster, start.Add(-resync), scheduler.NewTimings(poll, resync)) {
			return n, start
		}
	}
}

// restart replaces the controllers with new ones that remember nothing.
func (w *world) restart() {
	c := w.api.newCachedClient(func(object client.Object) {
		w.changes++
		w.kubernetesWrites++
		w.written = append(w.written, object)
	})
	w.manager = newReconcilers(w.options, c, w.api.Client, w)
	w.queue, w.workloads.exchanges = map[string]queued{}, nil
	w.manager.Scheduler.Wake = func(who scheduler.Key) {
		k := w.workOf(who.Kind, who.Name)
		last := w.queue[k.key()]
		last.changes = -1
		w.queue[k.key()] = last
	}
}

// avoidResyncs restarts the controllers with a long resync period, which begins for none of the clusters in the next two hours.
// None of them is in its full check either.
func (w *world) avoidResyncs(clusters ...string) {
	const period, quiet = 1000 * time.Hour, 2 * time.Hour
	for slices.ContainsFunc(clusters, func(cluster string) bool {
		key := client.ObjectKey{Namespace: w.namespace, Name: cluster}
		start := scheduler.ResyncStart(key, w.clock.Now().Add(quiet), period)
		return start.After(w.clock.Now()) || scheduler.InFullCheck(key, start, scheduler.NewTimings(poll, period))
	}) {
		w.clock.Step(quiet)
	}
	w.options.Azure.Resync = period
	w.restart()
}

// avoidFullChecks restarts the controllers with another resync period, at a time when none of the clusters has its full check
// in the present period or the next seven. A full check reads everything again, which would spoil a count of reads.
func (w *world) avoidFullChecks(period time.Duration, clusters ...string) {
	timings := scheduler.NewTimings(poll, period)
	for slices.ContainsFunc(clusters, func(cluster string) bool {
		last := scheduler.ResyncStart(client.ObjectKey{Namespace: w.namespace, Name: cluster}, w.clock.Now().Add(7*period), timings.FullCheck)
		return last.Add(period).After(w.clock.Now())
	}) {
		w.clock.Step(period)
	}
	w.options.Azure.Resync = period
	w.restart()
}

// Eventf makes the world the controllers' event recorder.
func (w *world) Eventf(regarding, _ runtime.Object, eventType, reason, _, note string, args ...any) {
	name := ""
	if object, ok := regarding.(client.Object); ok {
		name = object.GetName()
	}
	w.events = append(w.events, recordedEvent{name, eventType, reason, fmt.Sprintf(note, args...)})
}

// work is one object and its reconciler.
type work struct {
	reconcile.Reconciler
	name string
}

func (w *world) workOf(kind scheduler.Kind, name string) work {
	if kind == scheduler.Pool {
		return work{w.manager.pools, name}
	}
	return work{w.manager.controlPlanes, name}
}

func (w *world) allWork() []work {
	var all []work
	for _, object := range list[infrav1.AzureManagedControlPlane](w) {
		all = append(all, work{w.manager.controlPlanes, object.Name})
	}
	for _, object := range list[infrav1.AzureManagedMachinePool](w) {
		all = append(all, work{w.manager.pools, object.Name})
	}
	for _, object := range list[infrav1.AzureManagedCluster](w) {
		all = append(all, work{w.manager.managedClusters, object.Name})
	}
	for _, object := range list[rolloutv1.RolloutPolicy](w) {
		all = append(all, work{w.manager.rollouts, object.Name})
	}
	return append(all, work{w.manager.identitySecrets, secretName})
}

func (k work) key() string { return fmt.Sprintf("%T/%s", k.Reconciler, k.name) }

func (w *world) reconcile(k work) {
	last := w.queue[k.key()]
	next := queued{changes: w.changes}
	w.written, w.queue[k.key()] = nil, next
	result, err := k.Reconcile(w.ctx, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: w.namespace, Name: k.name}})
	for _, object := range w.written {
		if kind, scheduled := scheduler.KindOf(object); scheduled && w.workOf(kind, object.GetName()) == k {
			next.changes++
		}
	}
	if woken := w.queue[k.key()].changes < 0; woken {
		next.changes = -1
	}
	if err != nil {
		w.logs = append(w.logs, "Reconciler error: "+err.Error())
		result.RequeueAfter, next.failures = min(time.Second<<min(last.failures, 10), 4*poll), last.failures+1
	}
	if result.RequeueAfter > 0 {
		next.due = w.clock.Now().Add(result.RequeueAfter)
	}
	// As in a work queue, an earlier timer stays set.
	if last.due.After(w.clock.Now()) && (next.due.IsZero() || last.due.Before(next.due)) {
		next.due = last.due
	}
	w.queue[k.key()] = next
}

// reconcileAll forces one pass over every object.
func (w *world) reconcileAll() {
	for _, k := range w.allWork() {
		w.reconcile(k)
	}
}

// drain does all the work that is due now, or until done, and returns when the next is due.
func (w *world) drain(done func() bool) time.Time {
	w.t.Helper()
	for range 100 {
		w.playClusterAPI()
		w.workloads.answer()
		for _, look := range w.manager.Scheduler.Watcher.Due() {
			look(w.ctx)
		}
		next, idle := w.clock.Now().Add(resync), true
		if look := w.manager.Scheduler.Watcher.Next(); !look.IsZero() && look.Before(next) {
			next = look
		}
		for _, k := range w.allWork() {
			last, seen := w.queue[k.key()]
			if !seen || last.changes != w.changes || !last.due.IsZero() && !last.due.After(w.clock.Now()) {
				w.reconcile(k)
				if idle = false; done() {
					return w.clock.Now()
				}
			} else if !last.due.IsZero() && last.due.Before(next) {
				next = last.due
			}
		}
		if idle {
			return next
		}
	}
	w.t.Fatalf("the controllers wake each other without end\n%s", w.describe())
	return time.Time{}
}

// run lets the controllers work until done, which it asks after every reconcile, or until the clock has moved on by limit.
func (w *world) run(limit time.Duration, done func() bool) bool {
	w.t.Helper()
	for end := w.clock.Now().Add(limit); ; {
		next := w.drain(done)
		if done() {
			return true
		}
		if next.After(end) {
			w.clock.SetTime(end)
			return false
		}
		w.clock.SetTime(next)
	}
}

// runFor lets that much time pass.
func (w *world) runFor(duration time.Duration) {
	w.t.Helper()
	w.run(duration, func() bool { return false })
}

// until fails the test unless done comes true within limit.
func (w *world) until(limit time.Duration, done func() bool) {
	w.t.Helper()
	if !w.run(limit, done) {
		w.t.Fatalf("it did not happen within %s\n%s", limit, w.describe())
	}
}

// settle runs until every object is Ready and Azure is idle. It is quicker than a resync, so it does not find drift.
func (w *world) settle() {
	w.t.Helper()
	w.runFor(0)
	w.until(resync/2, w.settled)
	w.runFor(0)
}

// resettle lets the controllers find what has changed in Azure, and settles.
func (w *world) resettle() {
	w.t.Helper()
	w.runFor(resync + resync/5)
	w.until(3*resync, w.settled)
}

func (w *world) settled() bool {
	for _, conditions := range w.allConditions() {
		if !kube.IsTrue(conditions, infrav1.ReadyCondition) {
			return false
		}
	}
	return !w.azure.Busy()
}

func (w *world) allConditions() map[string]infrav1.Conditions {
	all := map[string]infrav1.Conditions{}
	for _, object := range list[infrav1.AzureManagedControlPlane](w) {
		all["control plane "+object.Name] = object.Status.Conditions
	}
	for _, object := range list[infrav1.AzureManagedMachinePool](w) {
		all["pool "+object.Name] = object.Status.Conditions
	}
	return all
}

// describe is for the message of a failed test.
func (w *world) describe() string {
	var text strings.Builder
	for name, conditions := range w.allConditions() {
		for _, c := range conditions {
			if c.Status != metav1.ConditionTrue && c.Type != infrav1.PausedCondition {
				fmt.Fprintf(&text, "%s: %s is %s, %s: %s\n", name, c.Type, c.Status, c.Reason, c.Message)
			}
		}
	}
	requests := w.azure.Requests()
	for _, r := range requests[max(0, len(requests)-15):] {
		fmt.Fprintf(&text, "%d %s %s\n", r.Status, r.Method, shortPath(r.URL))
	}
	fmt.Fprintln(&text, strings.Join(w.logs[max(0, len(w.logs)-5):], "\n"))
	return text.String()
}

// shortPath is the last two segments of a URL's path, such as agentPools/pool0. A role assignment's name is a GUID that
// differs from world to world, so its scope stands in for that, as in roleAssignments/subnets/demo.
func shortPath(url string) string {
	path, _, _ := strings.Cut(url, "?")
	if scope, _, found := strings.Cut(path, "/providers/Microsoft.Authorization/roleAssignments/"); found {
		return "roleAssignments/" + shortPath(scope)
	}
	segments := strings.Split(path, "/")
	return strings.Join(segments[len(segments)-2:], "/")
}

// writes returns a function that lists Azure's writes from now on, each as in "PUT agentPools/pool0".
func (w *world) writes() func() []string {
	from := len(w.azure.Requests())
	return func() []string {
		var writes []string
		for _, request := range w.azure.Requests()[from:] {
			if request.IsWrite() {
				writes = append(writes, request.Method+" "+shortPath(request.URL))
			}
		}
		return writes
	}
}

// expectRest fails the test if anything is written, to Azure or to Kubernetes, over two resyncs and a restart.
func (w *world) expectRest() {
	w.t.Helper()
	w.runFor(0)
	writes, kubernetesWrites, events := w.writes(), w.kubernetesWrites, len(w.events)
	w.runFor(resync + resync/5)
	w.restart()
	w.runFor(resync + resync/5)
	w.Expect(writes()).To(BeEmpty(), w.describe)
	w.Expect(w.kubernetesWrites).To(Equal(kubernetesWrites), "writes to Kubernetes at rest")
	w.Expect(w.events[events:]).To(BeEmpty())
}
