package identity

import (
	"errors"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
)

func TestEditsThatArriveDuringAWriteShareTheNextAndItsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var b batches[string, int]
		answers, written, results := make(chan error), make(chan []int, 4), make(chan error, 4)
		submit := func(key string, edit int) {
			go func() { results <- b.do(key, edit, func(edits []int) error { written <- edits; return <-answers }) }()
			synctest.Wait()
		}
		for edit := range 3 {
			submit("one", edit)
		}
		g.Expect(<-written).To(Equal([]int{0}))
		g.Expect(b.do("another", 9, func([]int) error { return nil })).To(Succeed(), "another object does not wait")

		answers <- nil
		g.Expect(<-results).To(Succeed())
		g.Expect(<-written).To(Equal([]int{1, 2}))
		refused := errors.New("refused")
		answers <- refused
		g.Expect([]error{<-results, <-results}).To(HaveEach(MatchError(refused)))
		synctest.Wait()
		g.Expect(b.last).To(BeEmpty())
	})
}
