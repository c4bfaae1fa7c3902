package async

import (
	"time"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// Values that Azure ignores are sent again after resendPolls polling intervals, which is an hour by default. The wait
// then doubles, at most resendDoublings times.
const (
	resendPolls     = 240
	resendDoublings = 4
)

// isIgnored reports whether Azure has shown that it does not keep a value, and records that. It takes two writes to
// show it, because after just one, someone may have edited the field or the read may lag.
func (a *assessment) isIgnored(difference drift.Difference) bool {
	pointer := difference.Pointer
	want := a.record.digest(difference.Want)
	pair := a.record.digest(difference.Want, difference.Have)
	known := a.stored.Ignored[pointer] == pair
	missedBefore := a.stored.Missed[pointer] == want
	missedNow := a.completed.carried(difference)
	if known || missedBefore || missedNow {
		a.record.Missed[pointer] = want
	}
	ignored := known || missedBefore && missedNow
	if !ignored || a.retryAsked {
		return false
	}
	a.record.Ignored[pointer] = pair
	a.ignored = append(a.ignored, difference)
	return true
}

func (c Client) resendDue(record Record) bool {
	return !record.ResendAt.IsZero() && !record.ResendAt.After(c.Backoff.clock.Now())
}

// scheduleResend sets the time at which ignored values are sent again. The time is recorded, so that a restart does not
// postpone it.
func (c Client) scheduleResend(record *Record) {
	switch {
	case len(record.Ignored) == 0:
		record.ResendAt, record.Resends = time.Time{}, 0
	case record.ResendAt.IsZero():
		wait := resendPolls * c.Backoff.poll << min(max(record.Resends, 0), resendDoublings)
		record.ResendAt = c.Backoff.clock.Now().Add(wait).UTC().Truncate(time.Second)
	}
}
