package azuresim

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// list serves a collection below scope, which is nil for a subscription.
func (s *Server) list(c *call, scope *resource) reply {
	switch {
	case c.tail == "resources" && c.typ == TypeResourceGroup:
		return s.listGroupResources(c, scope)
	case c.tail == "privatelinkresources":
		return s.listPrivateLinkResources(c)
	case c.collection == TypeRoleAssignment:
		return s.listRoleAssignments(c)
	case c.collection == TypeRoleDefinition:
		return s.listRoleDefinitions(c)
	case c.collection == TypePublicIP && scope == nil:
		return s.listAddresses(c)
	case c.collection == TypeLock:
		return s.pageOf(c, s.locksAround(c))
	case !slices.Contains(servedTypes, c.collection) && !isPlain(c.collection):
		return unsupported(c).reply()
	case scope != nil:
		return s.pageOf(c, scope.childrenOf(c.collection))
	}
	// What is attached to a subscription's resources is not attached to the subscription.
	return s.pageOf(c, slices.DeleteFunc(s.allOf(c.collection, c.target), func(r *resource) bool { return isAttachment(r.typ) && r.group != "" }))
}

func (s *Server) pageOf(c *call, found []*resource) reply {
	return page(s, c, found, func(r *resource) int { return r.sequence }, func(r *resource) object { return s.view(c, r) })
}

// page serves one page of items, which are in ascending order of position. The token is the last position served
// rather than an offset, so a deletion between two pages hides nothing.
func page[T any](s *Server, c *call, items []T, position func(T) int, render func(T) object) reply {
	if token := c.query.Get("$skipToken"); token != "" {
		last, err := strconv.Atoi(token)
		if err != nil {
			return armError(http.StatusBadRequest, "InvalidSkipToken", "The skip token '%s' is invalid.", token).reply()
		}
		items = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return position(item) <= last })
	}
	served := items[:min(len(items), s.opts.PageSize)]
	values := make([]any, len(served))
	for i, item := range served {
		values[i] = render(item)
	}
	body := object{"value": values}
	// A list of pools, or of a group's clusters, always ends with an empty page.
	endsEmpty := (c.collection == TypeAgentPool || c.collection == TypeManagedCluster && c.group != "") && !s.before(listsEndEmpty)
	if len(served) < len(items) || endsEmpty && len(served) > 0 {
		token := strconv.Itoa(position(served[len(served)-1]))
		path, _, _ := strings.Cut(c.uri, "?")
		query := url.Values{"api-version": {c.apiVersion()}, "$skipToken": {token}, "skipToken": {token}, "$filter": c.query["$filter"]}
		body["nextLink"] = c.origin + path + "?" + query.Encode()
	}
	return reply{status: http.StatusOK, body: body}
}
