package webhooks_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
)

// A change to these names would make existing manifests create a second pool.
func TestAPoolWhoseObjectNameAzureRefusesGetsAStableName(t *testing.T) {
	for _, c := range []struct{ object, os, want string }{
		{"pool123", "Linux", "pool123"},
		{"pool123", "Windows", "pceobn"},
		{"my-cluster-web-pool", "Linux", "myclustel74t"},
		{"my-cluster-api-pool", "Linux", "myclustmnbe9"},
		{"1.2", "Linux", "peum33"},
	} {
		u := newUser(t)
		u.Expect(specField(u.create(pool, named(`"`+c.object+`"`), spec(`osType: `+c.os)), "name")).To(Equal(c.want))
	}
}

func TestEveryDerivedPoolNameIsValid(t *testing.T) {
	patterns := map[infrav1.OSType]string{infrav1.OSTypeLinux: `^[a-z][a-z0-9]{0,11}$`, infrav1.OSTypeWindows: `^[a-z][a-z0-9]{0,5}$`}
	rapid.Check(t, func(t *rapid.T) {
		g := NewGomega(func(message string, _ ...int) { t.Fatal(message) })
		source := rapid.StringMatching(`[a-zA-Z0-9._-]{1,63}`).Draw(t, "source")
		for os, pattern := range patterns {
			p := &infrav1.AzureManagedMachinePool{}
			p.Name, p.Spec.OSType = source, os
			data, err := json.Marshal(p)
			g.Expect(err).NotTo(HaveOccurred())
			data, err = webhooks.OfflineFor(infrav1.AzureManagedMachinePoolKind, nil).Default(nil, data)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(json.Unmarshal(data, p)).To(Succeed())
			g.Expect(p.Spec.Name).To(MatchRegexp(pattern))
		}
	})
}

func TestTheLastSystemPoolCanBeDeleted(t *testing.T) {
	u := newUser(t)
	u.create(cluster)
	u.Expect(u.client.Delete(t.Context(), u.create(pool, inCluster, spec(`mode: System`)))).To(Succeed())
}

func TestMoveCanDeleteAndRecreateAWholeCluster(t *testing.T) {
	source, target := newUser(t), newUser(t)
	source.create(cluster)
	for base, fields := range map[string]string{
		pool:         `mode: System, providerIDList: ["azure:///a"]`,
		controlPlane: `sshPublicKey: "", controlPlaneEndpoint: {host: a.example, port: 443}`,
	} {
		obj := source.create(base, inCluster, `{metadata: {finalizers: [example.com/hold]}}`, spec(fields))

		moved := obj.DeepCopy()
		moved.SetNamespace(target.namespace)
		moved.SetResourceVersion("")
		target.Expect(target.tryCreate(moved)).To(Succeed())
		target.Expect(moved.Object["spec"]).To(Equal(obj.Object["spec"]))

		source.Expect(source.patch(obj, `{metadata: {annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ""}}}`)).To(Succeed())
		source.Expect(source.client.Delete(t.Context(), obj)).To(Succeed())
		source.Expect(source.patch(obj, `{metadata: {finalizers: null}}`)).To(Succeed())
	}
}

func TestTheLastSystemPoolCannotBecomeAUserPool(t *testing.T) {
	const held = `{metadata: {finalizers: [example.com/hold]}}`
	system, demote := spec(`mode: System`), spec(`mode: User`)
	u := newUser(t)
	owner := u.create(cluster, held)
	first := u.create(pool, inCluster, system)
	u.create(pool, named("elsewhere"), `{metadata: {labels: {cluster.x-k8s.io/cluster-name: c2}}}`, system)
	u.Expect(u.client.Delete(t.Context(), u.create(pool, named("leaving"), inCluster, held, system))).To(Succeed())
	u.Expect(u.patch(first, demote)).To(beRefusedWith("until Cluster c1 has another System pool"))

	second := u.create(pool, named("second"), inCluster, system)
	u.Expect(u.patch(first, demote)).To(Succeed())
	u.Expect(first.GetLabels()).To(HaveKeyWithValue(infrav1.AgentPoolModeLabel, "User"))

	u.Expect(u.patch(second, demote)).To(beRefusedWith("spec.mode"))
	u.Expect(u.client.Delete(t.Context(), owner)).To(Succeed())
	u.Expect(u.patch(second, demote)).To(Succeed())
}
