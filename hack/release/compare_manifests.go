package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// crd is the part of a CustomResourceDefinition on which manifests, scripts and stored objects depend.
type crd struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Names    struct{ ShortNames []string }
		Versions []crdVersion
	}
}

type crdVersion struct {
	Name   string
	Served bool
	Schema struct{ OpenAPIV3Schema *schema }
}

type schema struct {
	Type                        string
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
	Required                    []string
	Enum                        []any
	Default                     any
	KeepsUnknown                bool `json:"x-kubernetes-preserve-unknown-fields"`
}

// repositoryBreaks compares two versions' folders of a clusterctl repository.
func repositoryBreaks(older, newer string) ([]string, error) {
	files, err := os.ReadDir(older)
	if err != nil {
		return nil, err
	}
	var breaks []string
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(newer, file.Name())); err != nil {
			breaks = append(breaks, file.Name()+": removed")
			continue
		}
		if !strings.HasSuffix(file.Name(), "-components.yaml") {
			continue
		}
		before, err := readCRDs(filepath.Join(older, file.Name()))
		if err != nil {
			return nil, err
		}
		after, err := readCRDs(filepath.Join(newer, file.Name()))
		if err != nil {
			return nil, err
		}
		for name, was := range before {
			breaks = append(breaks, crdBreaks(was, after[name])...)
		}
	}
	return breaks, nil
}

func readCRDs(components string) (map[string]*crd, error) {
	data, err := os.ReadFile(components)
	if err != nil {
		return nil, err
	}
	crds := map[string]*crd{}
	for document := range strings.SplitSeq(string(data), "\n---\n") {
		var object crd
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return nil, fmt.Errorf("%s: %w", components, err)
		}
		if object.Kind == "CustomResourceDefinition" {
			crds[object.Metadata.Name] = &object
		}
	}
	return crds, nil
}

func crdBreaks(was, is *crd) []string {
	name := "CRD " + was.Metadata.Name
	if is == nil {
		return []string{name + ": removed"}
	}
	var breaks []string
	for _, short := range was.Spec.Names.ShortNames {
		if !slices.Contains(is.Spec.Names.ShortNames, short) {
			breaks = append(breaks, name+": short name "+short+": removed")
		}
	}
	for _, version := range was.Spec.Versions {
		i := slices.IndexFunc(is.Spec.Versions, func(v crdVersion) bool { return v.Name == version.Name && v.Served })
		switch {
		case !version.Served:
			// Nobody can have used this version.
		case i < 0:
			breaks = append(breaks, name+": "+version.Name+": no longer served")
		default:
			before, after := version.Schema.OpenAPIV3Schema, is.Spec.Versions[i].Schema.OpenAPIV3Schema
			breaks = append(breaks, schemaBreaks(name+": "+version.Name, before, after)...)
		}
	}
	return breaks
}

func schemaBreaks(path string, was, is *schema) []string {
	switch {
	case was == nil:
		return nil
	case is == nil:
		return []string{path + ": removed"}
	case was.Type != is.Type:
		return []string{fmt.Sprintf("%s: changed from %s to %s", path, was.Type, is.Type)}
	}
	breaks := slices.Concat(
		valueBreaks(path, was, is),
		schemaBreaks(path+"[]", was.Items, is.Items),
		schemaBreaks(path+".*", was.AdditionalProperties, is.AdditionalProperties),
	)
	for name, property := range was.Properties {
		breaks = append(breaks, schemaBreaks(path+"."+name, property, is.Properties[name])...)
	}
	for _, name := range is.Required {
		property := is.Properties[name]
		hasDefault := property != nil && property.Default != nil
		if !slices.Contains(was.Required, name) && !hasDefault {
			breaks = append(breaks, path+"."+name+": now required")
		}
	}
	return breaks
}

func valueBreaks(path string, was, is *schema) []string {
	var breaks []string
	if was.KeepsUnknown && !is.KeepsUnknown {
		breaks = append(breaks, path+": no longer keeps unknown fields")
	}
	if was.Default != nil && !reflect.DeepEqual(was.Default, is.Default) {
		breaks = append(breaks, fmt.Sprintf("%s: default changed from %v to %v", path, was.Default, is.Default))
	}
	if was.Enum == nil && is.Enum != nil {
		breaks = append(breaks, fmt.Sprintf("%s: now limited to %v", path, is.Enum))
	}
	for _, value := range was.Enum {
		if is.Enum != nil && !slices.ContainsFunc(is.Enum, func(v any) bool { return reflect.DeepEqual(v, value) }) {
			breaks = append(breaks, fmt.Sprintf("%s: value %v: removed", path, value))
		}
	}
	return breaks
}
