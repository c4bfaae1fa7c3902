package main

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

const rootsModule = "golang.org/x/crypto/x509roots/fallback"

// writeSBOM lists each binary with the modules that are linked into it. For a binary in an image it also lists the CA roots.
func writeSBOM(path, version string, binaries []binary) error {
	roots, err := rootsVersion()
	if err != nil {
		return err
	}
	product := goModule(module, version)
	product.Type = cdx.ComponentTypeApplication
	components := map[string]cdx.Component{}
	var dependencies []cdx.Dependency
	var shipped []string
	for _, b := range binaries {
		info, err := buildinfo.ReadFile(b.path)
		if err != nil {
			return err
		}
		sum, err := checksum(b.path)
		if err != nil {
			return err
		}
		parts := []cdx.Component{goModule("stdlib", strings.TrimPrefix(info.GoVersion, "go"))}
		for _, dep := range info.Deps {
			if dep.Replace != nil {
				dep = dep.Replace
			}
			parts = append(parts, goModule(dep.Path, dep.Version))
		}
		if b.program.hasImage() {
			parts = append(parts, goModule(rootsModule, roots))
		}
		var refs []string
		for _, part := range parts {
			components[part.BOMRef] = part
			refs = append(refs, part.BOMRef)
		}
		file := filepath.Base(b.path)
		components[file] = cdx.Component{
			BOMRef: file, Type: cdx.ComponentTypeApplication, Name: file, Version: version,
			Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: sum}},
		}
		dependencies = append(dependencies, cdx.Dependency{Ref: file, Dependencies: &refs})
		shipped = append(shipped, file)
	}
	dependencies = append(dependencies, cdx.Dependency{Ref: product.BOMRef, Dependencies: &shipped})
	sorted := slices.SortedFunc(maps.Values(components), func(a, b cdx.Component) int { return strings.Compare(a.BOMRef, b.BOMRef) })

	// The SBOM has no serial number and no timestamp, because either would make two builds differ.
	bom := cdx.NewBOM()
	bom.Metadata, bom.Components, bom.Dependencies = &cdx.Metadata{Component: &product}, &sorted, &dependencies
	var text bytes.Buffer
	if err := cdx.NewBOMEncoder(&text, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_6); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}

func goModule(path, version string) cdx.Component {
	purl := "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")
	return cdx.Component{BOMRef: purl, Type: cdx.ComponentTypeLibrary, Name: path, Version: version, PackageURL: purl}
}

func rootsVersion() (string, error) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == rootsModule {
				return dep.Version, nil
			}
		}
	}
	return "", errors.New("this tool was built without the versions of its modules")
}
