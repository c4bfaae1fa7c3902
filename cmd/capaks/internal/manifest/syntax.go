package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	stringTag = "!!str"
	boolTag   = "!!bool"
	intTag    = "!!int"
	floatTag  = "!!float"
	nullTag   = "!!null"
	mergeTag  = "!!merge"
)

var (
	yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	variable  = regexp.MustCompile(`\$\{([A-Za-z_]\w*)`)
)

// documents parses a file as a run of JSON values or of YAML documents.
func (f file) documents() ([]*yaml.Node, error) {
	text, err := f.text()
	if err != nil {
		return nil, err
	}
	if start := bytes.TrimSpace(text); len(start) == 0 || start[0] != '{' && start[0] != '[' {
		return f.parseYAML(text)
	}
	documents, jsonErr := f.parseJSON(text)
	if jsonErr == nil {
		return documents, nil
	}
	// YAML can start with a bracket too, but would take a comment in JSON for part of a key.
	if documents, err := f.parseYAML(text); err == nil && !strings.HasSuffix(strings.ToLower(f.name), ".json") {
		return documents, nil
	}
	return nil, jsonErr
}

func (f file) parseYAML(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, f.explain(text, err)
		}
		documents = append(documents, document.Content...)
	}
}

func (f file) explain(text []byte, err error) error {
	match := yamlError.FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	number, _ := strconv.Atoi(match[1])
	number = max(number, 1)
	// The parser may name a line next to the one at fault.
	lines := strings.Split(string(text), "\n")
	for _, near := range []int{number, number + 1, number - 1, number - 2} {
		if near >= 1 && near <= len(lines) && slip(lines[near-1]) != "" {
			return Position{f.name, near}.Errorf("%s", slip(lines[near-1]))
		}
	}
	return Position{f.name, number}.Errorf("this is not valid YAML: %s", match[2])
}

// slip names a common mistake in a line that cannot be parsed, or returns "".
func slip(line string) string {
	switch name, text := variable.FindStringSubmatch(line), strings.TrimLeft(line, " "); {
	case strings.HasPrefix(text, "#"):
		return ""
	case name != nil:
		return leftover(name[1])
	case strings.HasPrefix(text, "\t"):
		return "YAML cannot be indented with tabs; use spaces"
	case strings.HasPrefix(text, "```"):
		return "this is a Markdown fence; remove it, and the one at the end"
	case strings.HasPrefix(text, "//"):
		return "neither JSON nor YAML has // comments; remove it"
	case strings.HasPrefix(text, "\u00a0") || strings.Contains(text, ":\u00a0"):
		return "this has a no-break space, as text from a web page may; type a plain one"
	}
	return ""
}

func leftover(name string) string {
	return "${" + name + "} has not been replaced; run the file through 'clusterctl generate yaml' or envsubst, or pass --literal-variables if it is text"
}

// jsonParser builds YAML's nodes from JSON, some of which (escaped emoji, values in a row) is no YAML.
type jsonParser struct {
	*json.Decoder
	text         []byte
	offset, line int
}

func (f file) parseJSON(text []byte) ([]*yaml.Node, error) {
	p := &jsonParser{Decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.UseNumber()
	var documents []*yaml.Node
	for len(bytes.TrimSpace(text[p.InputOffset():])) > 0 {
		document, err := p.value(0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, Position{f.name, p.advance()}.Errorf("this is not valid JSON: %v", err)
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// advance returns the line that the decoder has reached.
func (p *jsonParser) advance() int {
	next := int(p.InputOffset())
	p.line += bytes.Count(p.text[p.offset:next], []byte("\n"))
	p.offset = next
	return p.line
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	token, err := p.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.advance(), Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		node.Value = "null"
	case string:
		node.Style = yaml.DoubleQuotedStyle
	case json.Delim:
		if depth > maxDepth {
			return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
		}
		node.Kind, node.Value = yaml.SequenceNode, ""
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for p.More() {
			child, err := p.value(depth + 1)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = p.Token()
	}
	return node, err
}

// tagOf types a scalar as kubectl does, which reads YAML 1.1: there, an unquoted "no" is false.
func tagOf(node *yaml.Node) string {
	if _, ok := oldBooleans[node.Value]; ok && node.Style == 0 {
		return boolTag
	}
	switch tag := node.ShortTag(); tag {
	case boolTag, intTag, floatTag, nullTag:
		return tag
	default:
		return stringTag
	}
}

var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func resolved(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && tagOf(node) == nullTag }
