package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"golang.org/x/sync/errgroup"
)

// submitters is how many clusters are submitted at a time, which is enough to keep the API server busy.
const submitters = 16

func (b *bench) subscriptions() int { return (b.clusters + perSubscription - 1) / perSubscription }

// create submits the fleet, kills the manager on the way, and returns when all but a hundredth is at rest.
func (b *bench) create(ctx context.Context) error {
	for subscription := range b.subscriptions() {
		if err := b.template.addSubscription(ctx, subscription); err != nil {
			return err
		}
	}
	for i, takes := range createDurations(b.clusters, b.random) {
		b.fleet = append(b.fleet, b.tracker.add(&cluster{
			name: fmt.Sprintf("fleet-%04d", i), subscription: i % b.subscriptions(), createTakes: scale(takes, b.createScale), nodes: []int{2, 2},
		}))
	}
	before := b.meter.read()
	b.submitted = before.at
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return b.submitFleet(groupCtx) })
	group.Go(func() error { return b.killInMidCreate(groupCtx) })
	if err := group.Wait(); err != nil {
		return err
	}
	err := b.await(ctx, "at rest", b.fleet, b.clusters/100, (*cluster).atRest)

	after := b.meter.read()
	b.set("createCPUSecondsPerCluster", (after.cpu[managerName]-before.cpu[managerName])/float64(b.clusters))
	b.setParts("createCPUPercent", cpuShares(before, after))
	b.setParts("createBusiestMinuteCPUPercent", b.meter.busiest(time.Minute))
	b.setParts("createCallsPerCluster", perCluster(between(b.sandbox.Azure.Requests(), before.at, after.at), b.clusters))
	if err := errors.Join(err, b.countKubernetesWrites()); err != nil {
		return err
	}
	metrics, err := b.scrape(ctx)
	b.setParts("createReconcilesSinceTheKill", metrics.byLabel("controller_runtime_reconcile_total", "controller"))
	b.setParts("createBudgetWaitsSinceTheKill", metrics.byLabel("capaks_azure_budget_waits_total", "bucket"))
	return err
}

// countKubernetesWrites shows the load that the manager puts on the API server, and through it on Cluster API.
func (b *bench) countKubernetesWrites() error {
	writes, err := b.sandbox.ProviderWrites()
	counts := map[string]float64{}
	for _, write := range writes {
		counts[path.Join(write.Object.Resource, write.Object.Subresource)] += 1 / float64(b.clusters)
	}
	b.set("createKubernetesWritesPerCluster", float64(len(writes))/float64(b.clusters))
	b.setParts("createKubernetesWritesByResource", counts)
	return err
}

func (b *bench) submitFleet(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(submitters)
	for _, c := range b.fleet {
		group.Go(func() error { return b.template.submit(ctx, c) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	b.set("submitSeconds", time.Since(b.submitted).Seconds())
	return nil
}

// killInMidCreate strikes when half of the creates have been sent, or sooner if the first could soon finish:
// the ready lag is that of a manager which holds its lease.
func (b *bench) killInMidCreate(ctx context.Context) error {
	sent := func(c *cluster) bool { return !c.controlPlane.createdAt.IsZero() }
	if err := b.await(ctx, "sent to Azure", b.fleet, b.clusters-1, sent); err != nil {
		return err
	}
	latest := time.Now().Add(scale(shortestCreate, b.createScale/3))
	if err := b.await(ctx, "sent to Azure", b.fleet, b.clusters/2, func(c *cluster) bool { return sent(c) || time.Now().After(latest) }); err != nil {
		return err
	}
	b.meter.expectRestart()
	b.sandbox.Provider.Kill()
	b.note("The manager was killed with SIGKILL %.0fs into the creation, when %d of %d creates had been sent.",
		time.Since(b.submitted).Seconds(), len(b.tracker.filter(b.fleet, sent)), b.clusters)
	return nil
}

func (b *bench) finishCreate(ctx context.Context) error {
	if err := b.awaitRest(ctx, b.fleet...); err != nil {
		return err
	}
	controlPlanes, pools := b.tracker.lags(b.fleet)
	b.setLatencies("readyLag", controlPlanes)
	b.setLatencies("poolReadyLag", pools)
	return nil
}
