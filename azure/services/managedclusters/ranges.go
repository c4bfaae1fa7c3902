package managedclusters

import (
	"errors"
	"fmt"
	"net/netip"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// This file is about the address ranges of pods and Services. Azure has each twice: the IPv4 range alone under a key
// such as podCidr, and a list with the IPv6 range too under podCidrs.

// AllowedRanges says what AreRanges asks for.
const AllowedRanges = "must hold one IPv4 CIDR, or for dual stack an IPv4 CIDR and then an IPv6 one"

// widestIPv6ServiceRange is the shortest prefix that AKS takes.
const widestIPv6ServiceRange = 108

// rangeKind says where the spec and the body hold the ranges of either pods or Services.
type rangeKind struct {
	name, key string
	blocks    func(services.Cluster) []string
}

var (
	podRanges = rangeKind{"pods", "podCidr", func(c services.Cluster) []string {
		return c.Cluster.Spec.ClusterNetwork.Pods.CIDRBlocks
	}}
	serviceRanges = rangeKind{"services", "serviceCidr", func(c services.Cluster) []string {
		return c.Cluster.Spec.ClusterNetwork.Services.CIDRBlocks
	}}
	rangeKinds = []rangeKind{podRanges, serviceRanges}
)

func (k rangeKind) field() string { return "spec.clusterNetwork." + k.name + ".cidrBlocks" }

// listed returns the list in a body.
func (k rangeKind) listed(body drift.Document) (blocks []string) {
	list, _ := networkSetting(body, k.key+"s").([]any)
	for _, block := range list {
		blocks = append(blocks, fmt.Sprint(block))
	}
	return blocks
}

// in returns the ranges of a body, from whichever key has them.
func (k rangeKind) in(body drift.Document) []string {
	blocks := k.listed(body)
	if block, _ := networkSetting(body, k.key).(string); block != "" && len(blocks) == 0 {
		return []string{block}
	}
	return blocks
}

// completeRanges puts the IPv6 ranges into the request for a new cluster. No update carries them: Azure takes no new
// Service range, and chooses both ranges itself for a cluster that becomes dual-stack later.
func completeRanges(cluster services.Cluster, desired, initial drift.Document) {
	for _, kind := range rangeKinds {
		if blocks := kind.blocks(cluster); len(blocks) > 1 {
			setNetwork(initial, kind.key+"s", drift.List(blocks...))
			setNetwork(initial, "ipFamilies", drift.List(string(acs.IPFamilyIPv4), string(acs.IPFamilyIPv6)))
		}
	}
	if address := cluster.ControlPlane.Spec.DNSServiceIP; address != "" && networkSetting(desired, "dnsServiceIP") == nil {
		setNetwork(initial, "dnsServiceIP", address)
		// Azure wants the range together with the address.
		if len(serviceRanges.in(desired)) == 0 {
			setNetwork(initial, serviceRanges.key, services.DefaultServiceRange)
		}
	}
}

// fitRanges adjusts the desired ranges to the IPv6 ranges that an existing cluster has.
func fitRanges(cluster services.Cluster, desired drift.Document, existing Observed) {
	for _, kind := range rangeKinds {
		// A declared list without an IPv6 range leaves that to Azure, which adds one to a dual-stack cluster.
		if want, have := kind.listed(desired), kind.listed(existing.Document); len(want) == 1 && len(have) == 2 {
			setNetwork(desired, kind.key+"s", drift.List(want[0], have[1]))
		}
	}
	// If Azure lacks the declared pair of ranges, the IPv4 range is not sent alone. checkRanges reports the pair.
	blocks := podRanges.blocks(cluster)
	if len(blocks) > 1 && networkSetting(desired, podRanges.key) == blocks[0] && !hasRanges(existing, podRanges, blocks) {
		setNetwork(desired, podRanges.key, networkSetting(existing.Document, podRanges.key))
	}
}

// hasRanges reports whether the cluster has these ranges. It compares parsed values, since an IPv6 range has many
// spellings.
func hasRanges(existing Observed, kind rangeKind, blocks []string) bool {
	have := kind.in(existing.Document)
	if len(have) != len(blocks) {
		return false
	}
	for i := range blocks {
		want, err := netip.ParsePrefix(blocks[i])
		if got, _ := netip.ParsePrefix(have[i]); err != nil || want.Masked() != got.Masked() {
			return false
		}
	}
	return true
}

// checkRanges reports the ranges and the DNS address that are sent only at creation, if Azure has others.
func checkRanges(cluster services.Cluster, existing Observed) error {
	var errs []error
	for _, kind := range rangeKinds {
		if blocks := kind.blocks(cluster); len(blocks) > 1 && !hasRanges(existing, kind, blocks) {
			errs = append(errs, azure.Stalled(infrav1.FieldNotAppliedReason,
				"The Cluster's %s holds several ranges, which are sent only at creation. Set it to what Azure has, %v",
				kind.field(), kind.in(existing.Document)))
		}
	}
	if address := cluster.ControlPlane.Spec.DNSServiceIP; address != "" && len(serviceRanges.blocks(cluster)) == 0 {
		declared := drift.Document{}
		setNetwork(declared, "dnsServiceIP", address)
		errs = append(errs, async.Unchangeable(cluster.ID(), drift.Compare(Rules, declared, existing.Document, nil).Differences))
	}
	return errors.Join(errs...)
}

// rangeRefusals says what is wrong with the ranges and the DNS address in the request for a new cluster.
func rangeRefusals(body drift.Document) (refusals []Refusal) {
	for _, kind := range rangeKinds {
		if blocks := kind.in(body); len(blocks) > 0 && !AreRanges(blocks) {
			refusals = append(refusals, Refusal{"Cluster." + kind.field(), AllowedRanges})
		}
	}
	blocks := serviceRanges.in(body)
	if !AreRanges(blocks) {
		return refusals
	}
	if len(blocks) > 1 && netip.MustParsePrefix(blocks[1]).Bits() < widestIPv6ServiceRange {
		why := fmt.Sprintf("must have an IPv6 range of /%d or smaller", widestIPv6ServiceRange)
		refusals = append(refusals, Refusal{"Cluster." + serviceRanges.field(), why})
	}
	if address, _ := networkSetting(body, "dnsServiceIP").(string); address != "" && !IsDNSAddress(address, blocks[0]) {
		refusals = append(refusals, Refusal{"spec.dnsServiceIP", fmt.Sprintf(
			"must lie inside the service range, %s, and not be one of its first two addresses or its last. "+
				"The Cluster's %s sets that range", blocks[0], serviceRanges.field())})
	}
	return refusals
}

// AreRanges reports whether AKS takes a list as the ranges of pods or Services.
func AreRanges(blocks []string) bool {
	for i, block := range blocks {
		if prefix, err := netip.ParsePrefix(block); err != nil || prefix.Addr().Is4() != (i == 0) {
			return false
		}
	}
	return len(blocks) == 1 || len(blocks) == 2
}

// IsDNSAddress reports whether the DNS Service can have an address. The first and last addresses of the range are
// reserved, and the second belongs to the API server.
func IsDNSAddress(text, serviceRange string) bool {
	prefix, rangeErr := netip.ParsePrefix(serviceRange)
	address, err := netip.ParseAddr(text)
	return rangeErr == nil && err == nil && address.Is4() && prefix.Contains(address.Prev().Prev()) && prefix.Contains(address.Next())
}

// UsualDNSAddress is where Kubernetes conventionally has its DNS Service, or "" if the range has no such address.
func UsualDNSAddress(serviceRange string) string {
	prefix, err := netip.ParsePrefix(serviceRange)
	if err != nil || !prefix.Addr().Is4() {
		return ""
	}
	// A range that is smaller than a /24 may start past .10.
	address := prefix.Addr().As4()
	address[3] = prefix.Masked().Addr().As4()[3] + 10
	if usual := netip.AddrFrom4(address).String(); IsDNSAddress(usual, serviceRange) {
		return usual
	}
	return ""
}
