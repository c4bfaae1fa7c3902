package members

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

const (
	// byImport is the index of the objects that the set made for a multi-cluster Service.
	byImport = "import"
	// bySource is the index of a local Service's EndpointSlices.
	bySource = "source"
)

// watchServices creates the caches for exporting and importing. It does not watch Pods, because the EndpointSlices already say
// which are ready.
func (s *session) watchServices() {
	s.namespaces = newStore(s, storeOptions[*corev1.Namespace]{
		list: &corev1.NamespaceList{},
		changed: func(namespace *corev1.Namespace) {
			for key := range s.set.group.Offered() {
				if key.Namespace == namespace.Name {
					s.queue.Add(key)
					// A registry's status names the imports whose namespace no member has.
					s.set.group.Changed()
				}
			}
		},
	})
	s.exports = newStore(s, storeOptions[*mcsv1.ServiceExport]{
		list:    &mcsv1.ServiceExportList{},
		changed: func(export *mcsv1.ServiceExport) { s.set.group.Broadcast(client.ObjectKeyFromObject(export)) },
	})
	s.imports = newStore(s, storeOptions[*mcsv1.ServiceImport]{
		list:    &mcsv1.ServiceImportList{},
		changed: func(i *mcsv1.ServiceImport) { s.queue.Add(client.ObjectKeyFromObject(i)) },
		indexes: map[string]func(*mcsv1.ServiceImport) (types.NamespacedName, bool){
			byImport: func(i *mcsv1.ServiceImport) (types.NamespacedName, bool) {
				return client.ObjectKeyFromObject(i), plan.MadeBy(s.set.key.Name, i)
			},
		},
	})
	s.services = newStore(s, storeOptions[*corev1.Service]{
		list: &corev1.ServiceList{},
		changed: func(service *corev1.Service) {
			s.changed(service, client.ObjectKeyFromObject(service))
			s.enqueueBlockedBy(service)
		},
		indexes: map[string]func(*corev1.Service) (types.NamespacedName, bool){
			byImport: func(service *corev1.Service) (types.NamespacedName, bool) { return s.importOf(service) },
		},
	})
	s.slices = newStore(s, storeOptions[*discoveryv1.EndpointSlice]{
		list: &discoveryv1.EndpointSliceList{},
		changed: func(slice *discoveryv1.EndpointSlice) {
			service, _ := serviceOf(slice)
			s.changed(slice, service)
		},
		indexes: map[string]func(*discoveryv1.EndpointSlice) (types.NamespacedName, bool){
			byImport: func(slice *discoveryv1.EndpointSlice) (types.NamespacedName, bool) { return s.importOf(slice) },
			bySource: serviceOf,
		},
	})
}

// changed handles an event for a Service or an EndpointSlice. If the set made the object, this member repairs it. If its Service
// is exported, every member updates its import.
func (s *session) changed(o client.Object, service types.NamespacedName) {
	if key, ours := s.importOf(o); ours {
		s.queue.Add(key)
	}
	if s.exports.get(service) != nil {
		s.set.group.Broadcast(service)
	}
}

// enqueueBlockedBy enqueues the import, if any, whose derived Service needs the name that someone else's Service has.
func (s *session) enqueueBlockedBy(service *corev1.Service) {
	if _, ours := s.importOf(service); ours || !strings.HasSuffix(service.Name, plan.DerivedSuffix) {
		return
	}
	for key := range s.set.group.Offered() {
		if key.Namespace == service.Namespace && plan.DerivedName(key.Name) == service.Name {
			s.queue.Add(key)
		}
	}
}

// importOf returns the multi-cluster Service that an object was made for, and whether this set made it.
func (s *session) importOf(o client.Object) (key types.NamespacedName, ours bool) {
	set, service := plan.Origin(o)
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: service}, set == s.set.key.Name && service != ""
}

func serviceOf(slice *discoveryv1.EndpointSlice) (types.NamespacedName, bool) {
	name := slice.Labels[discoveryv1.LabelServiceName]
	return types.NamespacedName{Namespace: slice.Namespace, Name: name}, name != ""
}

// imported returns the Services for which the set has made any object in this member.
func (s *session) imported() sets.Set[types.NamespacedName] {
	return sets.New(slices.Concat(s.imports.indexKeys(byImport), s.services.indexKeys(byImport), s.slices.indexKeys(byImport))...)
}

func (s *session) source(key types.NamespacedName, membership plan.Membership) plan.Source {
	source := plan.Source{Cluster: s.name, Overlay: membership.Overlay, Export: s.exports.get(key)}
	if source.Export != nil {
		source.Service, source.Slices = s.services.get(key), s.slices.byIndex(bySource, key)
	}
	return source
}
