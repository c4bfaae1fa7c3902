package inmemory

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const namespaceKind = "Namespace"

// These are kube-apiserver's limits on the cost of CEL rules.
const (
	ruleCost   = 1_000_000
	objectCost = 10_000_000
)

// document is an object as decoded JSON.
type document = map[string]any

// kind holds what differs between the kinds that are served.
type kind struct {
	schema.GroupVersionKind
	plural     string
	namespaced bool
	// custom is set for a kind that a CRD defines. Only such a kind has a generation.
	custom bool
	// hasStatus is set for a kind whose status is a subresource.
	hasStatus bool
	// normalize drops unknown fields and adds defaults. It may change its argument.
	normalize func(document) (document, error)
	// validate checks one top-level field, such as spec. For a new object, old is nil.
	validate func(ctx context.Context, name string, old, object document) field.ErrorList
}

func (k *kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.plural}
}

// apiPath is where the kind's group and version are served.
func (k *kind) apiPath() string {
	if k.Group == "" {
		return "/api/" + k.Version
	}
	return "/apis/" + k.GroupVersion().String()
}

func builtInKinds(scheme *runtime.Scheme) []*kind {
	kinds := []*kind{
		{GroupVersionKind: corev1.SchemeGroupVersion.WithKind(namespaceKind), plural: "namespaces"},
		{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Secret"), plural: "secrets", namespaced: true},
		{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), plural: "configmaps", namespaced: true},
		{GroupVersionKind: eventsv1.SchemeGroupVersion.WithKind("Event"), plural: "events", namespaced: true},
	}
	for _, k := range kinds {
		k.validate = func(context.Context, string, document, document) field.ErrorList { return nil }
		k.normalize = func(object document) (document, error) {
			typed, err := scheme.New(k.GroupVersionKind)
			if err != nil {
				return nil, err
			}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, typed); err != nil {
				return nil, err
			}
			setBuiltInDefaults(typed)
			return runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		}
	}
	return kinds
}

func setBuiltInDefaults(object runtime.Object) {
	switch object := object.(type) {
	case *corev1.Namespace:
		labels := map[string]string{}
		maps.Copy(labels, object.Labels)
		labels[corev1.LabelMetadataName] = object.Name
		object.Labels, object.Status.Phase = labels, corev1.NamespaceActive
	case *corev1.Secret:
		if object.Type == "" {
			object.Type = corev1.SecretTypeOpaque
		}
		data := map[string][]byte{}
		maps.Copy(data, object.Data)
		for key, text := range object.StringData {
			data[key] = []byte(text)
		}
		object.Data, object.StringData = data, nil
	}
}

// customKind serves the version of a CRD that is stored.
func customKind(definition *apiextensionsv1.CustomResourceDefinition) (*kind, error) {
	stored := slices.IndexFunc(definition.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage })
	if stored < 0 {
		return nil, errors.New("no version is stored")
	}
	version := definition.Spec.Versions[stored]
	var root apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &root, nil); err != nil {
		return nil, err
	}
	structure, err := structuralschema.NewStructural(&root)
	if err != nil {
		return nil, err
	}
	fields := map[string]*fieldSchema{}
	for name, properties := range root.Properties {
		if fields[name], err = newFieldSchema(&properties, slices.Contains(root.Required, name)); err != nil {
			return nil, err
		}
	}
	return &kind{
		GroupVersionKind: schema.GroupVersionKind{Group: definition.Spec.Group, Version: version.Name, Kind: definition.Spec.Names.Kind},
		plural:           definition.Spec.Names.Plural,
		namespaced:       definition.Spec.Scope == apiextensionsv1.NamespaceScoped,
		custom:           true,
		hasStatus:        version.Subresources != nil && version.Subresources.Status != nil,
		normalize: func(object document) (document, error) {
			pruning.Prune(object, structure, true)
			defaulting.PruneNonNullableNullsWithoutDefaults(object, structure)
			defaulting.Default(object, structure)
			return object, nil
		},
		validate: func(ctx context.Context, name string, old, object document) field.ErrorList {
			if fields[name] == nil {
				return nil
			}
			return fields[name].validate(ctx, field.NewPath(name), old[name], object[name])
		},
	}, nil
}

// fieldSchema is the schema of one top-level field. Checking them apart lets a write skip those that it leaves alone.
type fieldSchema struct {
	required  bool
	structure *structuralschema.Structural
	openAPI   validation.SchemaValidator
	rules     *cel.Validator
}

func newFieldSchema(properties *apiextensions.JSONSchemaProps, required bool) (*fieldSchema, error) {
	structure, err := structuralschema.NewStructural(properties)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(properties)
	return &fieldSchema{required: required, structure: structure, openAPI: openAPI, rules: cel.NewValidator(structure, false, ruleCost)}, err
}

func (s *fieldSchema) validate(ctx context.Context, path *field.Path, old, value any) field.ErrorList {
	if value == nil {
		if s.required {
			return field.ErrorList{field.Required(path, "")}
		}
		return nil
	}
	faults := validation.ValidateCustomResource(path, value, s.openAPI)
	if block, ok := value.(document); ok {
		faults = append(faults, listtype.ValidateListSetsAndMaps(path, s.structure, block)...)
	}
	if len(faults) == 0 && s.rules != nil {
		faults, _ = s.rules.Validate(ctx, path, s.structure, value, old, objectCost)
	}
	return faults
}
