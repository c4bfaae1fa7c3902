package subnets

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

const inUse = "other resources have addresses in it"

// addressesIn returns why a subnet's addresses keep it from being deleted. Azure can show an address for a while after
// its holder has been deleted, and for such an address it returns a WaitingError instead.
func addressesIn(
	ctx context.Context, c async.Client, cluster services.Cluster, id azure.ID, existing *Subnet,
) (why string, err error) {
	if len(existing.Properties.ServiceAssociationLinks) > 0 {
		return c.StillInUse(id, inUse)
	}
	var wait error
	asked := map[string]bool{}
	for _, address := range slices.Concat(existing.Properties.IPConfigurations, existing.Properties.PrivateEndpoints) {
		h, known := holderOf(cluster, azure.ParseID(address.ID))
		if !known {
			return c.StillInUse(id, inUse)
		}
		if asked[h.id.Key()] || c.PlannedGone(h.id) {
			continue
		}
		asked[h.id.Key()] = true
		leaving, err := h.goneOrDeleting(ctx, c)
		if err != nil {
			return "", err
		}
		if !leaving {
			return c.StillInUse(id, inUse)
		}
		next := h.await(c, id)
		if next == nil {
			return inUse, nil
		}
		wait = cmp.Or(wait, next)
	}
	return "", wait
}

// holder is a resource whose deletion releases an address.
type holder struct {
	id         azure.ID
	apiVersion string
	// own is set if the resource is deleted with this cluster.
	own bool
}

// holderOf returns the private endpoint that has an address or, for an address that may be an AKS node's, its resource
// group. known is false for any other address.
func holderOf(cluster services.Cluster, address azure.ID) (_ holder, known bool) {
	if endpoint, ok := cluster.EndpointOf(address); ok {
		endpoints := cluster.ControlPlane.Spec.VirtualNetwork.Subnet.PrivateEndpoints
		own := slices.ContainsFunc(endpoints, func(declared infrav1.PrivateEndpoint) bool {
			return strings.EqualFold(declared.Name, endpoint.Name()) && cluster.NetworkGroupID().Contains(endpoint)
		})
		return holder{endpoint, services.NetworkAPIVersion, own}, true
	}
	own := cluster.NodeGroupID().Contains(address)
	mayBeNode := strings.Contains(address.Key(), "/virtualmachinescalesets/") || strings.Contains(address.Key(), "/resourcegroups/mc_")
	return holder{address.Group(), services.GroupAPIVersion, own}, own || mayBeNode
}

func (h holder) goneOrDeleting(ctx context.Context, c async.Client) (bool, error) {
	leaving, err := c.GoneOrDeleting(ctx, h.id, h.apiVersion)
	// An identity that has roles only on single groups gets a 403 for any other group, whether or not it exists.
	if refusal, ok := errors.AsType[*azure.ResponseError](err); ok && refusal.Status == http.StatusForbidden {
		return h.own, nil
	}
	return leaving, err
}

// await returns a WaitingError for the holder's addresses to be released. It waits without limit for our own holder.
// For someone else's, it returns nil once lag can no longer explain the addresses.
func (h holder) await(c async.Client, subnetID azure.ID) error {
	if !h.own {
		return c.AwaitLag(subnetID, "it has addresses of "+h.id.Short()+", which is being deleted or has gone")
	}
	return azure.Waiting(infrav1.DeletingReason,
		"%s is deleted once Azure has released the addresses of %s. "+
			"To leave the network in Azure instead, set spec.virtualNetwork.deletionPolicy: Orphan",
		subnetID.Short(), h.id.Short())
}
