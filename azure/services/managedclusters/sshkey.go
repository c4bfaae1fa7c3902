package managedclusters

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/migrations"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// spec.sshPublicKey is sent at creation, and again only when it changes. A cluster may have another key for good reasons:
// it was adopted, CAPZ generated the spec's key, or someone replaced a leaked one in Azure. Such a difference is reported.

// GeneratedKeyComment ends the throwaway key that admission puts in place of an empty one.
const GeneratedKeyComment = "generated-by-capaks"

func keysOf(body drift.Document) (lines []string) {
	keys, _ := drift.Get(body, migrations.SSHKey.Path()...).([]any)
	for _, key := range keys {
		object, _ := key.(drift.Document)
		lines = append(lines, strings.TrimSpace(drift.Text(object, "keyData")))
	}
	return lines
}

// hasOwnSSHKey reports whether a body has a key that admission did not generate.
func hasOwnSSHKey(body drift.Document) bool {
	return slices.ContainsFunc(keysOf(body), func(line string) bool { return !strings.HasSuffix(line, GeneratedKeyComment) })
}

// chosenKey returns the line that a user has declared, if any.
func chosenKey(whole drift.Document) string {
	keys := keysOf(whole)
	if len(keys) == 0 || strings.HasSuffix(keys[0], GeneratedKeyComment) {
		return ""
	}
	return keys[0]
}

// keyChange follows spec.sshPublicKey from when it changes until Azure has the new key.
type keyChange struct {
	// key is the line that the user has declared, if any, and digest is how the record holds it.
	key, digest string
	// changed is set if the record has another key, and pending if the cluster also lacks the new one.
	changed, pending bool
	// recordedFields are the fields that were on record before this reconcile.
	recordedFields []string
}

func findKeyChange(stored async.Record, desired, initial, existing drift.Document) keyChange {
	k := keyChange{key: chosenKey(initial), recordedFields: stored.Fields}
	k.digest = fmt.Sprintf("%.12x", sha256.Sum256([]byte(k.key)))
	// A key in a patch or in armProperties wins, and is declared like any other value.
	overridden := drift.Get(desired, migrations.SSHKey.Path()...) != nil
	k.changed = stored.SSHKey != "" && stored.SSHKey != k.digest && !overridden
	k.pending = k.changed && existing != nil && k.isMissingFrom(existing)
	return k
}

func (k keyChange) isMissingFrom(body drift.Document) bool {
	return k.key != "" && !slices.Contains(keysOf(body), k.key)
}

// addTo copies a pending key into the desired body, so that the next update carries it.
func (k keyChange) addTo(desired, initial, existing drift.Document) {
	if !k.pending {
		return
	}
	keys := migrations.SSHKey.Path()
	drift.Set(desired, drift.Get(initial, keys...), keys...)
	// Azure refuses a key without a user, and refuses to change the user that it has.
	user := []string{"properties", "linuxProfile", "adminUsername"}
	if drift.Get(existing, user...) == nil && drift.Get(desired, user...) == nil {
		drift.Set(desired, drift.Get(initial, user...), user...)
	}
}

// amendRecord stores the key's digest, unless a changed key has yet to reach Azure.
func (k keyChange) amendRecord(record *async.Record, existing async.Result[acs.ManagedCluster]) {
	if k.pending {
		// If the fields from addTo were recorded, they would count as removed from the spec once Azure has them.
		record.Fields = slices.DeleteFunc(record.Fields, func(pointer string) bool {
			return strings.HasPrefix(pointer, "/properties/linuxProfile/") && !slices.Contains(k.recordedFields, pointer)
		})
	}
	arrived := existing.State == azure.Succeeded && !k.isMissingFrom(existing.Document)
	if !k.changed || arrived || existing.Absent {
		record.SSHKey = k.digest
	}
}

// checkSSHKey reports a key that is not the declared one.
func checkSSHKey(existing Observed, whole drift.Document) error {
	declared := migrations.Fingerprint(chosenKey(whole))
	isDeclared := func(line string) bool { return migrations.Fingerprint(line) == declared }
	if declared == "" || slices.ContainsFunc(keysOf(existing.Document), isDeclared) {
		return nil
	}
	return azure.Stalled(infrav1.FieldNotAppliedReason,
		"The cluster does not have the key in spec.sshPublicKey, which is sent only when it changes. "+
			"Set spec.sshPublicKey to the cluster's own key "+
			"or to a new one, or give the cluster this one with 'az aks update --ssh-key-value'")
}
