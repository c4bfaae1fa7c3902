package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
)

// placed is a pool under one of its names, as Azure has it.
type placed struct {
	agentpools.Pool
	agentpools.Observed
}

// replace brings up the wanted pool and then deletes the surplus one, which until then gets no write.
func (p *machinePoolPass) replace(ctx context.Context, placement agentpools.Placement) error {
	successor, observed, err := agentpools.Adopt(ctx, p.arm, p.target, p.parent, placement)
	if err != nil {
		return err
	}
	surplus := placed{*placement.Surplus, observed}
	// A replacement moves every workload, as an upgrade does, and one edit of a ClusterClass can ask for a fleet of them.
	if p.parent.Profile(placement.Wanted.Name()) == nil {
		if queued := p.admitUpgrade(); queued != nil {
			p.follow(p.connection, p.parent, surplus.Name(), surplus.State)
			return errors.Join(queued, p.publish(ctx, surplus))
		}
	}
	wanted, wantedErr := p.convergePool(ctx, successor)
	if surplus.Absent {
		return errors.Join(wantedErr, agentpools.Delete(ctx, p.arm, p.target, p.parent, surplus.Pool), p.publish(ctx, wanted))
	}
	if placement.Undecided {
		return errors.Join(wantedErr, p.publish(ctx, wanted, surplus))
	}
	serving, beside := surplus, wanted
	if p.takenBack(surplus, wanted) {
		serving, beside = wanted, surplus
	}
	if held := agentpools.Protection(p.arm, p.target, surplus.Pool, surplus.State); held != nil {
		return errors.Join(held, wantedErr, p.publish(ctx, serving, beside))
	}
	if awaited := p.awaited(surplus, wanted); awaited != "" {
		return errors.Join(p.explainReplacement(wantedErr, wanted, surplus, awaited), wantedErr, p.publish(ctx, serving, beside))
	}
	if !wanted.State.Running() {
		p.follow(p.connection, p.parent, surplus.Name(), surplus.State)
	}
	err = agentpools.Delete(ctx, p.arm, p.target, p.parent, surplus.Pool)
	deleting := azure.Waiting(infrav1.ReplacingReason, "The pool %s is deleted in favour of %s", surplus.Name(), wanted.Name())
	if p.arm.PlanOnly {
		deleting = nil
	}
	// What is wrong with the wanted pool's fixed fields is put right by the next replacement.
	if hasReason(wantedErr, infrav1.ImmutableFieldReason) {
		wantedErr = nil
	}
	return errors.Join(deleting, err, wantedErr, p.publish(ctx, wanted, surplus))
}

// takenBack reports whether the wanted pool is the one that served before the replacement began.
func (p *machinePoolPass) takenBack(surplus, wanted placed) bool {
	ofWanted, _ := p.journal.Record(wanted.ID(p.target))
	ofSurplus, _ := p.journal.Record(surplus.ID(p.target))
	return ofWanted.Joined && !ofSurplus.Joined
}

// awaited says what is missing before the surplus pool's workloads have somewhere to go. It is "" if nothing is,
// or if that pool never had any.
func (p *machinePoolPass) awaited(surplus, wanted placed) string {
	const unprovisioned = "Azure does not show it running yet"
	record, _ := p.journal.Record(surplus.ID(p.target))
	switch {
	case wanted.Resource == nil:
		return unprovisioned
	case surplus.State.Deleting(), record.Created && !record.Existed && surplus.State == azure.Failed:
		return ""
	case wanted.State != azure.Succeeded || wanted.Stopped():
		return unprovisioned
	}
	switch nodes, count := agentpools.NodesOf(wanted.Pool), int(ptr.Deref(wanted.Count(), 1)); {
	case nodes.Ready() >= count:
		return ""
	// A change is often taken back because the new Nodes are not Ready, which the one count cannot tell from old ones that are not.
	case p.takenBack(surplus, wanted) && (nodes.Joined >= count || nodes.All > 0 && nodes.AllReady <= nodes.Joined):
		return ""
	case nodes.All == 0 && p.pool.Object.Annotations[infrav1.UnreachableNodesAnnotation] == "true":
		return ""
	case nodes.All == 0:
		return fmt.Sprintf(`Cluster API shows no Node of either. If it cannot reach the cluster, check the new Nodes yourself and then set the annotation %s: "true"`,
			infrav1.UnreachableNodesAnnotation)
	case nodes.Joined < count:
		return fmt.Sprintf("%d of %d have joined", nodes.Joined, count)
	default:
		return fmt.Sprintf("Cluster API counts %d of both pools' %d Nodes as Ready, and does not say which. If a Node of %s is not Ready, repair it or delete its Node object",
			nodes.AllReady, nodes.All, surplus.Name())
	}
}

func (p *machinePoolPass) explainReplacement(err error, wanted, surplus placed, awaited string) error {
	failed := slices.ContainsFunc(azure.SplitErrors(err), func(err error) bool {
		_, stalled := errors.AsType[*azure.StalledError](err)
		return stalled
	})
	switch {
	case failed:
		return azure.Stalled(infrav1.ReplacementFailedReason,
			"The pool %s is kept, since its replacement %s has not come up. Correct the spec, or take the change back. "+
				"If Azure refuses a setting that was carried over from the old pool, declare another value for it in armProperties", surplus.Name(), wanted.Name())
	case p.arm.PlanOnly, wanted.Absent: // What keeps it from being made says more, and takes no place from other upgrades.
		return nil
	}
	return azure.Waiting(infrav1.ReplacingReason, "The pool %s is deleted once the Nodes of %s are Ready. %s", surplus.Name(), wanted.Name(), awaited)
}
