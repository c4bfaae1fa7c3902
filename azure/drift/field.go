package drift

import (
	"maps"
	"slices"
	"strings"
)

// field is one thing that can be declared: a value, an entry of a free-form map, or a named element of a list.
type field struct {
	path   []string
	value  any
	rule   Rule
	parent Rule
}

var (
	escape   = strings.NewReplacer("~", "~0", "/", "~1")
	unescape = strings.NewReplacer("~1", "/", "~0", "~")
)

func (r Rules) field(path []string, value any) field {
	return field{path: path, value: value, rule: r.At(path), parent: r.At(path[:len(path)-1])}
}

// parse is the reverse of pointer.
func (r Rules) parse(pointer string) field {
	path := strings.Split(strings.TrimPrefix(strings.TrimPrefix(pointer, confidentialMark), "/"), "/")
	for i := range path {
		path[i] = unescape.Replace(path[i])
	}
	return r.field(path, nil)
}

// pointer names the field as a JSON pointer, with an element's name in place of its index.
func (f field) pointer() string {
	var text strings.Builder
	for _, segment := range f.path {
		text.WriteString("/" + escape.Replace(segment))
	}
	return text.String()
}

// identity returns a key that is the same for all spellings of one field.
func (f field) identity() string {
	if f.parent.ExactKeys {
		return f.pointer()
	}
	return strings.ToLower(f.pointer())
}

// nests reports whether one of two fields lies within the other, so that to clear one would undo the other.
func (f field) nests(other field) bool {
	depth := min(len(f.path), len(other.path))
	return len(f.path) != len(other.path) && slices.EqualFunc(f.path[:depth], other.path[:depth], strings.EqualFold)
}

func (f field) name() string { return f.path[len(f.path)-1] }

// declared lists the fields of a document in a stable order.
func (r Rules) declared(object Document, path []string) []field {
	var fields []field
	for _, key := range slices.Sorted(maps.Keys(object)) {
		f := r.field(append(slices.Clip(path), key), object[key])
		nested, isObject := f.value.(Document)
		list, isList := f.value.([]any)
		switch {
		case f.value == nil, f.rule.ReadOnly:
		case f.parent.Entries:
			fields = append(fields, f)
		case f.value == "", f.rule.ZeroIsUnset && isZero(f.value):
		case isObject && !f.rule.Whole && f.rule.Elements == nil:
			fields = append(fields, r.declared(nested, f.path)...)
		case isList && f.rule.Elements != nil:
			fields = append(fields, r.elements(f, list)...)
		default:
			fields = append(fields, f)
		}
	}
	return fields
}

// elements lists the fields of a list. If two have the same name the last one counts, or each would undo the other
// forever.
func (r Rules) elements(list field, values []any) []field {
	var fields []field
	for _, value := range values {
		if isBlank(value) {
			continue
		}
		f := r.field(append(slices.Clip(list.path), list.rule.Elements(value)), value)
		fields = append(slices.DeleteFunc(fields, func(other field) bool { return other.identity() == f.identity() }), f)
	}
	return fields
}

// in returns the field's value in a document, or nil.
func (f field) in(document Document) any {
	container := Get(document, f.path[:len(f.path)-1]...)
	if f.parent.Elements != nil {
		list, _ := container.([]any)
		if i := slices.IndexFunc(list, f.isElement); i >= 0 {
			return list[i]
		}
		return nil
	}
	object, _ := container.(Document)
	return object[f.keyIn(object)]
}

// set gives the field a value in a document. Nil removes it and leaves its container, since only an explicitly
// empty map or list makes Azure clear the last entry.
func (f field) set(document Document, value any) {
	above := f.path[:len(f.path)-1]
	if f.parent.Elements != nil {
		list, _ := Get(document, above...).([]any)
		list = slices.DeleteFunc(append([]any{}, list...), f.isElement)
		if value != nil {
			list = append(list, value)
		}
		Set(document, list, above...)
		return
	}
	object := ensure(document, above)
	if value == nil {
		delete(object, f.keyIn(object))
		return
	}
	object[f.keyIn(object)] = value
}

func (f field) isElement(element any) bool {
	if f.parent.ExactKeys {
		return f.parent.Elements(element) == f.name()
	}
	return strings.EqualFold(f.parent.Elements(element), f.name())
}

func (f field) keyIn(object Document) string {
	if f.parent.ExactKeys {
		return f.name()
	}
	return spelling(object, f.name())
}
