// Package drift compares what the user declared with what Azure has, and builds the update. All of it is pure.
package drift

import (
	"maps"
	"strings"
)

// Document is an ARM body as decoded JSON.
type Document = map[string]any

// Rule says how a field differs from the default treatment, which is this: a declared value must be in Azure; single
// words and ARM ids compare in any letter case; lists compare as sets; absent equals empty, false and zero; and a field
// that is no longer declared is left out of one update, so that Azure may reset it.
type Rule struct {
	// Entries marks a free-form map, each key of which is declared and removed by itself. Its values are Text.
	Entries bool
	// ExactKeys makes the keys of such a map case-sensitive.
	ExactKeys bool
	// Elements marks a list whose elements are declared and removed by themselves, and names an element.
	Elements func(element any) string
	// Superset marks such a list to which Azure adds elements of its own, which cannot be removed.
	Superset bool
	// Whole marks an object that is one value: Azure must have each declared key, and an update replaces all of them.
	Whole bool
	// Text makes letter case matter.
	Text bool
	// Caseless makes letter case irrelevant for a value that is more than one word.
	Caseless bool
	// Location compares regions, which Azure also accepts with spaces.
	Location bool
	// AtLeast marks a version that Azure may be ahead of, and names the sibling that holds the version in use.
	AtLeast string
	// Accepts says whether another value that Azure has will do for the declared one.
	Accepts func(want, have any) bool
	// Implied is the value that Azure means when it leaves the field out.
	Implied any
	// ZeroIsUnset marks a field for which 0 or an empty list asks for Azure's default.
	ZeroIsUnset bool
	// When is given the declared object around the field, and reports whether Azure uses the field and all below it. A
	// field that Azure does not use is sent at creation only, and is neither compared nor cleared.
	When func(siblings Document) bool

	// Fixed marks a field, with all below it, that Azure cannot change: a difference is reported and never sent.
	Fixed bool
	// ReadOnly marks a field, with all below it, that is never compared and never goes into an update.
	ReadOnly bool
	// Omit leaves the field out of an update unless it is declared, because echoing it could undo someone's change.
	Omit bool
	// Secret marks a value that Azure never returns. It is compared with the digest of what was last sent.
	Secret bool
	// Unechoed marks a value that Azure may not return. It is compared like a Secret, but goes with every update.
	Unechoed bool
	// Sensitive keeps values, of this field and all below it, out of logs.
	Sensitive bool
	// Confidential marks a value from a Secret, which Azure may or may not return. While it does, the value is compared
	// like any other, and otherwise as an Unechoed one.
	Confidential bool

	// Merges marks an object whose members Azure keeps when an update leaves them out. Inside it, an update need not
	// repeat the ids of resources that the manifest does not name.
	Merges bool
	// Block marks an object that is one feature: if it holds such an id, it is left out whole. An id outside any Block
	// is left out together with the object that directly contains it.
	Block bool
	// IsOff reports whether such a feature is turned off, and so needs none of its resources. If it is nil, the member
	// "enabled" decides.
	IsOff func(feature Document) bool
	// Required marks a field that goes with every update, whichever resource it names.
	Required bool
	// Contradicts reports whether the field's present value conflicts with an update. The field is then left out,
	// unless it is declared.
	Contradicts func(Request) bool
	// Subject names the fields that are changed together or not at all, this one and all below it among them.
	// Otherwise each Block, and each member of the resource or of its properties, is a subject by itself.
	Subject string

	// Reset is sent when the field is no longer declared.
	Reset any
	// Keep leaves the field, with all below it, as it is when it is no longer declared.
	Keep bool
	// Default is the value that Azure gives by itself to a field without a Reset. It is never sent: a field that has it
	// needs no clearing.
	Default any
}

// Rules holds the rules of one resource type by dotted path. A * stands for any one key.
type Rules map[string]Rule

// envelope is what ARM itself sets on a resource of any type.
var envelope = []string{"id", "name", "type", "etag", "systemData", "properties.provisioningState"}

// At returns the rule of a path, with what it inherits from the rules above it.
func (r Rules) At(path []string) Rule {
	var own, above Rule
	for _, pattern := range envelope {
		if _, _, ok := match(pattern, path); ok {
			return Rule{ReadOnly: true}
		}
	}
	ownWildcards := len(path) + 1
	for pattern, rule := range r {
		depth, wildcards, ok := match(pattern, path)
		switch {
		case !ok:
		case depth < len(path):
			above.inherit(rule)
		case wildcards < ownWildcards:
			own, ownWildcards = rule, wildcards
		}
	}
	own.inherit(above)
	return own
}

// block returns the path of the Block that holds a path, or nil.
func (r Rules) block(path []string) []string {
	for depth := 1; depth <= len(path); depth++ {
		if r.At(path[:depth]).Block {
			return path[:depth]
		}
	}
	return nil
}

// subject returns the name of the group of fields that a path is changed together with.
func (r Rules) subject(path []string) string {
	for depth := len(path); depth > 0; depth-- {
		if subject := r.At(path[:depth]).Subject; subject != "" {
			return subject
		}
	}
	unit := r.block(path)
	if unit == nil && len(path) > 1 && strings.EqualFold(path[0], "properties") {
		unit = path[:2]
	} else if unit == nil {
		unit = path[:1]
	}
	return strings.ToLower(strings.Join(unit, "."))
}

// With returns the union of two sets of rules. It is for tables in the source, and panics if both have a row for one
// path.
func (r Rules) With(more Rules) Rules {
	all := maps.Clone(r)
	for path, rule := range more {
		if _, twice := all[path]; twice {
			panic("two rules for " + path)
		}
		all[path] = rule
	}
	return all
}

// isUsed reports whether every When on the way to a path is true.
func (r Rules) isUsed(desired Document, path []string) bool {
	for pattern, rule := range r {
		if rule.When == nil {
			continue
		}
		if depth, _, ok := match(pattern, path); ok {
			if siblings, _ := Get(desired, path[:depth-1]...).(Document); !rule.When(siblings) {
				return false
			}
		}
	}
	return true
}

func (r *Rule) inherit(parent Rule) {
	r.Fixed = r.Fixed || parent.Fixed
	r.Keep = r.Keep || parent.Keep
	r.Merges = r.Merges || parent.Merges
	r.ReadOnly = r.ReadOnly || parent.ReadOnly
	r.Secret = r.Secret || parent.Secret
	r.Sensitive = r.Sensitive || parent.Sensitive
	r.Text = r.Text || parent.Text || parent.Entries
}

// match reports whether pattern is path or one of its ancestors. Every field is matched against every rule, so it
// compares lengths first, which rules out most patterns cheaply.
func match(pattern string, path []string) (depth, wildcards int, ok bool) {
	for depth, key := range path {
		wild := strings.HasPrefix(pattern, "*")
		end := len(key)
		if wild {
			end = 1
		}
		switch {
		case end > len(pattern) || end < len(pattern) && pattern[end] != '.':
			return 0, 0, false
		case wild:
			wildcards++
		case pattern[:end] != key && !strings.EqualFold(pattern[:end], key) || strings.IndexByte(key, '.') >= 0:
			return 0, 0, false
		}
		if end == len(pattern) {
			return depth + 1, wildcards, true
		}
		pattern = pattern[end+1:]
	}
	return 0, 0, false
}
