package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// measureBurst edits every cluster of one subscription, and one pool of each, at the same moment. Each edit takes one
// write to Azure. A cluster's tags would take three, since its group and its network have them too.
func (b *bench) measureBurst(ctx context.Context) error {
	clusters := b.tracker.filter(b.fleet, func(c *cluster) bool { return c.subscription == 0 })
	if err := b.awaitRest(ctx, clusters...); err != nil {
		return err
	}
	b.note("The burst is %d edits in one subscription: an autoscaler setting of each cluster, and a label of one of its pools.", 2*len(clusters))
	seen, start := len(b.sandbox.Azure.Requests()), time.Now()
	group, groupCtx := errgroup.WithContext(ctx)
	patch := func(object client.Object, spec string) {
		group.Go(func() error {
			patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":%s}`, spec))
			return persist(groupCtx, func() error { return b.sandbox.Client.Patch(groupCtx, object, patch) })
		})
	}
	for _, c := range clusters {
		patch(&infrav1.AzureManagedControlPlane{ObjectMeta: c.meta("")}, `{"autoscalerProfile":{"scanInterval":"20s"}}`)
		patch(&infrav1.AzureManagedMachinePool{ObjectMeta: c.meta("-pool1")}, `{"nodeLabels":{"burst":"true"}}`)
	}
	if err := group.Wait(); err != nil {
		return err
	}
	b.set("burstSubmitSeconds", time.Since(start).Seconds())
	if err := b.await(ctx, "written and at rest again", clusters, 0, func(c *cluster) bool {
		return c.controlPlane.writtenAt.After(start) && c.pools[1].writtenAt.After(start) && c.atRest()
	}); err != nil {
		return err
	}

	requests := b.sandbox.Azure.RequestsAfter(seen)
	var longest time.Duration
	for _, c := range clusters {
		for _, id := range []string{c.id(), c.id() + "/agentPools/pool1"} {
			took, err := timeToUpdate(requests, id, start)
			if err != nil {
				return err
			}
			longest = max(longest, took)
		}
	}
	b.set("burstSeconds", longest.Seconds())
	b.setParts("burstCallsPerEdit", perCluster(inSubscription(requests, 0), 2*len(clusters)))
	return nil
}
