package lookups

import (
	"errors"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
)

func TestAnAnswerIsKeptLongerThanARefusalOrAnError(t *testing.T) {
	now := time.Now()
	errTransient := errors.New("the connection was reset")
	for _, c := range []struct {
		name     string
		failures int
		err      error
		keptFor  time.Duration
		reported bool
	}{
		{name: "an answer", failures: 3, keptFor: 24 * time.Hour},
		{name: "a missing role", err: &azure.ResponseError{Status: http.StatusForbidden}, keptFor: 6 * time.Hour},
		{name: "a 404", err: &azure.ResponseError{Status: http.StatusNotFound, Body: azure.ErrorBody{Code: "NotFound"}}, keptFor: 6 * time.Hour},
		{name: "the first error", err: errTransient, keptFor: time.Minute, reported: true},
		{name: "the fourth error", failures: 3, err: errTransient, keptFor: 8 * time.Minute, reported: true},
		{name: "endless errors", failures: 100, err: errTransient, keptFor: 6 * time.Hour, reported: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			next := entry{failures: c.failures}.next(nil, c.err, now)
			g.Expect(next.until.Sub(now)).To(Equal(c.keptFor))
			g.Expect(next.err != nil).To(Equal(c.reported))
		})
	}
}
