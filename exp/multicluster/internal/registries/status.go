package registries

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// status describes the registry for the ClusterSet's status.
func (r *registry) status() setv1.RegistryStatus {
	config, status := r.config.Load(), r.health()
	status.Name = config.Spec.Name
	if config.Phase == plan.InUse {
		return status
	}
	obstacle := status.Message
	status.State, status.Reason, status.Message = setv1.MemberLeaving, "Removed", "The set's entries are being removed from it"
	if config.Phase == plan.Replaced {
		status.Reason, status.Message = "Replaced", "It is kept up to date until the new registry of its kind answers, or leaves the spec"
	}
	if obstacle != "" {
		key, _ := config.Record()
		status.Message += fmt.Sprintf(". That waits: %s. To leave its entries behind, remove the ClusterSet's annotation %s", obstacle, key)
	}
	return status
}

// health describes the registry by what its calls have met.
func (r *registry) health() setv1.RegistryStatus {
	config := r.config.Load()
	switch {
	case r.refusal != nil:
		return setv1.RegistryStatus{State: setv1.MemberRefused, Reason: r.refusal.Reason, Message: r.refusal.Message}
	case r.publisher == nil:
		return setv1.RegistryStatus{State: setv1.MemberConnecting}
	}
	scan, failing := r.publisher.ledger.problems()
	if scan != nil && config.mayHoldEntries() {
		return troubled(scan, scan.Message)
	}
	imports := r.reviewImports()
	maps.Copy(failing, imports.failing)
	switch {
	case len(failing) > 0:
		// What ails the registry as a whole comes before what ails one Service.
		services := slices.SortedFunc(maps.Keys(failing), byName)
		first := services[max(0, slices.IndexFunc(services, func(s types.NamespacedName) bool { return failing[s].passes() }))]
		return troubled(failing[first], andMore(first.String()+": "+failing[first].Message, len(failing)))
	case config.Paused:
		return setv1.RegistryStatus{State: setv1.MemberPaused, Message: "The ClusterSet is paused, so nothing in the registry is changed"}
	case imports.waiting || config.mayHoldEntries() && !r.publisher.mayWrite():
		return setv1.RegistryStatus{State: setv1.MemberConnecting}
	case len(imports.idle) > 0:
		return setv1.RegistryStatus{State: setv1.MemberReady, Message: andMore(slices.Min(imports.idle), len(imports.idle))}
	}
	return setv1.RegistryStatus{State: setv1.MemberReady}
}

func troubled(problem *Problem, message string) setv1.RegistryStatus {
	status := setv1.RegistryStatus{State: setv1.MemberDegraded, Reason: problem.Reason, Message: strings.TrimSuffix(message, ".")}
	if problem.Reason == ConnectionFailed {
		status.State = setv1.MemberUnreachable
	}
	return status
}

func andMore(first string, count int) string {
	if count == 1 {
		return first
	}
	return fmt.Sprintf("%s (and %d more)", first, count-1)
}

// importReview sums up a registry's watches.
type importReview struct {
	waiting bool
	failing map[types.NamespacedName]*Problem
	// idle has a sentence for each listed service that gives no member an endpoint. That is no fault, but it is how a misspelt name shows.
	idle []string
}

func (r *registry) reviewImports() importReview {
	review := importReview{failing: map[types.NamespacedName]*Problem{}}
	for service, w := range *r.watches.Load() {
		switch seen := w.seen.Load(); {
		case seen.problem != nil:
			review.failing[service] = seen.problem
		case !seen.answered:
			review.waiting = true
		case noMemberHasNamespace(r.group.Offers(service)):
			review.idle = append(review.idle, fmt.Sprintf("%s: no member has the namespace %s", service, service.Namespace))
		case len(seen.found) == 0:
			review.idle = append(review.idle, fmt.Sprintf("%s: the registry has no instance of %s", service, w.listed.From))
		default:
			if _, leftOut := r.exportsOf(w.listed, seen.found); leftOut != "" {
				review.failing[service] = &Problem{Reason: instancesLeftOut, Message: leftOut}
			}
		}
	}
	return review
}

func noMemberHasNamespace(offers []plan.Offer) bool {
	return slices.ContainsFunc(offers, func(offer plan.Offer) bool { return offer.LacksNamespace }) &&
		!slices.ContainsFunc(offers, func(offer plan.Offer) bool { return !offer.Peer.Registry && !offer.LacksNamespace })
}
