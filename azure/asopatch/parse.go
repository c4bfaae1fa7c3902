package asopatch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"
)

const (
	maxBytes = 256 << 10 // room for the ten certificates that customCATrustCertificates may hold
	maxDepth = 32
)

var (
	errTooLarge = fmt.Errorf("the patch is larger than %d KiB; shorten it or split it into several", maxBytes>>10)
	errTooDeep  = fmt.Errorf("the patch is nested more than %d levels deep, which no AKS field is; check its brackets and indentation",
		maxDepth)
)

// parse reads a JSON or YAML patch into maps, lists, strings, booleans, int64 and float64. An empty patch is nil.
func parse(patch string) (any, error) {
	switch {
	case len(patch) > maxBytes:
		return nil, errTooLarge
	case !utf8.ValidString(patch):
		return nil, errors.New("the patch is not UTF-8 text; write it as JSON or YAML")
	case json.Valid([]byte(patch)): // The YAML parser refuses some JSON, such as surrogate pairs.
		return parseJSON(patch)
	default:
		return parseYAML(patch)
	}
}

func parseJSON(patch string) (any, error) {
	var value any
	duplicates, err := strictjson.UnmarshalStrict([]byte(patch), &value, strictjson.DisallowDuplicateFields)
	switch {
	case err != nil:
		return nil, errors.New("the patch holds a number that is out of range; correct it")
	case depth(value) > maxDepth:
		return nil, errTooDeep
	case len(duplicates) > 0:
		return nil, fmt.Errorf("%s; keep one of them", clip(duplicates[0].Error(), 300))
	}
	return value, nil
}

func depth(value any) int {
	below := 0
	switch value := value.(type) {
	case map[string]any:
		for _, v := range value {
			below = max(below, depth(v))
		}
	case []any:
		for _, v := range value {
			below = max(below, depth(v))
		}
	default:
		return 0
	}
	return below + 1
}

func parseYAML(patch string) (any, error) {
	var content *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(patch)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && content == nil:
			return nil, nil
		case errors.Is(err, io.EOF):
			return (&yamlReader{budget: 2 * maxBytes}).value(content, "", 1)
		case err != nil:
			return nil, syntaxError(err)
		case document.Content[0].ShortTag() == "!!null" && document.Content[0].Value == "":
			// A stray --- holds nothing that could be lost.
		case content != nil:
			return nil, errors.New("the patch holds several YAML documents; make each one a patch of its own")
		default:
			content = document.Content[0]
		}
	}
}

// quotedAnchor matches the one part of a syntax error that repeats the input, which may be a password that starts with *.
var quotedAnchor = regexp.MustCompile(`anchor '.*' `)

func syntaxError(err error) error {
	if strings.Contains(err.Error(), "exceeded max depth") {
		return errTooDeep
	}
	detail := quotedAnchor.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "anchor ")
	return fmt.Errorf("the patch is neither JSON nor YAML (%s); correct its syntax", detail)
}

// yamlReader converts YAML nodes itself, since the usual conversion rewrites keys such as on and 1.10.
type yamlReader struct {
	// budget is roughly the bytes left to produce. It stops aliases from expanding without bound.
	budget int
}

func (r *yamlReader) value(n *yaml.Node, at path, level int) (any, error) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	r.budget -= len(n.Value) + 1
	if r.budget < 0 {
		return nil, fmt.Errorf("with its aliases expanded, %w", errTooLarge)
	}
	switch {
	case n.Kind == yaml.ScalarNode:
		return scalar(n, at)
	case level > maxDepth:
		return nil, errTooDeep
	case n.Kind == yaml.MappingNode:
		return r.mapping(n, at, level)
	}
	list := make([]any, len(n.Content))
	for i, item := range n.Content {
		var err error
		if list[i], err = r.value(item, at.index(i), level+1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (r *yamlReader) mapping(n *yaml.Node, at path, level int) (any, error) {
	object := map[string]any{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if key.Kind != yaml.ScalarNode || key.ShortTag() == "!!merge" {
			return nil, at.errorf("the key on line %d is a merge key, an alias or a collection; write the fields out", key.Line)
		}
		if _, ok := object[key.Value]; ok {
			return nil, at.child(key.Value).errorf("duplicate field on line %d; keep one of them", key.Line)
		}
		r.budget -= len(key.Value)
		value, err := r.value(n.Content[i+1], at.child(key.Value), level+1)
		if err != nil {
			return nil, err
		}
		object[key.Value] = value
	}
	return object, nil
}

func scalar(n *yaml.Node, at path) (any, error) {
	switch n.ShortTag() {
	case "!!null":
		return nil, nil
	case "!!timestamp":
		return n.Value, nil
	case "!!str", "!!bool":
		// Kubernetes reads YAML 1.1, where a bare yes or off is a boolean. Decoding into a bool follows that.
		var b bool
		if (n.Style == 0 || n.ShortTag() == "!!bool") && n.Decode(&b) == nil {
			return b, nil
		}
		return n.Value, nil
	case "!!int", "!!float":
		var f float64
		if n.Decode(&f) == nil && !math.IsInf(f, 0) && !math.IsNaN(f) {
			return f, nil
		}
	}
	return nil, at.errorf("the value on line %d has no JSON form; write a string, a finite number or a boolean", n.Line)
}
