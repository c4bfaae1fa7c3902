package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// epoch is the timestamp of every file and image, so that two builds are identical.
var epoch = time.Unix(0, 0).UTC()

// writeImage writes an OCI archive that holds one index, with an image for each of a program's binaries.
func (r *release) writeImage(archive, scratch string, binaries []binary) error {
	index := v1.ImageIndex(empty.Index)
	for _, b := range binaries {
		image, err := r.assemble(b)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        plainImage{image},
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: b.platform.os, Architecture: b.platform.arch}},
		})
	}
	folder, err := layout.Write(scratch, empty.Index)
	if err != nil {
		return err
	}
	if err := folder.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": r.version,
		"io.containerd.image.name":          r.image(binaries[0].program),
	})); err != nil {
		return err
	}
	return archiveFolder(archive, scratch)
}

// plainImage keeps an artifactType out of an image's entry in the index. With one, skopeo 1.9 cannot copy it and keep its digest.
type plainImage struct{ v1.Image }

func (plainImage) ArtifactType() (string, error) { return "", nil }

func (r *release) assemble(b binary) (v1.Image, error) {
	layer, err := r.layer(b)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: b.platform.os, Architecture: b.platform.arch, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/manager"},
			// The user is a number, because the kubelet cannot tell whether a name is root.
			User: "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":    b.program.name,
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: epoch}}})
}

// layer returns an image's only layer, which is its whole file system.
func (r *release) layer(b binary) (v1.Layer, error) {
	manager, err := os.ReadFile(b.path)
	if err != nil {
		return nil, err
	}
	licence, err := os.ReadFile(filepath.Join(r.source, "LICENSE"))
	if err != nil {
		return nil, err
	}
	// We compress the layer once here, because the library would do it again for every read.
	var compressed bytes.Buffer
	zipper := gzip.NewWriter(&compressed)
	if err := errors.Join(writeTar(zipper, []tarEntry{
		{"LICENSE", 0o644, licence},
		{"etc/", 0o755, nil},
		{"etc/passwd", 0o644, []byte("nonroot:x:65532:65532::/:/sbin/nologin\n")},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, caRoots()},
		{"manager", 0o755, manager},
		{"tmp/", 0o1777, nil},
	}), zipper.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(compressed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}

// caRoots returns Mozilla's roots as go.mod pins them. Those trusted only up to a date are left out, since PEM cannot say so.
func caRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// tarEntry is a file in an archive, or a folder if its name ends in a slash.
type tarEntry struct {
	name string
	mode int64
	data []byte
}

func writeTar(w io.Writer, entries []tarEntry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Mode: e.mode, Size: int64(len(e.data)), ModTime: epoch}
		if strings.HasSuffix(e.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// archiveFolder writes a folder to a tar file. It keeps only the files' names and contents, so that the result is reproducible.
func archiveFolder(archive, folder string) error {
	var entries []tarEntry
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			entries = append(entries, tarEntry{path + "/", 0o755, nil})
			return nil
		}
		data, err := os.ReadFile(filepath.Join(folder, path))
		entries = append(entries, tarEntry{path, 0o644, data})
		return err
	})
	if err != nil {
		return err
	}
	file, err := os.Create(archive)
	if err != nil {
		return err
	}
	return errors.Join(writeTar(file, entries), file.Close())
}
