package managedclusters

import (
	"cmp"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

const (
	networkPluginPath = "properties.networkProfile.networkPlugin"
	networkPolicyPath = "properties.networkProfile.networkPolicy"
	outboundTypePath  = "properties.networkProfile.outboundType"
)

func networkProfile(cluster services.Cluster) *acs.NetworkProfile {
	spec := cluster.ControlPlane.Spec
	profile := &acs.NetworkProfile{
		LoadBalancerSKU:     services.Optional[acs.LoadBalancerSKU](strings.ToLower(spec.LoadBalancerSKU)),
		LoadBalancerProfile: loadBalancerProfile(spec.LoadBalancerProfile),
	}
	// Cilium enforces policies itself, and Azure takes no other engine beside it.
	if spec.NetworkDataplane == infrav1.NetworkDataplaneCilium && spec.NetworkPolicy == "" {
		profile.NetworkPolicy = new(acs.NetworkPolicyCilium)
	}
	network := cluster.Cluster.Spec.ClusterNetwork
	if blocks := network.Pods.CIDRBlocks; len(blocks) > 0 {
		profile.PodCidr = &blocks[0]
	}
	if blocks := network.Services.CIDRBlocks; len(blocks) > 0 {
		profile.ServiceCidr = &blocks[0]
		profile.DNSServiceIP = optional(cmp.Or(spec.DNSServiceIP, UsualDNSAddress(blocks[0])))
	}
	return profile
}

// completeNetwork adds to the initial body what the declared network settings need. Declared values take precedence
// over these.
func completeNetwork(cluster services.Cluster, desired, initial drift.Document) {
	completeRanges(cluster, desired, initial)
	if has(desired, networkPolicyPath, infrav1.NetworkPolicyCilium) {
		setNetwork(initial, "networkDataplane", infrav1.NetworkDataplaneCilium)
	}
	// Nobody can give AKS's own network a way out before it exists, so its nodes must reach their images and their API
	// server from inside it.
	sealed := cluster.AKSManagesNetwork() && has(desired, outboundTypePath, infrav1.OutboundTypeNone, infrav1.OutboundTypeBlock)
	if sealed || has(desired, outboundTypePath, infrav1.OutboundTypeBlock) {
		drift.Set(initial, string(acs.ArtifactSourceCache), "properties", "bootstrapProfile", "artifactSource")
	}
	if sealed && drift.Get(desired, "properties", "apiServerAccessProfile", "enablePrivateCluster") != true {
		drift.Set(initial, true, "properties", "apiServerAccessProfile", "enableVnetIntegration")
	}
}

func networkSetting(body drift.Document, key string) any {
	return drift.Get(body, "properties", "networkProfile", key)
}

func setNetwork(body drift.Document, key string, value any) {
	drift.Set(body, value, "properties", "networkProfile", key)
}

func loadBalancerProfile(declared *infrav1.LoadBalancerProfile) *acs.ManagedClusterLoadBalancerProfile {
	if declared == nil {
		return nil
	}
	profile := &acs.ManagedClusterLoadBalancerProfile{}
	if len(declared.OutboundIPs) > 0 {
		profile.OutboundIPs = &acs.ManagedClusterLoadBalancerProfileOutboundIPs{PublicIPs: references(declared.OutboundIPs)}
	}
	if len(declared.OutboundIPPrefixes) > 0 {
		prefixes := references(declared.OutboundIPPrefixes)
		profile.OutboundIPPrefixes = &acs.ManagedClusterLoadBalancerProfileOutboundIPPrefixes{PublicIPPrefixes: prefixes}
	}
	return profile
}

func references(ids []string) []*acs.ResourceReference {
	list := make([]*acs.ResourceReference, len(ids))
	for i := range ids {
		list[i] = &acs.ResourceReference{ID: &ids[i]}
	}
	return list
}

func proxyConfig(declared *infrav1.HTTPProxyConfig) *acs.ManagedClusterHTTPProxyConfig {
	if declared == nil {
		return nil
	}
	return &acs.ManagedClusterHTTPProxyConfig{
		HTTPProxy: optional(declared.HTTPProxy), HTTPSProxy: optional(declared.HTTPSProxy),
		NoProxy: services.Pointers(declared.NoProxy), TrustedCa: optional(declared.TrustedCA),
	}
}
