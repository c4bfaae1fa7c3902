package overrides

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/apiversions"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// Violation is a field that an API version would refuse, with the part of the spec that sets it.
type Misfit struct {
	apiversions.Fault
	// Source is that part. Within is the field's path inside it, and is empty where Source says that already.
	Source *field.Path
	Within string
}

// Violations checks the combined patches and overrides of the spec at a path against an API version. It reads no
// Secret. It skips what is wrong under any version, because Check and the patches' own validation report that.
func (b Body) Misfits(path *field.Path, version string, patches []string, spec infrav1.ARMOverrides) []Misfit {
	patched, alone := drift.Document{}, make([]drift.Document, len(patches))
	for i := range patches {
		if next, err := b.ApplyPatches(patched, patches[i:i+1], Placeholders{}); err == nil {
			patched = next
			alone[i], _ = b.ApplyPatches(nil, patches[i:i+1], Placeholders{}) // It has just been applied without an error.
		}
	}
	overlay, reported := b.read(path, spec)
	dropNulls(overlay)

	var misfits []Misfit
	for _, fault := range b.Fields().Check(version, drift.Merge(patched, overlay)) {
		misfit := Misfit{Fault: fault}
		sets := func(body drift.Document) bool { return drift.Get(body, fault.Keys...) != nil }
		secret := slices.IndexFunc(spec.ARMSecretProperties, func(property infrav1.ARMSecretProperty) bool {
			return sets(only("", strings.Split(property.Path, ".")))
		})
		switch {
		case secret >= 0:
			misfit.Source, misfit.Within, misfit.Blank = path.Child("armSecretProperties").Index(secret).Child("path"), fault.Path, false
		case sets(overlay):
			misfit.Source = path.Child("armProperties", fault.Path)
		default:
			misfit.Within = "spec." + strings.TrimPrefix(fault.Path, "properties.")
			for i := range alone {
				if sets(alone[i]) {
					misfit.Source = path.Child(b.PatchesField).Index(i)
				}
			}
		}
		covers := func(other *field.Error) bool { return strings.HasPrefix(misfit.Source.String()+".", other.Field+".") }
		if !slices.ContainsFunc(reported, covers) {
			misfits = append(misfits, misfit)
		}
	}
	return misfits
}

// Placeholders stands in for all Secrets and ConfigMaps, in checks that do not depend on their content.
type Placeholders struct{}

// Secret implements asopatch.Values.
func (Placeholders) Secret(_, _ string) (string, error) { return "unread", nil }

// ConfigMap implements asopatch.Values.
func (Placeholders) ConfigMap(_, _ string) (string, error) { return "unread", nil }
