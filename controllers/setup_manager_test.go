package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/capaks/cluster-api-provider-aks/azure/watch"
)

const (
	// outOfReach is every period of a real manager. Each timed requeue is a fraction or a multiple of a period, so none
	// comes during a test, and only a watch can cause a reconcile.
	outOfReach = 1000 * time.Hour
	// managerPatience is how long a real manager may take to act on a busy machine.
	managerPatience = time.Minute
	// idleTime is how long a manager must go without a reconcile to count as idle.
	idleTime = 300 * time.Millisecond
)

// registryLock guards controller-runtime's global registry, in which Setup can register its collectors only once.
var registryLock sync.Mutex

// startManager hands the world's namespace to a real manager that Setup has filled, and returns once that is idle.
// The world's own controllers must not run afterwards. Azure keeps the world's clock, so its operations do not end.
func (w *world) startManager(configure ...func(*Options)) *reconcileLog {
	w.t.Helper()
	options := Options{
		Azure: w.options.Azure, Credentials: w.options.Credentials, Watch: watch.Options{Period: outOfReach},
		Namespace: w.namespace, ControlPlaneConcurrency: 10, MachinePoolConcurrency: 10,
	}
	options.Azure.Clock, options.Credentials.Clock = clock.RealClock{}, clock.RealClock{}
	options.Azure.Poll, options.Azure.Resync = outOfReach, outOfReach
	for _, change := range configure {
		change(&options)
	}

	log := &reconcileLog{}
	mgr, err := ctrl.NewManager(server.Config, ctrl.Options{
		Scheme:     server.Scheme,
		Cache:      CacheOptions(w.namespace),
		Logger:     funcr.NewJSON(log.add, funcr.Options{Verbosity: 5}),
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(setUpWithOwnRegistry(w.t.Context(), mgr, options)).To(Succeed())

	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(w.t.Context()) }()
	w.t.Cleanup(func() {
		w.Expect(<-stopped).To(Succeed())
		if w.t.Failed() {
			w.t.Log(log)
		}
	})

	// The world's client waits to see each of its writes, which the manager may already have undone.
	w.client = server.Client
	w.SetDefaultEventuallyTimeout(managerPatience)
	w.SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	// A manager begins by reconciling every object. A change made before that is over would be seen without any watch.
	w.Eventually(log.idle).Should(BeTrue(), "the manager does not come to rest")
	return log
}

func setUpWithOwnRegistry(ctx context.Context, mgr ctrl.Manager, options Options) error {
	registryLock.Lock()
	defer registryLock.Unlock()
	global := ctrlmetrics.Registry
	defer func() { ctrlmetrics.Registry = global }()
	ctrlmetrics.Registry = prometheus.NewRegistry()
	return Setup(ctx, mgr, options)
}

// reconcileLog follows a manager's work through what controller-runtime logs about it.
type reconcileLog struct {
	mu      sync.Mutex
	entries []logEntry
	// changed is when the last entry was added.
	changed time.Time
}

type logEntry struct {
	Message    string `json:"msg"`
	Controller string `json:"controller"`
	Kind       string `json:"controllerKind"`
	Name       string `json:"name"`
	Error      string `json:"error"`
}

// These are the beginnings of controller-runtime's messages.
const (
	workersStart    = "Starting workers"
	reconcileStarts = "Reconciling"
)

var reconcileEnds = []string{"Reconcile successful", "Reconcile done", "Reconciler error"}

func (l *reconcileLog) add(line string) {
	var entry logEntry
	if err := json.Unmarshal([]byte(line), &entry); err != nil {
		entry.Message = line
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
	l.changed = time.Now()
}

// count returns how many messages begin with one of the prefixes. The caller holds the lock.
func (l *reconcileLog) count(prefixes ...string) int {
	total := 0
	for _, entry := range l.entries {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry.Message, prefix) }) {
			total++
		}
	}
	return total
}

// idle reports whether every controller has started, and none has worked for idleTime.
func (l *reconcileLog) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	controllers := map[string]bool{}
	for _, entry := range l.entries {
		if entry.Controller != "" {
			controllers[entry.Controller] = true
		}
	}
	started := len(controllers) > 0 && l.count(workersStart) == len(controllers)
	return started && l.count(reconcileStarts) == l.count(reconcileEnds...) && time.Since(l.changed) > idleTime
}

// order returns the names of a kind's objects in the order of their first reconciles.
func (l *reconcileLog) order(kind string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var names []string
	for _, entry := range l.entries {
		if entry.Message == reconcileStarts && entry.Kind == kind && !slices.Contains(names, entry.Name) {
			names = append(names, entry.Name)
		}
	}
	return names
}

// String lists the reconciles and their errors, for the message of a failed test.
func (l *reconcileLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var text strings.Builder
	for _, entry := range l.entries {
		if entry.Name != "" || entry.Error != "" {
			fmt.Fprintln(&text, entry.Controller, entry.Name, entry.Message, entry.Error)
		}
	}
	return text.String()
}
