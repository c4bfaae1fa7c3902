package main

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestReferenceIsCurrent(t *testing.T) {
	g := NewWithT(t)
	t.Chdir("../..")
	committed, err := os.ReadFile(output)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(render(crdDir)).To(Equal(string(committed)), "run: go run ./hack/apidocs")
}

func TestTemplatesListOnlyHowTheyDiffer(t *testing.T) {
	g := NewWithT(t)
	page, err := render("../../" + crdDir)
	g.Expect(err).NotTo(HaveOccurred())
	kinds, template, _ := strings.Cut(page, "## AzureManagedMachinePoolTemplate")
	g.Expect(kinds).To(ContainSubstring("| `osDiskType` | string | default `Managed`; one of `Ephemeral`, `Managed` |"))
	g.Expect(template).To(And(ContainSubstring("apart from `providerIDList`."), ContainSubstring("| `spec.mode` |")))
	g.Expect(template).NotTo(ContainSubstring("osDiskType"))
}
