package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

func TestTheNameOfARunningClusterCannotBeDroppedSoItGoesWithItsCluster(t *testing.T) {
	t.Parallel()
	w := settledDemo(t, func(cp *controlPlane) { cp.Annotations = map[string]string{infrav1.AzureNameAnnotation: "Shop"} })
	cp := w.controlPlane()
	before := client.MergeFrom(cp.DeepCopy())
	delete(cp.Annotations, infrav1.AzureNameAnnotation)

	w.Expect(w.client.Patch(w.ctx, cp, before)).To(MatchError(ContainSubstring("must stay Shop")))

	w.deleteDemo()
	w.Expect(w.azure.ResourceIDs()).To(BeEmpty())
}

func TestAnIssuerThatWasAskedForDuringAHoldCanBeTakenBack(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	writes := w.writes()
	mark[controlPlane](w, name, infrav1.HoldUntilAnnotation, "2999-01-01T00:00:00Z")
	edit(w, name, withSpec(w, `oidcIssuerProfile: {enabled: true}, securityProfile: {workloadIdentity: {enabled: true}}`))
	w.reconcileAll()

	edit(w, name, func(cp *controlPlane) { cp.Spec.OIDCIssuerProfile, cp.Spec.SecurityProfile = nil, nil })
	mark[controlPlane](w, name, infrav1.HoldUntilAnnotation, "")
	w.settle()

	w.Expect(writes()).To(BeEmpty())
}

func TestAdmissionsAdviceTakesSettingsBackInAzure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `aadProfile: {managed: true, adminGroupObjectIDs: [a]}, disableLocalAccounts: true,
		addonProfiles: [{name: azurepolicy, enabled: true}], securityProfile: {imageCleaner: {enabled: true}}, autoUpgradeProfile: {upgradeChannel: patch}`))
	w.settle()

	w.changeSpec(`aadProfile: {adminGroupObjectIDs: []}, armProperties: {properties: {aadProfile: {adminGroupObjectIDs: []}}}, disableLocalAccounts: false,
		addonProfiles: [{name: azurepolicy, enabled: false}], securityProfile: {imageCleaner: {enabled: false}}, autoUpgradeProfile: {upgradeChannel: none}`, putDemoCluster)
	w.changeSpec(`armProperties: null, disableLocalAccounts: null, addonProfiles: null, securityProfile: null, autoUpgradeProfile: null`)

	w.Expect(w.inAzure(w.clusterID(), "properties.aadProfile.adminGroupObjectIDs")).To(Or(BeNil(), BeEmpty()))
	w.expectInAzure(w.clusterID(), `properties: {disableLocalAccounts: false, addonProfiles: {azurepolicy: {enabled: false}},
		securityProfile: {imageCleaner: {enabled: false}}, autoUpgradeProfile: {upgradeChannel: none}}`)
}

func TestEntraIDCanBeTakenBackOnlyUntilAzureHasIt(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	add := withSpec(w, `aadProfile: {managed: true, adminGroupObjectIDs: [a]}`)
	takeBack := func() error {
		cp := w.controlPlane()
		return kube.PatchIfChanged(w.ctx, w.client, cp, func() { cp.Spec.AADProfile = nil })
	}
	edit(w, name, add)
	w.Expect(takeBack()).To(Succeed())

	edit(w, name, add)
	w.settle()
	w.Expect(takeBack()).To(MatchError(ContainSubstring("AKS cannot turn Entra ID integration off")))
}
