package plan

import (
	"time"
)

// Outage describes a member whose caches have not synced.
type Outage struct {
	// Since is when the member was lost, or when we first tried to connect to it.
	Since time.Time
	// HubSuspected means that most members were lost at about the same time, which suggests that the management cluster is at
	// fault. The grace period does not run meanwhile.
	HubSuspected bool
	// Withdrawn means that its grace period is over.
	Withdrawn bool

	// graceFrom is when the grace period started.
	graceFrom time.Time
}

// Loss is what we know of a member whose caches have not synced.
type Loss struct {
	Since time.Time
	// Stopped means that it is, or is to be, stopped in Azure.
	Stopped bool
	// Syncing means that it answers, and its caches are filling. For a large cluster that can outlast the grace period.
	Syncing bool
}

// JudgeOutages decides which unknown members are withdrawn. It takes the previous outages, the unknown members and the size of
// the set. It returns the new outages, and the time until the next grace period ends, which is zero if none is running.
func JudgeOutages(
	previous map[string]Outage, lost map[string]Loss, members int, grace time.Duration, now time.Time,
) (map[string]Outage, time.Duration) {
	outages := make(map[string]Outage, len(lost))
	// Members that are stopped or already withdrawn say nothing about the management cluster, so they are not counted.
	var recent []time.Time
	for name, loss := range lost {
		outage, since := previous[name], loss.Since
		if !outage.Since.Equal(since) {
			outage = Outage{Since: since, graceFrom: since}
		}
		outages[name] = outage
		if outage.Withdrawn || loss.Stopped {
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
		// When the management cluster recovers, the members come back one by one, so the last must get a whole grace period.
		if outage.HubSuspected {
			outage.graceFrom = now
		}
		outage.HubSuspected = !lost[name].Stopped && 2*together > members
		left := outage.graceFrom.Add(grace).Sub(now)
		switch {
		case outage.HubSuspected:
			// The grace period is not running.
		case left <= 0 && lost[name].Syncing:
			// The end of the attempt, whichever way it goes, causes the next judgement.
		case left <= 0:
			outage.Withdrawn = true
		case next == 0 || left < next:
			next = left
		}
		outages[name] = outage
	}
	return outages, next
}
