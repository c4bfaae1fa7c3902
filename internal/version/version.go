// Package version holds the version of this build.
package version

// version is set by the linker in a release.
var version = "v0.0.0-dev"

// Get returns the version of this build.
func Get() string { return version }
