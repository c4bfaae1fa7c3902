package controllers

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/groups"
	"github.com/capaks/cluster-api-provider-aks/azure/services/subnets"
	"github.com/capaks/cluster-api-provider-aks/azure/services/virtualnetworks"
)

func (p *controlPlanePass) convergeNetwork(ctx context.Context) error {
	network := p.networkClient()
	steps := []struct {
		condition string
		run       func() error
	}{
		{infrav1.ResourceGroupReadyCondition, func() error { return errorOnly(groups.Reconcile)(ctx, p.arm, p.target) }},
		{infrav1.VNetReadyCondition, func() error { return errorOnly(virtualnetworks.Reconcile)(ctx, network, p.target) }},
		{infrav1.SubnetsReadyCondition, func() error { return p.convergeSubnets(ctx, network) }},
	}
	var errs []error
	for _, step := range steps {
		err := p.report(step.condition, step.run())
		errs = append(errs, p.withoutPoolStalls(err))
		// An update that is only planned leaves a resource for the next step to look into.
		if planned, ok := errors.AsType[*async.PlannedError](err); !usable(err) && (!ok || planned.Action != async.Update) {
			break
		}
	}
	return errors.Join(errs...)
}

func (p *controlPlanePass) convergeSubnets(ctx context.Context, network async.Client) error {
	_, own := subnets.Reconcile(ctx, network, p.target)
	// A network takes one write at a time.
	if !usable(own) {
		return own
	}
	pools, err := poolsOf(ctx, p.client, p.cluster.Namespace, p.cluster.Name)
	if err != nil {
		return errors.Join(own, err)
	}
	var names []string
	for i := range pools {
		pool := &pools[i]
		if !deleting(pool) && pool.Spec.ManagementPolicy != infrav1.ManagementPolicyObserve && (Lineage{pool}).Held(p.clock.Now()) == nil {
			names = append(names, pool.Spec.PodSubnetName)
		}
	}
	errs := []error{own}
	_, err = subnets.ReconcileForPods(ctx, network, p.target, names)
	for _, cause := range azure.SplitErrors(err) {
		if _, stalled := errors.AsType[*azure.StalledError](cause); stalled {
			cause = poolStallError{cause}
		}
		errs = append(errs, cause)
	}
	return errors.Join(errs...)
}

// poolStallError marks a stall over a pod subnet, which holds back only the pools that name it.
type poolStallError struct{ error }

func (e poolStallError) Unwrap() error { return e.error }

// withoutPoolStalls keeps one pool's mistake from turning a running cluster's Ready false. A new cluster has to wait,
// since its pools go in its request.
func (p *controlPlanePass) withoutPoolStalls(err error) error {
	if p.observed.Absent {
		return err
	}
	return errors.Join(slices.DeleteFunc(azure.SplitErrors(err), func(cause error) bool {
		_, ofPool := errors.AsType[poolStallError](cause)
		return ofPool
	})...)
}

// mayLackPodSubnet reports whether an object is a pool that names a pod subnet and that Azure has yet to match.
func mayLackPodSubnet(object client.Object) bool {
	pool, ok := object.(*infrav1.AzureManagedMachinePool)
	return ok && pool.Spec.PodSubnetName != "" && !isTrue(pool.Status.Conditions, infrav1.SyncedCondition)
}

// awaitPodSubnet keeps a new pool from being refused for a subnet that its control plane is about to make.
func (p *machinePoolPass) awaitPodSubnet(ctx context.Context) error {
	if p.arm.PlanOnly || p.pool.Object.Status.Ready || p.parent.Profile(p.pool.Name()) != nil {
		return nil
	}
	return subnets.AwaitForPods(ctx, p.arm, p.target, p.pool.Object.Spec.PodSubnetName)
}

// usable reports whether a resource can be built on. A value that Azure has replaced, as a policy may, is no obstacle.
func usable(err error) bool {
	return !slices.ContainsFunc(azure.SplitErrors(err), func(cause error) bool { return !hasReason(cause, infrav1.FieldNotAppliedReason) })
}

// networkClient follows the network's own policy.
func (p *controlPlanePass) networkClient() async.Client {
	network := p.arm
	network.PlanOnly = p.lineage().hold(p.clock.Now()) != nil || services.NetworkPolicy(p.controlPlane).Observes()
	return network
}

// errorOnly adapts a service's Reconcile for a caller that needs only its error.
func errorOnly[R any](reconcile func(context.Context, async.Client, services.Cluster) (R, error)) service {
	return func(ctx context.Context, c async.Client, cluster services.Cluster) error {
		_, err := reconcile(ctx, c, cluster)
		return err
	}
}
