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

// Preview changes nothing. Its report has the plan of each cluster that Azure could be asked about, as it will be
// once the cluster is released; the error is about the others.
func (t *Takeover) Preview(ctx context.Context, in plan.Azure) (Report, error) {
	s, err := t.survey(ctx)
	if err != nil {
		return Report{}, err
	}
	report := s.rehearsedReport(ctx)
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
	_ = group.Wait() // Each has left its error in errs.
	report.Plan = new(plan.New(slices.DeleteFunc(results, func(result plan.Result) bool { return result.Name == "" })...))
	// A failure to sign in is the same for all.
	errs = slices.CompactFunc(where(errs, func(err error) bool { return err != nil }), func(a, b error) bool { return a.Error() == b.Error() })
	return report, errors.Join(errs...)
}

func (s *survey) plan(ctx context.Context, in plan.Azure, controlPlane *infrav1.AzureManagedControlPlane, machinePools []clusterv1.MachinePool) (plan.Result, error) {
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
		if machinePool.Namespace != cluster.Namespace || machinePool.Spec.ClusterName != cluster.Name || ref.Kind != infrav1.AzureManagedMachinePoolKind {
			continue
		}
		for j := range s.pools {
			if pool := &s.pools[j]; pool.Namespace == cluster.Namespace && pool.Name == ref.Name {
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
