// Package crd holds the generated CustomResourceDefinitions, for checking objects without an API server.
package crd

import "embed"

// Files has one file for each kind, under bases.
//
//go:embed bases/*.yaml
var Files embed.FS
