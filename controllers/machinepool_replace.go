package controllers

import (
	"context"
	"errors"
	"slices"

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
	observed, err := agentpools.Adopt(ctx, p.arm, p.target, p.parent, *placement.Surplus)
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
	wanted, wantedErr := p.convergePool(ctx, placement.Wanted)
	if surplus.Absent {
		return errors.Join(wantedErr, agentpools.Delete(ctx, p.arm, p.target, p.parent, surplus.Pool), p.publish(ctx, wanted))
	}
	if placement.Undecided {
		return errors.Join(wantedErr, p.publish(ctx, wanted, surplus))
	}
	if !p.mayRetire(surplus, wanted) {
		return errors.Join(p.explainReplacement(wantedErr, wanted, surplus), wantedErr, p.publish(ctx, surplus, wanted))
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

// mayRetire reports whether the surplus pool's workloads have somewhere to go, or it never had any.
func (p *machinePoolPass) mayRetire(surplus, wanted placed) bool {
	record, _ := p.journal.Record(surplus.ID(p.target))
	switch {
	case wanted.Resource == nil:
		return false
	case surplus.State.Deleting(), record.Created && !record.Existed && surplus.State == azure.Failed:
		return true
	case wanted.State != azure.Succeeded || wanted.Stopped():
		return false
	}
	// Where Cluster API has never seen a Node, as in a private cluster that it cannot reach, Azure's word has to do.
	count := wanted.Resource.Properties.Count
	return len(p.pool.MachinePool.Status.NodeRefs) == 0 && !record.Joined || count == nil || agentpools.NodesOf(wanted.Pool) >= int(*count)
}

func (p *machinePoolPass) explainReplacement(err error, wanted, surplus placed) error {
	failed := slices.ContainsFunc(azure.Leaves(err), func(err error) bool {
		_, stalled := errors.AsType[*azure.StalledError](err)
		return stalled
	})
	switch {
	case failed:
		return azure.Stalled(infrav1.ReplacementFailedReason,
			"The pool %s is kept, since its replacement %s has not come up. Correct the spec, or take the change back", surplus.Name(), wanted.Name())
	case p.arm.PlanOnly, wanted.Absent: // What keeps it from being made says more, and takes no place from other upgrades.
		return nil
	}
	return azure.Waiting(infrav1.ReplacingReason, "The pool %s is deleted once the Nodes of its replacement %s have joined", surplus.Name(), wanted.Name())
}
