package importer

import (
	"maps"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
)

// copyFields sets each field of a table that holds its value as ARM does, unless Azure has the default there.
func copyFields[S any](spec, body drift.Document, table fields.Table[S]) {
	for _, field := range table {
		if !isCopied(field) || field.ImportIf != "" && valueAt(body, field.ImportIf) != true {
			continue
		}
		declare(spec, field.Spec, valueAt(body, field.ARM), field.ValueIfUnset())
	}
}

func isCopied[S any](field fields.Field[S]) bool { return field.ARM != "" && !field.CustomImport }

func valueAt(body drift.Document, dotted string) any {
	return drift.Get(body, strings.Split(dotted, ".")...)
}

// declare sets a value at a dotted path, unless it is empty, zero, or what the field means when it is unset.
func declare(spec drift.Document, path string, value, ifUnset any) {
	var redundant bool
	switch value := value.(type) {
	case []any:
		redundant = len(value) == 0
	case drift.Document:
		redundant = len(value) == 0
	case string:
		text, _ := ifUnset.(string)
		redundant = value == "" || strings.EqualFold(value, text)
	case bool:
		flag, _ := ifUnset.(bool)
		redundant = value == flag
	default:
		redundant = value == nil || value == 0.0 || value == ifUnset
	}
	if !redundant {
		drift.Set(spec, value, strings.Split(path, ".")...)
	}
}

// entries returns the tags or labels without those that have one of the prefixes. It also leaves out any that
// clusterctl would take for a variable.
func entries(all drift.Document, othersPrefixes ...string) drift.Document {
	own := maps.Clone(all)
	maps.DeleteFunc(own, func(key string, value any) bool {
		for _, prefix := range othersPrefixes {
			if strings.HasPrefix(strings.ToLower(key), prefix) {
				return true
			}
		}
		text, ok := value.(string)
		return !ok || strings.Contains(key+text, "${")
	})
	return own
}
