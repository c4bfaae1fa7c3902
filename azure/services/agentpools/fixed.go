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

const osSKUPath = "properties.osSKU"

func valueAt(body drift.Document, path string) any {
	return drift.Get(body, strings.Split(path, ".")...)
}

func isZero(value any) bool {
	list, isList := value.([]any)
	return value == nil || isList && len(list) == 0 || reflect.ValueOf(value).IsZero()
}

// declares reports whether a body asks for a value at a dotted path. False and 0 count, unless the rule has
// ZeroIsUnset.
func declares(rules drift.Rules, desired drift.Document, path string) bool {
	value := valueAt(desired, path)
	return value != nil && value != "" && (!isZero(value) || !rules[path].ZeroIsUnset)
}

// fixedValues returns, by dotted path, the declared values that AKS cannot change.
func fixedValues(rules drift.Rules, desired drift.Document) map[string]any {
	values := map[string]any{}
	var add func(path string, value any)
	add = func(path string, value any) {
		if object, ok := value.(drift.Document); ok {
			for key, member := range object {
				add(path+"."+key, member)
			}
		} else if declares(rules, desired, path) {
			values[path] = value
		}
	}
	for path, rule := range rules {
		if rule.Fixed && !rule.Secret {
			add(path, valueAt(desired, path))
		}
	}
	return values
}

// fixedFields lists the declared fields that no update clears. The record keeps the list, to show later that one has
// been removed. A Linux osSKU is among them: it can change, but removing it is no reason to reimage every node.
func fixedFields(rules drift.Rules, desired drift.Document) []string {
	values := fixedValues(rules, desired)
	if declares(rules, desired, osSKUPath) {
		values[osSKUPath] = valueAt(desired, osSKUPath)
	}
	return slices.Sorted(maps.Keys(values))
}

// fixedDigest returns the digest of the fixed values that goes into the ReplacementTag. It is a stored format. Letter
// case and the order of lists make no difference to it.
func fixedDigest(rules drift.Rules, desired drift.Document) string {
	var lines []string
	if sizes := VMSizes(propertiesOf(desired)); hasSingleVMs(propertiesOf(desired)) && len(sizes) > 0 {
		lines = append(lines, fmt.Sprintf("arm=%t,gpu=%t", armSize.MatchString(sizes[0]), gpuSize.MatchString(sizes[0])))
	}
	for path, value := range fixedValues(rules, desired) {
		elements, isList := value.([]any)
		if !isList {
			elements = []any{value}
		}
		for _, element := range elements {
			lines = append(lines, strings.ToLower(fmt.Sprintf("%s=%v", path, element)))
		}
	}
	slices.Sort(lines)
	return digest(slices.Compact(lines))
}

// firstDigest returns that digest as the first release computed it. It cannot tell a declared false from no value.
func firstDigest(rules drift.Rules, desired drift.Document) string {
	values := fixedValues(rules, desired)
	maps.DeleteFunc(values, func(path string, value any) bool { return isZero(value) || value == Rules[path].Implied })
	return digest(values)
}

func digest(value any) string {
	text, _ := json.Marshal(value) // It was decoded from JSON.
	return fmt.Sprintf("%x", sha256.Sum256(text))[:12]
}

// differsInFixed reports whether a pool lacks a declared value that AKS cannot change.
func differsInFixed(rules drift.Rules, desired, profile drift.Document) bool {
	if want, have := kindOf(propertiesOf(desired)), kindOf(profile); want != "" && have != "" && want != have {
		return true
	}
	differences := drift.Compare(rules, desired, drift.Document{"properties": profile}, nil).Differences
	return slices.ContainsFunc(differences, func(d drift.Difference) bool { return d.Fixed && !d.Secret })
}
