package docs

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const root = "../.."

// page is what the tests need of one Markdown file.
type page struct {
	anchors, links []string
	blocks         []block
}

// block is a piece of code.
type block struct {
	// info is what follows the opening fence.
	info, text string
	line       int
}

// readPages maps the path of each Markdown file below a folder to its page.
func readPages(t *testing.T, dir string) map[string]page {
	t.Helper()
	pages := map[string]page{}
	NewWithT(t).Expect(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) == ".md":
			source, err := os.ReadFile(filepath.Join(dir, path))
			pages[path] = parsePage(source)
			return err
		}
		return nil
	})).To(Succeed())
	return pages
}

func parsePage(source []byte) page {
	var p page
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	for _, node := range descendants(document) {
		switch node := node.(type) {
		case *ast.Heading:
			p.addAnchor(plainText(node, source))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			if node.Lines().Len() == 0 {
				continue
			}
			b := block{text: string(node.Lines().Value(source)), line: 1 + bytes.Count(source[:node.Lines().At(0).Start], []byte("\n"))}
			if fenced, ok := node.(*ast.FencedCodeBlock); ok && fenced.Info != nil {
				b.info = string(fenced.Info.Value(source))
			}
			p.blocks = append(p.blocks, b)
		}
	}
	return p
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	base := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := base
	for i := 1; slices.Contains(p.anchors, anchor); i++ {
		anchor = fmt.Sprintf("%s-%d", base, i)
	}
	p.anchors = append(p.anchors, anchor)
}

func plainText(node ast.Node, source []byte) string {
	var plain []byte
	for _, child := range descendants(node) {
		if words, ok := child.(*ast.Text); ok {
			plain = append(plain, words.Value(source)...)
		}
	}
	return string(plain)
}

func descendants(node ast.Node) []ast.Node {
	var all []ast.Node
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all = append(append(all, child), descendants(child)...)
	}
	return all
}
