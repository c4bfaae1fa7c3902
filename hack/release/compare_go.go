package main

import (
	"context"
	"fmt"
	"go/types"
	"os"
	"regexp"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// apiPackage matches the folders of the API types. Every exported name in them is promised.
var apiPackage = regexp.MustCompile(`^(exp/multicluster/)?api/v[^/]+$`)

// changeSubject matches the start of apidiff's message about a name in a package, as in "./test/sandbox.(*Sandbox).Stop: removed".
// Its groups are the package's folder, the top-level name, and the field or method if there is one.
var changeSubject = regexp.MustCompile(`^\./([\w/]+)\.\(?\*?(\w+)\)?(?:\.(\w+))?`)

// goBreaks lists the incompatible changes to the API types, and to the names that the older tree's docs show.
func goBreaks(ctx context.Context, older, newer string) ([]string, error) {
	before, err := loadPublicPackages(ctx, older)
	if err != nil {
		return nil, err
	}
	after, err := loadPublicPackages(ctx, newer)
	if err != nil {
		return nil, err
	}
	documented, err := readDocumentedNames(older)
	if err != nil {
		return nil, err
	}
	var breaks []string
	for _, change := range apidiff.ModuleChanges(before, after).Changes {
		if !change.Compatible && isPromised(change, before, documented) {
			breaks = append(breaks, "Go: "+change.Message)
		}
	}
	return breaks, nil
}

// isPromised reports whether a change concerns a name that users may rely on. apidiff names the subject only in its message.
// A message of another form, such as that for a removed package, counts as promised, so that no break goes unreported.
func isPromised(change apidiff.Change, before *apidiff.Module, documented map[string]documentedNames) bool {
	match := changeSubject.FindStringSubmatch(change.Message)
	if match == nil {
		return true
	}
	folder, name, member := match[1], match[2], match[3]
	names, limitedToDocs := documented[folder]
	object := lookUp(before, folder, name)
	switch {
	case !limitedToDocs, object == nil:
		return true
	case types.IsInterface(object.Type()):
		// A user who sets a documented option of this type must implement all of it, whichever methods the docs show.
		return true
	case member != "":
		return names.hasMember(name, member)
	case names.topLevel[name]:
		return true
	}
	// apidiff reports a type that is removed or redefined, but not the fields and methods that go with it.
	return names.hasMemberOf(object)
}

// lookUp returns a top-level object of the package in a folder, or nil.
func lookUp(module *apidiff.Module, folder, name string) types.Object {
	for _, pkg := range module.Packages {
		if folderOf(pkg.Path()) == folder {
			return pkg.Scope().Lookup(name)
		}
	}
	return nil
}

// hasMemberOf reports whether an object is a type of which the docs show a field or a method.
func (d documentedNames) hasMemberOf(object types.Object) bool {
	if _, isType := object.(*types.TypeName); !isType {
		return false
	}
	for member := range d.members {
		found, _, _ := types.LookupFieldOrMethod(object.Type(), true, nil, member.name)
		if found != nil && d.hasMember(object.Name(), member.name) {
			return true
		}
	}
	return false
}

// loadPublicPackages type-checks the packages of a source tree that hold promised names.
func loadPublicPackages(ctx context.Context, source string) (*apidiff.Module, error) {
	config := &packages.Config{
		Context: ctx,
		Dir:     source,
		Env:     append(os.Environ(), host.goEnv()...),
		Mode:    packages.NeedName | packages.NeedFiles,
	}
	listed, err := packages.Load(config, "./...")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, p := range listed {
		if len(p.GoFiles) > 0 && isPublic(folderOf(p.PkgPath)) {
			paths = append(paths, p.PkgPath)
		}
	}
	config.Mode = packages.NeedName | packages.NeedTypes
	loaded, err := packages.Load(config, paths...)
	if err != nil {
		return nil, err
	}
	result := &apidiff.Module{Path: module}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("%s does not compile: %w", source, p.Errors[0])
		}
		result.Packages = append(result.Packages, p.Types)
	}
	return result, nil
}

func isPublic(folder string) bool {
	return apiPackage.MatchString(folder) || libraryPages[folder] != ""
}

func folderOf(importPath string) string { return strings.TrimPrefix(importPath, module+"/") }
