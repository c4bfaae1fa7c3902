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

// addressesIn returns why a subnet's addresses keep it standing. Azure can show an address for a while after its
// holder has been deleted, and such a one is waited for instead.
func addressesIn(ctx context.Context, c async.Client, cluster services.Cluster, id azure.ID, existing *Subnet) (why string, err error) {
	if len(existing.Properties.ServiceAssociationLinks) > 0 {
		return c.StillInUse(id, inUse)
	}
	var wait error
	asked := map[string]bool{}
	for _, address := range slices.Concat(existing.Properties.IPConfigurations, existing.Properties.PrivateEndpoints) {
		h, known := holderOf(cluster, azure.ParseID(address.ID))
		if !known {
			return c.StillInUse(id, inUse)
		} else if asked[h.id.Key()] {
			continue
		}
		asked[h.id.Key()] = true
		lingers, err := h.going(ctx, c)
		if err != nil {
			return "", err
		} else if !lingers {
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

// holder is a resource with which an address goes.
type holder struct {
	id         azure.ID
	apiVersion string
	// own is set if it was deleted with this cluster.
	own bool
}

// holderOf returns the private endpoint of an address, or the resource group of one that may be an AKS cluster's.
func holderOf(cluster services.Cluster, address azure.ID) (_ holder, known bool) {
	if endpoint, ok := cluster.EndpointOf(address); ok {
		own := slices.ContainsFunc(cluster.ControlPlane.Spec.VirtualNetwork.Subnet.PrivateEndpoints, func(declared infrav1.PrivateEndpoint) bool {
			return strings.EqualFold(declared.Name, endpoint.Name()) && cluster.NetworkGroupID().Contains(endpoint)
		})
		return holder{endpoint, services.NetworkAPIVersion, own}, true
	}
	own := cluster.NodeGroupID().Contains(address)
	return holder{address.Group(), services.GroupAPIVersion, own},
		own || strings.Contains(address.Key(), "/virtualmachinescalesets/") || strings.Contains(address.Key(), "/resourcegroups/mc_")
}

func (h holder) going(ctx context.Context, c async.Client) (bool, error) {
	going, err := c.GoneOrDeleting(ctx, h.id, h.apiVersion)
	// An identity whose roles are on single groups is refused the others, whether or not they exist.
	if refusal, ok := errors.AsType[*azure.ResponseError](err); ok && refusal.Status == http.StatusForbidden {
		return h.own, nil
	}
	return going, err
}

// await returns the wait for the addresses to go. It has no end for our own, and is nil once another's have stayed too long.
func (h holder) await(c async.Client, subnetID azure.ID) error {
	if !h.own {
		return c.AwaitLag(subnetID, "it has addresses of "+h.id.Short()+", which is being deleted or has gone")
	}
	return azure.Waiting(infrav1.DeletingReason,
		"%s is deleted once Azure has released the addresses of %s. To leave the network in Azure instead, set spec.virtualNetwork.deletionPolicy: Orphan",
		subnetID.Short(), h.id.Short())
}
