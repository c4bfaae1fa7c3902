package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// readOnlyFlag is the bit in a property's flags that marks it as read-only.
const readOnlyFlag = 2

// resources maps the first part of a path to its type of resource.
var resources = map[string]string{
	"cluster": "Microsoft.ContainerService/managedClusters",
	"pool":    "Microsoft.ContainerService/managedClusters/agentPools",
}

// corrections holds the types that Bicep cannot express: it has no fractions and no base64 strings.
var corrections = map[string]string{
	"pool.properties.spotMaxPrice":                                   "number",
	"cluster.properties.securityProfile.customCATrustCertificates.*": "string",
}

// poolsOfCluster is a list whose elements are left out of the table, because each has just a pool's properties and its name.
const poolsOfCluster = "cluster.properties.agentPoolProfiles"

// reference is the index of a definition in its file.
type reference int

func (r *reference) UnmarshalJSON(data []byte) error {
	var object struct {
		Ref string `json:"$ref"`
	}
	if err := json.Unmarshal(data, &object); err != nil {
		return err
	}
	index, err := strconv.Atoi(strings.TrimPrefix(object.Ref, "#/"))
	*r = reference(index)
	return err
}

type definition struct {
	Kind       string `json:"$type"`
	Name       string
	Body       reference
	Properties map[string]struct {
		Type  reference
		Flags int
	}
	AdditionalProperties *reference
	ItemType             reference
	Elements             []reference
}

type field struct {
	jsonType string
	readOnly bool
}

// schema holds one file's definitions, and the fields found in them so far.
type schema struct {
	definitions []definition
	fields      map[string]field
}

// readFields returns the fields of clusters and pools by their paths.
func readFields(file, version string) (map[string]field, error) {
	s := schema{fields: map[string]field{}}
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &s.definitions)
	}
	if err != nil {
		return nil, err
	}
	for path, resource := range resources {
		name := resource + "@" + version
		i := slices.IndexFunc(s.definitions, func(d definition) bool { return d.Kind == "ResourceType" && d.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no %s", name)
		}
		if err := s.add(path, s.definitions[i].Body, false); err != nil {
			return nil, err
		}
		delete(s.fields, path+".apiVersion") // Bicep adds it; a request has it in the URL.
	}
	return s.fields, nil
}

// add records the field at a path, and every field below it.
func (s schema) add(path string, to reference, readOnly bool) error {
	d := s.definitions[to]
	jsonType, corrected := corrections[path]
	if !corrected {
		jsonType = s.jsonType(d)
	}
	s.fields[path] = field{jsonType, readOnly}
	switch {
	case jsonType == "":
		return fmt.Errorf("%s is a %s, which has no one JSON type; add it to corrections", path, d.Kind)
	case readOnly, path == poolsOfCluster:
		return nil
	case jsonType == "list":
		return s.add(path+".*", d.ItemType, false)
	case jsonType == "map":
		return s.add(path+".*", *d.AdditionalProperties, false)
	}
	for name, property := range d.Properties {
		if err := s.add(path+"."+name, property.Type, property.Flags&readOnlyFlag != 0); err != nil {
			return err
		}
	}
	return nil
}

// jsonType returns a definition's JSON type, or "" if it has no single one. An enum counts as a string, because Azure adds values
// to existing versions.
func (s schema) jsonType(d definition) string {
	switch d.Kind {
	case "StringType", "StringLiteralType":
		return "string"
	case "BooleanType":
		return "boolean"
	case "IntegerType":
		return "integer"
	case "ArrayType":
		return "list"
	case "ObjectType":
		if d.AdditionalProperties != nil {
			return "map"
		}
		return "object"
	case "UnionType":
		if !slices.ContainsFunc(d.Elements, func(member reference) bool { return s.jsonType(s.definitions[member]) != "string" }) {
			return "string"
		}
	}
	return ""
}
