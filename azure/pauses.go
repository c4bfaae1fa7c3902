package azure

import (
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// pauses makes calls obey Azure's Retry-After header. An answer with that header can start two pauses:
//
//   - The identity that got the answer does not repeat the call, whatever the status was. It gets the same answer again
//     instead, so an object that is reconciled early neither calls Azure nor loses Azure's explanation.
//   - If the answer was throttling, no identity makes a call that counts against the same limit, because Azure counts
//     an early retry against that limit too.
type pauses struct {
	clock clock.PassiveClock

	mu      sync.Mutex
	current map[pauseScope]pause
}

// pauseScope is the set of calls that a pause holds back. It has either the first group of fields or the second.
type pauseScope struct {
	// These select the calls of one identity: one method on one resource, or, with no method, all calls in a resource group.
	identity, method, id string

	// These select the calls of all identities: those in a subscription, those to one resource provider in a
	// subscription, or those that draw on one bucket.
	subscription, provider string
	bucket                 budget.Bucket
}

type pause struct {
	until time.Time
	// answer is the response that started the pause.
	answer *ResponseError
}

// start begins the pauses that Azure's answer asks for. It returns the error for the caller, with the delay if there is one.
func (p *pauses) start(identity string, request Request, answer *ResponseError, header http.Header) error {
	own := callScope(identity, request)
	if classify(answer).reason == infrav1.ThrottledReason {
		metrics.Throttled.WithLabelValues(request.operation()).Inc()
		throttled := throttledScope(request, answer, header)
		p.extend(throttled, answer)
		if throttled.isSubscription() {
			// Every call for this cluster is now held back, and each of them should show Azure's explanation.
			own = groupScope(identity, request)
		}
	}
	if answer.RetryAfter <= 0 || IsAbsent(answer) {
		return answer
	}
	p.extend(own, answer)
	return &DelayedError{Err: answer, After: answer.RetryAfter}
}

// extend pauses a scope for as long as the answer asks. It never shortens a pause.
func (p *pauses) extend(scope pauseScope, answer *ResponseError) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	maps.DeleteFunc(p.current, func(_ pauseScope, old pause) bool { return !old.until.After(now) })
	until := now.Add(answer.RetryAfter)
	if until.After(p.current[scope].until) {
		p.current[scope] = pause{until: until, answer: answer}
	}
}

// check returns an error if a pause holds the call back. An identity sees only the answers that it got itself.
func (p *pauses) check(identity string, request Request) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	for _, scope := range []pauseScope{callScope(identity, request), groupScope(identity, request)} {
		if own := p.current[scope]; own.until.After(now) {
			return &DelayedError{Err: own.answer, After: own.until.Sub(now)}
		}
	}

	var longest pauseScope
	for _, scope := range sharedScopes(request) {
		if p.current[scope].until.After(p.current[longest].until) {
			longest = scope
		}
	}
	left := p.current[longest].until.Sub(now)
	if left <= 0 {
		return nil
	}
	return &WaitingError{Reason: infrav1.ThrottledReason, Message: "Azure has asked for a pause in " + longest.describe(), After: left}
}

func callScope(identity string, request Request) pauseScope {
	return pauseScope{identity: identity, method: request.Method, id: request.ID.Key()}
}

func groupScope(identity string, request Request) pauseScope {
	return pauseScope{identity: identity, id: request.ID.Group().Key()}
}

// sharedScopes lists the scopes in which Azure may throttle a call, from the widest to the narrowest.
func sharedScopes(request Request) []pauseScope {
	subscription := request.ID.Subscription().Key()
	scopes := []pauseScope{{subscription: subscription}}
	// A resource group has no resource provider, because ARM serves it itself.
	if provider, _ := request.ID.providerAndTypes(); provider != "" {
		scopes = append(scopes, pauseScope{subscription: subscription, provider: provider})
	}
	// The first bucket is ARM's, which the subscription's scope covers.
	for _, bucket := range request.buckets()[1:] {
		scopes = append(scopes, pauseScope{bucket: bucket})
	}
	return scopes
}

// throttledScope works out whose limit a call has hit. It ignores the message, because AKS names the subscription even
// when only one cluster's bucket is empty.
func throttledScope(request Request, answer *ResponseError, header http.Header) pauseScope {
	scopes := sharedScopes(request)
	code := strings.ToLower(answer.Body.Code)
	// ARM's codes begin with the scope of its limit.
	fromARM := strings.HasPrefix(code, "subscription") || strings.HasPrefix(code, "tenant") ||
		strings.EqualFold(header.Get("x-ms-failure-cause"), "gateway")
	// An answer without a code may be anyone's, so it stops everything too.
	if fromARM || code == "" {
		return scopes[0]
	}
	// ARM has let the call through, so the limit is the provider's own, or that of a service which the provider called.
	return scopes[len(scopes)-1]
}

func (s pauseScope) isSubscription() bool { return s.subscription != "" && s.provider == "" }

// describe names a shared scope in a message.
func (s pauseScope) describe() string {
	switch {
	case s.bucket.Limit != nil:
		return s.bucket.Name
	case s.provider != "":
		return "this subscription's requests to " + s.provider
	default:
		return "this subscription's requests"
	}
}

// unsentError marks a call that never left the client.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// IsUnsent reports whether a call was held back, so that Azure has not seen it.
func IsUnsent(err error) bool {
	_, ok := errors.AsType[unsentError](err)
	return ok
}
