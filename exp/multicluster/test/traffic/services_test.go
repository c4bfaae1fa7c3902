//go:build e2e && linux

package traffic

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
)

func TestClusterSetIPReachesEveryExporter(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	inEast, inWest := s.export(east, s.service("web")), s.export(west, s.service("web"))

	for _, m := range members {
		s.from[m].awaitReaches(s.url("web"), inEast, inWest)
		s.from[m].awaitReaches(s.udpURL("web"), inEast, inWest)
	}
	s.from[east].awaitReaches("http://web-clusterset."+s.namespace+".svc.cluster.local.", inEast, inWest)
	// The exported Service itself stays local.
	s.from[east].awaitReaches("http://web."+s.namespace+".svc.cluster.local.", inEast)
}

func TestCallsFollowReadiness(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	url := s.url("web")
	inEast, inWest := s.export(east, s.service("web")), s.export(west, s.service("web"))
	s.from[west].awaitReaches(url, inEast, inWest)

	s.measure("An unready pod got no more calls from another cluster", func() {
		inEast.setReady(false)
		s.from[west].awaitReaches(url, inWest)
	})
	s.from[east].awaitReaches(url, inWest)

	inWest.setReady(false)
	s.from[east].awaitRefused(url)
	s.from[west].awaitRefused(url)

	s.measure("A ready pod got calls from another cluster again", func() {
		inEast.setReady(true)
		s.from[west].awaitReaches(url, inEast)
	})
}

func TestDrainingPodsGetCallsWhileNothingIsReady(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	url := s.url("web")
	draining, other := s.export(east, s.service("web")), s.export(west, s.service("web"))
	s.from[west].awaitReaches(url, draining, other)

	draining.terminate(time.Hour)
	for _, m := range members {
		s.from[m].awaitReaches(url, other)
	}

	other.setReady(false)
	for _, m := range members {
		s.from[m].awaitReaches(url, draining)
	}
	s.from[west].keepsReaching(url, draining)

	// The pod still listens, so only its conditions can stop the calls.
	draining.setReady(false)
	for _, m := range members {
		s.from[m].awaitRefused(url)
	}
}

func TestPreferLocalFailsOverAndBack(t *testing.T) {
	t.Parallel()
	// Each flat member takes a turn, because their proxy modes differ.
	for local, remote := range map[*member]*member{east: west, west: east} {
		t.Run(local.proxyMode, func(t *testing.T) {
			t.Parallel()
			s := newScenario(t)
			url := s.url("web")
			near, far := s.export(local, s.service("web")), s.export(remote, s.service("web"))
			s.from[local].awaitReaches(url, near, far)

			s.preferLocal(local, "web")
			s.from[local].awaitReaches(url, near)
			// The preference is the one cluster's own.
			s.from[remote].awaitReaches(url, near, far)

			s.measure("Calls failed over to the other cluster", func() {
				near.setReady(false)
				s.from[local].awaitReaches(url, far)
			})
			near.setReady(true)
			s.from[local].awaitReaches(url, near)

			// A ready pod elsewhere is better than a local one that is draining.
			near.terminate(time.Hour)
			s.from[local].awaitReaches(url, far)
		})
	}
}

func (s *scenario) preferLocal(m *member, service string) {
	s.t.Helper()
	patch := mergePatch(`{"metadata": {"annotations": {"aks.addons.cluster.x-k8s.io/traffic": "PreferLocal"}}}`)
	s.Expect(m.Patch(s.t.Context(), fixture.Export(s.service(service)), patch)).To(Succeed())
}
