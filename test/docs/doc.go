// Package docs tests the manual: its links lead somewhere, and its examples are accepted. docs/sandbox.md has the conventions.
package docs
