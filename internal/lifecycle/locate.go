package lifecycle

import (
	"context"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// Rename stores the name under which a cluster was found, in the control plane's azure-name annotation.
type Rename func(ctx context.Context, name string) error

// Locate finds the AKS cluster before anything is made for it. It returns an error if the cluster is another's,
// or has vanished and may not be created again.
//
// Unless rename is nil, it also searches the resource group for a cluster of another name that carries this Cluster's claim.
func Locate(ctx context.Context, c async.Client, target services.Cluster, freshness azure.Freshness, rename Rename) (managedclusters.Observed, error) {
	observed, err := managedclusters.Find(ctx, c, target, freshness)
	if err != nil {
		return observed, err
	}
	if rename != nil && target.ControlPlane.Annotations[infrav1.AzureNameAnnotation] == "" {
		name, err := managedclusters.FindClaimed(ctx, c, target, observed)
		if err != nil {
			return observed, err
		}
		if name != "" {
			if err := rename(ctx, name); err != nil {
				return observed, err
			}
			return Locate(ctx, c, target, freshness, nil)
		}
	}
	if observed.Absent {
		return observed, MayCreate(c, target)
	}
	return observed, nil
}

// MayCreate returns an error if a new AKS cluster would silently take the place of one that was running.
func MayCreate(c async.Client, target services.Cluster) error {
	// Both signs are needed: no record is stored during a hold, and the status does not survive a move.
	record, _ := c.Records.Record(target.ID())
	wasRunning := record.Existed || target.ControlPlane.Status.Initialized
	if !wasRunning || AllowsRecreate(target.ControlPlane) {
		return nil
	}
	return azure.Stalled(infrav1.ClusterVanishedReason,
		`%s was running and is gone from Azure. To make a new, empty cluster in its place, set the annotation %s: "true"`,
		target.ID().Short(), infrav1.AllowRecreateAnnotation)
}

// AllowsRecreate reports whether the user has agreed to a new cluster in place of one that has vanished.
func AllowsRecreate(controlPlane *infrav1.AzureManagedControlPlane) bool {
	return controlPlane.Annotations[infrav1.AllowRecreateAnnotation] == "true"
}

// NotOurs reports whether a read of the AKS cluster has failed because the cluster is another's, or has not been adopted.
func NotOurs(err error) bool {
	return azure.IsStalledFor(err, infrav1.ClaimedByAnotherReason) || azure.IsStalledFor(err, infrav1.NotAdoptedReason)
}
