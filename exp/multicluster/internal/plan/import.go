package plan

import (
	"fmt"
	"maps"
	"net/netip"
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
	// Cluster is the member's name.
	Cluster string
	// PodRanges are the member's pod ranges, if it has an overlay.
	PodRanges []netip.Prefix
	Offers    []Offer
	// Have holds only objects that the set made.
	Have Objects
}

// exporter is a cluster that exports a Service, and the peer through which it does.
type exporter struct {
	peer    PeerID
	cluster string
}

// unknownExporters returns the exporters, as last seen, of the peers that are not current. It finds them in the importer's own
// objects, so that a restart forgets nothing.
func (in Importer) unknownExporters() sets.Set[exporter] {
	named := sets.New[exporter]()
	if in.Have.Import != nil {
		for _, cluster := range in.Have.Import.Status.Clusters {
			named.Insert(exporter{PeerID{Name: cluster.Cluster}, cluster.Cluster})
		}
		for _, pair := range splitList(in.Have.Import.Annotations[setv1.RegistryClustersAnnotation]) {
			registry, cluster, _ := strings.Cut(pair, "/")
			named.Insert(exporter{in.successor(PeerID{Name: registry, Registry: true}), cluster})
		}
	}
	for _, slice := range in.Have.Slices {
		named.Insert(exporter{in.successor(sourceOf(slice)), slice.Labels[mcsv1.LabelSourceCluster]})
	}
	maps.DeleteFunc(named, func(e exporter, _ sets.Empty) bool {
		return !slices.ContainsFunc(in.Offers, func(offer Offer) bool { return offer.Peer == e.peer && offer.Standing != Current })
	})
	return named
}

// successor returns the peer that now answers for what came from another. If a registry no longer lists the Service, and one that
// does has not answered yet, that is probably the same registry under a new name.
func (in Importer) successor(peer PeerID) PeerID {
	if !peer.Registry || slices.ContainsFunc(in.Offers, func(offer Offer) bool { return offer.Peer == peer }) {
		return peer
	}
	for _, offer := range in.Offers {
		if offer.Peer.Registry && offer.Standing != Current {
			return offer.Peer
		}
	}
	return peer
}

// Want returns what the member should hold. Each object is built on the present one, and equals it if nothing has to
// change. The import's IPs are left to SetIPs.
func (in Importer) Want() Objects {
	exporters, exports := in.unknownExporters(), CurrentExports(in.Offers)
	// A Service that is listed for import keeps its address while its registry has no instance.
	listed := slices.ContainsFunc(in.Offers, func(offer Offer) bool { return offer.Peer.Registry })
	if in.Have.Import != nil && (exporters.Len() > 0 || listed && len(exports) == 0) {
		exports = append([]Export{exportFromImport(in.Have.Import)}, exports...)
	}
	if len(exports) == 0 {
		want := Objects{Slices: in.choices(nil, exporters).choose(false)}
		if len(want.Slices) > 0 {
			want.Service = in.Have.Service
		}
		return want
	}

	merged := merge(exports)
	for _, offer := range in.Offers {
		for _, export := range offer.Exports {
			if offer.Standing == Current {
				exporters.Insert(exporter{offer.Peer, export.cluster})
			}
		}
	}
	return Objects{
		Import:  in.serviceImport(merged, exporters),
		Service: in.service(merged),
		Slices:  in.choices(&merged, exporters).choose(merged.spec.Type == mcsv1.Headless),
	}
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

func (in Importer) serviceImport(merged Export, exporters sets.Set[exporter]) *mcsv1.ServiceImport {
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
	clusters, fromRegistries := sets.New[string](), sets.New[string]()
	for e := range exporters {
		clusters.Insert(e.cluster)
		if e.peer.Registry {
			fromRegistries.Insert(e.peer.Name + "/" + e.cluster)
		}
	}
	for list, entries := range map[string]sets.Set[string]{
		setv1.ExportedLabelsAnnotation:      sets.KeySet(merged.labels),
		setv1.ExportedAnnotationsAnnotation: sets.KeySet(merged.annotations),
		setv1.RegistryClustersAnnotation:    fromRegistries,
	} {
		delete(want.Annotations, list)
		if len(entries) > 0 {
			want.Annotations[list] = strings.Join(sets.List(entries), ",")
		}
	}
	in.mark(&want.ObjectMeta, in.Key.Name)

	want.Spec = *merged.spec.DeepCopy()
	want.Status.EndpointSliceObjects, want.Status.Clusters = mcsv1.EndpointSliceObjectsPresent, nil
	for _, cluster := range sets.List(clusters) {
		want.Status.Clusters = append(want.Status.Clusters, mcsv1.ClusterStatus{Cluster: cluster})
	}
	message := "Served by the Service " + DerivedName(in.Key.Name)
	if len(in.PodRanges) > 0 {
		message += fmt.Sprintf(". Any address from elsewhere in %v is left out, because this cluster's pods have that range", in.PodRanges)
	}
	meta.SetStatusCondition(&want.Status.Conditions, mcsv1.NewServiceImportCondition(
		mcsv1.ServiceImportConditionReady, metav1.ConditionTrue, mcsv1.ServiceImportReasonReady, message))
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
