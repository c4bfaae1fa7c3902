package controllers

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// This file covers a pool whose objects are renamed, and a MachinePool that is pointed at another object.

// fetchNamer returns the MachinePool that names the object, or nil. That need not be its owner: a MachinePool can be
// pointed elsewhere or renamed, and --cascade=orphan or a restore takes the owner reference away. One that stays comes first.
func (p *machinePoolPass) fetchNamer(ctx context.Context) (*clusterv1.MachinePool, error) {
	object, owner := p.pool.Object, p.pool.MachinePool
	options := []client.ListOption{client.InNamespace(object.Namespace)}
	if owner != nil && poolNamedBy(owner) == object.Name {
		if !deleting(owner) || p.cluster == nil || deleting(p.cluster) {
			return owner, nil
		}
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: owner.Spec.ClusterName})
	}
	var all clusterv1.MachinePoolList
	if err := p.live.List(ctx, &all, options...); err != nil {
		return nil, err
	}
	var namer *clusterv1.MachinePool
	for i := range all.Items {
		if poolNamedBy(&all.Items[i]) == object.Name && (namer == nil || deleting(namer)) {
			namer = &all.Items[i]
		}
	}
	if namer == nil {
		return nil, nil
	}
	p.pool.MachinePool = namer
	return namer, p.fetchCluster(ctx, p.live)
}

// abandonFormer passes a MachinePool's abandonment on to the objects that it owns and no longer names. The garbage
// collector deletes those only after the MachinePool, and with it the annotation, has gone.
func (p *machinePoolPass) abandonFormer(ctx context.Context, machinePool *clusterv1.MachinePool) error {
	pools, err := poolsOf(ctx, p.live, machinePool.Namespace, machinePool.Spec.ClusterName)
	for i := range pools {
		if former := &pools[i]; former.Name != p.pool.Object.Name && ownerName(former, machinePoolKind) == machinePool.Name {
			err = errors.Join(err, patchIfChanged(ctx, p.client, former, func() { setAnnotation(former, infrav1.AbandonAnnotation, "true") }))
		}
	}
	return err
}

// checkReferenced stops at an object whose MachinePool has moved on. The replicas and the version are another pool's now.
func (p *machinePoolPass) checkReferenced(ctx context.Context) error {
	machinePool := p.pool.MachinePool
	if poolNamedBy(machinePool) == p.pool.Object.Name {
		return nil
	}
	return errors.Join(azure.Stalled(infrav1.NotReferencedReason,
		"The MachinePool %s now names %[2]s, so this object changes nothing any more. Name it in the MachinePool again, or delete it. "+
			"Its pool is then handed over if %[2]s has the same spec.name, and otherwise deleted once the new pool's Nodes are Ready",
		machinePool.Name, machinePool.Spec.Template.Spec.InfrastructureRef.Name), p.refreshMachines(ctx))
}

// refreshMachines keeps the provider IDs of an object true that makes no more changes. Cluster API may go back to them.
func (p *machinePoolPass) refreshMachines(ctx context.Context) error {
	if p.parent.Resource == nil || !p.pool.Object.Status.Ready {
		return nil
	}
	namesakes, err := agentpools.Examine(ctx, p.arm, p.target, p.parent, p.pool)
	var own []placed
	for _, namesake := range namesakes {
		if namesake.Proven {
			own = append(own, placed{namesake.Pool, namesake.Observed})
		}
	}
	if err != nil || len(own) == 0 {
		return err
	}
	p.follow(p.connection, p.parent, own[0].Name(), "")
	return p.publishMachines(ctx, own)
}

// withFormerPools adds the pools of which the MachinePool still has Nodes although they are not this object's.
// Cluster API would delete those Nodes as soon as their machines were missing from the provider IDs.
func (p *machinePoolPass) withFormerPools(ctx context.Context, own []placed) ([]placed, error) {
	if p.parent.Resource == nil {
		return own, nil
	}
	names := []string{p.pool.Name()}
	for _, pool := range own {
		names = append(names, pool.Name())
	}
	former, err := agentpools.Former(ctx, p.arm, p.target, p.parent, p.pool, names)
	for _, pool := range former {
		own = append(own, placed{pool.Pool, pool.Observed})
	}
	return own, err
}

// handOver reports whether another object of the Cluster declares this object's pool, and gives that one the record,
// so that it clears what the rename has dropped from the spec.
func (p *machinePoolPass) handOver(ctx context.Context) (bool, error) {
	successor, err := p.successor(ctx)
	if err != nil || successor == nil {
		return false, err
	}
	own, _ := readLedger(p.pool.Object)
	if theirs, err := readLedger(successor); err == nil && len(theirs.Resources) == 0 && len(own.Resources) > 0 {
		theirs.Resources = own.Resources
		_, text, err := theirs.nextFor(successor)
		if err != nil {
			return false, err
		}
		if err := patchIfChanged(ctx, p.client, successor, func() { setAnnotation(successor, infrav1.LastAppliedAnnotation, text) }); err != nil {
			return false, err
		}
	}
	p.event(corev1.EventTypeNormal, "HandedOver", "Delete", "The pool stays in Azure, since the AzureManagedMachinePool "+successor.Name+" declares it")
	return true, nil
}

// successor goes by the MachinePools, since an object that has only just been created has no owner or label yet.
func (p *machinePoolPass) successor(ctx context.Context) (*infrav1.AzureManagedMachinePool, error) {
	machinePools, err := machinePoolsOf(ctx, p.live, p.cluster)
	if err != nil {
		return nil, err
	}
	for i := range machinePools {
		name := poolNamedBy(&machinePools[i])
		if name == p.pool.Object.Name || deleting(&machinePools[i]) {
			continue
		}
		other, err := find[infrav1.AzureManagedMachinePool](ctx, p.live, p.cluster.Namespace, name)
		if err != nil {
			return nil, err
		} else if other == nil || deleting(other) {
			continue
		}
		declared := agentpools.Pool{Object: other}.Name()
		if strings.EqualFold(declared, p.pool.Name()) || strings.EqualFold(declared, p.pool.Object.Status.AzureName) {
			return other, nil
		}
	}
	return nil, nil
}

// awaitSuccessor leaves one polling interval before a pool is deleted. A tool that renames objects may delete the old
// ones a moment before it creates the new.
func (p *machinePoolPass) awaitSuccessor() error {
	if p.arm.AwaitSecondRead(p.pool.ID(p.target), "no object follows "+string(p.pool.Object.UID)) == nil {
		return nil
	}
	return azure.Waiting(infrav1.DeletingReason, "The pool is deleted in a moment, unless another object comes to declare it")
}

// checkIntent returns an error unless a MachinePool's deletion, or a replacement that is ready, asks for the pool to go.
// namer is the MachinePool that names the object, which is being deleted, or nil.
func (p *machinePoolPass) checkIntent(ctx context.Context, namer *clusterv1.MachinePool) error {
	object, owner := p.pool.Object, p.pool.MachinePool
	records := slices.Collect(maps.Values(p.journal.ledger.Resources))
	served := hasServed(object)
	switch {
	case len(records) > 0 && !slices.ContainsFunc(records, func(record async.Record) bool { return !record.Deleting }):
		return nil // Azure has been asked already.
	// The garbage collector deletes a restored object whose owner references have the old UIDs.
	case !served && (p.journal.ledger.ServedBy != "" || slices.ContainsFunc(records, func(record async.Record) bool { return record.Existed })):
		return azure.Stalled(infrav1.DeletionHeldReason,
			`This object was deleted before it had taken up its pool, as happens to one that is restored with outdated owner references, so nothing is deleted in Azure. `+
				`Set the annotation %s: "true" on it, and create it and its MachinePool again without metadata.ownerReferences. To delete the pool, delete that MachinePool once it is ready`,
			infrav1.AbandonAnnotation)
	case namer != nil, owner != nil && deleting(owner), owner == nil && ownerName(object, machinePoolKind) != "" && served:
		return nil
	case owner != nil:
		return inOrder(ctx, p.observeParent, p.awaitReplacement)
	}
	return azure.Stalled(infrav1.DeletionHeldReason,
		`No MachinePool names this object, so nothing is deleted in Azure. To delete the pool, create a MachinePool that names this object and then delete it. `+
			`To leave it in Azure, set the annotation %s: "true" on this object`, infrav1.AbandonAnnotation)
}

// hasServed reports whether this very object has looked after its pool. Only status shows that of one from CAPZ or an earlier release.
func hasServed(object *infrav1.AzureManagedMachinePool) bool {
	if own, _ := readLedger(object); own.ServedBy != "" {
		return own.ServedBy == object.UID
	}
	return object.Status.Ready || object.Status.AzureName != ""
}

// awaitReplacement waits until the object that the MachinePool has moved on to can take this pool's workloads.
func (p *machinePoolPass) awaitReplacement(ctx context.Context) error {
	machinePool := p.pool.MachinePool
	next, err := find[infrav1.AzureManagedMachinePool](ctx, p.live, machinePool.Namespace, poolNamedBy(machinePool))
	if err != nil || p.parent.Absent {
		return err
	}
	if next != nil && !deleting(next) && isTrue(next.Status.Conditions, infrav1.AvailableCondition) && p.serves(next) {
		return nil
	}
	return errors.Join(azure.Waiting(infrav1.ReplacingReason,
		"The MachinePool %s now names %s. This pool is deleted once Cluster API counts the Nodes of both as Ready. "+
			`If it cannot reach the cluster, check the new Nodes yourself and then set the annotation %s: "true" on this object`,
		machinePool.Name, machinePool.Spec.Template.Spec.InfrastructureRef.Name, infrav1.UnreachableNodesAnnotation), p.refreshMachines(ctx))
}

// serves reports whether another object's pool is up, with every Node Ready.
func (p *machinePoolPass) serves(next *infrav1.AzureManagedMachinePool) bool {
	next.Spec.Name = next.Status.AzureName
	profile := p.parent.Profile(next.Spec.Name)
	count := ptr.Deref(agentpools.Count(profile), 0)
	nodes := agentpools.NodesOf(agentpools.Pool{Object: next, MachinePool: p.pool.MachinePool})
	unreachable := nodes.All == 0 && p.pool.Object.Annotations[infrav1.UnreachableNodesAnnotation] == "true"
	return profile["provisioningState"] == string(azure.Succeeded) && (nodes.Ready() >= int(count) || unreachable)
}
