package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// field is one row of a table.
type field struct{ path, typeName, rules, description string }

// standardTypes recognizes Kubernetes' own types by a field that only they have. The reference does not list their fields.
var standardTypes = map[string]string{"fieldPath": "ObjectReference", "matchExpressions": "LabelSelector"}

// fields lists everything under parent, depth first and by name.
func fields(prefix string, parent schema) []field {
	var rows []field
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		s := parent.Properties[name]
		rows = append(rows, field{prefix + name, typeName(s), rules(s, slices.Contains(parent.Required, name)), description(name, s)})
		switch {
		case s.Items != nil:
			rows = append(rows, fields(prefix+name+"[].", *s.Items.Schema)...)
		case standardType(s) == "":
			rows = append(rows, fields(prefix+name+".", s)...)
		}
	}
	return rows
}

func standardType(s schema) string {
	for property, name := range standardTypes {
		if _, found := s.Properties[property]; found {
			return name
		}
	}
	return ""
}

func typeName(s schema) string {
	switch {
	case s.XIntOrString:
		return "quantity"
	case s.Items != nil:
		return "list of " + typeName(*s.Items.Schema)
	case s.AdditionalProperties != nil:
		return "map of " + typeName(*s.AdditionalProperties.Schema)
	case standardType(s) != "":
		return standardType(s)
	case s.Format == "date-time":
		return "time"
	}
	return s.Type
}

func rules(s schema, required bool) string {
	var found []string
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	if s.Default != nil {
		add("default `%s`", strings.Trim(string(s.Default.Raw), `"`))
	} else if required {
		add("required")
	}
	if len(s.Enum) > 0 {
		values := make([]string, len(s.Enum))
		for i, value := range s.Enum {
			values[i] = "`" + strings.Trim(string(value.Raw), `"`) + "`"
		}
		add("one of %s", strings.Join(values, ", "))
	}
	if s.Pattern != "" && !s.XIntOrString {
		add("matches `%s`", s.Pattern)
	}
	for _, limits := range []string{
		bounds(s.Minimum, s.Maximum, ""),
		bounds(s.MinLength, s.MaxLength, "length "),
		bounds(s.MinItems, s.MaxItems, "length "),
	} {
		if limits != "" {
			add("%s", limits)
		}
	}
	return strings.Join(found, "; ")
}

func bounds[N int64 | float64](low, high *N, what string) string {
	text := func(n *N) string { return strconv.FormatFloat(float64(*n), 'f', -1, 64) }
	switch {
	case low != nil && high != nil:
		return what + text(low) + " to " + text(high)
	case low != nil:
		return what + "at least " + text(low)
	case high != nil:
		return what + "at most " + text(high)
	}
	return ""
}

// description drops the field's name from the start of its comment: "sku is the VM size" becomes "The VM size".
func description(name string, s schema) string {
	text := strings.TrimPrefix(prose(s.Description), name+" ")
	for _, verb := range []string{"is ", "are "} {
		text = strings.TrimPrefix(text, verb)
	}
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// prose joins the lines of a comment into one.
func prose(comment string) string {
	return strings.Join(strings.Fields(comment), " ")
}
