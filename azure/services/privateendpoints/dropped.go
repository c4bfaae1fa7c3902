package privateendpoints

import (
	"context"
	"errors"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// reportDropped names the endpoints of ours that have left the spec and are still in Azure, and forgets those that have gone.
func reportDropped(ctx context.Context, c async.Client, cluster services.Cluster) error {
	var declared []azure.ID
	for _, entry := range cluster.ControlPlane.Spec.VirtualNetwork.Subnet.PrivateEndpoints {
		declared = append(declared, endpointID(cluster, entry.Name))
	}
	var errs []error
	for _, id := range c.Dropped(declared, func(id azure.ID) bool { return endpointID(cluster, id.Name()).Is(id.String()) }) {
		s := async.Spec[PrivateEndpoint]{ID: id, APIVersion: services.NetworkAPIVersion}
		existing, err := async.Get(ctx, c, s)
		switch {
		case err != nil:
		case existing.Resource != nil && cluster.Owns(existing.Resource.Tags):
			err = azure.Stalled(infrav1.FieldNotAppliedReason,
				"%s is no longer in spec.virtualNetwork.subnet.privateEndpoints, but is deleted only with the cluster. Delete it in Azure, or declare it again",
				endpointID(cluster, id.Name()).Short())
		case existing.Absent:
			err = c.ReleaseAbsent(ctx, id)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
