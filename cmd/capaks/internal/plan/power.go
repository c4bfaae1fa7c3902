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

// explainStop is for a cluster that is stopped now. The changes from the given one on wait, unless they begin with a start.
func (p *planner) explainStop(first int) {
	p.result.Waits = slices.DeleteFunc(p.result.Waits, func(wait Notice) bool { return wait.Reason == infrav1.StoppedReason })
	if changes := p.result.Changes[first:]; len(changes) > 0 && changes[0].Action != Start {
		p.report(p.controlPlane(), managedclusters.ErrStopped)
	}
}
