package controllers

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	rolloutv1 "github.com/capaks/cluster-api-provider-aks/api/rollout/v1alpha1"
	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestAHarmlessEditKeepsTheOutboundAddressesWhileTheirChangeWaits(t *testing.T) {
	t.Parallel()
	const (
		address = elsewhere + "Microsoft.Network/publicIPAddresses/a"
		prefix  = elsewhere + "Microsoft.Network/publicIPPrefixes/p"
	)
	for source, members := range map[string]string{
		"a prefix":          `outboundIPPrefixes: [` + prefix + `]`,
		"managed addresses": `managedOutboundIPs: 2`,
	} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, "prod1")
			edit(f.world, "prod1", withSpec(f.world, `loadBalancerProfile: {outboundIPs: [`+address+`]}`))
			f.settle()
			f.requireApproval()

			edit(f.world, "prod1", withSpec(f.world, `sku: {tier: Standard}, loadBalancerProfile: {outboundIPs: null, `+members+`}`))
			f.runFor(soakTime)

			f.Expect(f.inAzure(f.aksID("prod1"), "sku.tier")).To(Equal("Standard"))
			f.Expect(f.inAzure(f.aksID("prod1"), "properties.networkProfile.loadBalancerProfile")).To(HaveKey("outboundIPs"))
		})
	}
}

func TestAHarmlessEditDoesNotCarryAProxyFromASecretThatWaits(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "prod1")
	f.requireApproval()
	f.create(&corev1.Secret{ObjectMeta: f.meta("proxy"), Data: map[string][]byte{"url": []byte("http://me:password@proxy.example:3128/")}})

	edit(f.world, "prod1", withSpec(f.world, `sku: {tier: Standard},
		armSecretProperties: [{path: properties.httpProxyConfig.httpProxy, secretKeyRef: {name: proxy, key: url}}]`))
	f.runFor(soakTime)

	f.Expect(f.inAzure(f.aksID("prod1"), "sku.tier")).To(Equal("Standard"))
	f.Expect(f.inAzure(f.aksID("prod1"), "properties.httpProxyConfig")).To(BeNil(), "a proxy reimages every node")
}

func TestAPoolThatIsLostIsMadeAgainWhileAnUpgradeWaits(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "prod1")
	f.addPool("prod1", "user", infrav1.NodePoolModeUser)
	f.settle()
	f.requireApproval()
	f.setVersion("v1.34.1", "prod1")
	f.bumpPools("v1.34.1", "user")
	f.awaitRollout(rolloutv1.AwaitingApproval, "prod")
	pool := f.aksID("prod1") + "/agentPools/user"

	f.actInAzure(http.MethodDelete, pool, nil)
	f.runFor(30 * time.Minute)

	f.Expect(f.inAzure(pool, "properties")).NotTo(BeNil(), f.syncedOf("pool user").Message)
}

func TestTheNodesKeepTheirRoutesWhileANewOutboundTypeWaits(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "prod1")
	f.requireApproval()

	edit(f.world, "prod1", withSpec(f.world, `outboundType: userDefinedRouting, virtualNetwork: {subnet: {routeTable: firewall}, `+firewallTable+`}`))
	f.runFor(soakTime)

	f.Expect(f.rollout().State).To(Equal(rolloutv1.AwaitingApproval))
	subnet := f.networkResource("prod1", "virtualNetworks/prod1/subnets/prod1")
	f.Expect(f.inAzure(subnet, "properties.addressPrefix")).NotTo(BeNil())
	f.Expect(f.inAzure(subnet, "properties.routeTable")).To(BeNil(), "the default route is what moves the traffic")

	f.follow(f.rollout().Message)
	f.awaitRollout(rolloutv1.Complete, "")
	f.Expect(f.inAzure(f.aksID("prod1"), "properties.networkProfile.outboundType")).To(Equal("userDefinedRouting"))
}

func TestAPoolGrowsWhileItsReplacementWaits(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "prod1")
	f.requireApproval()
	edit(f.world, "prod1", func(pool *managedPool) {
		pool.Spec.ReplacementStrategy, pool.Spec.SKU = infrav1.ReplacementStrategyBlueGreen, "Standard_D8s_v3"
	})
	f.awaitRollout(rolloutv1.AwaitingApproval, "prod")

	f.scaleTo("prod1", 5)
	f.runFor(soakTime)

	f.Expect(f.inPoolOf("prod1", "count")).To(Equal(5.0))

	f.scaleTo("prod1", 1)
	f.runFor(soakTime)
	f.Expect(f.inPoolOf("prod1", "count")).To(Equal(5.0), "fewer nodes may be meant only for the larger size")
	f.follow(f.rollout().Message)
	f.awaitRollout(rolloutv1.Complete, "")
}

func TestATopologysPoolGrowsWhileItsVersionWaits(t *testing.T) {
	t.Parallel()
	w := demoWithTopology(t)
	w.create(&rolloutv1.RolloutPolicy{ObjectMeta: w.meta(rolloutName), Spec: rolloutv1.RolloutPolicySpec{
		Waves: []rolloutv1.Wave{{Name: "all", Selector: &metav1.LabelSelector{}, RequireApproval: true}},
	}})
	w.setTopologyVersion("v1.34.1")
	w.bumpControlPlane("v1.34.1")

	edit(w, name, func(cluster *clusterv1.Cluster) {
		pools := cluster.Spec.Topology.Workers.MachinePools
		pools[0].Replicas, pools[1].Replicas = new(int32(1)), new(int32(5))
	})
	w.runFor(soakTime)

	w.Expect(w.inAzure(w.poolID("user"), "properties.count")).To(Equal(5.0))
	w.Expect(w.inAzure(w.poolID("system"), "properties.count")).To(Equal(2.0))
	w.Expect(w.controlPlane().Status.Version).To(Equal(startVersion))
}

func TestARefusedScalingLeavesTheRecordOfAPoolThatWaitsAlone(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "prod1")
	f.requireApproval()
	edit(f.world, "prod1", func(pool *managedPool) {
		pool.Spec.ReplacementStrategy, pool.Spec.SKU = infrav1.ReplacementStrategyBlueGreen, "Standard_D8s_v3"
	})
	f.awaitRollout(rolloutv1.AwaitingApproval, "prod")
	before := f.pool("prod1").Annotations[infrav1.LastAppliedAnnotation]
	f.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/agentPools/", Status: http.StatusBadRequest, Code: "QuotaExceeded"})

	f.scaleTo("prod1", 5)
	f.runFor(5 * time.Minute)

	f.Expect(f.pool("prod1").Annotations).To(HaveKeyWithValue(infrav1.LastAppliedAnnotation, before))
}
