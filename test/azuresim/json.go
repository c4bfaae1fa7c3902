package azuresim

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// object is a JSON object. Resources are kept as open JSON so that properties the simulator has never heard of survive.
// The helpers below take dotted paths and read a missing or wrongly typed value as zero.
type object = map[string]any

func get(o object, path string) any {
	var v any = o
	for key := range strings.SplitSeq(path, ".") {
		parent, _ := v.(object)
		v = parent[key]
	}
	return v
}

func as[T any](v any) T {
	t, _ := v.(T)
	return t
}

func obj(o object, path string) object { return as[object](get(o, path)) }
func list(o object, path string) []any { return as[[]any](get(o, path)) }
func str(o object, path string) string { return as[string](get(o, path)) }
func flag(o object, path string) bool  { return as[bool](get(o, path)) }
func num(o object, path string) int    { return int(as[float64](get(o, path))) }
func has(o object, path string) bool   { return get(o, path) != nil }

func is(o object, path, want string) bool { return strings.EqualFold(str(o, path), want) }

func objects(o object, path string) []object { return elements[object](list(o, path)) }
func strs(o object, path string) []string    { return elements[string](list(o, path)) }

func elements[T any](values []any) []T {
	var out []T
	for _, v := range values {
		if t, ok := v.(T); ok {
			out = append(out, t)
		}
	}
	return out
}

// ensure returns the object at path, making it if need be.
func ensure(o object, path string) object {
	for key := range strings.SplitSeq(path, ".") {
		if as[object](o[key]) == nil {
			o[key] = object{}
		}
		o = as[object](o[key])
	}
	return o
}

func set(o object, path string, v any) {
	if i := strings.LastIndex(path, "."); i >= 0 {
		o, path = ensure(o, path[:i]), path[i+1:]
	}
	o[path] = cloneValue(v)
}

// fill sets each path that has no value yet.
func fill(o object, defaults object) {
	for path, v := range defaults {
		if old := get(o, path); old == nil || old == "" {
			set(o, path, v)
		}
	}
}

func drop(o object, paths ...string) {
	for _, path := range paths {
		if i := strings.LastIndex(path, "."); i >= 0 {
			delete(obj(o, path[:i]), path[i+1:])
		} else {
			delete(o, path)
		}
	}
}

func dropEmpty(o object, paths ...string) {
	for _, path := range paths {
		if isEmpty(get(o, path)) {
			drop(o, path)
		}
	}
}

func isEmpty(v any) bool {
	switch v := v.(type) {
	case object:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil || v == "" || v == false || v == 0.0
}

// same compares as ARM does: an empty value is an absent one, and letter case does not count.
func same(a, b any) bool {
	if isEmpty(a) && isEmpty(b) {
		return true
	}
	if text, ok := a.(string); ok {
		return strings.EqualFold(text, as[string](b))
	}
	return reflect.DeepEqual(a, b)
}

// wholeMaps are the maps that a request replaces rather than adds to.
var wholeMaps = []string{"tags", "nodeLabels", "userAssignedIdentities", "config"}

// merge applies a request as AKS does: what is null or left out keeps its value.
func merge(into, from object) {
	for key, v := range from {
		child, isObject := v.(object)
		switch {
		case v == nil:
		case isObject:
			if as[object](into[key]) == nil || slices.Contains(wholeMaps, key) {
				into[key] = object{}
			}
			merge(as[object](into[key]), child)
		default:
			into[key] = cloneValue(v)
		}
	}
}

func withoutNulls(o object) object {
	out := object{}
	merge(out, o)
	return out
}

func clone(o object) object { return as[object](cloneValue(o)) }

// cloneValue also turns the Go literals used in this package into what encoding/json would have decoded.
func cloneValue(v any) any {
	switch v := v.(type) {
	case object:
		out := make(object, len(v))
		for key, child := range v {
			out[key] = cloneValue(child)
		}
		return out
	case []any:
		return cloneList(v)
	case []string:
		return cloneList(v)
	case int:
		return float64(v)
	}
	return v
}

func cloneList[T any](values []T) []any {
	out := make([]any, len(values))
	for i, v := range values {
		out[i] = cloneValue(v)
	}
	return out
}

// toObject converts a caller's value, which may hold any Go types, to plain JSON.
func toObject(v any) (object, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, fmt.Errorf("encoding the body: %w", err)
	}
	var o object
	if err := json.Unmarshal(data, &o); err != nil {
		return nil, fmt.Errorf("the body must be a JSON object: %w", err)
	}
	return o, nil
}

// locate finds the object and key that a caller's dotted path names. Such a path may index lists, and its keys may
// hold dots themselves, as those of tags and labels do. With create, missing objects are made on the way.
func locate(o object, path string, create bool) (object, string) {
	key, rest, more := strings.Cut(path, ".")
	if _, found := o[path]; found || !more {
		return o, path
	}
	if items, ok := o[key].([]any); ok {
		index, below, _ := strings.Cut(rest, ".")
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(items) && as[object](items[i]) != nil && below != "" {
			return locate(as[object](items[i]), below, create)
		}
		return nil, ""
	}
	child := obj(o, key)
	if create {
		child = ensure(o, key)
	}
	if slices.Contains(wholeMaps, key) {
		return child, rest
	}
	return locate(child, rest, create)
}
