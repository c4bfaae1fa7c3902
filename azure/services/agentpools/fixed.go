package agentpools

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// fixedValues returns, by dotted path, the values in a body that AKS cannot change and that are not its defaults.
func fixedValues(rules drift.Rules, body drift.Document) map[string]any {
	values := map[string]any{}
	var add func(path string, value any)
	add = func(path string, value any) {
		if object, ok := value.(drift.Document); ok {
			for key, member := range object {
				add(path+"."+key, member)
			}
		} else if list, isList := value.([]any); len(list) > 0 || !isList && value != nil && !reflect.ValueOf(value).IsZero() && value != rules[path].Implied {
			values[path] = value
		}
	}
	for path, rule := range rules {
		if rule.Fixed && !rule.Secret {
			add(path, drift.Get(body, strings.Split(path, ".")...))
		}
	}
	return values
}

func fixedFields(rules drift.Rules, desired drift.Document) []string {
	return slices.Sorted(maps.Keys(fixedValues(rules, desired)))
}

// fixedDigest is part of a stored format.
func fixedDigest(rules drift.Rules, desired drift.Document) string {
	text, _ := json.Marshal(fixedValues(rules, desired)) // It was decoded from JSON.
	return fmt.Sprintf("%x", sha256.Sum256(text))[:12]
}

// fits reports whether a pool has the fixed values that are declared, and none of those that only used to be.
func fits(rules drift.Rules, desired, profile drift.Document, onceDeclared []string) bool {
	body := drift.Document{"properties": profile}
	want, have := fixedValues(rules, desired), fixedValues(rules, body)
	return !slices.ContainsFunc(onceDeclared, func(path string) bool { return want[path] == nil && have[path] != nil }) &&
		!slices.ContainsFunc(drift.Compare(rules, desired, body, nil).Differences, func(d drift.Difference) bool { return d.Fixed && !d.Secret })
}
