package controllers

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// stringConstants returns the values of a Go file's string constants, by name.
func stringConstants(g Gomega, path string) map[string]string {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
	g.Expect(err).NotTo(HaveOccurred())
	constants := map[string]string{}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
				constants[spec.Names[0].Name] = strings.Trim(literal.Value, `"`)
			}
		}
	}
	return constants
}

// providerSource returns the code that can set a condition or emit an event.
func providerSource(g Gomega) string {
	var source strings.Builder
	repository := os.DirFS("..")
	for _, root := range []string{"controllers", "azure", "internal/lifecycle", "internal/lastapplied"} {
		g.Expect(fs.WalkDir(repository, root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(repository, path)
			source.Write(text)
			return err
		})).To(Succeed())
	}
	return source.String()
}

func firstGroups(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestTroubleshootingListsEveryConditionReasonAndEventAndNoOther(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	page, err := os.ReadFile("../docs/troubleshooting.md")
	g.Expect(err).NotTo(HaveOccurred())
	rowsUnder := func(heading string) []string {
		_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		return firstGroups("(?m)^\\| `(\\w+)` \\| \\S", section)
	}
	source := providerSource(g)
	used := firstGroups(`infrav1\.(\w+)`, source)

	var conditions, reasons []string
	for constant, value := range stringConstants(g, "../api/v1beta1/reasons.go") {
		g.Expect(slices.Contains(used, constant)).To(BeTrue(), "no code uses %s", constant)
		if strings.HasSuffix(constant, "Condition") {
			conditions = append(conditions, value)
		} else {
			reasons = append(reasons, value)
		}
	}
	// Each write has an event that is named after its action.
	events := slices.Concat(firstGroups(`corev1\.EventType\w+,\s+"(\w+)"`, source), firstGroups(`\w +Action = "(\w+)"`, source))

	g.Expect(rowsUnder("Conditions")).To(ConsistOf(conditions))
	g.Expect(rowsUnder("Reasons")).To(ConsistOf(reasons))
	g.Expect(rowsUnder("Events")).To(ConsistOf(events))
}

func TestOperatingNamesEveryAnnotation(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	page, err := os.ReadFile("../docs/operating.md")
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(slices.Collect(maps.Values(stringConstants(g, "../api/v1beta1/annotations.go")))).To(HaveEach(
		WithTransform(filepath.Base, BeElementOf(firstGroups("`([a-z-]+)`", string(page))))))
}
