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

// This file keeps out of requests the fields that their API version lacks. Such a field stays among the declared ones,
// since it would otherwise count as dropped and be cleared, and it is reported where Azure differs from it, or may.

// misfits are the declared fields of an existing resource that Azure would refuse.
type misfits struct {
	id     azure.ID
	faults []apiversions.Violation
}

func misfitsOf[T any](spec Spec[T], seen Result[T]) misfits {
	if seen.Resource == nil {
		return misfits{}
	}
	return misfits{spec.ID, certainFaults(spec.Fields, spec.APIVersion, spec.Desired)}
}

func certainFaults(fields *apiversions.Field, version string, body drift.Document) []apiversions.Violation {
	if fields == nil {
		return nil
	}
	return slices.DeleteFunc(fields.Check(version, body), func(fault apiversions.Violation) bool { return fault.Uncertain })
}

// in returns why a difference cannot be sent, or nil.
func (m misfits) in(difference drift.Difference) error {
	if difference.Removed {
		return nil
	}
	for _, fault := range m.faults {
		changed, faulty := strings.ToLower(difference.Field()+"."), strings.ToLower(strings.Join(fault.Keys, ".")+".")
		inside, around := strings.HasPrefix(changed, faulty), strings.HasPrefix(faulty, changed)
		// A list or an object that is sent whole can go without a blank member, but not without any other.
		if inside && !fault.InList || (inside || around) && !fault.Blank {
			return notSent(m.id, fault)
		}
	}
	return nil
}

// unseen returns why those fields cannot be sent that show as no difference: a false or 0 equals the nothing that Azure
// shows under this version, although its default may be another value.
func (m misfits) unseen(existing drift.Document) (err error) {
	for _, fault := range m.faults {
		if fault.Zero && !fault.Blank && (fault.InList || drift.Get(existing, fault.Keys...) == nil) {
			err = errors.Join(err, notSent(m.id, fault))
		}
	}
	return err
}

func notSent(id azure.ID, fault apiversions.Violation) error {
	return azure.Stalled(infrav1.InvalidSpecReason, "%s of %s cannot be sent: %s", fault.Path, id.Short(), fault.Detail())
}

// fit amends the body of a write for its API version, or returns why it cannot be sent.
func fit[T any](spec Spec[T], seen Result[T], body drift.Document) error {
	if seen.Absent {
		return FitNew(spec.ID, spec.Fields, spec.APIVersion, body)
	}
	// An update carries declared values that cause no write by themselves. What Azure shows, it takes back.
	for _, fault := range certainFaults(spec.Fields, spec.APIVersion, body) {
		if fault.InList && fault.Blank || !fault.InList && drift.Get(seen.Document, fault.Keys...) == nil {
			leaveOut(fault, body, seen.Document)
		}
	}
	return nil
}

// FitNew takes the blank fields that an API version lacks out of the body of a new resource. Any other fault keeps the
// resource from being created, since many settings cannot be added later.
func FitNew(id azure.ID, fields *apiversions.Field, version string, body drift.Document) (err error) {
	for _, fault := range certainFaults(fields, version, body) {
		if fault.Blank {
			leaveOut(fault, body, nil)
		} else {
			err = errors.Join(err, notSent(id, fault))
		}
	}
	return err
}

// leaveOut also removes the objects that were there only to hold the field, since Azure may take an empty one for a request.
func leaveOut(fault apiversions.Violation, body, existing drift.Document) {
	fault.Remove()
	for depth := len(fault.Keys) - 1; depth > 0; depth-- {
		above := fault.Keys[:depth]
		if object, _ := drift.Get(body, above...).(drift.Document); len(object) == 0 && drift.Get(existing, above...) == nil {
			drift.Delete(body, above...)
		}
	}
}
