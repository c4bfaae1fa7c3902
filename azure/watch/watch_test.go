package watch_test

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/watch"
)

func TestAPollIsDueSoonerWhileAnOperationIsLikelyToEnd(t *testing.T) {
	for _, c := range []struct {
		name    string
		pool    string
		running azure.State
		// age is how long the operation has run at the time of the last poll.
		age  time.Duration
		want time.Duration
	}{
		{name: "at rest", want: period},
		{name: "an update", running: "Updating", want: pollInterval / 3},
		{name: "a cluster's creation that has just begun", running: "Creating", want: pollInterval},
		{name: "a cluster's creation that may end by now", running: "Creating", age: 10 * pollInterval, want: pollInterval / 3},
		{name: "a pool's creation, which can be quick", pool: "system", running: "Creating", want: pollInterval / 3},
		{name: "an upgrade of 20 minutes", running: "Upgrading", age: 80 * pollInterval, want: pollInterval / 3},
		{name: "a longer upgrade", running: "Upgrading", age: 81 * pollInterval, want: pollInterval},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, watch.Options{}, "g/a")
			interest := f.interest("g/a")
			interest.Pool, interest.Running = c.pool, c.running
			f.watcher.Watch("object", interest)
			f.pollAfter(c.age)
			// A renewal must not make the operation look younger.
			f.watcher.Watch("object", interest)

			f.Expect(f.watcher.AwaitsOperation("object")).To(Equal(c.running != ""))
			f.Expect(f.watcher.Next()).To(Equal(f.clock.Now().Add(c.want)))
			f.Expect(f.pollAfter(c.want - time.Millisecond)).To(BeEmpty())
			f.Expect(f.pollAfter(time.Millisecond)).NotTo(BeEmpty())
		})
	}
}

func TestNothingIsDueOnceTheLastObjectHasGone(t *testing.T) {
	f := newFixture(t, watch.Options{}, "g/a", "g/b")
	f.watchAtRest("g/a", "g/b")
	f.watcher.Unwatch("g/a")
	f.Expect(f.watcher.Next()).NotTo(BeZero())

	f.watcher.Unwatch("g/b")
	f.watcher.Unwatch("unknown")
	f.Expect(f.watcher.Next()).To(BeZero())
	f.Expect(f.pollAfter(period)).To(BeEmpty())
}

func TestAPollThatHasNotEndedIsNotStartedAgain(t *testing.T) {
	f := newFixture(t, watch.Options{}, "g/a")
	f.watchAtRest("g/a")
	f.clock.Step(period)
	polls := f.watcher.Due()
	f.Expect(polls).To(HaveLen(1))

	f.clock.Step(period)
	f.Expect(f.watcher.Due()).To(BeEmpty())
	polls[0](t.Context())
	f.Expect(f.watcher.Due()).To(HaveLen(1))
}

func TestOneListServesOneIdentityAndAPIVersion(t *testing.T) {
	for _, c := range []struct {
		name, identity, apiVersion string
		lists                      int
	}{
		{"both are the same", "first", apiVersion, 1},
		{"another identity", "second", apiVersion, 2},
		{"another API version", "first", "2026-02-01", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, watch.Options{}, "g/a", "g/b")
			f.watchAtRest("g/a")
			other := f.interest("g/b")
			other.Client, other.APIVersion = f.connect(c.identity), c.apiVersion
			f.watcher.Watch("g/b", other)

			f.Expect(f.pollAfter(period)).To(And(HaveLen(c.lists), HaveEach("list")))
		})
	}
}

func TestAPollListsOrGetsWhicheverTakesFewerCalls(t *testing.T) {
	all := []string{"g/a", "g/b", "g/c"}
	for _, c := range []struct {
		name     string
		noLists  bool
		pageSize int
		// running are the clusters with an operation. If there are none, the poll is the periodic one.
		running []string
		want    []string
	}{
		{name: "at rest", want: []string{"list"}},
		{name: "at rest with lists turned off", noLists: true, want: []string{"get g/a", "get g/b", "get g/c"}},
		{name: "one operation", running: all[:1], want: []string{"get g/a"}},
		{name: "more operations than pages", running: all[:2], want: []string{"list"}},
		{name: "as many operations as pages", pageSize: 2, running: all[:2], want: []string{"get g/a", "get g/b"}},
		{name: "more operations than two pages", pageSize: 2, running: all, want: []string{"list", "list"}},
		{name: "operations with lists turned off", noLists: true, running: all[:2], want: []string{"get g/a", "get g/b"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, watch.Options{NoLists: c.noLists}, all...)
			f.pageSize = c.pageSize
			f.watchAtRest(all...)
			f.pollAfter(period) // The watcher learns how many pages a list has.
			f.watchRunning(c.running...)

			f.Expect(f.pollNext()).To(ConsistOf(c.want))
			f.Expect(f.woken).To(BeEmpty())
		})
	}
}

func TestARefusedListFallsBackToNarrowerCalls(t *testing.T) {
	all := []string{"g/a", "g/b", "h/c"}
	for _, c := range []struct {
		name     string
		refusals map[string]int
		// first and second are the calls of two polls in a row.
		first, second []string
		woken         []string
	}{
		{
			name: "the subscription is forbidden", refusals: map[string]int{"list": http.StatusForbidden},
			first: []string{"list", "list g", "list h"}, second: []string{"list g", "list h"}, woken: all,
		},
		{
			name: "a group is forbidden too", refusals: map[string]int{"list": http.StatusForbidden, "list g": http.StatusForbidden},
			first:  []string{"list", "list g", "list h", "get g/a", "get g/b"},
			second: []string{"list h", "get g/a", "get g/b"}, woken: all,
		},
		{
			name: "the list is broken, so it is tried again", refusals: map[string]int{"list": http.StatusInternalServerError},
			first:  []string{"list", "get g/a", "get g/b", "get h/c"},
			second: []string{"list", "get g/a", "get g/b", "get h/c"}, woken: all,
		},
		{
			name:     "one cluster is forbidden",
			refusals: map[string]int{"list": http.StatusInternalServerError, "get g/a": http.StatusForbidden},
			first:    []string{"list", "get g/a", "get g/b", "get h/c"},
			second:   []string{"list", "get g/a", "get g/b", "get h/c"}, woken: all[1:],
		},
		{
			name: "the list is throttled, so more calls would do harm", refusals: map[string]int{"list": http.StatusTooManyRequests},
			first: []string{"list"}, second: []string{"list"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, watch.Options{}, all...)
			f.refusals = c.refusals
			f.watchAtRest(all...)
			for _, name := range all {
				drift.Set(f.clusters[name], "changed", "tags", "tag")
			}

			f.Expect(f.pollAfter(period)).To(ConsistOf(c.first))
			f.Expect(f.pollAfter(period)).To(ConsistOf(c.second))
			f.Expect(f.woken).To(ConsistOf(c.woken))
		})
	}
}

func TestAForbiddenListIsTriedAgainAfterSixtyPeriods(t *testing.T) {
	f := newFixture(t, watch.Options{}, "g/a")
	f.refusals = map[string]int{"list": http.StatusForbidden}
	f.watchAtRest("g/a")
	f.Expect(f.pollAfter(period)).To(HaveExactElements("list", "list g"))

	f.refusals = nil
	f.Expect(f.pollAfter(59 * period)).To(HaveExactElements("list g"))
	f.Expect(f.pollAfter(period)).To(HaveExactElements("list"))
}

func TestOperationsArePolledOneByOneWhereTheSubscriptionIsForbidden(t *testing.T) {
	f := newFixture(t, watch.Options{}, "g/a", "g/b")
	f.refusals = map[string]int{"list": http.StatusForbidden}
	f.watchAtRest("g/a", "g/b")
	f.pollAfter(period)

	f.watchRunning("g/a", "g/b")
	f.Expect(f.pollNext()).To(ConsistOf("get g/a", "get g/b"))
}

func TestOnlyTheObjectsWhosePartHasChangedAreWoken(t *testing.T) {
	set := func(value any, path ...string) func(*fixture) {
		return func(f *fixture) { drift.Set(f.clusters["g/a"], value, path...) }
	}
	setPools := func(pools ...any) func(*fixture) { return set(pools, "properties", "agentPoolProfiles") }
	everyone := []string{"cluster", "system", "user"}
	for _, c := range []struct {
		name   string
		change func(*fixture)
		want   []string
	}{
		{"nothing", func(*fixture) {}, nil},
		{"a tag", set("changed", "tags", "tag"), []string{"cluster"}},
		{"the cluster's state", set("Updating", "properties", "provisioningState"), []string{"cluster"}},
		{"one pool's count", setPools(pool("System", 1), pool("User", 2)), []string{"user"}},
		{"the order of the pools", setPools(pool("User", 1), pool("System", 1)), nil},
		{"a pool has gone", setPools(pool("System", 1)), []string{"user"}},
		{"a pool that nobody watches", setPools(pool("System", 1), pool("User", 1), pool("Other", 1)), nil},
		{"the cluster has stopped", set("Stopped", "properties", "powerState", "code"), everyone},
		{"the cluster was made again", set("another", "properties", "resourceUID"), everyone},
		{"the cluster has gone", func(f *fixture) { delete(f.clusters, "g/a") }, everyone},
	} {
		for by, options := range map[string]watch.Options{"list": {}, "GET": {NoLists: true}} {
			t.Run(c.name+" by "+by, func(t *testing.T) {
				f := newFixture(t, options, "g/a", "g/b")
				f.watchAtRest("g/b")
				for key, pool := range map[string]string{"cluster": "", "system": "system", "user": "user"} {
					interest := f.interest("g/a")
					interest.Pool = pool
					f.watcher.Watch(key, interest)
				}
				c.change(f)

				f.Expect(f.pollAfter(period)).NotTo(BeEmpty())
				f.Expect(f.woken).To(ConsistOf(c.want))
			})
		}
	}
}

func TestAnObjectWithoutAClusterIsWokenWhenOneAppears(t *testing.T) {
	f := newFixture(t, watch.Options{})
	f.watchAtRest("g/a")
	f.pollAfter(period)
	f.Expect(f.woken).To(BeEmpty())

	f.clusters["g/a"] = newCluster("g/a")
	f.pollAfter(period)
	f.Expect(f.woken).To(ConsistOf("g/a"))
}

func TestAListThatKeepsDifferingFromAGetWakesItsObjectOnce(t *testing.T) {
	f := newFixture(t, watch.Options{}, "g/a")
	interest := f.interest("g/a")
	drift.Set(interest.Seen, "shown only by a GET", "properties", "detail")
	for range 3 {
		f.watcher.Watch("g/a", interest)
		f.pollAfter(period)
	}
	f.Expect(f.woken).To(HaveLen(1))

	drift.Set(f.clusters["g/a"], "changed", "tags", "tag")
	f.pollAfter(period)
	f.Expect(f.woken).To(HaveLen(2))
}

func TestAWokenObjectDoesNotReadItsClusterFromTheCache(t *testing.T) {
	f := newFixture(t, watch.Options{}, "g/a")
	read := func() ([]byte, error) {
		return f.client.Read(t.Context(), azure.Query{ID: clusterID("g/a"), APIVersion: apiVersion}, func([]byte) error { return nil })
	}
	f.watchAtRest("g/a")
	f.Expect(read()).NotTo(ContainSubstring("changed"))
	drift.Set(f.clusters["g/a"], "changed", "tags", "tag")
	f.Expect(read()).NotTo(ContainSubstring("changed"))

	f.pollAfter(period)
	f.Expect(read()).To(ContainSubstring("changed"))
}

func TestARoundThatTheBudgetCutShortGoesOnWhereItStopped(t *testing.T) {
	var all, want []string
	for letter := 'a'; letter <= 't'; letter++ {
		all = append(all, "g/"+string(letter))
		want = append(want, "get g/"+string(letter))
	}
	f := newFixtureWithBudget(t, watch.Options{NoLists: true}, 0.1, all...)
	f.watchAtRest(all...)
	f.Expect(f.pollAfter(period)).To(BeEmpty(), "a new budget is empty")

	// The budget refills by more than one call, and by fewer than all of them.
	first := f.pollAfter(time.Minute)
	f.Expect(len(first)).To(And(BeNumerically(">", 0), BeNumerically("<", len(all))))
	f.Expect(f.watcher.Next()).To(BeTemporally("<", f.clock.Now().Add(period)))

	rest := f.pollAfter(time.Minute)
	f.Expect(append(first, rest...)).To(ConsistOf(want))
}
