package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/gomega"
)

func buildTiny(t *testing.T, source, out string, args ...string) error {
	t.Helper()
	_, err := tool(t, append([]string{
		"build", "--source", source, "--out", out, "--version", "v0.1.2",
		"--registry", "registry.example.com/team", "--platforms", "linux/amd64,linux/arm64,windows/amd64",
	}, args...)...)
	return err
}

func TestTwoBuildsOfOneSourceAreIdenticalAndComplete(t *testing.T) {
	g := NewWithT(t)
	first, second := t.TempDir(), t.TempDir()
	g.Expect(buildTiny(t, tinyProject(t).writeTo(t, t.TempDir()), first)).To(Succeed())

	// Another path, another machine's settings, another order, and an older release in the way.
	t.Setenv("GOFLAGS", "-tags=other")
	t.Setenv("GOAMD64", "v3")
	t.Setenv("CGO_ENABLED", "1")
	files{"infrastructure-aks/v0.1.1/metadata.yaml": "stale"}.writeTo(t, second)
	g.Expect(buildTiny(t, tinyProject(t).writeTo(t, t.TempDir()), second, "--platforms", "windows/amd64,linux/arm64,linux/amd64")).To(Succeed())
	g.Expect(read(t, second, checksumsFile)).To(Equal(read(t, first, checksumsFile)))

	var names []string
	for line := range strings.Lines(read(t, first, checksumsFile)) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		g.Expect(checksum(filepath.Join(first, name))).To(Equal(sum))
		names = append(names, name)
	}
	g.Expect(names).To(ContainElements(
		"capaks-linux-amd64", "capaks-linux-arm64", "capaks-windows-amd64.exe", "cluster-api-provider-aks.oci.tar", "sbom.cdx.json",
		"cluster-api-provider-aks-multicluster.oci.tar",
		"infrastructure-aks/v0.1.2/infrastructure-components.yaml", "infrastructure-aks/v0.1.2/metadata.yaml",
	))
	g.Expect(read(t, first, "infrastructure-aks/v0.1.2/image")).To(Equal("aks registry.example.com/team/cluster-api-provider-aks:v0.1.2\n"))
	g.Expect(read(t, first, "addon-aks-multicluster/v0.1.2/image")).
		To(Equal("aks-multicluster registry.example.com/team/cluster-api-provider-aks-multicluster:v0.1.2\n"))

	t.Run("the image is valid, static and not root on both architectures", func(t *testing.T) { checkImage(t, first) })
	t.Run("the SBOM ties each binary to what is in it", func(t *testing.T) {
		g := NewWithT(t)
		var bom cdx.BOM
		g.Expect(json.Unmarshal([]byte(read(t, first, sbomFile)), &bom)).To(Succeed())
		sum, err := checksum(filepath.Join(first, "capaks-linux-arm64"))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(*bom.Components).To(ContainElement(And(
			HaveField("Name", "capaks-linux-arm64"), HaveField("Hashes", HaveValue(ConsistOf(HaveField("Value", sum)))),
		)))
		g.Expect(*bom.Dependencies).To(ContainElement(And(
			HaveField("Ref", "cluster-api-provider-aks-linux-arm64"),
			HaveField("Dependencies", HaveValue(ConsistOf(HavePrefix("pkg:golang/stdlib@1."), HavePrefix("pkg:golang/"+rootsModule+"@v")))),
		)))
	})
}

func checkImage(t *testing.T, dist string) {
	g := NewWithT(t)
	folder := t.TempDir()
	g.Expect(command(t.Context(), folder, nil, "tar", "-xf", filepath.Join(dist, project+".oci.tar"))).To(Succeed())
	top := must(layout.ImageIndexFromPath(folder))(g)
	named := must(top.IndexManifest())(g).Manifests
	g.Expect(named).To(ConsistOf(HaveField("Annotations", HaveKeyWithValue("org.opencontainers.image.ref.name", "v0.1.2"))))
	index := must(top.ImageIndex(named[0].Digest))(g)
	g.Expect(validate.Index(index)).To(Succeed())

	machines := map[string]elf.Machine{}
	for _, descriptor := range must(index.IndexManifest())(g).Manifests {
		g.Expect(descriptor.ArtifactType).To(BeEmpty())
		image := must(index.Image(descriptor.Digest))(g)
		config := must(image.ConfigFile())(g).Config
		g.Expect(config.User).To(Equal("65532:65532"))
		g.Expect(config.Entrypoint).To(Equal([]string{"/manager"}))

		contents := map[string][]byte{}
		for archive := tar.NewReader(mutate.Extract(image)); ; {
			header, err := archive.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(header.Mode&0o004).NotTo(BeZero(), "the user must be able to read %s", header.Name)
			contents[header.Name] = must(io.ReadAll(archive))(g)
		}
		manager := must(elf.NewFile(bytes.NewReader(contents["manager"])))(g)
		g.Expect(manager.Section(".interp")).To(BeNil(), "a static binary names no loader")
		g.Expect(manager.Section(".symtab")).To(BeNil())
		machines[descriptor.Platform.String()] = manager.Machine

		var roots []string
		for block, rest := pem.Decode(contents["etc/ssl/certs/ca-certificates.crt"]); block != nil; block, rest = pem.Decode(rest) {
			roots = append(roots, must(x509.ParseCertificate(block.Bytes))(g).Subject.CommonName)
		}
		g.Expect(roots).To(ContainElements("DigiCert Global Root G2", "Microsoft RSA Root Certificate Authority 2017"))
	}
	g.Expect(machines).To(Equal(map[string]elf.Machine{"linux/amd64": elf.EM_X86_64, "linux/arm64": elf.EM_AARCH64}))
}

func must[T any](value T, err error) func(*WithT) T {
	return func(g *WithT) T {
		g.ExpectWithOffset(1, err).NotTo(HaveOccurred())
		return value
	}
}

func TestAFailedBuildSaysWhyAndKeepsTheLastRelease(t *testing.T) {
	source := tinyProject(t).writeTo(t, t.TempDir())
	files{"main.go": "package main\nfunc main() { missing() }"}.writeTo(t, source)
	for flag, message := range map[string]string{
		"--version=0.1.0":                 `VERSION is "0.1.0"`,
		"--version=v0.1":                  `VERSION is "v0.1"`,
		"--version=":                      `VERSION is ""`,
		"--version=v0.1.0+build":          "give one like v0.1.0",
		"--version=v0.1.0 -X main.a=b":    "give one like v0.1.0",
		"--version=v0.2.0":                "add the series v0.2 to metadata.yaml",
		"--registry=":                     "REGISTRY is",
		"--registry=team":                 "give a host",
		"--registry=example.com/Team":     "in lower case",
		"--registry=example.com/":         "REGISTRY is",
		"--registry=https://example.com":  "REGISTRY is",
		"--platforms=linux/amd64,plan9/x": `PLATFORMS holds "plan9/x"`,
		"--version=v0.1.3-rc.1":           "undefined: missing",
	} {
		g := NewWithT(t)
		parent := files{"dist/" + checksumsFile: "the last release"}.writeTo(t, t.TempDir())
		g.Expect(buildTiny(t, source, filepath.Join(parent, "dist"), flag)).To(MatchError(ContainSubstring(message)), flag)
		g.Expect(read(t, parent, "dist", checksumsFile)).To(Equal("the last release"))
		g.Expect(os.ReadDir(parent)).To(HaveLen(1))
	}
}

func TestAFolderWithOtherFilesIsNotReplaced(t *testing.T) {
	g := NewWithT(t)
	out := files{"thesis.txt": "years of work"}.writeTo(t, t.TempDir())
	g.Expect(buildTiny(t, tinyProject(t).writeTo(t, t.TempDir()), out)).To(MatchError(ContainSubstring(`holds "thesis.txt"`)))
	g.Expect(read(t, out, "thesis.txt")).To(Equal("years of work"))
}
