package services

import (
	"errors"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// ErrUnreadable marks a failure to read a value that a patch refers to which is no fault of the spec.
var ErrUnreadable = errors.New("the API server could not be read")

// Patched returns the JSON of a model after the user's patches.
func Patched(model any, patch func(drift.Document) (drift.Document, error)) (drift.Document, error) {
	body, err := drift.From(model)
	if err != nil {
		return nil, err
	}
	if body, err = patch(body); err != nil && !errors.Is(err, ErrUnreadable) {
		return nil, azure.Stalled(infrav1.InvalidSpecReason, "%v", err)
	}
	return body, err
}

// Optional returns a value in the form of the SDK's models, where the zero value is left out.
func Optional[T ~string, S ~string](value S) *T {
	if value == "" {
		return nil
	}
	return new(T(value))
}

// Pointers returns a list in that form.
func Pointers(values []string) []*string {
	var pointers []*string
	for _, value := range values {
		pointers = append(pointers, &value)
	}
	return pointers
}

// PointerMap returns a map in that form.
func PointerMap(entries map[string]string) map[string]*string {
	if len(entries) == 0 {
		return nil
	}
	pointers := make(map[string]*string, len(entries))
	for key, value := range entries {
		pointers[key] = &value
	}
	return pointers
}
