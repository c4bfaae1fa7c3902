package async

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// memoryLifetime is how long a failure or a finding is kept, in case its object has gone without clearing it.
const memoryLifetime = 24 * time.Hour

// The delay before a repeat doubles from a first value to a longest one. These are in polling intervals, and the times
// are for the default interval of 15 seconds.
const (
	firstWaitPolls, longestWaitPolls   = 1, 8  // Azure is busy: 15 seconds to 2 minutes.
	racesPerPoll                       = 3     // After a lost race, the first of those is 5 seconds.
	firstStallPolls, longestStallPolls = 2, 40 // A person must act: 30 seconds to 10 minutes.
	firstRetriesPerPoll                = 15    // Any other error starts at 1 second,
	longestRetryPolls                  = 20    // and goes up to 5 minutes.
)

// Backoff spaces out the repeats of a write that keeps failing, however often its object is reconciled. It never holds
// back a different write. It is kept only in memory, so a restart costs one more attempt.
type Backoff struct {
	clock clock.PassiveClock
	poll  time.Duration

	mu sync.Mutex
	// failures is keyed by resource, and then by the part of the update that was sent.
	failures map[string]map[string]failedAttempt

	findings findings
}

// attempt identifies a write. It is equal for two tries at the same write.
type attempt struct {
	// digest covers everything that is asked of the resource, and part names the piece of it that this write carries.
	digest, part string
}

// attemptOf hashes the inputs of a write. The hash is never stored, so it needs no salt.
func attemptOf(inputs ...any) attempt {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(inputs) // The inputs are strings and decoded JSON.
	return attempt{digest: string(hash.Sum(nil))}
}

// failedAttempt says how often an attempt has failed, and when it may be repeated.
type failedAttempt struct {
	attempt attempt
	count   int
	// conflicts counts how many of the latest answers in a row were a 409, or a wait for access to spread.
	conflicts int
	due       time.Time
	// err is nil once a repeat has been accepted.
	err error
}

// NewBackoff returns a Backoff whose delays scale with the polling interval.
func NewBackoff(clock clock.PassiveClock, poll time.Duration) *Backoff {
	return &Backoff{
		clock: clock, poll: poll,
		failures: map[string]map[string]failedAttempt{},
		findings: findings{since: map[string]map[string]time.Time{}},
	}
}

// check returns the attempt's last error until its repeat is due. known reports whether the attempt has such an error
// at all.
func (b *Backoff) check(id azure.ID, attempt attempt) (known bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.failures[id.Key()][attempt.part]
	if last.attempt != attempt || last.err == nil {
		return false, nil
	}
	if left := last.due.Sub(b.clock.Now()); left > 0 {
		return true, &azure.DelayedError{Err: last.err, After: left}
	}
	return true, nil
}

// fail records that an attempt has failed, and returns its error with the delay before the repeat.
func (b *Backoff) fail(id azure.ID, attempt attempt, err error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.failures, func(_ string, parts map[string]failedAttempt) bool {
		maps.DeleteFunc(parts, func(_ string, old failedAttempt) bool { return b.clock.Since(old.due) > memoryLifetime })
		return len(parts) == 0
	})
	last := b.failures[id.Key()][attempt.part]
	if last.attempt != attempt {
		last = failedAttempt{attempt: attempt}
	}
	delay := b.delay(err, last.count)
	next := failedAttempt{attempt: attempt, count: last.count + 1, due: b.clock.Now().Add(delay), err: err}
	if isBusy(err) {
		next.conflicts = last.conflicts + 1
		if next.conflicts >= lastingConflicts {
			next.err = azure.Stalled(infrav1.RejectedByAzureReason,
				"%s. It keeps answering so: correct what it names, or find the operation that does not end", err)
		}
	}
	b.keep(id, next)
	return &azure.DelayedError{Err: next.err, After: delay}
}

// keep stores a failure. It drops the failures from before the last change to what is asked of the resource.
func (b *Backoff) keep(id azure.ID, next failedAttempt) {
	parts := b.failures[id.Key()]
	if parts == nil {
		parts = map[string]failedAttempt{}
		b.failures[id.Key()] = parts
	}
	maps.DeleteFunc(parts, func(_ string, old failedAttempt) bool { return old.attempt.digest != next.attempt.digest })
	parts[next.attempt.part] = next
}

// lastingConflicts is the number of 409s in a row after which a person is asked to step in: about 10 minutes' worth
// with the default polling interval. Azure uses the same status and code for "busy" and for "never", and
// likewise for a principal or a role that is still spreading and for one that does not exist.
const lastingConflicts = 8

// lostRace reports whether another write came first, as when a cluster and its pool are edited together. The next read
// shows that write's operation, so a short delay causes no second refusal.
func lostRace(err error) bool {
	refusal, refused := errors.AsType[*azure.ResponseError](err)
	return refused && (refusal.Status == http.StatusConflict || refusal.Status == http.StatusPreconditionFailed)
}

func isBusy(err error) bool {
	refusal, refused := errors.AsType[*azure.ResponseError](err)
	waiting, waits := errors.AsType[*azure.WaitingError](err)
	return refused && waits && (refusal.Status == http.StatusConflict || waiting.Reason == infrav1.WaitingForAccessReason)
}

// Conflicts reports whether Azure's last answer to a write of a resource was that it clashes with another.
func (b *Backoff) Conflicts(id azure.ID) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, last := range b.failures[id.Key()] {
		refusal, refused := errors.AsType[*azure.ResponseError](last.err)
		if last.conflicts > 0 || refused && strings.Contains(strings.ToLower(refusal.Body.Code), "conflict") {
			return true
		}
	}
	return false
}

// accepted records that Azure has accepted an attempt. It keeps the count of failures, because the operation may fail
// again.
func (b *Backoff) accepted(id azure.ID, attempt attempt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next := failedAttempt{attempt: attempt, due: b.clock.Now()}
	if last := b.failures[id.Key()][attempt.part]; last.attempt == attempt {
		next.count = last.count
	}
	// Earlier refusals of any part that shares a subject with this one are out of date now.
	maps.DeleteFunc(b.failures[id.Key()], func(part string, _ failedAttempt) bool { return overlap(part, attempt.part) })
	b.keep(id, next)
}

// underWay reports whether this attempt was accepted and nothing has been heard of it since.
func (b *Backoff) underWay(id azure.ID, attempt attempt) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.failures[id.Key()][attempt.part]
	return last.attempt == attempt && last.err == nil
}

// retryNow makes the repeats of some resources due now. Their counts of failures stay.
func (b *Backoff) retryNow(ids []azure.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids {
		for part, last := range b.failures[id.Key()] {
			last.due = b.clock.Now()
			b.failures[id.Key()][part] = last
		}
	}
}

func (b *Backoff) clear(id azure.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.failures, id.Key())
}

// delay returns the time before the repeat of an attempt that has failed count times before. It is never shorter than
// Azure has asked for.
func (b *Backoff) delay(err error, count int) time.Duration {
	first, longest := b.poll/firstRetriesPerPoll, longestRetryPolls*b.poll
	var asked time.Duration
	if delayed, ok := errors.AsType[*azure.DelayedError](err); ok {
		asked = delayed.After
	}
	if waiting, ok := errors.AsType[*azure.WaitingError](err); ok {
		if waiting.After > 0 {
			return cmp.Or(asked, waiting.After)
		}
		first, longest = firstWaitPolls*b.poll, longestWaitPolls*b.poll
		if count == 0 && lostRace(err) {
			first = b.poll / racesPerPoll
		}
	} else if azure.IsStalled(err) {
		first, longest = firstStallPolls*b.poll, longestStallPolls*b.poll
	}
	return max(min(first<<min(count, 10), longest), asked)
}
