package webhooks_test

import (
	"encoding/json"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"
)

// capzCase is an object that was sent to CAPZ's webhooks, with their verdict on its last step.
type capzCase struct {
	Name       string
	Create     json.RawMessage
	MergePatch json.RawMessage
	Accepted   bool
	StoredSpec json.RawMessage
	// WeAccept marks a deliberate difference.
	WeAccept *bool
}

func capzCases(t *testing.T) []capzCase {
	t.Helper()
	g := NewWithT(t)
	data, err := os.ReadFile("testdata/admission.json")
	g.Expect(err).NotTo(HaveOccurred())
	var cases []capzCase
	g.Expect(json.Unmarshal(data, &cases)).To(Succeed())
	g.Expect(cases).NotTo(BeEmpty())
	return cases
}

func TestVerdictsAndStoredSpecsAreCAPZs(t *testing.T) {
	for _, c := range capzCases(t) {
		t.Run(c.Name, func(t *testing.T) {
			u := newUser(t)
			obj := u.manifest(string(c.Create))
			err := u.tryCreate(obj)
			if c.MergePatch != nil {
				u.Expect(err).NotTo(HaveOccurred())
				err = u.patch(obj, string(c.MergePatch))
			}
			if !ptr.Deref(c.WeAccept, c.Accepted) {
				u.Expect(err).To(beRefusedWith(""))
				return
			}
			u.Expect(err).NotTo(HaveOccurred())
			if c.Accepted {
				u.Expect(json.Marshal(obj.Object["spec"])).To(MatchJSON([]byte(c.StoredSpec)))
			}
		})
	}
}
