// Package asopatch applies CAPZ's asoManagedClusterPatches and asoManagedClustersAgentPoolPatches.
//
// Each is a JSON or YAML merge patch (RFC 7386) written against an Azure Service Operator (ASO) object.
// This package translates it into a merge patch on the ARM body, or refuses it with the path, the reason and the remedy.
// No error holds a value from a patch, a Secret or a ConfigMap.
package asopatch

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

// Values reads the Secrets and ConfigMaps that a patch names, in the namespace of the object that carries it.
// Its errors are returned wrapped.
type Values interface {
	Secret(name, key string) (string, error)
	ConfigMap(name, key string) (string, error)
}

// ValidateCluster checks one of asoManagedClusterPatches, without reading the Secrets and ConfigMaps that it names.
func ValidateCluster(patch string) error {
	_, err := cluster.translate(patch, blankValues{})
	return err
}

// ValidatePool checks one of asoManagedClustersAgentPoolPatches.
func ValidatePool(patch string) error {
	_, err := pool.translate(patch, blankValues{})
	return err
}

// ApplyCluster returns a copy of a managed cluster's ARM body with the patches applied in order.
// The copy holds what encoding/json decodes into an any.
func ApplyCluster(body map[string]any, patches []string, values Values) (map[string]any, error) {
	return cluster.apply("asoManagedClusterPatches", body, patches, values)
}

// ApplyPool is like ApplyCluster for an agent pool, whose body has only properties.
func ApplyPool(body map[string]any, patches []string, values Values) (map[string]any, error) {
	return pool.apply("asoManagedClustersAgentPoolPatches", body, patches, values)
}

// NodeResourceGroup returns the node resource group after the cluster's patches are applied to name. It is empty if
// they remove it. Patches that cannot be translated are skipped, since they never reach Azure.
func NodeResourceGroup(name string, patches []string) string {
	for _, patch := range patches {
		body, _ := cluster.translate(patch, blankValues{})
		properties, _ := body["properties"].(map[string]any)
		if value, ok := properties["nodeResourceGroup"]; ok {
			name, _ = value.(string)
		}
	}
	return name
}

func (t target) apply(field path, body map[string]any, patches []string, values Values) (map[string]any, error) {
	if body == nil {
		body = map[string]any{}
	}
	if values == nil {
		values = blankValues{err: errors.New("no Secrets or ConfigMaps can be read here")}
	}
	document, err := json.Marshal(body)
	if err != nil {
		return nil, fmt.Errorf("encoding the body to patch: %w", err)
	}
	for i, patch := range patches {
		translated, err := t.translate(patch, values)
		if err == nil {
			document, err = merge(document, translated)
		}
		if err != nil {
			return nil, field.index(i).errorf("%w", err)
		}
	}
	var patched map[string]any
	if err := json.Unmarshal(document, &patched); err != nil {
		return nil, fmt.Errorf("decoding the patched body: %w", err)
	}
	return patched, nil
}

// translate turns a patch on the ASO object into one on the ARM body.
func (t target) translate(patch string, values Values) (map[string]any, error) {
	body := map[string]any{}
	parsed, err := parse(patch)
	if err != nil || parsed == nil {
		return body, err
	}
	object, err := translator{values: values}.object(t.object(), parsed, "")
	if err != nil {
		return nil, err
	}
	value, present := object["spec"]
	spec, ok := value.(map[string]any)
	if present && !ok {
		return nil, path("spec").errorf("null would remove the whole resource; set single fields to null, or drop the patch")
	}
	properties := map[string]any{}
	for name, value := range spec {
		if slices.Contains(t.topLevel, name) {
			body[name] = value
		} else {
			properties[name] = value
		}
	}
	if len(properties) > 0 {
		body["properties"] = properties
	}
	return body, nil
}

func merge(document []byte, patch map[string]any) ([]byte, error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	// ASO's list of identities replaces the old one, whereas the map that it becomes would be merged into it.
	if identity, _ := patch["identity"].(map[string]any); identity["userAssignedIdentities"] != nil {
		if document, err = jsonpatch.MergePatch(document, []byte(`{"identity":{"userAssignedIdentities":null}}`)); err != nil {
			return nil, err
		}
	}
	return jsonpatch.MergePatch(document, data)
}

// blankValues answers every look-up with an empty value and err.
type blankValues struct{ err error }

func (v blankValues) Secret(_, _ string) (string, error)    { return "", v.err }
func (v blankValues) ConfigMap(_, _ string) (string, error) { return "", v.err }
