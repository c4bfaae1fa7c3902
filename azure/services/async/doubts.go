package async

import (
	"context"
	"maps"
	"sync"
	"time"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// ARM's reads can lag behind its writes, so a finding on which something final rests has to last for some polls.
const (
	// lookAgainPolls is for a finding that nothing speaks against.
	lookAgainPolls = 1
	// inUsePolls is for a reason to leave a resource standing.
	inUsePolls = 3
	// lagPolls is for a finding that another answer from Azure contradicts: four minutes with the default poll.
	lagPolls = 16
)

// doubts remembers since when each finding about a resource has held. Losing that only makes a wait start over.
type doubts struct {
	mu    sync.Mutex
	since map[string]map[string]time.Time
}

// lasted notes a finding, and reports whether it was first made at least that many polls ago.
func (b *Backoff) lasted(id azure.ID, finding string, polls int) bool {
	d, now := &b.doubts, b.clock.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	since, known := d.since[id.Key()][finding]
	if known {
		return now.Sub(since) >= time.Duration(polls)*b.poll
	}
	maps.DeleteFunc(d.since, func(_ string, findings map[string]time.Time) bool {
		maps.DeleteFunc(findings, func(_ string, old time.Time) bool { return now.Sub(old) > 24*time.Hour })
		return len(findings) == 0
	})
	if d.since[id.Key()] == nil {
		d.since[id.Key()] = map[string]time.Time{}
	}
	d.since[id.Key()][finding] = now
	return false
}

// refute forgets a finding about a resource.
func (b *Backoff) refute(id azure.ID, finding string) {
	b.doubts.mu.Lock()
	defer b.doubts.mu.Unlock()
	delete(b.doubts.since[id.Key()], finding)
}

// refuteAll forgets them all.
func (b *Backoff) refuteAll(id azure.ID) {
	b.doubts.mu.Lock()
	defer b.doubts.mu.Unlock()
	delete(b.doubts.since, id.Key())
}

// AwaitSecondRead holds a resource's deletion back until a finding about it, such as "it is empty", has been made twice.
func (c Client) AwaitSecondRead(id azure.ID, finding string) error {
	return c.outlast(id, finding, lookAgainPolls)
}

// StillInUse is for a Spec's InUse: it returns a reason that a read has given, once that has lasted, and a wait until then.
func (c Client) StillInUse(id azure.ID, why string) (string, error) {
	if err := c.outlast(id, why, inUsePolls); err != nil {
		return "", err
	}
	return why, nil
}

// AwaitLag holds a deletion back over a finding that is probably out of date, for as long as Azure may take to catch up.
func (c Client) AwaitLag(id azure.ID, finding string) error { return c.outlast(id, finding, lagPolls) }

func (c Client) outlast(id azure.ID, finding string, polls int) error {
	if c.PlanOnly || c.Backoff.lasted(id, finding, polls) {
		return nil
	}
	return azure.Waiting(infrav1.DeletingReason, "The deletion of %s waits: Azure shows that %s, but its reads can lag, so it is asked again", id.Short(), finding)
}

// GoneOrDeleting reports whether a resource that another still lists answers 404 itself, or is being deleted.
func (c Client) GoneOrDeleting(ctx context.Context, id azure.ID, apiVersion string) (bool, error) {
	seen, err := read(ctx, c, Spec[struct{}]{ID: id, APIVersion: apiVersion}, azure.Fresh)
	if azure.IsAbsent(err) {
		return true, nil
	}
	return seen.State.Deleting(), err
}
