package async_test

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestAnIgnoredValueIsTriedTwiceAndThenEverMoreRarely(t *testing.T) {
	f := newFixture(t)
	f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, Rewrite: map[string]any{"tags.tag": "theirs"}})
	f.Expect(f.try()).To(haveReason("Creating"))
	f.clock.Step(poll)
	f.Expect(f.apply()).To(haveReason("FieldNotApplied"))
	f.Expect(f.writes()).To(HaveLen(2))

	for i, hours := range []int{1, 2, 4, 8, 16, 16} {
		stores := f.records.stores
		f.clock.Step(time.Duration(hours)*time.Hour - time.Minute)
		f.restart()
		f.Expect(f.try()).To(haveReason("FieldNotApplied"))
		f.Expect(f.writes()).To(HaveLen(2 + i))
		f.Expect(f.records.stores).To(Equal(stores))

		f.clock.Step(time.Minute)
		f.Expect(f.apply()).To(haveReason("FieldNotApplied"))
		f.Expect(f.writes()).To(HaveLen(3 + i))
	}

	f.sim.ClearFaults()
	f.clock.Step(16 * time.Hour)
	f.Expect(f.apply()).To(Succeed())
	f.Expect(f.inAzure("tags", "tag")).To(Equal("first"))
}

func TestARefusalBetweenTheTwoTriesDoesNotStartThemOver(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.apply()).To(Succeed())
	f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, Rewrite: map[string]any{"tags.tag": "theirs"}})
	f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, Skip: 1, Times: 1, Status: http.StatusConflict})
	f.declareSecondTag()
	f.Expect(f.apply()).To(haveReason("AzureBusy"))
	f.restart()
	f.Expect(f.apply()).To(haveReason("FieldNotApplied"))

	f.sim.ClearFaults()
	f.client.Retry = "now"
	f.Expect(f.apply()).To(Succeed())
}
