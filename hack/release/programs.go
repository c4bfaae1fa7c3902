package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	project = "cluster-api-provider-aks"
	module  = "github.com/capaks/" + project
)

// program is a binary that ships: in an image if it is a clusterctl provider, and otherwise as a download.
type program struct {
	name string
	// pkg is its main package.
	pkg string
	// label is the folder of its clusterctl repository, which is the provider's type, a dash and its name. It is empty for a
	// download.
	label string
}

// programs lists everything that ships. The provider comes first, which --provider-only relies on.
var programs = []program{
	{name: project, pkg: ".", label: "infrastructure-aks"},
	{name: project + "-multicluster", pkg: "./exp/multicluster", label: "addon-aks-multicluster"},
	{name: "capaks", pkg: "./cmd/capaks"},
}

func (p program) hasImage() bool { return p.label != "" }

// existsIn reports whether a source tree has the program. A tree from before the program was added does not.
func (p program) existsIn(source string) bool {
	_, err := os.Stat(filepath.Join(source, p.pkg, "main.go"))
	return err == nil
}

// compile writes a static, stripped binary.
func (p program) compile(ctx context.Context, source string, target platform, version, out string) error {
	// The upgrade test builds earlier releases too, some of which keep the package at the top level.
	// The linker ignores a variable that does not exist.
	flags := "-s -w"
	for _, pkg := range []string{"internal/version", "version"} {
		flags += " -X " + module + "/" + pkg + ".version=" + version
	}
	return command(ctx, source, target.goEnv(), "go", "build", "-o", out, "-ldflags", flags, p.pkg)
}

func (p program) writeManifests(ctx context.Context, source, image, out string) error {
	_, provider, _ := strings.Cut(p.label, "-")
	return command(ctx, source, []string{"PROVIDER=" + provider, "IMAGE=" + image}, "./hack/manifests.sh", out)
}

type platform struct{ os, arch string }

var allPlatforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "arm64"}, {"windows", "amd64"}}

func (p platform) String() string { return p.os + "/" + p.arch }

// goEnv returns the environment for building for the platform. It overrides each setting of the machine that would change a
// binary.
func (p platform) goEnv() []string {
	return []string{
		"GOOS=" + p.os, "GOARCH=" + p.arch, "CGO_ENABLED=0", "GOFLAGS=-trimpath -buildvcs=false -mod=readonly",
		"GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off", "GOEXPERIMENT=", "GOWORK=off",
	}
}

// parsePlatforms parses a comma-separated list. The result is in the order of allPlatforms, so that the list's order does not
// change an image.
func parsePlatforms(list string) ([]platform, error) {
	if list == "" {
		return allPlatforms, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.ContainsFunc(allPlatforms, func(p platform) bool { return p.String() == name }) {
			return nil, fmt.Errorf("PLATFORMS holds %q: give some of %v, with commas between them", name, allPlatforms)
		}
	}
	return slices.DeleteFunc(slices.Clone(allPlatforms), func(p platform) bool { return !slices.Contains(names, p.String()) }), nil
}
