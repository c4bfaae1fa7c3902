package async

import (
	"maps"
	"slices"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// This file handles fields that have left the spec and that the provider does not know how to clear. Azure does not say
// what its default is. So such a field counts as cleared once it is back at the value that it had before it was
// declared, or once it has changed from the value that it was left with.

// noteFormerValue records the value that Azure had before a field was first declared.
func (a *assessment) noteFormerValue(difference drift.Difference) {
	if difference.New && difference.Have != nil && !difference.Secret && !difference.Resettable() {
		a.record.Before[difference.Recorded()] = a.record.digest(difference.Have)
	}
}

// carryFormerValues keeps the former values for as long as their fields are on record.
func (a *assessment) carryFormerValues() {
	maps.Copy(a.record.Before, a.stored.Before)
	maps.DeleteFunc(a.record.Before, func(pointer, _ string) bool { return !slices.Contains(a.record.Fields, pointer) })
}

// needsOmitting reports whether a dropped field has yet to be left out of an update, so that Azure may reset it.
func (a *assessment) needsOmitting(difference drift.Difference) bool {
	pointer, have := difference.Pointer, a.record.digest(difference.Have)
	switch {
	case a.stored.Before[pointer] == have:
		// The field is back at its former value.
	case a.stored.Kept[pointer] != "":
		a.keepIf(a.stored.Kept[pointer] == have, difference)
	case a.completed.carried(difference):
		a.keepIf(a.completed.Fields[pointer] == have, difference)
	default:
		return true
	}
	return false
}

// assessLeft works out whether Azure still keeps a dropped field that gets no write.
func (a *assessment) assessLeft(difference drift.Difference) {
	before := a.stored.Before[difference.Pointer]
	kept := a.stored.Kept[difference.Pointer]
	have := a.record.digest(difference.Have)
	cleared := before == have || before == "" && difference.LooksCleared() || kept != "" && kept != have
	a.keepIf(!cleared, difference)
}

func (a *assessment) keepIf(kept bool, difference drift.Difference) {
	if kept {
		a.record.Kept[difference.Pointer] = a.record.digest(difference.Have)
		a.record.Fields = append(a.record.Fields, difference.Pointer)
		a.kept = append(a.kept, difference)
	}
}
