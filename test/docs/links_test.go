package docs

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	g := NewWithT(t)
	pages := readPages(t, root)
	g.Expect(pages).To(And(HaveKey("README.md"), HaveKey("CONTRIBUTING.md"), HaveKey("docs/getting-started.md")))
	g.Expect(brokenLinks(root, pages)).To(BeEmpty())
}

func TestBrokenLinksAreFound(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	g.Expect(os.WriteFile(path.Join(dir, "a.md"), []byte(`# The `+"`--x`"+` flag, [too](a.md)
# Twice
# Twice
[good](#the---x-flag-too) [good](a.md#twice-1) [good](.) [good](https://example.com/) `+"`[code](none.md)`"+`

| In a table |
|---|
| [bad](b.md) [bad](#twice-2) ![bad](b.png) [bad][named] [bad](../a.md) [bad](/a.md) [bad](http://example.com) |

[named]: a.md#none
`), 0o600)).To(Succeed())
	g.Expect(brokenLinks(dir, readPages(t, dir))).To(ConsistOf(
		"a.md: b.md: no such file", "a.md: #twice-2: no such heading", "a.md: b.png: no such file", "a.md: a.md#none: no such heading",
		"a.md: ../a.md: no such file", HavePrefix("a.md: /a.md: give"), HavePrefix("a.md: http://example.com: give"),
	))
}

// brokenLinks fetches nothing: a link to another site is checked only for its form.
func brokenLinks(dir string, pages map[string]page) []string {
	var broken []string
	for from, p := range pages {
		for _, link := range p.links {
			if fault := linkFault(dir, pages, from, link); fault != "" {
				broken = append(broken, from+": "+link+": "+fault)
			}
		}
	}
	return broken
}

func linkFault(dir string, pages map[string]page, from, link string) string {
	parsed, err := url.Parse(link)
	if err == nil && parsed.Scheme == "https" && parsed.Host != "" {
		return ""
	}
	if err != nil || link == "" || parsed.IsAbs() || strings.HasPrefix(link, "/") {
		return "give a relative path or an https URL"
	}
	target := from
	if parsed.Path != "" {
		target = path.Join(path.Dir(from), parsed.Path)
	}
	if _, err := fs.Stat(os.DirFS(dir), target); err != nil {
		return "no such file"
	}
	if parsed.Fragment != "" && !slices.Contains(pages[target].anchors, parsed.Fragment) {
		return "no such heading"
	}
	return ""
}
