package manager

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestEachShardKeepsItsLastDefaultSubscription(t *testing.T) {
	g := NewWithT(t)
	cluster := fake.NewClientBuilder().Build()
	start := func(shard, given string) (string, error) {
		s := settings{leaderNamespace: "capz-system"}
		s.controllers.WatchFilter, s.controllers.DefaultSubscription = shard, given
		return s.defaultSubscription(t.Context(), cluster, cluster)
	}
	stored := func() []corev1.ConfigMap {
		var list corev1.ConfigMapList
		g.Expect(cluster.List(t.Context(), &list, client.InNamespace("capz-system"))).To(Succeed())
		return list.Items
	}

	g.Expect(start("", "")).To(BeEmpty())
	g.Expect(stored()).To(BeEmpty())
	g.Expect(start("", "first")).To(Equal("first"))
	g.Expect(start("blue", "")).To(BeEmpty())
	g.Expect(start("blue", "other")).To(Equal("other"))

	before := stored()
	g.Expect(start("", "")).To(Equal("first"))
	g.Expect(start("", "first")).To(Equal("first"))
	g.Expect(stored()).To(Equal(before))

	g.Expect(start("", "second")).To(Equal("second"))
	g.Expect(start("", "")).To(Equal("second"))
	g.Expect(start("blue", "")).To(Equal("other"))
}
