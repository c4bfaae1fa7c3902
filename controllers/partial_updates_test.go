package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// These tests are about an edit that goes to Azure in several parts, one of which is refused or fails.

// failNextClusterPut makes the operation of the next PUT whose body matches fail.
func (w *world) failNextClusterPut(bodyRegexp string) {
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/managedClusters/demo?", BodyRegexp: bodyRegexp, FailOperation: true, Times: 1})
}

func TestATagDoesNotHideAFailedUpgrade(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.failNextClusterPut("")
	w.bumpControlPlane("v1.34.1")
	w.until(resync, func() bool { return w.stateInAzure(w.clusterID()) == "Failed" })

	w.changeSpec(`armProperties: {tags: {team: blue}}`, putDemoCluster)

	w.Expect(drift.Text(w.lastBodySent(), "properties", "kubernetesVersion")).To(Equal("1.34.1"))
}

func TestTakingAFailedUpgradeBackIsSaidToHaveNoEffect(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, FailOperation: true})
	w.bumpControlPlane("v1.34.1")
	w.awaitSynced(infrav1.FailedReason)

	w.bumpControlPlane(startVersion)

	w.awaitSynced(infrav1.FailedReason, "cannot go back", "Set spec.version to v1.34.1")
}

func TestANewSecretOfTheServicePrincipalDoesNotHideAFailedUpdate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addDemoWithServicePrincipal()
	w.failNextClusterPut("")
	writes := w.writes()

	edit(w, "principal", func(secret *corev1.Secret) { secret.Data["s"] = []byte("second") })
	edit(w, name, withSpec(w, `sku: {tier: Standard}`))
	w.settle()

	w.Expect(writes()).To(Equal([]string{putDemoCluster, putDemoCluster, "POST demo/resetServicePrincipalProfile"}))
}

func TestAFailedUpgradeIsRepeatedWhileASettingIsRefused(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{BodyRegexp: `"azurepolicy"`, Status: http.StatusBadRequest, Code: "NotToday"})
	w.failNextClusterPut(`"kubernetesVersion":"1.34`)

	edit(w, name, withSpec(w, `version: v1.34.1, addonProfiles: [{name: azurepolicy, enabled: true}]`))

	w.awaitSynced(infrav1.FailedReason, "NotToday", "The last operation on managedClusters/demo failed")
	w.until(resync, func() bool { return w.controlPlane().Status.Version == "v1.34.1" })
}

func TestFailedSettingsAreRepeatedOnceBeforeTheUpgrade(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/managedClusters/demo?", BodyRegexp: `"kubernetesVersion":"1.33`, FailOperation: true})
	bodies := w.bodiesPut(w.clusterID())

	edit(w, name, withSpec(w, `version: v1.34.1, sku: {tier: Standard}`))
	w.until(resync, w.settled)

	var asked []string
	for _, body := range bodies() {
		asked = append(asked, drift.Text(body, "properties", "kubernetesVersion"))
	}
	w.Expect(asked).To(Equal([]string{"1.33.2", "1.33.2", "1.34.1"}))
}

func TestARefusedChangeHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	const ranges = `apiServerAccessProfile: {authorizedIPRanges: [198.51.100.0/24]}`
	for what, c := range map[string]struct{ refusedBody, change, others, othersInAzure string }{
		"an upgrade": {`"kubernetesVersion":"1.34`, `version: v1.34.1`, ranges, `properties: {` + ranges + `}`},
		"a setting before it": {
			`"azurepolicy"`, `addonProfiles: [{name: azurepolicy, enabled: true}]`,
			`version: v1.34.1, sku: {tier: Standard}, ` + ranges, `sku: {tier: Standard}, properties: {kubernetesVersion: 1.34.1, ` + ranges + `}`,
		},
		"a setting after it": {`"tier":"Standard"`, `sku: {tier: Standard}`, ranges, `properties: {` + ranges + `}`},
		"a tag":              {`"forbidden"`, `armProperties: {tags: {forbidden: "yes"}}`, ranges, `properties: {` + ranges + `}`},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := settledDemo(t)
			w.azure.AddFault(azuresim.Fault{URL: "/managedClusters/demo?", BodyRegexp: c.refusedBody, Status: http.StatusBadRequest, Code: "NotToday"})
			edit(w, name, withSpec(w, c.change+", "+c.others))
			w.scaleTo("user", 3)

			w.runFor(8 * operationTime)

			w.expectInAzure(w.clusterID(), c.othersInAzure)
			w.expectSize("user", 3)
			w.awaitSynced(infrav1.RejectedByAzureReason, "NotToday")
			w.runFor(resync)
			writes := w.writes()
			w.runFor(40 * poll)
			w.Expect(writes()).To(HaveLen(1), "only the refused part is repeated, and rarely")

			w.azure.ClearFaults()
			w.settle()
		})
	}
}

func TestHalfOfAChangeToSignInIsNeverSent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, `aadProfile: {managed: true, adminGroupObjectIDs: [old]}`))
	w.settle()
	w.azure.AddFault(azuresim.Fault{BodyRegexp: `"mistyped"`, Status: http.StatusBadRequest, Code: "NoSuchGroup"})

	edit(w, name, withSpec(w, `aadProfile: {managed: true, adminGroupObjectIDs: [mistyped]}, disableLocalAccounts: true, sku: {tier: Standard}`))
	w.runFor(resync / 2)

	w.expectInAzure(w.clusterID(), `sku: {tier: Standard}`)
	w.Expect(w.inAzure(w.clusterID(), "properties.disableLocalAccounts")).To(Or(BeNil(), BeFalse()))
}

func TestACallerWithoutTheRightToWriteDoesNotTryEachPart(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, Status: http.StatusForbidden, Code: "AuthorizationFailed"})
	writes := w.writes()

	edit(w, name, withSpec(w, `version: v1.34.1, sku: {tier: Standard}, addonProfiles: [{name: azurepolicy, enabled: true}]`))
	w.runFor(poll)

	w.Expect(writes()).To(Equal([]string{putDemoCluster}))
}

func TestPoolsScaleWhileAzureRefusesTheirClustersClaim(t *testing.T) {
	t.Parallel()
	w := settledDemo(t)
	w.azure.AddFault(azuresim.Fault{URL: "/managedClusters/demo?", BodyRegexp: `_claim`, Status: http.StatusForbidden, Code: "RequestDisallowedByPolicy"})
	w.setInAzure(w.clusterID(), "tags", drift.Document{})
	w.awaitDrift()
	w.awaitSynced(infrav1.RejectedByAzureReason, "RequestDisallowedByPolicy")

	w.scaleTo("user", 3)
	w.runFor(4 * operationTime)

	w.expectSize("user", 3)
}
