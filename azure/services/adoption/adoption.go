// Package adoption decides whether an object may adopt an AKS cluster or a pool that has its name but no sign of being
// ours. One that matches the spec is adopted as it is. One that differs is left alone until an annotation asks for it.
package adoption

import (
	"context"
	"fmt"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// mostShown limits the differences in a message, so that it fits into a condition. `capaks plan` shows them all.
const mostShown = 12

// CheckCluster returns an error unless a cluster that is not known to be ours may be adopted. It compares the declared
// pools too, because a short spec matches many clusters and only the pools tell them apart.
func CheckCluster(
	ctx context.Context, c async.Client, cluster services.Cluster, existing managedclusters.Observed, pools []agentpools.Pool,
) error {
	if services.AsksToAdopt(cluster.ControlPlane) {
		return nil
	}
	differences, err := managedclusters.Differences(cluster, existing)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		// The status is cleared because it describes a pool of whatever cluster the object served before.
		pool.Object = pool.Object.DeepCopy()
		pool.Object.Status = infrav1.AzureManagedMachinePoolStatus{}
		namesakes, err := agentpools.Examine(ctx, c, cluster, existing, pool)
		if err != nil {
			return err
		}
		if len(namesakes) == 0 {
			differences = append(differences, "it has no pool "+pool.Name())
		}
		for _, namesake := range namesakes {
			for _, difference := range namesake.Differences {
				differences = append(differences, "pool "+namesake.Name()+" "+difference)
			}
		}
	}
	if len(pools) == 0 && !services.ControlPlanePolicy(cluster.ControlPlane).Observes() {
		differences = append(differences, "none of its pools is declared")
	}
	if len(differences) == 0 {
		return nil
	}
	return azure.Stalled(infrav1.NotAdoptedReason,
		`%s exists in Azure, carries no mark of this Cluster, and differs from the spec, so it is left alone. `+
			`If it is the wrong cluster, delete this Cluster, which leaves Azure as it is, and use another name. `+
			`To adopt it with its declared pools, set the annotation %s: "true" on the control plane. %s`,
		cluster.ID().Short(), infrav1.AdoptAnnotation, describe(differences))
}

// CheckPool returns an error unless a pool that is not known to be ours may be adopted.
func CheckPool(cluster services.Cluster, namesake agentpools.ExistingPool) error {
	if len(namesake.Differences) == 0 || services.AsksToAdopt(namesake.Object) {
		return nil
	}
	return azure.Stalled(infrav1.NotAdoptedReason,
		`%s exists in Azure, carries no mark of this Cluster, and differs from the spec, so it is left alone. `+
			`If it is the wrong pool, delete this MachinePool, which leaves Azure as it is, and use another spec.name. `+
			`To adopt it, set the annotation %s: "true" on the AzureManagedMachinePool. %s`,
		namesake.ID(cluster).Short(), infrav1.AdoptAnnotation, describe(namesake.Differences))
}

func describe(differences []string) string {
	shown := differences[:min(len(differences), mostShown)]
	text := "The differences, from Azure's value to the declared one, are: " + strings.Join(shown, "; ")
	if more := len(differences) - mostShown; more > 0 {
		text += fmt.Sprintf("; and %d more", more)
	}
	return text
}
