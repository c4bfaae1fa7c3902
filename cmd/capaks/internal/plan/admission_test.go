package plan

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	"k8s.io/utils/ptr"

	"github.com/capaks/cluster-api-provider-aks/cmd/capaks/internal/manifest"
)

// admit takes one manifest through a plan's admission, and returns why it was refused, if so.
func admit(t *testing.T, data []byte, before *store) (*store, []Notice) {
	t.Helper()
	g := NewWithT(t)
	set, err := manifest.Load([]string{"-"}, manifest.Options{Namespace: "default", Stdin: bytes.NewReader(data)})
	if err != nil {
		return nil, []Notice{{Message: err.Error()}}
	}
	s := newStore(set)
	g.Expect(s.setDefaults(before)).To(Succeed())
	g.Expect(s.validate(t.Context(), before)).To(Succeed())
	return s, s.objects[0].refusals
}

// The webhooks' tests hold a real API server to the same cases.
func TestAPlanAdmitsAndDefaultsAsTheServerDoes(t *testing.T) {
	g := NewWithT(t)
	data, err := os.ReadFile("../../../../api/webhooks/testdata/admission.json")
	g.Expect(err).NotTo(HaveOccurred())
	var cases []struct {
		Name                           string
		Create, MergePatch, StoredSpec json.RawMessage
		Accepted                       bool
		WeAccept                       *bool
	}
	g.Expect(json.Unmarshal(data, &cases)).To(Succeed())
	g.Expect(cases).NotTo(BeEmpty())

	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			g := NewWithT(t)
			s, refusals := admit(t, c.Create, &store{})
			if c.MergePatch != nil {
				g.Expect(refusals).To(BeEmpty())
				stored, err := json.Marshal(s.objects[0].document)
				g.Expect(err).NotTo(HaveOccurred())
				patched, err := jsonpatch.MergePatch(stored, c.MergePatch)
				g.Expect(err).NotTo(HaveOccurred())
				s, refusals = admit(t, patched, s)
			}
			if !ptr.Deref(c.WeAccept, c.Accepted) {
				g.Expect(refusals).NotTo(BeEmpty())
				return
			}
			g.Expect(refusals).To(BeEmpty())
			if c.Accepted {
				g.Expect(json.Marshal(s.objects[0].document["spec"])).To(MatchJSON([]byte(c.StoredSpec)))
			}
		})
	}
}
