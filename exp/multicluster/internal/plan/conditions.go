package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// These are the reasons that we add to those of the Multi-Cluster Services API.
const (
	reasonWithoutEndpoints mcsv1.ServiceExportConditionReason = "ServiceWithoutEndpoints"
	reasonImportedService  mcsv1.ServiceExportConditionReason = "ImportedService"
	reasonIPFamily         mcsv1.ServiceExportConditionReason = "IPFamilyNotSupported"
	reasonLoadBalancer     mcsv1.ServiceExportConditionReason = "InternalLoadBalancerRequired"
)

// conditionRegistered is present, and false, only while a registry refuses some of a Service's endpoints.
const conditionRegistered mcsv1.ServiceExportConditionType = "Registered"

// ExportStatus returns the source's ServiceExport with the conditions that it should have. While a peer that was last seen
// exporting the Service is unknown, a reported conflict is kept, because it may be with that peer.
func (in Importer) ExportStatus(source Source, verdicts []Verdict) *mcsv1.ServiceExport {
	export := source.Export.DeepCopy()
	conditions := &export.Status.Conditions
	set := func(
		kind mcsv1.ServiceExportConditionType, status metav1.ConditionStatus, reason mcsv1.ServiceExportConditionReason, message string,
	) {
		condition := mcsv1.NewServiceExportCondition(kind, status, reason, message)
		condition.ObservedGeneration = export.Generation
		meta.SetStatusCondition(conditions, condition)
	}

	if reason, message := source.invalid(); reason != "" {
		set(mcsv1.ServiceExportConditionValid, metav1.ConditionFalse, reason, message)
		set(mcsv1.ServiceExportConditionReady, metav1.ConditionFalse, mcsv1.ServiceExportReasonFailed, message)
		meta.RemoveStatusCondition(conditions, string(mcsv1.ServiceExportConditionConflict))
		meta.RemoveStatusCondition(conditions, string(conditionRegistered))
		return export
	}
	set(mcsv1.ServiceExportConditionValid, metav1.ConditionTrue, mcsv1.ServiceExportReasonValid, "")

	if why := source.export().unready(); why.reason != "" {
		set(mcsv1.ServiceExportConditionReady, metav1.ConditionFalse, mcsv1.ServiceExportConditionReason(why.reason), why.message)
	} else {
		set(mcsv1.ServiceExportConditionReady, metav1.ConditionTrue, mcsv1.ServiceExportReasonExported, "")
	}

	reason, message := conflicts(CurrentExports(in.Offers))
	switch {
	case len(in.unknownExporters()) > 0 && meta.IsStatusConditionTrue(*conditions, string(mcsv1.ServiceExportConditionConflict)):
		// The condition stays as it is.
	case reason != "":
		set(mcsv1.ServiceExportConditionConflict, metav1.ConditionTrue, reason, message)
	default:
		set(mcsv1.ServiceExportConditionConflict, metav1.ConditionFalse, mcsv1.ServiceExportReasonNoConflicts, "")
	}

	refused := slices.IndexFunc(verdicts, func(v Verdict) bool { return v.Reason != "" })
	reported := meta.FindStatusCondition(*conditions, string(conditionRegistered))
	switch {
	case reported != nil && slices.ContainsFunc(verdicts, func(v Verdict) bool { return v.Pending && strings.HasPrefix(reported.Message, v.subject()) }):
		// The condition is about a registry that has not answered yet, so a restart must not change it.
	case refused >= 0:
		v := verdicts[refused]
		set(conditionRegistered, metav1.ConditionFalse, mcsv1.ServiceExportConditionReason(v.Reason), v.subject()+v.Message)
	default:
		meta.RemoveStatusCondition(conditions, string(conditionRegistered))
	}
	return export
}

func (v Verdict) subject() string { return "In the registry " + v.Registry + ": " }

// unready says why a valid export is not shared in full, if it is not.
func (e Export) unready() cause {
	var empty, partial cause
	switch {
	case len(e.slices) == 0:
		empty = cause{string(reasonWithoutEndpoints), "No endpoint is ready, so this cluster's endpoints are withdrawn"}
	case !e.hasReadyEndpoint():
		empty = cause{string(reasonWithoutEndpoints), "No endpoint is ready. Those that are terminating take calls while nobody else can"}
	}
	if e.leftOut != "" {
		partial = cause{string(mcsv1.ServiceExportReasonFailed), "Exported without " + e.leftOut}
	}
	return cmp.Or(e.unreachable, empty, partial)
}

// WithoutStatus returns a ServiceExport without the conditions that ExportStatus sets.
func WithoutStatus(export *mcsv1.ServiceExport) *mcsv1.ServiceExport {
	export = export.DeepCopy()
	for _, kind := range []mcsv1.ServiceExportConditionType{
		mcsv1.ServiceExportConditionValid, mcsv1.ServiceExportConditionReady, mcsv1.ServiceExportConditionConflict, conditionRegistered,
	} {
		meta.RemoveStatusCondition(&export.Status.Conditions, string(kind))
	}
	return export
}
