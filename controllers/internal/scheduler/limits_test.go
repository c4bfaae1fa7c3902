package scheduler

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

var timings = NewTimings(15*time.Second, time.Hour)

// newScheduler returns a Scheduler, and the names of the objects that it has woken.
func newScheduler(concurrency, maxUpgrades int) (*Scheduler, *[]string) {
	s := New(Options{
		Clock: testingclock.NewFakeClock(time.Now()), Timings: timings, MaxUpgrades: maxUpgrades,
		Concurrency: map[Kind]int{ControlPlane: concurrency, Pool: concurrency},
	})
	woken := new([]string)
	s.Wake = func(key Key) { *woken = append(*woken, key.Name) }
	return s, woken
}

func keyOf(kind Kind, name string) Key { return Key{kind, client.ObjectKey{Name: name}} }

func TestASubscriptionAdmitsOnlySoManyReconcilesOfAKind(t *testing.T) {
	busy := Subscription{Key: "busy"}
	for name, tc := range map[string]struct {
		running      int
		kind         Kind
		subscription Subscription
		admitted     bool
	}{
		"below the limit":                   {running: 1, kind: Pool, subscription: busy, admitted: true},
		"at the limit":                      {running: 2, kind: Pool, subscription: busy},
		"another subscription":              {running: 2, kind: Pool, subscription: Subscription{Key: "idle"}, admitted: true},
		"another kind":                      {running: 2, kind: ControlPlane, subscription: busy, admitted: true},
		"the first that is left unanswered": {running: 0, kind: Pool, subscription: Subscription{Key: "busy", Unresponsive: true}, admitted: true},
		"a second that would be":            {running: 1, kind: Pool, subscription: Subscription{Key: "busy", Unresponsive: true}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			s, _ := newScheduler(2, 0)
			for range tc.running {
				g.Expect(s.Begin(keyOf(Pool, "other"), client.ObjectKey{}, busy)).Error().NotTo(HaveOccurred())
			}

			_, err := s.Begin(keyOf(tc.kind, "new"), client.ObjectKey{}, tc.subscription)

			if tc.admitted {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(Equal(&BusyError{DeferredError{After: timings.TurnedAway}}))
			}
		})
	}
}

func TestAClusterKeepsItsUpgradePlaceUntilAllItsObjectsAreDone(t *testing.T) {
	g := NewWithT(t)
	s, woken := newScheduler(10, 1)
	ask := func(key Key, cluster string) error {
		turn, err := s.Begin(key, client.ObjectKey{Name: cluster}, Subscription{})
		g.Expect(err).NotTo(HaveOccurred())
		defer turn.End()
		defer turn.Interrupt()
		return turn.AdmitUpgrade()
	}
	g.Expect(ask(keyOf(ControlPlane, "a"), "a")).To(Succeed())
	g.Expect(ask(keyOf(Pool, "a"), "a")).To(Succeed(), "a pool shares its control plane's place")
	g.Expect(ask(keyOf(ControlPlane, "b"), "b")).To(HaveField("Reason", infrav1.UpgradeQueuedReason))
	g.Expect(ask(keyOf(ControlPlane, "c"), "c")).To(HaveField("Reason", infrav1.UpgradeQueuedReason))
	g.Expect([]int{s.Upgrades.Running(), s.Upgrades.Queued()}).To(Equal([]int{1, 2}))

	s.Forget(keyOf(ControlPlane, "a"))
	g.Expect(*woken).To(BeEmpty())
	s.Forget(keyOf(Pool, "a"))
	g.Expect(*woken).To(Equal([]string{"b"}))
	s.Forget(keyOf(ControlPlane, "b"))
	g.Expect(*woken).To(Equal([]string{"b", "c"}), "one that leaves the queue passes its turn on")
}

func TestAReconcileThatEndsWithoutAWordGivesUpItsUpgradePlace(t *testing.T) {
	g := NewWithT(t)
	s, _ := newScheduler(10, 1)
	turn, err := s.Begin(keyOf(Pool, "a"), client.ObjectKey{Name: "a"}, Subscription{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(turn.AdmitUpgrade()).To(Succeed())

	turn.End()

	g.Expect(s.Upgrades.Running()).To(BeZero())
}
