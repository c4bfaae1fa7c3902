// Package suite runs the upstream Multi-Cluster Services conformance suite, which `make bin/mcs-conformance` builds.
package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Options says which specs to run, and on which clusters. Paths must be absolute, because the suite runs in Dir.
type Options struct {
	Binary     string
	Kubeconfig string
	// Contexts name the clusters in the kubeconfig. Most specs export from the first.
	Contexts []string
	// Flags are Ginkgo's, such as those that pick specs.
	Flags []string
	// Dir receives the suite's reports.
	Dir    string
	Output io.Writer
}

// Run returns how many specs passed, or an error if any failed.
func Run(ctx context.Context, options Options) (passed int, err error) {
	report := filepath.Join(options.Dir, "ginkgo.json")
	cmd := exec.CommandContext(ctx, options.Binary, append([]string{
		"-kubeconfig", options.Kubeconfig, "-contexts", strings.Join(options.Contexts, ","),
		"-project", "cluster-api-provider-aks", "-ginkgo.json-report", report, "-ginkgo.no-color",
	}, options.Flags...)...)
	cmd.Dir = options.Dir
	cmd.Env = []string{}
	cmd.Stdout, cmd.Stderr = options.Output, options.Output
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("running the suite: %w", err)
	}
	return countPassed(report)
}

// countPassed counts the specs that passed in Ginkgo's report. The exit code is not enough, because a suite that skips its specs
// succeeds too.
func countPassed(report string) (passed int, err error) {
	data, err := os.ReadFile(report)
	if err != nil {
		return 0, err
	}
	var suites []struct {
		SpecReports []struct{ LeafNodeType, State string }
	}
	if err := json.Unmarshal(data, &suites); err != nil {
		return 0, err
	}
	for _, suite := range suites {
		for _, spec := range suite.SpecReports {
			if spec.LeafNodeType == "It" && spec.State == "passed" {
				passed++
			}
		}
	}
	return passed, nil
}
