package privateendpoints

import (
	"context"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// reportDropped returns an error while an endpoint of ours that has left the spec is still in Azure.
// It removes the record of one that has gone.
func reportDropped(ctx context.Context, c async.Client, cluster services.Cluster, id azure.ID) error {
	existing, err := async.Get(ctx, c, async.Spec[PrivateEndpoint]{ID: id, APIVersion: services.NetworkAPIVersion})
	switch {
	case err != nil:
		return err
	case existing.Resource != nil && cluster.Owns(existing.Resource.Tags):
		return azure.Stalled(infrav1.FieldNotAppliedReason,
			"%s is no longer in spec.virtualNetwork.subnet.privateEndpoints, but is deleted only with the cluster. "+
				"Delete it in Azure, or declare it again",
			endpointID(cluster, id.Name()).Short())
	case existing.Absent:
		return c.ReleaseAbsent(ctx, id)
	default:
		return nil
	}
}
