package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// repository is a scratch repository, on main, whose first commit is tagged v0.1.0 and starts release-0.1.
type repository struct {
	*WithT
	t   *testing.T
	dir string
}

func newRepository(t *testing.T) *repository {
	t.Helper()
	t.Parallel()
	r := &repository{NewWithT(t), t, t.TempDir()}
	r.git("init", "--initial-branch=main")
	r.commit("Start", files{"a": "one\n"})
	r.git("tag", "v0.1.0")
	r.git("branch", "release-0.1")
	return r
}

// run keeps the user's git settings out.
func (r *repository) run(name string, args ...string) (string, error) {
	cmd := exec.CommandContext(r.t.Context(), name, args...)
	cmd.Dir, cmd.Env = r.dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (r *repository) git(args ...string) string {
	r.t.Helper()
	out, err := r.run("git", args...)
	r.Expect(err).NotTo(HaveOccurred(), out)
	return out
}

func (r *repository) commit(subject string, changes files) string {
	r.t.Helper()
	changes.writeTo(r.t, r.dir)
	r.git("add", "--all")
	r.git("commit", "--allow-empty", "--message", subject)
	return r.git("rev-parse", "HEAD")
}

func (r *repository) script(name string, args ...string) (string, error) {
	r.t.Helper()
	// Reading it ties go test's cache to the script.
	read(r.t, "..", name)
	return r.run(must(filepath.Abs(filepath.Join("..", name)))(r.WithT), args...)
}

// backport cherry-picks a commit and merges the result into release-0.1.
func (r *repository) backport(commit string) string {
	r.t.Helper()
	r.Expect(r.script("cherry-pick.sh", commit, "release-0.1")).To(HavePrefix("Made "))
	r.git("branch", "--move", "--force", "release-0.1")
	r.git("switch", "main")
	return r.git("rev-parse", "release-0.1")
}

// expectRefusal also checks that nothing has changed.
func (r *repository) expectRefusal(message string, args ...string) {
	r.t.Helper()
	state := func() string { return r.git("status", "--porcelain", "--branch") + r.git("for-each-ref") }
	before := state()
	out, err := r.script("cherry-pick.sh", args...)
	r.Expect(err).To(HaveOccurred(), out)
	r.Expect(out).To(ContainSubstring(message))
	r.Expect(state()).To(Equal(before))
}

func TestCherryPickMakesABranchThatRecordsItsOrigin(t *testing.T) {
	r := newRepository(t)
	r.commit("Add a feature", files{"feature": ""})
	fix := r.commit("Fix a", files{"a": "two\n"})
	branch := "cherry-pick-" + fix[:12] + "-to-release-0.1"

	r.Expect(r.script("cherry-pick.sh", "HEAD", "release-0.1")).To(ContainSubstring("git push origin " + branch))
	r.Expect(r.git("branch", "--show-current")).To(Equal(branch))
	r.Expect(r.git("log", "--format=%B", "release-0.1..")).To(Equal("Fix a\n\n(cherry picked from commit " + fix + ")"))
	r.Expect(r.git("diff", "--name-only", "release-0.1")).To(Equal("a"))
	r.expectRefusal("exists", fix, "release-0.1")
}

func TestCherryPickStartsFromTheRemoteWhereThatIsAhead(t *testing.T) {
	upstream := newRepository(t)
	first, second := upstream.commit("Fix b", files{"b": ""}), upstream.commit("Fix c", files{"c": ""})
	r := &repository{upstream.WithT, t, t.TempDir()}
	r.git("clone", upstream.dir, ".")
	r.git("branch", "release-0.1", "origin/release-0.1")
	tip := upstream.backport(first)
	r.git("fetch")

	r.backport(second)
	r.Expect(r.git("rev-parse", "release-0.1^")).To(Equal(tip))
	r.git("branch", "--force", "release-0.1", "main")
	r.expectRefusal("have diverged", second, "release-0.1")
	r.git("branch", "-D", "release-0.1")
	r.expectRefusal("already has", first, "release-0.1")
}

func TestCherryPickStopsAtAConflictAndCanBeContinued(t *testing.T) {
	r := newRepository(t)
	r.commit("Change a", files{"a": "two\n"})
	fix := r.commit("Fix a", files{"a": "three\n"})

	out, err := r.script("cherry-pick.sh", fix, "release-0.1")
	r.Expect(err).To(HaveOccurred())
	r.Expect(out).To(And(ContainSubstring("conflicts with release-0.1 in:\na\n"), ContainSubstring("git cherry-pick --continue")))
	r.expectRefusal("under way", fix, "release-0.1")

	files{"a": "three\n"}.writeTo(t, r.dir)
	r.git("add", "a")
	r.git("cherry-pick", "--continue")
	r.Expect(r.git("log", "--format=%B", "release-0.1..")).To(HaveSuffix("(cherry picked from commit " + fix + ")"))
}

func TestCherryPickRefusesAndChangesNothing(t *testing.T) {
	r := newRepository(t)
	fix := r.commit("Fix a", files{"a": "two\n"})
	r.expectRefusal("usage", fix)
	r.expectRefusal("usage", fix, "main")
	r.expectRefusal("is not a commit", "--all", "release-0.1")
	r.expectRefusal("no branch release-0.2", fix, "release-0.2")
	r.expectRefusal("already has", "v0.1.0", "release-0.1")

	r.git("switch", "release-0.1")
	r.commit("Make the same fix", files{"a": "two\n"})
	r.git("switch", "main")
	r.expectRefusal("already has the changes", fix, "release-0.1")

	files{"new": ""}.writeTo(t, r.dir)
	r.expectRefusal("dirty. Commit or stash these first:\n?? new", fix, "release-0.1")
	files{"a": "unsaved\n"}.writeTo(t, r.dir)
	r.expectRefusal(" M a", fix, "release-0.1")
	r.Expect(read(t, r.dir, "a")).To(Equal("unsaved\n"))
}

func TestNotesListWhatTheReleaseBeforeLacks(t *testing.T) {
	r := newRepository(t)
	start := r.git("rev-parse", "HEAD")
	feature, fix := r.commit("Add a feature", files{"feature": ""}), r.commit("Fix a", files{"a": "two\n"})
	r.git("switch", "--create", "topic")
	r.commit("Fix b", files{"b": ""})
	r.commit("Fix c", files{"c": ""})
	r.git("switch", "main")
	r.git("merge", "--no-ff", "--message", "Fix b and c", "topic")
	pickedFix, pickedMerge := r.backport(fix), r.backport("main")
	r.Expect(r.git("ls-tree", "--name-only", "release-0.1")).To(Equal("a\nb\nc"))
	r.git("tag", "v0.1.9", pickedFix)
	r.git("tag", "--annotate", "--message=v0.1.10", "v0.1.10", pickedMerge)
	r.git("tag", "v0.2.0-rc.1")
	later := r.commit("Add more", nil)

	line := func(subject, commit string) string { return "\n- " + subject + " (" + commit[:12] + ")" }
	for version, notes := range map[string]string{
		"v0.1.0":      "## Changes\n" + line("Start", start),
		"v0.1.9":      "## Changes since v0.1.0\n" + line("Fix a", pickedFix),
		"v0.1.10":     "## Changes since v0.1.9\n" + line("Fix b and c", pickedMerge),
		"v0.2.0-rc.1": "## Changes since v0.1.10\n" + line("Add a feature", feature),
		"v0.2.0":      "## Changes since v0.1.10\n" + line("Add a feature", feature) + line("Add more", later),
	} {
		r.Expect(r.script("release-notes.sh", version)).To(Equal(notes))
	}
}

func TestTheLastReleaseIsFoundOnItsBranchAndIsOfNoLaterSeries(t *testing.T) {
	r := newRepository(t)
	lastUpTo := func(minor string) (string, error) {
		files{"metadata.yaml": "releaseSeries:\n  - major: 0\n    minor: 0\n  - major: 0\n    minor: " + minor + "\n"}.writeTo(t, r.dir)
		return r.script("last-release.sh")
	}
	r.git("switch", "release-0.1")
	r.commit("Refresh the CA roots", nil)
	for _, tag := range []string{"v0.1.9", "v0.1.10", "v0.1.11-rc.1", "v0.2.0"} {
		r.git("tag", tag)
	}
	r.git("switch", "main")

	r.Expect(lastUpTo("0")).To(BeEmpty())
	r.Expect(lastUpTo("1")).To(Equal("v0.1.10"))
	r.Expect(lastUpTo("2")).To(Equal("v0.2.0"))
	r.Expect(lastUpTo("3")).To(Equal("v0.2.0"))
}

func TestNotesKeepSubjectsAsText(t *testing.T) {
	r := newRepository(t)
	r.commit("Keep <b>, [a](b), `$(c)` and %s for @team", nil)
	r.Expect(r.script("release-notes.sh", "v0.1.1")).To(ContainSubstring("- Keep \\<b\\>, \\[a\\](b), \\`\\$(c)\\` and %s for @&#8203;team ("))
}

func TestNotesRefuseABadVersionAndAShallowClone(t *testing.T) {
	upstream := newRepository(t)
	upstream.commit("Fix a", nil)
	r := &repository{upstream.WithT, t, t.TempDir()}
	r.git("clone", "--depth=1", "file://"+upstream.dir, ".")
	for version, message := range map[string]string{"0.1": "usage", "v0.1.1": "git fetch --unshallow"} {
		out, err := r.script("release-notes.sh", version)
		r.Expect(err).To(HaveOccurred())
		r.Expect(out).To(ContainSubstring(message))
	}
}
