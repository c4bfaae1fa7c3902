package main

import (
	"errors"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// libraryPages maps each package of which only the documented names are promised to the page that documents it.
var libraryPages = map[string]string{
	"test/sandbox":  "docs/sandbox.md",
	"test/azuresim": "docs/simulator.md",
}

var (
	// markdownCode matches a block of Go, or a span of inline code.
	markdownCode = regexp.MustCompile("(?s)```go\n.*?```|`[^`\n]+`")
	// selector matches a name with whatever qualifies it, such as Stop, Options.Release or sandbox.Start.
	selector = regexp.MustCompile(`\w+(\.\w+)*`)
)

// documentedNames holds the words that the docs write as code and that could be names in one package. Some are not, such as
// GET, but those match no change.
type documentedNames struct {
	topLevel map[string]bool
	members  map[member]bool
}

// member is a field or a method. Its owner is empty where the docs do not name the type, and it then stands for any type's.
type member struct{ owner, name string }

func (d documentedNames) hasMember(owner, name string) bool {
	return d.members[member{owner, name}] || d.members[member{"", name}]
}

// readDocumentedNames returns the names that a source tree's docs show, by the folder of their package.
func readDocumentedNames(source string) (map[string]documentedNames, error) {
	documented := map[string]documentedNames{}
	for folder := range libraryPages {
		documented[folder] = documentedNames{topLevel: map[string]bool{}, members: map[member]bool{}}
	}
	for folder, page := range libraryPages {
		text, err := os.ReadFile(filepath.Join(source, page))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		code := strings.Join(markdownCode.FindAllString(string(text), -1), " ")
		for _, found := range selector.FindAllString(code, -1) {
			words := strings.Split(found, ".")
			// A name that starts with a package's belongs to that package, on whichever page it stands.
			if names, qualified := documented["test/"+words[0]]; qualified && len(words) > 1 {
				names.addQualified(words[1:])
			} else {
				documented[folder].add(words)
			}
		}
	}
	return documented, nil
}

// add records a selector that names no package. A single word may be a top-level name, a field or a method.
func (d documentedNames) add(words []string) {
	if len(words) == 1 {
		d.members[member{"", words[0]}] = true
	}
	d.addQualified(words)
}

// addQualified records a top-level name, and the fields and methods that are selected from it.
func (d documentedNames) addQualified(words []string) {
	d.topLevel[words[0]] = true
	for i, word := range words[1:] {
		// The owner is known only right after a type's name, and not after a variable or a field.
		owner := ""
		if i == 0 && token.IsExported(words[0]) {
			owner = words[0]
		}
		d.members[member{owner, word}] = true
	}
}
