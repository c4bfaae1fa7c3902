package watch

import (
	"encoding/json"
	"hash/maphash"
	"maps"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// fingerprint stands for the part of a cluster that one object cares about. It is 0 if there is no such cluster.
type fingerprint uint64

var seed = maphash.MakeSeed()

// fingerprintOf covers the cluster without its pools or, given a pool's name, that pool and what it needs of its cluster.
func fingerprintOf(cluster drift.Document, pool string) fingerprint {
	if cluster == nil {
		return 0
	}
	properties, _ := cluster["properties"].(drift.Document)
	var part []any
	if pool == "" {
		top, rest := maps.Clone(cluster), maps.Clone(properties)
		delete(top, "properties")
		delete(rest, "agentPoolProfiles")
		part = []any{top, rest}
	} else {
		part = []any{properties["powerState"], properties["resourceUID"], nil}
		profiles, _ := properties["agentPoolProfiles"].([]any)
		for _, element := range profiles {
			if profile, _ := element.(drift.Document); strings.EqualFold(drift.Text(profile, "name"), pool) {
				part[2] = profile
			}
		}
	}
	var hash maphash.Hash
	hash.SetSeed(seed)
	_ = json.NewEncoder(&hash).Encode(part) // It was decoded from JSON.
	return fingerprint(hash.Sum64() | 1)
}
