package hub

import (
	"fmt"
	"path"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

func TestAStalledMemberDelaysNoOther(t *testing.T) {
	r, a, b, c := newRig(t)
	release := c.gate.stall("services")
	a.export("web", "10.1.0.1")
	r.start()
	b.awaitEndpoints("web", inA)
	r.awaitStates("a Ready", "b Ready", "c Connecting")
	r.Expect(c.gate.take()).To(onlyReads)
	release()
	r.awaitEverywhere("web", inA)

	t.Log("Nor does one whose writes hang, with more Services waiting than it has workers")
	release = c.gate.stall("services")
	const services = 10
	for i := range services {
		a.export(fmt.Sprint("web-", i), "10.1.0.1")
	}
	r.Eventually(b.made).Should(HaveLen(3 * (services + 1)))
	r.Expect(c.made(r)).To(HaveLen(3))
	release()
	r.Eventually(c.made).Should(HaveLen(3 * (services + 1)))
}

func TestALostMemberIsUnknownUntilItsGracePeriodEnds(t *testing.T) {
	r, a, b, c := newRig(t)
	r.resync = shortResync
	a.export("web", "10.1.0.1")
	a.export("only", "10.1.0.1")
	younger := fixture.Service(r.name, "web")
	younger.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
	source := b.exportService(younger, "10.2.0.1")
	r.start()
	r.awaitEverywhere("web", inA, inB)
	r.awaitEverywhere("only", inA)
	const conflict = "Conflict=True/SessionAffinityConflict,SessionAffinityConfigConflict"
	b.awaitExport("web", conflict)
	c.awaitResyncs(2)
	before := c.made(r)

	t.Log("Nothing changes when it is lost, nor when the add-on starts without it")
	a.gate.cut()
	r.awaitStates("a Unreachable ConnectionFailed", "b Ready", "c Ready")
	c.awaitResyncs(2)
	r.stop()
	r.start()
	b.awaitResyncs(2)
	c.awaitResyncs(2)
	r.Expect(c.made(r)).To(Equal(before))
	b.awaitExport("web", conflict)

	t.Log("The others' endpoints still flow")
	source.Endpoints[0].Addresses[0] = "10.2.0.2"
	b.update(source)
	const moved = "b 10.2.0.2 ready serving"
	c.awaitEndpoints("web", inA, moved)

	t.Log("After the grace period its endpoints go where another can serve, and the imports stay as they were")
	r.hub.patch(r.set(), `{"spec":{"gracePeriodSeconds":1}}`)
	c.awaitEndpoints("web", moved)
	r.awaitStates("a Withdrawn", "b Ready", "c Ready")
	c.awaitResyncs(2)
	c.awaitEndpoints("only", inA)
	for _, kept := range []string{"ServiceImport web", "ServiceImport only", "Service web-clusterset", "Service only-clusterset"} {
		r.Expect(c.made(r)).To(HaveKeyWithValue(kept, before[kept]))
	}

	a.gate.mend()
	r.awaitEverywhere("web", inA, moved)

	t.Log("A grace period also ends by itself")
	a.gate.cut()
	c.awaitEndpoints("web", moved)

	t.Log("Its endpoints come back once nobody else can serve")
	b.remove(source)
	c.awaitEndpoints("web", inA)

	t.Log("They go for good when it is stopped, since its pods will have other addresses afterwards")
	r.hub.patch(a.controlPlane(), `{"spec":{"powerState":"Stopped"}}`)
	c.awaitEndpoints("web")
	c.awaitEndpoints("only")
	r.hub.patch(a.controlPlane(), `{"spec":{"powerState":"Running"}}`)
	r.Eventually(a.status).Should(HaveField("Message", ContainSubstring("only where nobody else can serve")))
	c.awaitResyncs(2)
	c.awaitEndpoints("web")
}

func TestASilentMemberIsFoundByAProbe(t *testing.T) {
	r, a, b, c := newRig(t)
	r.hub.patch(r.set(), `{"spec":{"gracePeriodSeconds":null}}`)
	r.Expect(get(r, r.hub, r.set()).Spec.GracePeriodSeconds).To(BeEquivalentTo(120), "as every set of an earlier release has stored")
	a.export("web", "10.1.0.1")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitEverywhere("web", inA, inB)

	// The gate still answers HTTP/2 pings and keeps the watches open, so nothing but a probe can notice.
	release := a.gate.stall(path.Base(probePath))
	c.awaitEndpoints("web", inB)
	r.Eventually(a.status).Should(HaveField("Message", ContainSubstring("did not answer a probe")))
	release()
	c.awaitEndpoints("web", inA, inB)
}

func TestAMemberIsTriedOftenWhileItsGracePeriodRuns(t *testing.T) {
	r, a, _, _ := newRig(t)
	a.gate.cut()
	r.start()
	// Each attempt begins with a probe. With a delay that kept doubling, these would take longer than the test waits.
	r.Eventually(a.gate.probes.Load).Should(BeNumerically(">=", 11))
}

func TestASlowSyncWithdrawsNothing(t *testing.T) {
	r, a, b, c := newRig(t)
	r.resync = shortResync
	a.export("web", "10.1.0.1")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitEverywhere("web", inA, inB)
	r.stop()

	a.gate.stall("endpointslices")
	a.gate.take()
	r.start()
	r.Eventually(a.gate.take).Should(ContainElement(HaveSuffix("/endpointslices")))
	r.awaitStates("a Connecting", "b Ready", "c Ready")
	r.hub.patch(r.set(), `{"spec":{"gracePeriodSeconds":1}}`)
	r.Consistently(c.endpoints("web"), 2*time.Second, 200*time.Millisecond).Should(ConsistOf(inA, inB))
}

func TestLosingMostMembersWithdrawsNothing(t *testing.T) {
	r, a, b, c := newRig(t)
	a.export("web", "10.1.0.1")
	b.export("web", "10.2.0.1")
	r.start()
	r.awaitEverywhere("web", inA, inB)

	// Lost before the start, both are lost at one moment however busy the machine is.
	r.stop()
	a.gate.cut()
	b.gate.cut()
	const grace = 2 * time.Second
	r.hub.patch(r.set(), fmt.Sprintf(`{"spec":{"gracePeriodSeconds":%.0f}}`, grace.Seconds()))
	r.start()
	r.awaitStates("a Unreachable", "b Unreachable", "c Ready")
	r.Consistently(c.endpoints("web"), grace+time.Second, 200*time.Millisecond).Should(ConsistOf(inA, inB))
	r.Expect(a.status(r).Message).To(ContainSubstring("points to the management cluster"))

	t.Log("Once most are back, the one that is not is at fault")
	b.gate.mend()
	c.awaitEndpoints("web", inB)
}

func TestStoppedMembersAreWithdrawnHoweverMany(t *testing.T) {
	r, a, b, c := newRig(t)
	a.export("web", "10.1.0.1")
	b.export("web", "10.2.0.1")
	c.export("web", "10.3.0.1")
	r.start()
	r.awaitEverywhere("web", inA, inB, inC)
	r.stop()

	t.Log("Both were stopped in Azure, where only the status shows it")
	for _, member := range []*cluster{a, b} {
		controlPlane := get(r, r.hub, member.controlPlane())
		controlPlane.Status.PowerState = infrav1.PowerStateStopped
		r.Expect(r.hub.client.Status().Update(background, controlPlane)).To(Succeed())
		member.gate.cut()
	}
	r.hub.patch(r.set(), `{"spec":{"gracePeriodSeconds":1}}`)
	r.start()
	r.awaitStates("a Withdrawn", "b Withdrawn", "c Ready")
	c.awaitEndpoints("web", inC)
}

func TestAMemberThatRefusesWatchesIsNotReady(t *testing.T) {
	r, a, _, _ := newRig(t)
	a.gate.refuseWatches(true)
	r.start()
	r.awaitStates("a Unreachable ConnectionFailed", "b Ready", "c Ready")
	a.gate.refuseWatches(false)
	r.awaitStates("a Ready", "b Ready", "c Ready")
}

func TestARotatedKubeconfigIsPickedUp(t *testing.T) {
	r, a, b, _ := newRig(t)
	r.start()
	a.export("first", "10.1.0.1")
	b.awaitEndpoints("first", inA)

	t.Log("A new token is used on the open connection, without a new list")
	b.gate.take()
	b.gate.rotateToken()
	b.publishKubeconfig()
	a.export("second", "10.1.0.1")
	b.awaitEndpoints("second", inA)
	r.Expect(b.gate.take()).NotTo(ContainElement(HavePrefix("GET ")))

	t.Log("A revoked one is reported until it is replaced")
	b.gate.rotateToken()
	b.gate.server.CloseClientConnections()
	r.awaitStates("a Ready", "b Unreachable AccessDenied", "c Ready")
	b.publishKubeconfig()
	r.awaitStates("a Ready", "b Ready", "c Ready")

	t.Log("A new address is used although the old one still answers")
	b.gate = newGate(t, servers[1].Config, r.name)
	t.Cleanup(r.stop)
	b.publishKubeconfig()
	r.Eventually(b.gate.take).Should(ContainElement("GET /api/v1/services"))
	a.export("third", "10.1.0.1")
	b.awaitEndpoints("third", inA)
	r.Expect(b.gate.take()).To(ContainElement(HavePrefix("POST ")))
}
