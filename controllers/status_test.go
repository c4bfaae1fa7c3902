package controllers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestStatusDetailsHealAndCostACallOnlyWhenTheyCanHaveChanged(t *testing.T) {
	t.Parallel()
	const versionsCall = "GET westeurope/kubernetesVersions"
	w := newWorld(t, func(simulator *azuresim.Options, manager *Options) {
		simulator.Versions, manager.Watch.Period = []string{"1.33.3", "1.34.1", "1.35.0"}, time.Hour
	})
	w.avoidFullChecks(time.Hour, name, "second")
	calls := w.callCounts()
	w.addSmallDemo()
	w.addCluster("second")
	w.addPool("second", "other", infrav1.NodePoolModeSystem)
	w.settle()
	status := w.controlPlane().Status
	w.Expect(status.Identity.PrincipalID).To(Equal(w.inAzure(w.clusterID(), "identity.principalId")))
	w.Expect(status.KubeletIdentity.PrincipalID).To(Equal(w.inAzure(w.clusterID(), "properties.identityProfile.kubeletidentity.objectId")))
	w.Expect(status.KubeletIdentity.ClientID).To(Equal(w.inAzure(w.clusterID(), "properties.identityProfile.kubeletidentity.clientId")))
	w.Expect(status.NodeResourceGroupName).To(Equal("MC_demo_demo_westeurope"))
	w.Expect(w.groupID("demo")).To(HavePrefix("/subscriptions/" + status.SubscriptionID + "/"))
	w.Expect(status.PowerState).To(Equal(infrav1.PowerStateRunning))
	w.Expect(status.OutboundIPs).To(ConsistOf(HavePrefix("198.18.")))
	w.Expect(status.AvailableUpgrades).To(Equal([]string{"v1.33.3", "v1.34.0", "v1.34.1"}))

	edit(w, name, func(cp *controlPlane) {
		cp.Status.Identity, cp.Status.OutboundIPs, cp.Status.AvailableUpgrades = nil, []string{"192.0.2.1"}, nil
	})
	w.runFor(3 * time.Hour)
	w.Expect(w.controlPlane().Status).To(Equal(status))
	w.Expect(calls()).To(HaveKeyWithValue(versionsCall, 1), "one read serves both clusters")
	var addressReads []int
	for call, count := range calls() {
		if strings.HasPrefix(call, "GET publicIPAddresses/") {
			addressReads = append(addressReads, count)
		}
	}
	w.Expect(addressReads).To(Equal([]int{1, 1}), "each cluster's address is read once")

	// Neither a fault nor a missing right makes the cluster unready, and the cluster is asked if the region cannot be.
	w.azure.AddFault(azuresim.Fault{URL: "publicIPAddresses", Times: 2, Status: http.StatusInternalServerError, Code: "InternalServerError"})
	w.azure.AddFault(azuresim.Fault{URL: "kubernetesVersions", Status: http.StatusForbidden, Code: "AuthorizationFailed"})
	w.changeSpec(`version: v1.34.0, loadBalancerProfile: {managedOutboundIPs: 2}`, putDemoCluster, putDemoCluster)
	w.Expect(w.controlPlane().Status.OutboundIPs).To(Equal(status.OutboundIPs))
	w.Expect(w.controlPlane().Status.AvailableUpgrades).To(Equal([]string{"v1.34.1", "v1.35.0"}))
	w.until(5*time.Minute, func() bool { return len(w.controlPlane().Status.OutboundIPs) == 2 })
	w.runFor(2 * time.Hour)
	// The status asks once more. The other two calls of each kind find out, before the upgrade, whether 1.33 has lost support.
	w.Expect(calls()).To(And(HaveKeyWithValue(versionsCall, 4), HaveKeyWithValue("GET upgradeProfiles/default", 3+w.imageLookUps())))
}
