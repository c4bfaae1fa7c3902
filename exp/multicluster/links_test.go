package main

import (
	"os/exec"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyTheAddonLinksTheClientsOfRegistries(t *testing.T) {
	g := NewWithT(t)
	linked := func(programs ...string) string {
		packages, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, programs...)...).Output()
		g.Expect(err).NotTo(HaveOccurred())
		return string(packages)
	}
	addon, others := linked("."), linked("../..", "../../cmd/capaks")
	for _, client := range []string{"github.com/hashicorp/consul/", "github.com/aws/"} {
		g.Expect(addon).To(ContainSubstring(client))
		g.Expect(others).NotTo(ContainSubstring(client))
	}
}
