package azure

import (
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// throttle makes every caller in a subscription obey a Retry-After, since Azure counts an early retry against us.
type throttle struct {
	clock clock.PassiveClock
	mu    sync.Mutex
	until map[string]time.Time
	// silent holds the subscriptions whose last call ran into its deadline.
	silent map[string]bool
}

// note reports whether a refusal is throttling.
func (t *throttle) note(refusal *ResponseError) bool {
	waiting, ok := errors.AsType[*WaitingError](refusal)
	if !ok || waiting.Reason != infrav1.ThrottledReason {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	subscription := refusal.ID.Subscription().Key()
	if until := t.clock.Now().Add(refusal.RetryAfter); until.After(t.until[subscription]) {
		t.until[subscription] = until
	}
	return true
}

func (t *throttle) noteSilence(id ID, silent bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.silent, id.Subscription().Key()); silent {
		t.silent[id.Subscription().Key()] = true
	}
}

// Silent reports whether the last call in a resource's subscription ran into its deadline.
func (c *Connector) Silent(id ID) bool {
	c.throttle.mu.Lock()
	defer c.throttle.mu.Unlock()
	return c.throttle.silent[id.Subscription().Key()]
}

func (t *throttle) check(id ID) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	subscription := id.Subscription().Key()
	left := t.until[subscription].Sub(t.clock.Now())
	if left <= 0 {
		delete(t.until, subscription)
		return nil
	}
	return &WaitingError{Reason: infrav1.ThrottledReason, Message: "Azure has asked for a pause in this subscription's requests", After: left}
}
