package packed

import (
	"crypto/rand"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatIsPackedSideBySideComesBackWhole(t *testing.T) {
	g := NewWithT(t)
	var group sync.WaitGroup
	for _, text := range []string{"", "x", rand.Text(), strings.Repeat(`{"id": "`+rand.Text()+`"}`, 5000)} {
		group.Go(func() {
			data := []byte(text)
			packed := Pack(data)
			clear(data)
			clear(packed.Unpack())
			g.Expect(string(packed.Unpack())).To(Equal(text))
			g.Expect(len(packed.deflated)).To(BeNumerically("<", 64+len(text)/10))
		})
	}
	group.Wait()
}
