package consul

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// A real Consul cannot be made to give these indexes at will.
func TestTheCursorFollowsConsulsIndex(t *testing.T) {
	for name, c := range map[string]struct {
		cursor, want       uint64
		blocking, ordinary string
	}{
		"a first read does not block":                      {cursor: 0, ordinary: "7", want: 7},
		"an index of 0 would never block":                  {cursor: 0, ordinary: "0", want: 1},
		"a blocking read goes on from its own index":       {cursor: 7, blocking: "9", ordinary: "8", want: 9},
		"an index that fell after a restore starts afresh": {cursor: 7, blocking: "3", ordinary: "3", want: 0},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/v1/acl/token/self" {
					http.Error(w, "ACL support disabled", http.StatusUnauthorized)
					return
				}
				index := c.ordinary
				if r.URL.Query().Has("index") {
					index = cmp.Or(c.blocking, "unexpected")
				}
				w.Header().Set("X-Consul-Index", index)
				w.Header().Set("X-Consul-LastContact", "0")
				_, _ = io.WriteString(w, "[]")
			}))
			defer server.Close()
			client, err := Dial(types.NamespacedName{}, setv1.Registry{Consul: &setv1.ConsulRegistry{Address: server.URL}}, nil)
			g.Expect(err).NotTo(HaveOccurred())
			defer client.Close()

			_, next, err := client.Watch(t.Context(), setv1.RegistryImport{From: "db"}, c.cursor)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(next).To(Equal(c.want))
		})
	}
}

func TestAnAnswerWithHolesIsAnError(t *testing.T) {
	for _, body := range []string{`[{}]`, `[null]`} {
		g := NewWithT(t)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/acl/token/self" {
				http.Error(w, "ACL support disabled", http.StatusUnauthorized)
				return
			}
			w.Header().Set("X-Consul-Index", "1")
			w.Header().Set("X-Consul-LastContact", "0")
			_, _ = io.WriteString(w, body)
		}))
		defer server.Close()
		client, err := Dial(types.NamespacedName{}, setv1.Registry{Consul: &setv1.ConsulRegistry{Address: server.URL}}, nil)
		g.Expect(err).NotTo(HaveOccurred())
		defer client.Close()

		_, _, err = client.Watch(t.Context(), setv1.RegistryImport{From: "db"}, 0)
		g.Expect(err).To(MatchError(errMalformed))
		_, _, err = client.Read(t.Context(), types.NamespacedName{Namespace: "shop", Name: "web"})
		g.Expect(err).To(MatchError(errMalformed))
		g.Expect(client.Scan(t.Context())).Error().To(HaveOccurred())
	}
}
