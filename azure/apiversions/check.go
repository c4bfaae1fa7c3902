package apiversions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Violation is a field of a body that Azure would refuse. It quotes no value, since that may be a secret.
type Violation struct {
	// Path names the field in messages.
	Path string
	// Keys lead to the field or, if it is InList, to the outermost list around it.
	Keys   []string
	InList bool
	// Zero is set for a missing field whose value is false, 0 or empty, which a comparison takes to equal no value.
	Zero bool
	// Blank is set if that is also known to be Azure's default, so that to leave it out loses nothing.
	Blank bool
	// Uncertain is set if the version is not known, so that Azure may accept the field after all.
	Uncertain       bool
	Problem, Remedy string

	value *value
}

// Detail is the problem with its remedy.
func (v Violation) Detail() string { return v.Problem + "; " + v.Remedy }

// Remove takes the field out of the body that was checked. An element of a list stays.
func (v Violation) Remove() {
	object, _ := v.value.parent.content.(map[string]any)
	delete(object, v.value.key)
}

// Check returns the fields of a body that a version lacks or that have the wrong type, in a stable order.
// It leaves the values of enums to Azure.
func (f *Field) Check(version string, body map[string]any) []Violation {
	values := (&value{content: body, field: f}).flatten(nil)[1:]
	alternatives := sync.OnceValue(func() []string { return rank(values) })
	var violations []Violation
	for _, v := range values {
		violation := Violation{value: v, Uncertain: !Known(version)}
		switch {
		case v.field == nil:
			violation.Zero, violation.Blank = isZero(v.content), isBlank(v.content, nil)
			violation.Problem, violation.Remedy = explainUnheardOf(v, version)
		case v.isFirstMissingFrom(version):
			violation.Zero, violation.Blank, violation.Uncertain = isZero(v.content), isBlank(v.content, v.field), false
			violation.Problem, violation.Remedy = "AKS API version "+version+" does not have this field", whereToFind(v.field, alternatives())
		case !v.hasRightType():
			violation.Problem, violation.Remedy = explainType(v)
		default:
			continue
		}
		violation.Path = v.path()
		violation.Keys, violation.InList = v.keys()
		violations = append(violations, violation)
	}
	return violations
}

// isFirstMissingFrom reports whether a version lacks the value's field, and the value needs a violation of its own. A
// value inside a missing field needs none if the remedy for that field covers it too.
func (v *value) isFirstMissingFrom(version string) bool {
	above := v.parent.field
	return !v.field.mayBeIn(version) && (above.mayBeIn(version) || v.field.retired() && !above.retired())
}

// rank orders the versions that a remedy may name. Those that lack the fewest of the values come first, so that one
// change fixes all violations. Among equals, the oldest stable version comes first.
func rank(values []*value) []string {
	versions := append(slices.Clone(loaded().versions), Preview)
	lacking := map[string]int{}
	for _, version := range versions {
		for _, v := range values {
			if v.field != nil && !v.field.mayBeIn(version) {
				lacking[version]++
			}
		}
	}
	slices.SortStableFunc(versions, func(a, b string) int {
		return cmp.Or(lacking[a]-lacking[b], strings.Count(a, "preview")-strings.Count(b, "preview"))
	})
	return versions
}

func whereToFind(f *Field, alternatives []string) string {
	if i := slices.IndexFunc(alternatives, f.mayBeIn); i >= 0 {
		return fmt.Sprintf("set armAPIVersion to %q, which has it, or remove the field", alternatives[i])
	}
	// Azure withdraws a preview after about a year, so going back to one is no remedy.
	return "remove it, since only earlier versions have it, such as " + f.elsewhere
}

func explainUnheardOf(v *value, version string) (problem, remedy string) {
	problem, remedy = "neither AKS API version "+version+" nor any other known one has this field",
		"correct or remove it, or set armAPIVersion to a version after "+newest()+" that has it"
	if !Known(version) {
		problem, remedy = "no known AKS API version has this "+
			"field, and the fields of "+version+" are not known", "check it against Azure's REST reference"
	}
	members := maps.Clone(v.parent.field.Members)
	maps.DeleteFunc(members, func(_ string, member *Field) bool { return member.AlwaysReadOnly() })
	if name := Nearest(v.key, slices.Collect(maps.Keys(members))); name != "" {
		remedy = "did you mean " + name + "?"
	}
	return problem, remedy
}

var typeNames = map[Type]string{
	String: "a string", Boolean: "true or false", Integer: "a whole number", Number: "a number", Object: "an object", Map: "an object", List: "a list",
}

func explainType(v *value) (problem, remedy string) {
	problem = "must be " + typeNames[v.field.Type]
	if have := typeOf(v.content); v.field.Type == String && have != Object && have != List {
		return problem, "put it in quotes"
	}
	return problem, "correct it"
}
