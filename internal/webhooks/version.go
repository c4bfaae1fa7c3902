package webhooks

import (
	"regexp"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilversion "k8s.io/apimachinery/pkg/util/version"
)

var versionPattern = regexp.MustCompile(`^v(0|[1-9]\d*)\.(0|[1-9]\d*)(\.(0|[1-9]\d*)[-\w.+]*)?$`)

func (f *findings) version(path *field.Path, version string) {
	f.match(path, version, versionPattern, "a Kubernetes version, such as v1.34.2 or v1.34")
}

// isOlder reports whether version is older than another. It is false if either cannot be parsed. A major.minor stands
// for any of its patches.
func isOlder(version, than string) bool {
	exact, err := semver.Parse(strings.TrimPrefix(version, "v"))
	exactThan, thanErr := semver.Parse(strings.TrimPrefix(than, "v"))
	if err == nil && thanErr == nil {
		return exact.LT(exactThan)
	}
	a, err := utilversion.ParseGeneric(version)
	b, thanErr := utilversion.ParseGeneric(than)
	if err != nil || thanErr != nil {
		return false
	}
	if len(a.Components()) == 2 {
		b = utilversion.MajorMinor(b.Major(), b.Minor())
	}
	return a.LessThan(b)
}
