// Package fields declares, once for each field of a control plane or a pool, which ARM property it sets, whether it can
// change, and what its default is. Admission, the services and capaks import all read these declarations.
//
// A row with only Spec and ARM describes a plain field: it is sent as written, can change at any time, and is imported.
package fields

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// Field describes one field of a spec of type S.
type Field[S any] struct {
	// Spec is the field's dotted path in the spec.
	Spec string
	// ARM is the dotted path of its property in the request body. It is empty if the body has no such property.
	ARM string

	// Mutability says whether the field can change after creation.
	Mutability Mutability
	// Compare tells admission whether an edit changes the field. A field needs it unless it is Mutable or Migrated.
	Compare Comparison[S]
	// TemplateMayChange exempts templates from that check, as CAPZ does.
	TemplateMayChange bool

	// Default is the value that Azure uses when a request lacks the property, as decoded JSON: a number is a float64.
	Default any
	// HidesDefault is set if Azure may leave the property out of its answers while it has the Default.
	HidesDefault bool
	// OnRemoval says what the controller does when the field is removed from the spec.
	OnRemoval Removal
	// SpecDefault is the value that admission stores in a spec that lacks the field. It is CAPZ's, and may differ from Azure's.
	SpecDefault SpecDefault[S]

	// CustomRequest is set if the service converts the value itself, so that Table.Fill must not copy it.
	CustomRequest bool
	// CustomImport is set if capaks import must not copy the property, because it converts the value or leaves it out.
	CustomImport bool
	// ImportIf is the dotted path of an ARM property that must be true for this one to be imported.
	ImportIf string
}

// Mutability says whether a field can change after creation, and who decides that.
type Mutability int

const (
	// Mutable fields can change at any time.
	Mutable Mutability = iota
	// Migrated fields change only in the ways that the package migrations lists.
	Migrated
	// Fixed fields are those that Azure cannot change. Admission refuses an edit, unless it replaces the pool
	// or corrects a value that Azure does not have. The controller reports a difference and never sends it.
	Fixed
	// FixedOnWindows fields are Fixed on a Windows pool. On a Linux pool, AKS changes them by reimaging the nodes.
	FixedOnWindows
	// Permanent fields are Fixed, and admission refuses an edit even if it would replace the pool.
	Permanent
	// Immutable fields are protected by admission alone. They say which resource the object manages, or Azure
	// can change them but the API does not offer that.
	Immutable
)

// Removal says what the controller does when a field is removed from the spec.
type Removal int

const (
	// Omit leaves the property out of one update, so that Azure may reset it.
	Omit Removal = iota
	// Reset sends the field's Default.
	Reset
	// Keep leaves the value in Azure as it is, because going back is disruptive or impossible.
	Keep
)

// SpecDefault is a value that admission stores. The zero SpecDefault stores nothing.
type SpecDefault[S any] struct {
	value any
	apply func(*S)
}

// defaultTo returns the SpecDefault that stores value in the field that target points to.
func defaultTo[S any, V ~string](value V, target func(*S) *V) SpecDefault[S] {
	apply := func(spec *S) {
		field := target(spec)
		*field = cmp.Or(*field, value)
	}
	return SpecDefault[S]{value: string(value), apply: apply}
}

// ValueIfUnset returns the value that a new resource gets when its manifest lacks the field, or nil if that is not known.
func (f Field[S]) ValueIfUnset() any {
	if f.SpecDefault.value != nil {
		return f.SpecDefault.value
	}
	return f.Default
}

// Table lists the fields of a spec. Admission reports refused edits in this order.
type Table[S any] []Field[S]

// BySpec returns the field at a dotted path in the spec. It is for paths in the source, and panics if there is no such row.
func (t Table[S]) BySpec(path string) Field[S] {
	i := slices.IndexFunc(t, func(f Field[S]) bool { return f.Spec == path })
	if i < 0 {
		panic("no row for the field " + path)
	}
	return t[i]
}

// SetDefaults stores each SpecDefault in a spec that lacks the field.
func (t Table[S]) SetDefaults(spec *S) {
	for _, f := range t {
		if f.SpecDefault.apply != nil {
			f.SpecDefault.apply(spec)
		}
	}
}

// Fill returns the JSON of an SDK model, with the values added that the spec sets and that need no conversion.
func (t Table[S]) Fill(model any, spec *S) (drift.Document, error) {
	body, err := drift.From(model)
	if err != nil {
		return nil, err
	}
	values, err := drift.From(spec)
	if err != nil {
		return nil, err
	}
	for _, f := range t {
		if f.ARM == "" || f.CustomRequest {
			continue
		}
		value := drift.Get(values, strings.Split(f.Spec, ".")...)
		if value != nil && value != "" {
			drift.Set(body, value, strings.Split(f.ARM, ".")...)
		}
	}
	return body, nil
}

// AddTo returns a service's rules together with what the table says about each property. It panics if those rules
// state a fact that belongs in the table.
func (t Table[S]) AddTo(rules drift.Rules) drift.Rules {
	all := maps.Clone(rules)
	for _, f := range t {
		if f.ARM == "" {
			continue
		}
		rule := all[f.ARM]
		if rule.Fixed || rule.Keep || rule.Default != nil || rule.Reset != nil || rule.Implied != nil {
			panic("the row for " + f.Spec + " must hold the default and mutability of " + f.ARM + ", and the service's rules must not")
		}
		rule.Fixed = f.Mutability == Fixed || f.Mutability == Permanent
		rule.Keep = f.OnRemoval == Keep
		if f.OnRemoval == Reset {
			rule.Reset = f.Default
		} else {
			rule.Default = f.Default
		}
		if f.HidesDefault {
			rule.Implied = f.Default
		}
		// An empty rule would hide a wildcard rule that matches the same path.
		if !reflect.ValueOf(rule).IsZero() {
			all[f.ARM] = rule
		}
	}
	return all
}
