package budget_test

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/capaks/cluster-api-provider-aks/azure/budget"
)

var (
	shared = &budget.Limit{Name: "shared", Size: 100, PerSecond: 10, Burst: 1}
	own    = &budget.Limit{Name: "own", Size: 20, PerSecond: 1.0 / 60, Burst: 1, PerResource: true}
)

func call(limit *budget.Limit, scope string, urgent bool) budget.Call {
	return budget.Call{Buckets: []budget.Bucket{{Limit: limit, Scope: scope}}, Urgent: urgent}
}

// drain returns how many such calls are allowed now.
func drain(b *budget.Budget, c budget.Call) int {
	n := 0
	for b.Take(c) == nil {
		n++
	}
	return n
}

func waitOf(g Gomega, err error) time.Duration {
	exhausted, ok := errors.AsType[*budget.ExhaustedError](err)
	g.Expect(ok).To(BeTrue(), "%v", err)
	return exhausted.After
}

func TestSharedBucketsStartEmptyAtTheFirstCallAndFillToOurShare(t *testing.T) {
	g := NewWithT(t)
	clock := testingclock.NewFakeClock(time.Now())
	b := budget.New(clock, 0.5)
	clock.Step(time.Hour) // A standby manager's time is no credit: the leader was drawing all along.

	g.Expect(drain(b, call(shared, "a", true))).To(BeZero())
	clock.Step(2 * time.Second)
	g.Expect(drain(b, call(shared, "a", true))).To(Equal(10))
	clock.Step(time.Hour)
	g.Expect(drain(b, call(shared, "a", true))).To(Equal(50))
	g.Expect(drain(b, call(shared, "another subscription", true))).To(Equal(50))
}

func TestAResourcesOwnBucketAllowsTheFirstWriteAtOnce(t *testing.T) {
	g := NewWithT(t)
	b := budget.New(testingclock.NewFakeClock(time.Now()), 1)

	g.Expect(drain(b, call(own, "cluster", true))).To(Equal(1))
	g.Expect(waitOf(g, b.Take(call(own, "cluster", true)))).To(BeNumerically("~", time.Minute, time.Second))
}

func TestBackgroundChecksLeaveAReserveForChanges(t *testing.T) {
	g := NewWithT(t)
	clock := testingclock.NewFakeClock(time.Now())
	b := budget.New(clock, 1)
	drain(b, call(shared, "a", false))
	clock.Step(time.Minute)

	g.Expect(drain(b, call(shared, "a", false))).To(Equal(80))
	g.Expect(drain(b, call(shared, "a", true))).To(Equal(20))
}

func TestThoseTurnedAwayComeBackOneByOneAndFindRoom(t *testing.T) {
	g := NewWithT(t)
	start := time.Now()
	clock := testingclock.NewFakeClock(start)
	b := budget.New(clock, 1)
	var waits []time.Duration
	for range 30 {
		waits = append(waits, waitOf(g, b.Take(call(shared, "a", true))))
	}

	for _, wait := range waits {
		clock.SetTime(start.Add(wait))
		g.Expect(b.Take(call(shared, "a", true))).To(Succeed())
	}
}

func TestAReconcileStartsOnlyWhenItCanFinish(t *testing.T) {
	g := NewWithT(t)
	clock := testingclock.NewFakeClock(time.Now())
	b := budget.New(clock, 1)
	reads := &budget.Limit{Name: "reads", Size: 100, PerSecond: 1, Burst: 10}
	first, later := call(reads, "a", true), call(reads, "a", true)
	later.Begun = func(budget.Bucket) bool { return true }
	drain(b, first)

	clock.Step(9 * time.Second)
	g.Expect(b.Take(first)).NotTo(Succeed())
	clock.Step(time.Second)
	g.Expect(b.Take(first)).To(Succeed())
	g.Expect(drain(b, later)).To(Equal(9))
}

func TestACallThatOneBucketRefusesCostsNothingInAnother(t *testing.T) {
	g := NewWithT(t)
	clock := testingclock.NewFakeClock(time.Now())
	b := budget.New(clock, 1)
	drain(b, call(own, "cluster", true))
	clock.Step(time.Second)
	both := budget.Call{Buckets: []budget.Bucket{{Limit: shared, Scope: "a"}, {Limit: own, Scope: "cluster"}}, Urgent: true}

	g.Expect(b.Take(both)).NotTo(Succeed())
	g.Expect(b.Check(call(shared, "a", true))).To(Succeed())
	g.Expect(drain(b, call(shared, "a", true))).To(Equal(10))
}
