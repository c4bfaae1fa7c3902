package azure

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"reflect"
	"strings"
)

// This file relates resources to the subscription-wide lists that show them. One such list stands in for a read of each
// resource in it.

const (
	networkProvider = "microsoft.network"
	roleAssignments = "microsoft.authorization/roleassignments"
)

// Digest identifies a body within one run of the manager. No body has the Digest 0.
type Digest uint64

var digestSeed = maphash.MakeSeed()

// DigestOf returns the Digest of a body.
func DigestOf(body []byte) Digest { return Digest(maphash.Bytes(digestSeed, body) | 1) }

// networkParts are the types that the network provider shows whole in their parent's body, by the property that holds them.
var networkParts = map[string]string{
	"virtualnetworks/subnets":                "subnets",
	"virtualnetworks/virtualnetworkpeerings": "virtualNetworkPeerings",
	"networksecuritygroups/securityrules":    "securityRules",
	"routetables/routes":                     "routes",
}

// ListedIn returns the subscription-wide collection that shows a resource, and its entry there, which is the resource
// itself or its parent. ok is false if there is none to rely on. Clusters are left out, since they have a list of their own.
func (id ID) ListedIn() (collection, entry ID, ok bool) {
	provider, types := id.providerAndTypes()
	subscription := id.Subscription()
	switch {
	case id.invalid != nil || id.isCollection() || !subscription.IsA("subscriptions"):
		return ID{}, ID{}, false
	case id.FullType() == roleAssignments:
		return subscription.Provider("Microsoft.Authorization").Collection("roleAssignments"), id, true
	case provider == "" && types == "resourcegroups":
		return subscription.Collection("resourceGroups"), id, true
	case provider == networkProvider && networkParts[types] != "":
		return id.Parent().ListedIn()
	}
	isTopLevel := id.Group().IsA("resourceGroups") && id.Parent().IsA("providers") && id.Parent().Parent().Is(id.Group().path)
	if !isTopLevel || types == "managedclusters" || provider == "microsoft.compute" {
		return ID{}, ID{}, false
	}
	collectionName, _, _ := strings.Cut(id.Short(), "/")
	return subscription.Provider(id.Parent().Name()).Collection(collectionName), id, true
}

// VisitListed calls visit with the key and the body of a list's entry, and of each part that the entry shows whole.
func VisitListed(entry json.RawMessage, visit func(key string, body []byte)) error {
	var head struct {
		ID         string                     `json:"id"`
		Properties map[string]json.RawMessage `json:"properties"`
	}
	if err := json.Unmarshal(entry, &head); err != nil {
		return err
	}
	visit(strings.ToLower(head.ID), entry)
	provider, types := ID{path: head.ID}.providerAndTypes()
	for partType, property := range networkParts {
		var parts []json.RawMessage
		if provider != networkProvider || !strings.HasPrefix(partType, types+"/") || json.Unmarshal(head.Properties[property], &parts) != nil {
			continue
		}
		for _, part := range parts {
			if err := VisitListed(part, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// Confirm compares what a list shows of a resource, which is nil if the list lacks it, with the cached read of it. If
// they are equal, that read counts as current, and Confirm returns its Digest. Otherwise it returns 0. So where a
// list shows less than a GET does, the resource is still read at each resync.
func (c *Client) Confirm(id ID, apiVersion string, listed []byte) Digest {
	key, digest := c.keyOf(Query{ID: id, APIVersion: apiVersion}), DigestOf(listed)
	cached := c.observations.peek(key, id)
	if cached.digest == 0 {
		return 0
	}
	if cached.compared.listed != digest {
		cached.compared = comparison{listed: digest, equal: cached.digest == digest || sameJSON(cached.body.Unpack(), listed)}
	}
	c.observations.noteComparison(key, id, cached.digest, cached.compared)
	if !cached.compared.equal {
		return 0
	}
	return cached.digest
}

func sameJSON(a, b []byte) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}

// Reading is a resource that a reconcile has read, and that a subscription-wide list shows.
type Reading struct {
	ID         ID
	APIVersion string
	// Digest is that of the last body that the reconcile saw.
	Digest Digest
}

// TakeReadings returns what this reconcile has read of the resources that a list can watch, and whether it has written
// to Azure. The client keeps neither afterwards.
func (c *Client) TakeReadings() (readings []Reading, wrote bool) {
	readings, wrote = c.trail.readings, c.trail.wrote
	c.trail.readings, c.trail.wrote = nil, false
	return readings, wrote
}

func (c *Client) noteReading(query Query, body []byte) {
	reading := Reading{ID: query.ID, APIVersion: query.APIVersion, Digest: DigestOf(body)}
	for i, earlier := range c.trail.readings {
		if earlier.APIVersion == query.APIVersion && earlier.ID.Is(query.ID.path) {
			c.trail.readings[i] = reading
			return
		}
	}
	if _, _, ok := query.ID.ListedIn(); ok {
		c.trail.readings = append(c.trail.readings, reading)
	}
}

// GetListedOrUncached is GetUncached for a value that only informs. Just after a start it may be answered from a list.
func (c *Client) GetListedOrUncached(ctx context.Context, id ID, apiVersion string) ([]byte, error) {
	if body := c.fromFirstList(ctx, Query{ID: id, APIVersion: apiVersion}); body != nil {
		return body, nil
	}
	return c.GetUncached(ctx, id, apiVersion)
}
