package webhooks

import (
	"context"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// mutator applies a kind's defaults. It differs from controller-runtime's defaulter in dropping nulls,
// which Helm charts render for unset values and which a server-side apply would otherwise fail on.
type mutator[T client.Object] struct {
	rules[T]
	empty T
}

func (m mutator[T]) Handle(_ context.Context, req admission.Request) admission.Response {
	mutated, err := m.mutate(req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	return admission.PatchResponseFromRaw(req.Object.Raw, mutated)
}

func (m mutator[T]) mutate(req admission.Request) ([]byte, error) {
	var doc map[string]any
	if err := json.Unmarshal(req.Object.Raw, &doc); err != nil {
		return nil, err
	}
	dropNulls(doc)
	cleaned, err := json.Marshal(doc)
	if err != nil || m.setDefaults == nil {
		return cleaned, err
	}

	obj := clone(m.empty)
	if err := json.Unmarshal(cleaned, obj); err != nil {
		return nil, err
	}
	if req.Operation == admissionv1.Update {
		old := clone(m.empty)
		if err := json.Unmarshal(req.OldObject.Raw, old); err != nil {
			return nil, fmt.Errorf("reading the stored object: %w", err)
		}
		if m.inherit != nil {
			m.inherit(obj, old)
		}
	} else if m.generate != nil {
		if err := m.generate(obj); err != nil {
			return nil, err
		}
	}
	m.setDefaults(obj)

	defaulted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	dropNulls(defaulted)
	return json.Marshal(overlay(doc, map[string]any{
		"metadata": map[string]any{"labels": labelsOf(defaulted)},
		"spec":     defaulted["spec"],
	}))
}

func labelsOf(doc map[string]any) any {
	metadata, _ := doc["metadata"].(map[string]any)
	return metadata["labels"]
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if child == nil {
				delete(value, key)
			}
			dropNulls(child)
		}
	case []any:
		for _, child := range value {
			dropNulls(child)
		}
	}
}

// overlay writes top over base and removes nothing, so that the empty lists and strings
// that a user wrote are stored as written and GitOps tools see no difference.
func overlay(base, top any) any {
	switch top := top.(type) {
	case map[string]any:
		if base, ok := base.(map[string]any); ok {
			for key, child := range top {
				if child != nil {
					base[key] = overlay(base[key], child)
				}
			}
			return base
		}
	case []any:
		if base, ok := base.([]any); ok && len(base) == len(top) {
			for i := range top {
				base[i] = overlay(base[i], top[i])
			}
			return base
		}
	}
	return top
}
