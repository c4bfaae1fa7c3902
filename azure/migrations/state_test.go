package migrations

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
)

func body(t *testing.T, properties string) drift.Document {
	t.Helper()
	var document drift.Document
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{properties: {"+properties+"}}"), &document)).To(Succeed())
	return document
}

func TestTheSettingsAreTheFieldsThatAreMarkedAsMigrated(t *testing.T) {
	var marked, covered []string
	for _, row := range fields.ControlPlane {
		if row.Mutability == fields.Migrated {
			marked = append(marked, row.Spec)
		}
	}
	for _, s := range settings {
		covered = append(covered, string(s.field))
	}
	NewWithT(t).Expect(covered).To(ConsistOf(marked))
}

func TestAClustersBodyIsReadInTheSpecsWords(t *testing.T) {
	for _, c := range []struct {
		properties string
		want       State
	}{
		{``, State{plugin: "azure", Policy: None, OutboundType: "loadBalancer", Proxy: Off, AKSManagedNetwork: On}},
		{`networkProfile: {loadBalancerSku: basic}`, State{balancerSKU: "Basic"}},
		{`networkProfile: {networkDataplane: cilium}`, State{Policy: "cilium"}},
		{`apiServerAccessProfile: {enablePrivateCluster: true}`, State{PrivateDNSZone: "System", PublicFQDN: On}},
		{`httpProxyConfig: {httpProxy: a}`, State{Proxy: On}},
		{`httpProxyConfig: {httpProxy: a, enabled: false}`, State{Proxy: Off}},
		{`agentPoolProfiles: [{vnetSubnetID: a}, {osType: windows}]`, State{AKSManagedNetwork: Off, windowsPools: On, podSubnets: Off}},
		{`agentPoolProfiles: [{podSubnetID: a}]`, State{podSubnets: On, windowsPools: Off}},
	} {
		g := NewWithT(t)
		observed := Observed(body(t, c.properties))
		restored := FromStatus(observed.Status())
		for field, value := range c.want {
			g.Expect(observed).To(HaveKeyWithValue(field, value), c.properties)
			g.Expect(restored).To(HaveKeyWithValue(field, value), "by way of the status: "+c.properties)
		}
	}
}

func TestADeclaredStateHasNoDefaultsAndTellsProxiesApart(t *testing.T) {
	g := NewWithT(t)
	declared := Declared(body(t, `httpProxyConfig: {httpProxy: a}`))
	g.Expect(declared).NotTo(HaveKey(plugin))
	g.Expect(declared[Proxy]).NotTo(Equal(Declared(body(t, `httpProxyConfig: {httpProxy: b}`))[Proxy]))
}

func TestADifferenceBelongsToTheMigrationOfItsField(t *testing.T) {
	for properties, want := range map[string]Field{
		`networkProfile: {networkPluginMode: overlay}`:                      PluginMode,
		`networkProfile: {podCidr: 10.1.0.0/16}`:                            PluginMode,
		`networkProfile: {loadBalancerProfile: {idleTimeoutInMinutes: 10}}`: OutboundType,
		`httpProxyConfig: {httpProxy: a}`:                                   Proxy,
		`supportPlan: AKSLongTermSupport`:                                   "",
	} {
		field, _ := FieldOf(drift.Compare(nil, body(t, properties), nil, nil).Differences[0])
		NewWithT(t).Expect(field).To(Equal(want), properties)
	}
}

func TestAKeysFingerprintIgnoresItsComment(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	g := NewWithT(t)
	g.Expect(Fingerprint(key + " laptop")).To(And(HavePrefix("SHA256:"), Equal(Fingerprint(key))))
	g.Expect(Fingerprint("not parsable one")).To(Equal(Fingerprint("not parsable two")))
	g.Expect(Fingerprint(" ")).To(BeEmpty())
}
