package members

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

var (
	coreDNSKey   = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: plan.CoreDNSDeployment}
	dnsConfigKey = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: plan.CoreDNSConfigMap}
	dnsRoleKey   = types.NamespacedName{Name: plan.CoreDNSRole}
)

// watchDNS creates the caches of the DNS objects. It does so even while spec.dns is false, because objects from before a restart
// may need to be removed.
func (s *session) watchDNS() {
	s.coreDNS = watchOne[*appsv1.Deployment](s, &appsv1.DeploymentList{}, coreDNSKey)
	s.dnsConfig = watchOne[*corev1.ConfigMap](s, &corev1.ConfigMapList{}, dnsConfigKey)
	s.dnsRole = watchOne[*rbacv1.ClusterRole](s, &rbacv1.ClusterRoleList{}, dnsRoleKey)
	s.dnsBinding = watchOne[*rbacv1.ClusterRoleBinding](s, &rbacv1.ClusterRoleBindingList{}, dnsRoleKey)
}

func watchOne[T object](s *session, list client.ObjectList, key types.NamespacedName) *store[T] {
	return newStore(s, storeOptions[T]{list: list, only: key, changed: func(T) { s.queue.Add(clusterWide) }})
}

// syncDNS adds the zone clusterset.local to the member's CoreDNS, or removes it.
func (s *session) syncDNS(ctx context.Context, enabled bool) error {
	set, coreDNS := s.set.key.Name, s.coreDNS.get(coreDNSKey)
	have := plan.DNSObjects{ConfigMap: s.dnsConfig.get(dnsConfigKey), Role: s.dnsRole.get(dnsRoleKey), Binding: s.dnsBinding.get(dnsRoleKey)}
	var obstacle string
	if enabled {
		obstacle = plan.DNSObstacle(set, coreDNS, have)
	}

	// CoreDNS must be able to read imports for as long as it has the zone, so its rights are added first and removed last.
	if enabled && obstacle == "" {
		want := plan.WithDNS(set, coreDNS, have)
		if err := s.applyDNSRights(ctx, have, want); err != nil {
			return err
		}
		if _, err := s.dnsConfig.ensure(ctx, have.ConfigMap, want.ConfigMap); err != nil {
			return err
		}
		s.results.setDNS("Configured")
		return nil
	}
	s.results.setDNS(obstacle)
	want := plan.WithoutDNS(set, have)
	if _, err := s.dnsConfig.ensure(ctx, have.ConfigMap, want.ConfigMap); err != nil {
		return err
	}
	return s.applyDNSRights(ctx, have, want)
}

func (s *session) applyDNSRights(ctx context.Context, have, want plan.DNSObjects) error {
	if _, err := s.dnsRole.ensure(ctx, have.Role, want.Role); err != nil {
		return err
	}
	_, err := s.dnsBinding.ensure(ctx, have.Binding, want.Binding)
	return err
}
