package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// maxExportedBytes leaves an import room, within Kubernetes' limit on annotations, to list the keys as well.
const maxExportedBytes = 64 << 10

// Source is what one cluster holds under the name of a ServiceExport.
type Source struct {
	Cluster string
	// Overlay means that other clusters cannot reach the cluster's pods.
	Overlay bool
	// Export and Service are nil if there is none.
	Export  *mcsv1.ServiceExport
	Service *corev1.Service
	Slices  []*discoveryv1.EndpointSlice
}

// Export is one cluster's share of a multi-cluster Service.
type Export struct {
	cluster             string
	created             time.Time
	spec                mcsv1.ServiceImportSpec
	labels, annotations map[string]string
	// format is not empty if the export comes from a registry.
	format format
	// slices is what other clusters get, and pods what the exporter itself does. Both are empty while no endpoint takes calls.
	slices, pods []*discoveryv1.EndpointSlice
	// targetPorts holds the Service's targetPort for each port's name.
	targetPorts map[string]string
	// preferLocal means that the exporter's own calls should stay with its pods.
	preferLocal bool
	// unreachable says why other clusters get no slices, however many pods are ready.
	unreachable cause
	// leftOut says which part of the ServiceExport is unusable.
	leftOut string
}

// Exports returns the source's export, or nothing if it has no valid one.
func (s Source) Exports() []Export {
	if s.Export == nil {
		return nil
	}
	if reason, _ := s.invalid(); reason != "" {
		return nil
	}
	return []Export{s.export()}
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
	e := Export{cluster: s.Cluster, created: s.Export.CreationTimestamp.Time, spec: mcsv1.ServiceImportSpec{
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
	e.targetPorts = map[string]string{}
	for _, port := range service.Ports {
		e.targetPorts[port.Name] = port.TargetPort.String()
		e.spec.Ports = append(e.spec.Ports, mcsv1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, AppProtocol: port.AppProtocol, Port: port.Port,
		})
	}

	e.pods = s.podSlices()
	if !s.Overlay {
		e.slices = e.pods
	} else if address, why := frontend(s.Service); why.reason != "" {
		e.unreachable = why
	} else {
		e.slices = throughLoadBalancer(s.Service, address, e.pods)
	}

	// The CRD accepts any labels and annotations. A mistake in them must not take a live Service out of the set.
	traffic, hasTraffic := s.Export.Annotations[setv1.TrafficAnnotation]
	e.preferLocal = traffic == setv1.PreferLocal
	if hasTraffic && !e.preferLocal {
		e.leftOut = fmt.Sprintf("a preference: set the annotation %s to %s, or remove it", setv1.TrafficAnnotation, setv1.PreferLocal)
	}
	if problem := validateMetadata(s.Export.Spec); problem != "" {
		e.leftOut = "labels and annotations: " + problem
	} else {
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

// podSlices returns the IPv4 slices, or none if no endpoint in them takes calls.
func (s Source) podSlices() []*discoveryv1.EndpointSlice {
	var usable []*discoveryv1.EndpointSlice
	for _, slice := range s.Slices {
		isImported := slice.Labels[mcsv1.LabelSourceCluster] != ""
		if slice.AddressType == discoveryv1.AddressTypeIPv4 && len(slice.Endpoints) > 0 && !isImported {
			usable = append(usable, slice)
		}
	}
	if !anyEndpoint(usable, takesCalls) {
		return nil
	}
	return usable
}
