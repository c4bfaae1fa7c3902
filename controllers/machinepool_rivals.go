package controllers

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
)

// rivalOf returns the name of another object that manages the same pool in place of this one, or "".
// The one with the pool on record comes first, then one that CAPZ managed, then the oldest.
func rivalOf(ctx context.Context, reader client.Reader, target services.Cluster, object *infrav1.AzureManagedMachinePool) (string, error) {
	all, err := poolsOf(ctx, reader, object.Namespace, target.Cluster.Name)
	if err != nil {
		return "", err
	}
	id := agentpools.Pool{Object: object}.ID(target)
	rank := func(candidate *infrav1.AzureManagedMachinePool) int {
		if _, recorded := recordOf(candidate, id); recorded {
			return 0
		} else if controllerutil.ContainsFinalizer(candidate, infrav1.MachinePoolFinalizer) {
			return 1
		}
		return 2
	}
	candidates := []*infrav1.AzureManagedMachinePool{object}
	for i := range all {
		other := &all[i]
		namesake := strings.EqualFold(agentpools.Pool{Object: other}.Name(), id.Name()) && (rank(other) < 2 || ownerName(other, machinePoolKind) != "")
		// After a replacement, a pool has another name than its object gives.
		if other.UID != object.UID && (namesake || strings.EqualFold(other.Status.AzureName, id.Name())) {
			candidates = append(candidates, other)
		}
	}
	first := slices.MinFunc(candidates, func(a, b *infrav1.AzureManagedMachinePool) int {
		return cmp.Or(rank(a)-rank(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	if first == object {
		return "", nil
	}
	return first.Name, nil
}
