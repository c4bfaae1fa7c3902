package takeover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/cmd/capaks/internal/plan"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// Preview reports on a takeover without changing anything. The report includes what this provider would do to each cluster once it
// is set to Manage. If some clusters cannot be planned, Preview returns the report for the rest, and an error.
func (t *Takeover) Preview(ctx context.Context, in plan.Azure) (Report, error) {
	s, err := t.takeSnapshot(ctx)
	if err != nil {
		return Report{}, err
	}
	report := s.reportWithDryRun(ctx)
	if len(s.clusters) == 0 {
		return report, nil
	}
	var machinePools clusterv1.MachinePoolList
	if err := t.Client.List(ctx, &machinePools); err != nil {
		return report, err
	}
	results, errs := make([]plan.Result, len(s.controlPlanes)), make([]error, len(s.controlPlanes))
	var group errgroup.Group
	group.SetLimit(plan.Parallelism)
	for i := range s.controlPlanes {
		group.Go(func() error {
			results[i], errs[i] = s.plan(ctx, in, &s.controlPlanes[i], machinePools.Items)
			return nil
		})
	}
	_ = group.Wait() // The goroutines leave their errors in errs.
	report.Plan = new(plan.New(slices.DeleteFunc(results, func(result plan.Result) bool { return result.Name == "" })...))
	// A failure to sign in is the same for every cluster, and is reported once.
	errs = filter(errs, func(err error) bool { return err != nil })
	errs = slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })
	return report, errors.Join(errs...)
}

// plan returns the plan of one cluster as it will be after the takeover: unpaused, managed, and with CAPZ's resources on
// record.
func (s *snapshot) plan(
	ctx context.Context, in plan.Azure, controlPlane *infrav1.AzureManagedControlPlane, machinePools []clusterv1.MachinePool,
) (plan.Result, error) {
	cluster := s.clusterOf(controlPlane).DeepCopy()
	if cluster == nil {
		return plan.Result{}, nil
	}
	controlPlane = controlPlane.DeepCopy()
	controlPlane.Spec.ManagementPolicy = ""
	if cluster.Annotations[markAnnotation] == markUnpause {
		cluster.Spec.Paused = nil
	}
	if err := s.inherit(controlPlane); err != nil {
		return plan.Result{}, fmt.Errorf("%s: %w", s.name(controlPlane), err)
	}
	objects := plan.Objects{Cluster: services.Cluster{
		Cluster: cluster, ControlPlane: controlPlane, DefaultSubscription: s.subscription, Values: kube.Values(ctx, s.Client, cluster.Namespace),
	}}
	for i := range machinePools {
		machinePool := &machinePools[i]
		ref := machinePool.Spec.Template.Spec.InfrastructureRef
		ofCluster := machinePool.Namespace == cluster.Namespace && machinePool.Spec.ClusterName == cluster.Name
		if !ofCluster || ref.Kind != infrav1.AzureManagedMachinePoolKind {
			continue
		}
		for j := range s.pools {
			pool := &s.pools[j]
			if pool.Namespace == cluster.Namespace && pool.Name == ref.Name {
				pool = pool.DeepCopy()
				if err := s.inherit(pool); err != nil {
					return plan.Result{}, fmt.Errorf("%s: %w", s.name(pool), err)
				}
				objects.Pools = append(objects.Pools, agentpools.Pool{Object: pool, MachinePool: machinePool})
			}
		}
	}
	return plan.Cluster(ctx, in, objects)
}
