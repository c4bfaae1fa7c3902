package services

import (
	"errors"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// ErrUnreadable marks a failure to read a Secret or a ConfigMap that a patch refers to, where the spec is not to blame.
var ErrUnreadable = errors.New("the API server could not be read")

// Patched returns the JSON of a model after the user's patches.
func Patched(model any, patch func(drift.Document) (drift.Document, error)) (drift.Document, error) {
	body, err := drift.From(model)
	if err != nil {
		return nil, err
	}
	body, err = patch(body)
	if err != nil && !errors.Is(err, ErrUnreadable) {
		return nil, azure.Stalled(infrav1.InvalidSpecReason, "%v", err)
	}
	return body, err
}

// Optional returns a string as the SDK's models hold it: as a pointer that is nil for "".
func Optional[T ~string, S ~string](value S) *T {
	if value == "" {
		return nil
	}
	return new(T(value))
}

// Pointers returns a list as the SDK's models hold it.
func Pointers(values []string) []*string {
	var pointers []*string
	for _, value := range values {
		pointers = append(pointers, &value)
	}
	return pointers
}

// PointerMap returns a map as the SDK's models hold it.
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
