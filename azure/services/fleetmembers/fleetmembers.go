// Package fleetmembers manages a cluster's membership of an Azure Kubernetes Fleet.
package fleetmembers

import (
	"cmp"
	"context"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

const (
	apiVersion   = "2025-03-01"
	defaultGroup = "default"
)

// Rules say how a fleet member is compared.
var Rules = drift.Rules{
	"properties.clusterResourceId": {Fixed: true},
	"properties.group":             {Default: defaultGroup},
	"properties.status":            {ReadOnly: true},
	"properties.labels":            {Entries: true, ExactKeys: true},
}

// FleetMember is the part of Azure's fleet member that the provider reads.
type FleetMember struct {
	Properties struct {
		ClusterResourceID string `json:"clusterResourceId"`
		Group             string `json:"group"`
	} `json:"properties"`
}

// Reconcile leaves a fleet that is no longer declared, and only then joins the declared one, because a cluster can be
// in only one fleet. It returns the member as Azure has it, or an empty result if none is declared.
func Reconcile(ctx context.Context, c async.Client, cluster services.Cluster) (async.Result[FleetMember], error) {
	declared := cluster.ControlPlane.Spec.FleetsMember
	if declared == nil {
		return async.Result[FleetMember]{}, Delete(ctx, c, cluster)
	}
	id := azure.GroupID(cluster.Subscription(), declared.ManagerResourceGroup).Provider("Microsoft.ContainerService").
		Child("fleets", declared.ManagerName).Child("members", cmp.Or(declared.Name, cluster.Cluster.Name))
	if err := leave(ctx, c, cluster, []azure.ID{id}); err != nil {
		return async.Result[FleetMember]{ID: id}, err
	}
	properties := drift.Document{"clusterResourceId": cluster.ID().String()}
	if declared.Group != "" {
		properties["group"] = declared.Group
	}
	return async.CreateResource(ctx, c, async.Spec[FleetMember]{
		ID: id, APIVersion: apiVersion, Rules: Rules, Desired: drift.Document{"properties": properties},
		Owns: func(existing *FleetMember, record async.Record) (bool, error) {
			if other := existing.Properties.ClusterResourceID; !cluster.ID().Is(other) {
				return false, azure.Stalled(infrav1.ClaimedByAnotherReason,
					"The fleet's %s is the cluster %s. "+
						"Remove that member in Azure, or remove spec.fleetsMember and add it again with another name", id.Short(), other)
			}
			return record.Created, nil
		},
		Verify: func(existing async.Result[FleetMember]) error {
			// The default group applies only when the member is created.
			chosen := declared.Group != "" && declared.Group != defaultGroup
			group := existing.Resource.Properties.Group
			if !existing.Ours && chosen && !strings.EqualFold(group, declared.Group) {
				return azure.Stalled(infrav1.FieldNotAppliedReason,
					"spec.fleetsMember.group is %q, but the fleet's %s is in the group %q. "+
						"It was not made for this Cluster, and gets no write: "+
						"change its group in Azure, or declare the one that it has", declared.Group, id.Short(), group)
			}
			return nil
		},
	})
}

// Delete removes the membership if we made it.
func Delete(ctx context.Context, c async.Client, cluster services.Cluster) error {
	return leave(ctx, c, cluster, nil)
}

// leave deletes the members that have a record and are not declared.
func leave(ctx context.Context, c async.Client, cluster services.Cluster, declared []azure.ID) error {
	isMember := func(id azure.ID) bool { return id.IsA("members") }
	return c.Prune(declared, isMember, func(id azure.ID) error {
		_, err := async.DeleteResource(ctx, c, async.Spec[FleetMember]{
			ID: id, APIVersion: apiVersion,
			// A member has no tags, and a user can forge a record, so the member must also point to this cluster.
			Owns: func(existing *FleetMember, record async.Record) (bool, error) {
				return record.Created && cluster.ID().Is(existing.Properties.ClusterResourceID), nil
			},
		}, nil)
		return err
	})
}
