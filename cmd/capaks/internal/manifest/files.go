// Package manifest reads manifests as people save them, and gives each fault its file and line.
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxBytes limits all the files of one Load together.
	MaxBytes = 16 << 20
	// maxValues limits them once aliases are expanded.
	maxValues = 2_000_000
	maxDepth  = 100
	maxFaults = 20
)

// Options say how to read.
type Options struct {
	// Namespace is that of objects that name none.
	Namespace string
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// LiteralVariables takes ${NAME} for text.
	LiteralVariables bool
}

// Set is the objects of the kinds that bear on an AKS cluster.
type Set struct {
	Objects  []*Object
	Warnings []string
}

type file struct {
	name string
	data []byte
}

type loader struct {
	Options
	Set
	files         []file
	bytes, values int
	byKey         map[Key]*Object
	faults        []error
}

// Load reads files, folders with all below them, and "-". Its error lists the faults, a line for each.
func Load(paths []string, options Options) (*Set, error) {
	l := &loader{Options: options, byKey: map[Key]*Object{}}
	// Everything is read before anything is parsed, so that too much is refused at once.
	for _, path := range paths {
		if err := l.readPath(path, nil); err != nil {
			return nil, err
		}
	}
	for _, f := range l.files {
		l.parse(f)
	}
	if len(l.faults) > maxFaults {
		l.faults = append(l.faults[:maxFaults], errors.New("and more"))
	}
	if len(l.faults) > 0 {
		return nil, errors.Join(l.faults...)
	}
	return &l.Set, nil
}

// readPath is given the folders above path, since a link can lead back to one of them.
func (l *loader) readPath(path string, above []os.FileInfo) error {
	if path == "-" && above == nil {
		return l.read("<stdin>", l.Stdin)
	}
	named := above == nil
	isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
	info, err := os.Stat(path)
	switch {
	case err != nil && (named || isManifest):
		return err
	case err == nil && info.IsDir():
		return l.readFolder(path, info, above)
	case !named && (!isManifest || !info.Mode().IsRegular()):
		return nil
	case !named && strings.HasPrefix(strings.ToLower(info.Name()), "kustomization."):
		l.Warnings = append(l.Warnings, path+" is not followed: to plan what it builds, pipe 'kustomize build' to 'capaks plan -f -'")
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return l.read(path, f)
}

func (l *loader) readFolder(path string, info os.FileInfo, above []os.FileInfo) error {
	if slices.ContainsFunc(above, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil && !strings.HasPrefix(entry.Name(), ".") {
			err = l.readPath(filepath.Join(path, entry.Name()), append(above, info))
		}
	}
	return err
}

func (l *loader) read(name string, from io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(from, int64(MaxBytes-l.bytes+1)))
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	if l.bytes += len(data); l.bytes > MaxBytes {
		return fmt.Errorf("%s: the input is larger than %d MiB; plan fewer files at a time", name, MaxBytes>>20)
	}
	l.files = append(l.files, file{name, data})
	return nil
}

// text returns a file as UTF-8 with plain line ends. Windows tools write UTF-16, and marks that cat leaves in the middle.
func (f file) text() ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), bytes.TrimPrefix(f.data, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save the file as UTF-8", f.name, err)
	}
	text = []byte(strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n").Replace(string(text)))
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, Position{f.name, number}.Errorf("this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

// Position is a place in a file.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Errorf returns an error that starts with the position.
func (p Position) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...))
}
