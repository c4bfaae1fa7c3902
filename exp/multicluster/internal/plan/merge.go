package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// format says how much of a Service an export describes.
type format int

const (
	// wholeService is a member's export.
	wholeService format = iota
	// typeAndPorts is the export of a cluster that we know through a registry.
	typeAndPorts
	// addressesOnly stands for a registry's plain instances, such as virtual machines. It conflicts with nothing.
	addressesOnly
)

// oldestFirst orders exports by age. It breaks ties by cluster name, because timestamps have only whole seconds. Plain instances
// have no age, and come last.
func oldestFirst(a, b Export) int {
	if (a.format == addressesOnly) != (b.format == addressesOnly) {
		return cmp.Compare(a.format, b.format)
	}
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.cluster, b.cluster))
}

// merge returns the oldest export, with the ports of the others added. A port is left out if an earlier one has its name or its
// number. What a registry does not carry comes from the oldest member.
func merge(exports []Export) Export {
	sorted := slices.SortedFunc(slices.Values(exports), oldestFirst)
	merged := sorted[max(0, slices.IndexFunc(sorted, func(e Export) bool { return e.format == wholeService }))]
	merged.spec.Type = sorted[0].spec.Type
	// The CRD requires the list, even where it is empty.
	merged.spec.Ports = []mcsv1.ServicePort{}
	for _, export := range sorted {
		for _, port := range export.spec.Ports {
			collides := func(p mcsv1.ServicePort) bool { return p.Name == port.Name || sameNumber(p, port) }
			if !slices.ContainsFunc(merged.spec.Ports, collides) {
				merged.spec.Ports = append(merged.spec.Ports, port)
			}
		}
	}
	return merged
}

func sameNumber(a, b mcsv1.ServicePort) bool { return a.Protocol == b.Protocol && a.Port == b.Port }

// conflictRule is something that the exports of one Service must have in common, with the reason to report if they do not.
type conflictRule struct {
	reason mcsv1.ServiceExportConditionReason
	same   func(a, b Export) bool
}

// basicRules apply to the exports of members and of registries.
var basicRules = []conflictRule{
	{mcsv1.ServiceExportReasonPortConflict, func(a, b Export) bool {
		return slices.EqualFunc(sortedPorts(a), sortedPorts(b), func(p, q mcsv1.ServicePort) bool {
			return p.Name == q.Name && sameNumber(p, q) && (ptr.Equal(p.AppProtocol, q.AppProtocol) || max(a.format, b.format) != wholeService)
		})
	}},
	{mcsv1.ServiceExportReasonTypeConflict, func(a, b Export) bool { return a.spec.Type == b.spec.Type }},
}

// memberRules concern what no registry carries.
var memberRules = []conflictRule{
	{mcsv1.ServiceExportReasonSessionAffinityConflict, func(a, b Export) bool {
		return a.spec.SessionAffinity == b.spec.SessionAffinity
	}},
	{mcsv1.ServiceExportReasonSessionAffinityConfigConflict, func(a, b Export) bool {
		return equality.Semantic.DeepEqual(a.spec.SessionAffinityConfig, b.spec.SessionAffinityConfig)
	}},
	{mcsv1.ServiceExportReasonLabelsConflict, func(a, b Export) bool { return maps.Equal(a.labels, b.labels) }},
	{mcsv1.ServiceExportReasonAnnotationsConflict, func(a, b Export) bool { return maps.Equal(a.annotations, b.annotations) }},
	{mcsv1.ServiceExportReasonInternalTrafficPolicyConflict, func(a, b Export) bool {
		return ptr.Equal(a.spec.InternalTrafficPolicy, b.spec.InternalTrafficPolicy)
	}},
	{mcsv1.ServiceExportReasonTrafficDistributionConflict, func(a, b Export) bool {
		return ptr.Equal(a.spec.TrafficDistribution, b.spec.TrafficDistribution)
	}},
}

func sortedPorts(e Export) []mcsv1.ServicePort {
	return slices.SortedFunc(slices.Values(e.spec.Ports), func(a, b mcsv1.ServicePort) int { return cmp.Compare(a.Name, b.Name) })
}

// conflicts returns the reason and message of every export's Conflict condition, or nothing if they agree.
func conflicts(exports []Export) (mcsv1.ServiceExportConditionReason, string) {
	exports = slices.SortedFunc(slices.Values(exports), oldestFirst)
	var reasons []string
	check := func(rules []conflictRule, upTo format) {
		compared := slices.DeleteFunc(slices.Clone(exports), func(e Export) bool { return e.format > upTo })
		for _, rule := range rules {
			if slices.ContainsFunc(compared, func(e Export) bool { return !rule.same(compared[0], e) }) {
				reasons = append(reasons, string(rule.reason))
			}
		}
	}
	check(basicRules, typeAndPorts)
	check(memberRules, wholeService)
	if len(reasons) == 0 {
		return "", ""
	}
	return mcsv1.ServiceExportConditionReason(strings.Join(reasons, ",")),
		fmt.Sprintf("The exports differ. Ports are united; otherwise the oldest export, in cluster %s, wins", exports[0].cluster)
}
