package azure

import (
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
)

// throttle makes every caller that a 429 speaks for obey its Retry-After, since Azure counts an early retry against us.
type throttle struct {
	clock clock.PassiveClock
	mu    sync.Mutex
	until map[reach]time.Time
	// silent holds the subscriptions whose last call ran into its deadline.
	silent map[string]bool
}

// reach is the calls that a 429 speaks for: those that draw on one bucket, those to one resource provider in a
// subscription, or all in a subscription. The zero value holds none.
type reach struct {
	bucket                 budget.Bucket
	subscription, provider string
}

func (r reach) isSubscription() bool { return r.subscription != "" && r.provider == "" }

func (r reach) String() string {
	switch {
	case r.bucket.Limit != nil:
		return r.bucket.Name
	case r.provider != "":
		return "this subscription's requests to " + r.provider
	default:
		return "this subscription's requests"
	}
}

// reaches lists those that hold a call, from the widest to the narrowest.
func (r Request) reaches() []reach {
	subscription := r.ID.Subscription().Key()
	reaches := []reach{{subscription: subscription}}
	// Resource groups have no provider but ARM itself.
	if provider, _ := r.ID.providerAndTypes(); provider != "" {
		reaches = append(reaches, reach{subscription: subscription, provider: provider})
	}
	for _, bucket := range r.buckets()[1:] {
		reaches = append(reaches, reach{bucket: bucket})
	}
	return reaches
}

// reachOf tells who has throttled a call. The message is no help: AKS names the subscription even when one cluster's
// bucket is empty.
func reachOf(request Request, refusal *ResponseError, header http.Header) reach {
	reaches, code := request.reaches(), strings.ToLower(refusal.Body.Code)
	switch {
	// ARM's codes begin with the scope of its limit. An answer without a code may be anyone's, so it stops everything too.
	case strings.HasPrefix(code, "subscription"), strings.HasPrefix(code, "tenant"), code == "",
		strings.EqualFold(header.Get("x-ms-failure-cause"), "gateway"):
		return reaches[0]
	// ARM has let the call through, so the limit is the provider's own, or that of a service which the provider called.
	default:
		return reaches[len(reaches)-1]
	}
}

func (t *throttle) pause(calls reach, length time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	maps.DeleteFunc(t.until, func(_ reach, until time.Time) bool { return !until.After(now) })
	if until := now.Add(length); until.After(t.until[calls]) {
		t.until[calls] = until
	}
}

func (t *throttle) noteSilence(id ID, silent bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.silent, id.Subscription().Key()); silent {
		t.silent[id.Subscription().Key()] = true
	}
}

// LastCallTimedOut reports whether the last call in a resource's subscription ran into its deadline.
func (c *Connector) LastCallTimedOut(id ID) bool {
	c.throttle.mu.Lock()
	defer c.throttle.mu.Unlock()
	return c.throttle.silent[id.Subscription().Key()]
}

// check returns the longest of the pauses that hold a call back.
func (t *throttle) check(request Request) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var longest reach
	for _, calls := range request.reaches() {
		if t.until[calls].After(t.until[longest]) {
			longest = calls
		}
	}
	left := t.until[longest].Sub(t.clock.Now())
	if left <= 0 {
		return nil
	}
	return &WaitingError{Reason: infrav1.ThrottledReason, Message: "Azure has asked for a pause in " + longest.String(), After: left}
}
