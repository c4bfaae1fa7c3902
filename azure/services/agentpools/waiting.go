package agentpools

import (
	"context"
	"slices"

	acs "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// This file keeps a pool serving while a disruptive change waits for its turn in a rollout, which can take days.

// keepToRunningVersion gives a new pool the version that the control plane runs, while the declared one waits for its turn.
// The pool is then upgraded with the others.
func keepToRunningVersion(cluster services.Cluster, parent managedclusters.Observed, body drift.Document) {
	version := drift.Text(body, "properties", "orchestratorVersion")
	waits := slices.ContainsFunc(cluster.ControlPlane.Status.Conditions, func(condition infrav1.Condition) bool {
		return condition.Reason == infrav1.WaitingForRolloutReason || condition.Reason == infrav1.RolloutHaltedReason
	})
	if waits && !versions.Reaches(parent.Version(), version) && versions.Reaches(cluster.ControlPlane.Spec.Version, version) {
		drift.Set(body, parent.Version(), "properties", "orchestratorVersion")
	}
}

// Grow raises the count or the autoscaler's bounds of a pool that waits to be replaced, and returns it as Azure has it.
// It changes nothing else, since the rest of the spec, and a lower count, may be meant only for the new pool.
func Grow(
	ctx context.Context, c async.Client, cluster services.Cluster, parent managedclusters.Observed, pool Pool, observed Observed,
) (Observed, error) {
	desired, _, err := bodies(cluster, pool)
	if err != nil || observed.State != azure.Succeeded || autoscales(desired) != autoscales(observed.Document) {
		return observed, err
	}
	larger := drift.Document{}
	for _, property := range []string{"count", "minCount", "maxCount"} {
		want, _ := drift.Get(desired, "properties", property).(float64)
		if have, shown := drift.Get(observed.Document, "properties", property).(float64); shown && want > have {
			larger[property] = want
		}
	}
	if len(larger) == 0 {
		return observed, nil
	}
	s := spec(cluster, parent, pool)
	s.Desired = drift.Document{"properties": larger}
	s.Prepare = func(ctx context.Context, existing async.Result[acs.AgentPool], body drift.Document, freshness azure.Freshness) error {
		if _, err := writableParent(ctx, c, cluster, parent, freshness); err != nil {
			return err
		}
		if existing.Absent {
			return azure.Waiting(infrav1.ReplacingReason, "The pool %s has gone", pool.Name())
		}
		return prepareUpdate(Observed{Result: existing}, body)
	}
	unrecorded := c
	unrecorded.Records = withoutRecords{c.Records}
	result, err := async.CreateResource(ctx, unrecorded, s)
	if result.Resource != nil {
		observed.Result = result
	}
	return observed, err
}

// withoutRecords keeps a write of a few fields off the pool's record, by which all its other fields would count as dropped.
type withoutRecords struct{ async.RecordStore }

func (withoutRecords) Record(azure.ID) (async.Record, bool) { return async.Record{Existed: true}, true }

func (withoutRecords) Note(azure.ID, async.Record) error { return nil }

func (withoutRecords) Store(context.Context, azure.ID, *async.Record) error { return nil }
