package plan

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// Objects are the objects that one member has, or should have, for one multi-cluster Service.
type Objects struct {
	Import *mcsv1.ServiceImport
	// Service is the derived Service.
	Service *corev1.Service
	// Slices are keyed by name.
	Slices map[string]*discoveryv1.EndpointSlice
}

// Importer is one member's view of one multi-cluster Service.
type Importer struct {
	Set string
	Key types.NamespacedName
	// Exports holds the exports of the members whose caches have synced.
	Exports []Export
	// Unknown names the members whose caches have not synced, and Withdrawn those among them whose grace period is over.
	Unknown, Withdrawn sets.Set[string]
	// Have holds only objects that the set made.
	Have Objects
}

// Incomplete reports whether a member that was last seen exporting the Service is unknown.
func (in Importer) Incomplete() bool { return in.unknownExporters().Len() > 0 }

// unknownExporters returns the unknown members that were last seen exporting the Service. It finds them in the importer's own
// objects, so that a restart forgets nothing.
func (in Importer) unknownExporters() sets.Set[string] {
	named := sets.New[string]()
	if in.Have.Import != nil {
		for _, cluster := range in.Have.Import.Status.Clusters {
			named.Insert(cluster.Cluster)
		}
	}
	for _, slice := range in.Have.Slices {
		named.Insert(slice.Labels[mcsv1.LabelSourceCluster])
	}
	return named.Intersection(in.Unknown)
}

// Want returns what the member should hold. Each object is built on the present one, and equals it if nothing has to
// change. The import's IPs are left to SetIPs.
func (in Importer) Want() Objects {
	want := Objects{Slices: map[string]*discoveryv1.EndpointSlice{}}
	for name, slice := range in.Have.Slices {
		source := slice.Labels[mcsv1.LabelSourceCluster]
		if in.Unknown.Has(source) && !in.Withdrawn.Has(source) {
			want.Slices[name] = slice
		}
	}
	exporters, exports := in.unknownExporters(), in.Exports
	if exporters.Len() > 0 && in.Have.Import != nil {
		exports = append([]Export{exportFromImport(in.Have.Import)}, exports...)
	}
	if len(exports) == 0 {
		if len(want.Slices) > 0 {
			want.Service = in.Have.Service
		}
		return want
	}

	merged := merge(exports)
	for _, export := range in.Exports {
		exporters.Insert(export.cluster)
		for _, source := range export.slices {
			if slice := in.slice(merged, export, source); slice != nil {
				want.Slices[slice.Name] = slice
			}
		}
	}
	want.Service, want.Import = in.service(merged), in.serviceImport(merged, sets.List(exporters))
	return want
}

// exportFromImport turns the present import into an export that counts as the oldest. It stands in for an unknown member's export,
// which may be the oldest.
func exportFromImport(have *mcsv1.ServiceImport) Export {
	listed := func(entries map[string]string, list string) map[string]string {
		keys := splitList(have.Annotations[list])
		entries = maps.Clone(entries)
		maps.DeleteFunc(entries, func(key, _ string) bool { return !slices.Contains(keys, key) })
		return entries
	}
	return Export{
		spec:        have.Spec,
		labels:      listed(have.Labels, setv1.ExportedLabelsAnnotation),
		annotations: listed(have.Annotations, setv1.ExportedAnnotationsAnnotation),
	}
}

// mark sets an object's name, and the labels and the annotation that identify it as the set's. It keeps all others, so that we do
// not fight a policy that adds some.
func (in Importer) mark(object *metav1.ObjectMeta, name string) {
	object.Namespace, object.Name = in.Key.Namespace, name
	object.Labels = mergeMaps(object.Labels, map[string]string{setv1.SetLabel: in.Set, mcsv1.LabelServiceName: in.Key.Name})
	metav1.SetMetaDataAnnotation(object, setv1.ImportAnnotation, in.Set+"/"+in.Key.Name)
}

func (in Importer) serviceImport(merged Export, exporters []string) *mcsv1.ServiceImport {
	want := &mcsv1.ServiceImport{}
	if in.Have.Import != nil {
		want = in.Have.Import.DeepCopy()
	}
	for _, key := range splitList(want.Annotations[setv1.ExportedLabelsAnnotation]) {
		delete(want.Labels, key)
	}
	for _, key := range splitList(want.Annotations[setv1.ExportedAnnotationsAnnotation]) {
		delete(want.Annotations, key)
	}
	want.Labels, want.Annotations = mergeMaps(want.Labels, merged.labels), mergeMaps(want.Annotations, merged.annotations)
	for list, entries := range map[string]map[string]string{
		setv1.ExportedLabelsAnnotation:      merged.labels,
		setv1.ExportedAnnotationsAnnotation: merged.annotations,
	} {
		delete(want.Annotations, list)
		if len(entries) > 0 {
			want.Annotations[list] = strings.Join(slices.Sorted(maps.Keys(entries)), ",")
		}
	}
	in.mark(&want.ObjectMeta, in.Key.Name)

	want.Spec = *merged.spec.DeepCopy()
	want.Status.EndpointSliceObjects, want.Status.Clusters = mcsv1.EndpointSliceObjectsPresent, nil
	for _, cluster := range exporters {
		want.Status.Clusters = append(want.Status.Clusters, mcsv1.ClusterStatus{Cluster: cluster})
	}
	meta.SetStatusCondition(&want.Status.Conditions, mcsv1.NewServiceImportCondition(
		mcsv1.ServiceImportConditionReady, metav1.ConditionTrue, mcsv1.ServiceImportReasonReady,
		"Served by the Service "+DerivedName(in.Key.Name)))
	return want
}

// SetIPs gives an import the address of its derived Service.
func SetIPs(serviceImport *mcsv1.ServiceImport, derived *corev1.Service) {
	serviceImport.Spec.IPs = nil
	if ip := derived.Spec.ClusterIP; ip != "" && ip != corev1.ClusterIPNone {
		serviceImport.Spec.IPs = []string{ip}
	}
}

// service returns the derived Service. The result has no UID if the present Service cannot be changed into it and must be
// replaced. That includes a Service that someone gave a selector, because the EndpointSlices that Kubernetes then made are deleted
// only with it.
func (in Importer) service(merged Export) *corev1.Service {
	headless := merged.spec.Type == mcsv1.Headless
	want := &corev1.Service{Spec: corev1.ServiceSpec{
		IPFamilies:     []corev1.IPFamily{corev1.IPv4Protocol},
		IPFamilyPolicy: new(corev1.IPFamilyPolicySingleStack),
	}}
	have := in.Have.Service
	reusable := have != nil && len(have.Spec.Selector) == 0 && have.Spec.ClusterIP != ""
	switch {
	case reusable && headless == (have.Spec.ClusterIP == corev1.ClusterIPNone):
		want = have.DeepCopy()
	case headless:
		want.Spec.ClusterIP = corev1.ClusterIPNone
	case in.Have.Import != nil && len(in.Have.Import.Spec.IPs) > 0:
		// Clients may still use the address of a Service that someone deleted, so we ask for the same one.
		want.Spec.ClusterIP = in.Have.Import.Spec.IPs[0]
	}
	in.mark(&want.ObjectMeta, DerivedName(in.Key.Name))

	spec := &want.Spec
	spec.Type, spec.ExternalIPs, spec.Ports = corev1.ServiceTypeClusterIP, nil, nil
	spec.SessionAffinity, spec.SessionAffinityConfig = merged.spec.SessionAffinity, merged.spec.SessionAffinityConfig.DeepCopy()
	// The policy Local would match no endpoint, because imported endpoints name no node.
	spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyCluster)
	for _, port := range merged.spec.Ports {
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name: derivedPortName(merged.spec.Ports, port), Protocol: port.Protocol, AppProtocol: port.AppProtocol,
			Port: port.Port, TargetPort: intstr.FromInt32(port.Port),
		})
	}
	return want
}

// derivedPortName returns a port's name in the derived Service. It makes one up for an unnamed port that was merged with others,
// because a Service with several ports must name each.
func derivedPortName(ports []mcsv1.ServicePort, port mcsv1.ServicePort) string {
	if port.Name != "" || len(ports) == 1 {
		return port.Name
	}
	name := "unnamed"
	for slices.ContainsFunc(ports, func(p mcsv1.ServicePort) bool { return p.Name == name }) {
		name += "0"
	}
	return name
}
