package async_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestAzuresOwnObjectComesBackWhetherOrNotItWasWritten(t *testing.T) {
	f := newFixture(t)
	written, err := f.create()
	f.Expect(err).To(haveReason("Creating"))
	f.Expect(drift.Text(written.Document, "properties", "fqdn")).To(Equal(f.inAzure("properties", "fqdn")))

	f.clock.Step(poll)
	f.Expect(f.try()).To(Succeed())
	stores := f.records.stores
	f.restart()
	existing, err := f.create()
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(existing.State).To(Equal(azure.Succeeded))
	f.Expect(drift.Text(existing.Document, "properties", "fqdn")).To(Equal(f.inAzure("properties", "fqdn")))
	f.Expect(f.writes()).To(HaveLen(1))
	f.Expect(f.records.stores).To(Equal(stores))

	f.declareSecondTag()
	updated, err := f.create()
	f.Expect(err).To(haveReason("Updating"))
	f.Expect(updated.Resource.Tags).To(HaveKeyWithValue("tag", "second"))
}

func TestNothingIsWrittenWhileAnOperationRuns(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.apply()).To(Succeed())
	// What was observed still says Succeeded.
	f.editInAzure("ReconcilingSomethingNew", "properties", "provisioningState")
	f.declareSecondTag()
	result, err := f.create()
	f.Expect(err).To(MatchError(ContainSubstring("ReconcilingSomethingNew")))
	f.Expect(result.Resource.Tags).To(HaveKeyWithValue("tag", "first"))
	f.Expect(f.writes()).To(HaveLen(1))

	f.editInAzure("Succeeded", "properties", "provisioningState")
	f.clock.Step(poll)
	f.Expect(f.apply()).To(Succeed())
	f.Expect(f.inAzure("tags", "tag")).To(Equal("second"))
}

func TestAWriteNeverUndoesAChangeMadeJustBeforeIt(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.apply()).To(Succeed())
	f.Expect(f.lastWrite().Header.Get("If-None-Match")).To(Equal("*"))

	f.editInAzure("since the observation", "tags", "early")
	f.records.confirm = func() error {
		f.records.confirm = nil
		f.editInAzure("since the fresh read", "tags", "late")
		return nil
	}
	f.declareSecondTag()
	err := f.try()
	f.Expect(err).To(And(haveReason("AzureBusy"), MatchError(ContainSubstring("412"))))

	f.clock.Step(delayOf(err))
	eTag := f.inAzure("eTag")
	f.Expect(f.apply()).To(Succeed())
	f.Expect(f.lastWrite().Header.Get("If-Match")).To(Equal(eTag))
	f.Expect(f.inAzure("tags")).To(And(HaveKey("early"), HaveKey("late"), HaveKeyWithValue("tag", "second")))
}

func TestPlanOnlyReportsEachWriteAndChangesNothing(t *testing.T) {
	f := newFixture(t)
	planned := func(try func() error) error {
		writes, stores := len(f.writes()), f.records.stores
		f.client.PlanOnly = true
		err := try()
		f.client.PlanOnly = false
		f.Expect(f.writes()).To(HaveLen(writes))
		f.Expect(f.records.stores).To(Equal(stores))
		return err
	}
	f.Expect(planned(f.try)).To(MatchError("would create managedClusters/demo"))
	f.Expect(f.apply()).To(Succeed())
	f.Expect(planned(f.try)).To(Succeed())
	f.declareSecondTag()
	f.Expect(planned(f.try)).To(MatchError("would update managedClusters/demo (tags.tag)"))
	f.Expect(planned(f.tryDelete)).To(MatchError("would delete managedClusters/demo"))
}

func TestOnlyADefiniteNotFoundPermitsCreation(t *testing.T) {
	f := newFixture(t)
	for _, problem := range []azuresim.Fault{{Status: 403}, {Status: 500}, {LoseResponse: true}, {Body: azuresim.BodyEmpty}, {Status: 200}} {
		problem.Method = http.MethodGet
		f.sim.AddFault(problem)
		result, err := f.create()
		f.Expect(err).To(HaveOccurred())
		f.Expect(result.Absent).To(BeFalse())
		f.sim.ClearFaults()
		f.clock.Step(poll)
	}
	f.Expect(f.writes()).To(BeEmpty())
}

func TestACreationThatDidNotHappenLeavesNoClaim(t *testing.T) {
	f := newFixture(t)
	f.spec.Owns = func(_ *resource, record async.Record) (bool, error) { return record.Created, nil }
	f.records.confirm = func() error { return errors.New("paused") }
	f.Expect(f.try()).To(MatchError("paused"))
	f.records.confirm = nil
	f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, Times: 1, Status: http.StatusBadRequest})
	f.Expect(f.try()).To(haveReason("RejectedByAzure"))

	f.Expect(f.sim.Plant(f.spec.ID.String(), f.spec.Initial)).To(Succeed())
	f.clock.Step(time.Hour)
	f.Expect(f.try()).To(Succeed())
	f.Expect(f.tryDelete()).To(Succeed())
	f.Expect(f.writes()).To(HaveLen(1))
}

func TestRepeatsOfAWriteBackOffUpToALimit(t *testing.T) {
	for name, c := range map[string]struct {
		problem        azuresim.Fault
		first, longest time.Duration
	}{
		"5xx":              {azuresim.Fault{Status: 500}, time.Second, 5 * time.Minute},
		"Retry-After":      {azuresim.Fault{Status: 503, RetryAfter: 100}, 100 * time.Second, 5 * time.Minute},
		"busy":             {azuresim.Fault{Status: 409}, poll / 3, 2 * time.Minute},
		"quota":            {azuresim.Fault{Status: 400, Code: "QuotaExceeded"}, 2 * poll, 10 * time.Minute},
		"failed operation": {azuresim.Fault{FailOperation: true}, 2 * poll, 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Expect(f.apply()).To(Succeed())
			c.problem.Method, c.problem.Message = http.MethodPut, "Azure's words"
			f.sim.AddFault(c.problem)
			f.declareSecondTag()
			var delays []time.Duration
			for range 11 {
				err := f.try()
				if c.problem.FailOperation {
					f.clock.Step(poll)
					err = f.try()
				}
				delays = append(delays, delayOf(err))
				f.clock.Step(delayOf(err) - time.Millisecond)
				f.Expect(f.try()).To(MatchError(ContainSubstring("Azure's words")))
				f.Expect(f.writes()).To(HaveLen(1 + len(delays)))
				f.clock.Step(time.Millisecond)
			}
			f.Expect([]time.Duration{delays[0], delays[10]}).To(HaveExactElements(c.first, c.longest))
			f.sim.ClearFaults()
			f.Expect(f.apply()).To(Succeed())
		})
	}
}

func TestAWriteThatRetryAfterHoldsBackIsNotReportedAsMade(t *testing.T) {
	f := newFixture(t)
	f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, Times: 1, Status: 503, RetryAfter: 60})
	f.Expect(delayOf(f.try())).To(Equal(time.Minute))
	f.declareSecondTag()
	f.clock.Step(poll)
	f.Expect(delayOf(f.try())).To(Equal(time.Minute - poll))
	f.Expect(f.records.reported).To(HaveLen(1))

	f.clock.Step(time.Minute - poll)
	f.Expect(f.apply()).To(Succeed())
}

func TestAFailureIsExplainedWhenItsOperationHasExpired(t *testing.T) {
	f := newFixture(t)
	f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, FailOperation: true, ExpireOperation: true, Code: "NoCapacity", Message: "Try elsewhere"})
	f.Expect(f.apply()).To(And(haveReason("Failed"), MatchError(ContainSubstring("NoCapacity: Try elsewhere"))))

	f.sim.AddFault(azuresim.Fault{Omit: []string{"properties.status"}})
	f.restart()
	f.Expect(f.try()).To(And(haveReason("Failed"), MatchError(ContainSubstring("activity log"))))
}

func TestASecretIsSentAgainOnlyIfItsOperationFailed(t *testing.T) {
	f := newFixture(t)
	declare := func(password string) {
		drift.Set(f.spec.Desired, drift.Document{"adminUsername": "azureuser", "adminPassword": password}, "properties", "windowsProfile")
	}
	failOnce := func() {
		f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, Times: 1, FailOperation: true})
		err := f.apply()
		f.Expect(err).To(haveReason("Failed"))
		f.clock.Step(delayOf(err))
		f.Expect(f.apply()).To(Succeed())
	}
	for _, password := range []string{"at-creation", "rotated"} {
		declare(password)
		failOnce()
		f.Expect(string(f.lastWrite().Body)).To(ContainSubstring(password))
	}
	f.declareSecondTag()
	failOnce()
	f.Expect(string(f.lastWrite().Body)).NotTo(ContainSubstring("rotated"))
}

func TestASettingThatIsOnlyInAzureIsConcealedToo(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.apply()).To(Succeed())
	f.editInAzure(drift.Document{"enabled": true, "config": drift.Document{"key": "their-secret"}}, "properties", "addonProfiles", "azurepolicy")
	f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, Status: 400, Message: "Bad their-secret"})
	f.sim.AddFault(azuresim.Fault{Method: http.MethodDelete, FailOperation: true, Message: "Bad their-secret"})
	f.declareSecondTag()
	f.Expect(f.try()).To(MatchError(ContainSubstring("Bad (redacted)")))
	f.Expect(f.tryDelete()).To(haveReason("Deleting"))
	f.clock.Step(poll)
	f.Expect(f.tryDelete()).To(MatchError(ContainSubstring("Bad (redacted)")))
}

func TestCorrectingOneResourceEndsTheBackOffOfAnother(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.apply()).To(Succeed())
	cluster := f.spec
	pool := async.Spec[resource]{
		ID: cluster.ID.Child("agentPools", "user"), APIVersion: cluster.APIVersion, AKS: true,
		Desired: drift.Document{"properties": drift.Document{"vmSize": "Standard_D2s_v3"}},
	}
	f.sim.AddFault(azuresim.Fault{Method: http.MethodPut, URL: "/demo?", Status: 400})
	f.declareSecondTag()
	f.Expect(f.try()).To(haveReason("RejectedByAzure"))
	for _, correct := range []func() error{f.try, f.tryDelete} {
		f.spec = pool
		f.Expect(correct()).NotTo(Succeed())
		f.clock.Step(poll)
		f.Expect(correct()).To(Succeed())

		f.spec = cluster
		writes := len(f.writes())
		for range 2 {
			f.Expect(f.try()).To(haveReason("RejectedByAzure"))
			f.Expect(f.writes()).To(HaveLen(writes + 1))
		}
	}
}

func TestAnAbortedDeletionWaitsButAnAbortedUpdateDoesNotBlockOne(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.apply()).To(Succeed())
	f.spec = async.Spec[resource]{
		ID: f.spec.ID.Child("agentPools", "user"), APIVersion: f.spec.APIVersion, AKS: true,
		Desired: drift.Document{"properties": drift.Document{"vmSize": "Standard_D2s_v3"}},
	}
	abort := func() {
		status, _ := f.sim.Do(http.MethodPost, f.spec.ID.String()+"/abort", nil)
		f.Expect(status).To(Equal(http.StatusAccepted))
		f.clock.Step(time.Hour)
		f.restart()
	}
	f.Expect(f.try()).To(haveReason("Creating"))
	abort()
	f.Expect(f.try()).To(haveReason("Canceled"))
	for _, retry := range []string{"1", "2"} {
		f.Expect(f.tryDelete()).To(haveReason("Deleting"))
		abort()
		f.Expect(f.tryDelete()).To(haveReason("Canceled"))
		f.client.Retry = retry
	}
	f.Expect(f.tryDelete()).To(haveReason("Deleting"))
	f.clock.Step(poll)
	f.Expect(f.tryDelete()).To(Succeed())
	f.Expect(f.inAzure("id")).To(BeNil())
}
