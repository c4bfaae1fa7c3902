package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// files maps paths to contents.
type files map[string]string

func (f files) writeTo(t *testing.T, dir string) string {
	t.Helper()
	g := NewWithT(t)
	for path, text := range f {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, path), []byte(text), 0o755)).To(Succeed())
	}
	return dir
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(data)
}

// tinyProject has the real project's shape, and builds in a moment. It may import what the real one does.
func tinyProject(t *testing.T) files {
	t.Helper()
	if testing.Short() {
		t.Skip("it compiles programs: make test-release runs it")
	}
	const main = `package main
import "` + module + `/internal/version"
func main() { println(version.Get(), "\n  -h, --help") }`
	return files{
		"go.mod":                      read(t, "../../go.mod"),
		"go.sum":                      read(t, "../../go.sum"),
		"internal/version/version.go": read(t, "../../internal/version/version.go"),
		"LICENSE":                     "the licence",
		"metadata.yaml":               "releaseSeries: [{major: 0, minor: 1}]",
		"main.go":                     main,
		"cmd/capaks/main.go":          main,
		"exp/multicluster/main.go":    main,
		"components.yaml":             "",
		"hack/manifests.sh": `#!/bin/sh
mkdir -p "$1" && echo "$PROVIDER $IMAGE" >"$1/image"
[ "$PROVIDER" != aks ] || { cp *.yaml "$1" && mv "$1/components.yaml" "$1/infrastructure-components.yaml"; }`,
	}
}

// tool runs this program.
func tool(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	err := run(t.Context(), args, &out)
	return out.String(), err
}
