// Package versions compares Kubernetes versions as AKS does, where 1.34 stands for whichever patch of it is current.
package versions

import (
	"strings"

	"github.com/blang/semver/v4"
)

// ForAzure returns a version as Azure spells it, without the leading v.
func ForAzure(version string) string { return strings.TrimPrefix(version, "v") }

// ForKubernetes returns a version as Cluster API spells it.
func ForKubernetes(version string) string { return "v" + ForAzure(version) }

// isAlias reports whether a version names no patch.
func isAlias(version string) bool { return strings.Count(version, ".") == 1 }

// Reaches reports whether have is want or later. It is false if either cannot be parsed.
func Reaches(have, want string) bool {
	h, haveErr := semver.ParseTolerant(have)
	w, wantErr := semver.ParseTolerant(want)
	return haveErr == nil && wantErr == nil && h.GTE(w)
}

// Compare orders versions. One that cannot be parsed comes first.
func Compare(a, b string) int {
	x, _ := semver.ParseTolerant(a)
	y, _ := semver.ParseTolerant(b)
	return x.Compare(y)
}

// MinorsAhead returns how many minor versions a is ahead of b. It is negative if a is behind, and 0 if either cannot be
// parsed.
func MinorsAhead(a, b string) int {
	x, aErr := semver.ParseTolerant(a)
	y, bErr := semver.ParseTolerant(b)
	if aErr != nil || bErr != nil {
		return 0
	}
	return int(x.Minor) - int(y.Minor)
}

// Same reports whether two versions can mean the same one.
func Same(a, b string) bool {
	a, b = ForAzure(a), ForAzure(b)
	return a == b || isAlias(a) && strings.HasPrefix(b, a+".") || isAlias(b) && strings.HasPrefix(a, b+".")
}

// NoDowngrade returns sent, or current if sent would be a downgrade.
func NoDowngrade(sent, current string) string {
	if current == "" || Reaches(sent, current) || Same(sent, current) {
		return sent
	}
	return current
}
