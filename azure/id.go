package azure

import (
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// ID is an ARM resource id. An ID is invalid if it was built from a name that would address another resource, such as
// "a/b" or "..". Every call on an invalid ID fails.
type ID struct {
	path    string
	invalid error
}

// GroupID returns the id of a resource group.
func GroupID(subscription, group string) ID {
	return ID{}.Child("subscriptions", subscription).Child("resourceGroups", group)
}

// ParseID reads an id that Azure returned or that was stored earlier.
func ParseID(text string) ID {
	segments := strings.Split(strings.TrimPrefix(text, "/"), "/")
	isInvalid := func(segment string) bool { return !isSegment(segment) }
	if strings.HasPrefix(text, "/") && len(segments)%2 == 0 && !slices.ContainsFunc(segments, isInvalid) {
		return ID{path: text}
	}
	var id ID
	for i := 0; i < len(segments); i += 2 {
		name := ""
		if i+1 < len(segments) {
			name = segments[i+1]
		}
		id = id.Child(segments[i], name)
	}
	return id
}

// Child returns the id of a resource nested in this one.
func (id ID) Child(collection, name string) ID {
	if id.invalid == nil && (!isSegment(collection) || !isSegment(name)) {
		id.invalid = Stalled(infrav1.InvalidSpecReason,
			"%q cannot be the name of Azure %s: give a name that is not empty and has no slash", name, collection)
	}
	id.path += "/" + collection + "/" + name
	return id
}

func isSegment(text string) bool {
	return strings.Trim(text, ". ") != "" && !strings.ContainsAny(text, `/\`)
}

// Err says why the id is invalid, or is nil.
func (id ID) Err() error { return id.invalid }

// Provider returns the id under which a resource provider's collections lie.
func (id ID) Provider(namespace string) ID { return id.Child("providers", namespace) }

// Collection returns the path that lists resources, or that names an action.
func (id ID) Collection(name string) ID {
	id.path += "/" + name
	return id
}

func (id ID) String() string { return id.path }

// Key returns the id in lower case, for comparisons and map keys, because ARM ignores letter case.
func (id ID) Key() string { return strings.ToLower(id.path) }

// Is reports whether text is this id.
func (id ID) Is(text string) bool { return strings.EqualFold(id.path, text) }

// In reports whether ids contains this id.
func (id ID) In(ids []ID) bool {
	return slices.ContainsFunc(ids, func(other ID) bool { return id.Is(other.path) })
}

// Name is the resource's own name.
func (id ID) Name() string { return id.path[strings.LastIndex(id.path, "/")+1:] }

// Short names the resource for people, as in "agentPools/pool0".
func (id ID) Short() string {
	last := max(0, strings.LastIndexByte(id.path, '/'))
	return id.path[strings.LastIndexByte(id.path[:last], '/')+1:]
}

// IsA reports whether the resource lies in a collection of this name, such as "subnets".
func (id ID) IsA(collection string) bool {
	own, _, _ := strings.Cut(id.Short(), "/")
	return strings.EqualFold(own, collection)
}

// Contains reports whether other lies below this id.
func (id ID) Contains(other ID) bool {
	end := len(id.path)
	return len(other.path) > end && other.path[end] == '/' && id.Is(other.path[:end])
}

// Subscription returns the id of the subscription that holds the resource.
func (id ID) Subscription() ID { return id.head(2) }

// Group returns the id of the resource group that holds the resource.
func (id ID) Group() ID { return id.head(4) }

// Parent returns the id without its last collection and name.
func (id ID) Parent() ID { return id.head(max(0, strings.Count(id.path, "/")-2)) }

func (id ID) head(n int) ID {
	for i := range len(id.path) {
		if id.path[i] != '/' {
			continue
		}
		if n--; n < 0 {
			id.path = id.path[:i]
			break
		}
	}
	return id
}
