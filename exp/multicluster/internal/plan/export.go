package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
)

// These are the reasons that we add to those of the Multi-Cluster Services API.
const (
	reasonWithoutEndpoints mcsv1.ServiceExportConditionReason = "ServiceWithoutEndpoints"
	reasonImportedService  mcsv1.ServiceExportConditionReason = "ImportedService"
	reasonIPFamily         mcsv1.ServiceExportConditionReason = "IPFamilyNotSupported"
)

// maxExportedBytes leaves an import room, within Kubernetes' limit on annotations, to list the keys as well.
const maxExportedBytes = 64 << 10

// Source is what one cluster holds under the name of a ServiceExport.
type Source struct {
	Cluster string
	Export  *mcsv1.ServiceExport
	// Service is nil if there is none.
	Service *corev1.Service
	Slices  []*discoveryv1.EndpointSlice
}

// Export is one cluster's share of a multi-cluster Service.
type Export struct {
	cluster             string
	created             time.Time
	spec                mcsv1.ServiceImportSpec
	labels, annotations map[string]string
	// slices is empty while no endpoint is ready.
	slices []*discoveryv1.EndpointSlice
	// leftOut says which part of the ServiceExport's spec is unusable.
	leftOut string
}

// Exports returns the exports of the sources that are valid.
func Exports(sources []Source) []Export {
	var exports []Export
	for _, source := range sources {
		if reason, _ := source.invalid(); reason == "" {
			exports = append(exports, source.export())
		}
	}
	return exports
}

// invalid returns the reason and the message why a source cannot be exported. Both are empty if it can.
func (s Source) invalid() (mcsv1.ServiceExportConditionReason, string) {
	if s.Service == nil {
		return mcsv1.ServiceExportReasonNoService, "This namespace has no Service of the same name"
	}
	set, imported := Origin(s.Service)
	switch {
	case set != "":
		return reasonImportedService, fmt.Sprintf("This Service stands for the import %s, which every member has already", imported)
	case s.Service.Spec.Type == corev1.ServiceTypeExternalName:
		return mcsv1.ServiceExportReasonInvalidServiceType, "A Service of type ExternalName cannot be exported"
	case !slices.Contains(s.Service.Spec.IPFamilies, corev1.IPv4Protocol):
		return reasonIPFamily, "Only IPv4 endpoints are shared: add IPv4 to the Service's spec.ipFamilies"
	}
	return "", ""
}

func (s Source) export() Export {
	service := s.Service.Spec
	e := Export{cluster: s.Cluster, created: s.Export.CreationTimestamp.Time, slices: s.readySlices(), spec: mcsv1.ServiceImportSpec{
		Type:                  mcsv1.ClusterSetIP,
		IPFamilies:            []corev1.IPFamily{corev1.IPv4Protocol},
		SessionAffinity:       service.SessionAffinity,
		SessionAffinityConfig: service.SessionAffinityConfig,
		InternalTrafficPolicy: service.InternalTrafficPolicy,
		TrafficDistribution:   service.TrafficDistribution,
	}}
	if service.ClusterIP == corev1.ClusterIPNone {
		e.spec.Type = mcsv1.Headless
	}
	for _, port := range service.Ports {
		e.spec.Ports = append(e.spec.Ports, mcsv1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port,
		})
	}
	// The CRD accepts any labels and annotations. A mistake in them must not take a live Service out of the set.
	e.leftOut = validateMetadata(s.Export.Spec)
	if e.leftOut == "" {
		e.labels, e.annotations = s.Export.Spec.ExportedLabels, s.Export.Spec.ExportedAnnotations
	}
	return e
}

// validateMetadata says what is wrong with an export's labels and annotations, or returns "".
func validateMetadata(spec mcsv1.ServiceExportSpec) string {
	size := 0
	for _, entries := range []map[string]string{spec.ExportedLabels, spec.ExportedAnnotations} {
		for key, value := range entries {
			size += len(key) + len(value)
		}
	}
	if size > maxExportedBytes {
		return fmt.Sprintf("spec.exportedLabels and spec.exportedAnnotations may hold %d bytes together", maxExportedBytes)
	}
	var problems []string
	for _, problem := range slices.Concat(
		metavalidation.ValidateLabels(spec.ExportedLabels, field.NewPath("spec", "exportedLabels")),
		apivalidation.ValidateAnnotations(spec.ExportedAnnotations, field.NewPath("spec", "exportedAnnotations")),
	) {
		problems = append(problems, fmt.Sprintf("%.500s", problem.Error()))
	}
	if len(problems) == 0 {
		return ""
	}
	// Maps have no order, and the message must be the same each time.
	return slices.Min(problems)
}

// readySlices returns the IPv4 slices, or none if no endpoint in them is ready.
func (s Source) readySlices() []*discoveryv1.EndpointSlice {
	var usable []*discoveryv1.EndpointSlice
	anyReady := false
	for _, slice := range s.Slices {
		isImported := slice.Labels[mcsv1.LabelSourceCluster] != ""
		if slice.AddressType == discoveryv1.AddressTypeIPv4 && len(slice.Endpoints) > 0 && !isImported {
			usable = append(usable, slice)
			anyReady = anyReady || slices.ContainsFunc(slice.Endpoints, isReady)
		}
	}
	if !anyReady {
		return nil
	}
	return usable
}

func isReady(endpoint discoveryv1.Endpoint) bool { return ptr.Deref(endpoint.Conditions.Ready, true) }

// ExportStatus returns the source's ServiceExport with the conditions that it should have. incomplete means that an exporter is
// unknown. A reported conflict is then kept, because it may be with that exporter.
func ExportStatus(source Source, exports []Export, incomplete bool) *mcsv1.ServiceExport {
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
		return export
	}
	set(mcsv1.ServiceExportConditionValid, metav1.ConditionTrue, mcsv1.ServiceExportReasonValid, "")

	own := source.export()
	switch {
	case len(own.slices) == 0:
		set(mcsv1.ServiceExportConditionReady, metav1.ConditionFalse, reasonWithoutEndpoints,
			"No endpoint is ready, so this cluster's endpoints are withdrawn")
	case own.leftOut != "":
		set(mcsv1.ServiceExportConditionReady, metav1.ConditionFalse, mcsv1.ServiceExportReasonFailed,
			"Exported without labels and annotations: "+own.leftOut)
	default:
		set(mcsv1.ServiceExportConditionReady, metav1.ConditionTrue, mcsv1.ServiceExportReasonExported, "")
	}

	reason, message := conflicts(exports)
	switch {
	case incomplete && meta.IsStatusConditionTrue(*conditions, string(mcsv1.ServiceExportConditionConflict)):
		// The condition stays as it is.
	case reason != "":
		set(mcsv1.ServiceExportConditionConflict, metav1.ConditionTrue, reason, message)
	default:
		set(mcsv1.ServiceExportConditionConflict, metav1.ConditionFalse, mcsv1.ServiceExportReasonNoConflicts, "")
	}
	return export
}

// WithoutStatus returns a ServiceExport without the conditions that ExportStatus sets.
func WithoutStatus(export *mcsv1.ServiceExport) *mcsv1.ServiceExport {
	export = export.DeepCopy()
	for _, kind := range []mcsv1.ServiceExportConditionType{
		mcsv1.ServiceExportConditionValid, mcsv1.ServiceExportConditionReady, mcsv1.ServiceExportConditionConflict,
	} {
		meta.RemoveStatusCondition(&export.Status.Conditions, string(kind))
	}
	return export
}
