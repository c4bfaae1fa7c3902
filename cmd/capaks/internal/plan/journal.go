package plan

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// journal is an object's memory for the length of a plan.
type journal struct {
	records      map[string]async.Record
	leftStanding func(id azure.ID, why string)
}

var errPlanOnly = errors.New("a plan writes nothing")

func (j journal) Record(id azure.ID) (async.Record, bool) {
	record, ok := j.records[id.Key()]
	return record, ok
}

func (j journal) Recorded() []azure.ID {
	var ids []azure.ID
	for _, key := range slices.Sorted(maps.Keys(j.records)) {
		ids = append(ids, azure.ParseID(key))
	}
	return ids
}

func (j journal) LeftStanding(id azure.ID, why string)               { j.leftStanding(id, why) }
func (journal) Store(context.Context, azure.ID, *async.Record) error { return errPlanOnly }
func (journal) Confirm(context.Context) error                        { return errPlanOnly }
func (journal) Wrote(context.Context, async.Write)                   {}
func (journal) Operation(azure.ID) string                            { return "" }
func (journal) Settled(azure.ID)                                     {}
