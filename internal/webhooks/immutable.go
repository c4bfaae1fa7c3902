package webhooks

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/capaks/cluster-api-provider-aks/azure/fields"
)

// refuseChange refuses an edit of the field that a row describes. A row without a comparison has a check of its own, or none.
func refuseChange[S any](f *findings, root *field.Path, row fields.Field[S], old, spec *S) {
	if row.Compare == nil {
		return
	}
	if was, now, changed := row.Compare(old, spec); changed {
		f.changed(childAt(root, row.Spec), was, now)
	}
}

// forTemplates returns the rows of a table that apply to templates too.
func forTemplates[S any](table fields.Table[S]) fields.Table[S] {
	return slices.DeleteFunc(slices.Clone(table), func(row fields.Field[S]) bool { return row.TemplateMayChange })
}

// childAt returns the field at a dotted path below root.
func childAt(root *field.Path, dotted string) *field.Path {
	names := strings.Split(dotted, ".")
	return root.Child(names[0], names[1:]...)
}

// immutable refuses any change to a value, including setting or unsetting it.
func (f *findings) immutable(path *field.Path, old, value any) {
	if !equality.Semantic.DeepEqual(old, value) {
		f.changed(path, old, value)
	}
}

// changed refuses a change to an immutable field, and says which value it must keep.
func (f *findings) changed(path *field.Path, old, value any) {
	if reflect.ValueOf(old).IsZero() {
		f.invalid(path, value, "is immutable and must stay unset")
		return
	}
	text, err := json.Marshal(old)
	if err != nil {
		f.failed(path, err)
		return
	}
	f.invalid(path, value, "is immutable and must stay %s", text)
}
