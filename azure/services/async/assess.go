package async

import (
	"errors"
	"maps"
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// assessment sorts the differences between a spec and an observation into those to send and those to report.
type assessment struct {
	comparison drift.Comparison
	// record is the stored one, brought up to date with the observation.
	record Record
	intent string
	// retryAsked is set while a request to retry has yet to be honoured.
	retryAsked bool

	send []drift.Difference
	// repeated names those of send that the last write had already put right once.
	repeated map[string]bool
	// unsent says why the other differences stay.
	unsent error
}

func assess[T any](c Client, spec Spec[T], seen Result[T]) assessment {
	stored, managed := c.Journal.Record(spec.ID)
	a := assessment{record: stored, repeated: map[string]bool{}, retryAsked: c.asksRetry(stored)}
	a.comparison = drift.Compare(spec.Rules, spec.Desired, seen.Document, stored.Fields)
	a.intent, a.record.Deleting = a.record.digest(spec.Desired), false
	a.record.Fields = slices.Clone(a.comparison.Declared)
	a.record.Secrets, a.record.Ignored = map[string]string{}, map[string]string{}

	// Only the first sight of our own operation's success can show that Azure does not take a value.
	var judged *Sent
	if seen.State == azure.Succeeded && !seen.Absent {
		a.record.Sent, a.record.Existed, a.record.Upgrading = nil, true, false
		if stored.Intent == a.intent {
			judged = stored.Sent
		}
	}

	var fixed, ignored []drift.Difference
	for _, difference := range a.comparison.Differences {
		switch {
		case difference.Optional && judged.carried(difference):
			continue // Azure keeps it, and no longer on our account.
		case difference.Secret:
			a.assessSecret(difference, stored, managed && seen.Resource != nil, seen.State)
		case difference.Fixed:
			fixed = append(fixed, difference)
		case a.isIgnored(difference, stored, judged):
			ignored = append(ignored, difference)
		default:
			a.sendUnless(deferred(c, spec, seen, difference), difference)
		}
		if difference.Removed {
			a.record.Fields = append(a.record.Fields, difference.Pointer)
		}
	}
	if seen.Absent {
		a.record.Fixed, a.record.Joined = spec.Fixed, false
	} else if len(fixed) == 0 {
		a.record.Fixed = sortedSet(slices.Concat(stored.Fixed, spec.Fixed))
	}
	if seen.Resource != nil && seen.State == azure.Succeeded {
		a.unsent = errors.Join(a.unsent, fixedError(spec.ID, fixed), ignoredError(spec.ID, ignored))
	}
	// Removals that an unfinished operation only appears to have made stay on record.
	if seen.Resource != nil && seen.State != azure.Succeeded {
		a.record.Fields = append(a.record.Fields, stored.Fields...)
		maps.Copy(a.record.Ignored, stored.Ignored)
	}
	a.record.Fields = sortedSet(a.record.Fields)
	return a
}

func (c Client) asksRetry(record Record) bool { return c.Retry != "" && c.Retry != record.Retry }

func deferred[T any](c Client, spec Spec[T], seen Result[T], difference drift.Difference) (err error) {
	if seen.Resource != nil && spec.Defer != nil {
		err = spec.Defer(seen.Resource, difference)
	}
	if seen.Resource != nil && c.AdmitUpgrade != nil && difference.IsUpgrade() && err == nil {
		err = c.AdmitUpgrade()
	}
	return err
}

func (a *assessment) sendUnless(reason error, difference drift.Difference) {
	if reason != nil {
		a.unsent = errors.Join(a.unsent, reason)
		return
	}
	a.send = append(a.send, difference)
}

// assessSecret takes an adopted resource to have the declared secret already: sending one again can rotate it.
// One whose operation went wrong is sent again, since nothing shows whether it was applied.
func (a *assessment) assessSecret(difference drift.Difference, stored Record, managed bool, state azure.State) {
	digest := a.record.digest(difference.Want)
	lost := (state == azure.Failed || state == azure.Canceled) && stored.Sent.carried(difference)
	if !managed || stored.Secrets[difference.Pointer] == digest && !lost {
		a.record.Secrets[difference.Pointer] = digest
		return
	}
	a.send = append(a.send, difference)
}

// isIgnored reports whether Azure has shown that it does not take this value, and keeps that on record.
func (a *assessment) isIgnored(difference drift.Difference, stored Record, judged *Sent) bool {
	pair := a.record.digest(difference.Want, difference.Have)
	switch {
	case a.retryAsked:
		return false
	case stored.Ignored[difference.Pointer] == pair:
	case !judged.carried(difference):
		return false
	case judged.Fields[difference.Pointer] == a.record.digest(difference.Have):
		a.repeated[difference.Pointer] = true
		return false
	}
	a.record.Ignored[difference.Pointer] = pair
	return true
}

func (s *Sent) carried(difference drift.Difference) bool {
	if s == nil {
		return false
	}
	_, ok := s.Fields[difference.Pointer]
	return ok || s.Create && !difference.Removed
}

func fixedError(id azure.ID, differences []drift.Difference) error {
	if len(differences) == 0 {
		return nil
	}
	return azure.Stalled(infrav1.ImmutableFieldReason,
		"Azure cannot change these fields of %s: %s. Declare what Azure has, or replace the resource", id.Short(), describe(differences))
}

func ignoredError(id azure.ID, differences []drift.Difference) error {
	if len(differences) == 0 {
		return nil
	}
	return azure.Stalled(infrav1.FieldNotAppliedReason,
		"Azure accepted a write to %s but did not keep these values: %s. Declare what Azure has, or change the annotation %s to send them again",
		id.Short(), describe(differences), infrav1.RetryAnnotation)
}

func describe(differences []drift.Difference) string {
	texts := make([]string, len(differences))
	for i, difference := range differences {
		texts[i] = difference.String()
	}
	return strings.Join(texts, "; ")
}
