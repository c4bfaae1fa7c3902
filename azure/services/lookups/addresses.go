package lookups

import (
	"cmp"
	"context"
	"slices"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/utils/ptr"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

// publicIP is the part of an address or a prefix that is read.
type publicIP struct {
	Properties struct {
		Address string `json:"ipAddress"`
		Prefix  string `json:"ipPrefix"`
	} `json:"properties"`
}

// OutboundIPs returns the addresses and prefixes that a cluster's body names only by their resource ids.
func (r Reader) OutboundIPs(ctx context.Context, cluster *acs.ManagedCluster) ([]string, error) {
	network := ptr.Deref(cluster.Properties.NetworkProfile, acs.NetworkProfile{})
	var references []*acs.ResourceReference
	if network.LoadBalancerProfile != nil {
		references = network.LoadBalancerProfile.EffectiveOutboundIPs
	}
	if network.NatGatewayProfile != nil {
		references = slices.Concat(references, network.NatGatewayProfile.EffectiveOutboundIPs)
	}
	var all []string
	for _, reference := range references {
		if reference == nil || reference.ID == nil {
			continue
		}
		found, err := ask(ctx, r, question[publicIP]{
			id: azure.ParseID(*reference.ID), apiVersion: services.NetworkAPIVersion,
			// A cluster that is made again may be given the same ids for other addresses.
			about: ptr.Deref(cluster.Properties.ResourceUID, ""),
			values: func(ip publicIP) []string {
				if text := cmp.Or(ip.Properties.Address, ip.Properties.Prefix); text != "" {
					return []string{text}
				}
				return nil
			},
		})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}
