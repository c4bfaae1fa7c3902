package machinepool

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// This file covers a pool whose objects are renamed, and a MachinePool that is pointed at another object.

// isReferenced reports whether the scope's MachinePool names this object.
func (s *scope) isReferenced() bool {
	return s.pool.MachinePool != nil && kube.PoolNamedBy(s.pool.MachinePool) == s.pool.Object.Name
}

// withLiveOwners returns the scope as the API server has it now. Its MachinePool is the one that names the object, and the
// owner only if none does. The two can differ: a MachinePool can be pointed elsewhere or renamed, and --cascade=orphan or a
// restore takes the owner reference away. If several name the object, one that is not being deleted comes first.
func (s *scope) withLiveOwners(ctx context.Context) (*scope, error) {
	object := s.pool.Object
	owned, err := readOwners(ctx, s.Live, s.Request, object)
	if err != nil {
		return nil, err
	}
	options := []client.ListOption{client.InNamespace(object.Namespace)}
	if owned.isReferenced() {
		owner := owned.pool.MachinePool
		if !kube.Deleting(owner) || owned.cluster == nil || kube.Deleting(owned.cluster) {
			return owned, nil
		}
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: owner.Spec.ClusterName})
	}
	var all clusterv1.MachinePoolList
	if err := s.Live.List(ctx, &all, options...); err != nil {
		return nil, err
	}
	var referrer *clusterv1.MachinePool
	for _, machinePool := range kube.Pointers(all.Items) {
		if kube.PoolNamedBy(machinePool) == object.Name && (referrer == nil || kube.Deleting(referrer)) {
			referrer = machinePool
		}
	}
	if referrer == nil {
		return owned, nil
	}
	return readCluster(ctx, s.Live, s.Request, agentpools.Pool{Object: object, MachinePool: referrer})
}

// abandonFormerObjects passes a MachinePool's abandonment on to the objects that it owns and no longer names.
// The garbage collector deletes those only after the MachinePool, and with it the annotation, has gone.
func (s *scope) abandonFormerObjects(ctx context.Context) error {
	machinePool := s.pool.MachinePool
	pools, err := kube.PoolsOf(ctx, s.Live, machinePool.Namespace, machinePool.Spec.ClusterName)
	for _, former := range pools {
		if former.Name != s.pool.Object.Name && kube.OwnerName(former, kube.MachinePoolKind) == machinePool.Name {
			abandon := func() { kube.SetAnnotation(former, infrav1.AbandonAnnotation, "true") }
			err = errors.Join(err, kube.PatchIfChanged(ctx, s.Client, former, abandon))
		}
	}
	return err
}

// handOver reports whether another object of the Cluster declares this object's pool. It gives that object the records,
// so that it clears what the rename has dropped from the spec.
func (s *scope) handOver(ctx context.Context) (bool, error) {
	successor, err := s.successor(ctx)
	if err != nil || successor == nil {
		return false, err
	}
	own := lastapplied.ReadOrEmpty(s.pool.Object)
	theirs, unreadable := lastapplied.Read(successor)
	if unreadable == nil && len(theirs.Resources) == 0 && len(own.Resources) > 0 {
		theirs.Resources = own.Resources
		_, text, err := theirs.Next(successor)
		if err != nil {
			return false, err
		}
		store := func() { kube.SetAnnotation(successor, infrav1.LastAppliedAnnotation, text) }
		if err := kube.PatchIfChanged(ctx, s.Client, successor, store); err != nil {
			return false, err
		}
	}
	s.Event(corev1.EventTypeNormal, "HandedOver", "Delete", "The pool stays in Azure, since the AzureManagedMachinePool "+successor.Name+" declares it")
	return true, nil
}

// successor returns the other object that declares this object's pool, or nil.
// It goes by the MachinePools, since an object that has only just been created has no owner or label yet.
func (s *scope) successor(ctx context.Context) (*infrav1.AzureManagedMachinePool, error) {
	machinePools, err := kube.MachinePoolsOf(ctx, s.Live, s.cluster)
	if err != nil {
		return nil, err
	}
	for _, machinePool := range machinePools {
		if kube.PoolNamedBy(machinePool) == s.pool.Object.Name || kube.Deleting(machinePool) {
			continue
		}
		other, err := kube.PoolNamedIn(ctx, s.Live, machinePool)
		if err != nil {
			return nil, err
		}
		if other == nil || kube.Deleting(other) {
			continue
		}
		declared := agentpools.Pool{Object: other}.Name()
		if strings.EqualFold(declared, s.pool.Name()) || strings.EqualFold(declared, s.pool.Object.Status.AzureName) {
			return other, nil
		}
	}
	return nil, nil
}

// awaitSuccessor leaves one polling interval before a pool is deleted. A tool that renames objects may delete the old
// ones a moment before it creates the new.
func (s signedIn) awaitSuccessor() error {
	if s.session.Azure.AwaitSecondRead(s.pool.ID(s.session.Target), "no object follows "+string(s.pool.Object.UID)) == nil {
		return nil
	}
	return azure.Waiting(infrav1.DeletingReason, "The pool is deleted in a moment, unless another object comes to declare it")
}

// awaitOtherObjectsPool waits until the object that the MachinePool now names can take this pool's workloads.
func (s signedIn) awaitOtherObjectsPool(ctx context.Context) error {
	s, err := s.withParent(ctx)
	if err != nil {
		return err
	}
	machinePool := s.pool.MachinePool
	next, err := kube.PoolNamedIn(ctx, s.Live, machinePool)
	if err != nil || s.parent.Absent {
		return err
	}
	if next != nil && !kube.Deleting(next) && s.isReady(next) {
		return nil
	}
	waiting := azure.Waiting(infrav1.ReplacingReason,
		"The MachinePool %s now names %s. This pool is deleted once Cluster API counts the Nodes of both as Ready. "+
			`If it cannot reach the cluster, check the new Nodes yourself and then set the annotation %s: "true" on this object`,
		machinePool.Name, machinePool.Spec.Template.Spec.InfrastructureRef.Name, infrav1.UnreachableNodesAnnotation)
	_, err = s.refreshMachines(ctx)
	return errors.Join(waiting, err)
}

// isReady reports whether another object's pool is running, with every Node Ready.
func (s signedIn) isReady(other *infrav1.AzureManagedMachinePool) bool {
	if !kube.IsTrue(other.Status.Conditions, infrav1.AvailableCondition) {
		return false
	}
	// After a replacement, a pool has another name than its object declares.
	other = other.DeepCopy()
	other.Spec.Name = other.Status.AzureName
	profile := s.parent.Profile(other.Spec.Name)
	count := int(ptr.Deref(agentpools.Count(profile), 0))
	nodes := agentpools.NodesOf(agentpools.Pool{Object: other, MachinePool: s.pool.MachinePool})
	return profile["provisioningState"] == string(azure.Succeeded) && (nodes.Ready() >= count || s.userVouchesFor(nodes))
}
