package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/mod/semver"
	"sigs.k8s.io/yaml"
)

const (
	checksumsFile = "checksums.txt"
	sbomFile      = "sbom.cdx.json"
	// maxManagerBytes bounds the binary in an image.
	maxManagerBytes = 60_000_000
)

// release describes what to build. The result depends only on these fields, the source's contents and the version of Go.
type release struct {
	source, out       string
	version, registry string
	platforms         []platform
	providerOnly      bool
}

// binary is one program, built for one platform.
type binary struct {
	program  program
	platform platform
	path     string
}

// build writes the release. It replaces the output folder only once everything is ready.
func (r *release) build(ctx context.Context, log io.Writer) error {
	out, err := filepath.Abs(r.out)
	if err != nil {
		return err
	}
	if err := errors.Join(r.checkVersion(), r.checkRegistry(), checkReplaceable(out)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(out), ".release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	dist := filepath.Join(work, "dist")
	if err := os.Mkdir(dist, 0o755); err != nil {
		return err
	}

	shipped := programs
	if r.providerOnly {
		shipped = programs[:1]
	}
	var all []binary
	for _, p := range shipped {
		binaries, err := r.buildProgram(ctx, p, work, dist, log)
		if err != nil {
			return err
		}
		all = append(all, binaries...)
	}
	if err := writeSBOM(filepath.Join(dist, sbomFile), r.version, all); err != nil {
		return err
	}
	if err := writeChecksums(dist); err != nil {
		return err
	}
	if err := os.RemoveAll(out); err != nil {
		return err
	}
	if err := os.Rename(dist, out); err != nil {
		return err
	}
	fmt.Fprintf(log, "Wrote %s. No image has been pushed.\n", out)
	return nil
}

func (r *release) buildProgram(ctx context.Context, p program, work, dist string, log io.Writer) ([]binary, error) {
	var binaries []binary
	for _, target := range r.platforms {
		if p.hasImage() && target.os != "linux" {
			continue
		}
		b := binary{p, target, filepath.Join(dist, fileName(p, target))}
		if p.hasImage() {
			b.path = filepath.Join(work, fileName(p, target))
		}
		fmt.Fprintf(log, "Building %s for %s\n", p.name, target)
		if err := p.compile(ctx, r.source, target, r.version, b.path); err != nil {
			return nil, err
		}
		size, err := reportSize(log, b.path)
		if err != nil {
			return nil, err
		}
		if p.hasImage() && size >= maxManagerBytes {
			return nil, fmt.Errorf("%s has %d bytes, and must stay under %d: look for a new dependency", p.name, size, maxManagerBytes)
		}
		binaries = append(binaries, b)
	}
	if !p.hasImage() {
		return binaries, nil
	}
	err := p.writeManifests(ctx, r.source, r.image(p), filepath.Join(dist, p.label, r.version))
	if err != nil || len(binaries) == 0 {
		return nil, err
	}
	fmt.Fprintf(log, "Packing the image, to be pushed as %s\n", r.image(p))
	archive := filepath.Join(dist, p.name+".oci.tar")
	if err := r.writeImage(archive, filepath.Join(work, p.name+".oci"), binaries); err != nil {
		return nil, err
	}
	_, err = reportSize(log, archive)
	return binaries, err
}

func fileName(p program, target platform) string {
	file := p.name + "-" + target.os + "-" + target.arch
	if target.os == "windows" {
		file += ".exe"
	}
	return file
}

func reportSize(log io.Writer, path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	fmt.Fprintf(log, "  %s: %.1f MB\n", info.Name(), float64(info.Size())/1e6)
	return info.Size(), nil
}

func (r *release) image(p program) string { return r.registry + "/" + p.name + ":" + r.version }

func (r *release) checkRegistry() error {
	// Without a host, a container runtime would choose a public registry.
	host, _, _ := strings.Cut(r.registry, "/")
	_, err := name.NewTag(r.registry + "/" + project + ":v0")
	hasEmptyPart := slices.Contains(strings.Split(r.registry, "/"), "")
	hasHost := host == "localhost" || strings.ContainsAny(host, ".:")
	if err != nil || hasEmptyPart || !hasHost {
		return fmt.Errorf("REGISTRY is %q: give a host and perhaps a path, in lower case, such as registry.example.com/team", r.registry)
	}
	return nil
}

func (r *release) checkVersion() error {
	// The canonical form has all three numbers and no +build, which an image's tag cannot hold.
	if r.version == "" || semver.Canonical(r.version) != r.version {
		return fmt.Errorf("VERSION is %q: give one like v0.1.0 or v0.2.0-rc.1, as in make release VERSION=v0.1.0", r.version)
	}
	data, err := os.ReadFile(filepath.Join(r.source, "metadata.yaml"))
	if err != nil {
		return err
	}
	var metadata struct {
		ReleaseSeries []struct{ Major, Minor int }
	}
	if err := yaml.Unmarshal(data, &metadata); err != nil {
		return fmt.Errorf("metadata.yaml: %w", err)
	}
	for _, series := range metadata.ReleaseSeries {
		if fmt.Sprintf("v%d.%d", series.Major, series.Minor) == semver.MajorMinor(r.version) {
			return nil
		}
	}
	return fmt.Errorf("VERSION is %s, which clusterctl would refuse: add the series %s to metadata.yaml",
		r.version, semver.MajorMinor(r.version))
}

// checkReplaceable refuses an output folder that holds anything but a release, so that a wrong --out deletes nobody's files.
func checkReplaceable(out string) error {
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ours := []string{checksumsFile, sbomFile}
	for _, p := range programs {
		ours = append(ours, p.label, p.name+".oci.tar")
		for _, target := range allPlatforms {
			ours = append(ours, fileName(p, target))
		}
	}
	for _, entry := range entries {
		if !slices.Contains(ours, entry.Name()) {
			return fmt.Errorf("%s would be replaced, but holds %q, which is no part of a release: move that away", out, entry.Name())
		}
	}
	return nil
}

// writeChecksums writes what `sha256sum --check` reads.
func writeChecksums(dist string) error {
	var lines strings.Builder
	err := fs.WalkDir(os.DirFS(dist), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		sum, err := checksum(filepath.Join(dist, path))
		fmt.Fprintf(&lines, "%s  %s\n", sum, path)
		return err
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dist, checksumsFile), []byte(lines.String()), 0o644)
}

func checksum(path string) (string, error) {
	data, err := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}
