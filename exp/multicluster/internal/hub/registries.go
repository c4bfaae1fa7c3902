package hub

import (
	"context"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries/cloudmap"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries/consul"
)

// dial picks the adapter for a registry.
func dial(ctx context.Context, set types.NamespacedName, spec setv1.Registry, secret map[string][]byte) (registries.Client, error) {
	if spec.Consul != nil {
		return consul.Dial(set, spec, secret)
	}
	return cloudmap.Dial(ctx, set, spec, secret)
}

// restoreRecords puts back the records of the registries that were in use a moment ago. kubectl replace drops every annotation,
// and may drop a registry from the spec in the same write.
func (s *runningSet) restoreRecords(set *setv1.ClusterSet) {
	for key, value := range s.recordsInUse {
		if !metav1.HasAnnotation(set.ObjectMeta, key) {
			metav1.SetMetaDataAnnotation(&set.ObjectMeta, key, value)
		}
	}
}

// updateRegistries gives a set's registries their settings and Secrets.
func (r *reconciler) updateRegistries(running *runningSet, set *setv1.ClusterSet) registries.Report {
	registrations := plan.AdmitRegistries(set, r.options.Registries)
	secrets := map[string]registries.Secret{}
	for _, registration := range registrations {
		name := registration.Spec.SecretName
		if name == "" || registration.Reason != "" {
			continue
		}
		if running.secrets[name] == nil {
			key := types.NamespacedName{Namespace: set.Namespace, Name: name}
			running.secrets[name] = watchSecret(running.ctx, r.secrets, key, running.group.Changed)
		}
		secrets[name] = running.secrets[name].read()
	}
	for name, watch := range running.secrets {
		if _, needed := secrets[name]; !needed {
			watch.cancel()
			delete(running.secrets, name)
		}
	}
	report := running.registries.Update(registrations, secrets)
	running.recordsInUse = map[string]string{}
	for _, registration := range report.Record {
		if key, value := registration.Record(); registration.Phase == plan.InUse {
			running.recordsInUse[key] = value
		}
	}
	return report
}

// recordRegistries makes a set's annotations hold these registries and no others. A record that is not in the spec stays as it is,
// since it may be one that this release cannot read.
func recordRegistries(set *setv1.ClusterSet, registrations []plan.Registration) {
	old := maps.Clone(set.Annotations)
	maps.DeleteFunc(set.Annotations, func(key, _ string) bool { return isRegistryRecord(key) })
	for _, registration := range registrations {
		key, value := registration.Record()
		if registration.Phase != plan.InUse {
			value = old[key]
		}
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, key, value)
	}
}

func isRegistryRecord(annotation string) bool {
	return strings.HasPrefix(annotation, setv1.RegistryAnnotationPrefix)
}
