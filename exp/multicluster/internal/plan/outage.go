package plan

import (
	"cmp"
	"time"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// These are the defaults of a ClusterSet's spec. The API server applies only the first.
const (
	defaultGraceSeconds    = 120
	defaultFailoverSeconds = 15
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
	// Alive means that it answers, though not so that we can read it. Expired credentials are no reason to hurry.
	Alive bool
	// Syncing means that it answers, and its caches are filling. For a large cluster that can outlast the grace period.
	Syncing bool
}

// gracePeriod returns how long the member may stay unknown.
func (l Loss) gracePeriod(spec setv1.ClusterSetSpec) time.Duration {
	seconds := spec.GracePeriodSeconds
	// Whoever has asked for a long grace period gets it, unless they ask for a quick failover too.
	if (l.Stopped || !l.Alive) && (spec.FailoverSeconds != 0 || seconds <= defaultGraceSeconds) {
		seconds = min(seconds, cmp.Or(spec.FailoverSeconds, defaultFailoverSeconds))
	}
	return time.Duration(seconds) * time.Second
}

// JudgeOutages decides which unknown members are withdrawn. It takes the previous outages, the unknown members and the size of
// the set. It returns the new outages, and the time until the next grace period ends, which is zero if none is running.
func JudgeOutages(
	previous map[string]Outage, lost map[string]Loss, members int, spec setv1.ClusterSetSpec, now time.Time,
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
			if since.Sub(outage.Since).Abs() <= time.Duration(spec.GracePeriodSeconds)*time.Second {
				together++
			}
		}
		// When the management cluster recovers, the members come back one by one, so the last must get a whole grace period.
		if outage.HubSuspected {
			outage.graceFrom = now
		}
		outage.HubSuspected = !lost[name].Stopped && 2*together > members
		left := outage.graceFrom.Add(lost[name].gracePeriod(spec)).Sub(now)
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
