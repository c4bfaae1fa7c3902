package watch

import (
	"encoding/json"
	"hash/maphash"
	"maps"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// fingerprint is a hash of the part of a cluster that one object cares about. It is 0 if there is no such cluster.
type fingerprint uint64

var seed = maphash.MakeSeed()

// fingerprintOf hashes the cluster, without its pools unless withPools is set. Given a pool's name, it hashes that pool
// instead, together with the cluster's power state and identity.
func fingerprintOf(cluster drift.Document, pool string, withPools bool) fingerprint {
	if cluster == nil {
		return 0
	}
	properties, _ := cluster["properties"].(drift.Document)
	var part []any
	switch {
	case withPools:
		part = []any{cluster}
	case pool == "":
		top, rest := maps.Clone(cluster), maps.Clone(properties)
		delete(top, "properties")
		delete(rest, "agentPoolProfiles")
		part = []any{top, rest}
	default:
		part = []any{properties["powerState"], properties["resourceUID"], profileOf(properties, pool)}
	}
	var hash maphash.Hash
	hash.SetSeed(seed)
	_ = json.NewEncoder(&hash).Encode(part) // What was decoded from JSON always encodes.
	// The lowest bit is set because 0 stands for a missing cluster.
	return fingerprint(hash.Sum64() | 1)
}

// profileOf returns the entry of a pool in its cluster's properties, or nil if there is none.
func profileOf(properties drift.Document, pool string) drift.Document {
	profiles, _ := properties["agentPoolProfiles"].([]any)
	for _, element := range profiles {
		profile, _ := element.(drift.Document)
		if strings.EqualFold(drift.Text(profile, "name"), pool) {
			return profile
		}
	}
	return nil
}
