package async

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// This file decides which differences of a cluster or a pool go into its next request. Differences are grouped by
// subject: a subject is a set of fields that are sent together or not at all.
//
// All settings go in one request, because each request takes minutes. A new version goes after them and alone, because
// AKS does not always accept an upgrade together with another change, and settings such as the surge are meant for the
// upgrade. If Azure refuses several settings together, they are tried one subject at a time to find those that it
// objects to. Those then wait out their back-off while the rest go ahead.

// part holds the differences that go in one request.
type part struct {
	// subjects are sorted.
	subjects    []string
	differences []drift.Difference
	// alone is set for a version, and for a subject that has an action of its own.
	alone bool
}

func (p part) name() string { return strings.Join(p.subjects, ",") }

// overlap reports whether the parts of these two names have a subject in common.
func overlap(a, b string) bool {
	others := strings.Split(b, ",")
	return slices.ContainsFunc(strings.Split(a, ","), func(subject string) bool { return slices.Contains(others, subject) })
}

func partOf(subjects []string, differences []drift.Difference) part {
	isOther := func(d drift.Difference) bool { return !slices.Contains(subjects, d.Subject()) }
	return part{subjects: subjects, differences: slices.DeleteFunc(slices.Clone(differences), isOther)}
}

// selectRequest narrows an update to the part that goes next, and picks its HTTP method. It reports whether there is
// anything to send. A plan shows all parts as one write.
func selectRequest[T any](c Client, spec Spec[T], state azure.State, w *pendingWrite) bool {
	w.method = http.MethodPut
	w.attempt = attemptOf(spec.Desired, c.Retry, c.ARM.Identity())
	if w.Action != Update || c.PlanOnly {
		return true
	}
	if spec.AKS && !w.pickPart(c, spec.Actions, state) {
		return false
	}
	w.action = spec.Actions[w.attempt.part]
	if w.action != "" {
		w.method = http.MethodPost
	} else if spec.PatchTags && onlyTags(w.Differences) && state == azure.Succeeded && !w.sparesSharedBucket(c, spec.AKS) {
		// On a Failed or aborted resource, a PATCH might end that state without finishing what was left undone.
		w.method = http.MethodPatch
	}
	return true
}

// sparesSharedBucket reports whether a cluster's tags go in a PUT, as any other edit does. A PATCH counts against a
// small limit that the whole subscription shares, so many at once would wait for minutes. A cluster that we did not
// create waits nevertheless, since a PUT could reset a setting that nobody has declared. So does a repeat after a refusal.
func (w *pendingWrite) sparesSharedBucket(c Client, isAKS bool) bool {
	if !isAKS || !w.stored.Created || c.ARM.CanSpare(http.MethodPatch, w.ID) {
		return false
	}
	refused, _ := c.Backoff.check(w.ID, w.attempt)
	return !refused
}

// pickPart leaves in the write only what goes next, and reports whether anything does.
func (w *pendingWrite) pickPart(c Client, actions map[string]string, state azure.State) bool {
	if w.completed != nil {
		c.Backoff.retryNow([]azure.ID{w.ID}) // The part that has just succeeded may be what a refused one needed.
	}
	lastError := func(p part) error {
		_, err := c.Backoff.check(w.ID, attempt{w.attempt.digest, p.name()})
		return err
	}
	next, refusals := nextPart(w.send, actions, lastError)
	w.unsent = errors.Join(refusals, w.unsent)
	if state != azure.Succeeded && w.retriesFirst(next, actions, lastError(part{})) {
		w.Action, w.Differences, w.Drift = Retry, nil, false
		return true
	}
	w.Differences, w.attempt.part = next.differences, next.name()
	// The rest of an edit is not drift just because one of its parts has been applied.
	followsOtherPart := w.completed != nil && !slices.ContainsFunc(next.differences, w.completed.carried)
	w.Drift = w.Drift && refusals == nil && !followsOtherPart
	return len(next.differences) > 0
}

// retriesFirst reports whether a Failed or aborted operation is repeated before the next part is sent. retryErr is the
// error from which that repeat is backing off, if any.
func (w *pendingWrite) retriesFirst(next part, actions map[string]string, retryErr error) bool {
	sent := w.stored.Sent
	_, retryRefused := errors.AsType[*azure.ResponseError](retryErr)
	switch {
	case len(next.differences) == 0:
		return true
	case !next.alone || slices.ContainsFunc(next.differences, sent.carried):
		return false // Settings may be the remedy, and their request repeats the operation anyway.
	case retryRefused && blamesContent(retryErr):
		return false
	case actions[next.name()] != "":
		return true // An action would end the state without finishing the operation.
	default:
		// A new version may be the remedy too, so it waits for only one repeat of an earlier part of ours.
		return sent != nil && len(sent.Fields) > 0 && !w.stored.Upgrading
	}
}

// nextPart returns the part to send now, and Azure's refusals of the subjects that have to wait. The part is empty if
// all of them have to. actions names the subjects that have a call of their own, and lastError returns the error from
// which a part is backing off.
func nextPart(differences []drift.Difference, actions map[string]string, lastError func(part) error) (part, error) {
	var refusals error
	var settings []string
	var apart []part
	subjects := bySubject(differences)
	for _, subject := range slices.Sorted(maps.Keys(subjects)) {
		single := part{subjects: []string{subject}, differences: subjects[subject]}
		single.alone = actions[subject] != "" || slices.ContainsFunc(single.differences, drift.Difference.IsUpgrade)
		err := lastError(single)
		switch {
		case blamesContent(err):
			refusals = errors.Join(refusals, err)
		case single.alone:
			apart = append(apart, single)
		default:
			settings = append(settings, subject)
		}
	}
	together := partOf(settings, differences)
	switch {
	case len(settings) > 1 && blamesContent(lastError(together)):
		return partOf(settings[:1], differences), refusals
	case len(settings) == 0 && len(apart) > 0:
		return apart[0], refusals
	default:
		return together, refusals
	}
}

func bySubject(differences []drift.Difference) map[string][]drift.Difference {
	subjects := map[string][]drift.Difference{}
	for _, difference := range differences {
		subjects[difference.Subject()] = append(subjects[difference.Subject()], difference)
	}
	return subjects
}

// blamesContent reports whether a write may have failed because of its body, so that another body might succeed. A
// missing permission or a resource lock would get the same answer for any body.
func blamesContent(err error) bool {
	stalled, ok := errors.AsType[*azure.StalledError](err)
	if refusal, refused := errors.AsType[*azure.ResponseError](err); refused {
		code := strings.ToLower(refusal.Body.Code)
		ok = ok && refusal.Status != http.StatusNotFound && code != "authorizationfailed" && code != "scopelocked"
	}
	return ok && stalled.Reason != infrav1.AuthenticationFailedReason
}

// onlyTags reports whether all the differences are in the resource's tags.
func onlyTags(differences []drift.Difference) bool {
	return slices.Equal(slices.Collect(maps.Keys(bySubject(differences))), []string{"tags"})
}
