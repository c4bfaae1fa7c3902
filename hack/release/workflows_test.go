package main

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestOnlyAReleaseBranchComesOutOfAComment(t *testing.T) {
	for comment, branch := range map[string]string{
		"/cherry-pick release-0.1":                    "release-0.1",
		"/cherry-pick  release-1.12 \r\nbranch=other": "release-1.12",
		"/cherry-pick release-0.1; echo hello":        "",
		"/cherry-pick release-0.1 release-0.2":        "",
		"/cherry-pick release-0.1.2":                  "",
		"/cherry-pick $(echo hello)":                  "",
		"/cherry-pick\nrelease-0.1":                   "",
		"/cherry-pick main":                           "",
		"> hello\n/cherry-pick release-0.1":           "",
	} {
		g := NewWithT(t)
		event := must(json.Marshal(map[string]map[string]string{"comment": {"body": comment}}))(g)
		out, err := tool(t, "backport-request", filepath.Join(files{"event": string(event)}.writeTo(t, t.TempDir()), "event"))
		if branch != "" {
			g.Expect(out, err).To(Equal("branch=" + branch + "\n"))
			continue
		}
		g.Expect(err).To(MatchError("the comment's first line must be /cherry-pick release-X.Y, and nothing more"), comment)
		g.Expect(out).To(BeEmpty())
	}
}

// actionlint lets a comment through an environment variable, and so into a shell.
func TestNoWorkflowHandsPeoplesTextToAShell(t *testing.T) {
	g := NewWithT(t)
	paths := must(filepath.Glob("../../.github/workflows/*"))(g)
	g.Expect(paths).NotTo(BeEmpty())
	for _, path := range paths {
		text := read(t, path)
		for _, use := range regexp.MustCompile(`\$\{\{[^}]*(github\.event\b[\w.]*)`).FindAllStringSubmatch(text, -1) {
			g.Expect(use[1]).To(BeElementOf("github.event.issue.number", "github.event.comment.user.login"), path)
		}
		var workflow struct {
			Jobs map[string]struct{ Steps []struct{ Run string } }
		}
		g.Expect(yaml.Unmarshal([]byte(text), &workflow)).To(Succeed())
		g.Expect(workflow.Jobs).NotTo(BeEmpty())
		for _, job := range workflow.Jobs {
			g.Expect(job.Steps).To(HaveEach(HaveField("Run", Not(ContainSubstring("${{")))), path)
		}
	}
}
