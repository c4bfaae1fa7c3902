package machinepool

import (
	"context"
	"errors"

	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
)

// publish copies what Azure shows into Kubernetes, on every reconcile. It reports whether the pool is available.
func (s signedIn) publish(ctx context.Context, found findings) (available bool, err error) {
	serving := found.serving
	if serving == nil || serving.Resource == nil && !serving.Absent {
		return false, nil
	}
	status := &s.pool.Object.Status
	wasRunning := s.recordOf(*serving).Existed || status.Ready
	if serving.Absent || serving.State == "Creating" || serving.State != azure.Succeeded && !wasRunning {
		s.SetCondition(infrav1.AvailableCondition, azure.Waiting(infrav1.CreatingReason, "The pool has not been provisioned yet"))
		return false, nil
	}
	status.AzureName = serving.Name()
	// Azure shows the target version from the moment that an upgrade starts.
	if version := ptr.Deref(serving.Resource.Properties.CurrentOrchestratorVersion, ""); version != "" && serving.State == azure.Succeeded {
		status.Version = versions.ForKubernetes(version)
	}
	if serving.State == azure.Succeeded || serving.Image.Unfinished {
		s.publishImage(ctx, *serving)
	}
	machinesErr := s.keepMachinesCurrent(ctx, *serving, found.beside)
	replicasErr := s.mirrorReplicas(ctx, serving.Observed)
	unavailable := s.Report(infrav1.AvailableCondition, s.unavailable(serving.Observed))
	return unavailable == nil, errors.Join(machinesErr, replicasErr)
}

// unavailable returns why a pool that has been provisioned does not serve, or nil.
func (s signedIn) unavailable(observed agentpools.Observed) error {
	lacksMachines := ptr.Deref(observed.Count(), 0) > 0 && len(s.pool.Object.Spec.ProviderIDList) == 0
	switch {
	case observed.Stopped() || s.parent.Stopped():
		return azure.Waiting(infrav1.StoppedReason, "The pool or its cluster is stopped")
	case observed.State.Deleting():
		return azure.Waiting(infrav1.DeletingReason, "The pool is being deleted in Azure")
	case observed.State != azure.Succeeded && lacksMachines:
		return azure.Waiting(infrav1.CreatingReason, "The pool has no machine yet")
	default:
		return nil
	}
}
