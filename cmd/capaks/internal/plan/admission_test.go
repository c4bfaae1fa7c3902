package plan

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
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
	data, err := os.ReadFile("../../../../internal/webhooks/testdata/admission.json")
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

func TestAPlanRefusesAMissingRequiredField(t *testing.T) {
	const (
		head         = `{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, metadata: {name: demo}, `
		controlPlane = head + `kind: AzureManagedControlPlane, spec: {version: v1.34.2, location: westeurope, identityRef: {name: id},
  oidcIssuerProfile: {enabled: true}, securityProfile: {workloadIdentity: {enabled: true}}}}`
		pool = head + `kind: AzureManagedMachinePool, spec: {mode: User, sku: s, taints: [{key: k, value: v, effect: NoSchedule}]}}`
	)
	for path, c := range map[string]struct{ whole, from, to string }{
		"spec.securityProfile.workloadIdentity.enabled": {controlPlane, `workloadIdentity: {enabled: true}`, `workloadIdentity: {enabled: null}`},
		"spec.taints[0].value":                          {pool, `value: v, `, ``},
	} {
		g := NewWithT(t)
		base, refusals := admit(t, []byte("---\n"+c.whole), &store{})
		g.Expect(refusals).To(BeEmpty())
		for _, before := range []*store{{}, base} {
			_, refusals = admit(t, []byte("---\n"+strings.Replace(c.whole, c.from, c.to, 1)), before)
			g.Expect(refusals).To(ConsistOf(HaveField("Message", path+": Required value")))
		}
	}
}
