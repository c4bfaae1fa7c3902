package privateendpoints

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// member is a part of an endpoint's target that needs an address of its own. Azure requires each static address to name
// a member.
type member struct{ group, name string }

func (m member) is(other member) bool {
	return strings.EqualFold(m.group, other.group) && strings.EqualFold(m.name, other.name)
}

// memberSource says where the members of one type of target come from.
type memberSource struct {
	// names are the same for every target of the type.
	names []string
	// apiVersion is set instead if the names depend on the target's regions or settings, and so have to be read from
	// it.
	apiVersion string
}

// memberSources holds the exceptions. Most services, such as Storage and SQL, have one member that has the name of its
// group.
var memberSources = map[string]memberSource{
	"microsoft.network/privatelinkservices":  {},
	"microsoft.network/applicationgateways":  {},
	"microsoft.keyvault/vaults":              {names: []string{"default"}},
	"microsoft.cognitiveservices/accounts":   {apiVersion: "2023-05-01"},
	"microsoft.containerregistry/registries": {apiVersion: "2023-07-01"},
	"microsoft.documentdb/databaseaccounts":  {apiVersion: "2024-05-15"},
	"microsoft.insights/privatelinkscopes":   {apiVersion: "2021-09-01"},
}

// nameMembers assigns a member to each static address in a request that has none. Members are assigned in the order of
// the spec's groups, and by name within a group.
func nameMembers(ctx context.Context, c async.Client, id azure.ID, body drift.Document) error {
	connections := slices.Concat(elementsOf(body, automaticConnections), elementsOf(body, manualConnections))
	var groups []string
	for _, connection := range connections {
		groups = append(groups, groupsOf(connection)...)
	}
	var taken []member
	var unnamed []drift.Document
	for _, configuration := range elementsOf(body, "ipConfigurations") {
		m := member{drift.Text(configuration, "properties", "groupId"), drift.Text(configuration, "properties", "memberName")}
		if m.name != "" && slices.ContainsFunc(groups, func(group string) bool { return strings.EqualFold(group, m.group) }) {
			taken = append(taken, m)
		} else {
			unnamed = append(unnamed, configuration)
		}
	}
	if len(unnamed) == 0 {
		return nil
	}

	var free []member
	var names []string
	for _, connection := range connections {
		for _, group := range groupsOf(connection) {
			found, err := membersOf(ctx, c, id, azure.ParseID(drift.Text(connection, "properties", "privateLinkServiceId")), group)
			if err != nil {
				return err
			}
			names = append(names, found...)
			for _, name := range found {
				if m := (member{group, name}); !slices.ContainsFunc(taken, m.is) {
					free = append(free, m)
				}
			}
		}
	}
	if len(names) > 0 && len(free) != len(unnamed) {
		return azure.Stalled(infrav1.InvalidSpecReason,
			"%s needs exactly one address for each member of its target (%s), and has %d. "+
				"Correct its privateIPAddresses in spec.virtualNetwork.subnet.privateEndpoints. "+
				"If the target has other members: %s",
			id.Short(), strings.Join(names, ", "), len(taken)+len(unnamed), azure.MemberNamesRemedy)
	}
	for i, configuration := range unnamed {
		drift.Delete(configuration, "properties", "groupId")
		drift.Delete(configuration, "properties", "memberName")
		if len(free) > 0 {
			drift.Set(configuration, free[i].group, "properties", "groupId")
			drift.Set(configuration, free[i].name, "properties", "memberName")
		}
	}
	return nil
}

// membersOf returns the sorted names of the members in one group of an endpoint's target.
func membersOf(ctx context.Context, c async.Client, id, target azure.ID, group string) ([]string, error) {
	source, isException := memberSources[target.FullType()]
	if !isException {
		return []string{group}, nil
	}
	if source.apiVersion == "" {
		return source.names, nil
	}

	type privateLinkResource struct {
		Properties struct {
			Group   string   `json:"groupId"`
			Members []string `json:"requiredMembers"`
		} `json:"properties"`
	}
	offered, err := azure.List[privateLinkResource](ctx, c.ARM, azure.Query{
		ID: target.Collection("privateLinkResources"), APIVersion: source.apiVersion, Freshness: azure.Recent,
	})
	refusal, refused := errors.AsType[*azure.ResponseError](err)
	if refused && (refusal.Status == http.StatusForbidden || azure.IsAbsent(err)) {
		return nil, azure.Stalled(infrav1.RejectedByAzureReason,
			"The static addresses of %s must name the members of %s, which cannot be read (%s). "+
				"Check privateLinkServiceID, and give the identity the role Reader on it. Otherwise: %s",
			id.Short(), target.Short(), refusal.Body.Code, azure.MemberNamesRemedy)
	}
	if err != nil {
		return nil, err
	}
	var groups []string
	for _, resource := range offered {
		if strings.EqualFold(resource.Properties.Group, group) {
			return slices.Sorted(slices.Values(resource.Properties.Members)), nil
		}
		groups = append(groups, resource.Properties.Group)
	}
	return nil, azure.Stalled(infrav1.InvalidSpecReason,
		"%s has no group %q. Set the groupIDs of %s in spec.virtualNetwork.subnet.privateEndpoints to one of: %s",
		target.Short(), group, id.Short(), strings.Join(groups, ", "))
}
