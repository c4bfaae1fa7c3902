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

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// Record is what the provider must remember about one Azure resource across restarts. It is a stored format: members
// may be added, but none may change its meaning. It holds field names and salted digests, and no value except a pool's
// VM size and those of an ImageUpgrade. The package comment shows its states.
type Record struct {
	// Fields lists the fields that are declared now, and those that were dropped and have not yet been seen cleared.
	Fields []string `json:"fields,omitempty"`
	// Fixed lists the fields that Azure cannot change and that were declared at some time in the resource's life.
	Fixed []string `json:"fixed,omitempty"`
	// Created is set if we made the resource, or are about to. It is cleared if Azure refuses the request, shows that
	// someone else was first, or keeps saying that there is no such resource.
	Created bool `json:"created,omitempty"`
	// Existed is set once the resource has been seen provisioned.
	Existed bool `json:"existed,omitempty"`
	// Aborted is the digest of the desired body when the last operation was first seen aborted.
	Aborted string `json:"aborted,omitempty"`
	// Deleting is set once its deletion has begun. It tells an aborted deletion from an aborted update.
	Deleting bool `json:"deleting,omitempty"`
	// Upgrading is set from the request for a new version until the resource is next seen Succeeded.
	Upgrading bool `json:"upgrading,omitempty"`
	// ImageUpgrade is set on a pool from the request for a newer node image until its nodes are known to have one.
	ImageUpgrade ImageUpgrade `json:"imageUpgrade,omitzero"`
	// Joined is set on a pool that is being replaced once one of its Nodes has been seen, which shows that the provider
	// can see Nodes at all.
	Joined bool `json:"joined,omitempty"`
	// VMSize is the size of a pool that lacks our tag. It tells that pool from one that someone later makes under the
	// same name.
	VMSize string `json:"vmSize,omitempty"`
	// SSHKey identifies the key that a cluster's spec had when it was first seen, or when Azure last had that key.
	SSHKey string `json:"sshKey,omitempty"`
	// Entry is set for a resource that one of the control plane's entries declares, such as those in armResources.
	Entry *Entry `json:"entry,omitempty"`
	// AdditionalSubnet is set on a subnet that virtualNetwork.additionalSubnets declares, or declared. Created then decides
	// whether it is ours.
	AdditionalSubnet bool `json:"additionalSubnet,omitempty"`
	// SubnetRole is set on a subnet on which the cluster's identity is to get a role.
	SubnetRole SubnetRole `json:"subnetRole,omitzero"`

	// Salt is the key of all digests in this record.
	Salt string `json:"salt,omitempty"`
	// Intent is the digest of the desired body that Azure last accepted or matched.
	Intent string `json:"intent,omitempty"`
	// Retry is the last value of the retry annotation that was acted on.
	Retry string `json:"retry,omitempty"`
	// Secrets holds, by field, the digest of each value that was sent and that Azure never shows.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Sent is the accepted write whose result is yet to be seen.
	Sent *Sent `json:"sent,omitempty"`
	// Missed holds, by field, the digest of a declared value that was not there after our write.
	Missed map[string]string `json:"missed,omitempty"`
	// Ignored holds, by field, the digest of a declared value together with the other value that Azure has kept.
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

// Entry is what it takes to delete a resource after its entry has left the spec.
type Entry struct {
	// Owner is the entry's name.
	Owner string `json:"owner"`
	// ID is the resource's id as it was sent. The record's key is in lower case, and a few types mind the case of names.
	ID         string `json:"id"`
	APIVersion string `json:"apiVersion"`
	// Stage and Rank say when the resource was made. Deletion takes them in reverse.
	Stage string `json:"stage"`
	Rank  int    `json:"rank,omitempty"`
	// DeletionPolicy is the entry's own, which may be empty.
	DeletionPolicy infrav1.DeletionPolicy `json:"deletionPolicy,omitempty"`
	// Tagged is set if the resource takes tags, which must then show that it is ours.
	Tagged bool `json:"tagged,omitempty"`
	// Adopted is set if the resource was there before its entry.
	Adopted bool `json:"adopted,omitempty"`
}

// SubnetRole is the state of the role that a cluster's identity gets on a subnet.
type SubnetRole struct {
	Due bool `json:"due,omitempty"`
	// Refused is set once Azure has said that we may not give the role, and Retry is the retry annotation at that time.
	Refused bool   `json:"refused,omitempty"`
	Retry   string `json:"retry,omitempty"`
}

// ImageUpgrade follows an upgrade of a pool's node image. The pool may show the new image before its nodes have it.
type ImageUpgrade struct {
	// From is the image that the pool had, and To the one that was on offer.
	From string `json:"from"`
	To   string `json:"to"`
	// Version is the pool's Kubernetes version at the time, and Retry the retry annotation.
	Version string `json:"version,omitempty"`
	Retry   string `json:"retry,omitempty"`
	// Accepted is set once Azure is known to have taken the request.
	Accepted bool `json:"accepted,omitempty"`
	// Interrupted is set from a failure or an abort until Azure takes a repeat.
	Interrupted bool `json:"interrupted,omitempty"`
}

// Sent describes an accepted write.
type Sent struct {
	// Create is set if the write was a create, and so carried every declared field.
	Create bool `json:"create,omitempty"`
	// Fields has an entry for each field that the write changed. If the write left a field out so that Azure might
	// reset it, the entry is the digest of the old value. Finding that value again means that Azure keeps it.
	Fields map[string]string `json:"fields,omitempty"`
}

// Managed reports whether the provider has created, written or reconciled the resource. It is false for the record that
// a refused create leaves.
func (r Record) Managed() bool { return r.Created || r.Existed || r.Sent != nil }

func (r *Record) digest(values ...any) string {
	if r.Salt == "" {
		r.Salt = rand.Text()[:16]
	}
	mac := hmac.New(sha256.New, []byte(r.Salt))
	_ = json.NewEncoder(mac).Encode(values) // The values were decoded from JSON.
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:12])
}

// SetEntry replaces the Entry in a resource's record.
func (c Client) SetEntry(ctx context.Context, id azure.ID, entry *Entry) error {
	record, _ := c.Records.Record(id)
	record.Entry = entry
	return c.store(ctx, id, record)
}

// SetAdditionalSubnet records a subnet as an additional one, and whether it counts as made by us.
func (c Client) SetAdditionalSubnet(ctx context.Context, id azure.ID, created bool) error {
	record, _ := c.Records.Record(id)
	record.AdditionalSubnet, record.Created = true, created
	return c.store(ctx, id, record)
}

// SetSubnetRole replaces the SubnetRole in a subnet's record.
func (c Client) SetSubnetRole(id azure.ID, role SubnetRole) error {
	record, _ := c.Records.Record(id)
	record.SubnetRole = role
	return c.note(id, record)
}

// SetImageUpgrade replaces the ImageUpgrade in a pool's record.
func (c Client) SetImageUpgrade(ctx context.Context, id azure.ID, upgrade ImageUpgrade) error {
	record, _ := c.Records.Record(id)
	record.ImageUpgrade = upgrade
	return c.store(ctx, id, record)
}

// store writes a record if it differs from the stored one.
func (c Client) store(ctx context.Context, id azure.ID, record Record) error {
	if !c.isNews(id, &record) {
		return nil
	}
	return c.Records.Store(ctx, id, &record)
}

// note is store for a record that can wait for the object's next write.
func (c Client) note(id azure.ID, record Record) error {
	if !c.isNews(id, &record) {
		return nil
	}
	return c.Records.Note(id, record)
}

// isNews gives a record the form in which it is read back, and reports whether it has to be stored.
func (c Client) isNews(id azure.ID, record *Record) bool {
	for _, digests := range []*map[string]string{&record.Secrets, &record.Missed, &record.Ignored, &record.Before, &record.Kept} {
		if len(*digests) == 0 {
			*digests = nil
		}
	}
	stored, ok := c.Records.Record(id)
	return !c.PlanOnly && (!ok || !reflect.DeepEqual(stored, *record))
}
