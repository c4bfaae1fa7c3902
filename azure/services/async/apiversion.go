package async

import (
	"errors"
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/apiversions"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// This file keeps a field out of requests if their API version lacks it. The field still counts as declared, because it
// would otherwise count as dropped and be cleared. It is reported if Azure's value differs from it, or may differ.

// unsupportedFields are the declared fields of an existing resource that Azure would refuse.
type unsupportedFields struct {
	id       azure.ID
	problems []apiversions.Violation
}

func unsupportedFieldsOf[T any](spec Spec[T], seen Result[T]) unsupportedFields {
	if seen.Resource == nil {
		return unsupportedFields{}
	}
	return unsupportedFields{spec.ID, certainProblems(spec.Fields, spec.APIVersion, spec.Desired)}
}

// certainProblems returns the fields of a body that an API version is known to lack.
func certainProblems(fields *apiversions.Field, version string, body drift.Document) []apiversions.Violation {
	if fields == nil {
		return nil
	}
	return slices.DeleteFunc(fields.Check(version, body), func(problem apiversions.Violation) bool { return problem.Uncertain })
}

// errorFor returns why a difference cannot be sent, or nil.
func (u unsupportedFields) errorFor(difference drift.Difference) error {
	if difference.Removed {
		return nil
	}
	for _, problem := range u.problems {
		changed := strings.ToLower(difference.Field() + ".")
		unsupported := strings.ToLower(strings.Join(problem.Keys, ".") + ".")
		inside, around := strings.HasPrefix(changed, unsupported), strings.HasPrefix(unsupported, changed)
		// A list or an object is sent whole. It can go without an unsupported member only if that has its default
		// value.
		if inside && !problem.InList || (inside || around) && !problem.Blank {
			return notSent(u.id, problem)
		}
	}
	return nil
}

// hiddenErrors reports the unsupported fields that show up as no difference. Azure omits such a field, and a declared
// false or 0 compares equal to an omitted one, although Azure's default may be another value.
func (u unsupportedFields) hiddenErrors(existing drift.Document) (err error) {
	for _, problem := range u.problems {
		if problem.Zero && !problem.Blank && (problem.InList || drift.Get(existing, problem.Keys...) == nil) {
			err = errors.Join(err, notSent(u.id, problem))
		}
	}
	return err
}

func notSent(id azure.ID, problem apiversions.Violation) error {
	return azure.Stalled(infrav1.InvalidSpecReason, "%s of %s cannot be sent: %s", problem.Path, id.Short(), problem.Detail())
}

// fitToAPIVersion amends the body of a write for its API version, or returns why it cannot be sent.
func fitToAPIVersion[T any](spec Spec[T], seen Result[T], body drift.Document) error {
	if seen.Absent {
		return FitNew(spec.ID, spec.Fields, spec.APIVersion, body)
	}
	// An update also carries declared values that cause no write themselves. An unsupported one is left out, unless
	// Azure shows the field and so must accept it.
	for _, problem := range certainProblems(spec.Fields, spec.APIVersion, body) {
		if problem.InList && problem.Blank || !problem.InList && drift.Get(seen.Document, problem.Keys...) == nil {
			leaveOut(problem, body, seen.Document)
		}
	}
	return nil
}

// FitNew removes from the body of a new resource the fields that an API version lacks and that have their default
// value. It returns an error for any other unsupported field, because many settings cannot be added after creation.
func FitNew(id azure.ID, fields *apiversions.Field, version string, body drift.Document) (err error) {
	for _, problem := range certainProblems(fields, version, body) {
		if problem.Blank {
			leaveOut(problem, body, nil)
		} else {
			err = errors.Join(err, notSent(id, problem))
		}
	}
	return err
}

// leaveOut removes a field from a body. It also removes the objects that held nothing else, because Azure may treat an
// empty object as a request.
func leaveOut(problem apiversions.Violation, body, existing drift.Document) {
	problem.Remove()
	for depth := len(problem.Keys) - 1; depth > 0; depth-- {
		above := problem.Keys[:depth]
		object, _ := drift.Get(body, above...).(drift.Document)
		if len(object) == 0 && drift.Get(existing, above...) == nil {
			drift.Delete(body, above...)
		}
	}
}
