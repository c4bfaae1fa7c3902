package async

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/capaks/cluster-api-provider-aks/azure"
)

func TestTheDelayDoublesBetweenTheLimitsForItsKindOfError(t *testing.T) {
	backoff := NewBackoff(clock.RealClock{}, 15*time.Second)
	errTransient := errors.New("the connection was reset")
	for _, c := range []struct {
		name                   string
		err                    error
		first, second, longest time.Duration
	}{
		{"a transient error", errTransient, time.Second, 2 * time.Second, 5 * time.Minute},
		{"a wait", azure.Waiting("Reason", "busy"), 15 * time.Second, 30 * time.Second, 2 * time.Minute},
		{"a stall", azure.Stalled("Reason", "refused"), 30 * time.Second, time.Minute, 10 * time.Minute},
		{"a wait with its own time", &azure.WaitingError{After: time.Second}, time.Second, time.Second, time.Second},
		{"an error with a Retry-After", &azure.DelayedError{Err: errTransient, After: time.Minute}, time.Minute, time.Minute, 5 * time.Minute},
	} {
		delays := []time.Duration{backoff.delay(c.err, 0), backoff.delay(c.err, 1), backoff.delay(c.err, 1000)}
		NewWithT(t).Expect(delays).To(HaveExactElements(c.first, c.second, c.longest), c.name)
	}
}
