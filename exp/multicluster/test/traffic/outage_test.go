//go:build e2e && linux

package traffic

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// failoverLimit leaves a busy machine twice the 30 seconds that the defaults aim at. An add-on that waited for its connections to
// time out would take minutes.
const failoverLimit = time.Minute

func TestLostAPIServerKeepsItsPodsWhereNoOtherCanServe(t *testing.T) {
	s := newScenario(t)
	sole := s.export(east, s.service("sole"))
	inEast, inWest := s.export(east, s.service("shared")), s.export(west, s.service("shared"))
	callers := []*pod{s.from[west], s.from[north]}
	for _, caller := range callers {
		caller.awaitReaches(s.url("sole"), sole)
		caller.awaitReaches(s.url("shared"), inEast, inWest)
	}

	east.cutOffAPIServer(t)
	s.Eventually(func(g Gomega) setv1.MemberStatus {
		// A failed call ends the test at once, instead of being tried again.
		s.Expect(s.from[west].call(s.url("sole"), firmTimeout)).To(Equal(sole.id))
		return east.status(g)
	}).Should(HaveField("State", setv1.MemberWithdrawn))
	for _, caller := range callers {
		caller.awaitReaches(s.url("shared"), inWest)
		caller.keepsReaching(s.url("sole"), sole)
	}

	inWest.terminate(0)
	for _, caller := range callers {
		caller.awaitReaches(s.url("shared"), inEast)
	}
}

func TestCallsFailOverFromADeadMemberAndBack(t *testing.T) {
	s := newScenario(t)
	url := s.url("web")
	inEast, inWest := s.export(east, s.service("web")), s.export(west, s.service("web"))
	s.from[east].awaitReaches(url, inEast, inWest)

	// The outage ends with this subtest.
	t.Run("outage", func(t *testing.T) {
		g, started := NewWithT(t), time.Now()
		west.cutOffAPIServer(t)
		west.cutOffPods(t)
		sample := func() error { return s.from[east].sample(url, quickTimeout, []*pod{inEast}) }
		g.Expect(sample()).To(MatchError(MatchRegexp("timeout|deadline")), "calls to the dead member get no answer, not even a reset")
		g.Eventually(sample, failoverLimit).Should(Succeed())
		t.Logf("Calls stopped timing out after %s", time.Since(started).Round(100*time.Millisecond))
	})

	s.measure("The member got calls again", func() { s.from[east].awaitReaches(url, inEast, inWest) })
}
