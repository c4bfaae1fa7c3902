package apiversions

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// value is one value in a body, with what is known of its field.
type value struct {
	content any
	// field is nil for a name that no version has.
	field  *Field
	parent *value
	// key is its name, or its index if the parent is a list.
	key string
}

// flatten appends v and the values in it, in a stable order. It goes no deeper than they are described.
func (v *value) flatten(all []*value) []*value {
	all = append(all, v)
	if v.field == nil || v.field.Members == nil && v.field.Element == nil || !v.hasRightType() {
		return all
	}
	switch content := v.content.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(content)) {
			all = (&value{content[key], v.field.child(key), v, key}).flatten(all)
		}
	case []any:
		for i, element := range content {
			all = (&value{element, v.field.Element, v, strconv.Itoa(i)}).flatten(all)
		}
	}
	return all
}

// typeOf returns the type of a value, or "" for null, which fits any field.
func typeOf(content any) Type {
	switch content := content.(type) {
	case string:
		return String
	case bool:
		return Boolean
	case float64:
		if content == math.Trunc(content) {
			return Integer
		}
		return Number
	case map[string]any:
		return Object
	case []any:
		return List
	default:
		return ""
	}
}

func (v *value) hasRightType() bool {
	have, want := typeOf(v.content), v.field.Type
	return have == "" || have == want || have == Integer && want == Number || have == Object && want == Map
}

var plainName = regexp.MustCompile(`^[\w-]{1,64}$`)

// path names the value in messages.
func (v *value) path() string {
	switch {
	case v.parent == nil:
		return ""
	case v.parent.field.Type == List:
		return v.parent.path() + "[" + v.key + "]"
	case !plainName.MatchString(v.key):
		return fmt.Sprintf("%s[%.64q]", v.parent.path(), v.key)
	default:
		return strings.TrimPrefix(v.parent.path()+"."+v.key, ".")
	}
}

// keys returns the path of the value, or of the outermost list that it lies in.
func (v *value) keys() (keys []string, inList bool) {
	if v.parent == nil {
		return nil, false
	}
	if keys, inList = v.parent.keys(); inList || v.parent.field.Type == List {
		return keys, true
	}
	return append(keys, v.key), false
}
