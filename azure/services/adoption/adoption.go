// Package adoption decides about an AKS cluster or a pool that has only its name in common with an object. One that
// matches the spec is taken up as it is. One that differs is left alone until an annotation adopts it.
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

// mostShown keeps the remedy inside a condition's message. `capaks plan` shows every difference.
const mostShown = 12

// CheckCluster returns an error unless a cluster that is not proven ours may be taken up. The declared pools count too:
// a short spec matches many clusters, and it is the pools that tell them apart.
func CheckCluster(ctx context.Context, c async.Client, cluster services.Cluster, existing managedclusters.Observed, pools []agentpools.Pool) error {
	if services.AsksToAdopt(cluster.ControlPlane) {
		return nil
	}
	differences, err := managedclusters.Differences(cluster, existing)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		// What the object has served before was a pool of another cluster.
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

// CheckPool returns an error unless a pool that is not proven ours may be taken up.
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
	text := "The differences, from Azure's value to the declared one, are: " + strings.Join(differences[:min(len(differences), mostShown)], "; ")
	if more := len(differences) - mostShown; more > 0 {
		text += fmt.Sprintf("; and %d more", more)
	}
	return text
}
