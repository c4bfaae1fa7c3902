package azure

import (
	"errors"
	"net/http"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
)

// These are Azure's published limits. AKS counts per region, so one budget for all regions errs on the safe side.
var (
	armReads   = &budget.Limit{Name: "reads", Size: 250, PerSecond: 25, Burst: 10}
	armWrites  = &budget.Limit{Name: "writes", Size: 200, PerSecond: 10, Burst: 1}
	armDeletes = &budget.Limit{Name: "deletes", Size: 200, PerSecond: 10, Burst: 1}

	aksSubscriptionLists = &budget.Limit{Name: "cluster lists", Size: 500, PerSecond: 1, Burst: 1}
	aksGroupLists        = &budget.Limit{Name: "cluster lists of one group", Size: 60, PerSecond: 1, Burst: 1, PerResource: true}
	aksClusterReads      = &budget.Limit{Name: "reads of one cluster", Size: 60, PerSecond: 1, Burst: 3, PerResource: true}
	aksPuts              = &budget.Limit{Name: "writes to one cluster or pool", Size: 20, PerSecond: 1.0 / 60, Burst: 1, PerResource: true}
	aksOperations        = &budget.Limit{Name: "operation reads", Size: 200, PerSecond: 2, Burst: 1}
	aksOthers            = &budget.Limit{Name: "other AKS calls", Size: 60, PerSecond: 1, Burst: 2}

	computeLists  = &budget.Limit{Name: "scale set lists", Size: 1080, PerSecond: 6, Burst: 2}
	networkWrites = &budget.Limit{Name: "network writes", Size: 1000, PerSecond: 1000.0 / 300, Burst: 1}
)

// operationsType is the resource type under which the metrics count every read of an operation's URL.
const operationsType = "operations"

// Type is the resource's type without its provider, such as "managedclusters/agentpools", or that of a collection or action.
func (id ID) Type() string {
	_, types := id.providerAndTypes()
	return types
}

// FullType is the resource's type with its provider, such as "microsoft.keyvault/vaults".
func (id ID) FullType() string {
	provider, types := id.providerAndTypes()
	return provider + "/" + types
}

func (id ID) providerAndTypes() (provider, types string) {
	segments := strings.Split(strings.TrimPrefix(id.Key(), "/"), "/")
	var names []string
	for i := 2; i < len(segments); i += 2 {
		if segments[i] == "providers" && i+1 < len(segments) {
			provider, names = segments[i+1], nil
		} else {
			names = append(names, segments[i])
		}
	}
	return provider, strings.Join(names, "/")
}

func (id ID) isCollection() bool { return strings.Count(id.path, "/")%2 == 1 }

// operation names a call for the metrics.
func (r Request) operation() string {
	switch {
	case r.isOperation:
		return "GET " + operationsType
	case r.Method == http.MethodGet && r.ID.isCollection():
		return "LIST " + r.ID.Type()
	default:
		return r.Method + " " + r.ID.Type()
	}
}

// CanWrite returns an error if the budget has no room for a write now, so that nothing is spent on preparing it.
func (c *Client) CanWrite(method string, id ID) error {
	err := c.budget.Check(c.call(Request{Method: method, ID: id, urgent: true}))
	if exhausted, ok := errors.AsType[*budget.ExhaustedError](err); ok && exhausted.After > c.options.Poll/3 {
		// The wait is long enough for a user to notice, so it is reported in a condition.
		message := "A write to " + id.Short() + " waits, since " + err.Error()
		return &WaitingError{Reason: infrav1.ThrottledReason, Message: message, After: exhausted.After}
	}
	return err
}

// CanSpare reports whether a call would leave a bucket's reserve alone: that of its resource provider if it has one, and otherwise ARM's.
func (c *Client) CanSpare(method string, id ID) bool {
	buckets := Request{Method: method, ID: id}.buckets()
	return c.budget.CanSpare(buckets[len(buckets)-1])
}

// IsQuiet reports whether few reads have been made lately in the subscription of a resource.
func (c *Client) IsQuiet(id ID) bool {
	return c.budget.IsQuiet(budget.Bucket{Limit: armReads, Scope: id.Subscription().Key()})
}

func (c *Client) draw(request Request) error {
	call := c.call(request)
	if err := c.budget.Take(call); err != nil {
		return err
	}
	for _, bucket := range call.Buckets {
		c.trail.drawn[bucket] = true
	}
	return nil
}

func (c *Client) call(request Request) budget.Call {
	return budget.Call{
		Buckets: request.buckets(), Urgent: c.Urgent && !request.background || request.urgent, Overdraw: request.laterPage,
		Begun: func(bucket budget.Bucket) bool { return c.trail.drawn[bucket] },
	}
}

// buckets lists the buckets that a call takes a token from: ARM's first, and then its resource provider's, if that has
// one.
func (r Request) buckets() []budget.Bucket {
	subscription := r.ID.Subscription().Key()
	buckets := []budget.Bucket{{Limit: armWrites, Scope: subscription}}
	switch r.Method {
	case http.MethodGet:
		buckets[0].Limit = armReads
	case http.MethodDelete:
		buckets[0].Limit = armDeletes
	}
	limit := r.providerLimit()
	switch {
	case limit == nil:
		return buckets
	case limit.PerResource:
		return append(buckets, budget.Bucket{Limit: limit, Scope: r.ID.Key()})
	default:
		return append(buckets, budget.Bucket{Limit: limit, Scope: subscription})
	}
}

func (r Request) providerLimit() *budget.Limit {
	provider, types := r.ID.providerAndTypes()
	switch {
	case provider == "microsoft.compute":
		return computeLists
	case provider == "microsoft.network" && r.Method != http.MethodGet:
		return networkWrites
	case provider != "microsoft.containerservice":
		return nil
	case r.isOperation:
		return aksOperations
	case !strings.HasPrefix(types, "managedclusters"):
		return nil
	case r.Method == http.MethodPut && (types == "managedclusters" || types == "managedclusters/agentpools"):
		return aksPuts
	case r.Method != http.MethodGet || types != "managedclusters":
		return aksOthers
	case !r.ID.isCollection():
		return aksClusterReads
	case strings.Contains(r.ID.Key(), "/resourcegroups/"):
		return aksGroupLists
	default:
		return aksSubscriptionLists
	}
}
