package plan

import (
	"context"
	"slices"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

func (p *planner) applyPower(ctx context.Context, cluster managedclusters.Observed) {
	p.step(p.controlPlane(), func(c async.Client) error {
		_, err := managedclusters.ReconcilePower(ctx, c, p.target, cluster)
		return err
	})
}

// explainStop says that the changes to a stopped cluster wait, unless they begin with a start. Those changes begin at the index first.
func (p *planner) explainStop(first int) {
	p.result.Waits = slices.DeleteFunc(p.result.Waits, func(wait Notice) bool { return wait.Reason == infrav1.StoppedReason })
	if changes := p.result.Changes[first:]; len(changes) > 0 && changes[0].Action != Start {
		p.report(p.controlPlane(), managedclusters.ErrStopped)
	}
}
