package azure

import "sync"

// timeouts remembers the subscriptions whose last call ran into its deadline. Its zero value is ready for use.
type timeouts struct {
	subscriptions sync.Map
}

func (t *timeouts) record(id ID, timedOut bool) {
	if timedOut {
		t.subscriptions.Store(id.Subscription().Key(), struct{}{})
	} else {
		t.subscriptions.Delete(id.Subscription().Key())
	}
}

// LastCallTimedOut reports whether the last call in a resource's subscription ran into its deadline.
func (c *Connector) LastCallTimedOut(id ID) bool {
	_, timedOut := c.timeouts.subscriptions.Load(id.Subscription().Key())
	return timedOut
}
