package replay

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/extensions"
	"github.com/capaks/cluster-api-provider-aks/azure/services/fleetmembers"
	"github.com/capaks/cluster-api-provider-aks/azure/services/groups"
	"github.com/capaks/cluster-api-provider-aks/azure/services/maintenancewindows"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/privateendpoints"
	"github.com/capaks/cluster-api-provider-aks/azure/services/subnets"
	"github.com/capaks/cluster-api-provider-aks/azure/services/virtualnetworks"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

var managedKinds = map[string]drift.Rules{
	strings.ToLower(azuresim.TypeResourceGroup):   groups.Rules,
	strings.ToLower(azuresim.TypeVirtualNetwork):  virtualnetworks.Rules,
	strings.ToLower(azuresim.TypeSubnet):          subnets.Rules,
	strings.ToLower(azuresim.TypePrivateEndpoint): privateendpoints.Rules,
	strings.ToLower(azuresim.TypeManagedCluster):  managedclusters.Rules,
	strings.ToLower(azuresim.TypeAgentPool):       agentpools.Rules,
	strings.ToLower(azuresim.TypeFleetMember):     fleetmembers.Rules,
	strings.ToLower(azuresim.TypeExtension):       extensions.Rules,
	strings.ToLower(azuresim.TypeMaintenance):     maintenancewindows.Rules,
}

func TestRecordedRequestsShowNoDriftUntilAValueIsChanged(t *testing.T) {
	var result tally
	changes := 0
	for _, r := range loadRecordings(t) {
		changes += checkDrift(r, managedKinds, &result)
	}
	t.Logf("%d declared values were changed, one at a time", changes)
	result.report(t, "drift in recorded PUTs")
}

// checkDrift returns how many changed values it tried.
func checkDrift(r recording, kinds map[string]drift.Rules, result *tally) (changes int) {
	for i, e := range r.Exchanges {
		if e.Method != http.MethodPut || !e.succeeded() {
			continue
		}
		settled, ok := r.settled(i)
		switch _, managed := kinds[e.kind()]; {
		case !managed:
			result.skip("kinds that the provider does not manage")
			continue
		case !ok:
			result.skip("PUTs that never settle")
			continue
		}
		faults, tried := checkPut(kinds, split(e.path(), deepCopy(e.Request)), split(e.path(), settled))
		result.checked++
		changes += tried
		if len(faults) > 0 {
			result.exceptions = append(result.exceptions, r.describe(i)+": "+strings.Join(faults, "; "))
		}
	}
	return changes
}

// checkPut compares each resource in a request, an embedded pool or subnet too, with the one of its name in the answer.
func checkPut(kinds map[string]drift.Rules, requested, settled []part) (faults []string, tried int) {
	for _, want := range requested {
		i := slices.IndexFunc(settled, func(have part) bool { return have.id == want.id })
		if i < 0 {
			faults = append(faults, want.id+" is missing")
			continue
		}
		drift.Delete(want.body, "properties", "subnets") // They are parts of their own.
		rules, have := kinds[kindOf(want.id)], settled[i].body
		found := visible(rules, want.body, have)
		for _, difference := range found {
			faults = append(faults, difference.String())
		}
		if len(found) == 0 {
			unnoticed, n := changeEachValue(rules, want.body, have)
			faults, tried = append(faults, unnoticed...), tried+n
		}
	}
	if tried == 0 && len(faults) == 0 {
		faults = append(faults, "no value counts as declared")
	}
	return faults, tried
}

// visible leaves out what Azure does not show, which the provider compares with its own record instead.
func visible(rules drift.Rules, desired, observed object) []drift.Difference {
	return slices.DeleteFunc(drift.Compare(rules, desired, observed, nil).Differences, func(d drift.Difference) bool { return d.Secret })
}

// changeEachValue changes every declared value in turn. Declared are those that an empty resource would be found to lack.
func changeEachValue(rules drift.Rules, desired, observed object) (unnoticed []string, tried int) {
	declared := visible(rules, desired, object{})
	eachLeaf(desired, "", func(parent object, key, path string) {
		name := strings.ReplaceAll(path, separator, ".")
		if !slices.ContainsFunc(declared, func(d drift.Difference) bool { return strings.HasPrefix(d.Field()+".", name+".") }) {
			return
		}
		value := parent[key]
		parent[key] = another(value)
		if tried++; len(visible(rules, desired, observed)) == 0 {
			unnoticed = append(unnoticed, fmt.Sprintf("a changed %s shows no drift", name))
		}
		parent[key] = value
	})
	slices.Sort(unnoticed)
	return unnoticed, tried
}

func another(value any) any {
	switch value := value.(type) {
	case bool:
		return !value
	case float64:
		return value + 1
	case []any:
		return append(slices.Clone(value), another(""))
	default:
		return "99.0.0" // As a version it is one that Azure is not ahead of.
	}
}
