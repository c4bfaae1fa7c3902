//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

var (
	releasesDir = flag.String("releases", "", "A folder that holds two releases, older and newer. The sandbox installs the first.")
	fromCommit  = flag.Bool("from-commit", false, "The older release is of an earlier commit.")
	// older and newer are set only under -releases.
	older, newer release
)

// release is a folder that `make release` has written.
type release struct {
	dist, version string
	// image is the name of the provider's image, and manager the binary that was taken out of it.
	image, manager string
}

// adaptToRelease has the shared sandbox install the older release, if -releases asks for it.
func adaptToRelease(options *sandbox.Options) (err error) {
	if *releasesDir == "" {
		return nil
	}
	repository := filepath.Join(*releasesDir, "repository", "infrastructure-aks")
	if older, err = openRelease(filepath.Join(*releasesDir, "older"), repository); err != nil {
		return err
	}
	if newer, err = openRelease(filepath.Join(*releasesDir, "newer"), repository); err != nil {
		return err
	}
	options.Release = &sandbox.Release{
		Repository: repository, Version: older.version,
		Images: map[string]string{older.image: older.manager, newer.image: newer.manager},
	}
	// An early manager would refuse the flag with which the sandbox turns the budget off.
	if help, _ := exec.CommandContext(context.Background(), older.manager, "--help").CombinedOutput(); !bytes.Contains(help, []byte("--azure-budget-share")) {
		options.ProductionSettings, options.ManagerArgs = true, append(options.ManagerArgs, "--reconciler-requeue=1s")
	}
	return nil
}

func needReleases(t *testing.T) {
	t.Helper()
	if *releasesDir == "" {
		t.Skip("it needs two releases: make test-release builds them and runs it")
	}
}

// openRelease copies a release's version into a clusterctl repository, and takes the manager out of its image.
func openRelease(dist, repository string) (release, error) {
	versions, err := os.ReadDir(filepath.Join(dist, "infrastructure-aks"))
	if err != nil || len(versions) != 1 {
		return release{}, errors.Join(fmt.Errorf("%s must hold one version", dist), err)
	}
	r := release{dist: dist, version: versions[0].Name(), manager: dist + "-manager"}
	if err := os.CopyFS(repository, os.DirFS(filepath.Join(dist, "infrastructure-aks"))); err != nil {
		return r, err
	}
	r.image, err = extractEntrypoint(filepath.Join(dist, "cluster-api-provider-aks.oci.tar"), r.manager)
	return r, err
}

// ociDocument has the fields that are read of an index, a manifest and a configuration.
type ociDocument struct {
	Manifests, Layers []ociDescriptor
	Config            struct {
		ociDescriptor
		Entrypoint []string
	}
}

type ociDescriptor struct {
	Digest      string
	Annotations map[string]string
	Platform    struct{ Architecture string }
}

func (d ociDescriptor) path() string { return "blobs/" + strings.Replace(d.Digest, ":", "/", 1) }

// extractEntrypoint finds the program as a container runtime would, and returns the image's name.
// It shares no code with the tool that wrote the archive.
func extractEntrypoint(archive, to string) (string, error) {
	data, err := os.ReadFile(archive)
	if err != nil {
		return "", err
	}
	files, err := untar(bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	read := func(path string) (document ociDocument) {
		err = errors.Join(err, json.Unmarshal(files[path], &document))
		return document
	}
	for _, named := range read("index.json").Manifests {
		for _, image := range read(named.path()).Manifests {
			manifest := read(image.path())
			entrypoint := read(manifest.Config.path()).Config.Entrypoint
			if image.Platform.Architecture == runtime.GOARCH && len(manifest.Layers) == 1 && len(entrypoint) == 1 {
				return named.Annotations["io.containerd.image.name"], extractFile(files[manifest.Layers[0].path()], entrypoint[0], to)
			}
		}
	}
	return "", errors.Join(fmt.Errorf("%s has no image of one layer for %s", archive, runtime.GOARCH), err)
}

func extractFile(layer []byte, path, to string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return err
	}
	files, err := untar(unzipped)
	if err != nil {
		return err
	}
	data, found := files[strings.TrimPrefix(path, "/")]
	if !found {
		return fmt.Errorf("the image has no %s", path)
	}
	return os.WriteFile(to, data, 0o700)
}

func untar(r io.Reader) (map[string][]byte, error) {
	files := map[string][]byte{}
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err == nil {
			files[header.Name], err = io.ReadAll(archive)
		}
		if err != nil {
			return nil, err
		}
	}
}
