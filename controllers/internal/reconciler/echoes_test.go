package reconciler

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func atVersion(resourceVersion string) client.Object {
	return &infrav1.AzureManagedControlPlane{ObjectMeta: metav1.ObjectMeta{UID: "uid", ResourceVersion: resourceVersion}}
}

func TestOnlyTheUpdateThatOurWriteHasCausedIsDropped(t *testing.T) {
	for what, c := range map[string]struct {
		// updated is the version in the update that follows version 1. Our write makes version 2, unless it fails.
		updated             string
		beforeAnswer, fails bool
		reconciled          bool
	}{
		"ours":                                {updated: "2"},
		"ours, ahead of its answer":           {updated: "2", beforeAnswer: true},
		"ours and another's":                  {updated: "3", reconciled: true},
		"both, ahead of our answer":           {updated: "3", beforeAnswer: true, reconciled: true},
		"another's, which won":                {updated: "2", fails: true, reconciled: true},
		"another's, ahead of our conflict":    {updated: "2", beforeAnswer: true, fails: true, reconciled: true},
		"the informer's resync of the object": {updated: "1", reconciled: true},
	} {
		t.Run(what, func(t *testing.T) {
			g, echoes, passed := NewWithT(t), NewEchoes(), false
			update := func() {
				passed = echoes.NotOurs().Update(event.UpdateEvent{ObjectOld: atVersion("1"), ObjectNew: atVersion(c.updated)})
			}

			missed, err := echoes.during(versionOf(atVersion("1")), func() (string, error) {
				if c.beforeAnswer {
					update()
				}
				if c.fails {
					return "1", errors.New("conflict")
				}
				return "2", nil
			})
			if !c.beforeAnswer {
				update()
			}

			g.Expect(err != nil).To(Equal(c.fails))
			g.Expect(passed || missed).To(Equal(c.reconciled))
			outdated, _ := echoes.await(atVersion("1"))
			g.Expect(outdated).To(Equal(!c.fails))
			outdated, _ = echoes.await(atVersion("2"))
			g.Expect(outdated).To(BeFalse())
		})
	}
}

func TestOurUpdateWakesAReconcileThatHasWaitedForIt(t *testing.T) {
	g, echoes := NewWithT(t), NewEchoes()
	g.Expect(echoes.during(versionOf(atVersion("1")), func() (string, error) { return "2", nil })).To(BeFalse())

	_, comes := echoes.await(atVersion("1"))

	g.Expect(comes).To(BeTrue())
	g.Expect(echoes.NotOurs().Update(event.UpdateEvent{ObjectOld: atVersion("1"), ObjectNew: atVersion("2")})).To(BeTrue())
	_, comes = echoes.await(atVersion("1"))
	g.Expect(comes).To(BeFalse(), "a copy that was read just before the update must not wait for it")
}
