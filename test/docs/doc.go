// Package docs tests the manual: its links lead somewhere, and its examples are accepted. CONTRIBUTING.md has the conventions.
package docs
