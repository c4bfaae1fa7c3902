package credentials_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestAllowedNamespaces(t *testing.T) {
	for allowed, want := range map[string]bool{
		`null`:                                   false,
		`{}`:                                     true,
		`{list: null}`:                           true,
		`{list: []}`:                             false,
		`{selector: {}}`:                         false,
		`{list: [], selector: {}}`:               false,
		`{list: [other]}`:                        false,
		`{list: [other, team]}`:                  true,
		`{list: [team], selector: {}}`:           true,
		`{selector: {matchLabels: {}}}`:          false,
		`{selector: {matchLabels: {tier: no1}}}`: false,
		`{list: [other], selector: {matchLabels: {tier: gold}}}`:                true,
		`{selector: {matchExpressions: [{key: tier, operator: Exists}]}}`:       true,
		`{selector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}}`: false,
	} {
		t.Run(allowed, func(t *testing.T) {
			f := newFixture(t)
			f.credential() // What is cached must not outlive the permission.
			f.Expect(yaml.UnmarshalStrict([]byte(allowed), &f.identity.Spec.AllowedNamespaces)).To(Succeed())
			_, err := f.get()
			if want {
				f.Expect(err).NotTo(HaveOccurred())
			} else {
				f.Expect(err).To(stall(infrav1.NamespaceNotAllowedByIdentityReason, "spec.allowedNamespaces"))
			}
		})
	}
}

func TestTheClustersNamespaceCountsAndTheSecretIsInTheIdentitys(t *testing.T) {
	f := newFixture(t)
	f.cp.Namespace, f.cp.Spec.IdentityRef.Namespace = "guest", "team"
	f.identity.Spec.AllowedNamespaces.List = []string{"guest"}
	f.Expect(f.credential().Name).To(Equal("team/id"))

	f.identity.Spec.AllowedNamespaces.List = []string{"team"}
	f.identity.Spec.ClientSecret.Name = "absent"
	_, err := f.get()
	f.Expect(err).To(stall(infrav1.NamespaceNotAllowedByIdentityReason, "does not allow namespace guest"), "a namespace kept out learns nothing of the Secret")
}

func TestAllowedScopes(t *testing.T) {
	const ownGroup = `[{subscriptionID: $SUB, resourceGroups: [OWN]}]`
	for _, tc := range []struct{ name, scopes, spec, refused string }{
		{name: "a whole subscription", scopes: `[{subscriptionID: $SUB}]`, spec: `{nodeResourceGroupName: any}`},
		{name: "another subscription", scopes: `[{subscriptionID: other}]`, refused: `subscription "` + subscription},
		{name: "an empty list", scopes: `[]`, refused: "subscription"},
		{name: "the group in any case", scopes: ownGroup},
		{name: "that group in another subscription", scopes: `[{subscriptionID: other, resourceGroups: [own]}, {subscriptionID: $SUB, resourceGroups: [x]}]`, refused: `"own" (from spec.resourceGroupName)`},
		{name: "the network's group", scopes: ownGroup, spec: `{virtualNetwork: {resourceGroup: net}}`, refused: `"net" (from spec.virtualNetwork.resourceGroup)`},
		{name: "groups from two entries", scopes: `[{subscriptionID: $SUB, resourceGroups: [own]}, {subscriptionID: $SUB, resourceGroups: [net]}]`, spec: `{virtualNetwork: {resourceGroup: net}}`},
		{name: "the fleet's group", scopes: ownGroup, spec: `{fleetsMember: {managerResourceGroup: fleet}}`, refused: `"fleet" (from spec.fleetsMember.managerResourceGroup)`},
		{name: "the default node group", scopes: ownGroup, spec: `{location: West Europe, nodeResourceGroupName: MC_own_aks_westeurope}`},
		{name: "another node group", scopes: ownGroup, spec: `{nodeResourceGroupName: MC_own_other_westeurope}`, refused: "(from spec.nodeResourceGroupName)"},
		{name: "a node group from a patch", scopes: ownGroup, spec: `{asoManagedClusterPatches: ["spec: {nodeResourceGroup: nodes}"]}`, refused: `"nodes" (from spec.asoManagedClusterPatches)`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			scopes := strings.ReplaceAll(tc.scopes, "$SUB", strings.ToUpper(subscription))
			f.Expect(yaml.UnmarshalStrict([]byte(scopes), &f.identity.Spec.AllowedScopes)).To(Succeed())
			f.Expect(yaml.UnmarshalStrict([]byte(tc.spec), &f.cp.Spec)).To(Succeed())
			_, err := f.get()
			if tc.refused == "" {
				f.Expect(err).NotTo(HaveOccurred())
			} else {
				f.Expect(err).To(stall(infrav1.ScopeNotAllowedByIdentityReason, tc.refused))
			}
		})
	}
}
