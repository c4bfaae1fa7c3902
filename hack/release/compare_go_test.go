package main

import (
	"testing"

	. "github.com/onsi/gomega"
)

const (
	sandboxFile   = "test/sandbox/sandbox.go"
	simulatorFile = "test/azuresim/server.go"
)

// documentedProject has a sandbox and a simulator, each with names that its page shows and names that it does not.
func documentedProject() files {
	return files{
		"go.mod":                               "module " + module + "\ngo 1.26",
		"api/v1beta1/api.go":                   "package api\ntype Spec struct{ Size int }",
		"exp/multicluster/api/v1alpha1/api.go": "package api\ntype Set struct{ Size int }",
		"azure/api/v1/api.go":                  "package api\ntype Body struct{ Size int }",
		"test/sandbox/lightapi/api.go":         "package lightapi\nfunc Start() {}",
		sandboxFile: `package sandbox
type Options struct{ Release, Dir string }
type Addon struct{ Release string }
type Sandbox struct{}
type Replica struct{}
func Start(Options) *Sandbox { return nil }
func Root() {}
func (*Sandbox) Stop() {}
func (*Sandbox) Kubectl() {}
func (*Sandbox) Processes() {}
func (Replica) Metrics() {}`,
		simulatorFile: `package azuresim
type Options struct{ Throttle, Release bool }
type Server struct{}
type Fault struct{}
type Workloads interface{ Sync() }
func (*Server) SetSupport(string) {}
func (*Server) Stop() {}`,
		"docs/sandbox.md": "`sandbox.Start(ctx, Options)` takes `Options.Release`. Root is prose. It has `Stop`, `Metrics` and\n" +
			"an `azuresim.Fault`.\n```go\ns.Kubectl()\n```\n```sh\nProcesses\n```\n",
		"docs/simulator.md": "`Options.Throttle` and `SetSupport` change what a `GET` gives.\n",
	}
}

func TestOnlyAPITypesAndDocumentedNamesArePromised(t *testing.T) {
	for name, c := range map[string]struct {
		file, from, to string
		// want is the break, or empty if the change is allowed.
		want string
	}{
		"a field of the API":          {"api/v1beta1/api.go", "Size", "Count", "./api/v1beta1.Spec.Size: removed"},
		"a field of the add-on's API": {"exp/multicluster/api/v1alpha1/api.go", "Size", "Count", "v1alpha1.Set.Size: removed"},
		"a function":                  {sandboxFile, "Start(Options)", "Start(int)", "sandbox.Start: changed"},
		"a field with its type":       {sandboxFile, "Release, Dir", "Dir", "sandbox.Options.Release: removed"},
		"a method without its type":   {sandboxFile, "Stop()", "Close()", "sandbox.(*Sandbox).Stop: removed"},
		"a method in a Go example":    {sandboxFile, "Kubectl()", "Kubectl(int)", "sandbox.(*Sandbox).Kubectl: changed"},
		"the type of a shown method":  {sandboxFile, "Replica", "replica", "sandbox.Replica: removed"},
		"a method of the simulator":   {simulatorFile, "SetSupport(string)", "SetSupport()", "azuresim.(*Server).SetSupport: changed"},
		"an interface to implement":   {simulatorFile, "Sync()", "Sync(int)", "azuresim.Workloads.Sync: changed"},
		"a name on the other page":    {simulatorFile, "Fault", "Failure", "azuresim.Fault: removed"},

		"a field that is not shown":            {sandboxFile, "Dir", "Folder", ""},
		"a type that is not shown":             {sandboxFile, "Addon", "Extension", ""},
		"a namesake in another type":           {sandboxFile, "Addon struct{ Release", "Addon struct{ Version", ""},
		"a name that is only prose":            {sandboxFile, "Root", "Top", ""},
		"a name in a shell example":            {sandboxFile, "Processes", "PIDs", ""},
		"a field's namesake in the simulator":  {simulatorFile, "Release", "Version", ""},
		"a method's namesake in the simulator": {simulatorFile, "Stop", "Close", ""},
		"a package below the sandbox":          {"test/sandbox/lightapi/api.go", "Start", "Run", ""},
		"another folder that is called api":    {"azure/api/v1/api.go", "Size", "Count", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			older, newer := documentedProject(), documentedProject()
			newer.edit(c.file, c.from, c.to)
			g.Expect(newer[c.file]).NotTo(Equal(older[c.file]))
			// Taking a name out of the docs must not withdraw the older release's promise.
			delete(newer, "docs/sandbox.md")
			delete(newer, "docs/simulator.md")

			breaks, err := goBreaks(t.Context(), older.writeTo(t, t.TempDir()), newer.writeTo(t, t.TempDir()))

			g.Expect(err).NotTo(HaveOccurred())
			if c.want == "" {
				g.Expect(breaks).To(BeEmpty())
			} else {
				g.Expect(breaks).To(ConsistOf(ContainSubstring(c.want)))
			}
		})
	}
}
