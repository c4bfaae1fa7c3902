package migrations

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAPlanListsTheStepsInOrderOrSaysWhyAKSWouldRefuse(t *testing.T) {
	for _, c := range []struct {
		name           string
		have, declared State
		// steps are written as field=value.
		steps    []string
		refusals map[Field]Kind
	}{
		{name: "a field that is not declared stays", have: State{Policy: "calico"}},
		{name: "letter case is no change", have: State{OutboundType: "loadBalancer"}, declared: State{OutboundType: "LoadBalancer"}},
		{name: "a value newer than the table is left to Azure", declared: State{OutboundType: "novel"}},
		{
			name: "the policy engine is removed before the move to overlay",
			have: State{Policy: "calico"}, declared: State{Policy: None, PluginMode: "overlay"},
			steps: []string{"networkPolicy=none", "networkPluginMode=overlay"},
		},
		{
			name: "one engine replaces another by way of none",
			have: State{Policy: "azure"}, declared: State{Policy: "calico"},
			refusals: map[Field]Kind{Policy: unsupported},
		},
		{
			name: "kubenet reaches Cilium by way of overlay",
			have: State{plugin: "kubenet"}, declared: State{plugin: "azure", PluginMode: "overlay", Dataplane: "cilium"},
			steps: []string{"networkPlugin=azure", "networkDataplane=cilium"},
		},
		{
			name: "leaving kubenet is incomplete without overlay",
			have: State{plugin: "kubenet"}, declared: State{plugin: "azure"},
			refusals: map[Field]Kind{plugin: Incomplete},
		},
		{
			name: "Cilium cannot be undone",
			have: State{Dataplane: "cilium"}, declared: State{Dataplane: "azure"},
			refusals: map[Field]Kind{Dataplane: WayBack},
		},
		{
			name: "a refusal does not hold back an unrelated migration",
			have: State{windowsPools: On}, declared: State{Dataplane: "cilium", SSHKey: "new"},
			steps: []string{"sshPublicKey=new"}, refusals: map[Field]Kind{Dataplane: Unmet},
		},
		{
			name: "the load balancer becomes Standard before the outbound type changes",
			have: State{balancerSKU: "Basic", AKSManagedNetwork: On}, declared: State{balancerSKU: "Standard", OutboundType: "managedNATGateway"},
			steps: []string{"loadBalancerSKU=Standard", "outboundType=managedNATGateway"},
		},
		{
			name: "a managed NAT gateway needs AKS's own network",
			have: State{AKSManagedNetwork: Off}, declared: State{OutboundType: "managedNATGateway"},
			refusals: map[Field]Kind{OutboundType: unsupported},
		},
		{
			name: "a cluster without a private zone keeps its public name",
			have: State{privateCluster: On, PrivateDNSZone: "None"}, declared: State{PublicFQDN: Off},
			refusals: map[Field]Kind{PublicFQDN: Unmet},
		},
		{name: "the DNS settings of a cluster that turns private are new", declared: State{privateCluster: On, PrivateDNSZone: "System"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan := Between(c.have.Completed(), c.declared)
			var steps []string
			for _, step := range plan.Steps {
				steps = append(steps, string(step.Field)+"="+step.To)
			}
			g := NewWithT(t)
			g.Expect(steps).To(Equal(c.steps))
			g.Expect(plan.Refusals).To(HaveLen(len(c.refusals)))
			for _, refusal := range plan.Refusals {
				g.Expect(c.refusals).To(HaveKeyWithValue(refusal.Field, refusal.Kind))
			}
		})
	}
}

func TestAFieldWaitsOnlyForEarlierStepsOfItsOwnGroup(t *testing.T) {
	plan := Between(State{Policy: "calico"}.Completed(), State{Policy: None, PluginMode: "overlay", SSHKey: "new"})
	for _, c := range []struct {
		field, next Field
		waits       bool
	}{
		{field: Policy, next: Policy},
		{field: PluginMode, next: Policy, waits: true},
		{field: SSHKey, next: SSHKey},
	} {
		next, waits := plan.Next(c.field)
		g := NewWithT(t)
		g.Expect(next).To(HaveField("Field", c.next), string(c.field))
		g.Expect(waits).To(Equal(c.waits), string(c.field))
	}
}

func TestARefusalHoldsBackItsWholeGroup(t *testing.T) {
	g := NewWithT(t)
	plan := Between(State{windowsPools: On}.Completed(), State{Dataplane: "cilium"})
	g.Expect(plan.RefusalsOf(PluginMode)).To(ConsistOf(HaveField("Why", ContainSubstring("Delete the Windows pools first"))))
	g.Expect(plan.RefusalsOf(OutboundType)).To(BeEmpty())
}

func TestAWarningNamesEachEffect(t *testing.T) {
	for want, migration := range map[string]Migration{
		"AKS will act": {Name: "act"},
		"AKS will act, which drops connections. Take care":             {Name: "act", DropsConnections: true, note: "Take care"},
		"AKS will act, which reimages every node and cannot be undone": {Name: "act", Reimages: true, OneWay: true},
	} {
		NewWithT(t).Expect(migration.Warning()).To(Equal(want))
	}
}
