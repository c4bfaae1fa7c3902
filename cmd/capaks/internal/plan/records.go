package plan

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// recordStore is an object's memory for the length of a plan.
type recordStore struct {
	records      map[string]async.Record
	leftStanding func(id azure.ID, why string)
	// assumesCreated makes every resource without a record count as created by us.
	assumesCreated bool
}

var errPlanOnly = errors.New("a plan writes nothing")

func (s recordStore) Record(id azure.ID) (async.Record, bool) {
	record, ok := s.records[id.Key()]
	if !ok && s.assumesCreated {
		return async.Record{Created: true}, true
	}
	return record, ok
}

func (s recordStore) Recorded() []azure.ID {
	var ids []azure.ID
	for _, key := range slices.Sorted(maps.Keys(s.records)) {
		ids = append(ids, azure.ParseID(key))
	}
	return ids
}

func (s recordStore) LeftStanding(id azure.ID, why string)               { s.leftStanding(id, why) }
func (recordStore) Store(context.Context, azure.ID, *async.Record) error { return errPlanOnly }
func (recordStore) Confirm(context.Context) error                        { return errPlanOnly }
func (recordStore) Wrote(context.Context, async.Write)                   {}
func (recordStore) Operation(azure.ID) string                            { return "" }
func (recordStore) Note(azure.ID, async.Record) error                    { return nil }
func (recordStore) Settled(azure.ID)                                     {}
