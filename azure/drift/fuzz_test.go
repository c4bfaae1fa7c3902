package drift

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func FuzzAnUpdateEndsTheDriftAndKeepsTheRest(f *testing.F) {
	f.Add(`{"tags":{"a":"b"},"taints":["a=1"],"channel":"rapid"}`, `{"tags":{"c":"d"},"count":0}`, `{"tags":{"A":"b","x":"y"},"taints":["a=1","s=1"],"count":3}`)
	f.Add(`{"a":{"b":[1]}}`, `{"a":5,"version":"1.34.1","identities":{"i":{}}}`, `{"a":{"b":[1]},"version":"1.33","identities":[]}`)
	f.Add(`{"a":1}`, `{"a":{"b":[{"c":null},[]]},"password":"p","location":"West US"}`, `{"A":"x","location":"eastus","taints":{}}`)
	f.Add(`null`, `{"addons":{"a":{"enabled":true,"config":{"k":""}}},"labels":{"K":"v"}}`, `null`)
	f.Fuzz(func(t *testing.T, before, desired, observed string) {
		var documents [3]Document
		for i, text := range []string{before, desired, observed} {
			if len(text) > 2048 || json.Unmarshal([]byte(text), &documents[i]) != nil {
				return
			}
		}
		checkUpdate(NewWithT(t), documents[0], documents[1], documents[2])
	})
}

// The fuzzer's bytes seldom spell a rule's path twice, which these documents always do.
func TestAnUpdateEndsTheDriftAndKeepsTheRestWhateverTheShapes(t *testing.T) {
	keys := rapid.SampledFrom(strings.Fields("a A enabled config addons tags labels taints identities version currentVersion priority disk count password principal channel location"))
	scalars := rapid.SampledFrom([]any{nil, "", "a", "A", "a=1", "a=2", "1.33", "1.34.1", true, false, 0.0, 1.0})
	var value func(t *rapid.T, depth int) any
	object := func(t *rapid.T, depth int) Document {
		d := Document{}
		for range rapid.IntRange(0, 5-depth).Draw(t, "members") {
			d[keys.Draw(t, "key")] = value(t, depth+1)
		}
		return d
	}
	value = func(t *rapid.T, depth int) any {
		switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
		case kind == 0 && depth < 4:
			return object(t, depth)
		case kind == 1 && depth < 4:
			return []any{value(t, depth+1), value(t, depth+1)}[:rapid.IntRange(0, 2).Draw(t, "length")]
		default:
			return scalars.Draw(t, "scalar")
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		before := object(t, 0)
		checkUpdate(NewWithT(t), before, object(t, 0), Merge(before, object(t, 0)))
	})
}

func checkUpdate(g *WithT, before, desired, observed Document) {
	applied := Compare(sampleRules, before, nil, nil).Declared
	desiredCopy, observedCopy := Merge(desired, nil), Merge(observed, nil)
	comparison := Compare(sampleRules, desired, observed, applied)
	update := comparison.Update(slices.DeleteFunc(slices.Clone(comparison.Differences), func(d Difference) bool { return d.Fixed }))
	g.Expect(Merge(desired, nil)).To(Equal(desiredCopy), "desired was changed")
	g.Expect(Merge(observed, nil)).To(Equal(observedCopy), "observed was changed")
	if hasTwinKeys(before) || hasTwinKeys(desired) || hasTwinKeys(observed) {
		return // To ARM they are one key, so there is no right answer.
	}

	for _, left := range Compare(sampleRules, desired, update, applied).Differences {
		g.Expect(left.Fixed || left.Secret).To(BeTrue(), "%s is left in %v", left, update)
	}
	touched := slices.Concat(sampleRules.declared(desired, nil), sampleRules.declared(before, nil), []field{{path: []string{"count"}}})
	eachValue(observed, nil, func(path []string, value any) {
		if !slices.ContainsFunc(touched, func(f field) bool { return touches(f, path) }) {
			g.Expect([]any{Get(update, path...)}).To(Equal([]any{value}), "the undeclared %q", path)
		}
	})
}

func eachValue(object Document, path []string, visit func([]string, any)) {
	for key, value := range object {
		if nested, ok := value.(Document); ok {
			eachValue(nested, append(slices.Clip(path), key), visit)
		} else {
			visit(append(slices.Clip(path), key), value)
		}
	}
}

// touches reports whether a path is the field's, or lies above or below it. An element stands for its list.
func touches(f field, path []string) bool {
	depth := min(len(f.path), len(path))
	if f.parent.Elements != nil {
		depth = min(depth, len(f.path)-1)
	}
	return slices.EqualFunc(f.path[:depth], path[:depth], strings.EqualFold)
}

func hasTwinKeys(value any) bool {
	list, _ := value.([]any)
	object, _ := value.(Document)
	for key, child := range object {
		for other := range object {
			if key != other && strings.EqualFold(key, other) {
				return true
			}
		}
		list = append(list, child)
	}
	return slices.ContainsFunc(list, hasTwinKeys)
}
