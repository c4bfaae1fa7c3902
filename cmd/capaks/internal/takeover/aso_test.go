package takeover

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/capzsim"
)

func TestATakeoverGetsPastClustersThatCAPZCannotPause(t *testing.T) {
	r := newRig(t)
	t.Log("CAPZ has got as far as the subnet of one cluster, and Azure has yet to report on that")
	r.addCluster("young")
	r.destroy(get(r, capzsim.Object("ManagedCluster", "young", "young")))
	r.destroy(get(r, capzsim.Object("ManagedClustersAgentPool", "young", "young-pool0")))
	r.destroy(get(r, capzsim.Object("ManagedClustersAgentPool", "young", "young-pool1")))
	subnet := "/subscriptions/" + subscription + "/resourcegroups/young/providers/microsoft.network/virtualnetworks/young/subnets/young"
	r.patch(capzsim.Object("VirtualNetworksSubnet", "young", "young-young"), `{metadata: {annotations: {serviceoperator.azure.com/resource-id: `+subnet+`}}, status: null}`)

	t.Log("The other has a new endpoint, at which the pause ends before it reaches an older extension")
	r.patch(controlPlane("shop"), `spec: {extensions: [{name: flux, extensionType: microsoft.flux}], virtualNetwork: {subnet: {privateEndpoints: [{name: new}]}}}`)
	r.addPart("Extension", "flux", shopID+"/providers/Microsoft.KubernetesConfiguration/extensions/flux")
	r.sync()

	takeover := r.takeover()
	takeover.Timeout = 20 * time.Second
	report, err := takeover.Apply(r.ctx, r.folder)

	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(report.Next).To(ContainElement(ContainSubstring("clusterctl init")))
	r.Expect(r.Objects(r.ctx)).To(BeEmpty())
	r.expectAzureWhole()
	r.Expect(get(r, controlPlane("young")).Spec.ManagementPolicy).To(Equal(infrav1.ManagementPolicyObserve))
	r.Expect(get(r, controlPlane("young")).Annotations[infrav1.LastAppliedAnnotation]).To(ContainSubstring(subnet + `":{"created":true}`))
}

func TestWhatHasLeftTheSpecIsKeptAndAnEndpointStaysOnRecord(t *testing.T) {
	r := newRig(t)
	r.addPart("PrivateEndpoint", "dropped", droppedEndpointID)
	r.addPart("Extension", "flux", shopID+"/providers/Microsoft.KubernetesConfiguration/extensions/flux")

	r.Expect(r.apply().Next).To(ContainElement(ContainSubstring("clusterctl init")))

	r.expectAzureWhole()
	// An endpoint on record goes with its cluster. An extension on record would be uninstalled at the release.
	r.Expect(get(r, controlPlane("shop")).Annotations[infrav1.LastAppliedAnnotation]).To(And(ContainSubstring("/privateendpoints/dropped"), Not(ContainSubstring("flux"))))
}
