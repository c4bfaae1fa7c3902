package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Outage is the verdict on a member that has not synced.
type Outage struct {
	// Since is when the member was lost, or first looked for.
	Since time.Time
	// HubSuspected means that most members were lost with it. Its grace period does not run meanwhile.
	HubSuspected bool
	// Withdrawn means that its grace period is over.
	Withdrawn bool

	graceFrom time.Time
}

// JudgeOutages takes the previous verdicts, the time at which each unknown member was lost, who is stopped, and the
// size of the set. It returns the new verdicts, and how long until a grace period ends, or zero if none runs.
func JudgeOutages(previous map[string]Outage, lost map[string]time.Time, stopped sets.Set[string], members int, grace time.Duration, now time.Time) (map[string]Outage, time.Duration) {
	outages := make(map[string]Outage, len(lost))
	// Those that are stopped, or withdrawn already, say nothing about the hub.
	var recent []time.Time
	for name, since := range lost {
		outage := previous[name]
		if !outage.Since.Equal(since) {
			outage = Outage{Since: since, graceFrom: since}
		}
		if outages[name] = outage; outage.Withdrawn || stopped.Has(name) {
			members--
		} else {
			recent = append(recent, since)
		}
	}

	var next time.Duration
	for name, outage := range outages {
		if outage.Withdrawn {
			continue
		}
		together := 0
		for _, since := range recent {
			if since.Sub(outage.Since).Abs() <= grace {
				together++
			}
		}
		// When the hub recovers, the members come back one by one: the last must get a whole period.
		if outage.HubSuspected {
			outage.graceFrom = now
		}
		outage.HubSuspected = !stopped.Has(name) && 2*together > members
		switch left := outage.graceFrom.Add(grace).Sub(now); {
		case outage.HubSuspected:
		case left <= 0:
			outage.Withdrawn = true
		case next == 0 || left < next:
			next = left
		}
		outages[name] = outage
	}
	return outages, next
}
