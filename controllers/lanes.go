package controllers

import (
	"sync"
	"time"
)

// workersPerLane is how many subscriptions can each use their full concurrency at once.
const workersPerLane = 3

// putOffError says that a pass has to wait its turn. It is no news about the object, and so does not show on it.
type putOffError struct{ after time.Duration }

func (*putOffError) Error() string { return "the reconcile waits its turn" }

// lanes keep the passes of one subscription from taking every worker, as they would if its calls hung.
type lanes struct {
	width int
	poll  time.Duration

	mu    sync.Mutex
	inUse map[string]*lane
}

type lane struct {
	passes int
	// turnedAway counts those refused since a pass last ended.
	turnedAway int
}

func newLanes(width int, poll time.Duration) *lanes {
	return &lanes{width: max(width, 1), poll: poll, inUse: map[string]*lane{}}
}

// enter admits a pass, and returns what ends it. A silent subscription gets one at a time, until it answers again.
func (l *lanes) enter(subscription string, silent bool) (leave func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.inUse[subscription]
	if own == nil {
		own = &lane{}
		l.inUse[subscription] = own
	}
	if own.passes >= l.width || silent && own.passes > 0 {
		own.turnedAway++
		return nil, &putOffError{min(time.Duration(own.turnedAway)*l.poll/150, l.poll)}
	}
	own.passes++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		own.passes, own.turnedAway = own.passes-1, own.turnedAway/2
		if own.passes == 0 {
			delete(l.inUse, subscription)
		}
	}, nil
}
