package plan

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

func clusterSet(name string, second int64, joined ...string) *setv1.ClusterSet {
	return &setv1.ClusterSet{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: metav1.NewTime(time.Unix(second, 0)),
			Annotations: map[string]string{setv1.JoinedAnnotation: strings.Join(joined, ",")},
		},
		Spec: setv1.ClusterSetSpec{ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"set": "yes"}}},
	}
}

// candidate returns a selected cluster with a network of its own.
func candidate(name, cidr string) Candidate {
	c := Candidate{Cluster: &clusterv1.Cluster{}, ControlPlane: &infrav1.AzureManagedControlPlane{}, Kubeconfig: []byte("x")}
	c.Cluster.Name, c.Cluster.Labels, c.Cluster.Annotations = name, map[string]string{"set": "yes"}, map[string]string{}
	c.Cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: infrav1.AzureManagedControlPlaneKind, Name: name}
	c.Cluster.Spec.ClusterNetwork.Services.CIDRBlocks = []string{"192.168.0.0/16"}
	c.ControlPlane.Spec.ResourceGroupName = "group"
	c.ControlPlane.Spec.VirtualNetwork = infrav1.VirtualNetwork{Name: name, CIDRBlock: cidr}
	return c
}

func membership(name string, role Role, reason string) OmegaMatcher {
	return And(HaveField("Name", name), HaveField("Role", role), HaveField("Reason", reason))
}

func TestEligibility(t *testing.T) {
	managed := func(candidates ...*Candidate) {
		for _, c := range candidates {
			c.ControlPlane.Spec.AKSManagedNetwork, c.ControlPlane.Spec.VirtualNetwork = new(true), infrav1.VirtualNetwork{}
		}
	}
	overlay := func(candidates ...*Candidate) {
		for _, c := range candidates {
			c.ControlPlane.Spec.NetworkPluginMode = "overlay"
		}
	}
	sameNames := func(a, b *Candidate, inSpec, inStatus string) {
		a.ControlPlane.Spec.SubscriptionID, b.ControlPlane.Spec.VirtualNetwork = "named", a.ControlPlane.Spec.VirtualNetwork
		b.ControlPlane.Spec.SubscriptionID, b.ControlPlane.Status.SubscriptionID = inSpec, inStatus
	}
	for name, c := range map[string]struct {
		change func(a, b *Candidate)
		reason string
	}{
		"peered networks with one Service range": {func(_, _ *Candidate) {}, ""},
		"one network, in any case": {func(_, b *Candidate) {
			b.ControlPlane.Spec.VirtualNetwork = infrav1.VirtualNetwork{Name: "A", ResourceGroup: "Group", CIDRBlock: "10.1.0.0/16"}
		}, ""},
		"a network of the same name in another group": {func(_, b *Candidate) {
			b.ControlPlane.Spec.VirtualNetwork = infrav1.VirtualNetwork{Name: "a", ResourceGroup: "other", CIDRBlock: "10.1.0.0/16"}
		}, "OverlappingRanges"},
		"a network inside another":        {func(a, _ *Candidate) { a.ControlPlane.Spec.VirtualNetwork.CIDRBlock = "10.0.0.0/8" }, "OverlappingRanges"},
		"a Service range that hides pods": {func(_, b *Candidate) { b.Cluster.Spec.ClusterNetwork.Services.CIDRBlocks[0] = "10.1.2.0/24" }, "OverlappingRanges"},
		"pods that a Service range hides": {func(a, _ *Candidate) { a.Cluster.Spec.ClusterNetwork.Services.CIDRBlocks[0] = "10.2.2.0/24" }, "OverlappingRanges"},
		"one network that AKS made":       {func(_, b *Candidate) { managed(b) }, ""},
		"two networks that AKS made":      {func(a, b *Candidate) { managed(a, b) }, "OverlappingRanges"},
		"pods that the default Service range hides": {func(a, b *Candidate) {
			a.Cluster.Spec.ClusterNetwork.Services.CIDRBlocks, b.ControlPlane.Spec.VirtualNetwork.CIDRBlock = nil, "10.0.0.0/16"
		}, "OverlappingRanges"},
		"a Service range in armProperties": {func(_, b *Candidate) {
			b.ControlPlane.Spec.ARMProperties = &runtime.RawExtension{Raw: []byte(`{"properties": {"networkProfile": {"serviceCidr": "10.1.2.0/24"}}}`)}
		}, "OverlappingRanges"},
		"an address space that is declared": {func(a, b *Candidate) {
			managed(a, b)
			b.Cluster.Annotations[setv1.AddressSpaceAnnotation] = "10.7.0.0/16, 10.8.0.0/16"
		}, ""},
		"an address space that is no CIDR": {func(_, b *Candidate) { b.Cluster.Annotations[setv1.AddressSpaceAnnotation] = "10.7" }, "InvalidRange"},
		"two overlays with one pod range":  {func(a, b *Candidate) { overlay(a, b) }, ""},
		"a network that an overlay's pods hide": {func(a, b *Candidate) {
			overlay(a)
			b.ControlPlane.Spec.VirtualNetwork.CIDRBlock = "10.244.0.0/20"
		}, "OverlappingRanges"},
		"an overlay whose pods hide a network": {func(_, b *Candidate) {
			overlay(b)
			b.Cluster.Spec.ClusterNetwork.Pods.CIDRBlocks = []string{"10.1.0.0/20"}
		}, "OverlappingRanges"},
		"one network, in a subscription that only one names": {func(a, b *Candidate) { sameNames(a, b, "", "") }, ""},
		"one network, in the default subscription":           {func(a, b *Candidate) { sameNames(a, b, "", "NAMED") }, ""},
		"namesakes in the default subscription and another":  {func(a, b *Candidate) { sameNames(a, b, "", "default") }, "OverlappingRanges"},
		"namesakes in two subscriptions":                     {func(a, b *Candidate) { sameNames(a, b, "other", "") }, "OverlappingRanges"},
		"another provider":                                   {func(_, b *Candidate) { b.Cluster.Spec.ControlPlaneRef.Kind = "KubeadmControlPlane" }, "NotAKS"},
		"a name with a dot":                                  {func(_, b *Candidate) { b.Cluster.Name = "b.prod" }, "InvalidName"},
		"a cluster that is going":                            {func(_, b *Candidate) { b.Cluster.DeletionTimestamp = new(metav1.Now()) }, "ClusterDeleted"},
	} {
		t.Run(name, func(t *testing.T) {
			g, a, b := NewWithT(t), candidate("a", "10.1.0.0/16"), candidate("b", "10.2.0.0/16")
			c.change(&a, &b)
			asNewcomer, asMember, second := Refused, Leaving, b.Cluster.Name
			switch c.reason {
			case "":
				asNewcomer, asMember = Member, Member
			case "InvalidRange":
				asMember = Member
			}
			g.Expect(Admit(clusterSet("set", 1), nil, []Candidate{b, a}).Memberships).To(ConsistOf(membership("a", Member, ""), membership(second, asNewcomer, c.reason)))
			admission := Admit(clusterSet("set", 1, "a", second), nil, []Candidate{b, a})
			g.Expect(admission.Memberships).To(ContainElement(membership(second, asMember, c.reason)))
			g.Expect(admission.Joined).To(Equal([]string{"a", second}))
		})
	}
}

func TestWhosePodsOthersCannotReach(t *testing.T) {
	type controlPlane = infrav1.AzureManagedControlPlane
	for name, c := range map[string]struct {
		change  func(*controlPlane)
		overlay bool
	}{
		"Azure CNI":                {func(*controlPlane) {}, false},
		"Cilium on a flat network": {func(cp *controlPlane) { cp.Spec.NetworkDataplane = "cilium" }, false},
		"Cilium on an overlay":     {func(cp *controlPlane) { cp.Spec.NetworkDataplane, cp.Spec.NetworkPluginMode = "cilium", "overlay" }, true},
		"kubenet":                  {func(cp *controlPlane) { cp.Spec.NetworkPlugin = "kubenet" }, true},
		"the user's own plugin":    {func(cp *controlPlane) { cp.Spec.NetworkPlugin = "none" }, true},
		"an overlay in armProperties": {func(cp *controlPlane) {
			cp.Spec.ARMProperties = &runtime.RawExtension{Raw: []byte(`{"properties": {"networkProfile": {"networkPluginMode": "Overlay"}}}`)}
		}, true},
		"an overlay that only Azure shows": {func(cp *controlPlane) {
			cp.Status.Settings = &infrav1.SettingsStatus{NetworkPlugin: "azure", NetworkPluginMode: "overlay"}
		}, true},
		"a migration that has not begun": {func(cp *controlPlane) {
			cp.Spec.NetworkPluginMode, cp.Status.Settings = "overlay", &infrav1.SettingsStatus{NetworkPlugin: "azure"}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, a := NewWithT(t), candidate("a", "10.1.0.0/16")
			c.change(a.ControlPlane)
			want := ConsistOf(And(HaveField("Role", Member), HaveField("Overlay", c.overlay)))
			g.Expect(Admit(clusterSet("set", 1), nil, []Candidate{a}).Memberships).To(want)
			a.Cluster.Annotations[setv1.AddressSpaceAnnotation] = "a typing mistake"
			g.Expect(Admit(clusterSet("set", 1, "a"), nil, []Candidate{a}).Memberships).To(want)
		})
	}
}

func TestANewcomerNeverDisplacesAMember(t *testing.T) {
	admission := Admit(clusterSet("set", 1, "b"), nil, []Candidate{candidate("a", "10.0.0.0/8"), candidate("b", "10.0.0.0/8")})
	NewWithT(t).Expect(admission.Memberships).To(ConsistOf(membership("a", Refused, "OverlappingRanges"), membership("b", Member, "")))
}

func TestAClusterIsInOneSet(t *testing.T) {
	for name, c := range map[string]struct {
		older, younger     *setv1.ClusterSet
		inOlder, inYounger Role
	}{
		"the older set gets it":          {clusterSet("z", 1), clusterSet("y", 2), Member, Refused},
		"the set that has it keeps it":   {clusterSet("z", 1), clusterSet("y", 2, "a"), Refused, Member},
		"if both have it, one gives way": {clusterSet("z", 1, "a"), clusterSet("y", 2, "a"), Member, Leaving},
	} {
		t.Run(name, func(t *testing.T) {
			g, sets, clusters := NewWithT(t), []setv1.ClusterSet{*c.older, *c.younger}, []Candidate{candidate("a", "10.0.0.0/8")}
			g.Expect(Admit(c.older, sets, clusters).Memberships).To(ConsistOf(HaveField("Role", c.inOlder)))
			g.Expect(Admit(c.younger, sets, clusters).Memberships).To(ConsistOf(HaveField("Role", c.inYounger)))
		})
	}
}

func TestMissingObjectsMakeNobodyLeave(t *testing.T) {
	g, a, b := NewWithT(t), candidate("a", "10.1.0.0/16"), candidate("b", "10.2.0.0/16")
	a.ControlPlane, a.Kubeconfig, b.Kubeconfig = nil, nil, nil
	admission := Admit(clusterSet("set", 1, "a"), nil, []Candidate{a, b})
	g.Expect(admission.Memberships).To(ConsistOf(membership("a", Member, ""), membership("b", Pending, "Provisioning")))
	g.Expect(admission.Memberships).To(ContainElement(And(HaveField("Name", "a"), HaveField("NetworkUnknown", true))))
	g.Expect(admission.Joined).To(ConsistOf("a"))
}

func TestAClusterThatIsGoneIsForgottenUnlessAMoveMayBringIt(t *testing.T) {
	g, set, a := NewWithT(t), clusterSet("set", 1, "gone", "a"), candidate("a", "10.1.0.0/16")
	g.Expect(Admit(set, nil, []Candidate{a}).Joined).To(ConsistOf("a"))
	a.Cluster.Spec.Paused = new(true)
	g.Expect(Admit(set, nil, []Candidate{a})).To(And(HaveField("Joined", ConsistOf("gone", "a")), HaveField("Awaited", ConsistOf("gone")), HaveField("Memberships", ConsistOf(HaveField("Paused", true)))))
	set.DeletionTimestamp = new(metav1.Now())
	g.Expect(Admit(set, nil, nil).Joined).To(BeEmpty())
}
