package async_test

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

func networkID(name string) azure.ID {
	return group.Provider("Microsoft.Network").Child("virtualNetworks", name)
}

func networkSpec(id azure.ID) async.Spec[resource] {
	body := drift.Document{"location": "westeurope"}
	drift.Set(body, drift.List("10.0.0.0/16"), "properties", "addressSpace", "addressPrefixes")
	return async.Spec[resource]{ID: id, APIVersion: "2024-05-01", Initial: body, Desired: drift.Document{}}
}

func (f *fixture) networks(names ...string) async.List[string, resource] {
	return async.List[string, resource]{
		Entries: names,
		Name:    func(name string) string { return name },
		ID:      networkID,
		Spec:    func(id azure.ID, _ string) (async.Spec[resource], error) { return networkSpec(id), nil },
		Prune:   func(id azure.ID) error { return async.DeleteIfManaged(f.t.Context(), f.client, networkSpec(id)) },
	}
}

// settleList reconciles a list, lets the operations end, and expects the next reconcile to succeed.
func (f *fixture) settleList(list async.List[string, resource]) {
	f.t.Helper()
	_, _ = async.ReconcileList(f.t.Context(), f.client, list)
	f.clock.Step(poll)
	f.Expect(async.ReconcileList(f.t.Context(), f.client, list)).To(HaveLen(len(list.Entries)))
}

func TestAListPrunesOnlyTheManagedResourcesOfItsKind(t *testing.T) {
	f := newFixture(t)
	f.Expect(f.apply()).To(Succeed()) // The cluster has a record too, but is of another kind.
	f.settleList(f.networks("kept", "dropped"))
	// A refused create leaves an empty record, and someone else has taken the name since.
	foreign := networkID("foreign")
	f.Expect(f.records.Store(t.Context(), foreign, &async.Record{})).To(Succeed())
	f.Expect(f.sim.Plant(foreign.String(), networkSpec(foreign).Initial)).To(Succeed())

	list := f.networks("kept")
	f.Expect(list.IDs(f.client)).To(ConsistOf(HaveField("Name()", "kept"), HaveField("Name()", "dropped"), HaveField("Name()", "foreign")))
	f.settleList(list)

	f.Expect(f.sim.ResourceIDs()).To(ContainElements(networkID("kept").String(), foreign.String(), f.spec.ID.String()))
	f.Expect(f.sim.ResourceIDs()).NotTo(ContainElement(networkID("dropped").String()))
	f.Expect(list.IDs(f.client)).To(ConsistOf(networkID("kept")))
}

func TestAnEntryWithAnErrorIsNotPrunedAndHoldsNoOtherBack(t *testing.T) {
	f := newFixture(t)
	f.settleList(f.networks("broken"))
	errInvalid := errors.New("the entry is invalid")
	list := f.networks("broken", "new")
	list.Spec = func(id azure.ID, name string) (async.Spec[resource], error) {
		if name == "broken" {
			return async.Spec[resource]{}, errInvalid
		}
		return networkSpec(id), nil
	}
	before := len(f.writes())

	results, err := async.ReconcileList(t.Context(), f.client, list)

	f.Expect(err).To(MatchError(errInvalid))
	f.Expect(results).To(HaveExactElements(
		async.Result[resource]{ID: networkID("broken")},
		And(HaveField("ID", networkID("new")), HaveField("Resource", Not(BeNil()))),
	))
	f.Expect(f.writes()[before:]).To(HaveExactElements(HaveField("URL", ContainSubstring("/new?"))))
}
