package controllers

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func (w *world) credentialFetches() func() []string {
	return w.callsWhere(func(request azuresim.Request) bool { return strings.Contains(request.URL, "Credential?") })
}

// rotateUnseen rotates the certificates in Azure while no controller runs.
func (w *world) rotateUnseen() {
	w.actInAzure(http.MethodPost, w.clusterID()+"/rotateClusterCertificates", nil)
	w.clock.Step(operationTime)
}

// startEditAndLetItEnd returns when Azure has finished an update of ours that no controller has yet seen end.
func (w *world) startEditAndLetItEnd() {
	w.raiseTier()
	w.runFor(0)
	w.clock.Step(operationTime)
}

func TestCredentialsAreNotFetchedAgainForAnEditARestartOrAFullCheck(t *testing.T) {
	t.Parallel()
	for what, start := range map[string]struct {
		world        func(*testing.T) *world
		afterRestart int
	}{
		"with local accounts":    {func(t *testing.T) *world { t.Helper(); return settledDemo(t) }, 0},
		"without local accounts": {settledEntraDemo, 1},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := start.world(t)
			w.showConnection(metav1.ConditionTrue)
			fetches := w.credentialFetches()

			w.raiseTier()
			w.bumpControlPlane("v1.34.1")
			w.settle()
			w.tagDemo("a", "b")
			w.settle()
			w.runFor(day)
			w.Expect(fetches()).To(BeEmpty())

			w.restart()
			w.runFor(resync)
			w.Expect(fetches()).To(HaveLen(start.afterRestart))
		})
	}
}

func TestARotationIsNoticedWithinMinutes(t *testing.T) {
	t.Parallel()
	withoutETags := func(cp *controlPlane) { cp.Spec.ARMAPIVersion = "2025-08-01" }
	for what, c := range map[string]struct {
		changes []func(*controlPlane)
		rotate  func(*world)
	}{
		"between two lists":           {rotate: (*world).rotateUnseen},
		"while the manager is down":   {rotate: func(w *world) { w.rotateUnseen(); w.restart() }},
		"just before an edit of ours": {rotate: func(w *world) { w.rotateUnseen(); w.raiseTier() }},
		"just after an edit of ours, while the manager is down": {rotate: func(w *world) {
			w.startEditAndLetItEnd()
			w.rotateUnseen()
			w.restart()
		}},
		"after an edit of ours, while the manager cannot see Azure": {rotate: func(w *world) {
			w.startEditAndLetItEnd()
			w.rotateUnseen()
			w.clock.Step(5 * time.Minute)
		}},
		"by Cluster API alone": {rotate: func(w *world) {
			w.startEditAndLetItEnd()
			w.rotateUnseen()
			w.showConnection(metav1.ConditionFalse)
		}},
		"without eTags, while the manager is down": {[]func(*controlPlane){withoutETags}, func(w *world) { w.rotateUnseen(); w.restart() }},
		"without eTags, as it runs": {[]func(*controlPlane){withoutETags}, func(w *world) {
			w.runFor(listPeriod - operationTime/2 - w.clock.Since(w.manager.Scheduler.Watcher.Next().Add(-listPeriod)))
			w.actInAzure(http.MethodPost, w.clusterID()+"/rotateClusterCertificates", nil)
		}},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			w := restingDemo(t, c.changes...)
			w.avoidResyncs(name)
			w.runFor(0)
			before := w.kubeconfigText()

			c.rotate(w)

			w.until(3*time.Minute, func() bool { return w.kubeconfigText() != before })
			w.settle()
			fetches := w.credentialFetches()
			w.runFor(time.Hour)
			w.Expect(fetches()).To(BeEmpty())
		})
	}
}

func TestCredentialsAreFetchedWhenASecretOrTheStatusNoLongerHoldsThem(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	kubeconfig, ca := w.kubeconfigText(), get[corev1.Secret](w, name+"-ca").Data["tls.crt"]

	for _, damage := range []func(){
		func() {
			edit(w, name+"-kubeconfig", func(secret *corev1.Secret) { secret.Data["value"] = []byte("an old copy") })
		},
		func() { edit(w, name+"-ca", func(secret *corev1.Secret) { delete(secret.Data, "tls.crt") }) },
		func() { w.delete(get[corev1.Secret](w, name+"-kubeconfig")) },
		w.wipeEveryStatus,
	} {
		fetches := w.credentialFetches()
		damage()
		w.runFor(poll)
		w.Expect(fetches()).To(HaveLen(1))
		w.Expect(w.kubeconfigText()).To(Equal(kubeconfig))
		w.Expect(get[corev1.Secret](w, name+"-ca").Data).To(HaveKeyWithValue("tls.crt", ca))
	}
}

func TestCredentialsAreFetchedAtEachResyncNearTheirExpiry(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	expires := w.controlPlane().Status.Kubeconfigs.Expires.Time
	w.Expect(expires).To(BeTemporally(">", w.clock.Now().AddDate(1, 0, 0)))

	w.clock.SetTime(expires.AddDate(0, 0, -29))
	w.runFor(0)
	fetches := w.credentialFetches()
	w.runFor(2 * resync)

	w.Expect(fetches()).To(HaveLen(2))
}

func TestARotationIsNoticedAlthoughALongUpgradeHasWaitedForIt(t *testing.T) {
	t.Parallel()
	takes := map[azuresim.Verb]time.Duration{azuresim.VerbCreate: operationTime, azuresim.VerbRotate: 5 * time.Minute}
	w := newWorld(t, func(simulator *azuresim.Options, _ *Options) {
		simulator.Duration = func(operation azuresim.Operation) time.Duration { return cmp.Or(takes[operation.Verb], time.Hour) }
	})
	w.addDemo()
	w.settle()
	before := w.kubeconfigText()

	w.actInAzure(http.MethodPost, w.clusterID()+"/rotateClusterCertificates", nil)
	w.runFor(2 * time.Minute)
	w.showConnection(metav1.ConditionFalse)
	w.bumpControlPlane("v1.34.1")

	w.until(5*time.Minute, func() bool { return w.kubeconfigText() != before })
}

func TestNoStatusMakesTheEntraTokenGoToAServerThatASecretNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, entraSpec))
	w.settle()
	user, ca := get[corev1.Secret](w, name+"-kubeconfig-user").Data["value"], get[corev1.Secret](w, name+"-ca").Data["tls.crt"]
	digestWith := func(admin string) string {
		revision := fmt.Sprintln(w.inAzure(w.clusterID(), "properties.resourceUID"), w.inAzure(w.clusterID(), "properties.fqdn"), "", true, true,
			w.inAzure(w.clusterID(), "properties.aadProfile.tenantID"))
		var parts string
		for _, part := range []string{revision, admin, string(user), string(ca)} {
			parts += fmt.Sprintln(len(part)) + part
		}
		return fmt.Sprintf("%x", sha256.Sum256([]byte(parts)))[:32]
	}
	cp, admin := w.controlPlane(), w.kubeconfigText()
	w.Expect(cp.Status.Kubeconfigs.Digest).To(Equal(digestWith(admin)), "the test no longer knows how a digest is made")

	w.delete(get[corev1.Secret](w, name+"-kubeconfig"))
	cp.Status.Kubeconfigs.Digest = digestWith("")
	w.Expect(w.client.Status().Update(w.ctx, cp)).To(Succeed())
	w.runFor(poll)

	w.Expect(w.workloads.calls).To(BeEmpty())
	w.Expect(w.kubeconfigText()).To(Equal(admin))
}

func TestCredentialsThatWereMissingDuringAnUpdateAreFetchedAgainAfterIt(t *testing.T) {
	t.Parallel()
	w := restingDemo(t)
	w.raiseTier()
	w.runFor(0)
	w.delete(get[corev1.Secret](w, name+"-kubeconfig"))
	w.runFor(0)
	w.showConnection(metav1.ConditionFalse)
	w.runFor(0)
	fetches := w.credentialFetches()

	w.settle()

	w.Expect(fetches()).To(HaveLen(1))
}
