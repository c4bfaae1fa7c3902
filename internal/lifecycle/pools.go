package lifecycle

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// PodSubnetNames lists the pod subnets that a cluster needs for those of its pools that may be written to.
func PodSubnetNames(pools []*infrav1.AzureManagedMachinePool, now time.Time) []string {
	var names []string
	for _, pool := range pools {
		own := Owners{pool}
		if pool.Spec.PodSubnetName != "" && !kube.Deleting(pool) && !own.Policy().Observes() && own.PauseOrHold(now) == nil {
			names = append(names, pool.Spec.PodSubnetName)
		}
	}
	return names
}

// CreatedWithCluster reports whether a pool goes into the request that creates its cluster. One that is paused, held or
// observed on its own account is left to its own controller. If the cluster's request is only planned, it shows observed pools too.
func CreatedWithCluster(pool *infrav1.AzureManagedMachinePool, planOnly bool, now time.Time) bool {
	own := Owners{pool}
	return own.PauseOrHold(now) == nil && (planOnly || !own.Policy().Observes())
}

// PoolFollowsCluster is for a pool that may be deleted, and whose Cluster is being deleted. It reports whether the pool needs no
// deletion of its own, since it goes with the AKS cluster, or stays with one that was adopted. Otherwise ClusterStays decides.
func PoolFollowsCluster(pool *infrav1.AzureManagedMachinePool, controlPlane *infrav1.AzureManagedControlPlane) bool {
	own, ofCluster := services.PoolPolicy(pool, controlPlane), services.ControlPlanePolicy(controlPlane)
	return ofCluster.DeletesAdopted() || ofCluster.Deletes() && !own.DeletesAdopted()
}

// ClusterStays reports whether an AKS cluster outlives its Cluster, either by its policy or because it was adopted and has none.
func ClusterStays(ctx context.Context, c async.Client, target services.Cluster) (bool, error) {
	if !services.ControlPlanePolicy(target.ControlPlane).Deletes() {
		return true, nil
	}
	_, whyKept, err := managedclusters.WhyKept(ctx, c, target)
	return whyKept != "", err
}

// ManagedByAnother returns the name of another object that manages the same pool in place of this one, or "".
// The candidates are all the pool objects of the Cluster.
func ManagedByAnother(target services.Cluster, object *infrav1.AzureManagedMachinePool, candidates []*infrav1.AzureManagedMachinePool) string {
	id := agentpools.Pool{Object: object}.ID(target)
	duplicates := []*infrav1.AzureManagedMachinePool{object}
	for _, other := range candidates {
		inUse := claimOf(other, id) != noClaim || kube.OwnerName(other, kube.MachinePoolKind) != ""
		declares := inUse && strings.EqualFold(agentpools.Pool{Object: other}.Name(), id.Name())
		// After a replacement, a pool has another name than its object declares.
		serves := strings.EqualFold(other.Status.AzureName, id.Name())
		if other.UID != object.UID && (declares || serves) {
			duplicates = append(duplicates, other)
		}
	}
	first := slices.MinFunc(duplicates, func(a, b *infrav1.AzureManagedMachinePool) int {
		return cmp.Or(
			cmp.Compare(claimOf(a, id), claimOf(b, id)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			strings.Compare(a.Name, b.Name),
		)
	})
	if first == object {
		return ""
	}
	return first.Name
}

// poolClaim ranks the objects that name one pool, the strongest claim first.
type poolClaim int

const (
	hasRecord poolClaim = iota
	// An object that CAPZ managed has the finalizer and no record.
	hasFinalizer
	noClaim
)

func claimOf(object *infrav1.AzureManagedMachinePool, pool azure.ID) poolClaim {
	if _, recorded := lastapplied.ReadOrEmpty(object).Record(pool); recorded {
		return hasRecord
	}
	if slices.Contains(object.Finalizers, infrav1.MachinePoolFinalizer) {
		return hasFinalizer
	}
	return noClaim
}
