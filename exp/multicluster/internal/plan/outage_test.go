package plan

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// clock judges outages with a grace period of 100 seconds.
type clock struct {
	members          int
	stopped, syncing sets.Set[string]
	outages          map[string]Outage
	next             time.Duration
}

// at returns who is withdrawn at a second, given the second at which each was lost.
func (c *clock) at(now int64, lost map[string]int64) (withdrawn []string) {
	losses := map[string]Loss{}
	for name, second := range lost {
		losses[name] = Loss{Since: time.Unix(second, 0), Stopped: c.stopped.Has(name), Syncing: c.syncing.Has(name)}
	}
	c.outages, c.next = JudgeOutages(c.outages, losses, c.members, setv1.ClusterSetSpec{GracePeriodSeconds: 100, FailoverSeconds: 100}, time.Unix(now, 0))
	for name, outage := range c.outages {
		if outage.Withdrawn {
			withdrawn = append(withdrawn, name)
		}
	}
	return withdrawn
}

func TestOneLostMemberOfTwoIsWithdrawnAfterTheGracePeriod(t *testing.T) {
	g, c := NewWithT(t), &clock{members: 2}
	g.Expect(c.at(99, map[string]int64{"a": 0})).To(BeEmpty())
	g.Expect(c.next).To(Equal(time.Second))
	g.Expect(c.at(100, map[string]int64{"a": 0})).To(ConsistOf("a"))
	g.Expect(c.next).To(BeZero())
	g.Expect(c.at(200, map[string]int64{"a": 190})).To(BeEmpty(), "a new outage has a new period")
}

func TestOnlyAMemberThatMayBeDeadIsHurried(t *testing.T) {
	for name, c := range map[string]struct {
		loss                  Loss
		grace, failover, want int32
	}{
		"the defaults":               {Loss{}, 120, 0, 15},
		"one that refuses us":        {Loss{Alive: true}, 120, 0, 120},
		"a stopped one":              {Loss{Alive: true, Stopped: true}, 120, 0, 15},
		"a short grace period":       {Loss{}, 5, 0, 5},
		"a long one":                 {Loss{}, 600, 0, 600},
		"a long one, and a failover": {Loss{}, 600, 30, 30},
	} {
		spec := setv1.ClusterSetSpec{GracePeriodSeconds: c.grace, FailoverSeconds: c.failover}
		NewWithT(t).Expect(c.loss.gracePeriod(spec)).To(Equal(time.Duration(c.want)*time.Second), name)
	}
}

func TestAMemberThatAnswersMayFinishSyncing(t *testing.T) {
	g, c := NewWithT(t), &clock{members: 2, syncing: sets.New("a")}
	g.Expect(c.at(110, map[string]int64{"a": 0})).To(BeEmpty())
	c.syncing = nil
	g.Expect(c.at(111, map[string]int64{"a": 0})).To(ConsistOf("a"), "a failed attempt earns no new period")
}

func TestTheGracePeriodStartsWhenTheHubIsCleared(t *testing.T) {
	g, c := NewWithT(t), &clock{members: 3}
	g.Expect(c.at(0, map[string]int64{"a": 0})).To(BeEmpty())
	g.Expect(c.at(40, map[string]int64{"a": 0, "b": 40})).To(BeEmpty())
	g.Expect(c.at(5000, map[string]int64{"a": 0, "b": 40})).To(BeEmpty())
	g.Expect(c.next).To(BeZero())
	g.Expect(c.at(6000, map[string]int64{"a": 0})).To(BeEmpty())
	g.Expect(c.at(6099, map[string]int64{"a": 0})).To(BeEmpty())
	g.Expect(c.at(6100, map[string]int64{"a": 0})).To(ConsistOf("a"))
}

func TestMembersLostOneAfterAnotherDoNotPointToTheHub(t *testing.T) {
	g, c := NewWithT(t), &clock{members: 3}
	g.Expect(c.at(100, map[string]int64{"a": 0})).To(ConsistOf("a"))
	g.Expect(c.at(600, map[string]int64{"a": 0, "b": 500})).To(ConsistOf("a", "b"))
}

func TestALongLostMemberDoesNotVouchForTheHub(t *testing.T) {
	g, c := NewWithT(t), &clock{members: 4}
	g.Expect(c.at(100, map[string]int64{"a": 0})).To(ConsistOf("a"))
	g.Expect(c.at(900, map[string]int64{"a": 0, "b": 500, "c": 501})).To(ConsistOf("a"))
}

func TestStoppedMembersSayNothingAboutTheHub(t *testing.T) {
	g, c := NewWithT(t), &clock{members: 5, stopped: sets.New("a", "b")}
	g.Expect(c.at(100, map[string]int64{"a": 0, "b": 0, "c": 0})).To(ConsistOf("a", "b", "c"))
	c.outages = nil
	g.Expect(c.at(100, map[string]int64{"a": 0, "b": 0, "c": 0, "d": 0})).To(ConsistOf("a", "b"))
}
