package asopatch

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure/apiversions"
)

// ErrUnknownField is wrapped by the refusal of a name that cannot be translated.
var ErrUnknownField = errors.New("no known AKS API version has this field")

// path locates a value in a patch, such as spec.tags["a b"] or spec.nodeTaints[0].
type path string

var plainName = regexp.MustCompile(`^[\w-]{1,64}$`)

func (p path) child(name string) path {
	switch {
	case !plainName.MatchString(name):
		return path(fmt.Sprintf("%s[%q]", p, clip(name, 64)))
	case p == "":
		return path(name)
	default:
		return p + "." + path(name)
	}
}

func (p path) index(i int) path { return path(fmt.Sprintf("%s[%d]", p, i)) }

// errorf returns an error about the value at p. Callers never pass it a value from the patch, which could be a
// misplaced password.
func (p path) errorf(format string, args ...any) error {
	if p == "" {
		p = "the patch"
	}
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

func (p path) wrongType(want string, value any) error {
	got, remedy := "null", "correct it"
	switch value.(type) {
	case map[string]any:
		got = "an object"
	case []any:
		got = "a list"
	case string:
		got = "a string"
	case bool:
		got = "a boolean"
	case int64, float64:
		got = "a number"
	}
	if want == "a string" && (got == "a boolean" || got == "a number") {
		remedy = "put it in quotes"
	}
	return p.errorf("must be %s, not %s; %s", want, got, remedy)
}

// unknownField refuses a name that the object at p lacks, and offers the nearest one that it has.
func (p path) unknownField(name string, object *node) error {
	if p == "" {
		return p.child(name).errorf(`a patch is written against the whole ASO object; put its fields under spec, as in {"spec": {...}}`)
	}
	remedy := "correct or remove it"
	isRefused := func(known string) bool { return object.fields[known].kind == kindRefused }
	allowed := slices.DeleteFunc(slices.Collect(maps.Keys(object.fields)), isRefused)
	if nearest := apiversions.Nearest(name, allowed); nearest != "" {
		remedy = "did you mean " + nearest + "?"
	}
	return p.child(name).errorf("%w; %s", ErrUnknownField, remedy)
}

func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "..."
}
