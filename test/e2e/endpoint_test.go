//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// In each of these tests no response to a write brings the FQDN when it is needed, and no second write is allowed.
// A provider that does not take the endpoint from what it reads cannot pass them.

func TestEndpointIsFoundWhenTheCreateResponseIsLost(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "lost")
	c.sandbox.Azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: c.aksID() + "?", LoseResponse: true})
	c.manifests().applyIdentityLast()

	c.expectEndpointAfterOnePut()
	c.Expect(c.azureRequests()).To(ContainElement(unansweredPut(c.aksID())))
}

func TestEndpointIsFoundWhenTheCreateResponseHasNoFQDN(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "nofqdn")
	c.sandbox.Azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: c.aksID() + "?", Omit: []string{"properties.fqdn", "properties.azurePortalFQDN"}})
	c.manifests().applyIdentityLast()

	c.expectEndpointAfterOnePut()
}

func TestEndpointIsFoundWhenTheManagerIsKilledDuringCreation(t *testing.T) {
	c := newCluster(t, "killed")
	c.sandbox.Azure.AddFault(azuresim.Fault{Method: http.MethodPut, URL: c.aksID() + "?", Hang: azuresim.HangAfter, Times: 1})
	c.manifests().applyIdentityLast()

	c.Eventually(c.azureResources).Should(ContainElement(c.aksID()))
	c.sandbox.Provider.Kill()
	c.Expect(c.azureRequests()).To(ContainElement(unansweredPut(c.aksID())))
	c.Expect(get(c, c, c.controlPlane()).Spec.ControlPlaneEndpoint.Host).To(BeEmpty())

	c.expectEndpointAfterOnePut()
	c.deleteToNothing()
}

func TestEndpointHealsWhenSomeoneBlanksOrFalsifiesIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "heal")
	c.manifests().applyIdentityLast()
	c.expectEndpointAfterOnePut()
	fqdn := *c.aks(c).Properties.Fqdn

	for _, endpoint := range []string{`null`, `{"host":"wrong.example.com"}`, `{"port":6443}`} {
		for _, object := range []client.Object{c.controlPlane(), c.infraCluster(), c.cluster()} {
			t.Logf("Setting the endpoint of the %T to %s", object, endpoint)
			c.patch(object, `{"spec":{"controlPlaneEndpoint":%s}}`, endpoint)
			c.Expect(endpointOf(object)).NotTo(Equal(infrav1.APIEndpoint{Host: fqdn, Port: 443}))
			c.awaitEndpoint(fqdn)
		}
	}

	t.Log("Blanking all three while paused, so that none can be copied from another")
	c.patch(c.cluster(), `{"spec":{"paused":true}}`)
	c.Eventually(func(g Gomega) {
		controlPlane := get(g, c, c.controlPlane())
		g.Expect(controlPlane.Status.Conditions).To(beCurrent(controlPlane, infrav1.PausedCondition))
	}).Should(Succeed())
	for _, object := range []client.Object{c.controlPlane(), c.infraCluster(), c.cluster()} {
		c.patch(object, `{"spec":{"controlPlaneEndpoint":null}}`)
	}
	c.patch(c.cluster(), `{"spec":{"paused":false}}`)
	c.expectEndpointAfterOnePut()
}

func (c *testCluster) expectEndpointAfterOnePut() {
	c.t.Helper()
	c.awaitReady()
	c.awaitEndpoint(*c.aks(c).Properties.Fqdn)
	c.Expect(c.clusterWrites()).To(Equal([]string{"PUT " + c.aksID()}))
}

func unansweredPut(id string) OmegaMatcher {
	return And(HaveField("Method", http.MethodPut), HaveField("URL", HavePrefix(id+"?")), HaveField("Status", 0))
}
