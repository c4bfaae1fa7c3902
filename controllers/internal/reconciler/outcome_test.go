package reconciler

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/scheduler"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

var timings = scheduler.NewTimings(15*time.Second, time.Hour)

func TestAStepThatIsPutOffDoesNotHideAFailure(t *testing.T) {
	g := NewWithT(t)
	putOff := &budget.ExhaustedError{After: time.Second}

	g.Expect(summarize(putOff, nil, timings).inconclusive).To(BeTrue())
	g.Expect(summarize(errors.Join(putOff, azure.Stalled(infrav1.FailedReason, "It failed")), nil, timings)).To(Equal(outcome{
		severity: infrav1.ConditionSeverityError, reason: infrav1.FailedReason, message: "It failed", after: time.Second,
	}))
}

func TestEachKindOfErrorHasItsOutcome(t *testing.T) {
	const (
		info    = infrav1.ConditionSeverityInfo
		warning = infrav1.ConditionSeverityWarning
		stalled = infrav1.ConditionSeverityError
	)
	waiting := azure.Waiting(infrav1.UpdatingReason, "It is updating")
	stall := azure.Stalled(infrav1.InvalidSpecReason, "Mend it")
	broken := errors.New("it broke")
	planned := &async.PlannedError{Change: async.Change{ID: azure.GroupID("sub", "group"), Action: async.Create}}

	for name, tc := range map[string]struct {
		err, hold error
		want      outcome
	}{
		"success waits for the resync": {
			want: outcome{reason: infrav1.SucceededReason, after: timings.Resync},
		},
		"a wait is polled": {
			err:  waiting,
			want: outcome{severity: info, reason: infrav1.UpdatingReason, message: "It is updating", after: timings.Poll, polling: true},
		},
		"a stopped cluster is not polled": {
			err:  azure.Waiting(infrav1.StoppedReason, "It is stopped"),
			want: outcome{severity: info, reason: infrav1.StoppedReason, message: "It is stopped", after: timings.Resync},
		},
		"a stall is tried again slowly": {
			err:  stall,
			want: outcome{severity: stalled, reason: infrav1.InvalidSpecReason, message: "Mend it", after: timings.Stalled},
		},
		"any other error goes to the work queue": {
			err:  broken,
			want: outcome{severity: warning, reason: infrav1.RetryingReason, message: "it broke", after: timings.Poll, failure: errors.Join(broken)},
		},
		"an error with a delay of its own does not": {
			err:  &azure.DelayedError{Err: broken, After: time.Minute},
			want: outcome{severity: warning, reason: infrav1.RetryingReason, message: "it broke", after: time.Minute},
		},
		"a lost race says nothing": {
			err:  kube.ErrStale,
			want: outcome{reason: infrav1.SucceededReason, inconclusive: true, after: timings.AfterConflict},
		},
		"the gravest error leads and the soonest sets the time": {
			err:  errors.Join(waiting, stall, waiting),
			want: outcome{severity: stalled, reason: infrav1.InvalidSpecReason, message: "Mend it. It is updating", after: timings.Poll, polling: true},
		},
		"a planned write takes the reason of its hold": {
			err:  planned,
			hold: &azure.WaitingError{Reason: infrav1.OnHoldReason, Message: "Held", After: time.Minute},
			want: outcome{severity: info, reason: infrav1.OnHoldReason, message: "Held; it would create resourceGroups/group", after: time.Minute},
		},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(summarize(tc.err, tc.hold, timings)).To(Equal(tc.want))
		})
	}
}
