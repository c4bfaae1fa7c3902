package fields

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Comparison reports whether an edit changes a field, and returns both values for the refusal to quote.
type Comparison[S any] func(old, spec *S) (was, now any, changed bool)

// exactly compares the field that get returns. Setting it or unsetting it counts as a change.
func exactly[S, V any](get func(*S) V) Comparison[S] {
	return using(func(a, b V) bool { return equality.Semantic.DeepEqual(a, b) }, get)
}

// ignoringCase compares a name or an ID, whose letter case Azure ignores.
func ignoringCase[S any](get func(*S) string) Comparison[S] {
	return using(strings.EqualFold, get)
}

// using compares the field that get returns with the function same.
func using[S, V any](same func(a, b V) bool, get func(*S) V) Comparison[S] {
	return func(old, spec *S) (any, any, bool) {
		was, now := get(old), get(spec)
		return was, now, !same(was, now)
	}
}

// when limits a comparison to the edits for which applies is true.
func (c Comparison[S]) when(applies func(old, spec *S) bool) Comparison[S] {
	return func(old, spec *S) (any, any, bool) {
		was, now, changed := c(old, spec)
		return was, now, changed && applies(old, spec)
	}
}

// sameFlag treats an unset flag as false.
func sameFlag(a, b *bool) bool { return ptr.Deref(a, false) == ptr.Deref(b, false) }

func sameSet(a, b []string) bool { return sets.New(a...).Equal(sets.New(b...)) }
