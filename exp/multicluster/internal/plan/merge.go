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

// oldestFirst orders exports by age. It breaks ties by cluster name, because timestamps have only whole seconds.
func oldestFirst(a, b Export) int {
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.cluster, b.cluster))
}

// merge returns the oldest export, with the ports of the others added. A port is left out if an earlier one has its name or its
// number.
func merge(exports []Export) Export {
	sorted := slices.SortedFunc(slices.Values(exports), oldestFirst)
	merged := sorted[0]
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

// conflictRules lists what the exports of one Service must have in common, with the reason to report if they do not.
var conflictRules = []struct {
	reason mcsv1.ServiceExportConditionReason
	same   func(a, b Export) bool
}{
	{mcsv1.ServiceExportReasonPortConflict, func(a, b Export) bool {
		return equality.Semantic.DeepEqual(sortedPorts(a), sortedPorts(b))
	}},
	{mcsv1.ServiceExportReasonTypeConflict, func(a, b Export) bool { return a.spec.Type == b.spec.Type }},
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
	if len(exports) < 2 {
		return "", ""
	}
	oldest := slices.MinFunc(exports, oldestFirst)
	var reasons []string
	for _, rule := range conflictRules {
		if slices.ContainsFunc(exports, func(e Export) bool { return !rule.same(oldest, e) }) {
			reasons = append(reasons, string(rule.reason))
		}
	}
	if len(reasons) == 0 {
		return "", ""
	}
	return mcsv1.ServiceExportConditionReason(strings.Join(reasons, ",")),
		fmt.Sprintf("The exports differ. Ports are united; otherwise the oldest export, in cluster %s, wins", oldest.cluster)
}
