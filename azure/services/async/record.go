package async

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"time"

	"github.com/capaks/cluster-api-provider-aks/azure"
)

// Record is what must outlive the manager about one Azure resource. It is a stored format: members may be added,
// and none may change its meaning. It holds names of fields and salted digests, and no value but a pool's VM size.
type Record struct {
	// Fields are declared now, or were and have yet to be seen cleared.
	Fields []string `json:"fields,omitempty"`
	// Fixed are fields that Azure cannot change, and that have been declared at some time in the resource's life.
	Fixed []string `json:"fixed,omitempty"`
	// Created is set if we made the resource, or are about to. It is taken back once Azure has refused the request, has
	// shown that someone else was first, or has gone on saying that there is no such resource.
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
	// VMSize is that of a pool without our mark. It tells the pool from one that someone makes under its name later.
	VMSize string `json:"vmSize,omitempty"`
	// SSHKey stands for the key that a cluster's spec had when it was first seen, or when Azure last had that key.
	SSHKey string `json:"sshKey,omitempty"`

	Salt string `json:"salt,omitempty"`
	// Intent is the digest of the desired body that Azure last took or matched.
	Intent string `json:"intent,omitempty"`
	// Retry is the last request to retry that was honoured.
	Retry string `json:"retry,omitempty"`
	// Secrets holds, by field, the digest of each value sent that Azure never shows.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Sent is the accepted write whose result is yet to be seen.
	Sent *Sent `json:"sent,omitempty"`
	// Missed holds, by field, the digest of a declared value that was not there after our write.
	Missed map[string]string `json:"missed,omitempty"`
	// Ignored holds, by field, the digest of a declared value together with what Azure made of it.
	Ignored map[string]string `json:"ignored,omitempty"`
	// ResendAt is when the ignored values are sent again, and Resends how often they have been.
	ResendAt time.Time `json:"resendAt,omitzero"`
	Resends  int       `json:"resends,omitempty"`
	// Before holds, by field, the digest of the other value that Azure had when the field was first declared.
	// It covers only fields for which no way to clear them is known.
	Before map[string]string `json:"before,omitempty"`
	// Kept holds, by field, the digest of a value that Azure has kept although it is no longer declared.
	Kept map[string]string `json:"kept,omitempty"`
}

// Sent describes an accepted write.
type Sent struct {
	// Create is set if it carried every declared field.
	Create bool `json:"create,omitempty"`
	// Fields holds each field that it changed. For one that it left out so that Azure might reset it, the entry is the
	// digest of the old value: finding that again means that Azure keeps it.
	Fields map[string]string `json:"fields,omitempty"`
}

// Managed reports whether the resource has been made, written or looked after. A refused create leaves a record too.
func (r Record) Managed() bool { return r.Created || r.Existed || r.Sent != nil }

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
	for _, digests := range []*map[string]string{&record.Secrets, &record.Missed, &record.Ignored, &record.Before, &record.Kept} {
		if len(*digests) == 0 {
			*digests = nil
		}
	}
	if stored, ok := c.Records.Record(id); c.PlanOnly || ok && reflect.DeepEqual(stored, record) {
		return nil
	}
	return c.Records.Store(ctx, id, &record)
}
