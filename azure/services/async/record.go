package async

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/capaks/cluster-api-provider-aks/azure"
)

// Record is what must outlive the manager about one Azure resource. It is a stored format: members may be added,
// and none may change its meaning. It holds names of fields and salted digests, never values.
type Record struct {
	// Fields are declared now, or were and have yet to be seen cleared.
	Fields []string `json:"fields,omitempty"`
	// Fixed are fields that Azure cannot change, and that have been declared at some time in the resource's life.
	Fixed []string `json:"fixed,omitempty"`
	// Created is set if we made the resource, or are about to.
	Created bool `json:"created,omitempty"`
	// Existed is set once the resource has been seen provisioned.
	Existed bool `json:"existed,omitempty"`
	// Aborted is the digest of the desired body when the last operation was first seen aborted.
	Aborted string `json:"aborted,omitempty"`
	// Deleting is set once its deletion has begun. It tells an aborted deletion from an aborted update.
	Deleting bool `json:"deleting,omitempty"`
	// Upgrading is set from the request for a new version until the resource is next seen Succeeded.
	Upgrading bool `json:"upgrading,omitempty"`
	// Joined is set on a pool that is being replaced once a Node of it has been seen, which shows that Nodes can be.
	Joined bool `json:"joined,omitempty"`

	Salt string `json:"salt,omitempty"`
	// Intent is the digest of the desired body that Azure last took or matched.
	Intent string `json:"intent,omitempty"`
	// Retry is the last request to retry that was honoured.
	Retry string `json:"retry,omitempty"`
	// Secrets holds, by field, the digest of each value sent that Azure never shows.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Sent is the accepted write whose result is yet to be seen.
	Sent *Sent `json:"sent,omitempty"`
	// Ignored holds, by field, the digest of a declared value together with what Azure made of it.
	Ignored map[string]string `json:"ignored,omitempty"`
}

// Sent describes an accepted write.
type Sent struct {
	// Create is set if it carried every declared field.
	Create bool `json:"create,omitempty"`
	// Fields holds each field that it changed. If Azure's answer showed the new value, the entry is the digest of the old
	// one: finding that again means that someone has repeated their edit, not that Azure ignores ours.
	Fields map[string]string `json:"fields,omitempty"`
}

func (r *Record) digest(values ...any) string {
	if r.Salt == "" {
		r.Salt = rand.Text()[:16]
	}
	mac := hmac.New(sha256.New, []byte(r.Salt))
	_ = json.NewEncoder(mac).Encode(values) // The values were decoded from JSON.
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:12])
}

// store writes a record if it differs from the stored one.
func (c Client) store(ctx context.Context, id azure.ID, record Record) error {
	if len(record.Secrets) == 0 {
		record.Secrets = nil
	}
	if len(record.Ignored) == 0 {
		record.Ignored = nil
	}
	if stored, ok := c.Journal.Record(id); c.PlanOnly || ok && reflect.DeepEqual(stored, record) {
		return nil
	}
	return c.Journal.Store(ctx, id, &record)
}

// Dropped lists the resources on record that are of some kind and are no longer declared.
func (c Client) Dropped(declared []azure.ID, isKind func(azure.ID) bool) []azure.ID {
	return slices.DeleteFunc(c.Journal.Recorded(), func(id azure.ID) bool {
		return !isKind(id) || id.In(declared)
	})
}
