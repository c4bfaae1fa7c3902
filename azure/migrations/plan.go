package migrations

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Plan lists the migrations that lead from what a cluster has to what is declared.
type Plan struct {
	// Steps are in order. A group of fields that has a refusal has none.
	Steps    []Step
	Refusals []Refusal
}

// Step is a migration with the value that it gives its field.
type Step struct {
	Migration
	To string
}

// Kind says why a change is refused.
type Kind int

// These are the kinds of refusal.
const (
	// unsupported is a change that AKS does not make.
	unsupported Kind = iota
	// WayBack is one that would undo a one-way migration.
	WayBack
	// Unmet is a migration that lacks something that it needs.
	Unmet
	// Incomplete is a migration that the spec asks for only in part.
	Incomplete
)

// IsFinal reports whether no other edit would make AKS take the value.
func (k Kind) IsFinal() bool { return k == unsupported || k == WayBack }

// Refusal is a declared value that AKS would not take.
type Refusal struct {
	Field Field
	To    string
	Kind  Kind
	// Why is one or more sentences, without the last full stop.
	Why string
}

// Target returns the state that results from applying a declared state to a complete one. A field that is not declared
// stays as it is, except that the policy engine follows the dataplane.
func Target(have, declared State) State {
	target := maps.Clone(have)
	maps.Copy(target, declared)
	if declared[Policy] == "" && target[Dataplane] == "cilium" && have[Dataplane] != "cilium" {
		target[Policy] = target.usual(Policy)
	}
	return target
}

// Between returns the plan that leads from the state that a cluster has to the Target.
func Between(have, declared State) Plan {
	target := Target(have, declared)
	var plan Plan
	for g := range nodeAccess + 1 {
		// Under API server VNet integration a cluster can turn private, and its DNS settings are then new, not migrated.
		if g == apiServer && have[privateCluster] != target[privateCluster] {
			continue
		}
		steps, refusals := g.plan(have, target)
		plan.Refusals = append(plan.Refusals, refusals...)
		if len(refusals) == 0 {
			plan.Steps = append(plan.Steps, steps...)
		}
	}
	return plan
}

// plan returns the steps or the refusals of one group.
func (g group) plan(have, target State) (steps []Step, refusals []Refusal) {
	now := maps.Clone(have)
	var unmet []Refusal
	for _, m := range table {
		to := target[m.Field]
		if m.Field.setting().group != g || strings.EqualFold(now[m.Field], to) || !m.leads(now, now[m.Field], to) {
			continue
		}
		if i := slices.IndexFunc(m.needs, func(n need) bool { return !n.met(now, target) }); i >= 0 {
			unmet = append(unmet, m.needs[i].refusal(m, to))
		}
		steps = append(steps, Step{m, to})
		now[m.Field] = to
		maps.Copy(now, m.With)
	}
	for _, s := range settings {
		from, to := now[s.field], target[s.field]
		// A field that another field's migration has set can differ from the target only if that migration has an unmet
		// need, which is reported instead.
		if s.group == g && from == have[s.field] && !strings.EqualFold(from, to) && s.covers(from) && s.covers(to) {
			refusals = append(refusals, noPath(now, s.field, to))
		}
	}
	if len(refusals) > 0 {
		return nil, refusals
	}
	// Only the first unmet need is reported, since the later ones were checked as if it were met.
	return steps, unmet[:min(1, len(unmet))]
}

// leads reports whether the migration changes its field from one value to another, in a cluster with the state now.
func (m Migration) leads(now State, from, to string) bool {
	for field, value := range m.only {
		if now[field] != value {
			return false
		}
	}
	return (m.from == nil || slices.Contains(m.from, from)) && (m.to == nil || slices.Contains(m.to, to))
}

func (s setting) covers(value string) bool {
	return s.field == PrivateDNSZone || slices.Contains(s.values, value) // The other values of a zone are resource ids.
}

func (n need) refusal(m Migration, to string) Refusal {
	r := Refusal{Field: m.Field, To: to, Kind: Unmet, Why: fmt.Sprintf("AKS cannot %s, since %s", m.Name, n.remedy)}
	if n.incomplete {
		r.Kind, r.Why = Incomplete, r.Why+". "+m.Warning()
	}
	return r
}

// noPath returns the refusal of a change that no migration makes, with the values that the field can have instead.
func noPath(now State, field Field, to string) Refusal {
	from := now[field]
	r := Refusal{Field: field, To: to, Kind: unsupported}
	var others []string
	for _, m := range table {
		if m.Field != field {
			continue
		}
		if m.OneWay && m.leads(now, to, from) {
			r.Kind = WayBack
		}
		for _, value := range m.to {
			if value != from && m.leads(now, from, value) {
				others = append(others, value)
			}
		}
	}
	r.Why = fmt.Sprintf("AKS cannot change %s to %s on this cluster, so it must stay %s", field, to, cmp.Or(from, "unset"))
	if len(others) > 0 {
		r.Why += " or become " + strings.Join(others, " or ")
	}
	r.Why = sentences(r.Why, hints[field])
	return r
}

// RefusalsOf returns the refusals that hold a field back, which are all those in its group.
func (p Plan) RefusalsOf(field Field) []Refusal {
	return slices.DeleteFunc(slices.Clone(p.Refusals), func(r Refusal) bool { return r.Field.setting().group != field.setting().group })
}

// Next returns the first step in a field's group, and whether the field has to wait for that step.
func (p Plan) Next(field Field) (next *Step, waits bool) {
	for i, step := range p.Steps {
		if step.Field.setting().group != field.setting().group {
			continue
		}
		next = cmp.Or(next, &p.Steps[i])
		if step.Field == field || step.With[field] != "" {
			return next, next != &p.Steps[i]
		}
	}
	// A field with no step of its own, such as the pods' range beside a new policy engine, needs none of the others.
	return nil, false
}

// Declaration describes what a cluster has in a field's group, as the spec would declare it.
func (s State) Declaration(field Field) string {
	var words []string
	for _, each := range settings {
		switch {
		case each.group != field.setting().group:
		case s[each.field] == "":
			words = append(words, "no "+string(each.field))
		default:
			words = append(words, string(each.field)+": "+s[each.field])
		}
	}
	return strings.Join(words, ", ")
}
