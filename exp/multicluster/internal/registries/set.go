package registries

import (
	"bytes"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/peers"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// Set runs the registries of one ClusterSet. Its methods must not be called concurrently.
type Set struct {
	ctx    context.Context
	group  *peers.Group
	dial   Dialer
	resync time.Duration
	// running is keyed by plan.Registration.Target.
	running map[string]*registry
}

// Secret is what is known of a registry's Secret.
type Secret struct {
	// Synced is false until the Secret has been looked for.
	Synced, Exists bool
	// Data is what the Secret held when it was last seen.
	Data map[string][]byte
}

// Report is the state of a set's registries.
type Report struct {
	Registries []setv1.RegistryStatus
	// Record lists the registries that the ClusterSet's annotations must hold from now on.
	Record []plan.Registration
}

// Start returns a set with no registries, which runs until Stop. Each registry is scanned at least once in every resync period.
func Start(ctx context.Context, group *peers.Group, dial Dialer, resync time.Duration) *Set {
	return &Set{ctx: ctx, group: group, dial: dial, resync: resync}
}

// Stop waits for the workers. It deletes nothing from the registries.
func (s *Set) Stop() {
	for _, r := range s.running {
		r.stop()
	}
}

// Update gives the set its registries, and their Secrets by name.
func (s *Set) Update(registrations []plan.Registration, secrets map[string]Secret) Report {
	writers := sets.New[string]()
	for _, registration := range registrations {
		writers.Insert(registration.Writer)
	}
	changed := !s.group.Complete() || len(registrations) != len(s.running)
	next := map[string]*registry{}
	var all []peers.Peer
	for _, registration := range registrations {
		config, r := &config{registration, writers}, s.running[registration.Target]
		secret := secrets[registration.Spec.SecretName]
		if r != nil && r.access.secret != nil && secretHasPassedOn(registration, registrations) {
			secret = Secret{Synced: true, Exists: true, Data: r.access.secret}
		}
		if access := newAccess(registration, secret); r == nil || !r.access.equal(access) || r.left() && config.exports() {
			if r != nil {
				r.stop()
			}
			r = s.newRegistry(registration, access)
		}
		changed = r.configure(config) || changed
		next[registration.Target], all = r, append(all, r)
	}
	s.group.SetRegistries(all)
	for target, r := range s.running {
		if next[target] == nil {
			r.stop()
		}
	}
	s.running = next
	if changed {
		s.group.Resync()
	}
	return s.report(registrations)
}

// secretHasPassedOn reports whether a registry has left the spec, and another uses its Secret. What is put into the
// Secret from then on is meant for the other.
func secretHasPassedOn(old plan.Registration, all []plan.Registration) bool {
	return old.Phase != plan.InUse && slices.ContainsFunc(all, func(other plan.Registration) bool {
		return other.Phase == plan.InUse && other.Spec.SecretName == old.Spec.SecretName
	})
}

func (s *Set) report(registrations []plan.Registration) Report {
	var report Report
	inherited := sets.New[string]()
	// The registries of the spec come first, so each has had its chance to inherit before the others are looked at.
	for _, registration := range registrations {
		r := s.running[registration.Target]
		if registration.Phase != plan.InUse && (r.left() || inherited.Has(registration.Writer)) {
			continue
		}
		report.Registries = append(report.Registries, r.status())
		reached := registration.Recorded
		if !reached {
			var writers sets.Set[string]
			writers, reached = r.writersSeen()
			if predecessor := predecessorAmong(writers.Difference(inherited), registrations); reached && predecessor != "" {
				registration.Writer = predecessor
				inherited.Insert(predecessor)
			}
		}
		if reached && !r.left() {
			report.Record = append(report.Record, registration)
		}
	}
	return report
}

// predecessorAmong returns the writer of a registry that has left the spec, if it is among those that a new registry's entries bear.
// The new one is then the same registry under another address, and takes the entries over as they are.
func predecessorAmong(writers sets.Set[string], registrations []plan.Registration) string {
	for _, old := range registrations {
		if old.Phase != plan.InUse && writers.Has(old.Writer) {
			return old.Writer
		}
	}
	return ""
}

// access holds what a registry's client is made from. A change to it needs a new client.
type access struct {
	spec   setv1.Registry
	secret map[string][]byte
	// waiting means that the Secret has not been looked for yet.
	waiting bool
	refusal *Problem
}

func newAccess(registration plan.Registration, secret Secret) access {
	spec := registration.Spec
	a := access{spec: setv1.Registry{Consul: spec.Consul, CloudMap: spec.CloudMap, SecretName: spec.SecretName}}
	switch {
	case registration.Reason != "":
		a.refusal = &Problem{Reason: registration.Reason, Message: registration.Message}
	case spec.SecretName == "":
	case !secret.Synced:
		a.waiting = true
	// A Secret is often deleted together with its set, or a moment before. Its last data then serves for the cleaning alone.
	case secret.Exists, registration.Phase == plan.Retired && secret.Data != nil:
		a.secret = secret.Data
	default:
		a.refusal = Problemf(CredentialsUnusable, "The Secret %s does not exist in this namespace: create it", spec.SecretName)
		if registration.Phase == plan.InUse {
			a.refusal.Message += ", or correct secretName"
		}
	}
	return a
}

func (a access) equal(other access) bool {
	return reflect.DeepEqual(a.spec, other.spec) && maps.EqualFunc(a.secret, other.secret, bytes.Equal) &&
		a.waiting == other.waiting && reflect.DeepEqual(a.refusal, other.refusal)
}
