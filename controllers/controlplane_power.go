package controllers

import (
	"context"
	"errors"
	"slices"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// convergePower comes last, since a stopped cluster takes no change. pending is what the other steps came to: a stop
// waits for work that goes on by itself, but not for a fault, during which the cluster would go on costing money.
func (p *controlPlanePass) convergePower(ctx context.Context, pending error) error {
	if p.observed.Resource == nil || p.observed.State.Running() {
		return nil
	}
	if slices.ContainsFunc(azure.SplitErrors(pending), goesOnByItself) && !p.observed.Stopped() && p.controlPlane.Spec.PowerState == infrav1.PowerStateStopped {
		return nil
	}
	var err error
	if p.observed, err = managedclusters.ReconcilePower(ctx, p.arm, p.target, p.observed); err != nil {
		return p.report(infrav1.ManagedClusterRunningCondition, err)
	}
	return nil
}

func goesOnByItself(err error) bool {
	waiting, waits := errors.AsType[*azure.WaitingError](err)
	_, putOff := errors.AsType[*budget.ExhaustedError](err)
	return putOff || waits && waiting.Reason != infrav1.OnHoldReason
}

// unlessStopped runs a service or, while the cluster is stopped, only says what that would write.
func (p *controlPlanePass) unlessStopped(ctx context.Context, reconcile service) error {
	if !p.observed.Stopped() || p.arm.PlanOnly {
		return reconcile(ctx, p.arm, p.target)
	}
	planning := p.arm
	planning.PlanOnly = true
	errs := azure.SplitErrors(reconcile(ctx, planning, p.target))
	for i, err := range errs {
		if planned, ok := errors.AsType[*async.PlannedError](err); ok {
			errs[i] = azure.Waiting(infrav1.StoppedReason, "The cluster is stopped; the request to %s waits until it is started", planned.Change)
		}
	}
	return errors.Join(errs...)
}
