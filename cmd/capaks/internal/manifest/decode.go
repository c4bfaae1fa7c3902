package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	openType        = reflect.TypeFor[any]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

// decoder turns one object's nodes into JSON values, holding each against the Go type that is to receive it.
type decoder struct {
	*loader
	file string
	// secret keeps values out of messages.
	secret bool
	lines  map[string]int
	faults []error
}

func (d *decoder) fault(node *yaml.Node, path, format string, args ...any) {
	if path != "" {
		format, args = "%.200s: "+format, append([]any{path}, args...)
	}
	if len(d.faults) <= maxFaults {
		d.faults = append(d.faults, Position{d.file, node.Line}.Errorf(format, args...))
	}
}

// spend counts a node. Aliases can make a small file endless.
func (d *decoder) spend(node *yaml.Node, depth int) bool {
	if d.values > maxValues {
		return false
	}
	if d.values += 1 + len(node.Value)/64; d.values > maxValues || depth > maxDepth {
		d.values = maxValues + 1
		d.loader.faults = append(d.loader.faults, Position{d.file, node.Line}.Errorf(
			"with its aliases expanded, the input has more than %d values or is nested more than %d deep", maxValues, maxDepth))
	}
	return d.values <= maxValues
}

type entry struct{ key, value *yaml.Node }

// entries lists the members of a mapping, with those that "<<" merges in.
func (d *decoder) entries(node *yaml.Node, path string, depth int) []entry {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := resolved(pair[0]), resolved(pair[1])
		if !d.spend(key, depth) {
			return nil
		}
		switch line, twice := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			d.fault(key, path, "a key must be text; if this is a template, render it first")
		case key.Tag == mergeTag:
			merged = append(merged, d.merge(value, path, depth+1)...)
		case twice:
			d.fault(key, join(path, key.Value), "this is already set on line %d; remove one, or put --- between two objects", line)
		default:
			seen[key.Value], own = key.Line, append(own, entry{key, value})
		}
	}
	for _, e := range merged {
		if _, overridden := seen[e.key.Value]; !overridden {
			seen[e.key.Value], own = e.key.Line, append(own, e)
		}
	}
	return own
}

func (d *decoder) merge(node *yaml.Node, path string, depth int) (merged []entry) {
	sources := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		sources = node.Content
	}
	for _, source := range sources {
		if source = resolved(source); source.Kind != yaml.MappingNode {
			d.fault(source, path, "<< needs a mapping, or a list of them")
		}
		merged = append(merged, d.entries(source, path, depth)...)
	}
	return merged
}

// value returns nil for a null, and after a fault.
func (d *decoder) value(node *yaml.Node, into reflect.Type, path string, depth int) any {
	if node = resolved(node); !d.spend(node, depth) || isNull(node) || d.holdsVariable(node, path) {
		return nil
	}
	for into.Kind() == reflect.Pointer {
		into = into.Elem()
	}
	if reflect.PointerTo(into).Implements(unmarshalerType) {
		return d.selfDecoding(node, into, path, depth)
	}
	isBytes := into == reflect.TypeFor[[]byte]()
	switch kind, open := into.Kind(), into == openType; {
	case node.Kind == yaml.MappingNode && (open || kind == reflect.Struct || kind == reflect.Map):
		return d.mapping(node, into, path, depth)
	case node.Kind == yaml.SequenceNode && (open || kind == reflect.Slice && !isBytes):
		list := make([]any, len(node.Content))
		for i, element := range node.Content {
			path := fmt.Sprintf("%s[%d]", path, i)
			if d.lines[path] = element.Line; isNull(resolved(element)) && !open {
				d.fault(element, path, "this item is empty; fill it in, or remove its dash")
			}
			list[i] = d.value(element, elementOf(into), path, depth+1)
		}
		return list
	case node.Kind == yaml.ScalarNode && isBytes:
		return d.scalar(node, reflect.TypeFor[string](), path)
	case node.Kind == yaml.ScalarNode:
		return d.scalar(node, into, path)
	default:
		d.fault(node, path, "this must be %s", describe(into))
		return nil
	}
}

// selfDecoding is for types such as a quantity, a time or raw JSON.
func (d *decoder) selfDecoding(node *yaml.Node, into reflect.Type, path string, depth int) any {
	value := d.value(node, openType, path, depth)
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, reflect.New(into).Interface())
	}
	if err != nil {
		d.fault(node, path, "%.200s", err.Error())
	}
	return value
}

func (d *decoder) holdsVariable(node *yaml.Node, path string) bool {
	name := variable.FindStringSubmatch(node.Value)
	// kubectl's copy of the object repeats whatever is reported at its own line.
	if name == nil || d.LiteralVariables || strings.HasSuffix(path, "/last-applied-configuration") {
		return false
	}
	d.fault(node, path, "%s", leftover(name[1]))
	return true
}

func (d *decoder) mapping(node *yaml.Node, into reflect.Type, path string, depth int) map[string]any {
	var fields map[string]reflect.Type
	if into.Kind() == reflect.Struct {
		fields = fieldsOf(into)
	}
	object := map[string]any{}
	for _, e := range d.entries(node, path, depth) {
		name, member := e.key.Value, join(path, e.key.Value)
		d.lines[member] = e.key.Line
		fieldType := fields[name]
		switch {
		case member == "status" || member == "metadata.managedFields" || d.holdsVariable(e.key, path):
			continue
		case fields != nil && fieldType == nil:
			d.fault(e.key, member, "there is no such field%s", suggestion(name, fields))
			continue
		case tagOf(e.key) != stringTag && fmt.Sprint(d.scalar(e.key, openType, member)) != name:
			d.fault(e.key, member, "without quotes this key is not read as it is written; write %q", name)
			continue
		case fields == nil:
			fieldType = elementOf(into)
		}
		if value := d.value(e.value, fieldType, member, depth+1); value != nil || into == openType {
			object[name] = value
		}
	}
	return object
}

func (d *decoder) scalar(node *yaml.Node, into reflect.Type, path string) any {
	tag, open := tagOf(node), into == openType
	var number float64
	isNumber := (tag == intTag || tag == floatTag) && node.Decode(&number) == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	zero := reflect.Zero(into)
	switch isInteger := isNumber && number == math.Trunc(number) && math.Abs(number) < 1<<53; {
	case tag == stringTag && (open || into.Kind() == reflect.String):
		return node.Value
	case tag == boolTag && (open || into.Kind() == reflect.Bool):
		return oldBooleans[node.Value] || strings.EqualFold(node.Value, "true")
	case isInteger && (open || zero.CanInt() && !zero.OverflowInt(int64(number))):
		return int64(number)
	case isNumber && (open || zero.CanFloat()):
		return number
	case d.secret:
		d.fault(node, path, "this must be %s", describe(into))
	case into.Kind() == reflect.String && isNumber:
		d.fault(node, path, "without quotes %.40s is the number %s, and this must be text; write %.42q", node.Value, strconv.FormatFloat(number, 'g', -1, 64), node.Value)
	case into.Kind() == reflect.String:
		d.fault(node, path, "without quotes %.40s is not text; write %.42q", node.Value, node.Value)
	case node.Style != 0 && tagOf(&yaml.Node{Kind: yaml.ScalarNode, Value: node.Value}) != stringTag && (zero.CanInt() || into.Kind() == reflect.Bool):
		d.fault(node, path, "this must be %s, without quotes", describe(into))
	default:
		d.fault(node, path, "this must be %s", describe(into))
	}
	return nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a mapping of keys to values"
	case reflect.Int32:
		return "a whole number that fits in 32 bits"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	default:
		return "a finite number"
	}
}

func elementOf(t reflect.Type) reflect.Type {
	if t == openType {
		return t
	}
	return t.Elem()
}

// fieldsOf maps the JSON names of a struct to their types.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

func suggestion(name string, fields map[string]reflect.Type) string {
	for _, known := range slices.Sorted(maps.Keys(fields)) {
		if near(name, known) {
			return "; did you mean " + known + "?"
		}
	}
	return "; check its spelling and its indentation"
}

// near reports whether two words are at most two edits apart, letter case aside.
func near(a, b string) bool { return within(strings.ToLower(a), strings.ToLower(b), 2) }

func within(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	return edits > 0 && (within(a[1:], b, edits-1) || within(a, b[1:], edits-1) || within(a[1:], b[1:], edits-1))
}
