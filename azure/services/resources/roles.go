package resources

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/references"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

const authorizationAPIVersion = "2022-04-01"

// assignmentNamespace makes the names of our role assignments. It is a stored format.
var assignmentNamespace = uuid.MustParse("6f1c3f0e-52b4-4d0b-9a57-0c8e7d3b21a9")

// assignment is a role assignment as it is declared. Its scope is the entry's.
type assignment struct {
	// role is a name or a GUID. principal is an object id, or holds a reference.
	role, principal, principalType string
}

// grant is what a role assignment gives. Azure allows only one assignment for each.
type grant struct {
	scope azure.ID
	// role is a GUID, and principal an object id.
	role, principal string
}

// id is where our assignment of a grant lies. The name follows from the grant and the cluster, so it is the same after
// a move or a lost record, and it proves that the assignment is ours. An assignment that the cluster gets without
// asking has another name than a declared one, so that each has a record of its own.
func (g grant) id(cluster services.Cluster, automatic bool) azure.ID {
	inputs := strings.ToLower(fmt.Sprintln(cluster.ID(), g.scope, g.role, g.principal, automatic))
	name := uuid.NewSHA1(assignmentNamespace, []byte(inputs)).String()
	if isUnknown(inputs) {
		name = references.Unknown + " " + name[:8]
	}
	return g.scope.Provider("Microsoft.Authorization").Child("roleAssignments", name)
}

// listedAssignment is the part of Azure's role assignment that the provider reads.
type listedAssignment struct {
	ID         string `json:"id"`
	Properties struct {
		RoleDefinitionID string `json:"roleDefinitionId"`
		PrincipalID      string `json:"principalId"`
		Condition        string `json:"condition,omitempty"`
	} `json:"properties"`
}

func (a listedAssignment) grant() grant {
	return grant{
		scope: azure.ParseID(a.ID).Parent().Parent(),
		role:  azure.ParseID(a.Properties.RoleDefinitionID).Name(), principal: a.Properties.PrincipalID,
	}
}

// serves reports whether a principal has the assignment with no condition on it.
func (a listedAssignment) serves(principal string) bool {
	return strings.EqualFold(a.Properties.PrincipalID, principal) && a.Properties.Condition == ""
}

func (a listedAssignment) asResource() (resource, error) {
	document, err := drift.From(a)
	return resource{ID: azure.ParseID(a.ID), Resource: &model{}, Document: document, State: azure.Succeeded}, err
}

// grantOf resolves what an entry asks for, and checks that the identity allows it.
func (r *Resolver) grantOf(e *entry) (g grant, err error) {
	if g.scope, err = r.container(e); err != nil {
		return g, err
	}
	g.role = e.assignment.role
	if e.stage != SubnetRoles {
		if !isUnknown(g.scope.String()) {
			err = r.checkScope(g.scope)
		}
		if err == nil {
			g.role, err = r.allowedRole(e, g.scope)
		}
	}
	if err == nil {
		g.principal, err = references.ExpandText(e.assignment.principal, r.value)
	}
	if err == nil && !guidPattern.MatchString(g.principal) && !isUnknown(g.principal) {
		err = azure.Stalled(infrav1.InvalidSpecReason,
			"The principal of %s is %.100q, which is no object ID. Refer to one, as in $(name.properties.principalId)", e.field, g.principal)
	}
	return g, err
}

func (r *Resolver) locateAssignment(e *entry) (azure.ID, error) {
	g, err := r.grantOf(e)
	return g.id(r.cluster, e.stage == SubnetRoles), err
}

// roleDefinition is the part of Azure's role definition that the provider reads.
type roleDefinition struct {
	GUID       string `json:"name"`
	Properties struct {
		RoleName string `json:"roleName"`
		Type     string `json:"type"`
	} `json:"properties"`
}

func (d roleDefinition) builtInName() string {
	if d.Properties.Type != "BuiltInRole" {
		return ""
	}
	return d.Properties.RoleName
}

// allowedRole returns the GUID of an entry's role. Azure is asked for the names, so that a new built-in role needs no
// release, and so that the entry and the identity need not spell a role the same way.
func (r *Resolver) allowedRole(e *entry, scope azure.ID) (string, error) {
	role, permissions := e.assignment.role, r.cluster.Permissions
	isGUID := guidPattern.MatchString(role)
	if isGUID && permissions.CheckRole(role, "") == nil {
		return role, nil
	}
	// Whoever may give a role in a group may read the definitions there, which need not be so for the subscription.
	where := scope.Group()
	if !where.IsA("resourceGroups") || isUnknown(where.String()) {
		where = scope.Subscription()
	}
	definition, err := r.roleDefinition(where, role)
	if r.planning && azure.IsAbsent(err) {
		definition, err = r.roleDefinition(scope.Subscription(), role)
	}
	switch {
	case isGUID && azure.IsAbsent(err):
		return "", permissions.CheckRole(role, "")
	case azure.IsAbsent(err):
		return "", azure.Stalled(infrav1.InvalidSpecReason, "The scope of %s lies in %s, which does not exist. Correct it", e.field, where.Short())
	case err != nil:
		return "", err
	case definition.GUID == "":
		return "", azure.Stalled(infrav1.InvalidSpecReason,
			"%s is %q, and Azure has no built-in role of that name. `az role definition list` shows them. For a custom role, give its GUID",
			e.field.Child("role"), role)
	}
	return definition.GUID, permissions.CheckRole(definition.GUID, definition.builtInName())
}

// roleDefinition returns the role with a GUID, or else the built-in role with a name, or the zero value.
func (r *Resolver) roleDefinition(where azure.ID, role string) (definition roleDefinition, err error) {
	provider := where.Provider("Microsoft.Authorization")
	if guidPattern.MatchString(role) {
		s := async.Spec[roleDefinition]{ID: provider.Child("roleDefinitions", role), APIVersion: authorizationAPIVersion, Freshness: azure.Seldom}
		found, err := async.Get(r.ctx, r.client, s)
		return ptr.Deref(found.Resource, roleDefinition{GUID: role}), err
	}
	definitions, err := azure.List[roleDefinition](r.ctx, r.client.ARM, azure.Query{
		ID: provider.Collection("roleDefinitions"), APIVersion: authorizationAPIVersion, Parameters: equalsFilter("roleName", role),
		Freshness: azure.Seldom,
	})
	for _, candidate := range definitions {
		if strings.EqualFold(candidate.builtInName(), role) {
			definition = candidate
		}
	}
	return definition, err
}

func equalsFilter(name, value string) url.Values {
	return url.Values{"$filter": {name + " eq '" + strings.ReplaceAll(value, "'", "''") + "'"}}
}

// findAssignment returns our assignment, or else someone else's that gives the same.
func (r *Resolver) findAssignment(e *entry, id azure.ID) (resource, error) {
	if r.isUnborn(id) {
		return resource{ID: id, Absent: true}, nil
	}
	g, err := r.grantOf(e)
	if err != nil {
		return resource{ID: id}, err
	}
	// Azure's 404 is not cached, so an assignment that is someone else's is looked for first in the list, which is.
	record, _ := r.records(id)
	if !record.Created && !record.Existed {
		if other, err := r.equalAssignment(e, g, id, azure.Lasting); other.Resource != nil || err != nil {
			return other, err
		}
	}
	own, err := r.get(id, authorizationAPIVersion)
	if err != nil || !own.Absent {
		return own, err
	}
	if other, err := r.equalAssignment(e, g, id, azure.Recent); other.Resource != nil || err != nil {
		return other, err
	}
	return own, nil
}

// equalAssignment returns an assignment under another name that makes ours needless.
func (r *Resolver) equalAssignment(e *entry, g grant, own azure.ID, freshness azure.Freshness) (resource, error) {
	listed, err := r.listAssignments(g.scope, equalsFilter("principalId", g.principal), freshness)
	if slices.ContainsFunc(listed, func(other listedAssignment) bool { return own.Is(other.ID) }) {
		return resource{}, nil
	}
	for _, other := range listed {
		given := other.grant()
		equal := given.scope.Is(g.scope.String()) && strings.EqualFold(given.role, g.role)
		if other.serves(g.principal) && (equal || e.stage == SubnetRoles && coversSubnet(given, g.scope)) {
			return other.asResource()
		}
	}
	return resource{ID: own}, err
}

// listAssignments returns none for a scope that is missing.
func (r *Resolver) listAssignments(scope azure.ID, filter url.Values, freshness azure.Freshness) ([]listedAssignment, error) {
	listed, err := azure.List[listedAssignment](r.ctx, r.client.ARM, azure.Query{
		ID: scope.Provider("Microsoft.Authorization").Collection("roleAssignments"), APIVersion: authorizationAPIVersion,
		Parameters: filter, Freshness: freshness,
	})
	if azure.IsAbsent(err) {
		return nil, nil
	}
	return listed, err
}

// reconcileAssignment makes our assignment, unless an equal one exists. That is used and left alone.
func (r *Resolver) reconcileAssignment(c async.Client, e *entry, id azure.ID) (resource, error) {
	found, err := r.findAssignment(e, id)
	if err != nil || !found.ID.Is(id.String()) {
		return found, err
	}
	g, err := r.grantOf(e)
	if err != nil {
		return found, err
	}
	definition := g.scope.Subscription().Provider("Microsoft.Authorization").Child("roleDefinitions", g.role)
	properties := drift.Document{
		"roleDefinitionId": definition.String(), "principalId": g.principal,
		"description": "Managed by cluster-api-provider-aks for the Cluster " + r.cluster.Claim(),
	}
	if e.assignment.principalType != "" {
		properties["principalType"] = e.assignment.principalType
	}
	// Azure cannot change what an assignment gives, and the name says what that is, so nothing is left to compare.
	s := r.spec(id, authorizationAPIVersion)
	s.Desired, s.Initial = drift.Document{}, drift.Document{"properties": properties}
	s.Amend = func(record *async.Record, _ resource) { record.Entry = e.toRecord(id, false) }
	return async.CreateResource(r.ctx, c, s)
}

// isOurAssignment reports whether an assignment has the name that we would give it. A record cannot vouch for one,
// because whoever can edit the control plane could write a record.
func isOurAssignment(cluster services.Cluster, found resource) bool {
	var listed listedAssignment
	if drift.Convert(found.Document, &listed) != nil {
		return false
	}
	listed.ID = found.ID.String()
	g := listed.grant()
	return found.ID.In([]azure.ID{g.id(cluster, true), g.id(cluster, false)})
}
