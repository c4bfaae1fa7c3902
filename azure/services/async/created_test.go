package async_test

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func (f *fixture) created() bool {
	record, _ := f.records.Record(f.spec.ID)
	return record.Created
}

func (f *fixture) hideFromReads() {
	f.sim.AddFault(azuresim.Fault{Method: http.MethodGet, URL: "/demo?", Status: http.StatusNotFound, Code: "ResourceNotFound"})
}

func TestACreateThatLostARaceClaimsNothing(t *testing.T) {
	for name, conditional := range map[string]bool{"refused for If-None-Match": true, "taken as an update": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.spec.AKS = conditional
			f.records.confirm = func() error { return f.sim.Plant(f.spec.ID.String(), f.spec.Initial) }
			if !conditional {
				f.spec.ID, f.spec.Initial = group.Subscription().Child("resourceGroups", "other"), drift.Document{"location": "westeurope"}
			}
			_ = f.try()
			f.Expect(f.writes()).To(HaveLen(1))
			f.Expect(f.created()).To(BeFalse())
		})
	}
}

func TestAnUnansweredCreateClaimsOnlyWhatItCouldHaveMade(t *testing.T) {
	for name, arrived := range map[string]bool{"it arrived": true, "someone else's did": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.spec.Owns = func(_ *resource, record async.Record) (bool, error) { return record.Created, nil }
			problem := azuresim.Fault{Method: http.MethodPut, Times: 1, LoseResponse: true}
			if !arrived {
				problem = azuresim.Fault{Method: http.MethodPut, Times: 1, Status: http.StatusInternalServerError}
			}
			f.sim.AddFault(problem)
			f.Expect(f.try()).NotTo(Succeed())
			if !arrived {
				f.Expect(f.sim.Plant(f.spec.ID.String(), f.spec.Initial)).To(Succeed())
			}

			// The repeat is refused, since the resource is there.
			f.hideFromReads()
			f.clock.Step(poll)
			f.Expect(f.try()).To(MatchError(ContainSubstring("412")))
			f.sim.ClearFaults()
			f.clock.Step(poll)

			result, err := f.create()
			f.Expect(err).NotTo(HaveOccurred())
			f.Expect([]bool{result.Ours, f.created()}).To(HaveEach(arrived))
		})
	}
}

func TestOnlyALastingAbsenceEndsTheClaim(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.try()).To(haveReason("Creating"))
	f.hideFromReads()
	for range 10 {
		f.clock.Step(poll)
		f.Expect(f.try()).To(haveReason("Creating"))
	}
	f.restart()
	f.Expect(f.tryDelete()).To(haveReason("Deleting"))
	f.sim.ClearFaults()
	f.clock.Step(poll)
	f.Expect(f.try()).To(Succeed())
	f.Expect(f.created()).To(BeTrue())
	f.Expect(f.writes()).To(HaveLen(1))

	f.sim.Remove(f.spec.ID.String())
	for _, created := range []bool{true, false} {
		f.clock.Step(time.Hour)
		f.Expect(async.Get(t.Context(), f.client, f.spec)).To(HaveField("Absent", true))
		f.Expect(f.created()).To(Equal(created))
	}
}

func TestAnAcceptedCreateThatLeavesNothingIsReportedAndRepeated(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.try()).To(haveReason("Creating"))
	f.clock.Step(poll)
	f.sim.Remove(f.spec.ID.String())
	f.Expect(f.try()).To(haveReason("Creating"))

	f.clock.Step(5 * time.Minute)
	err := f.try()
	f.Expect(err).To(haveReason("Failed"))
	f.Expect(f.created()).To(BeFalse())

	f.clock.Step(delayOf(err))
	f.Expect(f.apply()).To(Succeed())
	f.Expect(f.created()).To(BeTrue())
}
