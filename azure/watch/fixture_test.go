package watch_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	. "github.com/onsi/gomega"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/watch"
)

const (
	period       = time.Minute
	pollInterval = 15 * time.Second
	apiVersion   = "2026-01-01"
)

// fixture is a Watcher whose calls are answered from memory. A cluster is named "<group>/<name>", and a call is named
// "list", "list <group>" or "get <group>/<name>".
type fixture struct {
	*WithT
	t         *testing.T
	clock     *testingclock.FakeClock
	connector *azure.Connector
	client    *azure.Client
	watcher   *watch.Watcher[string]

	clusters map[string]drift.Document
	// refusals holds the status with which a call is refused.
	refusals map[string]int
	// pageSize is the number of clusters on one page of a list. Zero means all.
	pageSize int

	calls, woken []string
}

func newFixture(t *testing.T, options watch.Options, clusters ...string) *fixture {
	return newFixtureWithBudget(t, options, 0, clusters...)
}

func newFixtureWithBudget(t *testing.T, options watch.Options, share float64, clusters ...string) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t, clock: testingclock.NewFakeClock(time.Now()), clusters: map[string]drift.Document{}}
	for _, name := range clusters {
		f.clusters[name] = newCluster(name)
	}
	f.connector = azure.NewConnector(azure.Options{
		Transport: f, Clock: f.clock, Version: "v0.0.0-test", CallTimeout: time.Minute,
		Poll: pollInterval, Resync: time.Hour, BudgetShare: share,
	})
	f.client = f.connect("first")
	options.Period = period
	f.watcher = watch.New(options, f.clock, pollInterval, func(key string) { f.woken = append(f.woken, key) })
	return f
}

func (f *fixture) connect(identity string) *azure.Client {
	client, err := f.connector.Connect(&fake.TokenCredential{}, cloud.Configuration{
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: "https://arm.invalid", Audience: "arm"},
		},
	}, identity)
	f.Expect(err).NotTo(HaveOccurred())
	return client
}

func clusterID(name string) azure.ID {
	group, cluster, _ := strings.Cut(name, "/")
	return azure.GroupID("subscription", group).Provider("Microsoft.ContainerService").Child("managedClusters", cluster)
}

func newCluster(name string) drift.Document {
	return drift.Document{
		"id": clusterID(name).String(),
		"properties": drift.Document{
			"provisioningState": "Succeeded", "resourceUID": name, "powerState": drift.Document{"code": "Running"},
			"agentPoolProfiles": []any{pool("System", 1), pool("User", 1)},
		},
	}
}

func pool(name string, count int) drift.Document { return drift.Document{"name": name, "count": count} }

// interest is that of an object which has just read a cluster.
func (f *fixture) interest(name string) watch.Interest {
	interest := watch.Interest{Client: f.client, Cluster: clusterID(name), APIVersion: apiVersion}
	if cluster := f.clusters[name]; cluster != nil {
		f.Expect(drift.Convert(cluster, &interest.Seen)).To(Succeed())
	}
	return interest
}

func (f *fixture) watchAtRest(names ...string) {
	for _, name := range names {
		f.watcher.Watch(name, f.interest(name))
	}
}

func (f *fixture) watchRunning(names ...string) {
	for _, name := range names {
		interest := f.interest(name)
		interest.Running = "Updating"
		f.watcher.Watch(name, interest)
	}
}

// pollAfter advances the clock, runs the polls that are due, and returns their calls.
func (f *fixture) pollAfter(wait time.Duration) []string {
	f.calls = nil
	f.clock.Step(wait)
	for _, poll := range f.watcher.Due() {
		poll(f.t.Context())
	}
	return f.calls
}

func (f *fixture) pollNext() []string { return f.pollAfter(f.watcher.Next().Sub(f.clock.Now())) }

// Do implements policy.Transporter.
func (f *fixture) Do(request *http.Request) (*http.Response, error) {
	status, answer := f.answer(request)
	body, err := json.Marshal(answer)
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body)), Request: request}, err
}

func (f *fixture) answer(request *http.Request) (status int, body drift.Document) {
	var group string
	if _, rest, inGroup := strings.Cut(request.URL.Path, "/resourceGroups/"); inGroup {
		group, _, _ = strings.Cut(rest, "/")
	}
	_, name, isGet := strings.Cut(request.URL.Path, "/managedClusters/")
	call := strings.TrimSpace("list " + group)
	if isGet {
		call = "get " + group + "/" + name
	}
	f.calls = append(f.calls, call)

	cluster := f.clusters[group+"/"+name]
	switch {
	case f.refusals[call] != 0:
		return f.refusals[call], drift.Document{"code": "Refused"}
	case !isGet:
		return http.StatusOK, f.page(request, group)
	case cluster == nil:
		return http.StatusNotFound, drift.Document{"code": "ResourceNotFound"}
	default:
		return http.StatusOK, cluster
	}
}

func (f *fixture) page(request *http.Request, group string) drift.Document {
	listed := []drift.Document{}
	for _, name := range slices.Sorted(maps.Keys(f.clusters)) {
		if group == "" || strings.HasPrefix(name, group+"/") {
			listed = append(listed, f.clusters[name])
		}
	}
	from, _ := strconv.Atoi(request.URL.Query().Get("from")) // The first page has no such parameter.
	to := min(from+cmp.Or(f.pageSize, len(listed)), len(listed))
	page := drift.Document{"value": listed[from:to]}
	if to < len(listed) {
		next := *request.URL
		next.RawQuery = "from=" + strconv.Itoa(to)
		page["nextLink"] = next.String()
	}
	return page
}
