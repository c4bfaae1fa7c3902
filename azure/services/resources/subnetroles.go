package resources

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/references"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/virtualnetworks"
)

// This file gives a new cluster's identity Network Contributor on the subnets that were made for it, as the Azure CLI
// does. ARM does not, and without the role an internal load balancer cannot be made.

const (
	networkContributorRole = "4d97b98b-1d4f-4787-a291-c67834d212e7"
	contributorRole        = "b24988ac-6180-42a0-ab88-20f7382dd24c"
	ownerRole              = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"

	aksDelegation = "Microsoft.ContainerService/managedClusters"
)

// PrepareSubnetRoles is called while the cluster is yet to be created. It records on which subnets the role is due, and
// gives it to a user-assigned identity, whose principal is known already.
func PrepareSubnetRoles(ctx context.Context, c async.Client, cluster services.Cluster) ([]Outcome, error) {
	r := NewResolver(ctx, c, cluster, c.Records.Record)
	entries, err := r.subnetRoles(c, true)
	if err != nil || !r.getsSubnetRolesFirst() {
		return nil, err
	}
	return r.reconcileSubnetRoles(c, entries)
}

// ReconcileSubnetRoles returns one Outcome for each subnet on which the role is due. isNew is set if the cluster was
// absent when the reconcile began. neighbours may be nil.
func ReconcileSubnetRoles(
	ctx context.Context, c async.Client, cluster services.Cluster, isNew bool, neighbours func(context.Context) (services.Neighbours, error),
) ([]Outcome, error) {
	r := NewResolver(ctx, c, cluster, c.Records.Record)
	if r.planning && isNew && r.getsSubnetRolesFirst() {
		return nil, nil // The plan shows them already.
	}
	entries, err := r.subnetRoles(c, isNew)
	if err != nil {
		return nil, err
	}
	outcomes, err := r.reconcileSubnetRoles(c, entries)
	if err != nil && !r.planning || len(outcomes) < len(entries) || len(r.read().problems) > 0 || isNew {
		return outcomes, err
	}
	return outcomes, errors.Join(err, r.pruneSubnetRoles(c, entries, neighbours))
}

func identityOf(cluster services.Cluster) string {
	return ptr.Deref(cluster.ControlPlane.Spec.Identity, infrav1.Identity{}).UserAssignedIdentityResourceID
}

func (r *Resolver) getsSubnetRolesFirst() bool {
	return identityOf(r.cluster) != "" && !services.NetworkPolicy(r.cluster.ControlPlane).Observes()
}

// clusterSubnets returns the declared subnets that AKS can use, beginning with that of the nodes.
func (r *Resolver) clusterSubnets() []azure.ID {
	if r.cluster.AKSManagesNetwork() {
		return nil
	}
	ids := []azure.ID{r.cluster.SubnetID("")}
	for _, subnet := range r.cluster.ControlPlane.Spec.VirtualNetwork.AdditionalSubnets {
		if subnet.Delegation == "" || strings.EqualFold(subnet.Delegation, aksDelegation) {
			ids = append(ids, r.cluster.SubnetID(subnet.Name))
		}
	}
	return ids
}

func subnetRole(subnet azure.ID) *entry {
	return &entry{
		name: "subnetRoles/" + subnet.Name(), field: field.NewPath("spec", "virtualNetwork"), stage: SubnetRoles,
		resourceType: assignmentType, apiVersion: authorizationAPIVersion, scope: references.Literal(subnet.String()),
		assignment: &assignment{role: networkContributorRole, principal: "$(cluster.principalId)", principalType: "ServicePrincipal"},
	}
}

// subnetRoles returns an entry for each subnet on which the role is due, and records that it is. A cluster that was
// adopted, or that an earlier release made, gets none on its nodes' subnet, so an upgrade of the provider grants nothing.
func (r *Resolver) subnetRoles(c async.Client, clusterIsNew bool) ([]*entry, error) {
	var entries []*entry
	for i, subnet := range r.clusterSubnets() {
		isAdditional := i > 0
		made, err := r.madeSubnet(c, subnet, clusterIsNew && !isAdditional)
		if err != nil {
			return nil, err
		}
		due, err := r.subnetRoleIsDue(c, subnet, made, clusterIsNew || isAdditional)
		if err != nil {
			return nil, err
		}
		if due {
			entries = append(entries, subnetRole(subnet))
		}
	}
	return entries, nil
}

// madeSubnet reports whether we made a subnet. A new cluster may find its nodes' subnet left by an earlier one of the same
// name. It then has no record of making it, and only the network's tags show that the subnet is ours.
func (r *Resolver) madeSubnet(c async.Client, subnet azure.ID, forNewNodes bool) (bool, error) {
	record, _ := c.Records.Record(subnet)
	wasDue := record.SubnetRole.Due && subnet.Is(r.cluster.SubnetID("").String())
	if record.Created || !forNewNodes && !wasDue {
		return record.Created, nil
	}
	network, err := virtualnetworks.Get(r.ctx, r.client, r.cluster, azure.Lasting)
	return network.Ours, err
}

// subnetRoleIsDue decides about one subnet. Only if mayBegin is set can the role become due.
func (r *Resolver) subnetRoleIsDue(c async.Client, subnet azure.ID, made, mayBegin bool) (bool, error) {
	record, _ := c.Records.Record(subnet)
	switch {
	case made && record.SubnetRole.Due:
		return true, nil
	case made && mayBegin:
		return true, c.SetSubnetRole(subnet, async.SubnetRole{Due: true})
	case !r.planning:
		return false, nil
	}
	// A plan has no records. It goes by whether the subnet is yet to be made, or has one of our assignments.
	found, err := r.get(subnet, services.NetworkAPIVersion)
	if found.Absent {
		r.unborn = append(r.unborn, subnet)
	}
	if err != nil || found.Absent {
		return mayBegin, err
	}
	given, err := r.listOurSubnetRoles(subnet)
	return len(given) > 0, err
}

func (r *Resolver) reconcileSubnetRoles(c async.Client, entries []*entry) ([]Outcome, error) {
	// The rows of the declared resources report a faulty spec.
	if len(entries) == 0 || len(r.read().problems) > 0 || !r.hasManagedIdentity() {
		return nil, nil
	}
	var outcomes []Outcome
	var errs []error
	for _, e := range entries {
		found, err := r.reconcileSubnetRole(c, e)
		outcomes, errs = append(outcomes, Outcome{Name: e.name, ID: found.ID, Resource: found.Document, Err: err}), append(errs, err)
	}
	return outcomes, errors.Join(errs...)
}

// hasManagedIdentity is false for a cluster that runs as a service principal, whose object id ARM does not show.
func (r *Resolver) hasManagedIdentity() bool {
	found, _ := r.getCluster() // If it cannot be read, the reference to its principal reports that.
	if found.Document == nil {
		return !managedclusters.DeclaresServicePrincipal(r.cluster)
	}
	identityType := drift.Text(found.Document, "identity", "type")
	return identityType != "" && !strings.EqualFold(identityType, "None")
}

// reconcileSubnetRole asks Azure for the role only once. Most identities are Contributors, which may not give roles, and
// a refusal at every resync would fill the activity log for as long as the cluster lives.
func (r *Resolver) reconcileSubnetRole(c async.Client, e *entry) (resource, error) {
	g, err := r.grantOf(e)
	if isPending(err) {
		// The cluster or the identity is polled for its own sake, unless it has stalled, and then polling is of no use.
		err = &azure.WaitingError{Reason: infrav1.WaitingForResourcesReason, Message: "Waiting for the cluster's identity", After: time.Hour}
	}
	if err != nil {
		return resource{}, err
	}
	id := g.id(r.cluster, true)
	subnet, _ := c.Records.Record(g.scope)
	refused := subnet.SubnetRole.Refused && subnet.SubnetRole.Retry == c.Retry

	// Our own assignment is watched by the subscription's list. The list at the subnet costs each cluster a call, so it
	// is read only at every second resync.
	own, _ := c.Records.Record(id)
	if own.Existed {
		if found, err := r.get(id, authorizationAPIVersion); !found.Absent {
			return found, err
		}
	}
	found, err := r.coveringAssignment(g, id, azure.Seldom)
	switch {
	case err != nil:
		return found, err
	case found.Resource != nil && !found.ID.Is(id.String()):
		return found, nil
	case found.Resource == nil && refused:
		return found, notGranted(g)
	}

	found, err = r.reconcileAssignment(c, e, id)
	if !azure.IsStalledFor(err, infrav1.AuthorizationFailedReason) {
		return found, cmp.Or(err, c.SetSubnetRole(g.scope, async.SubnetRole{Due: true}))
	}
	return found, cmp.Or(c.SetSubnetRole(g.scope, async.SubnetRole{Due: true, Refused: true, Retry: c.Retry}), notGranted(g))
}

func notGranted(g grant) error {
	return azure.Stalled(infrav1.AuthorizationFailedReason,
		"The provider's identity may not give roles, so the cluster's identity lacks Network Contributor on %s, "+
			"and internal load balancers fail there. Have an owner run `az role assignment create --role 'Network Contributor' "+
			"--assignee-object-id %s --assignee-principal-type ServicePrincipal --scope '%s'`. "+
			"Or let the provider's identity give that role, and change the annotation %s",
		g.scope.Short(), g.principal, strings.ReplaceAll(g.scope.String(), "'", `'\''`), infrav1.RetryAnnotation)
}

// coversSubnet reports whether a grant that Azure lists for a subnet gives at least what Network Contributor on it would.
// A scope outside all subscriptions is a management group or the root, and Azure lists only those that lie above.
func coversSubnet(given grant, subnet azure.ID) bool {
	suffices := slices.Contains([]string{networkContributorRole, contributorRole, ownerRole}, strings.ToLower(given.role))
	aboveSubscriptions := !strings.HasPrefix(given.scope.Key(), "/subscriptions/")
	return suffices && (aboveSubscriptions || given.scope.Is(subnet.String()) || given.scope.Contains(subnet))
}

// coveringAssignment returns our assignment if Azure lists it, or else any other that makes it needless.
func (r *Resolver) coveringAssignment(g grant, own azure.ID, freshness azure.Freshness) (resource, error) {
	if r.isUnborn(own) {
		return resource{ID: own}, nil
	}
	listed, err := r.listAssignments(g.scope, equalsFilter("principalId", g.principal), freshness)
	i := slices.IndexFunc(listed, func(a listedAssignment) bool { return own.Is(a.ID) })
	if i < 0 {
		i = slices.IndexFunc(listed, func(a listedAssignment) bool { return a.serves(g.principal) && coversSubnet(a.grant(), g.scope) })
	}
	if i < 0 {
		return resource{ID: own}, err
	}
	return listed[i].asResource()
}
